"""DoFns that collect a bundle's elements into blocks, by window, up to a size in bytes."""

import collections
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import polars as pl
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils import windowed_value
from apache_beam.utils.windowed_value import WindowedValue

from beam_patterns._core.block import TIMESTAMP, Block, Objects, require_fields
from beam_patterns._core.dofn import StatelessDoFn
from beam_patterns._core.records import mean_size
from beam_patterns.counters import JobCounters, TaskCounters


class _Packer(StatelessDoFn):
    """Passes blocks on, and packs single records.

    Beam drops what an upstream `finish_bundle` emits unless `process` is defined beside
    `process_batch`, and its own batching stops at 4,096 records or at a change of timestamp.
    """

    def __init__(self, block_bytes: int, required: Sequence[str]) -> None:
        self._required = required
        self._block_bytes = block_bytes

    def start_bundle(self) -> None:
        self._held: list[Any] = []
        self._next_check = 1
        self._had_input = False
        self._records = 0

    @beam.DoFn.yields_elements  # type: ignore[untyped-decorator]
    def process_batch(self, block: Block) -> Iterable[Block]:
        yield self._admitted(block)

    def finish_bundle(self) -> Iterator[WindowedValue]:
        if self._held:
            yield from self._flush()
        JobCounters.BUNDLES.inc(self._had_input)
        # What `process_batch` counts, Beam credits to the step before.
        TaskCounters.RECORDS_IN.inc(self._records)

    def _flush_if_full(self, sample: list[Any]) -> Iterable[Any]:
        held = len(self._held)
        capacity = self._block_bytes // mean_size(sample)
        if held < capacity:
            # Look again before long, in case the records grow.
            self._next_check = int(min(capacity, 4 * held))
            return ()
        self._next_check = max(1, held // 4)
        return self._flush()

    def _flush(self) -> list[WindowedValue]:
        held, self._held = self._held, []
        return [each.with_value(self._admitted(each.value)) for each in self._blocks(held)]

    def _admitted(self, block: Block) -> Block:
        if self._required and (schema := block.schema()):
            require_fields(self._required, schema)
        self._had_input = True
        self._records += len(block)
        return block

    def _blocks(self, held: list[Any]) -> list[WindowedValue]:
        raise NotImplementedError


class PackUntimed(_Packer):
    """The fastest form, for the global window when timestamps will not be needed."""

    def process(self, record: Any) -> Iterable[Block]:
        held = self._held
        held.append(record)
        return () if len(held) < self._next_check else self._flush_if_full(held)

    def _blocks(self, held: list[Any]) -> list[WindowedValue]:
        return [GlobalWindows.windowed_value(Objects(held))]


class PackTimed(_Packer):
    """Keeps the timestamp and pane of each record in the global window."""

    def process(  # type: ignore[override]
        self, record: Any, element: Any = beam.DoFn.WindowedValueParam
    ) -> Iterable[Block]:
        held = self._held
        held.append(element)
        if len(held) < self._next_check:
            return ()
        return self._flush_if_full([each.value for each in held[:: max(1, len(held) // 8)]])

    def _blocks(self, held: list[WindowedValue]) -> list[WindowedValue]:
        return [_timed_block(run) for run in self._runs(held)]

    def _runs(self, held: list[WindowedValue]) -> Iterable[list[WindowedValue]]:
        pane = held[0].pane_info
        if all(element.pane_info is pane for element in held):
            return [held]
        return _by_window_and_pane(held)


class PackWindowed(PackTimed):
    """Keeps the window too. Asking for it makes Beam deliver one window at a time."""

    def process(  # type: ignore[override]
        self,
        record: Any,
        element: Any = beam.DoFn.WindowedValueParam,
        window: Any = beam.DoFn.WindowParam,
    ) -> Iterable[Block]:
        return super().process(record, element)

    def _runs(self, held: list[WindowedValue]) -> Iterable[list[WindowedValue]]:
        return _by_window_and_pane(held)


def _by_window_and_pane(held: list[WindowedValue]) -> Iterable[list[WindowedValue]]:
    runs = collections.defaultdict(list)
    for element in held:
        runs[element.windows[0], element.pane_info].append(element)
    return runs.values()


def _timed_block(run: list[WindowedValue]) -> WindowedValue:
    block = Objects([element.value for element in run])
    timestamps = [element.timestamp_micros for element in run]
    if timestamps.count(timestamps[0]) == len(run):
        return run[0].with_value(block)
    block = block.noting(pl.Series(TIMESTAMP, timestamps, dtype=pl.Int64))
    return windowed_value.create(block, min(timestamps), run[0].windows, run[0].pane_info)  # type: ignore[no-any-return]
