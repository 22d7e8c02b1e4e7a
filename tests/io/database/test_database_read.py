import datetime
import math
from decimal import Decimal
from typing import NamedTuple

import apache_beam as beam
import pytest

import beam_patterns as bp
from beam_patterns.io.database.base import driver
from tests.support import TINY, bag, run


def plan(url, *arguments, **settings):
    """The source and its ranges, without a runner."""
    read = bp.ReadFromDatabase(url, *arguments, **settings)
    source = driver(beam.Pipeline("FnApiRunner"), read.address, "Source")(
        read.address, read.table, read._query, read._parameters, read._fields
    )
    return source, read._split(source)


def rows_by_range(source, ranges):
    return [[row for frame in source.frames(r, 500) for row in frame.rows()] for r in ranges]


def test_ranges_hold_every_row_once_whatever_the_key(database):
    database.sql("CREATE TABLE t (id integer PRIMARY KEY, skewed bigint, word text, x float8)")
    words = [None, "", "a", "B", "é", "it's", "\\", "10", "9", "%s"]
    rows = [
        (n, [None, 7, 7, 7, n * 2**50][n % 5], words[n % 10], [n / 7, math.inf, None][n % 3])
        for n in range(300)
    ]
    database.sql("INSERT INTO t VALUES (?, ?, ?, ?)", *rows)
    plans = [plan(database.url, "t", split_by=key, ranges=4) for key in (None, "skewed", "word")]
    plans.append(plan(database.url, query="SELECT * FROM t; ", split_by="x", ranges=4))
    late = [(-5, -(2**63), " ", -math.inf), (999, 2**63 - 1, "zzz", 1e300)]  # outside the sample
    database.sql("INSERT INTO t VALUES (?, ?, ?, ?)", *late)
    for source, ranges in plans:
        parts = rows_by_range(source, ranges)
        assert sum(map(bool, parts)) >= 3
        assert bag(row for part in parts for row in part) == bag(rows + late)


def test_rows_without_a_key(database):
    database.sql("CREATE TABLE t (n integer)")
    database.sql("INSERT INTO t VALUES (?)", *(rows := [(None,), (1,), (1,), (None,)] * 10))
    database.sql("CREATE VIEW v AS SELECT * FROM t")
    place = None if database.folder else "ctid"
    for source, ranges in (
        plan(database.url, "v"),
        plan(database.url, "t", split_by=place, ranges=3),
    ):
        assert bag(row for part in rows_by_range(source, ranges) for row in part) == bag(rows)
    with pytest.raises(bp.PatternError, match="ranges= needs split_by="):
        plan(database.url, "v", ranges=2)


class Town(NamedTuple):
    name: str


def test_queries_fields_and_types(database):
    database.sql("CREATE TABLE t (name text, zip text, day date)")
    hostile = "x'; DROP TABLE t; -- %s \\"
    rows = [("Oslo", "01", "2024-02-29"), (hostile, "2", "2024-03-01")]
    database.sql("INSERT INTO t VALUES (?, ?, ?)", *rows)
    mark = ":name" if database.folder else "%(name)s"
    query = f"SELECT day FROM t WHERE name = {mark} -- a comment"
    reads = [
        {"query": query, "parameters": {"name": hostile}, "split_by": "day", "ranges": 2},
        {"query": "SELECT zip FROM t WHERE name LIKE '%slo'"},
        {"table": "t", "fields": ["zip"], "types": {"zip": int}},
        {"table": "t", "output_type": Town},
        {"query": "SELECT * FROM t WHERE 1 = 0"},
    ]
    outputs = run(lambda p: tuple(p | bp.ReadFromDatabase(database.url, **r) for r in reads))
    assert list(map(bag, outputs)) == [
        bag([{"day": datetime.date(2024, 3, 1)}]),
        bag([{"zip": "01"}]),
        bag([{"zip": 1}, {"zip": 2}]),
        bag([Town("Oslo"), Town(hostile)]),
        bag([]),
    ]


def test_sqlite_gives_a_loosely_typed_column_one_type_that_keeps_its_values(sqlite):
    day, noon = datetime.date(2024, 1, 31), datetime.datetime(2024, 1, 31, 12)
    utc = noon.replace(tzinfo=datetime.UTC)
    # A declared type; the usual value and the last one; those two as they must be read.
    cases = [
        ("INTEGER", 1, 2.5, 1.0, 2.5),
        ("INTEGER", 2**53 + 1, 0.1 + 0.2, str(2**53 + 1), "0.30000000000000004"),
        ("INTEGER", 1, "", "1", ""),
        ("", None, 2**63 - 1, None, 2**63 - 1),
        ("", "02134", 7, "02134", "7"),
        ("", 0.5, "0.5", "0.5", "0.5"),
        ("TEXT", "é", b"\xff", "é".encode(), b"\xff"),
        ("REAL", 1, "NaN", 1.0, math.nan),
        ("BOOLEAN", 1, 0, True, False),
        ("BOOLEAN", 1, 2, 1, 2),
        ("date", "2024-01-31", None, day, None),
        ("DATE", "2024-01-31", "2024-02-31", "2024-01-31", "2024-02-31"),
        ("DATE", "2024-01-31", "2024-01-31 12:00", "2024-01-31", "2024-01-31 12:00"),
        ("DATETIME", "2024-01-31 12:00:00", "2024-01-31T12:00", noon, noon),
        ("DATETIME", "2024-01-31 12:00:00Z", "2024-01-31T14:00:00+02:00", utc, utc),
        ("DATETIME", 1700000000, 1, 1700000000, 1),
        ("DECIMAL(10, 2)", "19.99", 3, Decimal("19.99"), Decimal("3.00")),
        ("DECIMAL(10, 2)", 1.5, 0.125, 1.5, 0.125),
    ]
    declared, usual, last, *read = zip(*cases, strict=True)
    sqlite.sql(f"CREATE TABLE t ({', '.join(f'c{n} {kind}' for n, kind in enumerate(declared))})")
    sqlite.sql(f"INSERT INTO t VALUES ({', '.join('?' * len(cases))})", *[usual] * 4001, last)
    records = run(lambda p: p | bp.ReadFromDatabase(sqlite.url, "t", ranges=3))
    found = [tuple(record.values()) for record in records]
    assert bag(found) == bag([read[0]] * 4001 + [read[1]])
    assert {tuple(map(type, row)) for row in found} == {tuple(map(type, row)) for row in read}


def test_postgresql_types(postgresql):
    cases = {
        "'\ufeffa,\"b\"\r\n\\.\n'::text": '\ufeffa,"b"\r\n\\.\n',
        "''::varchar(3)": "",
        "NULL::text": None,
        "'NA'::text": "NA",
        "(-2^63)::bigint": -(2**63),
        "0.1::float8 + 0.2": 0.1 + 0.2,
        "'NaN'::float8": math.nan,
        "'-Infinity'::real": -math.inf,
        "1.5::numeric(5,2)": Decimal("1.50"),
        "10::numeric^50 + 0.5": Decimal(f"{10**50}.5000000000000000"),
        "'NaN'::numeric": Decimal("NaN"),
        "false": False,
        "'\\x00ff'::bytea": b"\0\xff",
        "'0001-01-02'::date": datetime.date(1, 1, 2),
        "'01:02:03.000004'::time": datetime.time(1, 2, 3, 4),
        "'2024-01-31 12:00:00.5'::timestamp": datetime.datetime(2024, 1, 31, 12, 0, 0, 500000),
        "'2024-01-31 12:00+02'::timestamptz": datetime.datetime(
            2024, 1, 31, 10, tzinfo=datetime.UTC
        ),
        "'{\"a\": 1}'::jsonb": '{"a": 1}',
        "ARRAY[1, 2]": "{1,2}",
        "'1 month'::interval": "P1M",
    }
    query = "SELECT " + ", ".join(f"{sql} AS c{n}" for n, sql in enumerate(cases))
    query += ", 1.5 AS typed"
    read = bp.ReadFromDatabase(postgresql.url, query=query, types={"typed": float})
    (record,) = run(lambda p: p | read)
    assert repr(record.pop("typed")) == "1.5"
    assert bag([tuple(record.values())]) == bag([tuple(cases.values())])
    assert list(map(type, record.values())) == list(map(type, cases.values()))


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT 'infinity'::date AS d", "field 'd' is 'infinity', which does not fit Date"),
        ("SELECT 1 / (5000 - n) AS x FROM generate_series(1, 9999) n", "division by zero"),
        ("SELECT 1 AS a, 2 AS a", "two columns named 'a'"),
        ("SELECT nextval('s')", "read-only"),
    ],
)
def test_postgresql_fails_rather_than_give_less(postgresql, query, message):
    postgresql.sql("CREATE SEQUENCE s")
    with pytest.raises(Exception, match=message):
        run(lambda p: p | bp.ReadFromDatabase(postgresql.url, query=query), *TINY)


def test_unknown_names_are_refused_as_the_pipeline_is_built(database):
    database.sql("CREATE TABLE orders (total integer)")
    for settings, message in [
        ({"table": "order"}, "unknown table 'order'; did you mean 'orders'"),
        ({"table": "orders", "fields": ["totl"]}, "unknown column 'totl'"),
        ({"table": "orders", "split_by": "totl"}, "unknown column 'totl'"),
        ({"table": "orders", "types": {"totl": int}}, "unknown column 'totl'"),
        ({"query": "SELECT nothing FROM orders"}, "nothing"),
        ({}, "either a table or a query"),
    ]:
        with pytest.raises(bp.PatternError, match=message):
            beam.Pipeline("FnApiRunner") | bp.ReadFromDatabase(database.url, **settings)


def test_a_missing_sqlite_file_is_not_created(tmp_path):
    with pytest.raises(bp.PatternError, match="no such SQLite file"):
        plan(tmp_path / "absent.db", "t")
    assert list(tmp_path.iterdir()) == []
