"""Polars and SQL expressions, evaluated so that the answer does not depend on the block."""

import functools
from collections.abc import Callable, Iterator

import polars as pl

from beam_patterns._core.equality import is_text
from beam_patterns._core.values import as_type, common_type, narrowed, typed, types_in
from beam_patterns.errors import PatternError

_DECIMAL_SCALE = 18
# What a field may be when every record of a block lacks it.
_STAND_INS = (pl.String(), pl.Int64(), pl.Datetime("us"), pl.List(pl.String))


def parse_sql(text: str) -> pl.Expr:
    try:
        return pl.sql_expr(text)
    except pl.exceptions.PolarsError as error:
        raise PatternError(
            f"cannot read the SQL expression {text!r}: {_cause(error)} "
            "(text goes in single quotes, and an unusual field name in double quotes)"
        ) from None


def require_row_by_row(expression: pl.Expr, shown: str) -> None:
    if expression.meta.has_multiple_outputs():
        raise PatternError(f"{shown} must give one value, from fields that it names")
    if not _is_row_by_row(expression):
        raise PatternError(
            f"{shown} looks at other records than its own; "
            "compute that part with Summarize and join it to the records"
        )


def _is_row_by_row(expression: pl.Expr) -> bool:
    try:
        return expression.meta.is_row_separable()
    except pl.exceptions.PolarsError:
        # Polars needs the fields' types to judge a few functions, all row by row, such as IN.
        return all(map(_is_row_by_row, expression.meta.pop()))


def evaluate(expression: pl.Expr, sql: str | None, fields: pl.DataFrame) -> pl.Series:
    """The expression's value for each row of `fields`."""
    inputs = [typed(column) for column in fields]
    if sql and _mixes_text_and_numbers(sql, tuple((each.name, each.dtype) for each in inputs)):
        advice = "text goes in single quotes, and a cast is written as in code::INT"
        raise _failure(sql, inputs, f"cannot compare or combine text with a number ({advice})")
    failures = []
    for types in _attempts(inputs, str(expression), is_sql=sql is not None):
        try:
            columns = [as_type(column, types(column.dtype)) for column in inputs]
            frame = pl.DataFrame(columns) if columns else pl.DataFrame({"": [None]})
            # A query knows the fields' types, so it can compare a date with '2024-01-31'.
            result = frame.sql(f"SELECT {sql}\nFROM self") if sql else frame.select(expression)
        except pl.exceptions.PolarsError as error:
            failures.append(error)
            continue
        values = narrowed(result.to_series())
        return values if len(values) == fields.height else values.new_from_index(0, fields.height)
    raise _failure(sql or str(expression), inputs, _cause(failures[0]))


def _failure(text: str, inputs: list[pl.Series], cause: str) -> PatternError:
    described = ", ".join(f"{column.name} is {_type_name(column)}" for column in inputs)
    return PatternError(f"cannot evaluate {text!r} where {described}: {cause}")


@functools.lru_cache(maxsize=256)
def _mixes_text_and_numbers(sql: str, schema: tuple[tuple[str, pl.DataType], ...]) -> bool:
    """Polars takes `zip = 02134` for `zip = '2134'`, and so finds nothing."""
    fields, pending = pl.LazyFrame(schema=schema), [parse_sql(sql)]

    def type_of(expression: pl.Expr) -> pl.DataType | None:
        try:
            dtype = fields.select(expression).collect().dtypes[0]
        except pl.exceptions.PolarsError:
            return None
        return dtype.inner if isinstance(dtype, pl.List) else dtype  # type: ignore[return-value]

    while pending:
        operands = (whole := pending.pop()).meta.pop()
        pending += operands
        types = list(filter(None, map(type_of, operands))) if len(operands) == 2 else []
        is_mixed = any(map(is_text, types)) and any(dtype.is_numeric() for dtype in types)
        if is_mixed and type_of(whole) in (None, pl.Boolean):
            return True
    return False


def _attempts(
    inputs: list[pl.Series], text: str, is_sql: bool
) -> Iterator[Callable[[pl.DataType], pl.DataType]]:
    """The types in which to try the inputs, best first."""
    # Polars wraps integers that overflow, and outside SQL rounds a product to its factors' scale.
    multiplies = any(sign in text for sign in (") * (", "sql_mul", ".pow("))
    may_overflow = multiplies or any(
        sign in text for sign in (") + (", ") - (", "sql_add", "sql_sub")
    )
    rounds = not is_sql and (multiplies or ") / (" in text)
    has_blank = any(column.dtype == pl.Null for column in inputs)
    for blank in (pl.Null(), *(_STAND_INS if has_blank else ())):
        for integer in [pl.Int128(), pl.Int64()] if may_overflow else [pl.Int64()]:
            yield functools.partial(_widened, integer=integer, rounds=rounds, blank=blank)


def _widened(
    dtype: pl.DataType, integer: pl.DataType, rounds: bool, blank: pl.DataType
) -> pl.DataType:
    if dtype.is_integer():
        return common_type([dtype, integer]) if dtype != pl.UInt128 else dtype
    if isinstance(dtype, pl.Decimal) and rounds:
        return pl.Decimal(38, max(dtype.scale, _DECIMAL_SCALE))
    return blank if dtype == pl.Null else dtype


def _type_name(column: pl.Series) -> str:
    if column.dtype != pl.Object:
        return str(column.dtype)
    return " or ".join(sorted(kind.__name__ for kind in types_in(column.to_list())))


def _cause(error: Exception) -> str:
    return str(error).partition("\n")[0]
