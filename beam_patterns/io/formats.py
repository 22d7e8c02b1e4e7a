"""File formats and compressions, and how a file's name tells them."""

import pkgutil
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Any

from beam_patterns.errors import PatternError, unknown_name


class Format(StrEnum):
    """A way to lay records out in a file."""

    TEXT = "text"
    CSV = "csv"
    TSV = "tsv"
    JSONL = "jsonl"
    PARQUET = "parquet"
    AVRO = "avro"
    XML = "xml"
    FIXED = "fixed"
    EDGES = "edges"

    @property
    def extension(self) -> str:
        """The usual extension, with its dot."""
        return ".txt" if self is Format.TEXT else f".{self}"

    @property
    def reader(self) -> Any:
        """The class that reads it."""
        return pkgutil.resolve_name(f"{__package__}.readers.{_CLASSES[self][0]}")

    @property
    def writer(self) -> Any:
        """The class that writes it."""
        if self not in WRITTEN:
            raise PatternError(f"{self} is read but not written; choose from {', '.join(WRITTEN)}")
        return pkgutil.resolve_name(f"{__package__}.writers.{_CLASSES[self][1]}")


# By name, so that a job imports only the parsers and encoders that it uses.
_CLASSES = {
    Format.TEXT: ("lines:TextReader", "text:TextWriter"),
    Format.CSV: ("delimited:DelimitedReader", "delimited:CsvWriter"),
    Format.TSV: ("delimited:DelimitedReader", "delimited:TsvWriter"),
    Format.JSONL: ("jsonl:JsonLinesReader", "jsonl:JsonLinesWriter"),
    Format.PARQUET: ("parquet:ParquetReader", "parquet:ParquetWriter"),
    Format.AVRO: ("avro:AvroReader", "avro:AvroWriter"),
    Format.XML: ("xml:XmlReader", None),
    Format.FIXED: ("fixed:FixedWidthReader", None),
    Format.EDGES: ("edges:EdgeListReader", None),
}
WRITTEN = [format for format, (_, writer) in _CLASSES.items() if writer]


class Compression(StrEnum):
    """A compression of a whole file. The values are Arrow's codec names."""

    GZIP = "gzip"
    BZ2 = "bz2"
    ZSTD = "zstd"


_FORMATS = {format.value: format for format in Format} | {
    "txt": Format.TEXT,
    "log": Format.TEXT,
    "tab": Format.TSV,
    "json": Format.JSONL,
    "ndjson": Format.JSONL,
    "pq": Format.PARQUET,
    "fwf": Format.FIXED,
    "e": Format.EDGES,
}
_COMPRESSIONS = {compression.value: compression for compression in Compression} | {
    "gz": Compression.GZIP,
    "zst": Compression.ZSTD,
}


def compression_of(path: str) -> Compression | None:
    """The compression that the last extension of `path` names, if any.

    >>> print(compression_of("orders.CSV.GZ"), compression_of("orders.csv"))
    gzip None
    """
    return _COMPRESSIONS.get(_extension(path))


def format_named(name: str) -> Format:
    """The format with this name or extension, in any letter case."""
    try:
        return _FORMATS[name.lower().removeprefix(".")]
    except KeyError:
        raise unknown_name("format", name, [format.value for format in Format]) from None


def format_by_extension(path: str) -> Format | None:
    """The format that the extension of `path` names, looking past that of a compression."""
    return _FORMATS.get(_extension(PurePosixPath(path).stem if compression_of(path) else path))


def format_of(path: str, name: str | None = None) -> Format:
    """The format called `name` or, without one, the format that `path`'s extension names.

    >>> print(format_of("orders.CSV.GZ"), format_of("orders.dat", "tsv"))
    csv tsv
    """
    format = format_by_extension(path) if name is None else format_named(name)
    if format is None:
        raise PatternError(
            f"{path}: the extension names no known format; "
            f"set format= / --format to one of {', '.join(Format)}"
        )
    return format


def _extension(path: str) -> str:
    return PurePosixPath(path).suffix.lower().removeprefix(".")
