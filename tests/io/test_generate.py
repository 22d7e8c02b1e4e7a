import collections
import datetime
import math
import statistics
from typing import NamedTuple

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import beam_patterns as bp
from beam_patterns import gen
from beam_patterns._core.handover import Known
from beam_patterns.io.generate import make
from beam_patterns.io.synthetic.forum import TABLES
from tests.support import TINY, bag, run

EVERY_KIND = {
    "sequence": gen.sequence(10, -3),
    "integers": gen.integers(-(2**63) + 1, 2**62),
    "uniform": gen.uniform(1, 2),
    "normal": gen.normal(digits=2).or_null(0.3),
    "zipf": gen.zipf(50, 3),
    "choice": gen.choice([1, "one", (1,), None]).or_null(0.1),
    "dates": gen.dates("1969-12-30", datetime.date(1970, 1, 2)),
    "timestamps": gen.timestamps("2024-01-01T00:00+02:00", "2024-01-02T00:00Z"),
    "template": gen.template("<{}|{}>", gen.integers(0, 9), gen.integers(0, 9)),
    "text": gen.text(1, 4),
}
N = 40_000


def values(field, rows=N):
    return make({"x": field}, 0, range(rows))["x"].to_list()


def assert_odds(drawn, odds):
    counts, total = collections.Counter(drawn), sum(odds.values())
    assert set(counts) <= {value for value, weight in odds.items() if weight}
    for value, weight in odds.items():
        expected = len(drawn) * weight / total
        assert abs(counts[value] - expected) <= 4 * math.sqrt(expected)


@settings(max_examples=15)
@given(st.integers(0, 60), st.integers(0, 60), st.sampled_from([EVERY_KIND, *TABLES.values()]))
def test_a_row_does_not_depend_on_its_neighbours(start, length, fields):
    part = make(fields, 5, range(start, start + length))
    whole = make(fields, 5, range(120))
    assert part.schema == whole.schema
    assert part.to_dicts() == whole.to_dicts()[start : start + length]


def test_values_follow_the_seed_and_the_fields_own_name():
    field, rows = gen.integers(0, 10**9), range(100)
    both = make({"a": field, "b": field}, 1, rows)
    assert both["b"].equals(make({"b": field}, 1, rows)["b"])
    assert set(both["a"]).isdisjoint([*both["b"], *make({"a": field}, 2, rows)["a"]])


@pytest.mark.parametrize("exponent", [0, 0.5, 1, 2.5])
def test_zipf_has_exactly_its_odds(exponent):
    assert_odds(values(gen.zipf(12, exponent)), {k: k**-exponent for k in range(1, 13)})


def test_discrete_fields_have_their_odds():
    assert_odds(values(gen.integers(-2, 2)), dict.fromkeys(range(-2, 3), 1))
    assert_odds(values(gen.choice([*"abc"], [3, 0, 1]).or_null(0.2)), {"a": 3, "c": 1, None: 1})
    days = [datetime.date(2024, 2, 28) + datetime.timedelta(n) for n in range(3)]
    assert_odds(values(gen.dates("2024-02-28", "2024-03-01")), dict.fromkeys(days, 1))
    seconds = [datetime.datetime(2024, 1, 1, 0, 0, n) for n in range(3)]
    assert_odds(values(gen.timestamps(seconds[0], seconds[2])), dict.fromkeys(seconds, 1))
    assert_odds([text.count(".") for text in values(gen.text(1, 3))], dict.fromkeys([1, 2, 3], 1))
    bit = gen.integers(0, 1)
    assert_odds(values(gen.template("{}{}", bit, bit)), dict.fromkeys(["00", "01", "10", "11"], 1))
    wide = values(gen.integers(-(2**63) + 1, 2**62))  # a remainder alone would favour one third
    assert_odds([n // 2**62 for n in wide], dict.fromkeys([-2, -1, 0], 1))


def test_continuous_fields_have_their_shapes():
    curve = statistics.NormalDist(10, 2)
    deciles = dict.fromkeys(range(10), 1)
    assert_odds([int(10 * curve.cdf(x)) for x in values(gen.normal(10, 2))], deciles)
    assert_odds([int(x - 5) for x in values(gen.uniform(5, 15))], deciles)


def test_the_ready_tables_refer_to_earlier_rows_and_are_skewed():
    sizes = {"users": 1000, "posts": 5000, "comments": 20_000}
    users, posts, comments = (make(TABLES[name], 3, range(n)) for name, n in sizes.items())
    for child, parent, key in [
        (posts, users, "user_id"),
        (comments, users, "user_id"),
        (comments, posts, "post_id"),
    ]:
        joined = child.drop_nulls(key).join(parent, on=key, how="left")
        assert (joined["created"] > joined["created_right"]).all(ignore_nulls=False)
        busiest = joined[key].value_counts(sort=True)["count"].head(parent.height // 100)
        assert busiest.sum() > 0.2 * joined.height
    assert users["name"].is_unique().all()


class Row(NamedTuple):
    sequence: int


def test_a_pipeline_gives_the_same_in_any_blocks():
    def build(pipeline):
        records = pipeline | bp.Generate(40, EVERY_KIND, seed=9)
        assert Known.of(records).fields == list(EVERY_KIND)
        none = pipeline | bp.Generate(0, "posts")
        return records, none, pipeline | bp.Generate(2, EVERY_KIND, output_type=Row)

    records, none, typed = run(build, *TINY)
    assert bag(records) == bag(make(EVERY_KIND, 9, range(40)).to_dicts())
    assert (none, sorted(typed)) == ([], [Row(7), Row(10)])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: bp.Generate(-1, "users"), "from 0 to"),
        (lambda: bp.Generate(1, "user"), "did you mean 'users'"),
        (lambda: bp.Generate(1, {"a": pl.lit(1)}), "field 'a' takes one of bp.gen"),
        (lambda: run(lambda p: p | bp.Generate(5, {"a": gen.sequence(0, 2**62)})), "64 bits"),
        (lambda: gen.integers(2, 1), "the lower first"),
        (lambda: gen.uniform(0, math.inf), "finite"),
        (lambda: gen.zipf(0), "from 1 to"),
        (lambda: gen.choice({"a", "b"}), "a list"),
        (lambda: gen.choice([1, 2], [0, 0]), "not all 0"),
        (lambda: gen.dates("2024-01-02", "01/03/2024"), "such as"),
        (lambda: gen.template("{} {}", gen.text()), "a field for each"),
        (lambda: gen.text().or_null(10), "from 0 to 1"),
    ],
)
def test_bad_arguments_are_refused(attempt, message):
    with pytest.raises(bp.PatternError, match=message):
        attempt()
