"""What the formats made of lines share: chunks of whole records and line numbers."""

import codecs
import itertools
import re
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property, partial
from typing import BinaryIO, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from beam_patterns.errors import PatternError
from beam_patterns.io.files import File
from beam_patterns.io.readers import framing
from beam_patterns.io.readers.base import Plan, Reject, Split, Survey, Unread
from beam_patterns.io.readers.decoding import HEAD_BYTES, DecodingReader
from beam_patterns.io.readers.framing import Offsets, Quoting

CHUNK_BYTES = 16 << 20
MAX_FIELDS = 2000

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


@dataclass(frozen=True)
class Chunk:
    """Whole records, as valid UTF-8."""

    data: bytes
    offset: int
    #: How many lines of the split precede it.
    line: int
    line_ends: Offsets
    record_ends: Offsets

    @cached_property
    def records(self) -> pl.Series:
        """The text of each record, with its line end."""
        offsets = pa.py_buffer(np.r_[0, self.record_ends].astype(np.int64))
        texts = pa.LargeStringArray.from_buffers(
            len(self.record_ends), offsets, pa.py_buffer(self.data)
        )
        return pl.Series("record", texts)

    def line_of(self, record: int) -> int:
        """How many lines of the split precede a record."""
        start = self.record_ends[record - 1] if record else 0
        return self.line + int(np.searchsorted(self.line_ends, start, side="right"))


class Notes(NamedTuple):
    """What a survey saves the reading pass from finding out again."""

    lines: int
    #: Each chunk's offset, size and rows, if none holds anything blank, malformed or unusual.
    regular: list[tuple[int, int, int]] | None


class Body(NamedTuple):
    """The part of a file that holds records: where it begins, after how many lines, and how."""

    offset: int = 0
    line: int = 0
    quoting: Quoting | None = None


class Top:
    """The first lines of a file, up to a number of them."""

    def __init__(self, head: bytes, lines: int) -> None:
        self._bom = len(codecs.BOM_UTF8) * head.startswith(codecs.BOM_UTF8)
        text = codecs.getincrementaldecoder("utf-8")().decode(head[self._bom :])
        found = list(itertools.islice(_LINE.finditer(text), lines))
        self.lines = [line[0] for line in found]
        #: Whether the file may go on below them.
        self.is_cut_off = len(head) == HEAD_BYTES or bool(found and found[-1].end() < len(text))

    def body_after(self, lines: int, quoting: Quoting | None = None) -> Body:
        """The rest of the file, below this many lines."""
        return Body(self._bom + len("".join(self.lines[:lines]).encode()), lines, quoting)


class LineReader(DecodingReader):
    """A reader of text in which a line end ends a record."""

    def top(self, file: File, lines: int) -> Top:
        """The first lines of `file`."""
        try:
            return Top(self.head(file), lines)
        except UnicodeError as error:
            raise self.undecodable(file) from error

    def plain_body(self, file: File) -> Body:
        """All of `file` but a byte-order mark."""
        head = self.head(file, len(codecs.BOM_UTF8))
        return Body(offset=len(head) if head == codecs.BOM_UTF8 else 0)

    def chunks(self, split: Split, body: Body) -> Iterator[Chunk]:
        """The records of `split`."""
        with self.open(split.file) as stream:
            offset, stop = self._seek(stream, split, body)
            line, pending, more = 0, b"", True
            while more:
                wanted = int(min(CHUNK_BYTES, stop - offset - len(pending)))
                data = pending + (stream.read(wanted) if wanted > 0 else b"")
                more = len(data) > len(pending) and offset + len(data) < stop
                chunk = _whole_records(data, offset, line, body.quoting, last=not more)
                lengths = np.diff(np.r_[0, chunk.record_ends, len(data)])
                if lengths.max() > framing.MAX_RECORD_BYTES:
                    before = self._lines_before(split, body) + chunk.line_of(int(lengths.argmax()))
                    hint = "; is a quote left unclosed?" if body.quoting else ""
                    raise too_long(split.file, before + 1, hint)
                if chunk.data:
                    if not chunk.data.isascii():
                        chunk.data.decode()  # raises unless it is UTF-8
                    yield chunk
                pending = data[len(chunk.data) :]
                offset += len(chunk.data)
                line += len(chunk.line_ends)

    def take_notes(self, split: Split, body: Body, study: Callable[[pl.Series], bool]) -> Notes:
        """Show all records of `split` to `study`, which says whether they are regular."""
        lines, chunks, is_regular = 0, [], True
        for chunk in self.chunks(split, body):
            is_regular &= study(chunk.records)
            lines += len(chunk.line_ends)
            chunks.append((chunk.offset, len(chunk.data), len(chunk.record_ends)))
        # Any value fits text. For other given types, the reading pass must check each one.
        all_fit = all(dtype == pl.String for dtype in self.options.types.values())
        return Notes(lines, chunks if is_regular and all_fit else None)

    def unread(
        self,
        file: File,
        notes: Notes,
        plan: Plan,
        parse: Callable[[bytes, Sequence[str]], pl.DataFrame],
    ) -> Iterator[Unread]:
        """The chunks of a regular split, each parsed when its fields are asked for."""
        with self.open(file) as stream:
            for index, (offset, size, rows) in enumerate(notes.regular or ()):
                if index == 0:
                    (stream.seek if self._can_seek(file) else stream.read)(offset)
                data = stream.read(size)
                if len(data) < size:
                    raise PatternError(f"{file.path}: changed while it was being read")
                value_size = size / max(1, rows * len(plan.columns))
                yield Unread(rows, partial(parse, data), value_size)

    def rejects(
        self, reasons: dict[int, str], chunk: Chunk, split: Split, body: Body, plan: Plan
    ) -> Iterator[Reject]:
        """The records of `chunk` whose indexes have `reasons`, with their true line numbers."""
        if not reasons:
            return
        if split.start and plan.notes.get(split):
            earlier = (s for s in plan.notes if s.file == split.file and s.start < split.start)
            before = body.line + sum(plan.notes[other].lines for other in earlier)
        else:
            before = self._lines_before(split, body)
        for index, reason in sorted(reasons.items()):
            text = chunk.records[index].rstrip("\r\n")
            yield Reject(split.file.path, before + chunk.line_of(index) + 1, reason, text)

    def _lines_before(self, split: Split, body: Body) -> int:
        if not split.start:
            return body.line
        earlier = self.chunks(Split(split.file, 0, split.start), body)
        return body.line + sum(len(chunk.line_ends) for chunk in earlier)

    def _seek(self, stream: BinaryIO, split: Split, body: Body) -> tuple[int, float]:
        """Move to the first record of `split`. Returns that offset and the one after its last."""
        if not self._can_seek(split.file):
            stream.read(body.offset)
            return body.offset, float("inf")
        start, stop = (
            framing.record_start(stream, offset, body.offset, body.quoting)
            if offset < split.file.size
            else offset
            for offset in (split.start, split.stop)
        )
        stream.seek(start)
        return start, stop


def _whole_records(
    data: bytes, offset: int, line: int, quoting: Quoting | None, last: bool
) -> Chunk:
    """The chunk that `data` begins with. The `last` record of a split needs no line end."""
    lines = framing.line_ends(data)
    records = quoting.outside(data, lines) if quoting else lines
    size = int(records[-1]) if len(records) else 0
    if last and size < len(data):
        size = len(data)
        lines, records = np.union1d(lines, [size]), np.r_[records, size]
    return Chunk(data[:size], offset, line, lines[lines <= size], records)


def matching(records: pl.Series, regex: str, strict: bool = True) -> pl.Series:
    """Like `records.str.contains(regex)`, but on every core."""
    matches = pl.first().str.contains(regex, strict=strict)
    return records.to_frame().lazy().select(matches).collect(engine="streaming").to_series()


def too_long(file: File, line: int, hint: str = "") -> PatternError:
    """The error for a record past the size limit."""
    limit = framing.MAX_RECORD_BYTES >> 20
    return PatternError(f"{file.path}, line {line}: the record is over the {limit} MiB limit{hint}")


def require_few_fields(fields: Sized, path: str) -> None:
    """Refuse records whose names are data, which would make a table of mostly nulls."""
    if len(fields) > MAX_FIELDS:
        raise PatternError(f"{path}: the records have over {MAX_FIELDS} fields between them")


class TextReader(LineReader):
    """Plain text: each line, blank or not, is a record with the one field `line`."""

    def survey(self, split: Split) -> Survey:
        return Survey({"line": pl.String()}, self.size_in_memory(split))

    def read(self, split: Split, plan: Plan) -> Iterator[pl.DataFrame | Unread | Reject]:
        body = self.plain_body(split.file)
        for chunk in self.chunks(split, body):
            frame, reasons = plan.sift(chunk.records.str.strip_chars_end("\r\n").to_frame("line"))
            yield from self.rejects(reasons, chunk, split, body, plan)
            yield frame
