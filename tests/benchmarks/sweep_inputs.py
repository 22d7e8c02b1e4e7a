"""One seeded table, in the many shapes of file and kinds of object that the sweep tries."""

import dataclasses
import functools
import gc
import types
from pathlib import Path

import apache_beam as beam
import numpy as np
import polars as pl
from apache_beam.transforms import window
from apache_beam.utils import windowed_value

import beam_patterns as bp

SHAPES = ["plain", "wide", "long-keys", "unique-keys", "hot-keys", "small-files"]
KINDS = ["dicts", "dataclasses", "callables", "timestamped", "windowed"]
_WINDOWS = 50

_objects = types.SimpleNamespace()  # Beam would infer a type from every record of a dict


@dataclasses.dataclass
class Row:
    key: int
    id: int
    kind: int
    amount: float
    note: str


def prepare(case, count, folder):
    """Write the case's files, or make its objects."""
    vars(_objects).clear()
    if case in SHAPES:
        _write_files(case, count, Path(folder))
    else:
        _make_objects(case, count)


def read(pipeline, case, folder, name):
    if case in SHAPES:
        return pipeline | name >> bp.Read(f"{folder}/{name}/")
    start = pipeline | f"Start {name}" >> beam.Impulse()
    if case == "windowed":
        start |= f"Window {name}" >> beam.WindowInto(window.FixedWindows(1))
    return start | name >> beam.FlatMap(_stored, name)


def _stored(_, name):
    return getattr(_objects, name)


def _tables(shape, count):
    """Rows, with a hundred to a key unless the shape says otherwise, and an owner for each key."""
    random = np.random.default_rng(0)
    keys = random.integers(0, count * 10 if shape == "unique-keys" else count // 100, count)
    if shape == "hot-keys":
        keys = np.where(random.random(count) < 0.9, keys % 3, keys)
    words = [pl.Series(random.zipf(1.3, count) % 5000) for _ in range(3)]
    ids = np.arange(count)
    rows = pl.DataFrame({"key": keys, "id": ids, "kind": ids % 7, "amount": random.random(count)})
    rows = rows.with_columns(note=pl.format("w{} w{} w{}", *words))
    if shape == "long-keys":
        url = "https://example.com/" + "folder/" * 12 + "{}"
        rows = rows.with_columns(key=pl.format(url, "key"))
    if shape == "wide":
        more = [pl.col("amount") + n if n % 2 else pl.format(f"{n}-{{}}", "id") for n in range(35)]
        rows = rows.with_columns(**{f"field_{n}": column for n, column in enumerate(more)})
    owners = rows.select(pl.col("key").unique(maintain_order=True)).with_row_index("owner")
    return {"rows": rows, "owners": owners, "few": owners.head(2)}


def _write_files(shape, count, folder):
    for name, frame in _tables(shape, count).items():
        parts = min(count, 3000) if (shape, name) == ("small-files", "rows") else 8
        (folder / name).mkdir()
        for number, part in enumerate(frame.iter_slices(-(-len(frame) // parts))):
            part.write_parquet(folder / name / f"{number}.parquet")


def _make_objects(kind, count):
    gc.disable()
    for name, frame in _tables("plain", count).items():
        records = frame.to_dicts()
        if kind == "dataclasses" and name == "rows":
            records = [Row(**record) for record in records]
        if kind in ("timestamped", "windowed"):
            records = [_timed(record, number, kind) for number, record in enumerate(records)]
        setattr(_objects, name, records)
    gc.freeze()
    gc.enable()


def _timed(record, number, kind):
    """As it would be after `WindowInto`, which takes longer than most patterns."""
    second = record["key"] % _WINDOWS
    timestamp = second * 10**6 + number % 10**6
    return windowed_value.create(record, timestamp, _windows(kind, second))


@functools.cache
def _windows(kind, second):
    is_windowed = kind == "windowed"
    return (window.IntervalWindow(second, second + 1) if is_windowed else window.GlobalWindow(),)
