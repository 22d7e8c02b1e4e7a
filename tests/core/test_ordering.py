"""Comparison, fingerprints and ranges, without a runner."""

import datetime
import decimal
import functools
import math
import random

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import beam_patterns as bp
from beam_patterns._core.block import Block, Columns, Objects
from beam_patterns._core.comparison import Sortable, sorting
from beam_patterns._core.deferred import Deferred
from beam_patterns._core.fingerprint import fingerprints
from beam_patterns._core.ordering import Order
from beam_patterns._core.ranges import Ranges, sample_of, sorted_blocks
from beam_patterns._core.spill import Run
from tests.orders import by, compare, is_sorted
from tests.support import frozen

FLOATS = st.sampled_from([math.nan, -math.nan, -0.0, 0.0, 1.0, 2.5, math.inf, -math.inf, 2.0**53])
NUMBERS = st.one_of(
    FLOATS,
    st.sampled_from([0, 1, True, -3, 2**53 + 1, 2**70, -(2**63)]),
    st.sampled_from(["NaN", "1.0", "2.50", "0.1"]).map(decimal.Decimal),
)
TEXT = st.sampled_from(["", "a", "Z", "é", "\uffff", "🙂", "a\0"])
VALUES = [
    st.none() | values
    for values in (
        FLOATS,
        NUMBERS,
        TEXT,
        st.booleans(),
        st.integers(-2, 2),
        st.dates(datetime.date(1969, 12, 30), datetime.date(1970, 1, 2)),
        st.lists(st.none() | NUMBERS, max_size=2),
    )
] + [st.tuples(st.none() | TEXT, st.none() | FLOATS)]
RECORDS = st.tuples(st.sampled_from(VALUES), st.sampled_from(VALUES)).flatmap(
    lambda kinds: st.lists(st.fixed_dictionaries({"a": kinds[0], "b": kinds[1]}), max_size=20)
)
ORDERS = st.sampled_from([["a"], ["a:desc"], ["a", "b:desc"], ["b:desc", "a:desc"]])


def sort(block, by):
    return Order.chosen(by, "by").sort(block).records()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(RECORDS, ORDERS, st.integers(1, 6))
def test_ranges_sorted_one_by_one_are_pythons_order(records, fields, count):
    order = Order.chosen(fields, "by")
    blocks = [order.attach(Objects(part)) for part in (records[::2], records[1::2])]
    ranges = Ranges.of(sample_of(blocks[0], order.attached()), order.attached(), count)
    found, located = [], [(block, ranges.locate(block)) for block in blocks]
    for number in range(count):
        pieces = [block.take(pl.Series(numbers == number)) for block, numbers in located]
        found += order.attached().sort(Block.concat(pieces)).records()
    assert is_sorted(found, *fields)
    assert frozen(found) == frozen(sort(Objects(records), fields))
    assert sorted(map(id, found)) == sorted(map(id, records))


EXTREMES = {
    pl.Int8: [-128, 0, 127],
    pl.Int64: [-(2**63) + 1, -1, 0, 1, 2**63 - 2, 2**63 - 1],
    pl.UInt64: [0, 1, 2**63, 2**64 - 2, 2**64 - 1],
    pl.Int128: [-(2**100), 0, 1, 2**62],
    pl.Float64: [-math.inf, -1.5, -0.0, 0.0, 5e-324, 1, 1 + 2**-52, math.nan, -math.nan],
    pl.String: ["", "a", "b"],
}


def test_rows_whose_leading_bits_agree_are_still_sorted_exactly():
    random = np.random.default_rng(0)
    for _ in range(300):
        columns = []
        for dtype in random.choice(list(EXTREMES), 3):
            values = pl.Series([*EXTREMES[dtype], None], dtype=dtype, strict=False)
            values = values[random.choice(random.choice(len(values), 3), 40)]
            columns.append(Sortable.of(values, descending=bool(random.integers(2))))
        lots = random.integers(3, size=40)
        for last, break_ties in (([], None), ([Sortable(pl.Series(lots))], lots.__getitem__)):
            values, descending = zip(*columns, *last, strict=True)
            table = pl.DataFrame(dict(zip("abcd", values, strict=False)))
            expected = table.with_row_index().sort(
                table.columns, descending=descending, nulls_last=True, maintain_order=True
            )
            assert sorting(columns, break_ties).to_list() == expected["index"].to_list()


def test_a_sample_without_a_hot_key_reads_only_the_key():
    frame, read = pl.DataFrame({"a": np.arange(20_000) // 2, "b": np.arange(20_000)}), []
    block = Deferred(frame.schema, frame.height, lambda names: read.extend(names) or frame[names])
    order = Order.chosen("a", "by")
    ranges = Ranges.of(sample_of(block, order), order, 4)
    assert read == ["a"]
    assert list(np.bincount(ranges.locate(block))) == pytest.approx([5000] * 4, rel=0.1)


@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize(
    "column",
    [
        pl.Series(["b", None, "a", "c"], dtype=pl.Enum(["c", "b", "a"])),
        pl.Series(["b", None, "a", "c"], dtype=pl.Categorical),
        pl.Series([1.5, math.nan, None, -2], dtype=pl.Float32),
        pl.Series([2**64 - 1, 0, None, 2**64 - 2], dtype=pl.UInt64),
        pl.Series([decimal.Decimal("1.10"), None, decimal.Decimal("-7.25"), decimal.Decimal(3)]),
        pl.Series([b"\xff", b"", None, b"a"]),
        pl.Series([datetime.time(9), None, datetime.time(1), datetime.time(23)]),
        pl.Series([[2, None], [2], None, [2, 1]]),
    ],
    ids=lambda column: str(column.dtype.base_type()),
)
def test_columns_sort_and_cut_as_their_python_values(column, descending):
    order = Order.chosen((bp.descending if descending else bp.ascending)("a"), "by")
    block = Columns(column.to_frame("a"))
    ranges = Ranges.of(sample_of(block, order.attached()), order.attached(), len(column))
    key = functools.cmp_to_key(lambda a, b: compare(a, b, descending))
    expected = frozen(sorted(column.to_list(), key=key))
    assert frozen(order.attached().sort(block).field("a").to_list()) == expected
    assert frozen(column[np.argsort(ranges.locate(block))].to_list()) == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, "x"], r"cannot order by 'a': cannot compare '(str|int)' and '(str|int)'"),
        ([(1, 2), (1, "x")], "cannot compare"),
        ([{"x": 1}, {"x": 2}], "cannot compare 'dict' and 'dict'"),
        ([{1}, {2}], "sets have no total order"),
        ([datetime.datetime(2020, 1, 1, tzinfo=zone) for zone in (None, datetime.UTC)], "naive"),
    ],
)
def test_values_without_an_order_are_refused(values, message):
    with pytest.raises(bp.PatternError, match=message):
        sort(Objects([{"a": value} for value in values]), "a")


def test_tuples_compare_only_as_far_as_python_does():
    assert sort(Objects([(2, 3), (1, "x")]), lambda pair: pair) == [(1, "x"), (2, 3)]


def test_every_way_to_choose_a_part():
    records = [{"a:desc": 1, "b": 2}, {"a:desc": 2, "b": 1}]
    for rising in ("a:desc:asc", bp.ascending("a:desc"), 0, "b:DESC", -pl.col("b")):
        assert sort(Objects(records[::-1]), rising) == records
    with pytest.raises(bp.PatternError, match="by needs something to order by"):
        Order.chosen([], "by")


class Opaque:
    def __init__(self, value):
        self.value, self.itself = value, self


def test_fingerprints_tell_records_apart():
    wide = decimal.Decimal("0.1234567890123456789")
    values = [2**64 - 1, 2**64 - 2, wide, wide + decimal.Decimal("1e-19"), [1, 2], [2, 1], {1}]
    values += [Opaque(1), Opaque(2), {"x": Opaque(1)}, {"x": Opaque(2)}, "", 0]
    records = [
        *({"a": value} for value in values),
        {"b": 0},
        {"a": 1, "b": 2},
        {"a": 2, "b": 1},
        {},
    ]
    assert len(set(fingerprints(Objects(records)))) == len(records)


def test_a_fingerprint_depends_on_the_record_alone():
    records = [
        {"n": 2**64 - 1, "d": decimal.Decimal("1.50"), "l": [{"x": "é"}], "f": math.nan},
        {"n": 1, "d": decimal.Decimal("1234567890123456.78"), "l": [], "f": None},
        {"n": None, "d": None, "l": None, "f": 1.0},
    ]
    frame = pl.DataFrame(records, schema_overrides={"n": pl.UInt64})
    alone = [fingerprints(Objects([record]))[0] for record in records]
    assert list(fingerprints(Objects([*records, {"other": 1}]))[:3]) == alone
    assert list(fingerprints(Columns(frame))) == alone
    assert [fingerprints(Columns(row))[0] for row in frame.iter_slices(1)] == alone


@pytest.mark.parametrize("identical", [False, True])
def test_ranges_stay_balanced_when_one_value_dominates(identical):
    rows = np.arange(40_000)
    frame = pl.DataFrame({"a": np.where(rows % 10, 20_000, rows), "b": 0 if identical else rows})
    order = Order.chosen("a", "by")
    block = Columns(frame)
    ranges = Ranges.of(sample_of(block, order.attached()), order.attached(), 8)
    assert list(np.bincount(ranges.locate(block))) == pytest.approx([5000] * 8, rel=0.25)


def test_a_run_is_sorted_in_blocks_that_fit_in_memory():
    records = [{"a": 7 if at % 10 else -at} for at in range(3000)]
    order, memory = Order.chosen("a", "by"), 4000
    run = Run(memory, memory)
    for part in pl.DataFrame(records).iter_slices(100):
        run.append(Columns(part))
    blocks = list(sorted_blocks(run, order.attached(), memory))
    run.close()
    assert [each for block in blocks for each in block.records()] == sorted(records, key=by("a"))
    assert max(block.nbytes for block in blocks) <= memory


@pytest.mark.parametrize("descending", [False, True])
def test_long_columns_of_repeated_text_sort_as_in_python(descending):
    texts = [None, "", "a", "B", "a\0", "é", "\U0001f600", "\uffff", "x" * 40, "x" * 40 + "y"]
    draw = random.Random(0)
    rows = [(draw.choice(texts), draw.randrange(50)) for _ in range(5000)]
    first, second = map(pl.Series, zip(*rows, strict=True))
    found = sorting([Sortable.of(first, descending), Sortable.of(second, descending=False)])
    places = [*sorted(texts[1:], reverse=descending), None]
    expected = sorted(range(len(rows)), key=lambda at: (places.index(rows[at][0]), rows[at][1]))
    assert found.to_list() == expected
