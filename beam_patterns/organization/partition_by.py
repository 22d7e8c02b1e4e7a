"""The partitioning pattern."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import polars as pl

from beam_patterns._core.batching import Batch
from beam_patterns._core.block import Block
from beam_patterns._core.equality import comparable
from beam_patterns._core.exchange import ExchangeByKey
from beam_patterns._core.handover import Known
from beam_patterns._core.key import Key
from beam_patterns._core.limits import Limits
from beam_patterns._core.partitioner import Buckets, scatter
from beam_patterns._core.pattern import Pattern, Records
from beam_patterns._core.selectors import Choices, Field, Note, require_distinct
from beam_patterns.errors import PatternError
from beam_patterns.io.files import AnyPath
from beam_patterns.io.output.naming import hive_folder
from beam_patterns.io.output.parts import Place
from beam_patterns.io.output.target import Target

_FOLDER = "folder"
#: A folder with this share of a full batch gets a part of its own, so a batch has few parts.
_COMMON_SHARE = 1 / 64


class PartitionBy(Pattern):
    """Writes records into Hive-style folders, one for each key: `path/FIELD=VALUE/part-...`.

    Takes any records, and gives the paths of the written files. The records keep all their
    fields. As with `Write`, all files have one schema and the output appears whole or not at all.

    Records with a common key are written where they are, so a hot key costs nothing. The others
    are shuffled once, so that thousands of folders get about one file each. A worker has one file
    open for writing at a time.

    Args:
        path: The folder to write.
        by: The key: a field, a position, an expression, a function, or a list of those, which
            gives folders within folders.
        **options: `format`, `overwrite`, `schema`, `compression`, `codec` and `escape_formulas`,
            as for `Write`.

    Example:
        >>> import os, tempfile
        >>> sales = [{"city": "Oslo", "total": 5}, {"city": "a/b", "total": 8}, {"total": 1}]
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     with beam.Pipeline("FnApiRunner") as p:
        ...         _ = p | beam.Create(sales) | bp.PartitionBy(folder, by="city")
        ...     sorted(os.listdir(folder))
        ['_SUCCESS', 'city=Oslo', 'city=__HIVE_DEFAULT_PARTITION__', 'city=a%2Fb']

    For a few folders that conditions choose, and that may overlap, use `Bin`.
    """

    def __init__(self, path: AnyPath, by: Choices, **options: Any) -> None:
        super().__init__()
        self._key = Key.chosen(by, "by")
        if not self._key.parts:
            raise PatternError("by needs something to partition by, such as a field's name")
        require_distinct(self._key.names)
        for part in self._key.parts:
            if not isinstance(part, Field) and part.name in part.fields:
                raise PatternError(
                    f"folders named {part.name}=... would not hold that field's values; "
                    "give the expression another name with .alias()"
                )
        self._target = Target.folder(path, **options)

    def expand(self, records: Records) -> beam.PCollection[str]:
        limits, size = Limits.of(records.pipeline), Known.of(records).size
        common_bytes = limits.batch * _COMMON_SHARE
        divide = beam.FlatMap(_divide, self._key, common_bytes).with_output_types(Block, rare=Block)
        blocks = (
            self._target.pack(records, self._key.parts)
            | Batch()
            | "Name folders" >> divide.with_outputs("rare", main="common")
        )
        by_folder = Key([Note(_FOLDER)], [_FOLDER])
        gathered = blocks.rare | ExchangeByKey(by_folder, iter, size=size)
        # Input that fits a worker's memory gives most folders one part, which needs no merging.
        write = self._target.write(
            records, _route, small_parts=size is None or size > limits.memory
        )
        return (blocks.common, gathered) | write  # type: ignore[no-any-return]


def _divide(block: Block, key: Key, common_bytes: float) -> Iterator[Any]:
    """The block with each record's folder noted, in two: of common keys and of rare ones."""
    if not len(block):
        yield block
        return
    keys = key.columns(block)
    groups, first_rows = _numbered(keys)
    values = zip(*(column.gather(first_rows).to_list() for column in keys), strict=True)
    folders = ["".join(map(hive_folder, key.names, row)) for row in values]
    block = block.noting(pl.Series(_FOLDER, folders).gather(groups))
    is_rare = np.bincount(groups) * (block.nbytes / len(block)) < common_bytes
    for rare, piece in scatter(block, is_rare[groups].astype(np.uint8)):
        yield beam.pvalue.TaggedOutput("rare", piece) if rare else piece


def _numbered(keys: pl.DataFrame) -> tuple[Buckets, Buckets]:
    """For each row the number of its key, and for each number the first row that has it."""
    (table,) = comparable(keys)
    firsts = table.with_row_index().select(pl.first("index").over(table.columns)).to_series()
    is_first = firsts.to_numpy() == np.arange(len(firsts))
    return (is_first.cumsum() - 1)[firsts.to_numpy()], np.flatnonzero(is_first)


def _route(block: Block) -> Iterator[tuple[Place, Block]]:
    if not len(block):
        yield Place(), block
        return
    groups, _ = _numbered(block.note(_FOLDER).to_frame())
    for _, piece in scatter(block, groups):
        yield Place(piece.note(_FOLDER)[0]), piece
