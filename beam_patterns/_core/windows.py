"""The windowing under which records can be shuffled in blocks."""

import apache_beam as beam
from apache_beam.transforms import trigger, window

from beam_patterns._core.pattern import Records
from beam_patterns.errors import PatternError


def is_global(records: Records) -> bool:
    return isinstance(records.windowing.windowfn, window.GlobalWindows)


def unwindowed(records: Records) -> Records:
    """The elements of all windows in the global one."""
    if records.windowing.is_default():
        return records
    return records | "Unwindow" >> beam.WindowInto(window.GlobalWindows())


def require_plain_windows(records: Records, pattern: str) -> None:
    """Refuse windowing that would act on a bucket of many keys as if it were one key."""
    windowing = records.windowing
    if windowing.windowfn.is_merging():
        raise PatternError(
            f"{pattern} cannot work on merging windows such as sessions; "
            "use fixed or sliding windows, or Beam's own CombinePerKey or CoGroupByKey"
        )
    fires_late = not records.is_bounded and windowing.allowed_lateness > 0
    if windowing.triggerfn != trigger.DefaultTrigger() or fires_late:
        raise PatternError(
            f"{pattern} gives one result for each window, so it needs the default trigger and no "
            "allowed lateness; use those, or Beam's own CombinePerKey or CoGroupByKey"
        )
    if not records.is_bounded and is_global(records):
        raise PatternError(
            f"{pattern} would wait for ever on unbounded input in the global window; "
            "apply beam.WindowInto with fixed or sliding windows first"
        )


def require_same_windows(left: Records, right: Records, pattern: str) -> None:
    if left.windowing.windowfn != right.windowing.windowfn:
        raise PatternError(
            f"{pattern} got inputs in different windows; apply the same beam.WindowInto to both"
        )
