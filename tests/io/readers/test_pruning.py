"""Skipping folders and row groups. `read` shows all rows of what was not skipped."""

import datetime
import decimal
import random

import apache_beam as beam
import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.testing.util import assert_that, equal_to

import beam_patterns as bp
from beam_patterns._core.block import Columns
from beam_patterns._core.selectors import Predicate
from beam_patterns.errors import PatternError
from tests.io.readers.support import read, saved

DAY = datetime.date(2024, 1, 31)
NAN = float("nan")


def ids(path, where, **options):
    return sorted(record["id"] for record in read(path, where=where, **options))


@pytest.fixture(scope="module")
def groups(tmp_path_factory):
    """Four row groups of two rows."""
    path = tmp_path_factory.mktemp("groups") / "a.parquet"
    table = {
        "id": pa.array(range(8), pa.int32()),
        "f": [1.0, NAN, 2.0, 3.0, NAN, NAN, None, None],
        "s": ["a", "b", "c", None, "é", "é", None, None],
        "d": [DAY + datetime.timedelta(n) for n in range(8)],
        "t": pa.array(range(8), pa.timestamp("ns", "UTC")),
        "m": [decimal.Decimal(n) / 4 for n in range(8)],
        "u": pa.array([1, 2**64 - 1, 2, 3, 4, 5, 6, 7], pa.uint64()),
        "b": [True, True, False, False, True, False, None, None],
        "n": [{"id": 100 + n} for n in range(8)],
    }
    pq.write_table(pa.table(table), path, row_group_size=2)
    return path


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("id < 2", [0]),
        ("5 < id", [3]),
        ("id IN (0, 7) OR id = 100", [0, 3]),
        ("NOT (id BETWEEN 2 AND 5)", [0, 3]),
        ("id % 7 = 0 AND id > 3", [2, 3]),
        ("f > 100", [0, 1, 2]),
        ("f < 1.5", [0, 2]),
        ("f IS NULL", [2, 3]),
        ("s <> 'é'", [0, 1]),
        ("s IS NULL AND id < 4", [1]),
        ("d >= '2024-02-06'", [3]),
        ("m = 0.75", [1]),
        ("u > 7", [0]),
        ("b", [0, 2]),
        (pl.col("t") > pl.lit(6).cast(pl.Datetime("ns", "UTC")), [3]),
        (pl.col("id").is_between(3, 4), [1, 2]),
        (pl.col("n").struct.field("id") > 106, [0, 1, 2, 3]),
        (pl.col("id").map_elements(bool, pl.Boolean), [0, 1, 2, 3]),
    ],
    ids=str,
)
def test_only_row_groups_that_can_match_are_read(groups, where, kept):
    assert ids(groups, where, fields=None, cuts=[900]) == [2 * n + k for n in kept for k in (0, 1)]


def test_a_given_type_is_not_judged_by_the_stored_one(groups):
    assert ids(groups, "id < '10'", types={"id": str}) == list("01234567")


def test_no_matching_row_is_ever_skipped(tmp_path):
    draw = random.Random(1)
    values = {"i": [None, -1, 0, 2, 3], "f": [None, NAN, -0.0, 0.1, 2.0], "s": [None, "", "a", "b"]}
    constants = {
        "i": ["0", "1", "2.5", "3"],
        "f": ["0", "0.1", "1", "2"],
        "s": ["''", "'a'", "'c'"],
    }
    frame = pl.DataFrame({name: draw.choices(each, k=120) for name, each in values.items()})
    frame = frame.with_row_index("id")
    frame.write_parquet(tmp_path / "a.parquet", row_group_size=2)

    def condition(depth):
        if depth:
            both = f"({condition(depth - 1)}) {draw.choice(['AND', 'OR'])} ({condition(0)})"
            return draw.choice(["{}", "NOT ({})"]).format(both)
        name = draw.choice(list(values))
        tests = ["< {}", ">= {}", "= {}", "<> {}", "IN ({}, {})", "NOT IN ({}, NULL)", "IS NULL"]
        tests += ["NOT BETWEEN {} AND {}", "IS DISTINCT FROM {}"]
        return f"{name} {draw.choice(tests).format(*draw.choices(constants[name], k=2))}"

    skipped = 0
    for where in (condition(number % 3) for number in range(40)):
        matching = Predicate(where, "where").keep(Columns(frame)).field("id")
        found = ids(tmp_path / "a.parquet", where)
        assert set(matching) <= set(found), where
        skipped += len(frame) - len(found)
    assert skipped > 1000


SALES = [
    {"id": 1, "zip": "02134", "day": DAY, "n": 9},
    {"id": 2, "zip": "10001", "day": DAY, "n": 10},
    {"id": 3, "zip": "a/b c=é+%", "day": None, "n": None},
    {"id": 4, "zip": "", "day": datetime.date(2023, 1, 1), "n": -1},
    {"id": 5, "zip": None, "day": DAY, "n": 9},
    {"id": 6, "zip": "NULL", "day": DAY, "n": 9},
]


@pytest.mark.parametrize("format", ["parquet", "csv", "json"])
def test_folders_of_another_program_give_their_fields_and_are_skipped(tmp_path, format):
    folder = tmp_path / "run=1"
    sales = duckdb.from_arrow(pa.Table.from_pylist(SALES))
    sales.query("t", f"COPY t TO '{folder}' (FORMAT {format}, PARTITION_BY (zip, day, n))")
    assert sorted(read(folder), key=lambda record: record["id"]) == SALES
    assert ids(folder / "*/*/*/*", "day >= '2024-01-01' AND n > 9 AND id > 0") == [2]
    assert ids(folder, "zip IS NULL OR zip = '' OR n IS NULL") == [3, 4, 5]
    assert ids(folder, pl.col("zip").str.contains("/")) == [3]
    assert read(folder, where="n = '10'", types={"n": str}, fields=["n"]) == [{"n": "10"}]
    for path in folder.rglob("*.*"):
        if "10001" not in str(path):
            path.write_bytes(b"\0 never opened")
    assert read(folder, where="zip = '10001' AND id > 0") == [SALES[1]]


@pytest.mark.parametrize("format", ["csv", "jsonl"])
def test_a_field_that_the_files_hold_has_one_type_whatever_is_skipped(tmp_path, format):
    for id, code in enumerate(["02134", "10001", "9"]):
        text = f"id,zip\n{id},{code}" if format == "csv" else f'{{"id": {id}, "zip": "{code}"}}'
        saved(tmp_path, f"zip={code}/a.{format}", text)
    assert read(tmp_path, where="zip > '2'") == [{"id": 2, "zip": "9"}]


def test_a_folder_supplies_a_field_that_only_earlier_json_files_hold(tmp_path):
    saved(tmp_path, "day=10/a.jsonl", '{"n": 1, "day": 10}')
    saved(tmp_path, "day=11/a.jsonl", '{"n": 2}')
    expected = [{"n": 1, "day": 10}, {"n": 2, "day": 11}]
    with beam.Pipeline("FnApiRunner") as p:
        assert_that(p | bp.Read(tmp_path), equal_to(expected))


def test_a_function_may_test_a_field_that_is_left_out(tmp_path):
    path = saved(tmp_path, "a.csv", "id,total\n1,50\n2,500\n")
    with beam.Pipeline("FnApiRunner") as p:
        large = p | bp.Read(path, fields=["id"], where=lambda row: row.get("total", 0) > 100)
        assert_that(large, equal_to([{"id": 2}]))


def test_stored_text_of_digits_is_compared_as_text(tmp_path):
    for code in ("9", "10"):
        pq.write_table(pa.table({"id": [code]}), saved(tmp_path, f"id={code}/a.parquet", ""))
    assert ids(tmp_path, "id > '5'") == ["9"]


def test_a_folder_that_disagrees_with_its_files_is_ignored(tmp_path):
    saved(tmp_path, "day=202401/a.csv", "id,day\n1,2024-01-31")
    saved(tmp_path, "day=202402/a.csv", "id,day\n2,2024-02-01")
    assert read(tmp_path, where="day < '2024-02-01'")[0] == {"id": 1, "day": DAY}


def test_a_file_outside_the_folders_is_read(tmp_path):
    for id, folder in enumerate(["", "k=1/", "k=2/"]):
        saved(tmp_path, f"{folder}a.csv", f"id\n{id}")
    assert read(tmp_path, where="k = 2") == [{"id": 0, "k": None}, {"id": 2, "k": 2}]


def test_a_folder_that_does_not_fit_its_given_type_is_an_error(tmp_path):
    saved(tmp_path, "k=x/a.csv", "id\n1")
    with pytest.raises(PatternError, match=r"k=x/a\.csv: field 'k' is 'x', which does not fit"):
        read(tmp_path, types={"k": int}, where="k = 1")


def test_months_with_a_leading_zero_are_numbers_and_codes_are_not(tmp_path):
    saved(tmp_path, "month=01/state=06/a.csv", "id\n1")
    saved(tmp_path, "month=10/state=36/a.csv", "id\n2")
    assert read(tmp_path, where="month = 1") == [{"id": 1, "month": 1, "state": "06"}]
    assert read(tmp_path, where="month = '01'", types={"month": str})[0]["month"] == "01"
    for path, month in zip(sorted(tmp_path.rglob("a.csv")), ["01", "10"], strict=True):
        path.write_text(f"month\n{month}")
    assert read(tmp_path, where="month = '10'") == [{"month": "10", "state": "36"}]


@pytest.mark.parametrize(
    ("name", "text", "record"),
    [
        ("part-00000-1f0c2a9e.csv", "id\n1", {"id": 1}),
        ("a.log", "up", {"line": "up"}),
        ("a.edges", "1 2", {"source": 1, "target": 2}),
    ],
)
def test_our_shards_lines_and_edges_get_a_field_only_on_request(tmp_path, name, text, record):
    for year in (2023, 2024):
        saved(tmp_path, f"year={year}/{name}", text)
    assert read(tmp_path) == [record] * 2
    assert read(tmp_path, where="year = 2024") == [record | {"year": 2024}]
    assert read(tmp_path, types={"year": str})[0] == record | {"year": "2023"}


@pytest.mark.parametrize(
    ("values", "where"),
    [
        ([1, 10, -2, None], "k NOT IN (1, 10)"),
        (["a/b", "x y+%é", "", "NA", None], "k = 'x y+%é' OR k IS NULL"),
        ([DAY, datetime.date(2023, 1, 1), None], "NOT k < '2024-01-01'"),
        ([datetime.datetime(2024, 1, 31, 1, 2, n) for n in (3, 4)], "k = '2024-01-31 01:02:03'"),
        ([True, False, None], "k IS NOT TRUE"),
    ],
)
def test_folders_of_pyarrow_and_polars(tmp_path, values, where):
    frame = pl.DataFrame({"id": range(len(values)), "k": values})
    pq.write_to_dataset(frame.to_arrow(), tmp_path / "pyarrow", ["k"])
    frame.write_parquet(tmp_path / "polars", partition_by="k")
    matching = duckdb.from_arrow(frame.to_arrow()).filter(where).fetchall()
    for folder in tmp_path.iterdir():
        assert sorted(read(folder), key=lambda record: record["id"]) == frame.to_dicts()
        assert ids(folder, where) == [id for id, _ in matching]
