"""Whatever is written reads back equal, in every format that can hold it, wherever it is split."""

import datetime

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from beam_patterns._core.block import Columns
from beam_patterns.io.formats import format_of
from beam_patterns.io.writers.base import Options
from tests.io.readers.support import read
from tests.support import frozen

PLAIN = {
    "whole": (pl.Int64, st.integers(-(2**63), 2**63 - 1)),
    "text": (pl.String, st.text('a1 ,;\t"\\\r\né😀\ufeff', max_size=4) | st.just("NA")),
    "number": (pl.Float64, st.floats()),
    "flag": (pl.Boolean, st.booleans()),
    "day": (pl.Date, st.dates(datetime.date(1000, 1, 1))),
    "at": (pl.Datetime("us"), st.datetimes(datetime.datetime(1000, 1, 1))),
    "money": (pl.Decimal(38, 9), st.decimals(-(10**18), 10**18, places=9)),
}
NESTED = {"tags": (pl.List(pl.Int64), st.lists(st.integers(0, 9), max_size=2))}
BYTES = {"raw": (pl.Binary, st.binary(max_size=3))}
HOLDS = {
    "csv": PLAIN,
    "tsv": PLAIN,
    "jsonl": PLAIN | NESTED,
    "parquet": PLAIN | NESTED | BYTES,
    "avro": PLAIN | NESTED | BYTES,
}


@pytest.mark.parametrize("extension", HOLDS)
@settings(derandomize=True, deadline=None, max_examples=15, phases=[Phase.generate])
@given(data=st.data())
def test_reading_gives_equal_records(tmp_path_factory, extension, data):
    fields = HOLDS[extension]
    types = {name: dtype for name, (dtype, _) in fields.items()}
    record = st.fixed_dictionaries({name: st.none() | each for name, (_, each) in fields.items()})
    records = data.draw(st.lists(record, min_size=1, max_size=5))
    path = tmp_path_factory.getbasetemp() / f"round-trip.{extension}"
    writer = format_of(path.name).writer(Options())
    frame = writer.prepare(Columns(pl.DataFrame(records, types)))
    with path.open("wb") as stream:
        writer.write([frame], writer.unify([writer.layout(frame)]), stream)

    cuts = data.draw(st.sets(st.integers(1, path.stat().st_size), max_size=2))
    declared = None if extension in ("parquet", "avro") else types
    assert list(map(frozen, read(path, cuts=cuts, types=declared))) == list(map(frozen, records))
