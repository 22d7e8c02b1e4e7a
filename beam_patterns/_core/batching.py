"""The step before an exchange: small blocks become few large ones, combined where that helps."""

import collections
from collections.abc import Callable, Iterator
from typing import Any, cast

import apache_beam as beam
import polars as pl
from apache_beam.utils.windowed_value import WindowedValue

from beam_patterns._core.block import TIMESTAMP, Block
from beam_patterns._core.dofn import StatelessDoFn
from beam_patterns._core.key import Key
from beam_patterns._core.limits import Limits
from beam_patterns._core.pattern import Blocks
from beam_patterns.counters import TaskCounters

Combiner = Callable[[Block], Block]

_ROWS_TO_ESTIMATE = 100_000
_NEARLY_UNIQUE = 0.9
_WORTH_HOLDING = 0.85
_ROOM_TO_COMBINE = 3


def where_keys_repeat(key: Key, combine: Combiner) -> Combiner:
    """The combiner, skipped for a large block of nearly unique keys, which it could not shrink."""

    def combined(block: Block) -> Block:
        groups = estimated_groups(key, block) or 0
        return block if groups > _NEARLY_UNIQUE * len(block) else combine(block)

    return combined


def counted(before: Block, after: Block) -> Block:
    """What a combiner gave, with the records that it saved counted."""
    TaskCounters.RECORDS_COMBINED.inc(max(0, len(before) - len(after)))
    return after


def estimated_groups(key: Key, block: Block) -> int | None:
    """About how many different keys there are, where that is quick and worth knowing."""
    if not key.parts or len(block) < _ROWS_TO_ESTIMATE:
        return None
    keys = key.columns(block)
    if any(dtype == pl.Object or dtype.is_nested() for dtype in keys.dtypes):
        return None
    return cast(int, keys.hash_rows().approx_n_unique())


def untimed(block: Block) -> Block:
    """The block without its records' own timestamps."""
    return block.without_note(TIMESTAMP)


def at_window_end(value: Any, window: Any) -> WindowedValue:
    return WindowedValue(value, window.max_timestamp(), (window,))


class Batch(beam.PTransform[Blocks, Blocks]):
    """Joins a bundle's blocks, by window, and stamps them with the window's end.

    Args:
        combine: Shrinks a block that was joined from several, each of them already combined.
        lanes: How many such steps share the worker's memory.
    """

    def __init__(self, combine: Combiner | None = None, lanes: int = 1) -> None:
        super().__init__()
        self._lanes = lanes
        self._combine = combine

    def expand(self, blocks: Blocks) -> Blocks:
        limits = Limits.of(blocks.pipeline)
        batcher = _Batcher(
            limits.batch, max(limits.batch, limits.memory // self._lanes), self._combine
        )
        return blocks | "Batch" >> beam.ParDo(batcher).with_output_types(Block)


class _Batcher(StatelessDoFn):
    def __init__(self, least_bytes: int, most_bytes: int, combine: Combiner | None) -> None:
        self._least_bytes = least_bytes
        self._most_bytes = most_bytes
        self._combine = combine

    def start_bundle(self) -> None:
        self._held: dict[Any, list[Block]] = collections.defaultdict(list)
        self._size = 0
        self._capacity = self._least_bytes

    def process(self, block: Block, window: Any = beam.DoFn.WindowParam) -> Iterator[Any]:
        block = untimed(block.load().compact())
        self._held[window].append(block)
        self._size += block.nbytes
        # One large block does not show whether combining it with the next would free room.
        is_alone = self._combine and len(self._held[window]) == 1
        if self._size < max(self._capacity, self._most_bytes // 2 if is_alone else 0):
            return
        before = self._size
        self._join()
        # While combining frees room, nothing is sent. Many keys need more room before they repeat.
        self._capacity = min(max(self._capacity, _ROOM_TO_COMBINE * self._size), self._most_bytes)
        if not self._combine or self._size > min(_WORTH_HOLDING * before, self._capacity // 2):
            yield from self.finish_bundle()

    def finish_bundle(self) -> Iterator[WindowedValue]:
        self._join()
        held = self._held
        self.start_bundle()
        for window, (block,) in held.items():
            yield at_window_end(block, window)

    def _join(self) -> None:
        for blocks in self._held.values():
            if len(blocks) > 1:
                blocks[:] = [Block.concat(blocks)]  # which frees the parts before combining
                if self._combine:
                    blocks[0] = self._combine(blocks[0])
        self._size = sum(blocks[0].nbytes for blocks in self._held.values())
