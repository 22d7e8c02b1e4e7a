"""JSON Lines, and other JSON once it has been put in lines.

Polars parses quickly but bends values to fit a schema. So it is given only lines that a regular
expression has shown to fit already, and Python's parser gets the few others.
"""

import decimal
import json
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from beam_patterns._core.values import column_of, frame_of
from beam_patterns.io.files import File
from beam_patterns.io.readers import json_documents, shapes
from beam_patterns.io.readers.base import Found, Options, Plan, Reject, Split, Survey, Unread
from beam_patterns.io.readers.lines import Body, Chunk, LineReader, matching, require_few_fields
from beam_patterns.io.readers.shapes import Scalar, Shape
from beam_patterns.io.writers.columns import native

_GLANCE = 64 << 10
_SAMPLE_LINES = 256
_LAYOUT_HINT = "JSON Lines holds one whole object on each line"


class JsonLinesReader(LineReader):
    """One JSON object on each line. No value is changed to suit the others of its field."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        self._shapes: dict[str, Shape] = {}  # of the fields met so far

    def surveys_quickly(self, file: File) -> bool:
        return False

    def can_split(self, file: File) -> bool:
        return super().can_split(file) and not self._is_document(file)

    def chunks(self, split: Split, body: Body) -> Iterator[Chunk]:
        if not self._is_document(split.file):
            yield from super().chunks(split, body)
            return
        with self.open(split.file) as stream:
            yield from json_documents.chunks(stream, split.file)

    def _is_document(self, file: File) -> bool:
        promises_lines = {".jsonl", ".ndjson"} & set(PurePosixPath(file.path.lower()).suffixes)
        return not promises_lines and json_documents.is_document(self.head(file, _GLANCE))

    def survey(self, split: Split) -> Survey:
        path, body = split.file.path, self.plain_body(split.file)
        for name in split.file.partition:  # the folder supplies it, unless this very file has it
            self._shapes.pop(name, None)
        notes = self.take_notes(split, body, lambda lines: self._unusual(lines, path).is_empty())
        if self._is_document(split.file):  # its chunks are not ranges of the file
            notes = notes._replace(regular=None)
        return Survey(dict(self._shapes), self.size_in_memory(split), notes)

    def settle(self, name: str, found: Found) -> pl.DataType:
        return shapes.dtype_of(reduce(shapes.merge, (shape for _, shape in found[name])))

    def read(self, split: Split, plan: Plan) -> Iterator[pl.DataFrame | Unread | Reject]:
        notes = plan.notes[split]
        if notes.regular:
            yield from self.unread(split.file, notes, plan, partial(_load, plan, split.file.path))
            return
        body = self.plain_body(split.file)
        for chunk in self.chunks(split, body):
            unusual = self._unusual(chunk.records, split.file.path)
            parsed = {index: _object(chunk.records[index]) for index in unusual}
            reasons = {index: why for index, why in parsed.items() if isinstance(why, str)}
            dropped = [index for index, item in parsed.items() if not isinstance(item, dict)]
            rows = pl.int_range(len(chunk.records), eager=True)
            rows = rows.filter(~rows.is_in(dropped))
            data = chunk.records.gather(rows).str.join("").cast(pl.Binary).item()
            values = _parse(plan, len(dropped) == len(parsed), data, plan.schema.names())
            frame, misfits = plan.sift(values)
            reasons |= {rows[index]: reason for index, reason in misfits.items()}
            yield from self.rejects(reasons, chunk, split, body, plan)
            yield frame

    def _unusual(self, lines: pl.Series, path: str) -> pl.Series:
        """Take in the shapes of `lines`. Returns the indexes of those that Polars must not get."""
        rest = self._unmatched(lines, pl.int_range(len(lines), eager=True))
        for step in (len(rest) // _SAMPLE_LINES + 1, 1):
            before = dict(self._shapes)
            for line in lines.gather(rest.gather_every(step)):
                self._learn(_object(line), path)
            if self._shapes != before:
                rest = self._unmatched(lines, rest)
        return rest

    def _unmatched(self, lines: pl.Series, indexes: pl.Series) -> pl.Series:
        matches = matching(lines.gather(indexes), shapes.line_regex(self._shapes), strict=False)
        return indexes.filter(~matches.fill_null(False))

    def _learn(self, record: object, path: str) -> None:
        if isinstance(record, dict):
            for name, value in record.items():
                known = self._shapes.get(name, Scalar.NULL)
                self._shapes[name] = shapes.merge(known, shapes.shape_of(value))
        require_few_fields(self._shapes, path)


def _object(line: str) -> dict[str, Any] | str | None:
    """The object on a line, or the reason why there is none, or None if the line is blank."""
    if not line.strip():
        return None
    try:
        value = _DECODER.decode(line)
        if "\\u" in line:
            json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        return f"is not valid JSON ({error.msg}: column {error.pos + 1}); {_LAYOUT_HINT}"
    except UnicodeError:
        return "holds half of a surrogate pair, which is no character"
    except (ValueError, RecursionError):
        return "holds a number too long or a value too deeply nested to parse"
    return value if isinstance(value, dict) else f"is not a JSON object; {_LAYOUT_HINT}"


def _load(plan: Plan, path: str, data: bytes, names: Sequence[str]) -> pl.DataFrame:
    return plan.only(names).conform(_parse(plan, True, data, names), path)


def _parse(plan: Plan, ordinary: bool, data: bytes, names: Sequence[str]) -> pl.DataFrame:
    """These fields of the objects in `data`, which is `ordinary` if Polars may parse it."""
    dtypes = plan.stored
    # A float would lose digits on the way to a decimal.
    exact = [name for name in names if "Decimal" in str(plan.schema[name])]
    slow = [
        n for n in names if n not in exact and not (data and ordinary and dtypes[n] != pl.Object)
    ]
    quick = {name: dtypes[name] for name in names if name not in {*exact, *slow}}
    columns = pl.read_ndjson(data, schema=quick).to_dict() if quick else {}
    for name, values in _values(_DECODER, data, slow):
        columns[name] = pl.Series(name, values, dtypes[name], strict=False)
    for name, values in _values(_EXACT_DECODER, data, exact):
        columns[name] = _with_every_digit(values, plan.schema[name]).alias(name)
    return frame_of([columns[name] for name in names], 0 if names else len(data.splitlines()))


def _values(
    decoder: json.JSONDecoder, data: bytes, names: Sequence[str]
) -> Iterator[tuple[str, list[Any]]]:
    records = [decoder.decode(line.decode()) for line in data.splitlines()] if names else []
    return ((name, [record.get(name) for record in records]) for name in names)


def _with_every_digit(values: list[Any], wanted: pl.DataType) -> pl.Series:
    if wanted.is_nested():
        return native(column_of(values))
    texts = [
        f"{value:f}" if isinstance(value, decimal.Decimal) and abs(value.adjusted()) < 99 else value
        for value in values
    ]
    return pl.Series(texts, dtype=pl.Object)


def _first_of_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """An object in which, as in Polars, the first of a repeated key wins."""
    return dict(pairs) | dict(reversed(pairs))


_DECODER = json.JSONDecoder(object_pairs_hook=_first_of_each)
_EXACT_DECODER = json.JSONDecoder(object_pairs_hook=_first_of_each, parse_float=decimal.Decimal)
