"""The arguments that all writing patterns share, checked, and what they mean."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

import polars as pl

from beam_patterns._core.block import Block, Columns
from beam_patterns._core.handover import Known, Pack
from beam_patterns._core.limits import Limits
from beam_patterns._core.pattern import Blocks, Records
from beam_patterns._core.selectors import Selector
from beam_patterns._core.windows import unwindowed
from beam_patterns.errors import PatternError, unknown_name
from beam_patterns.io import formats
from beam_patterns.io.files import AnyPath, absolute, is_local
from beam_patterns.io.formats import Compression, Format
from beam_patterns.io.output import declared
from beam_patterns.io.output.claims import claim
from beam_patterns.io.output.destination import OneFile
from beam_patterns.io.output.folder import Folder
from beam_patterns.io.output.graph import WriteBlocks
from beam_patterns.io.output.parts import Place, Router, Staging
from beam_patterns.io.writers.base import Options, Writer

_EXTENSIONS = {None: "", Compression.GZIP: ".gz", Compression.BZ2: ".bz2", Compression.ZSTD: ".zst"}


class Target:
    """A path and how to write to it. `Write` describes the arguments."""

    def __init__(
        self,
        path: AnyPath,
        *,
        format: str | None = None,
        overwrite: bool = False,
        schema: Any = None,
        compression: str | None = None,
        codec: str | None = None,
        escape_formulas: bool = False,
        metadata: dict[str, str] | None = None,
    ) -> None:
        if not os.fspath(path):
            raise PatternError("the output path is empty")
        self.path = absolute(path)
        self.is_folder = _names_folder(self.path)
        implied = Format.PARQUET if self.is_folder else formats.format_by_extension(self.path)
        if not (chosen := format or implied):
            raise PatternError(
                f"{self.path}: the extension names none of {', '.join(formats.WRITTEN)}; "
                "set format= / --output-format, or end the path with a slash for a folder"
            )
        self._format = formats.format_named(chosen)
        self._writer: type[Writer] = self._format.writer
        self._overwrite = overwrite
        self._types = declared.types_of(schema, self._format)
        self._options = Options(
            compression=self._compression(compression),
            codec=codec,
            schema=schema if self._types is None else None,
            escape_formulas=escape_formulas,
            metadata=metadata,
        )
        if self._format in (Format.PARQUET, Format.AVRO):
            if self._options.compression:
                raise PatternError(f"{self.path}: {self._format} is compressed inside; set codec=")
        elif codec:
            raise PatternError(f"codec= is for Parquet and Avro; {self._format} has compression=")
        if escape_formulas and self._format not in (Format.CSV, Format.TSV):
            raise PatternError(f"escape_formulas= is for CSV and TSV, not {self._format}")

    @classmethod
    def folder(cls, path: AnyPath, **options: Any) -> "Target":
        """A target that holds folders, so that it cannot be one file."""
        if formats.format_by_extension(os.fspath(path)) and not _names_folder(absolute(path)):
            raise PatternError(f"{path}: names a file, but this output is a folder; end it with /")
        return cls(os.fspath(path) and os.path.join(path, ""), **options)

    def pack(self, records: Records, reads: Iterable[Selector] = ()) -> Blocks:
        """The records of all windows as blocks in the global one."""
        if not records.is_bounded:
            raise PatternError(
                f"{self.path}: output appears when the input ends, and this input is unbounded; "
                "use Beam's fileio.WriteToFiles"
            )
        return unwindowed(records | Pack(reads))

    def write(self, like: Records, route: Router, *, small_parts: bool = False) -> WriteBlocks:
        """The step that writes blocks of records like these where `route` places them.

        Set `small_parts` if it divides them so finely that parts will have to be merged.
        """
        types, options = self._types, self._options
        extension = self._format.extension + _EXTENSIONS[options.compression]
        destination = (
            Folder(self.path, self._overwrite, extension)
            if self.is_folder
            else OneFile(self.path, self._overwrite)
        )
        writer = self._writer(dataclasses.replace(options, element_type=like.element_type))
        claim(like.pipeline, destination)

        def typed_route(block: Block) -> Iterable[tuple[Place, Block]]:
            return ((place, declared.apply(types, piece)) for place, piece in route(block))

        fields: Mapping[str, Any] = types or dict.fromkeys(Known.of(like).fields or (), pl.Null)
        capacity = Limits.of(like.pipeline).memory // 2
        encoded = writer.encodes_early(small_parts or not self.is_folder)
        staging = Staging(destination, writer, encoded, capacity)
        return WriteBlocks(staging, typed_route, Columns(pl.DataFrame(schema=fields)))

    def _compression(self, name: str | None) -> Compression | None:
        named = None if self.is_folder else formats.compression_of(self.path)
        if name is None:
            return named
        chosen = formats.compression_of(f"file.{name}")
        if chosen is None:
            raise unknown_name("compression", name, [each.value for each in Compression])
        if not self.is_folder and chosen != named:
            raise PatternError(
                f"{self.path}: a file with {chosen} compression must end in {_EXTENSIONS[chosen]}"
            )
        return chosen


def _names_folder(path: str) -> bool:
    if path.endswith(("/", os.sep)) or (not is_local(path) and path.count("/") == 2):
        return True
    if is_local(path) and os.path.isdir(path):
        return formats.format_by_extension(path) is None
    return not PurePosixPath(path).suffix
