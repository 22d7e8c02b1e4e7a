"""Choosing the type of a column of text from the forms that its values take.

Each value has a `Form`, which allows some spellings: `12` may be an integer or a float, and
`01/02/2024` a date with the day first or second. A column gets the first spelling that all of its
forms allow. Forms are regular expressions, so one pass can tell that a row holds nothing new.
"""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import polars as pl

from beam_patterns._core.casting import MISSING, Spelling, convert, date_spelling
from beam_patterns.errors import PatternError
from beam_patterns.io.readers.base import Options


class Form(NamedTuple):
    """Values that allow the same spellings. In `regex`, a literal comma is always `[,]`."""

    regex: str
    #: None allows any.
    spellings: tuple[Spelling, ...] | None


#: Each with an example.
Forms = dict[Form, str]

TEXT = Form("(?s:.*)", ())

_WORD_FORMS = [
    Form("|".join(map(pl.escape_regex, filter(None, MISSING))), None),
    Form("true|True|TRUE|false|False|FALSE", (Spelling(pl.Boolean()),)),
]
_INT, _FLOAT = Spelling(pl.Int64()), Spelling(pl.Float64())
_POINT_INT, _POINT_FLOAT = Spelling(pl.Int64(), "."), Spelling(pl.Float64(), ".")
_COMMA_INT, _COMMA_FLOAT = Spelling(pl.Int64(), ","), Spelling(pl.Float64(), ",")
_DATETIME = Spelling(pl.Datetime("us"))

#: An integer that a float holds exactly. A leading zero or plus marks a code, not a number.
SHORT_INTEGER = "-?(?:0|[1-9][0-9]{0,14})"
_LIMIT = str(2**63 - 1)
_UP_TO_LIMIT = "|".join(
    f"{_LIMIT[:place]}[{int(not place)}-{int(digit) - 1}][0-9]{{{18 - place}}}"
    for place, digit in enumerate(_LIMIT)
    if digit != "0"
)
#: Any 64-bit integer.
LONG_INTEGER = f"(?:-?(?:0|[1-9][0-9]{{0,17}}|{_UP_TO_LIMIT}|{_LIMIT})|{-(2**63)})"

_WHOLE = "-?(?:0|[1-9][0-9]{0,15})"
_EXPONENT = "[eE](?:[+-]?[0-2]?[0-9]{1,2}|[+]?30[0-8]|-3[01][0-9]|-32[0-4])"
_LEAD = "-?[1-9][0-9]{0,2}"
_MAY_BE_DATE = re.compile(r"\w+[-/. ]\w+,?[-/. ]\d")
_YEAR = "[1-9][0-9]{3}"
_LEAP_YEAR = "(?:[1-9][0-9](?:0[48]|[2468][048]|[13579][26])|(?:[2468][048]|[13579][26])00)"
_TIME = "(?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9]{fraction})?"
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_NAMED_DATES = (
    *("%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"),
    *("%d %B %Y", "%B %d, %Y"),
)


def _dates(format: str, zero: str = "0?") -> str:
    """A regular expression for exactly the days of the calendar, written in `format`."""

    def days(day: str, months: Iterable[int], year: str = _YEAR) -> str:
        parts = {
            "%d": day,
            "%m": "|".join(f"{zero}{month}" if month < 10 else str(month) for month in months),
            "%b": "|".join(_MONTHS[month - 1][:3] for month in months),
            "%B": "|".join(_MONTHS[month - 1] for month in months),
            "%Y": year,
        }
        return re.sub("%.|[,.]", lambda at: f"(?:{parts.get(at[0], f'[{at[0]}]')})", format)

    return "(?:{})".format(
        "|".join(
            [
                days(f"{zero}[1-9]|1[0-9]|2[0-8]", range(1, 13)),
                days("29|30", [1, *range(3, 13)]),
                days("31", [1, 3, 5, 7, 8, 10, 12]),
                days("29", [2], _LEAP_YEAR),
            ]
        )
    )


@cache
def _number_forms(delimiter: str, decimal: str | None) -> list[Form]:
    point, comma = (_POINT_INT, _POINT_FLOAT), (_COMMA_INT, _COMMA_FLOAT)
    fraction = f"(?:{_WHOLE}|-)?[.][0-9]+(?:{_EXPONENT})?"
    forms = [
        Form(SHORT_INTEGER, (_INT, _FLOAT, *point, *comma)),
        Form(LONG_INTEGER, (_INT, _POINT_INT, _COMMA_INT)),
        Form(f"NaN|nan|-?(?:inf|Inf|Infinity)|-?[1-9]{_EXPONENT}", (_FLOAT, point[1], comma[1])),
        Form(f"{_LEAD}[,][0-9]{{3}}", (*point, _COMMA_FLOAT)),
        Form(f"{_LEAD}(?:[,][0-9]{{3}}){{1,4}}", point),
        Form(f"{_LEAD}(?:[,][0-9]{{3}}){{1,4}}[.][0-9]+", (_POINT_FLOAT,)),
    ]
    if delimiter != "," or decimal == ",":
        # `1.234` is plainly a fraction, except among the semicolons that go with decimal commas.
        plain = () if delimiter == ";" or decimal == "," else (_FLOAT,)
        grouped = f"{_LEAD}(?:[.][0-9]{{3}}){{1,4}}"
        forms += [
            Form(f"{_LEAD}[.][0-9]{{3}}", (*plain, _POINT_FLOAT, *comma)),
            Form(grouped, comma),
            Form(f"(?:{_WHOLE}|{grouped})[,][0-9]+(?:{_EXPONENT})?", (_COMMA_FLOAT,)),
        ]
    forms.append(Form(fraction, (_POINT_FLOAT,) if decimal == "," else (_FLOAT, _POINT_FLOAT)))
    return [
        Form(regex, tuple(s for s in spellings or () if not decimal or s.style in (None, decimal)))
        for regex, spellings in forms
    ]


@cache
def _date_forms(only_iso: bool) -> list[Form]:
    day, time = _dates("%Y-%m-%d", zero="0"), _TIME.format(fraction="(?:[.][0-9]{1,6}0{0,3})?")
    forms = [
        Form(day, (Spelling(pl.Date()), _DATETIME)),
        Form(f"{day}[T ]{time}", (_DATETIME,)),
        Form(
            f"{day}[T ]{time}(?:Z|[+-](?:0[0-9]|1[0-4])(?::?[0-5][0-9])?)",
            (Spelling(pl.Datetime("us", "UTC")),),
        ),
    ]
    if only_iso:
        return forms
    clock = "(?:[01]?[0-9]|2[0-3]):[0-5][0-9]"
    endings = {"": "", " %H:%M": f" {clock}", " %H:%M:%S": f" {clock}:[0-5][0-9]"}
    for ending, regex in endings.items():
        dtype = _DATETIME.dtype if ending else pl.Date()
        for mark in "/.-":
            orders = [mark.join(("%d", "%m", "%Y")), mark.join(("%m", "%d", "%Y"))]
            either = f"(?:(?:0?[1-9]|1[0-2])[{mark}]){{2}}{_YEAR}{regex}"
            forms.append(Form(either, tuple(Spelling(dtype, order + ending) for order in orders)))
            forms += [Form(_dates(o) + regex, (Spelling(dtype, o + ending),)) for o in orders]
    # Parsing takes a month's short name for its long one, and "May" is both.
    return forms + [
        Form(_dates(format), (Spelling(pl.Date(), format.replace("%b", "%B")),))
        for format in _NAMED_DATES
    ]


def _form_of(text: str, delimiter: str, options: Options) -> Form:
    """The first form that `text` has. Of two that overlap, the first allows all the second does."""
    forms = [*_WORD_FORMS, *_number_forms(delimiter, options.decimal)]
    if _MAY_BE_DATE.match(text):  # compiling their expressions takes a while
        forms += _date_forms(only_iso=bool(options.date_format))
    return next((form for form in forms if re.fullmatch(form.regex, text)), TEXT)


def forms_in(column: pl.Series, delimiter: str, options: Options) -> Forms:
    """Forms that cover all values of `column`, each with an example."""
    found: Forms = {}
    rest = column.alias("").str.strip_chars(" ")
    rest = rest.filter(rest != "")
    if options.date_format:
        spelling = date_spelling(options.date_format)
        is_date = convert(rest, spelling)[0].is_not_null()
        if is_date.any():
            # No regular expression stands for the user's format, so this one matches nothing.
            found[Form(r"[^\s\S]", (spelling,))] = rest.filter(is_date)[0]
            rest = rest.filter(~is_date)
    while len(rest):
        form = _form_of(rest[0], delimiter, options)
        found[form] = rest[0]
        if form == TEXT:
            break
        rest = rest.filter(~rest.str.contains(f"^(?:{form.regex})$"))
    return found


def choose(name: str, path: str, found: Forms, fields: Iterable[Forms]) -> Spelling:
    """The spelling of a column with these forms: text, unless they all allow another.

    Where its numbers suit either decimal mark, the input's other `fields` may show which is meant.
    """
    allowed = _allowed(found)
    if not allowed:
        return Spelling(pl.String())
    if allowed[0] != _INT and _styles(allowed) == {".", ","}:
        shown = [_styles(_allowed(forms)) for forms in fields]
        marks = [mark for mark in ".," if {mark} in shown]
        if len(marks) == 1:
            return next(spelling for spelling in allowed if spelling.style in marks)
    best = allowed[0]
    if best.style and (rivals := _styles(allowed) - {best.style}):
        example = found[
            min((f for f in found if f.spellings), key=lambda f: len(f.spellings or ()))
        ]
        flag = "decimal= / --decimal" if best.dtype.is_numeric() else "date_format= / --date-format"
        raise PatternError(
            f"{path}: field {name!r} is ambiguous, with values such as {example!r}; set {flag} to "
            f"{best.style!r} or {rivals.pop()!r}, or keep it as text with types= / --type"
        )
    return best


def are_integers(forms: Iterable[Form]) -> bool:
    """Whether all values are plain integers, with none missing."""
    return all(_INT in (form.spellings or ()) for form in forms)


def _allowed(forms: Iterable[Form]) -> list[Spelling]:
    each = [form.spellings for form in forms if form.spellings is not None]
    return [s for s in each[0] if all(s in others for others in each)] if each else []


def _styles(spellings: Iterable[Spelling]) -> set[str]:
    return {spelling.style for spelling in spellings if spelling.style}
