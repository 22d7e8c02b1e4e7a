"""The in-process runner holds a whole shuffle in memory. This stops one before the system does."""

import dataclasses
import os
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions

from beam_patterns._core.block import Block
from beam_patterns._core.per_worker import PerWorker
from beam_patterns._core.wire import BlockCoder
from beam_patterns.errors import PatternError

# Besides the parcels themselves, the runner needs four to five times their size to group and
# deliver them. The rest is for the reducer, and for what is sent after the last check.
_COPIES = 5.5
_BYTES_BETWEEN_CHECKS = 64 << 20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@dataclasses.dataclass
class _Tally:
    sent: int = 0
    checked: int = 0


class Room:
    """Counts the bytes that the steps which share it give the runner to hold."""

    def __init__(self, like: beam.PCollection[Any]) -> None:
        pipeline = like.pipeline
        options = pipeline.options.view_as(DirectOptions)
        is_local = type(pipeline.runner).__name__ in ("FnApiRunner", "SwitchingDirectRunner")
        has_processes = options.direct_running_mode == "multi_processing"
        # Each process sees only its own share. No number of workers means one for each core.
        processes = (options.direct_num_workers or os.cpu_count() or 1) if has_processes else 1
        # A stream's windows leave memory as they close.
        self._processes = processes if is_local and like.is_bounded else 0
        self._token = uuid.uuid4().hex
        self._tally = PerWorker[_Tally]()

    def take(self, size: int) -> None:
        """Bytes that go to a shuffle."""
        self._take(size, lambda: 1)

    def hold(self, block: Block) -> None:
        """A block that waits for a side input. Only if room is short is it measured encoded."""
        size = max(1, block.nbytes)
        self._take(size, lambda: len(BlockCoder().encode(block)) / size)

    def _take(self, size: int, stored_share: Callable[[], float]) -> None:
        if not self._processes:
            return
        tally = self._tally.get(self._token, _Tally)
        tally.sent += size * self._processes
        if tally.sent - tally.checked < _BYTES_BETWEEN_CHECKS:
            return
        tally.checked = tally.sent
        needed, free = int(_COPIES * tally.sent), free_memory()
        if needed > free and (needed := int(needed * min(1, stored_share()))) > free:
            raise PatternError(
                f"this job does not fit in memory: the local runner holds a whole shuffle, which "
                f"already needs {needed >> 20:,} MB more, and {free >> 20:,} MB are free; "
                "run it on Flink, which uses disk: put beam-patterns-flink before the command"
            )


def free_memory() -> int:
    import psutil

    free = psutil.virtual_memory().available
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else ""
    if limit.isdigit():
        free = min(free, int(limit) - psutil.Process().memory_info().rss)
    return int(max(0, free) + psutil.swap_memory().free)
