"""Ranges of an order that hold equal shares of the records, judged from a sample."""

import collections
import dataclasses
import functools
import operator
from collections.abc import Iterator

import numpy as np
import polars as pl

from beam_patterns._core import wire
from beam_patterns._core.block import Block, take
from beam_patterns._core.comparison import Indices, Sortable, among_equals, cuts_before, sorting
from beam_patterns._core.fingerprint import fingerprints
from beam_patterns._core.key_sample import KeySample
from beam_patterns._core.ordering import Order
from beam_patterns._core.partitioner import Buckets, scatter
from beam_patterns._core.spill import Run
from beam_patterns._core.values import stack

_TIE, _LOT = "tie", "lot"
_PARTS_OF_A_RUN = 32
_HOT_SHARE = 1 / 1024


def sample_of(block: Block, order: Order) -> KeySample:
    """Keys of an attached order, each with what breaks its ties."""
    sample = KeySample.of(order.key.columns(block).with_row_index(_TIE))
    rows, keys = sample.keys[_TIE].to_numpy(), sample.keys.drop(_TIE)
    # Only a hot key is worth cutting, for which the records' other fields must be read.
    _, counts = among_equals(order.sortable(keys))
    is_hot = (counts >= _HOT_SHARE * len(rows)).any()
    ties = _ties(block.take(rows), order) if is_hot else np.zeros(len(rows), np.uint64)
    return KeySample(keys.with_columns(pl.Series(_TIE, ties)), sample.lots)


def _ties(block: Block, order: Order) -> Indices:
    return fingerprints(block) if order.breaks_ties else np.zeros(len(block), np.uint64)


def _sortable(keys: pl.DataFrame, order: Order) -> list[Sortable]:
    """Stand-ins for keys and for any columns after them, which rise."""
    return list(map(Sortable.of, keys, [*order.descending, False, False]))


@dataclasses.dataclass(frozen=True)
class Ranges(wire.Portable):
    """Ranges of an attached order.

    A cut can fall among records that are wholly equal. Those draw lots for their side of it, which
    decides where ranges end and never what the order is.
    """

    order: Order
    cuts: pl.DataFrame
    """The last key, tie-breaker and lot of each range but the last."""

    @classmethod
    def of(cls, sample: KeySample, order: Order, at_most: int) -> "Ranges":
        keys = take(sample.keys, sorting(_sortable(sample.keys, order)))
        numbers, counts = among_equals(_sortable(keys, order))
        keys = keys.with_columns((numbers / counts).alias(_LOT))
        count = max(1, min(at_most, keys.height))
        return cls(order, take(keys, np.arange(1, count) * keys.height // count - 1))

    @classmethod
    def of_run(cls, run: Run, order: Order, at_most: int) -> "Ranges":
        samples = (sample_of(block, order) for block in run)
        return cls.of(functools.reduce(operator.add, samples), order, at_most)

    @property
    def count(self) -> int:
        return self.cuts.height + 1

    def locate(self, block: Block) -> Buckets:
        """The number of each record's range. Records that draw lots do so anew in each call."""
        if self.count == 1 or not len(block):
            return np.zeros(len(block), np.int64)
        keys = self.order.key.columns(block)
        numbers, rows = self._search(keys)
        if len(rows):
            ties = pl.Series(_TIE, _ties(block.take(rows), self.order))
            lots = pl.Series(_LOT, np.random.default_rng().random(len(rows)))
            numbers[rows], _ = self._search(take(keys, rows).with_columns(ties, lots))
        return numbers

    def _search(self, keys: pl.DataFrame) -> tuple[Indices, Indices]:
        both = stack([self.cuts[:, : keys.width], keys])
        return cuts_before(_sortable(both, self.order), self.cuts.height)


def sorted_blocks(run: Run, order: Order, memory: int) -> Iterator[Block]:
    """A run of any size in an attached order, as blocks that fit in memory."""
    if run.size <= memory or run.rows < 2:
        yield order.sort(Block.concat(list(run)))
        return
    ranges = Ranges.of_run(run, order, min(2 * run.size // memory + 1, _PARTS_OF_A_RUN))
    parts: dict[int, Run] = collections.defaultdict(lambda: Run(0, memory))
    for block in run:
        for number, piece in scatter(block, ranges.locate(block)):
            parts[number].append(piece)
    for number in sorted(parts):
        yield from sorted_blocks(parts[number], order, memory)
        parts.pop(number).close()
