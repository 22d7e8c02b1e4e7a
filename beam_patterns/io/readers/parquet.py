"""Parquet. A column is fetched only when a pattern asks for it."""

import itertools
import json
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from polars.exceptions import PanicException, PolarsError

from beam_patterns._core.values import frame_of, stack
from beam_patterns.counters import FileSystemCounters
from beam_patterns.errors import PatternError
from beam_patterns.io.files import is_local, open_file
from beam_patterns.io.readers import statistics
from beam_patterns.io.readers.base import Load, Plan, Reader, Reject, Split, Survey, Unread

#: Small row groups are read together, up to this many bytes in memory.
BLOCK_BYTES = 32 << 20
#: A larger row group is streamed, with all the fields of the plan, so that memory stays bounded.
MAX_GROUP_BYTES = 512 << 20

_BYTES_PER_VALUE = 12


@dataclass
class _Groups:
    """Consecutive row groups."""

    first_row: int
    indexes: list[int] = field(default_factory=list)
    rows: int = 0
    size: int = 0


class ParquetReader(Reader):
    """Reads the row groups that fall to a split."""

    unit = "row"

    def survey(self, split: Split) -> Survey:
        with opened(split.file.path) as file:
            schema = file.schema_arrow
            wanted = self.options.fields or schema.names
            fields = {
                column.name: _dtype(column, split.file.path) if column.name in wanted else pl.Null()
                for column in schema
            }
            return Survey(fields, sum(groups.size for groups in _groups_in(split, file.metadata)))

    def read(self, split: Split, plan: Plan) -> Iterator[pl.DataFrame | Unread | Reject]:
        path = split.file.path
        with opened(path) as file:
            footer, where = file.metadata, self.options.where
            skipped = set() if where is None else statistics.ruled_out(where, file, plan)
        FileSystemCounters.ROW_GROUPS_SKIPPED.inc(sum(_is_in(split, footer, at) for at in skipped))
        plan = replace(plan, restored={})  # blocks carry the plan, and this names every file
        may_reject = self.options.types and self.options.rejects
        for groups in _groups_in(split, footer, skipped):
            if may_reject or groups.size > MAX_GROUP_BYTES:
                yield from _stream(path, footer, groups, plan)
            else:
                value_size = groups.size / max(1, groups.rows * footer.num_columns)
                yield Unread(groups.rows, _Fetch(path, footer, groups, plan), value_size)

    def fewer(self, loads: Sequence[Load]) -> Sequence[Load]:
        fewer: list[Load] = []
        for schema, run in itertools.groupby(loads, _shared_schema):
            alike: list[Any] = list(run)
            is_shared = schema is not None and len(alike) > 1
            fewer += [partial(_fetch_together, alike, schema)] if is_shared else alike
        return fewer


@contextmanager
def opened(path: str, footer: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    with nullcontext(path) if is_local(path) else open_file(path) as source:
        try:
            with pq.ParquetFile(
                source,
                metadata=footer,
                pre_buffer=False,
                buffer_size=4 << 20,
                page_checksum_verification=True,
            ) as file:
                yield file
        except (pa.ArrowException, OSError, PolarsError, PanicException) as error:
            cause = " ".join(str(error).split())
            raise PatternError(f"{path}: cannot be read as Parquet: {cause}") from error


def _dtype(column: pa.Field, path: str) -> pl.DataType:
    if "decimal256" in str(column.type):
        raise PatternError(
            f"{path}: field {column.name!r} has decimals of over 38 digits; "
            "leave it out with fields="
        )
    return _in_polars(getattr(column.type, "storage_type", column.type))


@lru_cache(maxsize=256)
def _in_polars(stored: pa.DataType) -> pl.DataType:
    dtype = pl.Series(pa.array([], stored)).dtype
    # A dictionary is a way to store text, and two files rarely share one.
    return pl.String() if dtype == pl.Categorical else dtype


def _is_in(split: Split, footer: pq.FileMetaData, index: int) -> bool:
    """Row groups are dealt out evenly over the file's bytes."""
    return bool(split.start <= index * split.file.size // footer.num_row_groups < split.stop)


def _groups_in(
    split: Split, footer: pq.FileMetaData, skipped: Container[int] = ()
) -> Iterator[_Groups]:
    """The split's share of the row groups."""
    count, row = footer.num_row_groups, 0
    held: _Groups | None = None
    for index in range(count):
        group = footer.row_group(index)
        if _is_in(split, footer, index) and index not in skipped:
            size = max(group.total_byte_size, group.num_rows * group.num_columns * _BYTES_PER_VALUE)
            if held is None or index - 1 in skipped or held.size + size > BLOCK_BYTES:
                if held:
                    yield held
                held = _Groups(first_row=row)
            held.indexes.append(index)
            held.rows += group.num_rows
            held.size += size
        row += group.num_rows
    if held:
        yield held


@dataclass(frozen=True)
class _Fetch:
    """The load of some row groups of one file."""

    path: str
    footer: pq.FileMetaData
    groups: _Groups
    plan: Plan

    def __call__(self, names: Sequence[str]) -> pl.DataFrame:
        groups = self.groups
        with opened(self.path, self.footer) as file:
            stored = [name for name in file.schema_arrow.names if name in names]
            # Polars is twice as fast, but cannot fetch ranges through Beam's file systems.
            if is_local(self.path) and stored:
                scan = _scan([self.path], file.schema_arrow, stored)
                frame = scan.slice(groups.first_row, groups.rows).collect()
            else:
                frame = pl.DataFrame(
                    file.read_row_groups(groups.indexes, stored, use_threads=False)
                )
        return self.plan.only(names).conform(frame_of(frame.get_columns(), groups.rows), self.path)


def _shared_schema(load: Load) -> pa.Schema | None:
    """That of a whole local file, which can be scanned with others that have the same."""
    if (
        isinstance(load, _Fetch)
        and load.groups.rows == load.footer.num_rows
        and is_local(load.path)
    ):
        return load.footer.schema.to_arrow_schema()
    return None


def _fetch_together(
    fetches: Sequence[_Fetch], schema: pa.Schema, names: Sequence[str]
) -> pl.DataFrame:
    """One scan of many small files is seven times as fast as a scan of each."""
    paths, rows = [each.path for each in fetches], sum(each.groups.rows for each in fetches)
    stored = [name for name in schema.names if name in names]
    try:
        columns = _scan(paths, schema, stored).collect().get_columns() if stored else []
        return fetches[0].plan.only(names).conform(frame_of(columns, rows), paths[0])
    except (PatternError, OSError, PolarsError, PanicException):
        return stack([fetch(names) for fetch in fetches])  # which names the file at fault


def _scan(paths: list[str], schema: pa.Schema, stored: Sequence[str]) -> pl.LazyFrame:
    places = list(map(schema.get_field_index, stored))
    return pl.scan_parquet(paths, glob=False, hive_partitioning=False).select(pl.nth(places))


def _stream(
    path: str, footer: pq.FileMetaData, groups: _Groups, plan: Plan
) -> Iterator[pl.DataFrame | Reject]:
    row = groups.first_row + 1
    batch_rows = max(1, groups.rows * BLOCK_BYTES // max(groups.size, BLOCK_BYTES))
    with opened(path, footer) as file:
        names = plan.schema.names()
        for batch in file.iter_batches(batch_rows, groups.indexes, names, is_local(path)):
            stored = frame_of(pl.DataFrame(batch).get_columns(), batch.num_rows)
            frame, reasons = plan.sift(stored)
            for index, reason in sorted(reasons.items()):
                record = json.dumps(stored.row(index, named=True), ensure_ascii=False, default=str)
                yield Reject(path, row + index, reason, record)
            yield frame
            row += batch.num_rows
