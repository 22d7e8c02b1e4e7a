"""Tables that wait between steps: as bytes that pass through the shuffle, or as files."""

import dataclasses
import functools
import io
import uuid
from typing import Any

import polars as pl

from beam_patterns.errors import PatternError
from beam_patterns.io.output import storage


@dataclasses.dataclass(frozen=True)
class Shelved:
    """A table in Arrow IPC, or the path of one. It is decoded only in a step that needs it."""

    content: bytes | str

    @classmethod
    def of(cls, table: pl.DataFrame, folder: str | None = None) -> "Shelved":
        buffer = io.BytesIO()
        table.write_ipc(buffer, compression="lz4")
        if folder is None:
            return cls(buffer.getvalue())
        path = f"{folder}/{uuid.uuid4().hex}.arrow"  # a retry must not write over a file in use
        with storage.failures_named(path), storage.create(path) as file:
            file.write(buffer.getbuffer())
        return cls(path)

    @functools.cached_property
    def table(self) -> pl.DataFrame:
        if isinstance(self.content, bytes):
            return pl.read_ipc(self.content).rechunk()
        try:
            return Shelved(storage.read(self.content)).table
        except (pl.exceptions.PolarsError, OSError):
            raise PatternError(
                f"{self.content}: is damaged; delete the work folder to start again"
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelved, (self.content,)
