from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_patterns import PatternError
from beam_patterns.io.readers import parquet
from tests.io.readers.support import read, read_all, saved

RECORDS = [
    {
        "id": n,
        "price": Decimal(n) / 4,
        "day": date(2024, 1, n + 1),
        "at": datetime(2024, 1, 1, n, tzinfo=UTC),
        "tags": ["a"] * (n % 3),
        "place": {"x": n, "name": None},
        "place.x": bytes([n]),
    }
    for n in range(20)
]


def written(folder, name, **columns):
    pq.write_table(pa.table(columns), folder / name)
    return folder / name


@pytest.mark.parametrize("streamed", [False, True])
def test_any_cuts_give_each_row_once(tmp_path, monkeypatch, streamed):
    if streamed:
        monkeypatch.setattr(parquet, "MAX_GROUP_BYTES", 1)
        monkeypatch.setattr(parquet, "BLOCK_BYTES", 300)
    path = tmp_path / "a.parquet"
    pq.write_table(pa.Table.from_pylist(RECORDS), path, row_group_size=3)
    for cuts in [(), [1], range(0, 99_999, 997)]:
        assert read(path, cuts=cuts) == RECORDS
    assert read(path, fields=["place.x"]) == [{"place.x": r["place.x"]} for r in RECORDS]


def test_files_with_different_schemas_are_widened(tmp_path):
    words = pa.array(["x"]).dictionary_encode()
    written(tmp_path, "1.parquet", n=pa.array([1], pa.int8()), w=words, s=[{"a": 1}])
    written(tmp_path, "2.parquet", s=[{"b": "y", "a": 2}], n=[2**40], extra=[0.5])
    assert read(tmp_path) == [
        {"n": 1, "w": "x", "s": {"a": 1, "b": None}, "extra": None},
        {"n": 2**40, "w": None, "s": {"a": 2, "b": "y"}, "extra": 0.5},
    ]
    assert read(tmp_path, fields=["extra"]) == [{"extra": None}, {"extra": 0.5}]


def test_text_and_numbers_do_not_mix_until_a_type_is_chosen(tmp_path):
    written(tmp_path, "1.parquet", n=[1])
    written(tmp_path, "2.parquet", n=["2", "x"])
    with pytest.raises(
        PatternError, match=r"Int64 in .*1.parquet but String in .*2.parquet.*--type"
    ):
        read(tmp_path)
    assert read(tmp_path, types={"n": str}) == [{"n": "1"}, {"n": "2"}, {"n": "x"}]
    with pytest.raises(PatternError, match=r"2.parquet.*field 'n' is 'x'"):
        read(tmp_path, types={"n": int})
    records, (reject,) = read_all(tmp_path, types={"n": int}, rejects=True)
    assert records == [{"n": 1}, {"n": 2}]
    assert (reject.line, reject.record) == (2, '{"n": "x"}')


def test_widening_never_rounds(tmp_path):
    written(tmp_path, "1.parquet", n=[2**53 + 1])
    written(tmp_path, "2.parquet", n=[0.5])
    with pytest.raises(PatternError, match="9007199254740993, which does not fit Float64"):
        read(tmp_path)


@pytest.mark.parametrize("kept", [0, 4, -1, -50])
def test_a_truncated_file_fails_by_name(tmp_path, kept):
    whole = written(tmp_path, "a.parquet", n=range(99)).read_bytes()
    with pytest.raises(PatternError, match=r"cut.parquet: cannot be read as Parquet"):
        read(saved(tmp_path, "cut.parquet", whole[:kept]))


def test_small_files_of_several_schemas_and_folders_keep_their_rows(tmp_path):
    expected = []
    for n in range(12):
        columns = {"n": pa.array([n] * (n % 4), pa.int8() if n < 3 else pa.int64())}
        if n >= 6:
            columns = {"x": pa.array([str(n)] * (n % 4), pa.string()), **columns}
        if n in (9, 10):
            columns["day"] = pa.array([-1] * (n % 4), pa.int64())
        (tmp_path / f"day={10 + n}").mkdir()
        written(tmp_path / f"day={10 + n}", "a.parquet", **columns)
        day = -1 if "day" in columns else 10 + n
        expected += [{"n": n, "x": str(n) if n >= 6 else None, "day": day}] * (n % 4)
    assert read(tmp_path) == expected


def test_the_file_at_fault_among_small_ones_is_named(tmp_path):
    for name, text in {"a": "1", "b": "x", "c": "3"}.items():
        written(tmp_path, f"{name}.parquet", n=[text])
    with pytest.raises(PatternError, match=r"b\.parquet: .*'x'"):
        read(tmp_path, types={"n": int})
    whole = (tmp_path / "c.parquet").read_bytes()
    saved(tmp_path, "c.parquet", whole[:4] + bytes(20) + whole[24:])
    with pytest.raises(PatternError, match=r"c\.parquet: cannot be read as Parquet"):
        read(tmp_path)


def test_unusual_types(tmp_path):
    wide = pa.array([Decimal(1)], pa.decimal256(50, 2))
    path = written(tmp_path, "a [1].parquet", json=pa.array(["{}"], pa.json_()), wide=wide)
    with pytest.raises(PatternError, match="field 'wide' has decimals of over 38 digits"):
        read(path)
    assert read(path, fields=["json"]) == [{"json": "{}"}]
