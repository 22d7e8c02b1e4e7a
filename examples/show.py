"""The names that the manual's examples use. For a prompt with them: python -i examples/show.py"""

import contextlib
import io
from typing import Any

import apache_beam as beam
import polars as pl

import beam_patterns as bp

__all__ = ["beam", "bp", "pl", "show"]


def show(source, transform, limit=None):
    """Print, sorted, what a transform makes of a list, a path or a tuple of those."""
    with contextlib.redirect_stdout(io.StringIO()) as printed, beam.Pipeline("FnApiRunner") as p:
        if isinstance(source, tuple):
            result = tuple(_records(p, side, at) for at, side in enumerate(source)) | transform
        else:
            result = _records(p, source, 0) | transform
        for at, (prefix, output) in enumerate(_outputs(result)):
            output | f"Print {at}" >> beam.Map(_print, f"{at:03} {prefix}")
    lines = [line.partition(" ")[2] for line in sorted(printed.getvalue().splitlines())]
    for line in lines[:limit]:
        print(line)
    if limit is not None and len(lines) > limit:
        print(f"and {len(lines) - limit} more")


def _records(pipeline, source, at):
    if isinstance(source, str):
        return pipeline | f"Read {at}" >> bp.Read(source)
    # beam.Create would infer a coder, which alters some records.
    emit = beam.FlatMap(lambda _: source).with_output_types(Any)
    return pipeline | f"Start {at}" >> beam.Impulse() | f"List {at}" >> emit


def _outputs(result):
    if isinstance(result, dict):
        return [(f"{name}: ", output) for name, output in result.items()]
    return [("", output) for output in (result if isinstance(result, tuple) else [result])]


def _print(record, prefix):
    print(f"{prefix}{record!r}")
