"""Whether a condition can hold for a folder or a row group, of which only a little is known.

AND, OR and NOT are followed down to simple tests. A test that cannot be judged may come out either
way, so the answer errs only towards reading.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars.io.plugins import register_io_source

from beam_patterns._core import expressions
from beam_patterns._core.casting import Spelling, convert
from beam_patterns.errors import PatternError

Flags = NDArray[np.bool_]

#: Tests of one field whose outcome changes once at most as its value rises.
_ONE_WAY = {"Lt", "LtEq", "Gt", "GtEq", "IsNull", "IsNotNull", "Column"}
#: Tests of one field whose outcome changes only at their constants.
_AT_CONSTANTS = {"Eq", "NotEq", "IsIn", "IsBetween"}


class Outcomes(NamedTuple):
    """For each folder or row group, whether a test may be true, and whether false, in a row."""

    true: Flags
    false: Flags


class Bounds(NamedTuple):
    """A field's least and greatest value in each row group, null if that is unknown."""

    low: pl.Series
    high: pl.Series
    has_nulls: Flags
    has_values: Flags


class Condition:
    """A SQL or Polars expression on fields of these types."""

    def __init__(self, where: str | pl.Expr, schema: Mapping[str, pl.DataType]) -> None:
        self._expression = _typed(where, schema)

    def may_hold_for(self, values: pl.DataFrame) -> Flags:
        """For each row of `values`, whether it can hold for a record that has those.

        >>> years = pl.DataFrame({"year": [2023, 2024, None]})
        >>> Condition("year > 2023 AND total > 5", years.schema).may_hold_for(years).tolist()
        [False, True, False]
        """

        def judge(test: pl.Expr) -> Outcomes | None:
            is_known = set(test.meta.root_names()) <= set(values.columns)
            return _outcomes(test, values) if is_known else None

        return _follow(self._expression, judge, len(values)).true

    def may_hold_within(self, bounds: Callable[[str], Bounds | None], count: int) -> Flags:
        """For each of `count` row groups, whether it can hold within its fields' `bounds`."""
        return _follow(self._expression, lambda test: _within(test, bounds), count).true


def _typed(where: str | pl.Expr, schema: Mapping[str, pl.DataType]) -> pl.Expr:
    """The condition as Polars hands it to a source, with `'2024-01-31'` made a date and so on."""
    handed = [expressions.parse_sql(where) if isinstance(where, str) else where]

    def source(_: Any, predicate: pl.Expr | None, *rest: Any) -> Iterator[pl.DataFrame]:
        handed.extend([] if predicate is None else [predicate])
        return iter(())

    scan = register_io_source(source, schema=pl.Schema(schema))
    try:
        if isinstance(where, str):
            scan = scan.sql(f"SELECT * FROM self WHERE ({where}\n)")
        else:
            scan = scan.filter(where)
        scan.collect(optimizations=pl.QueryOptFlags.none().update(predicate_pushdown=True))
    except pl.exceptions.PolarsError:
        pass  # as when it names a field of no known type
    return handed[-1]


def _follow(test: pl.Expr, judge: Callable[[pl.Expr], Outcomes | None], count: int) -> Outcomes:
    operation = _operation(test)
    if operation in ("And", "Or", "Not", "AllHorizontal", "AnyHorizontal"):
        true, false = zip(*(_follow(part, judge, count) for part in test.meta.pop()), strict=True)
        if operation == "Not":
            return Outcomes(false[0], true[0])
        if operation in ("And", "AllHorizontal"):
            return Outcomes(np.all(true, axis=0), np.any(false, axis=0))
        return Outcomes(np.any(true, axis=0), np.all(false, axis=0))
    try:
        outcomes = judge(test)
    except PatternError:  # if it fails on the records too, the filter will say so
        outcomes = None
    return outcomes or Outcomes(np.ones(count, np.bool_), np.ones(count, np.bool_))


def _operation(test: pl.Expr) -> str | None:
    """What Polars calls the outermost step of an expression."""
    try:
        tree = json.loads(test.meta.serialize(format="json"))
    except (pl.exceptions.PolarsError, RecursionError):
        return None
    match tree:
        case {"BinaryExpr": {"op": name}} | {"Function": {"function": {"Boolean": name}}}:
            return name if isinstance(name, str) else next(iter(name))
    return "Column" if test.meta.is_column() else None


def _outcomes(test: pl.Expr, values: pl.DataFrame) -> Outcomes:
    holds = expressions.evaluate(test, None, values)
    if holds.dtype not in (pl.Boolean, pl.Null):
        raise PatternError(f"{test} is no condition")
    holds = holds.cast(pl.Boolean)
    return Outcomes(holds.fill_null(False).to_numpy(), (~holds).fill_null(False).to_numpy())


def _within(test: pl.Expr, bounds_of: Callable[[str], Bounds | None]) -> Outcomes | None:
    operation = _operation(test)
    operands = test.meta.pop() or [test]
    constants = [operand for operand in operands if not operand.meta.root_names()]
    fields = [operand.meta.output_name() for operand in operands if operand.meta.is_column()]
    is_simple = len(fields) == 1 == len(operands) - len(constants)
    if not (is_simple and operation in _ONE_WAY | _AT_CONSTANTS):
        return None
    if (bounds := bounds_of(fields[0])) is None:
        return None
    low, high = bounds.low, bounds.high
    either_way = (low.is_null() | high.is_null()).to_numpy()
    for constant in constants if operation in _AT_CONSTANTS else ():
        turns = pl.select(constant).to_series()
        turns = (turns.explode() if turns.dtype == pl.List else turns).drop_nulls().sort()
        if turns.dtype.base_type() != low.dtype.base_type():
            return None
        turns, misfits = convert(turns, Spelling(low.dtype))
        if misfits:
            return None
        is_spanned = turns.search_sorted(low, "left") < turns.search_sorted(high, "right")
        either_way = either_way | (is_spanned & low.ne_missing(high)).to_numpy()

    samples = [(low, bounds.has_values), (high, bounds.has_values)]
    samples.append((low.clear(len(low)), bounds.has_nulls))
    if low.dtype.is_float():  # statistics leave out NaN, which is greater than any number
        samples.append((low.clear(len(low)).fill_null(float("nan")), bounds.has_values))
    true = false = either_way & bounds.has_values
    for values, occur in samples:
        outcomes = _outcomes(test, values.to_frame(fields[0]))
        true, false = true | (outcomes.true & occur), false | (outcomes.false & occur)
    return Outcomes(true, false)
