"""The range exchange: blocks of records to sorted blocks, each of which knows its place."""

import collections
import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import apache_beam as beam
import numpy as np
import polars as pl

from beam_patterns._core.batching import Batch
from beam_patterns._core.block import Block
from beam_patterns._core.drawing import DrawAtRandom, draw_afresh
from beam_patterns._core.exchange import Exchange, bucket_count, per_window
from beam_patterns._core.key_sample import KeySample
from beam_patterns._core.limits import Limits
from beam_patterns._core.ordering import DRAW, Order, RandomOrder
from beam_patterns._core.partitioner import (
    BUCKET,
    Partitioner,
    bucket_of,
    in_buckets,
    noted_buckets,
    scatter,
)
from beam_patterns._core.pattern import Blocks, MapBlocks
from beam_patterns._core.ranges import Ranges, sample_of, sorted_blocks
from beam_patterns._core.room import Room
from beam_patterns._core.spill import Run

PLACE = "place"
"""The one note on sorted blocks. It rises by one from each record of a block to the next, and all
of a block's places lie before or after all of another's in its window."""

_BUCKET_SHIFT = 39  # a place is a bucket's number above this many bits of position in the bucket
_SizedSample = tuple[KeySample, int]


def place_of(block: Block) -> int:
    """What orders sorted blocks among themselves. An empty one, which only has fields, is first."""
    return int(block.note(PLACE)[0]) if len(block) else -1


class SortBlocks(beam.PTransform[Blocks, Blocks]):
    """Sorts the records of each window into blocks that fit in memory and carry `PLACE`.

    Args:
        order: The order, not yet attached.
        buckets: The user's choice of the number of ranges. One that is too large for memory
            comes out as several blocks.
        size: The input's bytes, if they are known. A small input is sorted without a sample.
        dense: Whether places must count the records from 0, without gaps between buckets.
    """

    def __init__(
        self,
        order: Order,
        *,
        buckets: int | None = None,
        size: int | None = None,
        dense: bool = False,
    ) -> None:
        super().__init__()
        self._order = order
        self._buckets = buckets
        self._size = size
        self._dense = dense

    def expand(self, blocks: Blocks) -> Blocks:
        limits = Limits.of(blocks.pipeline)
        order, random, buckets = self._order.attached(), self._order.random, self._buckets
        if random:
            blocks |= DrawAtRandom(random.seed, buckets, self._size)
        blocks |= "Attach order" >> MapBlocks(self._order.attach)
        expected = bucket_count((blocks,), buckets, self._size)
        if expected == 1:
            locate = MapBlocks(in_buckets, 0)
        elif expected and random:
            locate = MapBlocks(_locate_evenly, expected)
        else:
            ranges = (
                blocks
                | "Sample" >> beam.Map(_sample, order, Room(blocks))
                | "Merge samples" >> beam.CombineGlobally(_merge_samples).without_defaults()
                | "Cut" >> beam.Map(_cut, order, expected, limits)
            )
            locate = MapBlocks(_locate, per_window(ranges))
        # Batching loads the blocks. Until then, those that wait for the sample stay in their files.
        located = blocks | "Locate" >> locate | Batch()
        return located | _SortBuckets(order, self._dense and expected != 1)


def _sample(block: Block, order: Order, room: Room) -> _SizedSample:
    room.hold(block)
    return sample_of(block, order), block.nbytes


def _merge_samples(sized: Iterable[_SizedSample]) -> _SizedSample:
    samples, sizes = zip(*sized, strict=True)
    return sum(samples[1:], samples[0]), sum(sizes)


def _cut(sized: _SizedSample, order: Order, buckets: int | None, limits: Limits) -> Ranges:
    sample, size = sized
    return Ranges.of(sample, order, buckets or limits.buckets_for(size))


def _locate(block: Block, ranges: Ranges) -> Block:
    return in_buckets(block, ranges.locate(block))


def _locate_evenly(block: Block, buckets: int) -> Block:
    return in_buckets(block, bucket_of(block.note(DRAW).to_numpy(), buckets))


class _SortBuckets(beam.PTransform[Blocks, Blocks]):
    def __init__(self, order: Order, dense: bool) -> None:
        super().__init__()
        self._order = order
        self._dense = dense

    def expand(self, blocks: Blocks) -> Blocks:
        reduce = functools.partial(_sort, self._order, Limits.of(blocks.pipeline).memory)
        if not self._dense:
            return (blocks,) | Exchange(_AsNoted(self._order), reduce)
        # The counts come from the very notes that route the records, so retries cannot part them.
        first_ranks = (
            blocks
            | "Count" >> beam.Map(_count)
            | "Add counts" >> beam.CombineGlobally(_add).without_defaults()
            | "Accumulate" >> beam.Map(_first_ranks)
        )
        return (blocks,) | Exchange(_AsNoted(self._order), reduce, per_window(first_ranks))


def _count(block: Block) -> dict[int, int]:
    counts = np.bincount(noted_buckets(block)).tolist()
    return {at: count for at, count in enumerate(counts) if count}


def _add(counts: Iterable[Mapping[int, int]]) -> dict[int, int]:
    total: collections.Counter[int] = collections.Counter()
    for each in counts:
        total.update(each)
    return dict(total)


def _first_ranks(counts: Mapping[int, int]) -> dict[int, int]:
    buckets = sorted(counts)
    return dict(zip(buckets, itertools.accumulate(map(counts.__getitem__, buckets), initial=0)))  # noqa: B905


def _sort(
    order: Order, memory: int, run: Run, first_ranks: Mapping[int, int] | None = None
) -> Iterator[Block]:
    done = 0
    for block in (_shuffled if _is_unseeded(order) else sorted_blocks)(run, order, memory):
        first = done
        if len(block):
            bucket = int(block.note(BUCKET)[0])
            first += bucket << _BUCKET_SHIFT if first_ranks is None else first_ranks[bucket]
        yield block.with_notes(pl.DataFrame({PLACE: np.arange(first, first + len(block))}))
        done += len(block)


def _is_unseeded(order: Order) -> bool:
    """If so, a bucket can draw its order anew, and the draws need not cross the shuffle."""
    return order.random == RandomOrder(seed=None)


def _shuffled(run: Run, order: Order, memory: int) -> Iterator[Block]:
    with contextlib.closing(Run(memory, memory)) as drawn:
        for block in run:
            drawn.append(draw_afresh(block))
        yield from sorted_blocks(drawn, order, memory)


@dataclasses.dataclass(frozen=True)
class _AsNoted(Partitioner):
    order: Order

    def route(self, side: int, block: Block) -> Iterator[tuple[int, Block]]:
        if _is_unseeded(self.order):
            block = block.with_notes(block.note(BUCKET).to_frame())
        return scatter(block, noted_buckets(block))

    def refine(self, runs: Sequence[Run], parts: int) -> None:
        """The reducer sorts a run of any size."""
