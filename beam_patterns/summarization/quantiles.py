"""Exact quantiles, with no worker holding the whole of a large group.

A sample finds the large groups and cuts each into slices by value. A worker tells every slice of a
group how many values it saw before that slice and in all, so each slice knows on its own whether it
holds a wanted rank. A group that is not cut is one slice.
"""

import dataclasses
import functools
import math
from collections.abc import Iterable, Mapping

import apache_beam as beam
import numpy as np
import numpy.typing as npt
import polars as pl

from beam_patterns._core.batching import Batch
from beam_patterns._core.block import Block, Columns
from beam_patterns._core.exchange import ExchangeByKey, merging, per_window
from beam_patterns._core.grouping import Fold, NativeFold, fold_groups
from beam_patterns._core.hashing import hash_keys
from beam_patterns._core.key import Key
from beam_patterns._core.limits import Limits
from beam_patterns._core.pattern import Blocks, MapBlocks
from beam_patterns._core.room import Room
from beam_patterns._core.values import stack
from beam_patterns.summarization.stages import Stage, Staged
from beam_patterns.summarization.summaries import as_floats

Floats = npt.NDArray[np.float64]
Cuts = Mapping[int, Floats]
"""The values at which to cut each large group, by the hash of its key."""

_SAMPLES_IN_A_SLICE = 32
_MEMORY_FOR_A_VALUE = 256
_TALLIES = ["before", "inside", "total"]


@dataclasses.dataclass(frozen=True)
class Neighbour(Staged):
    """The value at the nearest whole rank below quantile `q`, or above it."""

    q: float
    above: bool

    def add(self, values: pl.Series) -> Fold:
        # Only one slice of a group finds it.
        return NativeFold(values.cast(pl.Float64), pl.Expr.max)

    def rank(self, total: int) -> int:
        return (math.ceil if self.above else math.floor)((total - 1) * self.q)

    def among(self, groups: pl.Series) -> pl.Series:
        """The value in each list that is a whole group."""
        return groups.list.agg(pl.element().quantile(self.q, "higher" if self.above else "lower"))

    @staticmethod
    def first_stage(pairs: Blocks, stage: Stage) -> Blocks:
        key = stage.key
        slice_length = max(Limits.of(pairs.pipeline).memory // _MEMORY_FOR_A_VALUE, 64)
        groups = pairs | "List" >> MapBlocks(functools.partial(_listed, stage)) | Batch()
        rate, room = _SAMPLES_IN_A_SLICE / slice_length, Room(pairs)
        cuts = (
            groups
            | "Sample" >> beam.Map(_sample, key, rate, room)
            | "Gather sample" >> beam.combiners.ToList().without_defaults()
            | "Choose cuts" >> beam.Map(_cuts)
        )
        slice_key = Key.of_fields([*key.names, "slice"])
        merge = functools.partial(_merged, slice_key)
        return (
            groups
            | "Cut" >> MapBlocks(functools.partial(_sliced, key), per_window(cuts))
            | ExchangeByKey(slice_key, merging(merge), buckets=stage.buckets, size=stage.size)
            | "Find ranks" >> MapBlocks(functools.partial(_found, stage))
        )


def interpolate(q: float, below: pl.Series, above: pl.Series, counts: pl.Series) -> pl.Series:
    rank = (counts - 1) * q
    share, gap = rank - rank.floor(), above - below
    # The first form is exact for equal neighbours, and the second copes with infinite ones.
    between = pl.when(gap.is_finite()).then(below + gap * share)
    between = between.when(share == 0).then(below)  # type: ignore[assignment]
    return pl.select(between.otherwise(below * (1 - share) + above * share)).to_series()


def concatenated(lists: pl.Expr) -> pl.Expr:
    """The items of a group's lists."""
    return lists.explode().drop_nulls()


def _listed(stage: Stage, pairs: Block) -> Block:
    values = NativeFold(as_floats(pairs.field(stage.value)), pl.Expr.implode)
    keys, (lists,) = fold_groups(stage.key.columns(pairs), [values])
    return Columns(keys.with_columns(values=lists))


def _sample(groups: Block, key: Key, rate: float, room: Room) -> pl.DataFrame:
    """Random values. They decide only how the work is divided, and never the answer."""
    room.hold(groups)
    lists = groups.field("values")
    ends = lists.list.len().to_numpy().cumsum()
    values = lists.explode().drop_nulls()
    random = np.random.default_rng()
    chosen = random.integers(len(values) or 1, size=random.binomial(len(values), rate))
    hashes = hash_keys(key.columns(groups))[ends.searchsorted(chosen, side="right")]
    return pl.DataFrame({"hash": hashes, "value": values.gather(chosen)})


def _cuts(samples: Iterable[pl.DataFrame]) -> Cuts:
    step = _SAMPLES_IN_A_SLICE
    large = pl.concat(samples).filter(pl.len().over("hash") > step)
    sampled = large.group_by("hash").agg("value").iter_rows()
    return {hashed: np.unique(np.sort(values)[step::step]) for hashed, values in sampled}


def _sliced(key: Key, groups: Block, cuts: Cuts | None) -> Block:
    table, cuts = groups.frame(), cuts or {}
    hashes = pl.Series(hash_keys(key.columns(groups)))
    is_large = hashes.is_in(pl.Series(list(cuts), dtype=pl.UInt64).implode())
    length, zero = pl.col("values").list.len().cast(pl.Int64), pl.lit(0, pl.Int64)
    whole = table.filter(~is_large).with_columns(
        slice=zero, before=zero, inside=length, total=length
    )
    parts = [whole]
    for row in is_large.arg_true():
        slices = _slices(table["values"][row].to_numpy(), cuts[hashes[row]])
        parts.append(table.drop("values").gather([row] * slices.height).with_columns(slices))
    return Columns(stack(parts))


def _slices(values: Floats, cuts: Floats) -> pl.DataFrame:
    """Even slices lie between two cuts. Odd ones hold the ties with a cut, and keep just one."""
    values = np.sort(values)
    edges = np.column_stack([values.searchsorted(cuts), values.searchsorted(cuts, side="right")])
    starts, ends = np.append(0, edges), np.append(edges, len(values))
    numbers = np.arange(len(starts))
    kept = zip(starts, np.where(numbers % 2, np.minimum(starts + 1, ends), ends), strict=True)
    return pl.DataFrame(
        {
            "values": pl.Series([pl.Series(values[start:end]) for start, end in kept]),
            "slice": numbers,
            "before": starts,
            "inside": ends - starts,
            "total": np.full(len(starts), len(values)),
        }
    )


def _merged(slice_key: Key, slices: Block) -> Block:
    folds = {"values": NativeFold(slices.field("values"), concatenated)}
    folds |= {name: NativeFold(slices.field(name), pl.Expr.sum) for name in _TALLIES}
    keys, merged = fold_groups(slice_key.columns(slices), list(folds.values()))
    # In the input's order of fields, so that the result can be merged with more of it.
    return Columns(keys.with_columns(map(pl.Series.alias, merged, folds)).select(*slices.schema()))


def _found(stage: Stage, slices: Block) -> Block:
    table = slices.frame()
    divided = (table["values"].list.len() != table["total"]).arg_true()
    found = []
    for name, neighbour in stage.summaries.items():
        picks = [
            _pick(neighbour, table["values"][row], *table[_TALLIES].row(row)) for row in divided
        ]
        column = neighbour.among(table["values"]).alias(name)
        found.append(column.scatter(divided, pl.Series(picks, dtype=pl.Float64)))
    return Columns(stage.key.columns(slices).with_columns(found))


def _pick(
    neighbour: Neighbour, values: pl.Series, before: int, inside: int, total: int
) -> float | None:
    place = neighbour.rank(total) - before
    if not 0 <= place < inside:
        return None
    place = min(place, len(values) - 1)  # a slice of ties has fewer values than it stands for
    return float(np.partition(values.to_numpy(), place)[place])
