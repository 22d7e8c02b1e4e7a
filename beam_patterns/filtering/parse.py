"""The parsing pattern."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from beam_patterns._core.block import Block, Columns, Objects
from beam_patterns._core.casting import Spelling, convert, dtype_of
from beam_patterns._core.handover import Known, Pack, Unpack
from beam_patterns._core.pattern import Pattern, Records
from beam_patterns._core.selectors import Choice, Selector, selector
from beam_patterns._core.spans import Span, cut
from beam_patterns._core.text import require_regex, text_column
from beam_patterns.errors import PatternError, unknown_name
from beam_patterns.filtering.rejects import Fault, Faults, RejectPolicy, without


class Parse(Pattern):
    r"""Builds a record from each text, and fails the job or sets aside those that do not parse.

    Takes strings or records with a text field, and gives dicts. A function takes any records and
    gives what it returns. Each result keeps the timestamp, window and pane of its source.

    Nothing is shuffled. Regular expressions and fixed widths run on whole columns. Rejects are
    counted in the counter group `Rejects`, under `pattern`, `length`, `null`, the name of the
    field that does not fit its type, or the name of the exception.

    Args:
        how: A regular expression, in the syntax of Rust's `regex`, whose named groups are the
            fields. Or fixed widths, as `{field: (start, stop)}` in characters like a slice; spaces
            around a value are dropped, and only a `stop` of None lets a text end early. Or a
            function, which refuses a record by raising or by returning None.
        field: The text. By default it is `line`, but a function gets the whole record.
        types: For fields that are not text, a Python type, a Polars dtype or the name of one. In
            such a field a blank or `NA` is null.
        output_type: A NamedTuple or dataclass to give in place of dicts.
        rejects: Whether to return `(records, rejects)` instead of failing on a bad record. A
            reject is a dict of `rule`, `reason` and the original `record`.
        max_share: The fraction of all records that may be rejects. Past it the job fails, before
            a `Write` that follows has committed anything.

    >>> show(["GET /a 200"], bp.Parse(r"(?<path>/\S*) (?<status>\d+)$", types={"status": int}))
    {'path': '/a', 'status': 200}
    >>> show(["1949+0111", "19"], bp.Parse({"tenths": (4, 9)}, types={"tenths": int}, rejects=True))
    {'tenths': 111}
    {'rule': 'length', 'reason': 'the text is shorter than 9 characters', 'record': '19'}

    For CSV and JSON Lines files use `Read`, and to check records that are parsed, `Validate`.
    """

    def __init__(
        self,
        how: str | Mapping[str, Span] | Callable[[Any], Any],
        *,
        field: Choice | None = None,
        types: Mapping[str, Any] | None = None,
        output_type: type | None = None,
        rejects: bool = False,
        max_share: float | None = None,
    ) -> None:
        super().__init__()
        self._policy = RejectPolicy("Parse", rejects, max_share)
        self._output_type = output_type
        self._parser: _Cutter | _Caller
        if callable(how):
            if types:
                raise PatternError("types does not apply to a function; convert the values in it")
            self._parser = _Caller(how, None if field is None else selector(field, "field"))
        else:
            self._parser = _Cutter(
                how, selector("line" if field is None else field, "field"), types
            )

    def expand(self, records: Records) -> Any:
        parser = self._parser
        blocks = records | Pack([parser.source] if parser.source else [], timestamps=True)
        if isinstance(parser, _Cutter):
            known = Known(Known.of(records).size, parser.fields, columnar=True)
            unpack = Unpack(output_type=self._output_type, known=known)
        else:
            unpack = Unpack(output_type=self._output_type, element_type=Any)
        return self._policy.apply(blocks, parser.parse, unpack)


@dataclasses.dataclass(frozen=True)
class _Caller:
    function: Callable[[Any], Any]
    source: Selector | None

    def parse(self, block: Block) -> tuple[Block, Faults]:
        values = block.records() if self.source is None else self.source.column(block).to_list()
        parsed, faults = [], {}
        for row, value in enumerate(values):
            try:
                record = self.function(value)
            except Exception as error:
                faults[row] = Fault.raised(error)
                continue
            if record is None:
                faults[row] = Fault("None", "the function returned None")
            else:
                parsed.append(record)
        return Objects(parsed).with_notes(without(block, faults).notes), faults


class _Cutter:
    """Cuts texts into fields, by a regular expression or at fixed positions."""

    def __init__(self, how: object, source: Selector, types: Mapping[str, Any] | None) -> None:
        self.source = source
        self._cut, self._fits, self._unfit = (
            _by_regex(how) if isinstance(how, str) else _by_span(how)
        )
        self.fields = pl.DataFrame(schema={"text": pl.String}).select(self._cut).columns
        self._types = {name: dtype_of(wanted) for name, wanted in (types or {}).items()}
        for name in self._types:
            if name not in self.fields:
                raise unknown_name("field", name, self.fields)

    def parse(self, block: Block) -> tuple[Block, Faults]:
        texts = text_column(self.source, block).to_frame("text")
        unfit = texts.select(self._fits.not_().arg_true()).to_series()
        faults = dict.fromkeys(unfit.to_list(), self._unfit)
        faults |= dict.fromkeys(texts["text"].is_null().arg_true(), _NULL)
        cells = texts.select(self._cut).to_dict()
        for name, dtype in self._types.items():
            values, misfits = convert(cells[name], Spelling(dtype))
            for row, text in zip(misfits, cells[name].gather(misfits), strict=True):
                reason = f"field {name!r} is {text!r:.80}, which does not fit {dtype}"
                faults.setdefault(row, Fault(name, reason))
            cells[name] = values
        return without(Columns(pl.DataFrame(cells)).with_notes(block.notes), faults), faults


_TEXT = pl.col("text")
_NULL = Fault("null", "the text is null")
_Layout = tuple[list[pl.Expr], pl.Expr, Fault]
"""The fields of a text, whether the text has them, and its fault if not."""


def _by_regex(pattern: str) -> _Layout:
    require_regex(pattern)
    groups = pl.Series([""]).str.extract_groups(pattern).struct.fields
    names = [name for name in groups if not name.isdigit()]
    if not names:
        raise PatternError(f"the regular expression {pattern!r} needs a group like (?<name>...)")
    fields = _TEXT.str.extract_groups(pattern).struct.field(names)
    return [fields], _TEXT.str.contains(pattern), Fault("pattern", "it does not match the pattern")


def _by_span(spans: object) -> _Layout:
    if not (isinstance(spans, Mapping) and spans):
        raise PatternError(
            "Parse takes a regular expression, {field: (start, stop)} or a function, "
            f"not {spans!r}"
        )
    fields, length = cut(_TEXT, spans)
    unfit = Fault("length", f"the text is shorter than {length} characters")
    return fields, _TEXT.str.len_chars() >= length, unfit
