"""Counters as a driver reads them: totals over a job, a step or a chain of jobs."""

import collections
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, overload

import grpc
from apache_beam.metrics.execution import MetricResult
from apache_beam.portability.api import beam_job_api_pb2
from apache_beam.runners.portability.portable_metrics import from_monitoring_infos
from apache_beam.runners.runner import PipelineResult, PipelineState

from beam_patterns.counters.groups import (
    CounterGroup,
    JobCounters,
    counter_name,
    totals_in_this_process,
)


class _Reading(NamedTuple):
    step: str
    group: str
    name: str
    value: int


class Counters(Mapping[str, dict[str, int]]):
    """Counter totals, as `{group: {name: value}}`.

    Index it by a group's name, by a `CounterGroup` member, or by `(group, name)`; a counter that
    nothing incremented is 0. Add two to get the totals of a chain of pipelines.

    >>> first = bp.Counters.of({"Temperature": {"MISSING": 1200}})
    >>> second = bp.Counters.of({"Temperature": {"MISSING": 34, "MALFORMED": 5}})
    >>> print(first + second)
    Temperature
      MALFORMED      5
      MISSING    1,234
    """

    def __init__(self, readings: Iterable[_Reading] = ()) -> None:
        self._readings = tuple(readings)
        self._groups: dict[str, dict[str, int]] = {}
        for _, group, name, value in sorted(self._readings, key=lambda reading: reading[1:3]):
            totals = self._groups.setdefault(group, {})
            totals[name] = totals.get(name, 0) + value

    @classmethod
    def of(cls, groups: Mapping[str, Mapping[str, int]]) -> "Counters":
        """The counters that `dict(counters)` described."""
        return cls(
            _Reading("", group, name, value)
            for group, totals in groups.items()
            for name, value in totals.items()
        )

    @classmethod
    def from_result(cls, result: PipelineResult) -> "Counters":
        """The counters of a pipeline, plain Beam counters included, summed over its steps."""
        launch = [JobCounters.PIPELINES_LAUNCHED]
        if result.state == PipelineState.FAILED:
            launch.append(JobCounters.PIPELINES_FAILED)
        readings = [_Reading("", JobCounters.__name__, member.name, 1) for member in launch]
        for metric in _reported(result):
            # MetricResult.result would mistake a committed 0 for an absent value.
            value = metric.attempted if metric.committed is None else metric.committed
            name = metric.key.metric
            is_the_runners_own = name.namespace == "beam" and name.name.startswith("metric:")
            # Runners differ on whether they report a counter that stayed at 0.
            if value and not is_the_runners_own:
                step = metric.key.step or ""
                readings.append(_Reading(step, name.namespace, counter_name(name.name), value))
        return cls(_with_step_labels(readings, result))

    @classmethod
    def in_this_process(cls) -> "Counters":
        """The built-in counters of all work done in this process so far, for a progress display."""
        totals = totals_in_this_process.copy()
        return cls(_Reading("", group, name, value) for (group, name), value in totals.items())

    def by_step(self, depth: int = 1) -> dict[str, "Counters"]:
        """The counters of each step, with labels cut to `depth` levels of nesting."""
        steps = collections.defaultdict(list)
        for reading in self._readings:
            if reading.step:
                steps["/".join(reading.step.split("/")[:depth])].append(reading)
        return {step: Counters(readings) for step, readings in steps.items()}

    @overload
    def __getitem__(self, key: str) -> dict[str, int]: ...
    @overload
    def __getitem__(self, key: CounterGroup | tuple[str, str]) -> int: ...
    def __getitem__(self, key: str | CounterGroup | tuple[str, str]) -> dict[str, int] | int:
        if isinstance(key, str):
            return dict(self._groups[key])
        group, name = (type(key).__name__, key.name) if isinstance(key, CounterGroup) else key
        return self._groups.get(group, {}).get(name, 0)

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    def __add__(self, other: "Counters") -> "Counters":
        return Counters(self._readings + other._readings)

    def __repr__(self) -> str:
        return f"Counters.of({self._groups!r})"

    def __str__(self) -> str:
        table = {
            _printable(group): [(_printable(name), f"{n:,}") for name, n in totals.items()]
            for group, totals in self._groups.items()
        }
        cells = [cell for rows in table.values() for cell in rows]
        name_width = max((len(name) for name, _ in cells), default=0)
        value_width = max((len(value) for _, value in cells), default=0)
        lines = []
        for group, rows in table.items():
            lines.append(group)
            lines += [f"  {name:{name_width}}  {value:>{value_width}}" for name, value in rows]
        return "\n".join(lines)


def _reported(result: Any) -> list[MetricResult]:
    """Flink reports a step that it copied into several stages once for each; Beam keeps one."""
    try:
        request = beam_job_api_pb2.GetJobMetricsRequest(job_id=result._job_id)
        reports = result._job_service.GetJobMetrics(request).metrics
    except (AttributeError, grpc.RpcError):
        return list(result.metrics().query()["counters"])
    return [
        MetricResult(key, value, value)
        for report in reports.committed or reports.attempted
        for key, value in from_monitoring_infos([report])[0].items()
    ]


def _with_step_labels(readings: list[_Reading], result: Any) -> list[_Reading]:
    """A job server names steps by their ids, and only it can say what their labels are."""
    if not any(reading.step.startswith("ref_AppliedPTransform") for reading in readings):
        return readings
    try:
        request = beam_job_api_pb2.GetJobPipelineRequest(job_id=result._job_id)
        job = result._job_service.GetPipeline(request)
    except (AttributeError, grpc.RpcError):
        return readings  # the totals matter more
    labels = {id: step.unique_name for id, step in job.pipeline.components.transforms.items()}
    return [reading._replace(step=labels.get(reading.step, reading.step)) for reading in readings]


def _printable(text: str) -> str:
    # Names may come from the data, and must not steer the terminal.
    return text if text.isprintable() else repr(text)
