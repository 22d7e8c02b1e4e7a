"""`schema=`: the fields and types that the user declares for an output."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from beam_patterns._core.block import Block, Columns
from beam_patterns._core.casting import converted, dtype_of
from beam_patterns._core.values import nulls, typed
from beam_patterns.errors import PatternError
from beam_patterns.io.formats import Format
from beam_patterns.io.writers.columns import native


def types_of(schema: Any, format: Format) -> pl.Schema | None:
    """The types that `schema` gives by name; none if it is absent or in Avro's own terms."""
    is_avro = not isinstance(schema, Mapping) or isinstance(schema.get("fields"), list)
    if schema is None or (is_avro and format is Format.AVRO):
        return None
    if is_avro or not schema:
        raise PatternError(
            f"schema= takes a type for each field, such as {{'id': int}}; got {schema!r:.100}"
        )
    return pl.Schema({name: dtype_of(wanted) for name, wanted in schema.items()})


def apply(types: pl.Schema | None, block: Block) -> Block:
    """The records with exactly these fields. Dropping a field or changing a value is an error."""
    if types is None:
        return block
    given = block.frame().to_dict()
    for name in given.keys() - types.keys():
        raise PatternError(f"field {name!r} is not in schema=; add it, or drop it with Select")
    columns = [_converted(given.get(name, nulls(len(block), name)), types[name]) for name in types]
    return Columns(pl.DataFrame(columns))


def _converted(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype.is_nested():
        column = native(column)
    elif dtype != pl.String:
        column = typed(column)
    return converted(column, dtype, "schema=", "choose another type, or change it with Select")
