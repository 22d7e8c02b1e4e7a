"""Python values as Polars columns.

A column has a native type only where that gives the same values back. Any other column is
`pl.Object` and holds the values themselves.
"""

import datetime
import decimal
import enum
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from beam_patterns._core.records import fields_of, has_named_fields, mean_size

_NATIVE_TYPES: dict[type, pl.DataType] = {
    bool: pl.Boolean(),
    int: pl.Int64(),
    float: pl.Float64(),
    str: pl.String(),
    bytes: pl.Binary(),
    datetime.date: pl.Date(),
    datetime.datetime: pl.Datetime("us"),
}
WITHOUT_VIEWS = pl.CompatLevel.oldest()
_BYTES_TO_FREE = 16 << 10


def types_in(values: Sequence[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def column_of(values: Sequence[Any], name: str = "") -> pl.Series:
    """A column from which `to_list` gives exactly `values` back."""
    kinds = types_in(values)
    if not kinds:
        return nulls(len(values), name)
    dtype = _NATIVE_TYPES.get(kinds.pop())
    if kinds or (dtype == pl.Datetime and any(v and (v.tzinfo or v.fold) for v in values)):
        dtype = None
    if dtype is not None:
        try:
            return pl.Series(name, values, dtype=dtype)
        except (TypeError, OverflowError, UnicodeEncodeError):
            pass  # an integer past 64 bits, or a lone surrogate
    return objects(values, name)


def objects(values: Sequence[Any], name: str = "") -> pl.Series:
    # Polars judges by the first value, and would unwrap enum members even here.
    return pl.Series(name, [object(), *values], dtype=pl.Object).slice(1)


def nulls(length: int, name: str = "") -> pl.Series:
    return pl.repeat(None, length, eager=True).alias(name)


def fits_arrow(types: Iterable[pl.DataType]) -> bool:
    """Whether Arrow has all these types, and all that are nested in them."""
    return not any(dtype == pl.Object or "Int128" in str(dtype) for dtype in types)


def frame_of(columns: Sequence[pl.Series], height: int) -> pl.DataFrame:
    """A frame that keeps its height even without columns."""
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)


def typed(column: pl.Series) -> pl.Series:
    """The column in a native type, for an expression or a file; unchanged if no one type fits.

    This is one way: records become structs, tuples lists, and integers beside floats floats.
    """
    if column.dtype != pl.Object:
        return column
    values = column.to_list()
    if not types_in(values) <= {*_NATIVE_TYPES, decimal.Decimal}:
        values = [plain(value) for value in values]
    kinds = types_in(values)
    if not kinds:
        return nulls(len(values), column.name)
    # Arrow would read text as bytes, a timestamp as its date and True as 1.0.
    if len(kinds) > 1 and not kinds <= {int, float, decimal.Decimal}:
        return column
    if datetime.datetime in kinds and len({not v.tzinfo for v in values if v is not None}) > 1:
        return column
    try:
        if kinds == {int}:
            return narrowed(pl.Series(column.name, values, dtype=pl.Int128))
        array = pa.array(values)
        return column if pa.types.is_decimal256(array.type) else pl.Series(column.name, array)
    except (pa.ArrowException, TypeError, OverflowError, UnicodeEncodeError):
        return column


def plain(value: Any) -> Any:
    """A value in built-in types alone: dicts, lists and scalars."""
    if value is None or type(value) in _NATIVE_TYPES:
        return value
    if has_named_fields(type(value)):
        return {name: plain(field) for name, field in fields_of(value).items()}
    if isinstance(value, tuple | list | set | frozenset):
        return [plain(item) for item in value]
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value, int | str) else value.name
    return str(value) if isinstance(value, uuid.UUID) else value


def narrowed(column: pl.Series) -> pl.Series:
    """A 128-bit integer column in 64 bits, where it fits."""
    if column.dtype == pl.Int128 and magnitude(column) < 2**63:
        return column.cast(pl.Int64)
    return column


def magnitude(column: pl.Series) -> int:
    """The largest absolute value among integers, or among decimals in units of their last digit."""
    whole = column.to_physical()
    bounds: list[Any] = [whole.min(), whole.max()]
    return max(abs(int(bound or 0)) for bound in bounds)


def common_type(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    """The type that holds values of all these types without changing any."""
    distinct = {dtype for dtype in dtypes if dtype != pl.Null}
    if len(distinct) <= 1:
        return distinct.pop() if distinct else pl.Null()
    if all(dtype.is_integer() and dtype != pl.UInt128 for dtype in distinct):
        return pl.Int128() if distinct & {pl.UInt64(), pl.Int128()} else pl.Int64()
    return pl.Object()


def as_type(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    """The column in a type that `common_type` chose."""
    if column.dtype == dtype:
        return column
    return objects(column.to_list(), column.name) if dtype == pl.Object else column.cast(dtype)


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames with the same field names, one below the other, with every value unchanged."""
    first = frames[0]
    if not first.width:
        return pl.DataFrame(height=sum(frame.height for frame in frames))
    schemas = [frame.schema for frame in frames]
    if any(schema != schemas[0] for schema in schemas):
        dtypes = {name: common_type([schema[name] for schema in schemas]) for name in first.columns}
        frames = [
            pl.DataFrame([as_type(frame[name], dtype) for name, dtype in dtypes.items()])
            for frame in frames
        ]
    return pl.concat(frames, rechunk=True)


def holds_text(dtype: pl.DataType) -> bool:
    """Whether it is or contains a type whose values are views of buffers that they share."""
    return "String" in str(dtype) or "Binary" in str(dtype)


def detached(part: pl.DataFrame, whole: pl.DataFrame) -> pl.DataFrame:
    """Rows taken from a frame. A few get their own text, or they would keep all of it in memory."""
    if part.height == whole.height:
        return part
    texts, shared = (pl.DataFrame([c for c in f if holds_text(c.dtype)]) for f in (part, whole))
    if not texts.width or shared.estimated_size() < max(_BYTES_TO_FREE, 2 * texts.estimated_size()):
        return part
    copied = pl.read_ipc_stream(texts.write_ipc_stream(None, compat_level=WITHOUT_VIEWS).getvalue())
    return part.with_columns(copied.get_columns())


def frame_size(frame: pl.DataFrame) -> int:
    """The bytes of memory that a frame takes."""
    size = frame.estimated_size()
    for name, dtype in frame.schema.items():
        if dtype == pl.Object:
            sample = frame[name].gather_every(max(1, frame.height // 8)).to_list()
            size += frame.height * mean_size(sample)
        elif dtype in (pl.String, pl.Binary):
            size += frame.height * 16  # each value's view, which Polars leaves out
    return int(size)
