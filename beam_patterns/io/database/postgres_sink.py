"""Writing PostgreSQL. Workers copy rows in parallel into unlogged tables beside the target."""

import io
import itertools
from collections.abc import Sequence

import polars as pl

from beam_patterns.errors import PatternError
from beam_patterns.io.database.address import Address
from beam_patterns.io.database.base import Part, Sink, digest
from beam_patterns.io.database.postgres import (
    TYPES,
    Connection,
    columns_of,
    connected,
    locate,
    quoted,
)

_ROWS_AT_ONCE = 20_000
_STAGED = """SELECT tablename FROM pg_tables
    WHERE schemaname = %s AND starts_with(tablename, %s) AND pg_has_role(tableowner, 'USAGE')"""


class PostgresSink(Sink):
    def __init__(self, address: Address, table: str, append: bool, overwrite: bool) -> None:
        with connected(address) as connection:
            self._schema, name, exists = locate(connection, table)
            self._target = self._qualified(name)
            self.existing = columns_of(connection, self._target) if exists else None
        super().__init__(address, f"{self._schema}.{name}", append, overwrite)
        self._token = f"{self.run}_open"

    def open(self) -> None:
        with connected(self.address) as connection:
            connection.execute(f"CREATE TABLE {self._qualified(self._token)} ()")

    def stage(self, part: Part, frame: pl.DataFrame) -> None:
        staging = self._qualified(self._staging(part))
        columns = [f"{name} {kind}" for name, kind in self._staged_columns(part).values()]
        rows = pl.DataFrame(_encoded(column).alias(str(at)) for at, column in enumerate(frame))
        rows = rows.select(pl.lit(part.id), pl.int_range(pl.len()).alias("row"), pl.all())
        with connected(self.address) as connection:
            with connection.transaction():
                self._take_turn(connection)
                if self.append and not self._staged_tables(connection, self._token):
                    raise self.staging_lost()
                connection.execute(
                    f"CREATE UNLOGGED TABLE IF NOT EXISTS {staging} "
                    f"(part bigint, place integer, {', '.join(columns)})"
                )
            with connection.cursor().copy(f"COPY {staging} FROM STDIN (FORMAT csv)") as copy:
                for some in rows.iter_slices(_ROWS_AT_ONCE):
                    some.write_csv(lines := io.BytesIO(), include_header=False)
                    copy.write(lines.getbuffer())

    def commit(self, parts: Sequence[Part], schema: pl.Schema, ordered: bool) -> None:
        types = {name: self._declared(name, dtype) for name, dtype in schema.items()}
        with connected(self.address) as connection, connection.transaction():
            self._take_turn(connection)
            staged = self._staged_tables(connection, self.run)
            if self.run in staged:
                return
            if not staged.issuperset(map(self._staging, parts)):
                raise self.staging_lost()
            if self.overwrite:
                connection.execute(f"DROP TABLE IF EXISTS {self._target}")
            if not self.appended_to:
                columns = [f"{quoted(name)} {kind}" for name, kind in types.items()]
                connection.execute(f"CREATE TABLE {self._target} ({', '.join(columns)})")
            in_turn = parts if ordered else sorted(parts, key=self._staging)
            for _, alike in itertools.groupby(in_turn, self._staging):
                self._move(connection, list(alike), types, ordered)
            connection.execute(f"CREATE TABLE {self._qualified(self.run)} ()")

    def remove(self, prefix: str) -> None:
        with connected(self.address) as connection, connection.transaction():
            self._take_turn(connection)
            for name in self._staged_tables(connection, prefix):
                connection.execute(f"DROP TABLE {self._qualified(name)}")

    def _move(
        self, connection: Connection, parts: list[Part], types: dict[str, str], ordered: bool
    ) -> None:
        """Insert these parts, which share a staging table, in the types that all parts need."""
        ids = f"ARRAY{[part.id for part in parts]}::bigint[]"
        rows = f"FROM {self._qualified(self._staging(parts[0]))} WHERE part = ANY({ids})"
        # An unlogged table is empty after a crash. Triggers keep INSERT's own count from telling.
        ((count,),) = connection.execute(f"SELECT count(*) {rows}")
        if count != sum(part.rows for part in parts):
            raise self.staging_lost()
        values = dict.fromkeys(types, "NULL")
        for name, (column, kind) in self._staged_columns(parts[0]).items():
            values[name] = column if kind == types[name] else f"{column}::{types[name]}"
            changed = f"SELECT {column}::text {rows} AND {values[name]}::{kind} <> {column} LIMIT 1"
            if kind != types[name] and (found := connection.execute(changed).fetchone()):
                raise PatternError(
                    f"field {name!r} needs the type {types[name]} elsewhere, which would change "
                    f"its value {found[0]}; give it one type with schema= or Select"
                )
        order = f"ORDER BY array_position({ids}, part), place" if ordered else ""
        connection.execute(
            f"INSERT INTO {self._target} ({', '.join(map(quoted, types))}) "
            f"SELECT {', '.join(values.values())} {rows} {order}"
        )

    def _take_turn(self, connection: Connection) -> None:
        """Wait for others that make, commit or remove this table's staging."""
        connection.execute("SELECT pg_advisory_xact_lock(%s)", [int(digest(self.table), 16)])

    def _staged_tables(self, connection: Connection, prefix: str) -> set[str]:
        return {name for (name,) in connection.execute(_STAGED, [self._schema, prefix])}

    def _staging(self, part: Part) -> str:
        return f"{self.run}_{digest(list(part.schema.items()))}"

    def _staged_columns(self, part: Part) -> dict[str, tuple[str, str]]:
        """For each field, its name and type in the part's staging table."""
        return {
            name: (f"c{at}", self._declared(name, dtype))
            for at, (name, dtype) in enumerate(part.schema.items())
        }

    def _declared(self, name: str, dtype: pl.DataType) -> str:
        if name in self.appended_to:
            return self.appended_to[name].declared
        if isinstance(dtype, pl.Decimal):
            return f"numeric({dtype.precision},{dtype.scale})"
        return next((kind for kind, each in TYPES.items() if each == dtype), "text")

    def _qualified(self, name: str) -> str:
        return f"{quoted(self._schema)}.{quoted(name)}"


def _encoded(column: pl.Series) -> pl.Series:
    name, column = column.name, column.alias("")  # Polars would take `*` for a pattern
    if column.dtype == pl.String and column.str.contains("\0", literal=True).any():
        raise PatternError(f"field {name!r} holds a NUL character, which PostgreSQL's text cannot")
    return r"\x" + column.bin.encode("hex") if column.dtype == pl.Binary else column
