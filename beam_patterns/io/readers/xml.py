"""XML, with a record for each child of the root."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, tostring
from xml.parsers import expat

import polars as pl

from beam_patterns._core.values import frame_of
from beam_patterns.errors import PatternError
from beam_patterns.io.files import File
from beam_patterns.io.readers import framing
from beam_patterns.io.readers.base import Plan, Reject, Split, Survey
from beam_patterns.io.readers.inferring import InferringReader
from beam_patterns.io.readers.lines import require_few_fields, too_long
from beam_patterns.io.readers.spellings import Forms

MAX_DEPTH = 64

_FEED_BYTES = 1 << 20
#: Attributes that describe the document, not a record.
_MARKUP = ("xmlns", "xsi:")

Cells = dict[str, str | None]


class _Record(NamedTuple):
    line: int
    element: Element


class XmlReader(InferringReader):
    """An element's attributes and children are its fields, and `a.b` is what its child `a` has."""

    ignores_case = False

    def can_split(self, file: File) -> bool:
        return False

    def survey(self, split: Split) -> Survey:
        fields: dict[str, Forms] = {}
        for records in self._batches(split.file):
            self.learn(fields, _sift(records, split.file)[1], delimiter=",")
            require_few_fields(fields, split.file.path)
        return Survey(fields, self.size_in_memory(split))

    def read(self, split: Split, plan: Plan) -> Iterator[pl.DataFrame | Reject]:
        for records in self._batches(split.file):
            rows, cells, reasons = _sift(records, split.file)
            frame, misfits = plan.sift(cells)
            reasons |= {rows[index]: reason for index, reason in misfits.items()}
            for index, reason in sorted(reasons.items()):
                line, element = records[index]
                yield Reject(split.file.path, line, reason, tostring(element, encoding="unicode"))
            yield frame

    def _batches(self, file: File) -> Iterator[list[_Record]]:
        # Text that `open` has not made UTF-8 may declare another encoding.
        parser = _Parser(file, self.options.record_tag, None if self.is_utf8(file) else "utf-8")
        with self.open(file) as stream:
            while data := stream.read(_FEED_BYTES):
                yield parser.feed(data)
        yield parser.feed(b"")


class _Parser:
    """Builds the elements that are records, and holds nothing else of the document."""

    def __init__(self, file: File, tag: str | None, encoding: str | None) -> None:
        self._file, self._tag = file, tag
        self._expat = expat.ParserCreate(encoding)
        self._expat.buffer_text = True
        self._expat.StartDoctypeDeclHandler = self._doctype
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._done: list[_Record] = []
        self._builder = TreeBuilder()
        self._first_tag: str | None = None
        self._has_others = False
        self._depth = self._record_depth = self._fed = 0
        #: The byte and line of the last tag that was outside any record, or began one.
        self._offset, self._line = 0, 1

    def feed(self, data: bytes) -> list[_Record]:
        """The records that end in `data`, which is empty at the end of the file."""
        try:
            self._expat.Parse(data, not data)
        except expat.ExpatError as error:
            hint = "; if it is not UTF-8, set encoding= / --encoding" * (not data.isascii())
            cause = expat.ErrorString(error.code) if data else "it ends too early"
            raise self._failure(f"is not well-formed XML: {cause}{hint}") from None
        except (LookupError, ValueError) as error:
            if isinstance(error, PatternError):
                raise
            raise self._failure(f"{error}; set encoding= / --encoding") from None
        self._fed += len(data)
        if self._fed - self._offset > framing.MAX_RECORD_BYTES:
            line = self._line if self._record_depth else self._expat.CurrentLineNumber
            raise too_long(self._file, line)
        if not data and self._tag and not self._first_tag and self._has_others:
            raise PatternError(f"{self._file.path}: has no element <{self._tag}>")
        done, self._done = self._done, []
        return done

    def _doctype(self, name: str, system: str | None, public: str | None, inner: bool) -> None:
        if system or inner:
            raise self._failure("has a DTD, whose entities are never expanded; remove the DOCTYPE")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self._failure(f"elements are nested over {MAX_DEPTH} deep")
        if not self._record_depth:
            self._offset, self._line = self._expat.CurrentByteIndex, self._expat.CurrentLineNumber
            if tag != self._tag if self._tag else self._depth != 2:
                self._has_others |= self._depth > 1
                return
            self._first_tag = self._first_tag or tag
            if tag != self._first_tag:
                raise self._failure(
                    f"the records could be <{self._first_tag}> or <{tag}>; "
                    "set record_tag= / --record-tag"
                )
            self._record_depth, self._builder = self._depth, TreeBuilder()
            self._expat.CharacterDataHandler = self._builder.data
        self._builder.start(tag, attributes)

    def _end(self, tag: str) -> None:
        if self._record_depth:
            element = self._builder.end(tag)
            if self._depth == self._record_depth:
                self._done.append(_Record(self._line, element))
                self._record_depth, self._expat.CharacterDataHandler = 0, None
        self._depth -= 1

    def _failure(self, cause: str) -> PatternError:
        return PatternError(f"{self._file.path}, line {self._expat.CurrentLineNumber}: {cause}")


def _sift(records: list[_Record], file: File) -> tuple[list[int], pl.DataFrame, dict[int, str]]:
    """The indexes of the good records, their cells, and why each malformed record is so."""
    good: dict[int, Cells] = {}
    reasons = {}
    for index, (_, element) in enumerate(records):
        try:
            is_plain = not (len(element) or element.text)
            good[index] = element.attrib if is_plain else _cells(element)  # type: ignore[assignment]
        except PatternError as error:
            reasons[index] = str(error)
    layouts = dict.fromkeys(map(tuple, good.values()))
    names = {name: None for layout in layouts for name in layout}
    names = {name: None for name in names if not name.rpartition(".")[2].startswith(_MARKUP)}
    require_few_fields(names, file.path)
    columns = [pl.Series(n, [cells.get(n) for cells in good.values()], pl.String) for n in names]
    return list(good), frame_of(columns, len(good)), reasons


def _cells(record: Element) -> Cells:
    cells: Cells = {}
    for name, text in _values(record, ""):
        if name in cells:
            raise PatternError(
                f"has {name!r} more than once; if those are records, set record_tag= / --record-tag"
            )
        cells[name] = text
    return cells


def _values(element: Element, path: str) -> Iterator[tuple[str, str | None]]:
    prefix = path and f"{path}."
    yield from ((prefix + name, value) for name, value in element.attrib.items())
    text = (element.text or "").strip()
    if len(element) and (text or any((child.tail or "").strip() for child in element)):
        raise PatternError(f"<{element.tag}> has text beside its elements")
    if text or (path and not len(element)):
        yield path or element.tag, text or None
    for child in element:
        yield from _values(child, prefix + child.tag)
