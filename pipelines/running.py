"""Running a job and reporting on it."""

import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from apache_beam.io.filesystems import FileSystems

import beam_patterns as bp
from beam_patterns.io.database.address import Address, is_database_url
from beam_patterns.io.files import match, resolved
from beam_patterns.meta.launcher import finish
from beam_patterns.pipelines.failures import printable
from beam_patterns.pipelines.job import Job
from beam_patterns.pipelines.parsing import Invocation
from beam_patterns.pipelines.progress import Progress
from beam_patterns.pipelines.results import print_results


def run(invocation: Invocation, stderr: TextIO) -> None:
    """Build and run a command's job. A job that fails leaves nothing behind."""
    args, progress = invocation.args, Progress(invocation.command.name)
    is_watched = stderr.isatty() and not (args.quiet or args.verbose)

    def say(line: object) -> None:
        if not args.quiet:
            progress.say(printable(str(line)), stderr)

    with tempfile.TemporaryDirectory(prefix="beam-patterns-") as scratch:
        spool = Path(scratch, "results")
        with progress.shown_on(stderr) if is_watched else contextlib.nullcontext():
            job = Job(invocation, f"{spool}/", sys.stdout.isatty(), say)
            _check_counters_file(job)
            _execute(job, progress)
        if args.counters:
            with FileSystems.create(args.counters) as file:
                file.write(json.dumps(dict(job.counters), indent=2).encode() + b"\n")
        if job.prints:
            print_results(spool)
    if not args.quiet:
        print(*_report(job), sep="\n", file=stderr)


def _check_counters_file(job: Job) -> None:
    path = job.args.counters
    if path is None:
        return
    if job.runner.only_submits:
        raise bp.PatternError("--counters needs a job that is waited for")
    if not path or path.endswith("/") or os.path.isdir(path):
        raise bp.PatternError(f"--counters takes a file, not the folder {path!r}")
    others = [vars(job.args).get(name) for name in ("output", "rejects", "orphans")]
    if os.path.abspath(path) in [os.path.abspath(other) for other in others if other]:
        raise bp.PatternError(f"{path}: this job already writes there; choose another --counters")
    if any(above.is_file() for above in Path(path).parents):
        raise bp.PatternError(f"{path}: cannot be written, as a file is in the way of its folder")
    exists = FileSystems.exists(path) if FileSystems.get_scheme(path) else os.path.isfile(path)
    if exists and resolved(path) in map(resolved, _files_read(job)):
        raise bp.PatternError(f"{path}: is this job's input, so it will not be replaced")
    if exists and not job.args.overwrite:
        raise bp.PatternError(f"{path}: already exists; replace it with --overwrite")


def _files_read(job: Job) -> Iterator[str]:
    args = vars(job.args)
    names = {each.name for each in job.command.arguments} - {"pattern"}
    for given in filter(None, map(args.get, [*names, "filter", "confirm", "vertices"])):
        for path in [given] if isinstance(given, str) else given:
            if is_database_url(path):
                yield Address.of(path).place
            else:
                yield from (file.path for file in match(path))


def _execute(job: Job, progress: Progress) -> None:
    def started(result: Any) -> None:
        if job.runner.is_dataflow and getattr(result, "has_job", False):
            job.id = result.job_id()
        progress.follow(result)

    if (pipeline := job.build()) is None:
        return
    if job.runner.only_submits:
        started(pipeline.run())
    else:
        job.counters += finish(pipeline, started)


def _report(job: Job) -> Iterator[str]:
    if job.runner.only_submits:
        named = f"job {job.id}" if job.id else "the job"
        yield f"Handed {named} to {job.runner.name}; not waiting for it."
        return
    if job.args.per_step:
        for step, counters in sorted(job.counters.by_step().items()):
            yield f"[{printable(step)}]\n{counters}\n"
        yield "[All steps]"
    yield str(job.counters)
    if job.command.report:
        yield printable(job.command.report(job.counters))
