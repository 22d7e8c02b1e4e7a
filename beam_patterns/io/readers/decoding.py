"""Opening a file of text, whatever its compression and encoding."""

import codecs
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa

from beam_patterns.errors import PatternError
from beam_patterns.io.files import File, open_file
from beam_patterns.io.formats import compression_of
from beam_patterns.io.readers.base import Reader, Split

#: What is above the first record must end within this many bytes.
HEAD_BYTES = 1 << 20

#: Text is about this many times larger once parsed, and compressed text this many times more.
_GROWTH, _COMPRESSION = 2, 5
_UTF8 = ("utf-8", "utf-8-sig")


class DecodingReader(Reader):
    """A reader that sees every file as UTF-8."""

    #: A file and its encoding, which is asked for many times in a row.
    _last_seen: tuple[File | None, str] = None, ""

    def can_split(self, file: File) -> bool:
        return self._can_seek(file)

    def _can_seek(self, file: File) -> bool:
        return not compression_of(file.path) and self.is_utf8(file)

    def is_utf8(self, file: File) -> bool:
        """Whether `open` leaves the text of `file` as it is."""
        return self._encoding(file) in _UTF8

    def _encoding(self, file: File) -> str:
        """The one that was named, or else the kind of Unicode that the first bytes show."""
        if (named := codecs.lookup(self.options.encoding).name) not in _UTF8:
            return named
        if self._last_seen[0] != file:
            with _unpacked(file) as stream:
                self._last_seen = file, json.detect_encoding(stream.read(4))
        return self._last_seen[1]

    def size_in_memory(self, split: Split) -> int:
        packed = _COMPRESSION if compression_of(split.file.path) else 1
        return (split.stop - split.start) * packed * _GROWTH

    @contextmanager
    def open(self, file: File) -> Iterator[BinaryIO]:
        """The content of `file` as UTF-8, which is seekable if the file can be split."""
        with _unpacked(file) as stream:
            try:
                if not self.is_utf8(file):
                    source = pa.PythonFile(stream, "r")
                    stream = pa.transcoding_input_stream(source, self._encoding(file), "utf-8")
                yield stream
            except UnicodeError as error:
                raise self.undecodable(file) from error

    def undecodable(self, file: File) -> PatternError:
        """The error for bytes that are not text in the chosen encoding."""
        return PatternError(
            f"{file.path}: is not {self._encoding(file).removesuffix('-sig')} text; "
            "set encoding= / --encoding to what it was saved as, such as cp1252 or utf-16"
        )

    def head(self, file: File, size: int = HEAD_BYTES) -> bytes:
        """The first bytes of `file`."""
        with self.open(file) as stream:
            return stream.read(size)


@contextmanager
def _unpacked(file: File) -> Iterator[BinaryIO]:
    with open_file(file.path) as stream:
        try:
            if compression := compression_of(file.path):
                stream = pa.CompressedInputStream(pa.PythonFile(stream, "r"), compression.value)
            yield stream
        except OSError as error:
            raise PatternError(f"{file.path}: is truncated or damaged: {error}") from error
