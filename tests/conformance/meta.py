"""Cases of the metapatterns."""

import apache_beam as beam

import beam_patterns as bp
from tests.conformance.case import Case, groups
from tests.conformance.inputs import ORDERS
from tests.conformance.records import BY_TOTAL, LARGE, WORDS, flow, summarize_by, totals_by


def _words(order):
    for word in order["line"].split():
        yield word, 1


def _added(word, counts):
    yield word, sum(counts)


_LARGE_WORDS = [pair for order in LARGE for pair in _words(order)]


@beam.ptransform_fn
def _Search(orders):
    search = bp.graph.BreadthFirstSearch(0)
    doubled = orders | bp.Select("id", twice="id * 2 + 1")
    vertices, settled = doubled | bp.graph.MessagePassing(search, 2, partitions=2)
    return vertices | bp.Filter("distance > 0"), settled


META = [
    Case(
        "message passing",
        "columns",
        _Search(),
        ([{"vertex": 1, "distance": 1}, {"vertex": 3, "distance": 2}], [False]),
        {bp.graph.GraphCounters.EDGES: len(ORDERS), bp.graph.GraphCounters.STEPS: 2},
    ),
    Case(
        "fold",
        "columns",
        bp.FoldChain(bp.Filter("total > 500"), bp.Select("line"), words=_words),
        _LARGE_WORDS,
        flow(ORDERS, _LARGE_WORDS) | {("Steps", "3 words in"): len(LARGE)},
    ),
    *(
        Case(
            f"merge {source}",
            source,
            bp.MergeJobs(
                cities=summarize_by("city", buckets=3),
                best=bp.TopN(2, by="total"),
                lines=bp.Select("line") | bp.Distinct(),
                words=(_words, _added),
            ),
            {
                "cities": totals_by("city", ORDERS),
                "best": BY_TOTAL[-2:],
                "lines": [{"line": line} for line in groups(ORDERS, "line")],
                "words": list(WORDS.items()),
            },
            {bp.TaskCounters.RECORDS_IN: len(ORDERS)},
        )
        for source in ("columns", "objects")
    ),
    Case(
        "tasks",
        None,
        bp.RunTasks(str, range(12), combine=" ".join),
        ["0 1 2 3 4 5 6 7 8 9 10 11"],
        {("Tasks", "DONE"): 12},
    ),
]
