import json
from decimal import Decimal

import polars as pl
import pytest

from beam_patterns.errors import PatternError
from beam_patterns.io.readers import framing
from tests.io.readers.support import read, read_all, saved, small_chunks

RECORDS = [{"id": n, "text": 'é"],\n{\\', "tags": [{"a": n}]} for n in range(9)]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 200)


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(RECORDS, ensure_ascii=False),
        "\ufeff\n" + json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
        "\n".join(json.dumps(record, indent=1) for record in RECORDS),
        "\n".join(map(json.dumps, RECORDS)),
        f"[]{json.dumps(RECORDS[:2])}\n{json.dumps(RECORDS[2:])}",
    ],
    ids=["array", "pretty array", "pretty objects", "lines", "arrays"],
)
@pytest.mark.parametrize("size", [1, 61, 9999])
def test_every_layout_gives_the_same_records(tmp_path, text, size):
    with small_chunks(size):
        assert read(saved(tmp_path, "a.json", text), cuts=[100]) == RECORDS


def test_an_item_that_is_no_record_is_rejected_with_its_line(tmp_path):
    path = saved(tmp_path, "a.json", '[\n{"a": 1},\n7,\n{"a":\n"x"}]')
    records, rejects = read_all(path, types={"a": int}, rejects=True)
    assert records == [{"a": 1}]
    assert [(reject.line, reject.record) for reject in rejects] == [(3, "7"), (4, '{"a": "x"}')]


@pytest.mark.parametrize(
    "rest", ["", ",", ', {"a', ",]", ' {"a": 2}]', "] x", ', {"a": "' + "x" * 999]
)
def test_a_damaged_array_fails_by_name_and_line(tmp_path, rest):
    with small_chunks(50), pytest.raises(PatternError, match=r"a\.json, line 2: "):
        read_all(saved(tmp_path, "a.json", '[\n{"a": 1}' + rest), rejects=True)


def test_decimals_keep_every_digit(tmp_path):
    exact = "12345678901234567.123456789"
    text = f'{{"a": {exact}, "b": [{exact}, 1]}}\n{{"a": 1e-2}}\n{{"a": "3"}}\n{{"a": 4}}\n'
    path = saved(tmp_path, "a.jsonl", text + '{"a": 0.10000000000000000001}')
    types = {"a": "decimal", "b": pl.List(pl.Decimal(38, 9))}
    records, rejects = read_all(path, types=types, rejects=True)
    assert records == [
        {"a": Decimal(exact), "b": [Decimal(exact), 1]},
        *({"a": Decimal(value), "b": None} for value in ("0.01", "3", "4")),
    ]
    assert [reject.line for reject in rejects] == [5]
