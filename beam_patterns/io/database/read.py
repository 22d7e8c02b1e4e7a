"""Records from a database."""

import itertools
import math
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import polars as pl

from beam_patterns._core.block import Block, Columns
from beam_patterns._core.casting import converted, dtype_of
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.limits import Limits
from beam_patterns._core.pattern import FlatMapBlocks, Pattern, Records
from beam_patterns.counters import TaskCounters
from beam_patterns.errors import PatternError, unknown_name
from beam_patterns.io.database.address import Address, Password
from beam_patterns.io.database.base import Range, Source, digest, driver

_ROWS_IN_A_RANGE = 250_000
# Each range takes a connection, and PostgreSQL allows 100 unless it is told otherwise.
_MOST_RANGES_UNASKED, _MOST_RANGES = 32, 10_000
_SAMPLES_FOR_A_RANGE = 100


class ReadFromDatabase(Pattern):
    """Reads a table, a view or a query from SQLite or PostgreSQL.

    Gives a dict for each row. Each field has one type across all rows.

    Workers read ranges of a key in parallel, each on its own connection and a block at a time. The
    ranges come from a sample, which is taken while the pipeline is built, and they cover every key,
    null too. Rows without a key to split by are streamed by one worker.

    Args:
        url: `sqlite:///path`, the `Path` of a SQLite file, or `postgresql://user@host/database`.
        table: The table or view; in PostgreSQL, perhaps `schema.table`.
        query: A SELECT statement, in place of `table`.
        parameters: Values for the query's `:name` (SQLite) or `%(name)s` (PostgreSQL).
        fields: The only fields to give, in this order.
        types: For some fields, a Python type, a Polars dtype or the name of one.
        split_by: The column to split by, best an indexed one; by default a table's primary key, or
            SQLite's row id. A query runs once for each range.
        ranges: About how many ranges; by default one for 250,000 rows, and at most 32.
        password: The password, or a function that gives it on each worker.
        output_type: A NamedTuple or dataclass to give in place of dicts.

    Example:
        >>> import pathlib, sqlite3, tempfile
        >>> with tempfile.TemporaryDirectory() as folder, beam.Pipeline("FnApiRunner") as p:
        ...     path = pathlib.Path(folder, "shop.db")
        ...     _ = sqlite3.connect(path).execute("CREATE TABLE towns AS SELECT 'Oslo' AS name")
        ...     _ = p | bp.ReadFromDatabase(path, "towns") | beam.Map(print)
        {'name': 'Oslo'}
    """

    def __init__(
        self,
        url: str | os.PathLike[str],
        table: str | None = None,
        *,
        query: str | None = None,
        parameters: Mapping[str, Any] | None = None,
        fields: Sequence[str] | None = None,
        types: Mapping[str, Any] | None = None,
        split_by: str | None = None,
        ranges: int | None = None,
        password: Password = None,
        output_type: type | None = None,
    ) -> None:
        super().__init__()
        self.address = Address.of(url, password)
        in_url = self.address.arguments
        self.table = table or in_url.get("table") or None
        self._query = query or in_url.get("query") or None
        if (self.table is None) == (self._query is None):
            raise PatternError(
                f"{self.address}: name either a table or a query, as in ?table=t or ?query=SELECT"
            )
        if not isinstance(parameters or {}, Mapping):
            raise PatternError("parameters= takes a dict, for a query with named parameters")
        count = in_url.get("ranges") if ranges is None else str(ranges)
        if count is not None and not (count.isdecimal() and 1 <= int(count) <= _MOST_RANGES):
            raise PatternError(f"ranges= takes an integer from 1 to {_MOST_RANGES}; got {count}")
        self._ranges = None if count is None else int(count)
        self._split_by = split_by or in_url.get("split_by")
        self._parameters = parameters
        self._fields = [fields] if isinstance(fields, str) else list(dict.fromkeys(fields or ()))
        self._types = {name: dtype_of(wanted) for name, wanted in (types or {}).items()}
        self._output_type = output_type
        # The label shows these in place of the arguments, which may hold secrets.
        details = digest(
            [self._query, parameters, fields, self._types, output_type, self._split_by]
        )
        self._arguments = f"{self.address}, {self.table or 'query'}, {details[:6]}"

    def expand(self, begin: Any) -> Records:
        address = self.address
        source: Source = driver(begin.pipeline, address, "Source")(
            address, self.table, self._query, self._parameters, self._fields
        )
        for name in self._types:
            if name not in source.columns:
                raise unknown_name("column", name, source.columns)
            if source.columns[name].dtype == pl.Object:  # its text converts, and much faster
                source.columns[name] = source.columns[name]._replace(dtype=pl.String())
        schema = {name: column.dtype for name, column in source.columns.items()} | self._types
        block_bytes = Limits.of(begin.pipeline).block

        def blocks(part: Range) -> Iterator[Block]:
            remedy = "choose another with types= / --type, such as str"
            rows = 0
            for frame in source.frames(part, block_bytes):
                rows += frame.height
                columns = [converted(each, schema[each.name], address, remedy) for each in frame]
                yield Columns(pl.DataFrame(columns))
            TaskCounters.RECORDS_READ.inc(rows)
            if not rows:
                yield Columns(pl.DataFrame(schema=schema))  # later patterns still need the fields

        known = Known(source.size, list(schema), columnar=True)
        return (
            begin
            | "Ranges" >> beam.Create(self._split(source), reshuffle=False).with_output_types(Any)
            | "Spread" >> beam.Reshuffle()
            | "Read" >> FlatMapBlocks(blocks)
            | Unpack(output_type=self._output_type, known=known)
        )

    def _split(self, source: Source) -> list[Range]:
        key = source.key_named(self._split_by) if self._split_by else source.key
        if key is None and (self._ranges or 1) > 1:
            raise PatternError(f"{self.address}: ranges= needs split_by=, as the rows have no key")
        count = self._ranges or min(math.ceil(source.rows / _ROWS_IN_A_RANGE), _MOST_RANGES_UNASKED)
        if key is None or count <= 1:
            return [Range()]
        return ranges_of(key, source.sample(key, count * _SAMPLES_FOR_A_RANGE), count)


def ranges_of(key: str, sample: Sequence[Any], count: int) -> list[Range]:
    """Ranges that share a sorted sample evenly, and together hold any key just once.

    >>> [each.condition("low", "high") for each in ranges_of("k", range(9), 3)]
    ['k < high', 'k >= low AND k < high', 'k >= low', 'k IS NULL']
    """
    if not sample:
        return [Range()]
    cuts = (sample[len(sample) * at // count] for at in range(1, count))
    bounds = [None, *(bound for bound, _ in itertools.groupby(cuts)), None]
    return [*(Range(key, *ends) for ends in itertools.pairwise(bounds)), Range(key, nulls=True)]
