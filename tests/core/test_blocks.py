"""Blocks give back exactly the records that they were given, wherever they have been."""

import collections.abc
import dataclasses
import datetime
import decimal
import pickle
import typing
from decimal import Decimal

import apache_beam as beam
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import beam_patterns as bp
from beam_patterns._core import wire
from beam_patterns._core.block import Block, Columns, Objects
from beam_patterns._core.deferred import Deferred
from beam_patterns._core.selectors import formula, selector
from beam_patterns._core.values import column_of

scalars = [
    st.integers(),
    st.floats(),
    st.text(st.characters(), max_size=3),
    st.booleans(),
    st.dates(),
    st.datetimes(timezones=st.none() | st.just(datetime.UTC)),
    st.decimals(allow_nan=False),
    st.tuples(st.integers()),
]
runs = st.sampled_from([*scalars, st.one_of(scalars)]).flatmap(
    lambda kind: st.lists(kind | st.none(), max_size=4)
)


def first(values):
    return values[0] if values else None


@given(st.lists(runs, min_size=1, max_size=3))
def test_values_survive_columns_the_wire_and_concatenation(parts):
    blocks = [wire.loads(wire.dumps(Columns(column_of(part, "v").to_frame()))) for part in parts]
    expected = [{"v": value} for part in parts for value in part]
    assert repr(Block.concat(blocks).records()) == repr(expected)


@given(st.lists(st.dictionaries(st.sampled_from(["a", "b", "", 1]), runs.map(first)), max_size=4))
def test_compacting_changes_no_record(records):
    restored = wire.loads(wire.dumps(Objects(records).compact())).records()
    assert [{k: repr(v) for k, v in r.items()} for r in restored] == [
        {k: repr(v) for k, v in r.items()} for r in records
    ]


@pytest.mark.parametrize("largest", ["0", "1.27", "-327.69", "9" * 17, "-" + "9" * 36, None])
def test_long_columns_of_decimals_survive_the_wire(largest):
    values = [None, largest and decimal.Decimal(largest)] * 3000
    frame = pl.Series("v", values, pl.Decimal(38, 2)).to_frame()
    restored = wire.loads(wire.dumps(Columns(frame))).frame()
    assert (restored.schema, restored["v"].to_list()) == (frame.schema, values)


def test_only_dicts_with_the_same_keys_are_compacted():
    assert isinstance(Objects([{"a": 1, "b": (2,)}, {"a": 2.0, "b": "x"}]).compact(), Columns)
    assert isinstance(Objects([{"a": 1, "b": 2}, {"b": 3, "a": 4}]).compact(), Objects)
    assert isinstance(Objects([{"a": 1}, {"b": 1}]).compact(), Objects)


class Pair(typing.NamedTuple):
    left: object
    right: object


@dataclasses.dataclass(frozen=True)
class Doubled:
    value: object
    copies: int = dataclasses.field(init=False)

    def __post_init__(self):
        object.__setattr__(self, "value", self.value * 2)
        object.__setattr__(self, "copies", 2)


@given(st.lists(st.text(), min_size=1), st.sampled_from([lambda text: Pair(text, None), Doubled]))
def test_records_of_one_class_cross_as_columns_without_being_constructed_again(values, make):
    records = list(map(make, values))
    halves = [wire.loads(wire.dumps(Objects(records).compact())) for _ in range(2)]
    assert isinstance(Block.concat(halves), Columns)
    assert repr(Block.concat(halves).records()) == repr(records * 2)


@dataclasses.dataclass
class Open:
    n: int


@dataclasses.dataclass(slots=True)
class Slotted:
    n: int


class Forgetful(Open):
    def __getstate__(self):
        return {"n": 0}


class Tagged(Pair):
    pass


@dataclasses.dataclass
class Bag(collections.abc.Mapping):
    name: str

    def __getitem__(self, key):
        return {self.name: 1}[key]

    def __iter__(self):
        return iter([self.name])

    def __len__(self):
        return 1


class Reset(typing.NamedTuple):
    n: int

    def __reduce__(self):
        return Reset, (0,)


def test_a_value_that_refers_to_its_record_still_does_after_the_wire():
    record = Open([])
    record.n.append(record)
    (restored,) = wire.loads(wire.dumps(Objects([record]).compact())).records()
    assert restored.n[0] is restored


def test_records_that_are_more_than_their_fields_are_pickled():
    noted, tagged = Open(1), Tagged(1, 2)
    noted.note = tagged.note = "kept"
    for records in (
        [Open(0), noted],
        [tagged],
        [Slotted(1)],
        [Bag("a"), Bag("b")],
        [Reset(1)],
        [Forgetful(1)],
        [Open(1), Pair(1, 2)],
    ):
        restored = wire.loads(wire.dumps(Objects(records).compact())).records()
        expected = pickle.loads(pickle.dumps(records))
        assert [(type(r), r, getattr(r, "note", None)) for r in restored] == [
            (type(r), r, getattr(r, "note", None)) for r in expected
        ]


def test_objects_cross_the_wire_untouched():
    class Local(typing.NamedTuple):
        a: int

    records = [{"a": 1}, {"a": "x"}, {}, (1, [2]), Local(3), beam.Row(a=4)]
    assert wire.loads(wire.dumps(Objects(records))).records() == records


@dataclasses.dataclass
class Coded:
    text: str


class Shouting(beam.coders.Coder):
    def encode(self, value):
        return value.text.upper().encode()

    def decode(self, encoded):
        return Coded(encoded.decode())


def test_objects_cross_the_wire_in_their_registered_coder():
    beam.coders.registry.register_coder(Coded, Shouting)
    crossed = wire.loads(wire.dumps(Objects([Coded("a"), ("key", Coded("b"))])))
    assert crossed.records() == [Coded("A"), ("key", Coded("B"))]


FETCHED = []
WHOLE = pl.DataFrame({"a": [1, 2, 3], "b": [{"c": "x"}, {"c": "y"}, None], "d": [0.5, 1.5, 2.5]})


def fetch(names):
    FETCHED.append(names)
    return WHOLE.select(names)


def test_a_deferred_block_fetches_only_what_is_used_even_after_the_wire():
    FETCHED.clear()
    kept = Deferred(WHOLE.schema, 3, fetch).take(pl.Series([False, True, True]))
    assert wire.loads(wire.dumps(kept)).field("b.c").to_list() == ["y", None]
    assert FETCHED == [["b"]]
    assert kept.take(np.array([1])).records() == [{"a": 3, "b": None, "d": 2.5}]


@pytest.mark.parametrize("as_block", [lambda rows: Columns(pl.DataFrame(rows)), Objects])
@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("big * 4", [2**64, 4]),
        (pl.col("big") + pl.col("big"), [2**63, 2]),
        (pl.col("price") * (1 - pl.col("price")), [Decimal("0.1875"), Decimal("0.0475")]),
        (pl.col("price") * Decimal("0.075"), [Decimal("0.01875"), Decimal("0.00375")]),
        ("-big - big - big", [-3 * 2**62, -3]),
        ("price * price", [Decimal("0.0625"), Decimal("0.0025")]),
        ("day <= '2024-01-31'", [True, False]),
        ("big IN (1, 2)", [False, True]),
        ("upper(nothing)", [None, None]),
        ("buyer.name", ["Ada", None]),
        ('"a.b" + 1', [2, 3]),
        ("7", [7, 7]),
    ],
    ids=str,
)
def test_expressions_are_exact_on_columns_and_objects(as_block, source, expected):
    names = ["big", "price", "day", "nothing", "buyer", "a.b"]
    rows = [
        (2**62, Decimal("0.25"), datetime.date(2024, 1, 31), None, {"name": "Ada"}, 1),
        (1, Decimal("0.05"), datetime.date(2024, 2, 1), None, None, 2),
    ]
    block = as_block([dict(zip(names, row, strict=True)) for row in rows])
    assert formula(source, "x").column(block).to_list() == expected


def test_unsigned_integers_do_not_wrap():
    block = Columns(pl.DataFrame({"a": [1], "b": [2]}).cast(pl.UInt64))
    assert formula("a - b", "x").column(block).to_list() == [-1]


def test_a_part_of_a_deferred_block_crosses_the_wire_after_the_whole_is_loaded():
    whole = Deferred(WHOLE.schema, 3, fetch)
    part = whole.take(np.array([2]))
    whole.load()
    assert wire.loads(wire.dumps(part)).records() == [{"a": 3, "b": None, "d": 2.5}]


def test_a_dotted_name_is_a_field_before_it_is_a_path():
    records = [{"a.b": 1, "a": {"b": 2}}, {"a": {"b": 3}}, {"a": None}, {}]
    assert selector("a.b", "by").column(Objects(records)).to_list() == [1, 3, None, None]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a > avg(a)", "looks at other records"),
        ("a IN (1, 2) AND a > avg(a)", "looks at other records"),
        (pl.col("a").shift(), "looks at other records"),
        (pl.all(), "must give one value"),
        ("a >", "cannot read the SQL expression 'a >'"),
        ("a > 'x'", "where a is Int64: cannot compare"),
    ],
    ids=str,
)
def test_bad_expressions_name_their_cause(source, message):
    with pytest.raises(bp.PatternError, match=message):
        formula(source, "x").column(Objects([{"a": 1}]))


@pytest.mark.parametrize(
    "source",
    [
        "zip = 02134",
        "zip <> 2134",
        "zip BETWEEN 02000 AND 02999",
        "zip IN (02134, 1)",
        "zip = 1.0",
        "1 = 1 AND trim(zip) = 02134",
    ],
)
def test_text_is_never_compared_with_a_number(source):
    with pytest.raises(bp.PatternError, match="where zip is String: cannot compare or combine"):
        formula(source, "x").column(Objects([{"zip": "02134"}]))


@pytest.mark.parametrize(
    "source", ["zip = '02134'", "zip::INT = 2134", "left(zip, 2) || 1 = '021'"]
)
def test_text_is_compared_with_text_or_after_a_cast(source):
    assert formula(source, "x").column(Objects([{"zip": "02134"}])).to_list() == [True]


def texts_at_every_depth():
    texts = pl.Series([np.random.default_rng(n).bytes(20).hex() for n in range(2000)])
    text = pl.col("text")
    return texts.to_frame("text").with_columns(
        data=text.cast(pl.Binary),
        listed=pl.concat_list(text),
        inner=pl.struct(
            text,
            wide=pl.lit(2**70, pl.Int128),
            kind=text.str.head(0).cast(pl.Enum([""])),
            category=text.str.head(1).cast(pl.Categorical),
        ),
    )


def test_a_piece_crosses_the_wire_without_the_text_of_other_pieces():
    whole = texts_at_every_depth()
    piece = wire.dumps(Columns(whole).take(slice(20, 40)))
    assert len(piece) < len(wire.dumps(Columns(whole))) / 20
    assert_frame_equal(wire.loads(piece).frame(), whole[20:40])


@pytest.mark.parametrize("rows", [np.arange(0, 2000, 100), pl.Series(np.arange(2000) % 100 == 0)])
def test_a_few_records_let_go_of_the_text_of_the_others(rows):
    whole = texts_at_every_depth()
    kept = Columns(whole).take(rows).frame()
    assert_frame_equal(kept, whole.gather_every(100))
    views = kept.drop("inner").to_arrow(compat_level=pl.CompatLevel.newest())
    assert views.get_total_buffer_size() < whole.estimated_size() / 20


def bytes_held(texts, rows):
    kept = Columns(pl.DataFrame({"text": texts})).take(np.array(rows)).frame()
    return kept.to_arrow(compat_level=pl.CompatLevel.newest()).get_total_buffer_size()


def test_one_long_text_lets_go_of_a_few_others_and_is_not_copied_for_each_repeat():
    assert bytes_held([letter * 10_000 for letter in "abcdefgh"], [3]) < 11_000
    assert bytes_held(["a" * 100_000, *["b"] * 999], [0] * 100) < 200_000


def test_long_columns_of_integers_cross_a_shuffle_unchanged():
    ends = [None, 0, -1, 127, 128, -(2**31) - 1, 2**32, 2**63 - 1, -(2**63)]
    frame = pl.DataFrame(pl.Series(str(end), [None, end] * 4096, pl.Int64) for end in ends)
    back = wire.loads(wire.dumps(frame))
    assert (back.schema, back.rows()) == (frame.schema, frame.rows())
