"""Connecting to PostgreSQL, and what its names and types stand for."""

import contextlib
from collections.abc import Iterator
from typing import Any, TypeAlias

import polars as pl

from beam_patterns.errors import PatternError
from beam_patterns.io.database import base
from beam_patterns.io.database.address import Address
from beam_patterns.io.database.base import Column

try:
    import psycopg as psycopg  # others take it from here, past this check
except ImportError:
    raise PatternError(
        "PostgreSQL needs an extra, on the workers too: pip install 'beam-patterns[postgresql]'"
    ) from None

Connection: TypeAlias = psycopg.Connection[Any]

TYPES: dict[str, pl.DataType] = {
    "boolean": pl.Boolean(),
    "smallint": pl.Int16(),
    "integer": pl.Int32(),
    "bigint": pl.Int64(),
    "real": pl.Float32(),
    "double precision": pl.Float64(),
    "bytea": pl.Binary(),
    "date": pl.Date(),
    "time without time zone": pl.Time(),
    "timestamp without time zone": pl.Datetime("us"),
    "timestamp with time zone": pl.Datetime("us", "UTC"),
}

_MAX_NAME_BYTES = 63
# Values cross as text, whose form must not follow the server's own settings.
_SETTINGS = (
    "SET DateStyle = ISO; SET TimeZone = UTC; SET IntervalStyle = iso_8601; "
    "SET extra_float_digits = 3; SET bytea_output = hex"
)


@contextlib.contextmanager
def connected(address: Address) -> Iterator[Connection]:
    """A connection that commits each statement, and is closed afterwards."""
    password = address.password() if callable(address.password) else address.password
    options: dict[str, Any] = {"connect_timeout": 30, "password": password, **address.options}
    options |= {"client_encoding": "UTF8", "autocommit": True}
    try:
        with contextlib.closing(psycopg.connect(address.place, **options)) as connection:
            connection.execute(_SETTINGS)
            yield connection
    except psycopg.Error as error:
        said = [error.diag.message_primary or str(error), error.diag.message_detail]
        raise PatternError(
            f"{address}: {' '.join('; '.join(filter(None, said)).split())}"
        ) from None


def quoted(name: str) -> str:
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise PatternError(f"PostgreSQL would cut the name {name!r} to {_MAX_NAME_BYTES} bytes")
    return base.quoted(name)


def locate(connection: Connection, table: str) -> tuple[str, str, bool]:
    """The schema and the name that `table` means, and whether it exists.

    `a.b` is `b` in the schema `a` if there is one, unless a table has that very name.
    """
    find = """SELECT nspname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
        WHERE pg_class.oid = to_regclass(%s) AND relname::text = %s"""
    if found := connection.execute(find, [base.quoted(table), table]).fetchone():
        return found[0], table, True
    schema, _, name = table.partition(".")
    is_schema = "SELECT 1 FROM pg_namespace WHERE nspname::text = %s"
    if name and connection.execute(is_schema, [schema]).fetchone():
        found = connection.execute(find, [f"{quoted(schema)}.{quoted(name)}", name]).fetchone()
        return schema, name, bool(found)
    ((schema,),) = connection.execute("SELECT coalesce(current_schema(), 'public')")
    return schema, table, False


def columns_of(connection: Connection, relation: str) -> dict[str, Column]:
    """The columns of a table or a subquery. Types that we do not know are text."""
    cursor = connection.execute(f"SELECT * FROM {relation} AS t LIMIT 0")
    result, columns = cursor.pgresult, {}
    assert result is not None
    for at, each in enumerate(cursor.description or ()):
        if each.name in columns:
            raise PatternError(f"the query has two columns named {each.name!r}; rename one with AS")
        naming = "SELECT format_type(%(oid)s::oid, NULL), format_type(%(oid)s::oid, %(detail)s)"
        ((kind, declared),) = connection.execute(
            naming, {"oid": each.type_code, "detail": result.fmod(at)}
        )
        dtype = TYPES.get(kind, pl.String())
        if kind == "numeric":
            precision, scale = each.precision or 0, each.scale or 0
            fits = scale >= 0 and max(1, scale) <= precision <= 38
            dtype = pl.Decimal(precision, scale) if fits else pl.Object()
        columns[each.name] = Column(dtype, declared)
    return columns
