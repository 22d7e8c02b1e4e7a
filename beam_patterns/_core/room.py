"""The in-process runner holds a whole shuffle in memory. This stops one before the system does."""

from collections.abc import Callable
from pathlib import Path

import apache_beam as beam
from apache_beam.options.pipeline_options import DirectOptions

from beam_patterns._core.block import Block
from beam_patterns._core.wire import BlockCoder
from beam_patterns.errors import PatternError

# Besides the parcels themselves, the runner makes this many copies as it groups and delivers them.
_COPIES = 2
_BYTES_BETWEEN_CHECKS = 64 << 20
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


class Room:
    """Counts the bytes that one step gives the runner to hold."""

    def __init__(self, pipeline: beam.Pipeline) -> None:
        is_in_process = type(pipeline.runner).__name__ in ("FnApiRunner", "SwitchingDirectRunner")
        workers = pipeline.options.view_as(DirectOptions).direct_num_workers if is_in_process else 0
        self._senders = max(1, workers) * is_in_process
        self._sent = self._checked = 0

    def take(self, size: int) -> None:
        """Bytes that go to a shuffle."""
        self._take(size, lambda: 1)

    def hold(self, block: Block) -> None:
        """A block that waits for a side input. Only if room is short is it measured encoded."""
        size = max(1, block.nbytes)
        self._take(size, lambda: len(BlockCoder().encode(block)) / size)

    def _take(self, size: int, stored_share: Callable[[], float]) -> None:
        self._sent += size * self._senders
        if self._sent - self._checked < _BYTES_BETWEEN_CHECKS:
            return
        self._checked = self._sent
        needed, free = _COPIES * self._sent, free_memory()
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
