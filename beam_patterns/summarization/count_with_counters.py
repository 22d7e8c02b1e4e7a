"""The counting with counters pattern."""

import functools
from typing import Any

import apache_beam as beam
import polars as pl

from beam_patterns._core.block import Block
from beam_patterns._core.handover import Pack
from beam_patterns._core.pattern import Pattern, Records
from beam_patterns._core.selectors import Choice, Selector, selector
from beam_patterns.counters import CounterGroup, counter
from beam_patterns.errors import PatternError


class CountWithCounters(Pattern):
    """Counts records by a value, in counters instead of output.

    Takes any records and gives nothing: read the counts with `Counters.from_result`. Each value
    has a counter, named as `counter` names it, so 1 and 1.0 share one. Windows are added together.

    Nothing is shuffled, and a counter is touched once for each block. Past 1,000 different values
    on a worker, the job fails.

    Args:
        by: A field, a position, an expression or a function. Or a member of a `CounterGroup`,
            which then counts every record.
        group: The name of the counters' group; by default, that of the field.

    >>> with beam.Pipeline("FnApiRunner") as p:
    ...     _ = p | beam.Create([{"city": "Oslo"}, {"city": "Oslo"}]) | bp.CountWithCounters("city")
    >>> bp.Counters.from_result(p.result)["city"]
    {'Oslo': 2}

    For many values, or for counts that later steps use, use `Summarize`.
    """

    def __init__(self, by: Choice | CounterGroup, *, group: str | None = None) -> None:
        super().__init__()
        self._reads: list[Selector] = []
        if isinstance(by, CounterGroup):
            if group is not None:
                raise PatternError(f"{by} has its group already; leave out group={group!r}")
            self._count = functools.partial(_count_all, type(by).__name__, by.name)
        else:
            value = selector(by, "by")
            self._reads.append(value)
            self._count = functools.partial(_count_values, group or value.name or "key", value)

    def expand(self, records: Records) -> Any:
        records | Pack(self._reads) | "Count" >> beam.Map(self._count)
        return beam.pvalue.PDone(records.pipeline)


def _count_all(group: str, name: str, block: Block) -> None:
    counter(group, name).inc(len(block))


def _count_values(group: str, value: Selector, block: Block) -> None:
    column = value.column(block).alias("value")
    if column.dtype == pl.Object:
        for each in column.to_list():
            counter(group, each).inc()
    else:
        for each, count in column.value_counts().iter_rows():
            counter(group, each).inc(count)
