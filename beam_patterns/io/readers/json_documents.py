"""JSON that is not a record on each line: arrays, and records that take several lines."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

from beam_patterns.errors import PatternError
from beam_patterns.io.files import File
from beam_patterns.io.readers import framing, lines
from beam_patterns.io.readers.lines import Chunk, too_long

#: An array of objects, or an object whose first line leaves it open.
_DOCUMENT = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:\[\s*[{\]]|\{(?:[^\r\n]*[{\[,])?[ \t]*[\r\n])")
_SPACE = re.compile(r"[ \t\r\n]*")
# This pass only finds where values end, so it spares itself their conversion.
_DECODER = json.JSONDecoder(parse_int=len, parse_float=len)


def is_document(head: bytes) -> bool:
    """Whether the file that begins so cannot be JSON Lines."""
    return bool(_DOCUMENT.match(head))


@dataclass(frozen=True)
class _Relined(Chunk):
    """Records that were put on one line each."""

    #: For each, how many lines of the file precede it.
    lines: tuple[int, ...]

    def line_of(self, record: int) -> int:
        return self.lines[record]


def chunks(stream: BinaryIO, file: File) -> Iterator[Chunk]:
    """The records of a document, as JSON Lines."""
    held: list[tuple[int, bytes]] = []
    size = 0
    for line, text in _Scanner(stream, file).records():
        held.append((line, text.replace("\n", " ").replace("\r", " ").encode() + b"\n"))
        size += len(text)
        if size >= lines.CHUNK_BYTES:
            yield _chunk(held)
            held, size = [], 0
    if held:
        yield _chunk(held)


def _chunk(held: list[tuple[int, bytes]]) -> Chunk:
    numbers, texts = zip(*held, strict=True)
    ends = np.cumsum(list(map(len, texts)))
    return _Relined(b"".join(texts), 0, 0, ends, ends, numbers)


class _Scanner:
    """Moves through a document, holding the longest possible record ahead of its position."""

    def __init__(self, stream: BinaryIO, file: File) -> None:
        self._file = file
        pieces = iter(lambda: stream.read(lines.CHUNK_BYTES), b"")
        self._pieces = codecs.iterdecode(pieces, "utf-8-sig")
        self._text, self._at, self._has_more = "", 0, True
        self._line, self._counted = 0, 0

    def records(self) -> Iterator[tuple[int, str]]:
        """Each value, or each item of one that is an array, after how many lines it begins."""
        while mark := self._next_mark():
            if mark != "[":
                yield self._value()
                continue
            self._at += 1
            if self._next_mark() != "]":
                yield self._value()
                while self._next_mark() == ",":
                    self._at += 1
                    self._next_mark()
                    yield self._value()
            if self._next_mark() != "]":
                raise self._invalid("Expecting ',' or ']'", self._at)
            self._at += 1

    def _next_mark(self) -> str:
        """Move past any space. Gives the next character, or "" at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if not self._has_more or len(self._text) - self._at > framing.MAX_RECORD_BYTES:
                return self._text[self._at : self._at + 1]
            self._lines_before(self._at)
            piece = next(self._pieces, "")
            self._text, self._has_more = self._text[self._at :] + piece, bool(piece)
            self._at = self._counted = 0

    def _value(self) -> tuple[int, str]:
        start, line = self._at, self._lines_before(self._at)
        try:
            _, self._at = _DECODER.raw_decode(self._text, start)
        except json.JSONDecodeError as error:
            is_open = error.msg.startswith("Unterminated") and self._has_more
            if is_open or error.pos - start > framing.MAX_RECORD_BYTES:
                raise too_long(self._file, line + 1) from None
            raise self._invalid(error.msg, error.pos) from None
        except RecursionError:
            raise self._invalid("Nested too deeply", start) from None
        if self._at - start > framing.MAX_RECORD_BYTES:
            raise too_long(self._file, line + 1)
        return line, self._text[start : self._at]

    def _lines_before(self, offset: int) -> int:
        self._line += self._text.count("\n", self._counted, offset)
        self._counted = offset
        return self._line

    def _invalid(self, cause: str, offset: int) -> PatternError:
        line = self._lines_before(offset) + 1
        return PatternError(
            f"{self._file.path}, line {line}: is truncated or not valid JSON ({cause})"
        )
