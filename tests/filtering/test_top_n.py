import math

import apache_beam as beam
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import beam_patterns as bp
from beam_patterns._core.block import Block, Objects
from tests.awkward import by_window, grouped, in_every_form, skewed_records
from tests.orders import KINDS, SMALL, Lap, by, in_every_kind
from tests.support import as_columns, as_objects, bag, execute, run

RECORDS = skewed_records(120)


def assert_best(found, records, n, per, *fields):
    """`found` are among the records, and rank as the `n` best of each key do."""
    assert bag(found) <= bag(records)
    groups = grouped(found, lambda record: record.get(per))
    for key, group in grouped(records, lambda record: record.get(per)).items():
        assert sorted(map(by(*fields), groups[key])) == sorted(map(by(*fields), group))[:n]


def test_the_best_of_each_key_are_the_same_however_records_arrive():
    def top(**options):
        return bp.TopN(4, ["whole", "text:asc"], per="key", **options)

    outputs = run(lambda p: in_every_form(p, RECORDS, top), *SMALL)
    for records, found in by_window(outputs, RECORDS):
        assert_best(found, records, 4, "key", "whole:desc", "text")
    at_once = run(lambda p: as_objects(p, RECORDS[::-1]) | top(buckets=3))
    for form in ("columns", "objects", "both"):
        assert bag(record for record, _, _ in outputs[form]) == bag(at_once)


VALUES = [[None, math.nan, -1.5, 0.0, math.inf], [None, 1, 2, 3], [None, "a", "é"], [None, 1, 1.5]]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.sampled_from(VALUES).flatmap(
        lambda values: st.lists(
            st.tuples(st.sampled_from([None, 1, 1.0, 2]), st.sampled_from(values))
        )
    ),
    st.integers(0, 4),
    st.sampled_from([None, "key"]),
    st.booleans(),
)
def test_combining_in_parts_keeps_the_same_records(rows, n, per, smallest):
    records = [{"id": at, "key": key, "value": value} for at, (key, value) in enumerate(rows)]
    best = bp.TopN(n, "value", per, smallest)._best
    whole = best.combine(Objects(records)).records()
    halves = [best.combine(Objects(half)) for half in (records[1::2], records[::2])]
    assert_best(whole, records, n, per, "value" if smallest else "value:desc")
    assert bag(best.recombine(Block.concat(halves)).records()) == bag(whole)


@pytest.mark.parametrize("keys", [10**9, 30_000, 50], ids=["unique", "small", "large"])
def test_large_blocks_give_the_best_of_groups_of_any_size(keys):
    random, rows = np.random.default_rng(0), 120_000
    frame = pl.DataFrame({"key": random.integers(keys, size=rows), "v": random.permutation(rows)})
    found = run(lambda p: as_columns(p, frame) | bp.TopN(2, "v", per="key"))
    expected = frame.sort("v").group_by("key").tail(2).sort("v").to_dicts()
    assert sorted(found, key=lambda record: record["v"]) == expected


def test_a_hot_key_among_unique_ones_is_still_combined():
    rows = np.arange(120_000)
    frame = pl.DataFrame({"key": np.where(rows % 20, rows, 0), "v": rows})
    outcome = execute(lambda p: as_columns(p, frame) | bp.TopN(1, "v", per="key"))
    assert outcome.counters[bp.TaskCounters.RECORDS_SHUFFLED] == frame["key"].n_unique()


def test_only_the_best_are_shuffled_even_if_all_tie():
    frames = [pl.DataFrame({"id": range(at, at + 500), "n": 1}) for at in (0, 500)]
    outcome = execute(lambda p: as_columns(p, frames) | bp.TopN(3, "n"))
    assert len(outcome.output) == outcome.counters[bp.TaskCounters.RECORDS_SHUFFLED] == 3


def test_every_kind_of_record_comes_back_as_given():
    outputs = run(lambda p: in_every_kind(p, lambda track, time: bp.TopN(1, time, track, True)))
    for name, found in outputs.items():
        assert bag(found) == bag([KINDS[name]("a", 1), KINDS[name]("b", 3)])


def test_functions_for_the_order_and_the_key():
    top = bp.TopN(1, lambda word: (len(word), word), per=lambda word: word[0])
    found = run(lambda p: as_objects(p, ["fig", "feijoa", "fennel", "yam"]) | top)
    assert sorted(found) == ["fennel", "yam"]


def test_the_type_hint_stays():
    laps = beam.Pipeline("FnApiRunner") | beam.Create([Lap("a", 1)]).with_output_types(Lap)
    assert (laps | bp.TopN(1, "seconds")).element_type == Lap


@pytest.mark.parametrize("n", [-1, 1.5, "3"])
def test_n_must_be_a_count(n):
    with pytest.raises(bp.PatternError, match="n takes a whole number"):
        bp.TopN(n, "a")
