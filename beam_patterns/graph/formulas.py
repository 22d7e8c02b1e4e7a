"""A program's expressions and plain functions, behind one interface: a table in, columns out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import polars as pl

from beam_patterns._core.block import Columns, Objects, require_fields
from beam_patterns._core.equality import kinds_of
from beam_patterns._core.selectors import Formula, Function, fields_read, formula
from beam_patterns._core.values import frame_of, typed
from beam_patterns.errors import PatternError

Fields = Mapping[str, Formula] | Callable[[dict[str, Any]], Mapping[str, Any] | None]
"""A formula for each field, or one function of a vertex that returns a dict of fields."""


class Formulas:
    """Computes named columns from a table of vertices or edges.

    Args:
        given: What the user wrote.
        parameter: What to call it in an error.
        offered: The fields that it may read, if they are known yet.
    """

    def __init__(self, given: Fields, parameter: str, offered: Sequence[str] | None) -> None:
        if not (isinstance(given, Mapping) or callable(given)):
            raise PatternError(
                f"{parameter} takes a dict of formulas, or a function of a vertex; got {given!r}"
            )
        self._parameter = parameter
        self._whole = given if callable(given) else None
        listed = given.items() if isinstance(given, Mapping) else ()
        self._each = {name: formula(source, parameter) for name, source in listed}
        has_function = self._whole or any(isinstance(f, Function) for f in self._each.values())
        self._reads = None if has_function else fields_read(self._each.values())
        if offered is not None:
            require_fields(self._reads or (), offered)

    def reads(self, name: str) -> bool:
        return self._reads is None or name in {each.partition(".")[0] for each in self._reads}

    def of(self, table: pl.DataFrame, keeping: Sequence[str] = ()) -> pl.DataFrame:
        """The columns for each row, with those in `keeping` as they were unless it gives them."""
        block = Columns(table)
        require_fields(self._reads or (), table.columns)
        if self._whole:
            given = [
                {name: row[name] for name in keeping} | self._fields_of(row)
                for row in block.dicts()
            ]
            columns = Objects(given).frame().to_dict()
        else:
            columns = {name: each.column(block) for name, each in self._each.items()}
        columns = table.select(keeping).to_dict() | columns
        named = [storable(column.alias(name), self._parameter) for name, column in columns.items()]
        return frame_of(named, table.height)

    def _fields_of(self, row: dict[str, Any]) -> dict[str, Any]:
        fields = self._whole(row) if self._whole else None
        if not isinstance(fields, Mapping | None):
            raise PatternError(f"{self._parameter} must return a dict of fields, not {fields!r}")
        return dict(fields or {})


def storable(column: pl.Series, parameter: str) -> pl.Series:
    """The column in a type that a checkpoint can hold."""
    column = typed(column)
    if column.dtype == pl.Object:
        raise PatternError(
            f"{parameter} gives {column.name!r} values that have no one type, such as "
            f"{column.drop_nulls()[0]!r:.60}; give numbers, text, or lists or dicts of them"
        )
    return column


def unified(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Tables one below the other, in types that hold them all: a null may become a number."""
    tables = [table for table in tables if table.width] or tables[:1]
    if all(table.schema == tables[0].schema for table in tables):
        return pl.concat(tables)
    for name in {name for table in tables for name in table.columns}:
        kinds = frozenset[str]().union(*(kinds_of(t[name].clear()) for t in tables if name in t))
        if len(kinds) > 1:
            raise PatternError(f"the field {name!r} holds both {' and '.join(sorted(kinds))}")
    return pl.concat(tables, how="diagonal_relaxed")
