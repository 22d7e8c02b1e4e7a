"""Reading and writing. What was written is read back without this library."""

import json
import sqlite3
from pathlib import Path

import fastavro
import polars as pl

import beam_patterns as bp
from tests.conformance.case import Case
from tests.conformance.inputs import BROKEN_ROW, ORDERS, PARTS
from tests.conformance.records import BY_TOTAL

Task, Files = bp.TaskCounters, bp.FileSystemCounters
WRITTEN = {Task.RECORDS_WRITTEN: len(ORDERS)}


def _records_in(path):
    with path.open("rb") as file:
        match path.suffix:
            case ".avro":
                return list(fastavro.reader(file))
            case ".jsonl":
                return list(map(json.loads, file))
            case ".csv":
                return pl.read_csv(file).to_dicts()
            case _:
                return pl.read_parquet(file).to_dicts()


def committed(folder, paths):
    """The files' records in order, each with its subfolder, once nothing else is in `folder`."""
    files = sorted(map(Path, paths))
    assert {path for path in folder.rglob("*") if path.is_file()} == {*files, folder / "_SUCCESS"}
    return [(file.parent.name, record) for file in files for record in _records_in(file)]


def _one_file(folder, paths):
    (file,) = (folder / "one").iterdir()
    assert paths == [str(file)]
    return _records_in(file)


def _line_and_text(reject):
    return (reject["line"], reject["record"]) if "reason" in reject else reject


def _read_table(folder):
    with sqlite3.connect(folder / "read.db") as database:
        database.execute("CREATE TABLE numbers (n)")
        database.executemany("INSERT INTO numbers VALUES (?)", zip([None, *range(100)]))
    return bp.ReadFromDatabase(folder / "read.db", "numbers", split_by="n", ranges=4)


def _written_table(folder, counts):
    assert counts == [len(ORDERS)]
    rows = sqlite3.connect(folder / "written.db").execute("SELECT user, total FROM orders")
    return [{"user": user, "total": total} for user, total in rows]


FILES = [
    Case(
        "generate",
        None,
        bp.Generate(50, {"n": bp.gen.sequence(0, 2), "one": bp.gen.choice(["only"])}),
        [{"n": n, "one": "only"} for n in range(0, 100, 2)],
    ),
    Case(
        "read a table",
        None,
        _read_table,
        [{"n": n} for n in [None, *range(100)]],
        {Task.RECORDS_READ: 101},
    ),
    Case(
        "write a table",
        "objects",
        lambda folder: bp.WriteToDatabase(folder / "written.db", "orders"),
        [{"user": order["user"], "total": order["total"]} for order in ORDERS],
        WRITTEN,
        read_back=_written_table,
    ),
    Case(
        "read json lines",
        None,
        lambda folder: bp.Read(folder / "orders-*.jsonl"),
        ORDERS,
        {Task.RECORDS_READ: len(ORDERS), Files.FILES_READ: PARTS},
    ),
    Case(
        "read csv with rejects",
        None,
        lambda folder: bp.Read(folder / "broken.csv", rejects=True),
        (ORDERS, [(len(ORDERS) + 2, BROKEN_ROW)]),
        {Task.RECORDS_REJECTED: 1},
        seen_as=_line_and_text,
    ),
    Case(
        "write one file",
        "objects",
        lambda folder: bp.Write(folder / "one" / "orders.csv"),
        ORDERS,
        WRITTEN | {Files.FILES_WRITTEN: 1},
        read_back=_one_file,
    ),
    Case(
        "write in order",
        "columns",
        lambda folder: bp.Write(f"{folder}/sorted/", order_by="total"),
        list(enumerate(("sorted", order) for order in BY_TOTAL)),
        WRITTEN,
        read_back=lambda folder, paths: enumerate(committed(folder / "sorted", paths)),
    ),
    Case(
        "write bins",
        "tuples",
        lambda folder: bp.WriteBins(folder / "bins", {"large": "total > 500"}, format="avro"),
        [("large" if order["total"] > 500 else "rest", order) for order in ORDERS],
        WRITTEN,
        read_back=lambda folder, paths: committed(folder / "bins", paths),
    ),
    Case(
        "bucket",
        "columns",
        lambda folder: bp.Bucket(folder / "buckets", "user", buckets=3),
        ORDERS,
        WRITTEN,
        read_back=lambda _, paths: pl.read_parquet(paths).to_dicts(),
    ),
    Case(
        "partition",
        "fixed",
        lambda folder: bp.PartitionBy(folder / "seconds", by="second", format="jsonl"),
        [(f"second={order['second']}", order) for order in ORDERS],
        WRITTEN,
        read_back=lambda folder, paths: committed(folder / "seconds", paths),
    ),
]
