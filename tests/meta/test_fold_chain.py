import collections
import functools
import operator
from typing import NamedTuple

import apache_beam as beam
import polars as pl
import pytest
from apache_beam.transforms.window import FixedWindows, TimestampedValue
from apache_beam.utils.windowed_value import PaneInfo, PaneInfoTiming, WindowedValue
from hypothesis import given
from hypothesis import strategies as st

import beam_patterns as bp
from beam_patterns._core.block import TIMESTAMP, Columns, Objects
from beam_patterns.meta.steps import _called
from tests.support import TINY, as_columns, as_objects, as_timed, bag, execute, run, with_time

ROWS = [{"id": n, "line": "tea " * (n % 4), "total": n % 10 or None} for n in range(60)]
KEPT = [row for row in ROWS if (row["total"] or 0) > 3 and row["line"]]


class Sale(NamedTuple):
    id: int
    line: str


def words(sale):
    bp.counter("Own", "calls").inc()
    for at, _ in enumerate(sale.line.split()):
        yield {"id": sale.id, "at": at}


def chain():
    return bp.FoldChain(
        bp.Filter("total > 3") | "tea" >> bp.Grep("tea"),
        bp.Select("id", "line", output_type=Sale),
        words,
        early=bp.Filter("at < 2"),
        pair=lambda word: (word["id"], word["at"]),
    )


WORDS = [(row["id"], at) for row in KEPT for at in range(row["id"] % 4)]
PAIRS = [pair for pair in WORDS if pair[1] < 2]


def test_steps_give_their_records_times_and_counters():
    def build(p):
        timed = as_timed(p, ROWS, operator.itemgetter("id"), FixedWindows(25))
        return (
            as_columns(p, pl.DataFrame(ROWS)) | "Columns chain" >> chain(),
            timed | "Timed chain" >> chain() | beam.Map(with_time),
        )

    outcome = execute(build, *TINY)
    assert bag(outcome.output[0]) == bag(PAIRS)
    assert bag(outcome.output[1]) == bag((p, p[0] * 10**6, p[0] // 25 * 25) for p in PAIRS)
    large = sum((row["total"] or 0) > 3 for row in ROWS)
    flow = [60, large, len(KEPT), len(KEPT), len(WORDS), len(PAIRS), len(PAIRS)]
    expected = {}
    for at, name in enumerate(["1 Filter", "2 tea", "3 Select", "4 words", "5 early", "6 pair"]):
        expected |= {f"{name} in": flow[at], f"{name} out": flow[at + 1]}
    for name in ("Columns chain", "Timed chain"):
        counters = outcome.counters.by_step()[name]
        assert counters["Steps"] == expected
        # Packed once and unpacked once.
        assert counters["TaskCounters"] == {"RECORDS_IN": 60, "RECORDS_OUT": len(PAIRS)}
        assert outcome.counters.by_step(2)[f"{name}/4 words"]["Own", "calls"] == len(KEPT)


def test_panes_are_kept():
    panes = [PaneInfo(n == 0, False, PaneInfoTiming.EARLY, n, -1) for n in range(3)]
    window = beam.window.GlobalWindow()
    fired = [WindowedValue(n, n, [window], pane) for n, pane in enumerate(panes)]
    folded = bp.FoldChain(lambda n: iter([n, n]), lambda n: n * 10)
    with_pane = beam.Map(lambda n, pane=beam.DoFn.PaneInfoParam: (n, pane.index))
    assert bag(run(lambda p: as_objects(p, fired) | folded | with_pane)) == bag(
        [(0, 0), (10, 1), (20, 2)] * 2
    )


def test_columns_stay_columns_and_hints_are_kept(monkeypatch):
    monkeypatch.setattr(Columns, "dicts", lambda _: pytest.fail("built objects"))

    def build(p):
        steps = bp.Select("id", "line", output_type=Sale), bp.Grep("tea"), bp.Filter("id < 8")
        sales = as_columns(p, pl.DataFrame(ROWS)) | bp.FoldChain(*steps)
        assert sales.element_type is Sale
        sales | bp.CountWithCounters("id", group="Ids")

    assert execute(build).counters["Ids"] == dict.fromkeys("123567", 1)


@given(st.lists(st.one_of(st.none(), st.integers(0, 40))), st.integers(1, 2000))
def test_each_result_has_the_notes_of_its_record(counts, size):
    def spread(record):
        row, count = record
        return row if count is None else (row for _ in range(count))

    block = Objects(list(enumerate(counts))).noting(pl.Series(TIMESTAMP, range(len(counts))))
    results = list(_called(spread, size, block))
    assert all(each.note(TIMESTAMP).to_list() == each.records() for each in results)
    found = collections.Counter(row for each in results for row in each.records())
    assert found == collections.Counter({r: 1 if n is None else n for r, n in enumerate(counts)})


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([dict, lambda row: 1 / row["id"]], "step '2 <lambda>' raised ZeroDivisionError"),
        ([dict, bp.Filter("id + 1")], "step '2 Filter': where='id \\+ 1' must be true or false"),
        ([lambda row: TimestampedValue(row, 1)], "for a TimestampedValue use beam.Map"),
        ([bp.Select("id"), bp.Filter("total > 1")], "step '2 Filter': unknown field 'total'"),
        ([dict, bp.Filter("totl > 1")], "unknown field 'totl'.*/2 Filter/"),
        ([bp.Grep("tea"), bp.Filter("totl > 1")], "unknown field 'totl'.*/2 Filter/"),
    ],
)
def test_an_error_names_its_step(steps, message):
    with pytest.raises(Exception, match=message):
        run(lambda p: as_columns(p, pl.DataFrame(ROWS)) | bp.FoldChain(*steps))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "needs a step"),
        ([functools.partial(dict), bp.Distinct()], "step '2 Distinct' cannot be folded"),
        (["total > 3"], "step '1 str' cannot be folded"),
        ([with_time], "for a timestamp or a window use beam.Map"),
    ],
)
def test_other_steps_are_refused(steps, message):
    with pytest.raises(bp.PatternError, match=message):
        bp.FoldChain(*steps)
