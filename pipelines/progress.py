"""A line on the terminal that follows a job's counters."""

import contextlib
import copy
import datetime
import threading
import time
from collections.abc import Iterator
from typing import Any, TextIO

from apache_beam.runners.runner import PipelineResult

import beam_patterns as bp

_REDRAW_SECONDS, _POLL_SECONDS = 0.2, 2.0
_SHOWN = {
    "read": bp.TaskCounters.RECORDS_READ,
    "rejected": bp.TaskCounters.RECORDS_REJECTED,
    "shuffled": bp.TaskCounters.RECORDS_SHUFFLED,
    "spilled": bp.TaskCounters.RECORDS_SPILLED,
    "written": bp.TaskCounters.RECORDS_WRITTEN,
}


def describe(name: str, seconds: float, counters: bp.Counters) -> str:
    """How far a job has come.

    >>> describe("sort", 75, bp.Counters.of({"TaskCounters": {"RECORDS_READ": 1200}}))
    'sort  0:01:15  records: 1,200 read'
    """
    done = ", ".join(f"{counters[key]:,} {verb}" for verb, key in _SHOWN.items() if counters[key])
    return f"{name}  {datetime.timedelta(seconds=int(seconds))}" + f"  records: {done}" * bool(done)


class Progress:
    """Shows the work of this process, or else what the runner reports of the job."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._start = time.monotonic()
        self._result: PipelineResult | None = None
        self._polled = bp.Counters()
        self._finished = threading.Event()

    def follow(self, result: PipelineResult) -> None:
        self._result = result

    def say(self, line: str, stream: TextIO) -> None:
        """Show a line that stays, in the place of the one that is redrawn."""
        print("\r\x1b[K" * stream.isatty() + line, file=stream, flush=True)

    @contextlib.contextmanager
    def shown_on(self, terminal: TextIO) -> Iterator[None]:
        from rich.console import Console
        from rich.live import Live
        from rich.spinner import Spinner
        from rich.text import Text

        spinner = Spinner("dots", style="green")

        def redrawn() -> Any:
            counters = self._polled or bp.Counters.in_this_process()
            spinner.text = Text(describe(self._name, time.monotonic() - self._start, counters))
            return spinner

        threading.Thread(target=self._poll, daemon=True).start()
        try:
            with Live(
                console=Console(file=terminal),
                get_renderable=redrawn,
                refresh_per_second=1 / _REDRAW_SECONDS,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            ):
                yield
        finally:
            self._finished.set()

    def _poll(self) -> None:
        while not self._finished.wait(_POLL_SECONDS):
            # Some runners refuse until the job ends. A portable result keeps its first answer,
            # which must not become the job's totals, so a copy asks.
            with contextlib.suppress(Exception):
                if self._result:
                    polled = bp.Counters.from_result(copy.copy(self._result))
                    if bp.TaskCounters.__name__ in polled:
                        self._polled = polled
