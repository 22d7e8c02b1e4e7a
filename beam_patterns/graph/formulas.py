"""A program's expressions and plain functions, behind one interface: a table in, columns out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from beam_patterns._core.block import Columns, Objects, may_have_field, require_fields
from beam_patterns._core.equality import kinds_of
from beam_patterns._core.selectors import Formula, Function, fields_read, formula
from beam_patterns._core.values import frame_of, typed
from beam_patterns.errors import PatternError
from beam_patterns.meta.blame import blaming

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
        functions = [each for each in self._each.values() if isinstance(each, Function)]
        self.has_function = bool(self._whole or functions)
        self._reads = None if self.has_function else fields_read(self._each.values())
        if offered is not None:
            require_fields(self._reads or (), offered)

    def reads(self, name: str) -> bool:
        return self._reads is None or any(may_have_field([name], each) for each in self._reads)

    def of(self, table: pl.DataFrame, keeping: Sequence[str] = ()) -> pl.DataFrame:
        """The columns for each row, with those in `keeping` as they were unless it gives them."""
        block = Columns(table)
        with blaming(self._parameter):
            require_fields(self._reads or (), table.columns)
            if self._whole:
                given = [
                    {name: row[name] for name in keeping} | _as_fields(self._whole(row))
                    for row in block.dicts()
                ]
                columns = Objects(given).frame().to_dict()
            else:
                columns = {name: each.column(block) for name, each in self._each.items()}
        columns = table.select(keeping).to_dict() | columns
        named = [storable(column.alias(name), self._parameter) for name, column in columns.items()]
        return frame_of(named, table.height)


def _as_fields(returned: Any) -> dict[str, Any]:
    if not isinstance(returned, Mapping | None):
        raise PatternError(f"must return a dict of fields, not {returned!r:.100}")
    return dict(returned or {})


def storable(column: pl.Series, parameter: str) -> pl.Series:
    """The column in a type that a checkpoint can hold."""
    if column.dtype == pl.Object and not _have_same_keys(column.to_list()):
        raise PatternError(
            f"{parameter} gives {column.name!r} dicts whose keys differ; "
            "for a mapping, give a list of dicts such as {'key': ..., 'value': ...}"
        )
    column = typed(column)
    if column.dtype == pl.Object:
        raise PatternError(
            f"{parameter} gives {column.name!r} values that have no one type, such as "
            f"{column.drop_nulls()[0]!r:.60}; give numbers, text, or lists or dicts of them"
        )
    return column


def _have_same_keys(values: list[Any]) -> bool:
    """Whether a column can hold the dicts among these without giving each the keys of all."""
    dicts = [value for value in values if isinstance(value, Mapping)]
    if len(set(map(frozenset, dicts))) > 1:
        return False
    within = [[each[key] for each in dicts] for key in (dicts[0] if dicts else ())]
    within.append([item for value in values if isinstance(value, list | tuple) for item in value])
    return all(map(_have_same_keys, filter(None, within)))


def unified(tables: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Tables one below the other, in types that hold them all: a null may become a number."""
    tables = [table for table in tables if table.width] or tables[:1]
    if all(table.schema == tables[0].schema for table in tables):
        return pl.concat(tables)
    first: dict[str, str] = {}
    for name, kind in (each for table in tables for each in _kinds(table.schema)):
        if first.setdefault(name, kind) != kind:  # Polars would make text of them
            raise PatternError(f"the field {name!r} holds both {first[name]} and {kind}")
    return pl.concat(tables, how="diagonal_relaxed")


def _kinds(schema: Mapping[str, Any], within: str = "") -> Iterator[tuple[str, str]]:
    """The kind of value in each field, nested ones too."""
    for name, dtype in schema.items():
        path = within + name
        if isinstance(dtype, pl.List):
            yield path, "lists"
            yield from _kinds({"[]": dtype.inner}, path)
        elif isinstance(dtype, pl.Struct):
            yield path, f"dicts of {sorted(dtype.to_schema())}"
            yield from _kinds(dtype.to_schema(), f"{path}.")
        else:
            yield from ((path, kind) for kind in kinds_of(pl.Series(dtype=dtype)))
