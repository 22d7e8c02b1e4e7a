"""Writing SQLite. It has one writer at a time, so rows are staged in files beside the database."""

import itertools
import re
import shutil
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from beam_patterns.errors import PatternError
from beam_patterns.io.database.address import Address
from beam_patterns.io.database.base import Part, Sink, digest, listed, quoted
from beam_patterns.io.database.sqlite import NAN, columns_of, connected, dtype_declared, tables_of
from beam_patterns.io.output.storage import failures_named
from beam_patterns.io.writers.columns import conform

_FLOAT_DIGITS = 15
_VALUES_IN_A_STATEMENT, _VALUES_AT_ONCE = 900, 200_000


class SqliteSink(Sink):
    def __init__(self, address: Address, table: str, append: bool, overwrite: bool) -> None:
        super().__init__(address, table, append, overwrite)
        self._file, self.existing = Path(address.place), None
        self._is_new = not self._file.exists()
        if not self._is_new:
            with connected(address) as connection:
                self.existing = columns_of(connection, table) or None

    def open(self) -> None:
        with failures_named(self.address.place):
            self._folder(self.run).mkdir(0o700, parents=True, exist_ok=True)

    def stage(self, part: Part, frame: pl.DataFrame) -> None:
        if self.append and not self._folder(self.run).exists():
            raise self.staging_lost()
        self.open()
        with failures_named(self.address.place), self._path(part).open("wb") as file:
            frame.write_ipc_stream(file)

    def commit(self, parts: Sequence[Part], schema: pl.Schema, ordered: bool) -> None:
        table = quoted(self.table)
        declared = {name: _declared(dtype) for name, dtype in schema.items()}
        declared |= {name: column.declared for name, column in self.appended_to.items()}
        self._file.parent.mkdir(parents=True, exist_ok=True)
        with connected(self.address, "rwc") as connection:
            connection.execute("BEGIN IMMEDIATE")
            if self.run in tables_of(connection):
                return
            if self.overwrite:
                connection.execute(f"DROP TABLE IF EXISTS {table}")
            if not self.appended_to:
                columns = [f"{quoted(name)} {kind}" for name, kind in declared.items()]
                connection.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            for part in parts:
                if not self._path(part).exists():
                    raise self.staging_lost()
                frame = conform(pl.read_ipc_stream(self._path(part).read_bytes()), schema)
                for rows in frame.iter_slices(_VALUES_AT_ONCE // frame.width + 1):
                    values = [_values(column, declared[column.name]) for column in rows]
                    _insert(connection, f"{table} ({listed(schema)})", values)
            connection.execute(f"CREATE TABLE {self.run} (committed)")
            connection.execute("COMMIT")

    def remove(self, prefix: str) -> None:
        # The rows go first: with them and without the mark, a late attempt would commit again.
        for folder in self._file.parent.glob(f"{self._folder(prefix).name}*"):
            shutil.rmtree(folder, ignore_errors=True)
        if not self._file.exists():
            return
        with connected(self.address, "rw") as connection:
            for name in tables_of(connection):
                if name.startswith(prefix):
                    connection.execute(f"DROP TABLE IF EXISTS {quoted(name)}")
        if self._is_new and not self._file.stat().st_size:
            self._file.unlink()  # made by a commit that failed

    def _folder(self, name: str) -> Path:
        return self._file.with_name(f".staging-{digest(self._file.name)}{name}")

    def _path(self, part: Part) -> Path:
        return self._folder(self.run) / str(part.id)


def _declared(dtype: pl.DataType) -> str:
    if isinstance(dtype, pl.Decimal):
        # Unless the type's name says TEXT, SQLite stores a decimal as a float.
        as_text = "_TEXT" * (dtype.precision > _FLOAT_DIGITS)
        return f"DECIMAL{as_text}({dtype.precision},{dtype.scale})"
    if isinstance(dtype, pl.Datetime):
        return "TIMESTAMPTZ" if dtype.time_zone else "TIMESTAMP"
    if dtype.is_numeric():
        return "REAL" if dtype.is_float() else "INTEGER"
    others = {pl.Boolean: "BOOLEAN", pl.Date: "DATE", pl.Time: "TIME", pl.Binary: "BLOB"}
    return others.get(dtype.base_type(), "TEXT")


def _values(column: pl.Series, declared: str) -> list[Any]:
    """What to bind so that a column of this declared type keeps each value."""
    name, dtype = column.name, column.dtype
    column = column.alias("")  # Polars would take a name such as `*` for a pattern
    if dtype.is_float() and column.is_nan().any():
        return [NAN if value != value else value for value in column.to_list()]
    if dtype == pl.String and _makes_numbers(declared):
        numbers = column.filter(column.str.strip_chars().cast(pl.Float64, strict=False).is_finite())
        if len(numbers):
            raise PatternError(
                f"field {name!r} is the text {numbers[0]!r}, which SQLite would turn into a "
                f"number, as its column is declared as {declared} and not as TEXT"
            )
    if isinstance(dtype, pl.Datetime):
        column = column.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + "%:z" * bool(dtype.time_zone))
    elif dtype.is_temporal():
        column = column.dt.to_string("iso")
    elif dtype.is_decimal():
        column, exact = column.cast(pl.String), column
        if "TEXT" not in declared:
            column = column.cast(pl.Float64)
            if (changed := column.cast(dtype, strict=False).ne_missing(exact)).any():
                raise PatternError(
                    f"field {name!r} is {exact.filter(changed)[0]}, which SQLite would "
                    "round unless its column is declared as TEXT"
                )
    return column.to_list()


def _makes_numbers(declared: str) -> bool:
    """SQLite takes a type that it does not know, such as STRING, for NUMERIC."""
    is_meant = re.fullmatch("|ANY|(NUM|DEC).*", declared)
    return dtype_declared(declared) == pl.Object and not is_meant


def _insert(connection: sqlite3.Connection, into: str, columns: list[list[Any]]) -> None:
    """Many rows to a statement, which takes half the time of one each."""
    width, rows = len(columns), len(columns[0])
    values = itertools.chain.from_iterable(zip(*columns, strict=True))
    many = max(1, _VALUES_IN_A_STATEMENT // width)
    for size, times in [(many, rows // many), (1, rows % many)]:
        marks = ", ".join([f"({', '.join('?' * width)})"] * size)
        batches = itertools.islice(zip(*[values] * (size * width), strict=False), times)
        connection.executemany(f"INSERT INTO {into} VALUES {marks}", batches)
