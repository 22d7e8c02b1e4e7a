"""Times every pattern on many shapes of input in one warm process, to find the slow corners."""

import argparse
import contextlib
import functools
import importlib
import shutil
import statistics
import sys
import tempfile
import time
import types
from operator import itemgetter
from pathlib import Path

import apache_beam as beam
import pyarrow.parquet as pq

import beam_patterns as bp
from beam_patterns.pipelines import cli
from tests.benchmarks import sweep_inputs
from tests.benchmarks.measure import ROOT
from tests.benchmarks.report import Results, replace_between, table
from tests.benchmarks.sweep_inputs import KINDS, SHAPES
from tests.benchmarks.sweep_jobs import JOBS, Given

SIZES = [1_000, 600_000, 6_000_000]
_OTHER_ANSWERS = ["unique-keys", "hot-keys"]  # than those of the plain table
_ACROSS_KEYS = ("WordCount", "InvertedIndex", "CartesianProduct")  # so windows change them too

_consumed = types.SimpleNamespace(records=0)


def _consume(_):
    _consumed.records += 1
    return ()


def _through_library(job, case, folder):
    """From files to files, or from objects to a consumer of elements."""
    with beam.Pipeline("FnApiRunner") as pipeline:
        read = functools.partial(sweep_inputs.read, pipeline, case, folder)
        key = itemgetter("key") if case == "callables" else "key"
        result = job.library(Given(pipeline, read, key, folder, case in SHAPES))
        if isinstance(result, dict):
            for name, records in result.items():
                records | name >> beam.FlatMap(_consume)
        elif result is not None:
            result | (bp.Write(f"{folder}/output/") if case in SHAPES else beam.FlatMap(_consume))


def _through_commands(job, case, folder):
    *earlier, last = map(str.split, job.commands.split(";"))
    with contextlib.chdir(folder):
        for words in [*earlier, last if last[0] == "count" else [*last, "-o", "output/"]]:
            if cli.main([*words, "--quiet"]):
                raise RuntimeError(f"beam-patterns {' '.join(words)} failed")


def _engines(job, case):
    if case in KINDS:
        return {"library": _through_library} if job.takes_objects else {}
    return {"library": _through_library} | ({"cli": _through_commands} if job.commands else {})


def measure(engine, job, case, folder):
    """The seconds, and the number of records that came out."""
    _consumed.records, start = 0, time.perf_counter()
    engine(job, case, folder)
    seconds = time.perf_counter() - start
    written = sum(pq.read_metadata(f).num_rows for f in Path(folder).glob("output/**/*.parquet"))
    for made in ("output", "scratch"):
        shutil.rmtree(Path(folder, made), ignore_errors=True)
    return {"seconds": seconds, "records": written + _consumed.records}


def sweep(rows, names, cases, results):
    for case in cases:
        with tempfile.TemporaryDirectory() as folder:
            sweep_inputs.prepare(case, rows, folder)
            for name in names:
                for label, engine in _engines(JOBS[name], case).items():
                    run = measure(engine, JOBS[name], case, folder)
                    results.record(f"{name}/{case}", label, run)
                    print(f"{name} on {case}, {label}: {run['seconds']:.2f} s", file=sys.stderr)


def disagreements(results):
    """The patterns that gave different numbers of records for forms of the same input."""
    for name, job in JOBS.items():
        others = _OTHER_ANSWERS + ["windowed"] * (name in _ACROSS_KEYS)
        alike = [case for case in SHAPES + KINDS if case not in others]
        for cases in [alike, *([case] for case in others)]:
            runs = [run for case in cases for run in _runs(results, name, case)]
            if len({run["records"] for run in runs}) > 1 and not job.is_random:
                yield f"{name} on {', '.join(cases)}: {[run['records'] for run in runs]}"


def _runs(results, name, case):
    return results.jobs.get(f"{name}/{case}", {}).values()


def _cell(runs):
    return " / ".join(f"{run['seconds']:.1f}" for run in runs)


def _times(results):
    rows = [
        [name, *(_cell(_runs(results, name, case)) for case in SHAPES + KINDS)] for name in JOBS
    ]
    return table(["Seconds", *SHAPES, *KINDS], rows)


def _spread(results, case):
    times = [run["seconds"] for name in JOBS for run in _runs(results, name, case)]
    return f"{statistics.median(times):.2f} ({max(times):.2f})" if times else ""


def markdown(cache):
    sizes = {rows: _results(cache, rows) for rows in SIZES}
    spreads = [
        [f"{rows:,} rows", *(_spread(results, case) for case in SHAPES + KINDS)]
        for rows, results in sizes.items()
    ]
    summary = table(["Median seconds (slowest)", *SHAPES, *KINDS], spreads)
    largest = _times(sizes[SIZES[-1]])
    return f"{summary}\n\nAt {SIZES[-1]:,} rows, as library / command:\n\n{largest}"


def _results(cache, rows):
    return Results(cache / f"sweep-{rows}.json")


def main():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.sweep", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="*", type=int, default=SIZES, help="none only reports the results so far")
    add("--patterns", nargs="+", choices=JOBS, default=list(JOBS))
    add("--cases", nargs="+", choices=SHAPES + KINDS, default=SHAPES + KINDS)
    add("--docs", action="store_true", help="also write the tables into docs/benchmarks.md")
    add("--cache", type=Path, default=ROOT / ".cache/benchmarks", help="for the results")
    options, failures = parser.parse_args(), []
    options.cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:  # loads what the first job would wait for
        sweep_inputs.prepare("plain", SIZES[0], folder)
        for engine in (_through_library, _through_commands):
            measure(engine, JOBS["Join"], "plain", folder)
    for rows in options.rows:
        sweep(rows, options.patterns, options.cases, _results(options.cache, rows))
    for rows in options.rows or SIZES:
        results = _results(options.cache, rows)
        print(f"{rows:,} rows\n\n{_times(results)}\n")
        failures += disagreements(results)
    if options.docs:
        replace_between(ROOT / "docs/benchmarks.md", "sweep", markdown(options.cache))
    if failures:
        sys.exit("\n".join(["The numbers of records differ:", *failures]))


if __name__ == "__main__":
    # Beam would pickle the globals of __main__, and so a copy of the count, into each pipeline.
    importlib.import_module(__spec__.name).main()
