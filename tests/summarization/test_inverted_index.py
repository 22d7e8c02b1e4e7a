import collections
import re

import polars as pl

import beam_patterns as bp
from tests.awkward import by_window, in_every_form, skewed_records
from tests.support import TINY, as_columns, as_objects, bag, execute, run


def test_agrees_with_python():
    records = skewed_records(150)

    def index():
        return bp.InvertedIndex("whole", "text", frequencies=True)

    for given, terms in by_window(run(lambda p: in_every_form(p, records, index), *TINY), records):
        counts = collections.defaultdict(collections.Counter)
        for record in sorted(given, key=lambda r: (r["whole"] is None, r["whole"] or 0)):
            for word in re.findall(r"[\w']+", record["text"] or ""):
                counts[word][record["whole"]] += 1
        assert bag(terms) == bag(
            {"term": term, "ids": list(found), "frequencies": list(found.values())}
            for term, found in counts.items()
        )


def test_ids_may_be_objects():
    documents = [(("b", 1), "x"), (("a", 2), "X y")]
    terms = run(lambda p: as_objects(p, documents) | bp.InvertedIndex(0, 1, lowercase=True))
    assert bag(terms) == bag(
        [{"term": "x", "ids": [("a", 2), ("b", 1)]}, {"term": "y", "ids": [("a", 2)]}]
    )


def test_blocks_whose_ids_differ_in_type_or_that_have_no_words():
    ids = [[2, 1], [1.0, 0.5], [None, None], [7, 8]]
    texts = [["a b", "a"], ["a,a", "b"], ["b", "b"], ["?", None]]
    frames = [pl.DataFrame({"id": i, "text": t}) for i, t in zip(ids, texts, strict=True)]
    index = bp.InvertedIndex("id", "text", frequencies=True, pattern="[a-z]", buckets=9)
    assert sorted(run(lambda p: as_columns(p, frames) | index), key=str) == [
        {"term": "a", "ids": [1, 2], "frequencies": [3, 1]},
        {"term": "b", "ids": [0.5, 2, None], "frequencies": [1, 1, 2]},
    ]


def test_a_document_in_scattered_records_is_combined_before_the_shuffle():
    frame = pl.DataFrame({"id": ["y", "x"] * 50, "text": "to be to"})
    result = execute(lambda p: as_columns(p, [frame]) | bp.InvertedIndex("id", "text"))
    assert bag(result.output) == bag({"term": term, "ids": ["x", "y"]} for term in ("to", "be"))
    assert result.counters[bp.TaskCounters.RECORDS_COMBINED] == 300 - 4
