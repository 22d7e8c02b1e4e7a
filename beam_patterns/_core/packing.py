"""DoFns that collect a bundle's elements into blocks, by window, up to a size in bytes."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

import apache_beam as beam
import polars as pl
from apache_beam.transforms.window import GlobalWindow, GlobalWindows
from apache_beam.utils import windowed_value
from apache_beam.utils.windowed_value import WindowedValue

from beam_patterns._core.block import TIMESTAMP, Block, Objects, require_fields
from beam_patterns._core.dofn import StatelessDoFn
from beam_patterns._core.records import mean_size
from beam_patterns.counters import JobCounters, TaskCounters

_GLOBAL = GlobalWindow()
_BLOCKS_FOR_ALL_WINDOWS = 4  # one, shared among many windows, would leave each only a few records

_Run = tuple[list[Any], list[int]]
"""Records of one window and pane, and their timestamps."""


class Packer(StatelessDoFn):
    """Passes blocks on, and packs single records.

    Beam drops what an upstream `finish_bundle` emits unless `process` is defined beside
    `process_batch`, and its own batching stops at 4,096 records or at a change of timestamp.
    Each `process` runs for every record, so it calls nothing of ours until it is time to check.
    """

    def __init__(self, block_bytes: int, required: Sequence[str]) -> None:
        self._required = required
        self._block_bytes = block_bytes

    def start_bundle(self) -> None:
        self._clear()
        self._next_check = 1
        self._had_input = False
        self._records = 0

    @beam.DoFn.yields_elements  # type: ignore[untyped-decorator]
    def process_batch(self, block: Block) -> Iterable[Block]:
        yield self._admitted(block)

    def finish_bundle(self) -> Iterator[WindowedValue]:
        yield from self._flush()
        JobCounters.BUNDLES.inc(self._had_input)
        # What `process_batch` counts, Beam credits to the step before.
        TaskCounters.RECORDS_IN.inc(self._records)

    def _flush_if_full(self, held: int, sample: list[Any], blocks: int = 1) -> Iterable[Any]:
        capacity = blocks * self._block_bytes // mean_size(sample)
        if held < capacity:
            # Look again before long, in case the records grow.
            self._next_check = int(min(capacity, 4 * held))
            return ()
        self._next_check = max(1, held // 4)
        return self._flush()

    def _flush(self) -> list[WindowedValue]:
        blocks = [each.with_value(self._admitted(each.value)) for each in self._blocks()]
        self._clear()
        return blocks

    def _admitted(self, block: Block) -> Block:
        if self._required and (schema := block.schema()):
            require_fields(self._required, schema)
        self._had_input = True
        self._records += len(block)
        return block

    def _clear(self) -> None:
        raise NotImplementedError

    def _blocks(self) -> list[WindowedValue]:
        raise NotImplementedError


class PackUntimed(Packer):
    """The fastest form, for the global window when timestamps will not be needed."""

    def process(self, record: Any) -> Iterable[Block]:
        held = self._held
        held.append(record)
        return () if len(held) < self._next_check else self._flush_if_full(len(held), held)

    def _clear(self) -> None:
        self._held: list[Any] = []

    def _blocks(self) -> list[WindowedValue]:
        return [GlobalWindows.windowed_value(Objects(self._held))] if self._held else []


class _TimedPacker(Packer):
    """Keeps the timestamp, window and pane of each record."""

    def _clear(self) -> None:
        self._panes: dict[Any, dict[Any, _Run]] = {}
        self._pane = None
        self._windows: dict[Any, _Run] = {}
        self._run: _Run = [], []
        self._held = 0

    def _enter(self, pane: Any) -> None:
        self._pane = pane
        self._windows = self._panes.setdefault(pane, collections.defaultdict(lambda: ([], [])))

    def _check(self) -> Iterable[Any]:
        runs = [records for windows in self._panes.values() for records, _ in windows.values()]
        sample = [r for run in runs[:: 1 + len(runs) // 8] for r in run[:: 1 + len(run) // 8]]
        return self._flush_if_full(self._held, sample, min(len(runs), _BLOCKS_FOR_ALL_WINDOWS))

    def _blocks(self) -> list[WindowedValue]:
        return [
            _timed_block(*run, window, pane)
            for pane, windows in self._panes.items()
            for window, run in windows.items()
        ]


class PackGlobal(_TimedPacker):
    """For the global window."""

    def process(  # type: ignore[override]
        self, record: Any, element: Any = beam.DoFn.WindowedValueParam
    ) -> Iterable[Block]:
        if element.pane_info is not self._pane:
            self._enter(element.pane_info)
            self._run = self._windows[_GLOBAL]
        records, timestamps = self._run
        records.append(record)
        timestamps.append(element.timestamp_micros)
        self._held += 1
        return () if self._held < self._next_check else self._check()


class PackFixed(_TimedPacker):
    """For records that have one window each."""

    def process(  # type: ignore[override]
        self, record: Any, element: Any = beam.DoFn.WindowedValueParam
    ) -> Iterable[Block]:
        if element.pane_info is not self._pane:
            self._enter(element.pane_info)
        (window,) = element.windows
        records, timestamps = self._windows[window]
        records.append(record)
        timestamps.append(element.timestamp_micros)
        self._held += 1
        return () if self._held < self._next_check else self._check()


class PackOverlapping(PackFixed):
    """For any windows. Asking for the window is slow, but makes Beam deliver one at a time."""

    def process(  # type: ignore[override]
        self,
        record: Any,
        element: Any = beam.DoFn.WindowedValueParam,
        window: Any = beam.DoFn.WindowParam,
    ) -> Iterable[Block]:
        return PackFixed.process(self, record, element)


def _timed_block(records: list[Any], timestamps: list[int], window: Any, pane: Any) -> Any:
    block, first = Objects(records), timestamps[0]
    if timestamps.count(first) < len(timestamps):
        noted = pl.Series(TIMESTAMP, timestamps, dtype=pl.Int64)
        block, first = block.noting(noted), cast(int, noted.min())
    return windowed_value.create(block, first, (window,), pane)
