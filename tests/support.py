"""Running pipelines in tests, and comparing what they give with an independent answer."""

import collections
import dataclasses
import decimal
import pickle
import tempfile
import typing
import uuid
from pathlib import Path

import apache_beam as beam
import polars as pl
from apache_beam.internal.cloudpickle import cloudpickle
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.transforms.window import FixedWindows, TimestampedValue

import beam_patterns as bp
from beam_patterns._core.block import Block, Columns, Objects
from beam_patterns._core.handover import Known, Unpack

IN_PROCESS = ["--runner=FnApiRunner"]
TINY = ["--patterns_block_mb=0.001", "--patterns_memory_mb=0.002"]
"""Flags for blocks of a few records, and buckets that spill."""


@dataclasses.dataclass
class Outcome:
    output: list | dict
    counters: bp.Counters


def execute(build, *flags):
    """Run `build(pipeline)`, which returns a PCollection, a tuple or dict of them, or None."""
    with tempfile.TemporaryDirectory() as folder:
        pipeline = beam.Pipeline(options=PipelineOptions([*IN_PROCESS, *flags]))
        built = build(pipeline)
        several = isinstance(built, dict | tuple)
        named = built if isinstance(built, dict) else dict(enumerate(built if several else [built]))
        for index, records in enumerate(named.values()):
            if records is not None:
                records | f"Collect {index}" >> beam.ParDo(_Collect(f"{folder}/{index}"))
        result = pipeline.run()
        result.wait_until_finish()
        outputs = {
            name: [x for f in Path(folder).glob(f"{index}-*") for x in pickle.loads(f.read_bytes())]
            for index, name in enumerate(named)
        }
    if not isinstance(built, dict):
        outputs = tuple(outputs.values()) if several else outputs[0]
    return Outcome(outputs, bp.Counters.from_result(result))


def run(build, *flags):
    """The elements of what `build(pipeline)` returns, as lists in the same shape."""
    return execute(build, *flags).output


class _Collect(beam.DoFn):
    def __init__(self, prefix):
        self.prefix = prefix

    def start_bundle(self):
        self.elements = []

    def process(self, element):
        self.elements.append(element)

    def finish_bundle(self):
        Path(f"{self.prefix}-{uuid.uuid4()}").write_bytes(cloudpickle.dumps(self.elements))


def as_objects(pipeline, records, label="Objects"):
    """A PCollection of exactly these records; `beam.Create` infers a coder that alters some."""
    return pipeline | f"{label} start" >> beam.Impulse() | label >> beam.ParDo(_Emit(list(records)))


def as_columns(pipeline, frames, label="Columns"):
    """A PCollection that arrives in blocks of columns, one for each frame, as from a file."""
    frames = [frames] if isinstance(frames, pl.DataFrame) else frames
    emit = beam.ParDo(_Emit([Columns(frame) for frame in frames])).with_output_types(Block)
    blocks = pipeline | f"{label} start" >> beam.Impulse() | f"{label} blocks" >> emit
    alike = len({tuple(frame.columns) for frame in frames}) == 1
    return blocks | label >> Unpack(known=Known(columnar=alike))


def as_timed(pipeline, records, seconds, windows=None, label="Timed"):
    """A PCollection in which each record has the timestamp `seconds(record)`."""
    timed = as_objects(pipeline, [TimestampedValue(r, seconds(r)) for r in records], label)
    return timed if windows is None else timed | f"{label} windows" >> beam.WindowInto(windows)


class _Emit(beam.DoFn):
    def __init__(self, elements):
        self.elements = elements

    def process(self, _):
        yield from self.elements


def with_time(record, timestamp=beam.DoFn.TimestampParam, window=beam.DoFn.WindowParam):
    """For `beam.Map`: the record, its timestamp in microseconds and its window's start."""
    start = getattr(window, "start", None) if hasattr(window, "_start_micros") else None
    return record, timestamp.micros, None if start is None else int(start)


def frozen(value):
    """A hashable form of a value, in which NaN equals NaN and containers keep their type."""
    if isinstance(value, float | decimal.Decimal) and value != value:
        return ("NaN",)
    if isinstance(value, dict):
        return "dict", frozenset((name, frozen(item)) for name, item in value.items())
    if isinstance(value, list | tuple | beam.Row):
        return type(value).__name__, tuple(map(frozen, value))
    if dataclasses.is_dataclass(value):
        return type(value).__name__, frozen(dataclasses.asdict(value))
    return value


def bag(records):
    """The records without their order, for comparing whole outputs."""
    return collections.Counter(map(frozen, records))


def as_cases(pipeline, cases, label="Cases", block_rows=None):
    """Many inputs in one PCollection, each in a window of its own, so one pipeline checks them all.

    A case is a list of records or a frame; a frame arrives in blocks of `block_rows` rows.
    """
    blocks = [
        TimestampedValue(block, number)
        for number, case in enumerate(cases)
        for block in _blocks_of(case, block_rows)
    ]
    emit = beam.ParDo(_Emit(blocks)).with_output_types(Block)
    return (
        pipeline
        | f"{label} start" >> beam.Impulse()
        | f"{label} blocks" >> emit
        | f"{label} windows" >> beam.WindowInto(FixedWindows(1))
        | label >> Unpack(element_type=typing.Any)
    )


def _blocks_of(case, block_rows):
    whole = Columns(case) if isinstance(case, pl.DataFrame) else Objects(list(case))
    step = block_rows or max(1, len(whole))
    return [whole.take(slice(start, start + step)) for start in range(0, max(1, len(whole)), step)]


def with_case(record, window=beam.DoFn.WindowParam):
    """For `beam.Map` after `as_cases`; `by_case` sorts the results out."""
    return int(window.start), record


def by_case(numbered, cases):
    outputs = [[] for _ in cases]
    for number, record in numbered:
        outputs[number].append(record)
    return outputs
