"""Times every pattern on many shapes of input in one warm process, to find the slow corners."""

import argparse
import dataclasses
import functools
import gc
import importlib
import sys
import tempfile
import time
import types
from operator import itemgetter
from pathlib import Path

import apache_beam as beam
import numpy as np
import polars as pl

import beam_patterns as bp
from tests.benchmarks.report import table

SHAPES = ["plain", "wide", "long-keys", "unique-keys", "hot-keys", "small-files"]
KINDS = ["dicts", "dataclasses", "callables", "timestamped", "windowed"]
_WINDOWS = 50


def _joining(strategy, **arguments):
    return lambda rows, key, owners: (rows, owners()) | strategy(on=key, **arguments)


def _alone(make):
    return lambda rows, key, owners: rows | make(key)


def _bloom(rows, key, owners):
    return rows | bp.FilterByBloom(key, owners() | bp.BuildBloomFilter(key))


def _summary(aggregate):
    return _alone(lambda key: bp.Summarize(key, value=aggregate("amount")))


PATTERNS = {
    "WordCount": _alone(lambda _: bp.WordCount(field="note")),
    "mean": _summary(bp.agg.mean),
    "median": _summary(bp.agg.median),
    "count_distinct": _summary(bp.agg.count_distinct),
    "approx_count_distinct": _summary(bp.agg.approx_count_distinct),
    "InvertedIndex": _alone(lambda key: bp.InvertedIndex(key, "note")),
    "Collate": _alone(lambda key: bp.Collate(key, "amount")),
    "Filter": _alone(lambda _: bp.Filter("amount < 0.1")),
    "Grep": _alone(lambda _: bp.Grep("w1[0-9] ", "note")),
    "Sample": _alone(lambda key: bp.Sample(n=2, per=key)),
    "FilterByBloom": _bloom,
    "TopN": _alone(lambda key: bp.TopN(3, "amount", per=key)),
    "Distinct": _alone(bp.Distinct),
    "Nest": lambda rows, key, owners: (owners(), rows) | bp.Nest(on=key, field="rows"),
    "Bin": lambda rows, *_: (rows | bp.Bin({"low": "amount < 0.1"}))["low"],
    "TotalOrderSort": _alone(bp.TotalOrderSort),
    "Shuffle": _alone(lambda _: bp.Shuffle()),
    "Join": _joining(bp.Join),
    "ReduceSideJoin": _joining(bp.ReduceSideJoin),
}
_ORDERS = {"TotalOrderSort": "key", "Shuffle": bp.RandomOrder()}  # as files, these are a Write


@functools.lru_cache(maxsize=1)
def _tables(shape, count):
    """Rows, with a hundred to a key unless the shape says otherwise, and an owner for each key."""
    random = np.random.default_rng(0)
    keys = random.integers(0, count * 10 if shape == "unique-keys" else count // 100, count)
    if shape == "hot-keys":
        keys = np.where(random.random(count) < 0.9, keys % 3, keys)
    words = [pl.Series(random.zipf(1.3, count) % 5000) for _ in range(3)]
    rows = pl.DataFrame({"key": keys, "id": np.arange(count), "amount": random.random(count)})
    rows = rows.with_columns(note=pl.format("w{} w{} w{}", *words))
    if shape == "long-keys":
        rows = rows.with_columns(
            key=pl.format("https://example.com/" + "folder/" * 12 + "{}", "key")
        )
    if shape == "wide":
        more = [pl.col("amount") + n if n % 2 else pl.format(f"{n}-{{}}", "id") for n in range(36)]
        rows = rows.with_columns(**{f"field_{n}": column for n, column in enumerate(more)})
    owners = rows.select(pl.col("key").unique(maintain_order=True)).with_row_index("owner")
    return {"rows": rows, "owners": owners}


def _write_files(shape, count, folder):
    for name, frame in _tables(shape, count).items():
        parts = min(count, 3000) if (shape, name) == ("small-files", "rows") else 8
        (folder / name).mkdir()
        for number, part in enumerate(frame.iter_slices(-(-len(frame) // parts))):
            part.write_parquet(folder / name / f"{number}.parquet")


@dataclasses.dataclass
class Row:
    key: int
    id: int
    amount: float
    note: str


_objects = types.SimpleNamespace()  # Beam would infer a type from every record of a dict


def _make_objects(kind, count):
    rows, owners = (frame.to_dicts() for frame in _tables("plain", count).values())
    if kind == "dataclasses":
        rows = [Row(**row) for row in rows]
    if kind in ("timestamped", "windowed"):
        rows, owners = (
            [beam.window.TimestampedValue(r, r["key"] % _WINDOWS + n / count) for n, r in numbered]
            for numbered in (enumerate(rows), enumerate(owners))
        )
    vars(_objects).update(rows=rows, owners=owners)
    gc.freeze()


def _read(pipeline, case, folder, name):
    if case in SHAPES:
        return pipeline | name >> bp.Read(f"{folder}/{name}/")
    records = pipeline | f"Start {name}" >> beam.Impulse() | name >> beam.FlatMap(_stored, name)
    if case == "windowed":
        records |= f"Window {name}" >> beam.WindowInto(beam.window.FixedWindows(1))
    return records


def _stored(_, name):
    return getattr(_objects, name)


def seconds(name, case, folder):
    """From files to files, or from objects to a consumer of elements."""
    start = time.perf_counter()
    with beam.Pipeline("FnApiRunner") as pipeline:
        read = functools.partial(_read, pipeline, case, folder)
        order, result = _ORDERS.get(name) if case in SHAPES else None, read("rows")
        if name in PATTERNS and not order:
            key = itemgetter("key") if case == "callables" else "key"
            result = PATTERNS[name](result, key, lambda: read("owners"))
        if case in SHAPES:
            result | bp.Write(f"{folder}/output/", order_by=order, overwrite=True)
        else:
            result | beam.Filter(lambda _: False)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.sweep", description=__doc__)
    parser.add_argument("--rows", type=int, default=600_000)
    parser.add_argument("--patterns", nargs="+", choices=PATTERNS, default=list(PATTERNS))
    parser.add_argument("--cases", nargs="+", choices=SHAPES + KINDS, default=SHAPES + KINDS)
    options = parser.parse_args()
    times = {name: [] for name in ["No pattern", *options.patterns]}
    for case in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            if case in SHAPES:
                _write_files(case, options.rows, Path(folder))
            else:
                _make_objects(case, options.rows)
            seconds("No pattern", case, folder)  # to warm up
            for name, row in times.items():
                row.append(f"{seconds(name, case, folder):.2f}")
                print(f"{name} on {case}: {row[-1]} s", file=sys.stderr)
            vars(_objects).clear()
    print(table(["Seconds", *options.cases], [[name, *row] for name, row in times.items()]))


if __name__ == "__main__":
    # Beam would pickle the globals of __main__, and so every record, into each pipeline.
    importlib.import_module(__spec__.name).main()
