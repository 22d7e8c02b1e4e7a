"""The ways in which users choose a value from a record, each giving a column for a block."""

import abc
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl

from beam_patterns._core import expressions
from beam_patterns._core.block import Block, Objects
from beam_patterns._core.values import column_of, frame_of
from beam_patterns.errors import PatternError

Choice = str | int | pl.Expr | Callable[[Any], Any]
"""A field's name, a tuple position, a Polars expression or a function of the record."""
Choices = Choice | Sequence[Choice]
Formula = str | pl.Expr | Callable[[Any], Any]
"""A SQL expression, a Polars expression or a function of the record."""


class Selector(abc.ABC):
    @property
    def name(self) -> str | None:
        """What to call the value in a record that a pattern builds, if it has a name."""
        return None

    @property
    def fields(self) -> Sequence[str]:
        """The fields that it is known to read."""
        return ()

    @abc.abstractmethod
    def column(self, block: Block) -> pl.Series: ...


@dataclasses.dataclass(frozen=True)
class Field(Selector):
    path: str

    @property
    def name(self) -> str:
        return self.path

    @property
    def fields(self) -> Sequence[str]:
        return (self.path,)

    def column(self, block: Block) -> pl.Series:
        return block.field(self.path)


@dataclasses.dataclass(frozen=True)
class Position(Selector):
    index: int

    def column(self, block: Block) -> pl.Series:
        return block.position(self.index)


@dataclasses.dataclass(frozen=True)
class Function(Selector):
    function: Callable[[Any], Any]

    def column(self, block: Block) -> pl.Series:
        return column_of(list(map(self.function, block.records())))


@dataclasses.dataclass(frozen=True)
class Note(Selector):
    """A column that an earlier step of the pattern attached to the block."""

    label: str

    def column(self, block: Block) -> pl.Series:
        return block.note(self.label)


class Expression(Selector):
    def __init__(self, source: str | pl.Expr) -> None:
        self._sql = source if isinstance(source, str) else None
        self._expression = expressions.parse_sql(source) if isinstance(source, str) else source
        expressions.require_row_by_row(self._expression, repr(str(source)))

    @property
    def name(self) -> str:
        return self._expression.meta.output_name()

    @property
    def fields(self) -> Sequence[str]:
        return tuple(dict.fromkeys(self._expression.meta.root_names()))

    def column(self, block: Block) -> pl.Series:
        inputs = columns_for(block, [Field(name) for name in self.fields])
        return expressions.evaluate(self._expression, self._sql, frame_of(inputs, len(block)))


class Predicate(Selector):
    """A condition on a record. One that comes out as null does not hold."""

    def __init__(self, condition: Formula, parameter: str) -> None:
        self._selector = formula(condition, parameter)
        # A function's text holds its address, and would make equal predicates differ.
        self._shown = parameter if callable(condition) else f"{parameter}={str(condition)!r}"

    @property
    def fields(self) -> Sequence[str]:
        return self._selector.fields

    def column(self, block: Block) -> pl.Series:
        if isinstance(self._selector, Function):
            outcomes = map(bool, map(self._selector.function, block.records()))
            return pl.Series(list(outcomes), dtype=pl.Boolean)
        holds = self._selector.column(block)
        if holds.dtype != pl.Boolean and holds.null_count() < len(holds):
            raise PatternError(f"{self._shown} must be true or false, but gives {holds.dtype}")
        return holds.cast(pl.Boolean).fill_null(False)

    def keep(self, block: Block) -> Block:
        """The records for which the condition holds."""
        return block.take(self.column(block))


def selector(choice: Choice, parameter: str) -> Selector:
    if isinstance(choice, str):
        return Field(choice)
    if isinstance(choice, int) and not isinstance(choice, bool):
        return Position(choice)
    if isinstance(choice, pl.Expr):
        return Field(choice.meta.output_name()) if choice.meta.is_column() else Expression(choice)
    if callable(choice):
        return Function(choice)
    raise PatternError(
        f"{parameter} takes a field name, a tuple position, a Polars expression or a function, "
        f"not {choice!r}"
    )


def selectors(choices: Choices | None, parameter: str) -> list[Selector]:
    if choices is None:
        return []
    several = isinstance(choices, list | tuple)
    return [selector(choice, parameter) for choice in (choices if several else [choices])]  # type: ignore[union-attr, arg-type]


def formula(source: Formula, parameter: str) -> Selector:
    """Like `selector`, but text is SQL."""
    if isinstance(source, str):
        parsed = expressions.parse_sql(source)
        return selector(parsed, parameter) if parsed.meta.is_column() else Expression(source)
    if isinstance(source, pl.Expr) or callable(source):
        return selector(source, parameter)
    raise PatternError(
        f"{parameter} takes a SQL expression, a Polars expression or a function, not {source!r}"
    )


def fields_read(chosen: Iterable[Selector]) -> list[str]:
    return list(dict.fromkeys(name for each in chosen for name in each.fields))


def columns_for(block: Block, chosen: Sequence[Selector]) -> list[pl.Series]:
    """One column for each selector, with the fields that they read fetched together."""
    block.load(fields_read(chosen))
    # Columns would otherwise be made into records anew for each function.
    called = Objects(list(block.records())) if any(map(_is_function, chosen)) else block
    return [each.column(called if _is_function(each) else block) for each in chosen]


def _is_function(chosen: Selector) -> bool:
    return isinstance(chosen, Function)


def require_distinct(names: Sequence[str]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise PatternError(f"the result would have two fields named {name!r}; rename one")
