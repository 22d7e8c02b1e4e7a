"""A command's input, for a pipeline that a driver makes."""

from typing import Any

import apache_beam as beam


class Source(beam.PTransform[Any, Any]):
    """Reads records, and writes their rejects in the same pipeline."""

    def __init__(
        self, read: beam.PTransform[Any, Any], write_rejects: beam.PTransform[Any, Any]
    ) -> None:
        super().__init__()
        self._read = read
        self._write_rejects = write_rejects

    def expand(self, begin: Any) -> Any:
        records, rejects = begin | "Read" >> self._read
        rejects | "Write rejects" >> self._write_rejects
        return records
