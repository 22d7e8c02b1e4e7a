"""Counters as code increments them: enum groups, dynamic counters and the built-in groups."""

import collections
import decimal
import enum
import functools
import math
import numbers
import re
import weakref
from typing import Any

import numpy as np
from apache_beam.metrics.metric import Metrics
from apache_beam.metrics.metricbase import Counter
from apache_beam.runners.worker import statesampler

from beam_patterns.errors import PatternError

MAX_DYNAMIC_COUNTERS = 1000

# Beam's Dataflow client takes names that end like this for parts of a distribution and drops
# them, so they travel with one more underscore.
_RESERVED_ENDING = re.compile(r"_(COUNT|MIN|MAX|MEAN)_*\Z")

# A state sampler lives as long as one stage of one job on one worker, so jobs do not add up.
_dynamic_counters: weakref.WeakKeyDictionary[Any, dict[tuple[str, str], Counter]]
_dynamic_counters = weakref.WeakKeyDictionary()

totals_in_this_process: collections.Counter[tuple[str, str]] = collections.Counter()


def _metric(group: str, name: str) -> Counter:
    return Metrics.counter(group, name + "_" if _RESERVED_ENDING.search(name) else name)


def counter_name(metric_name: str) -> str:
    """The name that the user gave to the counter behind a Beam metric."""
    return metric_name.removesuffix("_") if _RESERVED_ENDING.search(metric_name) else metric_name


class CounterGroup(enum.Enum):
    """A group of counters: the class names the group and each member is a counter.

    >>> import enum
    >>> class Temperature(bp.CounterGroup):
    ...     MISSING = enum.auto()
    ...     MALFORMED = enum.auto()
    >>> Temperature.MISSING.inc()  # in any DoFn, or any function that Beam runs

    Use `counter` when the names come from the data.
    """

    def __init__(self, *value: Any) -> None:
        # Enum makes members with equal values aliases, which would count as one.
        if any(member.value == self.value for member in type(self)):
            raise PatternError(
                f"{type(self).__name__}.{self.name} repeats the value of another counter; "
                "give each member enum.auto()"
            )

    def inc(self, n: int = 1) -> None:
        """Add `n` to this counter."""
        _group_metric(type(self).__name__, self._name_).inc(n)


_group_metric = functools.cache(_metric)


def counter(group: str, name: object) -> Counter:
    """The counter `name` of `group`, for names that are only known when the job runs.

    A runner holds every counter in memory and reports it with every bundle, so one stage of a job
    may create 1,000 of them on a worker. Past that the job fails: use `Summarize` to count many
    different values.

    A name is text. Equal numbers such as 1 and 1.0 give one name, booleans give `true` and
    `false`, and None and "" give `(null)` and `(empty)`.

    >>> bp.counter("TemperatureQuality", 9).inc()
    """
    label = _label(name)
    stage = statesampler.get_current_tracker()
    known = {} if stage is None else _dynamic_counters.setdefault(stage, {})
    if (group, label) not in known:
        if len(known) >= MAX_DYNAMIC_COUNTERS:
            raise PatternError(
                f"counter group {group!r} passed the limit of {MAX_DYNAMIC_COUNTERS:,} dynamic "
                "counters on a worker; use Summarize (`summarize --by`) to count this many values"
            )
        known[group, label] = _metric(group, label)
    return known[group, label]


def _label(value: Any) -> str:
    if type(value) is str and value:
        return value
    if value is None:
        return "(null)"
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, numbers.Real | decimal.Decimal):
        return _number_label(value)
    if isinstance(value, tuple):
        return f"({', '.join(map(_label, value))})"
    return str(value) or "(empty)"


def _number_label(number: Any) -> str:
    if abs(number) != math.inf and number == number and number == int(number):
        return str(int(number))
    if isinstance(number, decimal.Decimal) and number.is_finite() and number != float(number):
        return f"{number:f}".rstrip("0")
    return str(float(number))


class _BuiltInGroup(CounterGroup):
    def inc(self, n: int = 1) -> None:
        super().inc(n)
        totals_in_this_process[type(self).__name__, self.name] += n


class FileSystemCounters(_BuiltInGroup):
    """What a job read from files and wrote to them."""

    FILES_READ = enum.auto()
    BYTES_READ = enum.auto()
    FILES_SKIPPED = enum.auto()
    ROW_GROUPS_SKIPPED = enum.auto()
    FILES_WRITTEN = enum.auto()
    BYTES_WRITTEN = enum.auto()


class TaskCounters(_BuiltInGroup):
    """What the patterns did with their records."""

    RECORDS_READ = enum.auto()
    RECORDS_IN = enum.auto()
    RECORDS_OUT = enum.auto()
    RECORDS_REJECTED = enum.auto()
    RECORDS_COMBINED = enum.auto()
    RECORDS_SHUFFLED = enum.auto()
    RECORDS_BROADCAST = enum.auto()
    RECORDS_SPILLED = enum.auto()
    RECORDS_WRITTEN = enum.auto()
    SHUFFLE_BYTES = enum.auto()


class JobCounters(_BuiltInGroup):
    """How the work was launched and divided."""

    PIPELINES_LAUNCHED = enum.auto()
    PIPELINES_FAILED = enum.auto()
    BUNDLES = enum.auto()
