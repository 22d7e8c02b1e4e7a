"""Connecting to a SQLite file, and what its declared types stand for."""

import contextlib
import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from beam_patterns.errors import PatternError
from beam_patterns.io.database.address import Address
from beam_patterns.io.database.base import Column

#: What a REAL column holds for NaN, which SQLite would turn into null.
NAN = "NaN"

_BUSY_SECONDS = 600
_CONVENTIONS: dict[str, pl.DataType] = {
    "BOOL": pl.Boolean(),
    "BOOLEAN": pl.Boolean(),
    "DATE": pl.Date(),
    "DATETIME": pl.Datetime("us"),
    "TIMESTAMP": pl.Datetime("us"),
    "TIMESTAMPTZ": pl.Datetime("us", "UTC"),
    "TIME": pl.Time(),
}
# SQLite's own rules, in its order.
_AFFINITIES: dict[str, pl.DataType] = {
    "INT": pl.Int64(),
    "CHAR|CLOB|TEXT": pl.String(),
    "BLOB": pl.Binary(),
    "REAL|FLOA|DOUB": pl.Float64(),
}


@contextlib.contextmanager
def connected(address: Address, mode: str = "ro") -> Iterator[sqlite3.Connection]:
    """A connection that is closed afterwards. Only the mode `rwc` creates the file."""
    if mode != "rwc" and not Path(address.place).is_file():
        raise PatternError(f"{address}: no such SQLite file")
    uri = f"{Path(address.place).as_uri()}?mode={mode}"
    try:
        connection = sqlite3.connect(uri, _BUSY_SECONDS, isolation_level=None, uri=True)
        with contextlib.closing(connection):
            yield connection
    except sqlite3.Error as error:
        raise PatternError(f"{address}: {error}") from None


def columns_of(connection: sqlite3.Connection, table: str) -> dict[str, Column]:
    """The columns of a table or view as they are declared; none if it does not exist."""
    listing = "SELECT name, upper(type) FROM pragma_table_xinfo(?) WHERE hidden != 1"
    found = connection.execute(listing, [table])
    return {name: Column(dtype_declared(declared), declared) for name, declared in found}


def tables_of(connection: sqlite3.Connection) -> list[str]:
    listing = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
    return [name for (name,) in connection.execute(listing)]


def dtype_declared(declared: str) -> pl.DataType:
    """What a declared type stands for; `pl.Object` if it does not say."""
    if digits := re.fullmatch(r"(?:DECIMAL|NUMERIC)(?:_TEXT)? *\((\d+), *(\d+)\)", declared):
        precision, scale = int(digits[1]), int(digits[2])
        if max(1, scale) <= precision <= 38:
            return pl.Decimal(precision, scale)
    stored = (dtype for words, dtype in _AFFINITIES.items() if re.search(words, declared))
    return _CONVENTIONS.get(declared) or next(stored, pl.Object())
