"""Naming types, and converting columns to them without changing any value."""

import datetime
import decimal
import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from beam_patterns.errors import PatternError, unknown_name

#: Text that stands for null in any column but one of text.
MISSING = ("", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "None", r"\N")

_WIDTHS = (8, 16, 32, 64)
_NAMED: dict[str, Any] = {
    **dict.fromkeys(("str", "string", "text"), str),
    **dict.fromkeys(("int", "integer"), int),
    **dict.fromkeys(("float", "double"), float),
    **dict.fromkeys(("bool", "boolean"), bool),
    **dict.fromkeys(("datetime", "timestamp"), datetime.datetime),
    "date": datetime.date,
    "time": datetime.time,
    "decimal": decimal.Decimal,
    "bytes": bytes,
    **{
        name.lower(): getattr(pl, name)
        for kind, widths in [("Int", _WIDTHS), ("UInt", _WIDTHS), ("Float", (32, 64))]
        for name in (f"{kind}{width}" for width in widths)
    },
}
_TRUTHS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}


class Spelling(NamedTuple):
    """A type, and how its values are written as text."""

    dtype: pl.DataType
    #: The decimal mark of numbers whose thousands may be grouped, or the format of dates.
    style: str | None = None


def dtype_of(wanted: object) -> pl.DataType:
    """The dtype for a Python type, a Polars dtype or a name.

    >>> dtype_of(int), dtype_of("Float32"), dtype_of("decimal(12, 2)")
    (Int64, Float32, Decimal(precision=12, scale=2))
    """
    if isinstance(wanted, str):
        name = wanted.replace(" ", "").lower()
        if digits := re.fullmatch(r"decimal\(([12]?\d|3[0-8]),(\d+)\)", name):
            return pl.Decimal(int(digits[1]), int(digits[2]))
        if name not in _NAMED:
            raise unknown_name("type", wanted, _NAMED)
        wanted = _NAMED[name]
    if wanted is decimal.Decimal or wanted is pl.Decimal:
        return pl.Decimal(38, 9)
    try:
        return pl.Series(dtype=wanted).dtype  # type: ignore[arg-type]
    except TypeError:
        raise PatternError(
            f"types= takes a Python type, a Polars dtype or the name of one; got {wanted!r}"
        ) from None


def date_spelling(format: str) -> Spelling:
    """What a `strftime` format spells: dates, or times with or without a zone."""
    dtype: pl.DataType = pl.Date()
    if re.search("%-?[HIkTR]", format):
        dtype = pl.Datetime("us", "UTC" if re.search("%[:#]?z", format) else None)
    try:
        sample = pl.Series([datetime.datetime(2001, 12, 1, tzinfo=datetime.UTC)])
        if _parse(sample.dt.to_string(format), Spelling(dtype, format)).is_not_null().all():
            return Spelling(dtype, format)
    except pl.exceptions.PolarsError:
        pass
    raise PatternError(f"date_format= / --date-format takes a form like %d/%m/%Y; got {format!r}")


def convert(column: pl.Series, to: Spelling) -> tuple[pl.Series, list[int]]:
    """`column` as another type, and the indexes of the values that this would change or lose.

    >>> values, misfits = convert(pl.Series([" 7", "NA", "7.5"]), Spelling(pl.Int64()))
    >>> values.to_list(), misfits
    ([7, None, None], [2])
    """
    source, dtype = column.dtype, to.dtype
    if source == dtype:
        return column, []
    if column.name:  # Polars would take a name such as `*` for a pattern
        values, misfits = convert(column.alias(""), to)
        return values.alias(column.name), misfits
    if isinstance(source, pl.Extension):
        return convert(column.ext.storage(), to)
    if dtype == pl.Object:
        return pl.Series(column.to_list(), dtype=dtype), []
    if source == pl.Object or (source.is_nested() and not dtype.is_nested()):
        return convert(pl.Series(map(_as_text, column.to_list()), dtype=pl.String), to)
    if source.is_numeric() and dtype.is_temporal():  # 20240131 is no count of days
        return convert(column.cast(pl.String), to)
    try:
        return _from_text(column, to) if source == pl.String else _cast(column, dtype)
    except pl.exceptions.PolarsError:
        nothing = pl.Series(dtype=dtype).clear(len(column))
        return nothing, column.is_not_null().arg_true().to_list()


def converted(column: pl.Series, dtype: pl.DataType, where: object, remedy: str) -> pl.Series:
    """The column in this type. It is an error if that would change a value."""
    values, misfits = convert(column, Spelling(dtype))
    if misfits:
        value = column.to_list()[misfits[0]]
        raise PatternError(
            f"{where}: field {column.name!r} is {value!r:.80}, which does not fit {dtype}; {remedy}"
        )
    return values


def misfit(name: str, value: object, dtype: pl.DataType) -> str:
    """Why a record with this value is malformed."""
    hint = ""
    if isinstance(value, str) and dtype.is_temporal():
        hint = "; set date_format= / --date-format to read other dates than ISO 8601"
    elif isinstance(value, str) and dtype.is_numeric() and "," in value:
        hint = "; set decimal= / --decimal to the decimal mark"
    shown = value.to_list() if isinstance(value, pl.Series) else value
    return f"field {name!r} is {shown!r:.80}, which does not fit {dtype}{hint}"


def widest(dtypes: Sequence[pl.DataType]) -> pl.DataType | None:
    """The type that takes in all of `dtypes`, unless they hold different kinds of value."""
    known = [dtype for dtype in dtypes if dtype != pl.Null] or [pl.Null()]
    first = known[0]
    if all(dtype == first for dtype in known):
        return first
    if len({"number" if dtype.is_numeric() else dtype.base_type() for dtype in known}) > 1:
        return None
    parts: list[Any] = known
    if isinstance(first, pl.List):
        inner = widest([part.inner for part in parts])
        return None if inner is None else pl.List(inner)
    if isinstance(first, pl.Struct):
        schemas = [part.to_schema() for part in parts]
        names = [name for schema in schemas for name in schema]
        fields: dict[str, Any] = {n: widest([s[n] for s in schemas if n in s]) for n in names}
        return None if any(dtype is None for dtype in fields.values()) else pl.Struct(fields)
    try:
        empty = [pl.DataFrame(schema={"": dtype}) for dtype in known]
        return None if first.is_nested() else pl.concat(empty, how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        return None


def _as_text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def _cast(column: pl.Series, dtype: pl.DataType) -> tuple[pl.Series, list[int]]:
    values = column.cast(dtype, strict=False)
    rounding_is_meant = dtype.is_float() and not column.dtype.is_integer()
    if rounding_is_meant or dtype == pl.String or column.dtype == pl.Null:
        changed = values.is_null() & column.is_not_null()
    else:
        changed = values.cast(column.dtype, strict=False).ne_missing(column)
    return values, changed.arg_true().to_list()


def _from_text(texts: pl.Series, to: Spelling) -> tuple[pl.Series, list[int]]:
    values = _parse(texts, to)
    if values.null_count() == texts.null_count():
        return values, []
    texts = texts.str.strip_chars()
    values = _parse(texts, to)
    return values, (values.is_null() & ~texts.is_in(MISSING)).arg_true().to_list()


def _parse(texts: pl.Series, to: Spelling) -> pl.Series:
    """The values of `texts`, with null for each that is not spelled as `to` says."""
    dtype, style = to
    if dtype == pl.Boolean:
        return texts.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=dtype)
    if dtype == pl.Date:
        style = style or "%Y-%m-%d"
        return _full_years(texts.str.to_date(style, strict=False, cache=False), texts)
    if dtype == pl.Time:
        return texts.str.to_time("%H:%M:%S%.f", strict=False)
    if isinstance(dtype, pl.Datetime):
        return _parse_datetimes(texts, dtype, style)
    if style and dtype.is_numeric():
        group = "." if style == "," else ","
        grouped = (
            rf"^[+-]?(?:\d*|\d{{1,3}}(?:[{group}]\d{{3}})+)(?:[{style}][^.,]*|[^.,\d][^.,]*)?$"
        )
        texts = texts.set(~texts.str.contains(grouped).fill_null(True), None)
        texts = texts.str.replace_all(group, "", literal=True).str.replace(",", ".", literal=True)
    if isinstance(dtype, pl.Decimal):  # a cast would round
        too_fine = texts.str.contains(rf"\.\d{{{dtype.scale}}}\d*[1-9]|[eE]-").fill_null(False)
        texts = texts.set(too_fine, None)
    return texts.cast(dtype, strict=False)


def _parse_datetimes(texts: pl.Series, dtype: pl.Datetime, style: str | None) -> pl.Series:
    if not style:
        # ISO 8601, in which the seconds or the whole time may be left out.
        texts = texts.str.replace(" ", "T", literal=True)
        if not texts.str.contains(r"T\d\d:\d\d:").all():
            texts = texts.str.replace(r"^[\d-]{10}$", "${0}T00:00")
            texts = texts.str.replace(r"(T\d\d:\d\d)([^:]|$)", "${1}:00${2}")
        style = "%Y-%m-%dT%H:%M:%S%.f" + ("%#z" if dtype.time_zone else "")
    times = texts.str.to_datetime(
        style, time_unit=dtype.time_unit, time_zone=dtype.time_zone, strict=False, cache=False
    )
    return _full_years(times.cast(dtype), texts)


def _full_years(dates: pl.Series, texts: pl.Series) -> pl.Series:
    """`dates` without those in which `%Y` took the 24 of `01/02/24` for the year 24."""
    is_early = dates.cast(pl.Date) < datetime.date(1000, 1, 1)
    if not is_early.any():
        return dates
    return dates.scatter((is_early & ~texts.str.contains(r"\d{4}")).arg_true(), None)
