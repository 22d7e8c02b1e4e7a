"""Blocks: runs of records in one window, held as columns or as the user's own objects.

Only this module knows which. Patterns ask a block for fields as columns and for rows by index.
"""

import abc
import copy
import dataclasses
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import polars as pl

from beam_patterns._core import records as rec
from beam_patterns._core.values import (
    column_of,
    detached,
    fits_arrow,
    frame_of,
    frame_size,
    nulls,
    objects,
    stack,
)
from beam_patterns.errors import PatternError, unknown_name

Rows = npt.NDArray[np.integer[Any]] | pl.Series | slice
"""Rows of a block: their indices, a boolean Series without nulls, or a slice."""

TIMESTAMP = "timestamp"
"""The note that holds each record's timestamp, in microseconds, where they differ."""


class Block(abc.ABC):
    """A run of records. Blocks never change: each method returns a new one."""

    notes: pl.DataFrame | None = None
    """Columns that travel with the records without being part of them, such as computed keys."""

    @abc.abstractmethod
    def __len__(self) -> int: ...

    @abc.abstractmethod
    def records(self) -> Sequence[Any]:
        """The records as users see them."""

    @abc.abstractmethod
    def schema(self) -> Mapping[str, pl.DataType]:
        """Every field, in order, with its type, or `pl.Null` where that is not known."""

    @abc.abstractmethod
    def field(self, name: str) -> pl.Series:
        """One field, perhaps nested, of every record, and null where it is absent."""

    @abc.abstractmethod
    def position(self, index: int) -> pl.Series:
        """The field at one position of every record."""

    @abc.abstractmethod
    def has_field(self, name: str) -> bool:
        """Whether any record has this field."""

    @abc.abstractmethod
    def is_table(self) -> bool:
        """Whether the records are dicts with the same fields, so that `frame` loses nothing."""

    @abc.abstractmethod
    def renamed(self, names: Mapping[str, str]) -> "Block":
        """Dicts of just the fields that `names` maps to new names."""

    @abc.abstractmethod
    def _size(self) -> int: ...

    @abc.abstractmethod
    def _take(self, rows: Rows) -> "Block": ...

    def load(self, names: Iterable[str] | None = None) -> Self:
        """Fetch these fields, or all, in one go if they are still in a file."""
        return self

    def compact(self) -> "Block":
        """The block in the form that is cheapest to move, from which equal records come back."""
        return self

    def frame(self) -> pl.DataFrame:
        """Every field as a column, with nulls where a record lacks it."""
        return frame_of([self.field(name).alias(str(name)) for name in self.schema()], len(self))

    def dicts(self) -> Sequence[Mapping[str, Any]]:
        return [rec.fields_of(record) for record in self.records()]

    def as_column(self) -> pl.Series:
        """The records as one column: structs if they are columns that Arrow can hold."""
        return objects(self.records())

    @property
    def nbytes(self) -> int:
        """An estimate of the memory that the block takes."""
        return self._size() + (0 if self.notes is None else frame_size(self.notes))

    def take(self, rows: Rows) -> "Block":
        """Some of the records, with their notes."""
        return self._take(rows).with_notes(None if self.notes is None else take(self.notes, rows))

    def with_notes(self, notes: pl.DataFrame | None) -> Self:
        if notes is self.notes:
            return self
        noted = copy.copy(self)
        noted.notes = notes
        return noted

    def noting(self, *columns: pl.Series) -> Self:
        """The block with these notes as well."""
        notes = pl.DataFrame(columns) if self.notes is None else self.notes.with_columns(columns)
        return self.with_notes(notes) if columns else self

    def without_note(self, name: str) -> Self:
        if self.notes is None or name not in self.notes:
            return self
        return self.with_notes(self.notes.drop(name) if self.notes.width > 1 else None)

    def note(self, name: str) -> pl.Series:
        assert self.notes is not None
        return self.notes[name]

    def beside(self, other: "Block") -> "Block":
        """Dicts of each record's fields, then those of the same row of `other`, which win."""
        merged: Block
        if isinstance(self, Columns) and isinstance(other, Columns):
            columns = self.frame().to_dict() | other.frame().to_dict()
            merged = Columns(frame_of(list(columns.values()), len(self)))
        else:
            pairs = zip(self.dicts(), other.dicts(), strict=True)
            merged = Objects([{**ours, **theirs} for ours, theirs in pairs])
        return merged.with_notes(self.notes)

    def as_type(self, record_type: type) -> "Block":
        """The records as instances of a NamedTuple or dataclass, which chooses its fields."""
        wanted = rec.declared_fields(record_type) or ()
        schema = self.schema()
        chosen = self.renamed({name: name for name in wanted if name in schema})
        # Columns can stand in for the instances only if building one changes no value.
        whole = set(wanted) <= set(schema) and not hasattr(record_type, "__post_init__")
        if isinstance(chosen, Columns) and whole:
            return Columns(chosen.frame(), record_type).with_notes(self.notes)
        try:
            instances = [record_type(**fields) for fields in chosen.dicts()]
        except TypeError as error:
            raise PatternError(
                f"output_type does not fit records with the fields {list(schema)}: {error}"
            ) from error
        return Objects(instances).with_notes(self.notes)

    @staticmethod
    def concat(blocks: Sequence["Block"]) -> "Block":
        """One block of all the records. The blocks have notes of the same names."""
        blocks = [block for block in blocks if len(block)] or blocks[:1]
        first = blocks[0]
        if len(blocks) == 1:
            return first
        joined: Block
        if isinstance(first, Columns) and all(first._is_like(block) for block in blocks):
            joined = Columns(stack([block.frame() for block in blocks]), first.build)
        else:
            joined = Objects(list(itertools.chain.from_iterable(b.records() for b in blocks)))
        notes = [block.notes for block in blocks if block.notes is not None]
        return joined.with_notes(stack(notes) if notes else None)


class Columns(Block):
    """Records from a file or built by a pattern: dicts, or what `build` makes of their fields."""

    def __init__(self, frame: pl.DataFrame, build: Callable[..., Any] | None = None) -> None:
        self._frame = frame
        self.build = build

    def __len__(self) -> int:
        return self._frame.height

    def frame(self) -> pl.DataFrame:
        return self._frame

    def dicts(self) -> list[dict[str, Any]]:
        frame = self.frame()
        if not frame.width:
            return [{} for _ in range(len(self))]
        return list(map(rec.dict_builder(frame.columns), *(column.to_list() for column in frame)))

    def records(self) -> list[Any]:
        build = self.build
        return self.dicts() if build is None else [build(**fields) for fields in self.dicts()]

    def as_column(self) -> pl.Series:
        in_arrow = self.is_table() and fits_arrow(self.schema().values())
        return self.frame().to_struct() if in_arrow else super().as_column()

    def schema(self) -> Mapping[str, pl.DataType]:
        return self._frame.schema

    def field(self, name: str) -> pl.Series:
        schema = self.schema()
        if name in schema:
            return self._column(name)
        for outer, inner in rec.nestings(name):
            if schema.get(outer) == pl.Struct:
                nested = Columns(self._column(outer).struct.unnest())
                require_fields([inner], nested.schema())
                return nested.field(inner).alias(name)
            if schema.get(outer) in (pl.Object, pl.Null, pl.Map):
                return Objects(self._column(outer).to_list()).field(inner).alias(name)
        return nulls(len(self), name)

    def position(self, index: int) -> pl.Series:
        names = list(self.schema())
        if not names and not len(self):
            return nulls(0)
        if not -len(names) <= index < len(names):
            raise PatternError(f"records with the fields {names} have no position {index}")
        return self._column(names[index])

    def has_field(self, name: str) -> bool:
        schema = self.schema()
        return name in schema or any(
            schema.get(outer) in (pl.Struct, pl.Null)
            or (
                schema.get(outer) in (pl.Object, pl.Map)
                and Objects(self._column(outer).drop_nulls().to_list()).has_field(inner)
            )
            for outer, inner in rec.nestings(name)
        )

    def is_table(self) -> bool:
        return self.build is None and bool(self.schema())

    def renamed(self, names: Mapping[str, str]) -> Block:
        schema = self.load(names).schema()
        columns = [self._column(old).alias(new) for old, new in names.items() if old in schema]
        return Columns(frame_of(columns, len(self))).with_notes(self.notes)

    def _column(self, name: str) -> pl.Series:
        return self._frame.get_column(name)

    def _size(self) -> int:
        return frame_size(self._frame)

    def _take(self, rows: Rows) -> Block:
        return Columns(take(self._frame, rows), self.build)

    def _is_like(self, other: Block) -> bool:
        return (
            isinstance(other, Columns)
            and other.build == self.build
            and list(other.schema()) == list(self.schema())
        )


@dataclasses.dataclass(eq=False, repr=False)
class Objects(Block):
    """The user's own records, untouched."""

    _records: list[Any]
    _record_size: float | None = None

    def __len__(self) -> int:
        return len(self._records)

    def records(self) -> list[Any]:
        return self._records

    def dicts(self) -> Sequence[Mapping[str, Any]]:
        return self._records if self._types == {dict} else super().dicts()

    def schema(self) -> Mapping[str, pl.DataType]:
        declared = [rec.declared_fields(kind) for kind in self._types]
        shapes = declared if None not in declared else self.dicts()
        return dict.fromkeys(itertools.chain.from_iterable(shapes), pl.Null())  # type: ignore[arg-type]

    def field(self, name: str) -> pl.Series:
        return column_of(rec.field_values(self._records, self._types, name), str(name))

    def position(self, index: int) -> pl.Series:
        rows = self._records
        if not all(issubclass(kind, tuple | list) for kind in self._types):
            rows = [tuple(fields.values()) for fields in self.dicts()]
        try:
            return column_of(list(map(operator.itemgetter(index), rows)))
        except IndexError:
            shortest = min(rows, key=len)
            raise PatternError(f"the record {shortest!r:.100} has no position {index}") from None

    def has_field(self, name: str) -> bool:
        found = (rec.look_up(record, name, rec.ABSENT) for record in self._records)
        return any(value is not rec.ABSENT for value in found)

    def renamed(self, names: Mapping[str, str]) -> Block:
        pairs = names.items()
        kept = [{new: each[old] for old, new in pairs if old in each} for each in self.dicts()]
        return Objects(kept).with_notes(self.notes)

    def is_table(self) -> bool:
        if self._types != {dict}:
            return False
        shapes = set(map(tuple, self._records))
        names = shapes.pop()
        # Polars would rename a column that has no name.
        is_named = set(map(type, names)) == {str} and "" not in names
        return is_named and not shapes

    def compact(self) -> Block:
        # Each column holds its values exactly or as they are, so this changes none of them.
        build = rec.rebuilder(self._records) if len(self._types) == 1 else None
        if not (build or self.is_table()):
            return self
        columns = [self.field(name) for name in rec.fields_of(self._records[0])]
        if build and any(column.dtype == pl.Object for column in columns):
            return self  # such a value may refer back to its record, which only a pickle keeps
        return Columns(pl.DataFrame(columns), build).with_notes(self.notes)

    @functools.cached_property
    def _types(self) -> set[type]:
        return set(map(type, self._records))

    def _size(self) -> int:
        if self._record_size is None:
            self._record_size = rec.mean_size(self._records)
        return int(len(self) * self._record_size)

    def _take(self, rows: Rows) -> Block:
        if isinstance(rows, slice):
            taken = self._records[rows]
        elif isinstance(rows, pl.Series) and rows.dtype == pl.Boolean:
            taken = list(itertools.compress(self._records, rows.to_list()))
        else:
            taken = list(map(self._records.__getitem__, np.asarray(rows).tolist()))
        return Objects(taken, self._record_size)


def take(frame: pl.DataFrame, rows: Rows) -> pl.DataFrame:
    """Some rows of a frame."""
    if not frame.width:
        return take(nulls(frame.height, "none").to_frame(), rows).drop("none")
    if isinstance(rows, slice):
        return frame[rows]
    if isinstance(rows, pl.Series) and rows.dtype == pl.Boolean:
        return detached(frame.filter(rows), frame)
    return detached(frame.gather(pl.Series(rows)), frame)


def may_have_field(names: Iterable[str], name: str) -> bool:
    """Whether `name` is one of `names`, or nested in one."""
    return not {name, *(outer for outer, _ in rec.nestings(name))}.isdisjoint(names)


def require_fields(wanted: Iterable[str], names: Iterable[str]) -> None:
    for name in wanted:
        if not may_have_field(names, name):
            raise unknown_name("field", name, names)
