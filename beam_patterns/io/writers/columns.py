"""Giving each field of an output one native type, without changing any value."""

import datetime
import decimal
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from beam_patterns._core.block import Block
from beam_patterns._core.casting import widest
from beam_patterns._core.values import frame_of, nulls, objects, plain, typed, types_in
from beam_patterns.errors import PatternError

_REMEDY = "give it one type with schema= or Select, or write JSON Lines"
_EXACT_NUMBERS = ({int, float}, {int, decimal.Decimal})


def named_frame(block: Block) -> pl.DataFrame:
    """Every field as a column."""
    for name in block.schema():
        if not isinstance(name, str):
            raise PatternError(f"a field's name must be text to be written, and {name!r} is not")
    if len(block) and not block.schema():
        raise PatternError("records without any field can be written only as JSON Lines")
    return block.frame()


def native_frame(block: Block) -> pl.DataFrame:
    """Every field as a column of a native type."""
    frame = named_frame(block)
    return (
        pl.DataFrame([native(column) for column in frame]) if pl.Object in frame.dtypes else frame
    )


def native(column: pl.Series) -> pl.Series:
    """The column in a native type: records become structs, and tuples and sets lists."""
    if column.dtype != pl.Object:
        return column
    values = [plain(value) for value in column.to_list()]
    _require_one_kind(column.name, values)
    if types_in(values) == {int, decimal.Decimal}:  # Arrow would size the type by decimals alone
        values = [None if value is None else decimal.Decimal(value) for value in values]
    converted = typed(objects(values, column.name))
    if converted.dtype == pl.Object:
        raise PatternError(
            f"field {column.name!r} holds values that no one column type keeps unchanged, "
            f"such as {max(map(repr, column.to_list()), key=len):.60}; {_REMEDY}"
        )
    return converted


def _require_one_kind(name: str, values: list[Any]) -> None:
    """Arrow would bend nested values to fit: text to bytes, True to 1.0, a timestamp to a date."""
    kinds = types_in(values)
    present = [value for value in values if value is not None]
    if len(kinds) > 1 and kinds not in _EXACT_NUMBERS:
        held = " and ".join(sorted(kind.__name__ for kind in kinds))
        raise PatternError(f"field {name!r} holds both {held}; {_REMEDY}")
    if kinds == {list}:
        _require_one_kind(name, [item for items in present for item in items])
    elif kinds == {dict}:
        for key in {key for record in present for key in record}:
            if not isinstance(key, str):
                raise PatternError(f"field {name!r} has the key {key!r}, which is not text")
            _require_one_kind(f"{name}.{key}", [record.get(key) for record in present])
    elif kinds == {datetime.datetime} and len({not value.tzinfo for value in present}) > 1:
        raise PatternError(f"field {name!r} holds times with and without a zone; {_REMEDY}")
    elif kinds == {datetime.time} and any(value.tzinfo for value in present):
        raise PatternError(f"field {name!r} holds a time of day with a zone; {_REMEDY}")


def common_schema(schemas: Sequence[Mapping[str, pl.DataType]]) -> pl.Schema:
    """Every field of `schemas`, in a type that takes in all of its types."""
    if len(schemas) == 1:
        return pl.Schema(schemas[0])
    common = pl.Schema()
    for name in dict.fromkeys(name for schema in schemas for name in schema):
        dtypes = list(dict.fromkeys(schema[name] for schema in schemas if name in schema))
        dtype = widest(dtypes)
        if dtype is None:
            held = " and ".join(sorted(str(each) for each in dtypes if each != pl.Null))
            raise PatternError(f"field {name!r} holds both {held}; {_REMEDY}")
        common[name] = dtype
    return common


def conform(frame: pl.DataFrame, schema: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """`frame` with the fields and types of `schema`. A field that it lacks is null."""
    if list(frame.schema.items()) == list(schema.items()):
        return frame
    given = frame.to_dict()
    columns = [
        _widened(given.get(name, nulls(frame.height, name)), dtype)
        for name, dtype in schema.items()
    ]
    return frame_of(columns, frame.height)


def _widened(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype in (dtype, pl.Null):
        return column.cast(dtype)
    wide = column.cast(dtype, strict=False)
    changed = wide.cast(column.dtype, strict=False).ne_missing(column)
    if changed.any():
        raise PatternError(
            f"field {column.name!r} needs the type {dtype} elsewhere, which would change its "
            f"value {column.filter(changed).to_list()[0]!r:.60}; {_REMEDY}"
        )
    return wide


def leaves(column: pl.Series) -> Iterator[pl.Series]:
    """The scalar columns within a column, under dotted names; an empty struct is one too."""
    dtype = column.dtype
    if isinstance(dtype, pl.Struct) and dtype.fields:
        for field in column.struct.unnest():
            yield from leaves(field.alias(f"{column.name}.{field.name}"))
    elif isinstance(dtype, pl.Map):
        yield from leaves(column.map.entries())
    elif isinstance(dtype, pl.List | pl.Array):
        yield from leaves(column.explode())
    else:
        yield column
