"""Records as columns of the types that databases have, with every value unchanged."""

from collections.abc import Mapping

import polars as pl

from beam_patterns._core.block import Block, Columns
from beam_patterns._core.casting import converted
from beam_patterns._core.values import narrowed, plain
from beam_patterns.errors import unknown_name
from beam_patterns.io.database.base import Column
from beam_patterns.io.writers.base import Options
from beam_patterns.io.writers.columns import named_frame, native
from beam_patterns.io.writers.jsonl import JsonLinesWriter

_WIDER: dict[object, pl.DataType] = {
    **dict.fromkeys([pl.Int8, pl.UInt8], pl.Int16()),
    pl.UInt16: pl.Int32(),
    pl.UInt32: pl.Int64(),
    **dict.fromkeys([pl.UInt64, pl.Int128, pl.UInt128], pl.Decimal(38, 0)),
    pl.Float16: pl.Float32(),
    **dict.fromkeys([pl.Categorical, pl.Enum], pl.String()),
}
_LEAST_DIGITS = 15


def storable(block: Block, where: object, target: Mapping[str, Column]) -> pl.DataFrame:
    """The records for a new table or, if there is a `target`, for one with those columns."""
    columns = []
    for given in named_frame(block):
        column = _scalar(given).alias(given.name)
        column = converted(column, _wider(column.dtype), where, "turn it into text with Select")
        if target:
            if column.name not in target:
                raise unknown_name("column", column.name, target)
            if (dtype := target[column.name].dtype) != pl.Object:
                column = converted(column, dtype, where, "that is the type of its column")
        columns.append(column)
    return pl.DataFrame(columns)


def _scalar(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.alias("").ext.storage()
    if column.dtype == pl.Object:
        present = [value for value in column.to_list() if value is not None]
        if present and all(isinstance(plain(value), list | dict) for value in present):
            return _as_json(column)
        column = native(column)
        if isinstance(column.dtype, pl.Decimal):  # leave room for rows that are appended later
            digits = max(column.dtype.precision, _LEAST_DIGITS)
            column = column.cast(pl.Decimal(digits, column.dtype.scale))
    column = column.alias("")  # Polars would take a name such as `*` for a pattern
    if column.dtype.is_nested():
        return _as_json(column)
    return column.dt.to_string("iso") if column.dtype == pl.Duration else narrowed(column)


def _as_json(column: pl.Series) -> pl.Series:
    writer = JsonLinesWriter(Options())
    lines = writer.lines(writer.prepare(Columns(column.to_frame("value"))), None)
    records = pl.Series(lines.decode().split("\n")[:-1], dtype=pl.String)
    return records.str.strip_prefix('{"value":').str.strip_suffix("}").replace("null", None)


def _wider(dtype: pl.DataType) -> pl.DataType:
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime("us", dtype.time_zone and "UTC")
    return _WIDER.get(dtype.base_type(), dtype)
