"""Inferring the Avro schema of records that come without one."""

import dataclasses
import datetime
import functools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Any

import polars as pl

from beam_patterns._core.casting import widest
from beam_patterns._core.values import objects, typed
from beam_patterns.errors import PatternError
from beam_patterns.io.readers.avro_columns import LOGICAL_TYPES, PRIMITIVES
from beam_patterns.serialization.schemas import Schema, is_name

_AVRO_TYPES: dict[pl.DataType, Schema] = {dtype: kind for kind, dtype in PRIMITIVES.items()} | {
    dtype: {"type": kind, "logicalType": name} for (kind, name), dtype in LOGICAL_TYPES.items()
}


@dataclasses.dataclass(frozen=True)
class Shape:
    """The kinds of value that one field holds. More than one kind makes a union."""

    scalars: tuple[pl.DataType, ...] = ()
    #: Of the items of its lists.
    items: "Shape | None" = None
    #: Of its dicts while all have the same keys, which Avro allows as names. They are records.
    fields: Mapping[str, "Shape"] | None = None
    #: Of the values of its dicts otherwise. They are maps.
    values: "Shape | None" = None

    def __or__(self, other: "Shape") -> "Shape":
        scalars = _widened([*self.scalars, *other.scalars])
        lists = [shape.items for shape in (self, other) if shape.items]
        records = [shape.fields for shape in (self, other) if shape.fields]
        maps = [shape.values for shape in (self, other) if shape.values]
        items = merged(lists) if lists else None
        if maps or (records and records[0].keys() != records[-1].keys()):
            values = merged([*maps, *(shape for record in records for shape in record.values())])
            return Shape(scalars, items, values=values)
        return Shape(scalars, items, merged_fields(records) or None)


def merged(shapes: Iterable[Shape]) -> Shape:
    return functools.reduce(Shape.__or__, shapes, Shape())


def merged_fields(records: list[Mapping[str, Shape]]) -> dict[str, Shape]:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: merged(record[name] for record in records if name in record) for name in names}


def shape_of(column: pl.Series) -> Shape:
    """The shape of a native column, or of an object column of plain values."""
    if column.dtype == pl.Object:
        return _of_values(column.to_list(), column.name)
    return _of_dtype(avro_dtype(column.dtype))


def avro_dtype(dtype: Any) -> pl.DataType:
    """The nearest type that Avro has."""
    if isinstance(dtype, pl.List | pl.Array):
        return pl.List(avro_dtype(dtype.inner))
    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: avro_dtype(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.Datetime):
        return pl.Datetime(dtype.time_unit, dtype.time_zone and "UTC")
    nearest: dict[Any, pl.DataType] = {
        **dict.fromkeys((pl.Int8, pl.Int16, pl.UInt8, pl.UInt16), pl.Int32()),
        **dict.fromkeys((pl.UInt32, pl.UInt64), pl.Int64()),
        **dict.fromkeys((pl.Int128, pl.UInt128), pl.Decimal(38, 0)),
        **dict.fromkeys((pl.Categorical, pl.Enum), pl.String()),
        pl.Float16: pl.Float32(),
    }
    return nearest.get(dtype.base_type(), dtype)


def schema_for(fields: Mapping[str, Shape]) -> Schema:
    """A record in which every field, item and value may be null."""
    return _record(fields, "", (f"Record{number or ''}" for number in count()))


def _of_dtype(dtype: Any) -> Shape:
    if isinstance(dtype, pl.List):
        return Shape(items=_of_dtype(dtype.inner))
    if isinstance(dtype, pl.Map):
        return Shape(values=_of_dtype(avro_dtype(dtype.value)))
    if isinstance(dtype, pl.Struct):
        return _of_dicts({field.name: _of_dtype(field.dtype) for field in dtype.fields})
    return Shape() if dtype == pl.Null else Shape((dtype,))


def _of_dicts(fields: dict[str, Shape]) -> Shape:
    is_record = fields and all(map(is_name, fields))
    return Shape(fields=fields) if is_record else Shape(values=merged(fields.values()))


def _of_values(values: list[Any], path: str) -> Shape:
    groups = defaultdict(list)
    for value in values:
        groups[type(value), isinstance(value, datetime.datetime) and not value.tzinfo].append(value)
    return merged(_of_one_class(group, path) for group in groups.values())


def _of_one_class(values: list[Any], path: str) -> Shape:
    first = values[0]
    if isinstance(first, list):
        return Shape(items=_of_values([item for items in values for item in items], path))
    if isinstance(first, dict):
        if any(value.keys() != first.keys() for value in values):
            items = [item for value in values for item in value.values()]
            return Shape(values=_of_values(items, path))
        return _of_dicts(
            {key: _of_values([value[key] for value in values], f"{path}.{key}") for key in first}
        )
    dtype = typed(objects(values)).dtype
    if dtype == pl.Object:
        raise PatternError(f"field {path!r} holds {type(first).__name__} values that Avro cannot")
    return _of_dtype(avro_dtype(dtype))


def _widened(dtypes: list[pl.DataType]) -> tuple[pl.DataType, ...]:
    """One type for each kind of scalar, such as numbers, in an order that rests on nothing else."""
    kept: list[pl.DataType] = []
    for dtype in dtypes:
        for position, other in enumerate(kept):
            if wide := widest([other, dtype]):
                kept[position] = wide
                break
        else:
            kept.append(dtype)
    return tuple(sorted(kept, key=str))


def _record(fields: Mapping[str, Shape], prefix: str, names: Iterator[str]) -> Schema:
    return {
        "type": "record",
        "name": next(names),
        "fields": [
            {"name": name, "type": _union(shape, prefix + name, names), "default": None}
            for name, shape in fields.items()
        ],
    }


def _union(shape: Shape, path: str, names: Iterator[str]) -> Schema:
    branches = [_scalar(dtype, path) for dtype in shape.scalars]
    kinds = [branch if isinstance(branch, str) else branch["type"] for branch in branches]
    if len(set(kinds)) < len(kinds):
        held = " and ".join(map(str, shape.scalars))
        raise PatternError(f"field {path!r} holds {held}, which no Avro union can tell apart")
    if shape.items:
        branches.append({"type": "array", "items": _union(shape.items, path, names)})
    if shape.values:
        branches.append({"type": "map", "values": _union(shape.values, path, names)})
    if shape.fields:
        branches.append(_record(shape.fields, f"{path}.", names))
    # Many readers refuse a field that can only be null.
    return ["null", *(branches or ["string"])]


def _scalar(dtype: pl.DataType, path: str) -> Schema:
    if isinstance(dtype, pl.Decimal):
        digits = {"precision": dtype.precision, "scale": dtype.scale}
        return {"type": "bytes", "logicalType": "decimal", **digits}
    if dtype not in _AVRO_TYPES:
        raise PatternError(f"field {path!r} is {dtype}, for which Avro has no type")
    return _AVRO_TYPES[dtype]
