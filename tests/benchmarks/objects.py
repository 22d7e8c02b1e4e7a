"""Patterns on PCollections of Python dicts, net of the source.

Each worker builds all the dicts first. The clock covers building the pipeline, and then runs from
when the last worker has its dicts until the consumer has its last element.
"""

import atexit
import gc
import glob
import os
import time
from pathlib import Path

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks import core, joins, patterns
from tests.benchmarks.job import Group
from tests.benchmarks.sales import Pattern

_SLICES = 16
_loaded = []


def run_on_objects(pipeline, job, method, finish, tables, output):
    sources = tuple((tables[name], tuple(columns)) for name, columns in job.inputs.items())
    start = time.time()
    inputs = [
        pipeline
        | f"{name} slices" >> beam.Create(range(_SLICES))
        | name >> beam.FlatMap(_slice, sources, position, output, job)
        for position, name in enumerate(job.inputs)
    ]
    finish(method(*inputs)) | beam.ParDo(_Consume(job, output))
    building = time.time() - start
    pipeline.run().wait_until_finish()
    ready, done = (_last_stamp(output, event) for event in ("ready", "done"))
    Path(output).with_name("net_seconds").write_text(str(building + done - ready))


def _stamp(output, event):
    Path(output).with_name(f"{event}-{os.getpid()}").write_text(str(time.time()))


def _last_stamp(output, event):
    return max(float(path.read_text()) for path in Path(output).parent.glob(f"{event}-*"))


def _load(sources, output, job):
    for files, columns in sources:
        table = pq.read_table(sorted(glob.glob(files)), columns=list(columns))
        fields = [
            (f.name, "double" if pa.types.is_decimal(f.type) else f.type) for f in table.schema
        ]
        _loaded.append(list(map(job.as_object, table.cast(pa.schema(fields)).to_pylist())))
    gc.freeze()
    _stamp(output, "ready")


def _slice(index, sources, position, output, job):
    if not _loaded:
        _load(sources, output, job)
    rows = _loaded[position]
    return rows[index * len(rows) // _SLICES : (index + 1) * len(rows) // _SLICES]


class _Consume(beam.DoFn):
    """Takes elements one by one, and saves them for the check when its process ends."""

    def __init__(self, job, output):
        self._job, self._output = job, output

    def setup(self):
        self._kept = []
        atexit.register(self._save)

    def process(self, element):
        self._kept.append(element)

    def finish_bundle(self):
        _stamp(self._output, "done")

    def _save(self):
        if self._kept and not self._job.writes:
            table = pa.Table.from_pylist(list(map(self._job.as_row, self._kept)))
            pq.write_table(table, f"{self._output}/{os.getpid()}-{id(self)}.parquet")


GROUP = Group(
    "Python dicts, net of the source",
    [
        core.Summarize(),
        joins.Shape("join", "uniform", "accounts"),
        core.ReduceSideJoin(),
        *patterns.GROUP.jobs,
    ],
    engines=["library", "beam"],
    setting="objects",
    share=0.2,
    targets=lambda job: {"beam": 1 / 1.1 if isinstance(job, Pattern) else 3},
)
