"""Records to files."""

from typing import Any

import apache_beam as beam

from beam_patterns._core.handover import Known
from beam_patterns._core.ordering import Order, Ordering
from beam_patterns._core.pattern import Pattern, Records
from beam_patterns._core.sorting import SortBlocks, place_of
from beam_patterns.io.files import AnyPath
from beam_patterns.io.output.parts import Place
from beam_patterns.io.output.target import Target


class Write(Pattern):
    """Writes text, CSV, TSV, JSON Lines, Parquet or Avro, local or on `gs://`, whole or not at all.

    Takes any records, of all windows together, and gives the paths of the written files. All
    files have one schema. A value that the format cannot hold fails the job, naming its field.

    Only `order_by` shuffles. A worker holds one shard's records at a time. Workers write a
    folder's shards in parallel; one file is put together by one worker.

    Args:
        path: A file such as `top.csv` or `top.jsonl.gz`, or a folder such as `top/`, which gets
            shards and then `_SUCCESS`.
        format: `text`, `csv`, `tsv`, `jsonl`, `parquet` or `avro`; by default the extension's, and
            Parquet in a folder.
        overwrite: Whether to replace the file, or a folder that `Write` wrote.
        schema: Every field in order, with a Python type, a Polars dtype or the name of one. For
            Avro, also an Avro schema or a record type. By default it follows the records.
        order_by: The order of the records, such as `["city", "total:desc"]`, as for
            `TotalOrderSort`. A folder's shards follow each other in the order of their names.
        compression: `gzip`, `bz2` or `zstd`, for a folder of text, CSV, TSV or JSON Lines.
        codec: The compression inside Parquet or Avro files.
        escape_formulas: Whether to put `'` before CSV text that a spreadsheet would run.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "towns.csv")
        ...     with beam.Pipeline("FnApiRunner") as p:
        ...         _ = p | beam.Create([{"town": "Oslo", "people": 7}]) | bp.Write(path)
        ...     print(path.read_text(), end="")
        town,people
        Oslo,7

    For a folder for each value of a field, use `PartitionBy`.
    """

    def __init__(
        self,
        path: AnyPath,
        *,
        format: str | None = None,
        overwrite: bool = False,
        schema: Any = None,
        order_by: Ordering | None = None,
        compression: str | None = None,
        codec: str | None = None,
        escape_formulas: bool = False,
    ) -> None:
        super().__init__()
        self._order = None if order_by is None else Order.chosen(order_by, "order_by")
        self._target = Target(
            path,
            format=format,
            overwrite=overwrite,
            schema=schema,
            compression=compression,
            codec=codec,
            escape_formulas=escape_formulas,
        )

    def expand(self, records: Records) -> beam.PCollection[str]:
        target, order = self._target, self._order
        if order is None:
            blocks = target.pack(records)
            write = target.write(records, lambda block: [(Place(), block)])
        else:
            sort = SortBlocks(order, size=Known.of(records).size)
            blocks = target.pack(records, order.reads) | sort
            write = target.write(
                records, lambda block: [(Place(position=place_of(block)), block)], small_parts=True
            )
        return blocks | write  # type: ignore[no-any-return]
