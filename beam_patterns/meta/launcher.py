"""Launching the many pipelines of one job, each with fresh options and a name of its own."""

import contextlib
import copy
import re
import uuid
from collections.abc import Callable, Sequence
from typing import Any, Self

import apache_beam as beam
from apache_beam.options.pipeline_options import (
    GoogleCloudOptions,
    PipelineOptions,
    PortableOptions,
    StandardOptions,
)
from apache_beam.runners.portability.job_server import StopOnExitJobServer
from apache_beam.runners.runner import PipelineResult, PipelineState, create_runner

from beam_patterns.counters import Counters
from beam_patterns.errors import PatternError
from beam_patterns.io.output.claims import discard_unfinished

Options = PipelineOptions | Sequence[str] | None
"""Pipeline options, or the flags to make them from."""

IN_PROCESS = "FnApiRunner"
_RUN_LATER = ("template_location", "dry_run", "output_executable_path", "no_wait_until_finish")


def only_submits(options: dict[str, Any]) -> bool:
    """Whether a job with these options will run after this program has gone, if at all."""
    return any(map(options.get, _RUN_LATER))


def finish(pipeline: beam.Pipeline, started: Callable[[PipelineResult], Any]) -> Counters:
    """Run a pipeline and wait for it. One that fails is cancelled, and leaves nothing staged."""
    result = None
    try:
        started(result := pipeline.run())
        if (state := result.wait_until_finish()) != PipelineState.DONE:
            raise PatternError(f"the job ended as {state} on {type(pipeline.runner).__name__}")
    except BaseException:
        # Neither of these may hide the first error.
        if result:
            _cancel(result)
        with contextlib.suppress(Exception):
            discard_unfinished(pipeline)
        raise
    return Counters.from_result(result)


def unused(transform: beam.PTransform[Any, Any]) -> beam.PTransform[Any, Any]:
    """A copy to apply. A transform that has been applied belongs to that pipeline."""
    return copy.deepcopy(transform)


def _cancel(result: PipelineResult) -> None:
    with contextlib.suppress(Exception):
        if not PipelineState.is_terminal(result.state):
            result.cancel()


class Launcher:
    """Makes and runs pipelines, from any thread. Leaving its block cancels those still running."""

    def __init__(self, options: Options) -> None:
        if not isinstance(options, PipelineOptions):
            options = PipelineOptions(list(options or ()))
        if only_submits(options.get_all_options(drop_default=True)):
            raise PatternError(
                "this job runs several pipelines and waits for each, "
                "so it cannot be a template or be left to run alone"
            )
        self._options = copy.deepcopy(options)
        standard = self._options.view_as(StandardOptions)
        # Beam's DirectRunner would try to download Prism for every pipeline.
        if str(standard.runner or "direct").lower().removesuffix("runner") == "direct":
            standard.runner = IN_PROCESS
        self._running: list[PipelineResult] = []
        self._unlaunched: list[beam.Pipeline] = []
        self._cleanups = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._share_a_job_server()
        return self

    def __exit__(self, *_: object) -> None:
        with self._cleanups:
            for result in self._running:
                _cancel(result)
            for pipeline in self._unlaunched:
                with contextlib.suppress(Exception):
                    discard_unfinished(pipeline)

    def users_options(self) -> dict[str, Any]:
        """The options that the user's program defines, which unlike Beam's may change a result."""
        views = [
            self._options.view_as(kind)
            for kind in PipelineOptions.__subclasses__()
            if not kind.__module__.startswith(("apache_beam.", "beam_patterns."))
        ]
        return {name: getattr(view, name) for view in views for name in view._visible_option_list()}

    def pipeline(self, name: str) -> beam.Pipeline:
        options = copy.deepcopy(self._options)  # runners change the options that they are given
        named = options.view_as(GoogleCloudOptions)
        words = f"{named.job_name or 'beam-patterns'}-{name}-{uuid.uuid4().hex[:8]}"
        named.job_name = re.sub("[^a-z0-9]+", "-", words.lower())  # all that Dataflow allows
        self._unlaunched.append(pipeline := beam.Pipeline(options=options))
        return pipeline

    def run(self, pipeline: beam.Pipeline) -> Counters:
        self._unlaunched.remove(pipeline)
        return finish(pipeline, self._running.append)

    def _share_a_job_server(self) -> None:
        """Beam would start one for each pipeline, and leave them all running."""
        options = copy.deepcopy(self._options)
        portable, runner = options.view_as(PortableOptions), options.view_as(StandardOptions).runner
        make = getattr(create_runner(runner), "default_job_server", None)
        if portable.job_endpoint or not make:
            return
        if isinstance(server := make(options), StopOnExitJobServer):
            portable.job_endpoint = server.start()
            self._cleanups.callback(server.stop)
            self._options = options
