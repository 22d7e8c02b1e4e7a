import contextlib
import dataclasses
import os
import sqlite3
import uuid
from pathlib import Path

import psycopg
import pytest

from tests import postgres


@dataclasses.dataclass
class Database:
    """An empty database, and a way to it that shares no code with the library."""

    url: str
    connection: object
    folder: Path | None = None

    def sql(self, statement, *rows):
        cursor = self.connection.cursor()
        if rows:
            cursor.executemany(statement if self.folder else statement.replace("?", "%s"), rows)
        else:
            cursor.execute(statement)
        return cursor.fetchall() if cursor.description else None

    def contents(self):
        """The names of its tables, and of any files beside it."""
        if not self.folder:
            listing = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
            return sorted(name for (name,) in self.sql(listing))
        tables = self.sql("SELECT name FROM sqlite_master WHERE type = 'table'")
        return sorted({*(name for (name,) in tables), *os.listdir(self.folder)} - {"test.db"})


@pytest.fixture(scope="session")
def server():
    if not postgres.PROGRAMS:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("Debian's package postgresql is not installed")
    # Settings that would spoil the text of values, if the library relied on them.
    awkward = ["DateStyle=German", "TimeZone=Asia/Kolkata", "extra_float_digits=-3"]
    with postgres.server("fsync=off", "bytea_output=escape", *awkward) as address:
        yield address


@pytest.fixture
def postgresql(server):
    schema = f"s{uuid.uuid4().hex}"
    settings = f"options=-csearch_path%3D{schema}"
    url = f"postgresql://{postgres.USER}:{postgres.PASSWORD}@{server}/postgres?{settings}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}; SET DateStyle=ISO; SET extra_float_digits=3")
        yield Database(url, connection)


@pytest.fixture
def sqlite(tmp_path):
    (folder := tmp_path / "a [folder] #1").mkdir()
    connection = sqlite3.connect(folder / "test.db", isolation_level=None)
    with contextlib.closing(connection):
        connection.execute("PRAGMA synchronous = off")
        yield Database(f"sqlite:///{folder}/test.db", connection, folder)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.getfixturevalue(request.param)
