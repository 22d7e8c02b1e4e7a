"""Reading SQLite, in which any column may hold any kind of value."""

import contextlib
import operator
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from beam_patterns._core.casting import Spelling, convert
from beam_patterns._core.values import frame_size
from beam_patterns.errors import PatternError, unknown_name
from beam_patterns.io.database.address import Address
from beam_patterns.io.database.base import Column, Range, Source, quoted, subquery
from beam_patterns.io.database.sqlite import NAN, columns_of, connected, tables_of

_ROWS_AT_ONCE = 4000
_BYTES_CHECKED_AT_ONCE = 4 << 20
_STORED: dict[str, pl.DataType] = {
    "integer": pl.Int64(),
    "real": pl.Float64(),
    "text": pl.String(),
    "blob": pl.Binary(),
}
# For a column that holds several kinds.
_UNIFIERS: dict[pl.DataType, Callable[[Any], Any]] = {
    pl.Float64(): float,
    pl.String(): str,
    pl.Binary(): lambda value: value if isinstance(value, bytes) else str(value).encode(),
}


class SqliteSource(Source):
    def __init__(
        self,
        address: Address,
        table: str | None,
        query: str | None,
        parameters: Mapping[str, Any] | None,
        fields: Sequence[str] | None,
    ) -> None:
        self._address, self._parameters = address, dict(parameters or {})
        self._from = f"FROM {quoted(table) if table else subquery(str(query))} AS t"
        with connected(address) as connection:
            self._declared = self._describe(connection, table)
            names = list(fields or self._declared)
            kinds = self._kinds(connection, names)
            self._stored = {name: self._common(connection, name, kinds[name]) for name in names}
            self._mixed = {n for n in names for k in kinds[n] if _STORED[k] != self._stored[n]}
            self.columns = {name: self._column(name, kinds[name]) for name in names}
            (self.rows,) = self._select(connection, "count(*)").fetchone()
            if table is not None:
                self.size = 2 * os.path.getsize(address.place) + 16 * self.rows * len(names)
                self.key = self._natural_key(connection, table)

    def key_named(self, name: str) -> str:
        # Outside a table, a comparison may convert a bound, and so put the bounds out of order.
        return ("" if self.key else "+") + self._named(name)

    def sample(self, key: str, size: int) -> list[Any]:
        some = f"SELECT {key} AS k {self._from} WHERE {key} NOT NULL ORDER BY random() LIMIT {size}"
        with connected(self._address) as connection:
            found = connection.execute(f"SELECT k FROM ({some}) ORDER BY k", self._parameters)
            return [value for (value,) in found]

    def frames(self, part: Range, block_bytes: int) -> Iterator[pl.DataFrame]:
        return self._blocks(list(self.columns), part, block_bytes)

    def _blocks(self, names: list[str], part: Range, block_bytes: int) -> Iterator[pl.DataFrame]:
        held, size = [], 0
        for frame in self._fetch(names, part):
            held.append(frame)
            if (size := size + frame_size(frame)) >= block_bytes:
                yield pl.concat(held, rechunk=True)
                held, size = [], 0
        if held:
            yield pl.concat(held, rechunk=True)

    def _fetch(self, names: list[str], part: Range) -> Iterator[pl.DataFrame]:
        where = part.condition(":beam_patterns_low", ":beam_patterns_high")
        ends = {"beam_patterns_low": part.low, "beam_patterns_high": part.high}
        with connected(self._address) as connection:
            found = self._select(connection, ", ".join(map(self._named, names)), where, **ends)
            while rows := found.fetchmany(_ROWS_AT_ONCE):
                yield pl.DataFrame([self._series(n, at, rows) for at, n in enumerate(names)])

    def _series(self, name: str, at: int, rows: list[Any]) -> pl.Series:
        values, dtype = list(map(operator.itemgetter(at), rows)), self._stored[name]
        try:
            if name in self._mixed:
                unify = _UNIFIERS[dtype]
                values = [None if value is None else unify(value) for value in values]
            return pl.Series(name, values, dtype)
        except (TypeError, ValueError):
            raise PatternError(
                f"{self._address}: column {name!r} got a value of another type during the job"
            ) from None

    def _select(
        self, connection: sqlite3.Connection, what: str, where: str = "1", **ends: Any
    ) -> sqlite3.Cursor:
        statement = f"SELECT {what} {self._from} WHERE {where}"
        return connection.execute(statement, self._parameters | ends)

    def _named(self, name: str) -> str:
        if name not in self._declared:
            raise unknown_name("column", name, self._declared)
        return f"t.{quoted(name)}"

    def _describe(self, connection: sqlite3.Connection, table: str | None) -> dict[str, Column]:
        if table is None:
            # Only a view tells the declared types of a query. It takes no parameters, but SQLite
            # traces a statement with those written out.
            traced: list[str] = []
            connection.set_trace_callback(traced.append)
            self._select(connection, "*", "0").fetchall()
            connection.set_trace_callback(None)
            table = "beam_patterns_query"
            connection.execute(f"CREATE TEMP VIEW {table} AS {traced[0]}")
        if not (columns := columns_of(connection, table)):
            raise unknown_name("table", table, tables_of(connection))
        return columns

    def _kinds(self, connection: sqlite3.Connection, names: list[str]) -> dict[str, set[str]]:
        """The kinds of value in each column: those of the first rows, then of all that differ."""
        kinds = {name: {"null"} for name in names}
        types = {name: f"typeof({self._named(name)})" for name in names}

        def note(what: str, where: str) -> None:
            for row in self._select(connection, what + ", ".join(types.values()), where):
                for seen, kind in zip(kinds.values(), row, strict=True):
                    seen.add(kind)

        note("", f"1 LIMIT {_ROWS_AT_ONCE}")
        usual = [
            f"{types[name]} IN ({', '.join(map(repr, sorted(seen, key='null'.__eq__)))})"
            for name, seen in kinds.items()
        ]
        note("DISTINCT ", f"0 IN ({', '.join(usual)})")
        return {name: seen - {"null"} for name, seen in kinds.items()}

    def _common(self, connection: sqlite3.Connection, name: str, kinds: set[str]) -> pl.DataType:
        """The type that holds each of the column's values as SQLite stores it."""
        if "blob" in kinds:
            return pl.Binary()
        is_real = "real" in kinds or self._declared[name].dtype == pl.Float64
        if is_real and kinds - {"real"}:
            value = self._named(name)
            other = f"+{value} != '{NAN}' AND +{value} != +CAST({value} AS REAL) LIMIT 1"
            return pl.String() if self._select(connection, "1", other).fetchone() else pl.Float64()
        return _STORED[min(kinds)] if len(kinds) == 1 else pl.String()

    def _column(self, name: str, kinds: set[str]) -> Column:
        """The column in its declared type, if all its values fit that, or else as it is stored."""
        dtype, declared = self._declared[name]
        if not kinds:
            return Column(pl.Null() if dtype == pl.Object else dtype, declared)
        if dtype not in (*_STORED.values(), pl.Object) and "blob" not in kinds:
            zones = [pl.Datetime("us"), pl.Datetime("us", "UTC")]
            for each in zones if dtype == zones[0] else [dtype]:
                frames = self._blocks([name], Range(), _BYTES_CHECKED_AT_ONCE)
                if not any(convert(frame.to_series(), Spelling(each))[1] for frame in frames):
                    return Column(each, declared)
        return Column(self._stored[name], declared)

    def _natural_key(self, connection: sqlite3.Connection, table: str) -> str | None:
        """The row id, or the primary key of a table that has none. A view has neither."""
        is_table = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ? COLLATE NOCASE"
        if not connection.execute(is_table, [table]).fetchone():
            return None
        with contextlib.suppress(sqlite3.OperationalError):
            self._select(connection, "t._rowid_", "0")
            return "t._rowid_"
        first = connection.execute("SELECT name FROM pragma_table_info(?) WHERE pk = 1", [table])
        return next((self._named(name) for (name,) in first), None)
