"""Pipelines that depend on each other, run as one job that can resume."""

import contextlib
import dataclasses
import hashlib
import logging
import os
import queue
import threading
from collections.abc import Callable, Sequence
from typing import Any

import apache_beam as beam

from beam_patterns.counters import Counters
from beam_patterns.errors import PatternError, unknown_name
from beam_patterns.io.files import AnyPath, match, require_reachable
from beam_patterns.io.output import storage
from beam_patterns.io.output.claims import paths_read, paths_written
from beam_patterns.meta.handoff import ReadHandoff, WriteHandoff
from beam_patterns.meta.launcher import Launcher, Options, unused
from beam_patterns.meta.signature import signature
from beam_patterns.meta.work_folder import WorkFolder

Work = beam.PTransform[Any, Any] | Callable[..., Any]
Record = dict[str, Any]

_LOG = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class ChainResult:
    """What became of a chain's jobs, by name.

    Attributes:
        counters: The sum over all finished jobs, skipped ones too.
        outputs: A folder of Avro for each job whose records no other job or `Write` took.
        ran: The jobs that ran to their end, in the order of those ends.
        skipped: The jobs that an earlier run had finished.
        failed: The error of each job that failed.
        not_started: The jobs that depend on one that failed.
    """

    counters: Counters
    outputs: dict[str, str]
    ran: list[str]
    skipped: list[str]
    failed: dict[str, BaseException]
    not_started: list[str]


class ChainFailedError(PatternError):
    """A job of a chain failed. `result` tells what became of the others."""

    result: ChainResult


@dataclasses.dataclass(frozen=True)
class _Job:
    work: Work
    inputs: Sequence[str]
    needs: Sequence[str]
    output_type: type | None


class JobChain:
    """Runs each job as a pipeline of its own, once the jobs that it needs have finished.

    Records pass from job to job as Avro files. Independent jobs run at the same time, and go on
    when another fails. Run again after a failure or a kill, a chain skips each finished job whose
    code, input files and upstream jobs are unchanged. After a success, it starts afresh.

    Args:
        work_dir: A folder, local or on `gs://`, that the workers share.
        options: Pipeline options or flags. Without a runner, the pipelines run in this process.
        at_once: The most jobs to run at the same time.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     chain = bp.JobChain(folder)
        ...     words = chain.add("words", beam.Create(["to be or not to be"]) | bp.WordCount())
        ...     _ = chain.add("best", bp.Filter("count > 1") | bp.CountWithCounters("word"), words)
        ...     result = chain.run()
        >>> result.ran, result.counters["word"]
        (['words', 'best'], {'be': 1, 'to': 1})

    One pipeline is faster, where nothing need survive a failure.
    """

    def __init__(self, work_dir: AnyPath, options: Options = None, *, at_once: int = 4) -> None:
        if at_once < 1:
            raise PatternError(f"at_once takes 1 or more; got {at_once!r}")
        self._work_dir = work_dir
        self._options = options
        self._at_once = at_once
        self._jobs: dict[str, _Job] = {}

    def add(
        self,
        name: str,
        work: Work,
        *inputs: str,
        after: str | Sequence[str] = (),
        output_type: type | None = None,
    ) -> str:
        """Add a job, and return its name.

        Args:
            name: What later jobs call it.
            work: A transform, or a function that applies some. It gets the records of each input,
                which for a transform of several is a tuple, or the pipeline if there is none.
            inputs: The jobs whose records it takes.
            after: Other jobs that must finish first.
            output_type: The NamedTuple or dataclass as which later jobs get its records.
        """
        needs = [*inputs, *([after] if isinstance(after, str) else after)]
        if name in self._jobs:
            raise PatternError(f"the chain already has a job named {name!r}")
        for needed in needs:
            if needed not in self._jobs:
                raise unknown_name("job", needed, self._jobs)
        self._jobs[name] = _Job(work, inputs, needs, output_type)
        return name

    def run(self, progress: Callable[[str], object] = _LOG.info) -> ChainResult:
        """Run the jobs, telling `progress` of each. Raises `ChainFailedError` if any failed."""
        with Launcher(self._options) as launcher, WorkFolder(self._work_dir, "chain") as folder:
            result = _Run(self._jobs, launcher, folder, progress).to_the_end(self._at_once)
        for name, cause in result.failed.items():
            waiting = f" (not started: {', '.join(result.not_started)})" * bool(result.not_started)
            kind = "" if isinstance(cause, PatternError) else f"{type(cause).__name__}: "
            line = str(cause).strip().rpartition("\n")[2]  # a worker reports a whole traceback
            error = ChainFailedError(f"the job {name!r} failed{waiting}: {kind}{line}")
            error.result = result
            raise error from cause
        return result


class _Run:
    def __init__(
        self,
        jobs: dict[str, _Job],
        launcher: Launcher,
        folder: WorkFolder,
        progress: Callable[[str], object],
    ) -> None:
        self._jobs, self._launcher, self._folder, self._progress = jobs, launcher, folder, progress
        self._taken = {name for job in jobs.values() for name in job.inputs}
        # Taken before any job runs, as that may change what the code refers to.
        setting = os.getcwd(), launcher.users_options()
        self._code = {name: signature([job, setting]) for name, job in jobs.items()}
        self._ended: queue.SimpleQueue[tuple[str, Record | BaseException]] = queue.SimpleQueue()
        self._finished: dict[str, Record] = {}
        saved = (folder.load() or {"jobs": {}})["jobs"]
        for name in jobs:
            if name in saved and self._still_holds(name, saved[name]):
                self._finished[name] = saved[name]
                progress(f"Skipping {name}, which has finished")

    def to_the_end(self, at_once: int) -> ChainResult:
        finished, skipped = self._finished, list(self._finished)
        waiting = [name for name in self._jobs if name not in finished]
        failed: dict[str, BaseException] = {}
        running = 0
        while True:
            ready = [name for name in waiting if finished.keys() >= {*self._jobs[name].needs}]
            for name in ready[: at_once - running]:
                waiting.remove(name)
                running += 1
                self._start(name)
            if not running:
                break
            name, outcome = self._ended.get()
            running -= 1
            if isinstance(outcome, BaseException):
                failed[name] = outcome
            else:
                finished[name] = outcome
                self._folder.save({"jobs": finished})
            self._progress(f"{'Failed' if name in failed else 'Finished'} {name}")

        kept = {n: job["run"] for n, job in finished.items() if failed or n not in self._taken}
        if not failed:
            self._folder.forget()
        self._folder.keep_only(kept.values())
        return ChainResult(
            sum((Counters.of(job["counters"]) for job in finished.values()), Counters()),
            {name: self._path(finished[name]) for name in kept if finished[name]["stored"]},
            [name for name in finished if name not in skipped],
            skipped,
            failed,
            waiting,
        )

    def _start(self, name: str) -> None:
        self._progress(f"Starting {name}")
        try:
            pipeline, record = self._build(name)
        except Exception as error:
            self._ended.put((name, error))
            return

        def wait() -> None:
            try:
                record["counters"] = dict(self._launcher.run(pipeline))
                self._ended.put((name, record | {"made": self._made(record)}))
            except BaseException as error:
                self._ended.put((name, error))

        # A pool's threads would hold the process up after Ctrl-C.
        threading.Thread(target=wait, daemon=True).start()

    def _build(self, name: str) -> tuple[beam.Pipeline, Record]:
        job, pipeline = self._jobs[name], self._launcher.pipeline(name)
        require_reachable(pipeline, self._folder.path)
        inputs = [
            pipeline
            | f"Input {at}"
            >> ReadHandoff(self._path(self._finished[each]), self._jobs[each].output_type)
            for at, each in enumerate(job.inputs)
        ] or [pipeline]
        if isinstance(job.work, beam.PTransform):
            records = (inputs[0] if len(inputs) == 1 else tuple(inputs)) | unused(job.work)
        else:
            records = job.work(*inputs)

        reads = paths_read(pipeline)
        record: Record = {"run": self._folder.new_name("job"), "code": self._code[name]}
        record |= {"needs": self._runs_needed(name), "reads": reads, "stamp": _stamp(reads)}
        record["writes"] = paths_written(pipeline)
        is_taken, is_one = name in self._taken, isinstance(records, beam.PCollection)
        if is_taken and not is_one:
            raise PatternError(
                f"other jobs take its records, so it must give one PCollection, not {records!r:.80}"
            )
        record["stored"] = is_taken or (is_one and not record["writes"])
        if record["stored"]:
            records | "Hand off" >> WriteHandoff(self._path(record), job.output_type)
        return pipeline, record

    def _still_holds(self, name: str, record: Record) -> bool:
        return bool(
            record["code"] == self._code[name]
            and record["needs"] == self._runs_needed(name)
            and (record["stored"] or name not in self._taken)
            and record["made"] == self._made(record)
            and record["stamp"] == _stamp(record["reads"])
        )

    def _made(self, record: Record) -> str:
        return _stamp([*record["writes"], *[self._path(record)] * record["stored"]])

    def _runs_needed(self, name: str) -> list[str | None]:
        return [self._finished.get(each, {}).get("run") for each in self._jobs[name].needs]

    def _path(self, record: Record) -> str:
        return f"{self._folder.path}/{record['run']}/"


def _stamp(paths: Sequence[str]) -> str:
    """A digest of the names, sizes and times of the files that these paths match."""
    stamps = []
    for path in paths:
        with contextlib.suppress(PatternError):  # it matches none
            stamps += [(file.path, storage.stamp(file.path)) for file in match(path)]
    return hashlib.sha256(repr(stamps).encode()).hexdigest()
