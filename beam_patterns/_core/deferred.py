"""A block whose columns stay in their file until a pattern asks for them."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import polars as pl

from beam_patterns._core.block import Block, Columns, Rows, may_have_field, take
from beam_patterns._core.values import frame_of, frame_size, nulls


class Deferred(Columns):
    """Columns that `load(names)` fetches on first use, so unused fields are never read.

    Until all are fetched, the block crosses a break between stages as its `load` function. Waiting
    for a side input then costs a second read of a few fields, and not a copy of the input.

    Args:
        value_size: The bytes that a value is expected to take in memory.
    """

    def __init__(
        self,
        schema: Mapping[str, pl.DataType],
        rows: int,
        load: Callable[[list[str]], pl.DataFrame],
        value_size: float = 16,
    ) -> None:
        self.build = None
        self._schema = schema
        self._rows = rows
        self._load = load
        self._value_size = max(16, value_size)
        self._loaded: dict[str, pl.Series] = {}

    def __len__(self) -> int:
        return self._rows

    def __reduce__(self) -> tuple[Any, ...]:
        if self._unread():
            source = dict(self._schema), self._rows, self._load, self._value_size
            return Deferred, source, {"notes": self.notes}
        return Columns, (self.frame(),), {"notes": self.notes}

    def __copy__(self) -> "Deferred":
        twin = object.__new__(Deferred)
        vars(twin).update(vars(self))
        return twin

    def load(self, names: Iterable[str] | None = None) -> Self:
        missing = self._unread()
        if names is not None:
            wanted = set(names)
            nested = wanted.difference(self._schema)
            missing = [
                column
                for column in missing
                if column in wanted or any(may_have_field([column], name) for name in nested)
            ]
        if missing:
            self._loaded.update(self._load(missing).to_dict())
        return self

    def schema(self) -> Mapping[str, pl.DataType]:
        return self._schema

    def frame(self) -> pl.DataFrame:
        return self._columns(list(self._schema))

    def _unread(self) -> list[str]:
        return [name for name in self._schema if name not in self._loaded]

    def _columns(self, names: list[str]) -> pl.DataFrame:
        self.load(names)
        return frame_of([self._loaded[name] for name in names], self._rows)

    def _column(self, name: str) -> pl.Series:
        return self._loaded[name] if name in self._loaded else self._columns([name]).to_series()

    def _size(self) -> int:
        expected = int(self._value_size * len(self._unread()) * self._rows)
        return frame_size(pl.DataFrame(self._loaded)) + expected

    def _take(self, rows: Rows) -> Block:
        if not self._unread():
            return Columns(take(self.frame(), rows))
        count = take(nulls(self._rows).to_frame(), rows).height
        load = functools.partial(_load_rows, self.with_notes(None), rows)
        return Deferred(self._schema, count, load, self._value_size)


def _load_rows(whole: Block, rows: Rows, names: list[str]) -> pl.DataFrame:
    whole.load(names)
    return take(frame_of([whole.field(name) for name in names], len(whole)), rows)
