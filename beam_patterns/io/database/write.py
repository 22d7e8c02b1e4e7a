"""Records to a database."""

import os
from collections.abc import Iterable
from typing import Any

import apache_beam as beam
import polars as pl
from apache_beam.pvalue import AsIter, AsSingleton

from beam_patterns._core.audit import audits
from beam_patterns._core.batching import Batch
from beam_patterns._core.block import Block, Columns
from beam_patterns._core.handover import Known, Pack
from beam_patterns._core.ordering import Order, Ordering
from beam_patterns._core.pattern import Pattern, Records, transforms_in
from beam_patterns._core.sorting import SortBlocks, place_of
from beam_patterns._core.windows import unwindowed
from beam_patterns.counters import TaskCounters
from beam_patterns.errors import PatternError
from beam_patterns.io.database.address import Address, Password
from beam_patterns.io.database.base import Part, Sink, driver, quoted, sinks
from beam_patterns.io.database.columns import storable
from beam_patterns.io.database.read import ReadFromDatabase
from beam_patterns.io.formats import Format
from beam_patterns.io.output import declared
from beam_patterns.io.writers.columns import common_schema


class WriteToDatabase(Pattern):
    """Writes a table of SQLite or PostgreSQL, whole or not at all.

    Takes any records, of all windows together, and gives one element: the number of rows written.
    Each record becomes one row, whatever is retried. A value that its column would change fails
    the job, naming its field. Lists and nested records become JSON text.

    Workers stage batches in parallel, and one worker then moves them into the table in a single
    transaction. Only `order_by` shuffles.

    Args:
        url: `sqlite:///path`, the `Path` of a SQLite file, or `postgresql://user@host/database`.
        table: The table, which is created if need be; in PostgreSQL, perhaps `schema.table`.
        append: Whether to add to a table that exists. Columns that no record has take defaults.
        overwrite: Whether to drop a table that exists, with its indexes, and make it anew.
        schema: Every field in order, with a Python type, a Polars dtype or the name of one. By
            default it follows the records.
        order_by: The order in which to insert the rows, as for `TotalOrderSort`.
        password: The password, or a function that gives it on each worker.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "shop.db")
        ...     show([{"town": "Oslo"}, {"town": "Rome"}], bp.WriteToDatabase(path, "towns"))
        2
    """

    def __init__(
        self,
        url: str | os.PathLike[str],
        table: str | None = None,
        *,
        append: bool = False,
        overwrite: bool = False,
        schema: Any = None,
        order_by: Ordering | None = None,
        password: Password = None,
    ) -> None:
        super().__init__()
        self._address = Address.of(url, password)
        self._table = table or self._address.arguments.get("table", "")
        if not self._table or self._address.arguments.keys() - {"table"}:
            raise PatternError(f"{self._address}: name just a table to write, as in ?table=orders")
        if append and overwrite:
            raise PatternError("give either append=True / --append or overwrite=True / --overwrite")
        self._append, self._overwrite = append, overwrite
        self._types = declared.types_of(schema, Format.PARQUET)
        self._order = None if order_by is None else Order.chosen(order_by, "order_by")
        # The label shows these in place of the arguments, which may hold secrets.
        self._arguments = f"{self._address}, {self._table}"

    def expand(self, records: Records) -> beam.PCollection[int]:
        pipeline, known = records.pipeline, Known.of(records)
        order, types = self._order, self._types
        sink = self._claim(records)
        blank = Columns(pl.DataFrame(schema=types or dict.fromkeys(known.fields or (), pl.Null)))
        fields = storable(blank, sink, sink.appended_to).schema

        blocks = unwindowed(records | Pack(() if order is None else order.reads))
        blocks |= Batch() if order is None else SortBlocks(order, size=known.size)
        stage = beam.Map(lambda block: _stage(sink, block, types, order is not None))
        parts = blocks | "Stage" >> stage.with_output_types(Any)

        start = pipeline | "Start" >> beam.Impulse()
        rows = start | "Commit" >> beam.Map(
            lambda _, staged, *checks: commit(sink, staged, fields, order is not None),
            *map(AsIter, [parts, *audits(pipeline)]),
        )
        if self._append:
            sink.open()
        audits(pipeline).append(rows)  # later outputs commit only if this one has
        # A step of its own, so that a repeated commit still finds the mark of the first.
        return start | "Tidy" >> beam.Map(_tidy, sink, AsSingleton(rows)).with_output_types(int)  # type: ignore[no-any-return]

    def _claim(self, records: Records) -> Sink:
        """Refuse, before the job runs, to change what may not be changed."""
        pipeline, address, table = records.pipeline, self._address, self._table
        if not records.is_bounded:
            raise PatternError(
                f"{address}: rows appear when the input ends, and this input is unbounded"
            )
        quoted(table)
        sink: Sink = driver(pipeline, address, "Sink")(
            address, table, self._append, self._overwrite
        )
        if sink.existing is not None and not (self._append or self._overwrite):
            raise PatternError(
                f"{sink}: already exists; add to it with append=True / --append, "
                "or replace it with overwrite=True / --overwrite"
            )
        spelled = str.lower if address.is_sqlite else str  # as the database tells tables apart
        written = {
            spelled(each.table) for each in sinks(pipeline) if each.address.place == address.place
        }
        if spelled(sink.table) in written:
            raise PatternError(f"{sink}: this job already writes there; flatten the records first")
        read = {
            spelled(each.table or "")
            for each in transforms_in(pipeline)
            if isinstance(each, ReadFromDatabase) and each.address.place == address.place
        }
        if self._overwrite and read & {spelled(table), spelled(sink.table)}:
            raise PatternError(f"{sink}: is this job's input, so it will not be replaced")
        sinks(pipeline).append(sink)
        return sink


def _stage(sink: Sink, block: Block, types: pl.Schema | None, ordered: bool) -> Part:
    frame = storable(declared.apply(types, block), sink, sink.appended_to)
    part = Part(frame.schema, frame.height, place_of(block) if ordered else 0)
    if part.rows:
        sink.stage(part, frame)
    return part


def commit(sink: Sink, staged: Iterable[Part], fields: pl.Schema, ordered: bool) -> int:
    """Put the parts in the table, with one type for each field, and count their rows."""
    parts = sorted(staged, key=lambda part: part.position)
    schemas = {tuple(part.schema.items()): part.schema for part in parts if part.schema}
    schema = common_schema(list(schemas.values()) or [fields])
    if not (schema or sink.appended_to):
        raise PatternError(f"{sink}: there are no records to take its columns from; set schema=")
    sink.commit([part for part in parts if part.rows], schema, ordered)
    rows = sum(part.rows for part in parts)
    TaskCounters.RECORDS_WRITTEN.inc(rows)
    return rows


def _tidy(_: bytes, sink: Sink, rows: int) -> int:
    # Other jobs may rightly be appending. After any other write, their staging is of no use.
    sink.remove(sink.run if sink.append else sink.earlier_runs)
    return rows
