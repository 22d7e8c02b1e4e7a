"""Reading and writing tables, beside DoFns that take one row at a time."""

import contextlib
import os
import sqlite3
import tempfile

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq

from tests import postgres
from tests.benchmarks.job import Group, Job, bp

FIELDS = ["id", "order_id", "supplier", "mode", "price", "comment"]
COLUMNS = "id bigint, order_id bigint, supplier bigint, mode text, price float8, comment text"
RANGES, BATCH = 8, 1000


def url_of(kind):
    return os.environ[f"BENCHMARK_{kind.upper()}"]


def connect(kind):
    if kind == "sqlite":
        return sqlite3.connect(url_of(kind).removeprefix("sqlite:///"), timeout=900)
    import psycopg

    return psycopg.connect(url_of(kind))


def execute(kind, *statements):
    """The rows of the last statement, after a commit."""
    with contextlib.closing(connect(kind)) as connection, connection:
        *_, last = map(connection.execute, statements)
        return last.description and last.fetchall()


@contextlib.contextmanager
def databases(data):
    """A SQLite file and a PostgreSQL server with its default settings, each with the sales."""
    import duckdb
    import polars as pl

    with tempfile.TemporaryDirectory(dir=data.cache) as folder, postgres.server() as address:
        login = f"{postgres.USER}:{postgres.PASSWORD}"
        os.environ["BENCHMARK_SQLITE"] = f"sqlite:///{folder}/sales.db"
        os.environ["BENCHMARK_POSTGRESQL"] = f"postgresql://{login}@{address}/postgres"
        sales = duckdb.read_parquet(data.files("sales")).order("id")
        for kind, key in [("sqlite", "id integer"), ("postgresql", "id bigint")]:
            execute(kind, f"CREATE TABLE sales ({key} PRIMARY KEY, {COLUMNS.partition(',')[2]})")
        with contextlib.closing(connect("sqlite")) as connection, connection:
            connection.executemany("INSERT INTO sales VALUES (?, ?, ?, ?, ?, ?)", sales.fetchall())
        with connect("postgresql") as connection:
            with connection.cursor().copy("COPY sales FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(pl.read_parquet(data.files("sales")).sort("id").write_csv())
            connection.commit()
            connection.autocommit = True
            connection.execute("VACUUM ANALYZE")  # or else it runs beside the first job
        yield


class _Copy(Job):
    inputs = {"sales": FIELDS}
    duckdb = "FROM sales"
    targets = {}

    def __init__(self, kind):
        self.kind, self.name = kind, f"{self.verb}-{kind}"

    def library(self, sales):
        return sales

    beam = library


class Read(_Copy):
    """A table to Parquet. Plain Beam reads even ranges of the primary key in parallel."""

    verb = "read"

    def read_library(self, pipeline, *_):
        return pipeline | bp.ReadFromDatabase(url_of(self.kind), "sales")

    def read_beam(self, pipeline, *_):
        ((last,),) = execute(self.kind, "SELECT max(id) FROM sales")
        step = last // RANGES + 1
        ranges = [(self.kind, low, low + step) for low in range(0, last + 1, step)]
        return pipeline | beam.Create(ranges) | beam.FlatMapTuple(_rows)


def _rows(kind, low, high):
    with contextlib.closing(connect(kind)) as connection:
        found = connection.execute(f"SELECT * FROM sales WHERE id >= {low} AND id < {high}")
        while rows := found.fetchmany(BATCH):
            for a, b, c, d, e, f in rows:
                yield {"id": a, "order_id": b, "supplier": c, "mode": d, "price": e, "comment": f}


class Write(_Copy):
    """Parquet to a new table. Plain Beam does not guard against retries or a failed job."""

    verb = "write"

    def write_library(self, result, folder):
        result | bp.WriteToDatabase(url_of(self.kind), "copied", overwrite=True)

    def write_beam(self, result, folder, schema):
        execute(self.kind, "DROP TABLE IF EXISTS copied", f"CREATE TABLE copied ({COLUMNS})")
        result | beam.ParDo(_Insert(self.kind))

    def read_back(self, folder, engine, answer):
        rows = execute(self.kind, f"SELECT {', '.join(FIELDS)} FROM copied")
        execute(self.kind, "DROP TABLE copied")  # so that no engine passes on another's rows
        return pa.Table.from_struct_array(pa.array(rows, pa.struct(pq.read_schema(answer))))


class _Insert(beam.DoFn):
    """Sends rows a thousand at a time, which beats one by one, and commits each bundle."""

    def __init__(self, kind):
        self.kind = kind

    def start_bundle(self):
        self.connection, self.rows = connect(self.kind), []

    def process(self, row):
        self.rows.append(tuple(row.values()))
        if len(self.rows) == BATCH:
            self._send()

    def finish_bundle(self):
        self._send()
        self.connection.commit()
        self.connection.close()

    def _send(self):
        marks = ", ".join(["?" if self.kind == "sqlite" else "%s"] * len(FIELDS))
        self.connection.cursor().executemany(f"INSERT INTO copied VALUES ({marks})", self.rows)
        self.rows = []


GROUP = Group(
    "Databases",
    [job(kind) for kind in ("sqlite", "postgresql") for job in (Read, Write)],
    engines=["library", "beam"],
    share=0.2,
    services=databases,
)
