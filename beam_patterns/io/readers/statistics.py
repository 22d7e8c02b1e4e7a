"""The row groups of a Parquet file that its statistics rule out."""

import json
from functools import cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from beam_patterns.io.readers.base import Plan
from beam_patterns.io.readers.pruning import Bounds, Condition

_ORDERED = (pl.Float32, pl.Float64, pl.Decimal, pl.String, pl.Boolean, pl.Date, pl.Datetime)
_UNITS: dict[str, Any] = {"milliseconds": "ms", "microseconds": "us", "nanoseconds": "ns"}


def ruled_out(where: str | pl.Expr, file: pq.ParquetFile, plan: Plan) -> set[int]:
    """The indexes of the row groups in which no row can meet the condition."""
    footer = file.metadata
    groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
    columns = map(footer.schema.column, range(footer.num_columns))
    places = {column.path: at for at, column in enumerate(columns) if column.path == column.name}
    # As the filter will, compare all integers in 64 bits.
    schema = {
        name: pl.Int64() if dtype.is_integer() and dtype != pl.UInt64 else dtype
        for name, dtype in plan.schema.items()
    }

    @cache
    def bounds_of(name: str) -> Bounds | None:
        if name not in places or name not in schema or plan.schema[name] != plan.stored[name]:
            return None
        if not (schema[name].is_integer() or schema[name].base_type() in _ORDERED):
            return None
        try:
            return _bounds(groups, places[name], schema[name])
        except (ValueError, TypeError, OverflowError, pa.ArrowException, pl.exceptions.PolarsError):
            return None  # such as text that was cut short within a character

    may_hold = Condition(where, schema).may_hold_within(bounds_of, len(groups))
    return set(np.flatnonzero(~may_hold).tolist())


def _bounds(groups: list[pq.RowGroupMetaData], place: int, dtype: pl.DataType) -> Bounds:
    found = [group.column(place).statistics for group in groups]
    rows = np.array([group.num_rows for group in groups])
    nulls = np.array([each.null_count if each and each.has_null_count else -1 for each in found])
    found = [each if each and each.has_min_max else None for each in found]
    low, high = (_extremes(found, end, dtype) for end in ("min", "max"))
    return Bounds(low, high, has_nulls=nulls != 0, has_values=nulls != rows)


def _extremes(found: list[pq.Statistics | None], end: str, dtype: pl.DataType) -> pl.Series:
    if isinstance(dtype, pl.Datetime) and any(found):  # Python's datetimes have no nanoseconds
        unit = json.loads(next(filter(None, found)).logical_type.to_json()).get("timeUnit")
        ticks = pl.Series([each and getattr(each, f"{end}_raw") for each in found], dtype=pl.Int64)
        return ticks.cast(pl.Datetime(_UNITS.get(unit, ""), dtype.time_zone)).cast(dtype)
    values = pl.Series([each and getattr(each, end) for each in found], dtype=dtype)
    return values.fill_nan(None) if dtype.is_float() else values
