"""Reading PostgreSQL: the server copies rows out as CSV, and Polars parses them."""

import contextlib
import decimal
import selectors
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from beam_patterns._core.values import objects
from beam_patterns.errors import unknown_name
from beam_patterns.io.database.address import Address
from beam_patterns.io.database.base import Range, Source, subquery
from beam_patterns.io.database.postgres import (
    Connection,
    columns_of,
    connected,
    locate,
    psycopg,
    quoted,
)

_TABLES = "SELECT table_name FROM information_schema.tables WHERE table_schema = %s"
_FIRST_OF_KEY = """SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid
    WHERE indrelid = %s::regclass AND indisprimary AND attnum = indkey[0]"""
_OWN_BYTES = """SELECT pg_table_size(oid) FROM pg_class
    WHERE oid = %s::regclass AND relkind IN ('r', 'm') AND NOT relhassubclass"""
_ROWS_TO_SAMPLE_FROM = 100_000


class PostgresSource(Source):
    def __init__(
        self,
        address: Address,
        table: str | None,
        query: str | None,
        parameters: Mapping[str, Any] | None,
        fields: Sequence[str] | None,
    ) -> None:
        self._address = address
        with self._reading() as connection:
            if table is None:
                # COPY takes no parameters, so the driver binds them on this side.
                bound = psycopg.ClientCursor(connection).mogrify(str(query), parameters or None)
                self._from = subquery(bound)
            else:
                schema, name, exists = locate(connection, table)
                if not exists:
                    others = connection.execute(_TABLES, [schema])
                    raise unknown_name("table", table, [other for (other,) in others])
                self._from = f"{quoted(schema)}.{quoted(name)}"
            self._all = columns_of(connection, self._from)
            for name in set(fields or ()) - set(self._all):
                raise unknown_name("column", name, self._all)
            self.columns = {name: self._all[name] for name in fields or self._all}
            (((plan,),),) = connection.execute(f"EXPLAIN (FORMAT JSON) SELECT FROM {self._from} t")
            self.rows = int(plan["Plan"]["Plan Rows"])
            if table is not None:
                for (name,) in connection.execute(_FIRST_OF_KEY, [self._from]):
                    self.key = self.key_named(name)
                for (size,) in connection.execute(_OWN_BYTES, [self._from]):
                    self.size = 4 * size  # long values are compressed

    def key_named(self, name: str) -> str:
        if name not in self._all and name != "ctid":
            raise unknown_name("column", name, self._all)
        return f"t.{quoted(name)}"

    def sample(self, key: str, size: int) -> list[Any]:
        percent = min(100, 100 * _ROWS_TO_SAMPLE_FROM / max(1, self.rows))
        pages = "" if self.size is None else f"TABLESAMPLE SYSTEM ({percent})"
        some = f"SELECT {key} AS k FROM {self._from} t {pages} WHERE {key} IS NOT NULL"
        with self._reading() as connection:
            keys = f"SELECT k::text FROM ({some} ORDER BY random() LIMIT {size}) s ORDER BY s.k"
            return [text for (text,) in connection.execute(keys)]

    def frames(self, part: Range, block_bytes: int) -> Iterator[pl.DataFrame]:
        # The 0 keeps a lone null from being a blank line, and a first value from passing for a BOM.
        what = ", ".join(["0", *map(self.key_named, self.columns)])
        dtypes = [pl.Int8(), *(column.dtype for column in self.columns.values())]
        schema = {
            str(at): dtype if dtype.is_integer() or dtype.is_float() else pl.String()
            for at, dtype in enumerate(dtypes)
        }
        with self._reading() as connection:
            ends = [psycopg.sql.quote(end, connection) for end in (part.low, part.high)]
            rows = f"SELECT {what} FROM {self._from} t WHERE {part.condition(*ends)}"
            for lines in _copied(connection, f"COPY ({rows}) TO STDOUT (FORMAT csv)", block_bytes):
                _, *parsed = pl.read_csv(lines, has_header=False, schema=schema)
                yield pl.DataFrame(
                    _decoded(values, column.dtype).alias(name)
                    for values, (name, column) in zip(parsed, self.columns.items(), strict=True)
                )

    @contextlib.contextmanager
    def _reading(self) -> Iterator[Connection]:
        with connected(self._address) as connection:
            connection.execute("BEGIN READ ONLY")
            yield connection


def _copied(connection: Connection, statement: str, size: int) -> Iterator[bytes]:
    """Whole rows, about `size` bytes at a time. `Cursor.copy` is several times slower."""
    libpq, lines = connection.pgconn, bytearray()

    def wait() -> None:
        with selectors.DefaultSelector() as waiting:
            waiting.register(libpq.socket, selectors.EVENT_READ)
            waiting.select()
        libpq.consume_input()

    def expect(status: psycopg.pq.ExecStatus) -> None:
        while libpq.is_busy():
            wait()
        result = libpq.get_result()
        assert result is not None
        if result.status != status:
            raise psycopg.errors.error_from_result(result)

    libpq.send_query(statement.encode())
    expect(psycopg.pq.ExecStatus.COPY_OUT)
    while (row := libpq.get_copy_data(1))[0] >= 0:
        if not row[0]:
            wait()
        lines += row[1]
        if len(lines) >= size:
            yield bytes(lines)
            lines.clear()
    expect(psycopg.pq.ExecStatus.COMMAND_OK)  # a failure part of the way also ends the rows
    if lines:
        yield bytes(lines)


def _decoded(texts: pl.Series, dtype: pl.DataType) -> pl.Series:
    if dtype == pl.Boolean:
        return texts == "t"
    if dtype == pl.Binary:
        return texts.str.slice(len(r"\x")).str.decode("hex")
    if dtype == pl.Object:
        return objects([text and decimal.Decimal(text) for text in texts.to_list()])
    return texts
