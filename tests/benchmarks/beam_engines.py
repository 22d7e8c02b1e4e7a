"""Runs one job as a Beam pipeline. Its one argument is a JSON object: the arguments of `run`."""

import csv
import glob
import importlib
import json
import sys
from pathlib import Path

import apache_beam as beam
import pyarrow.parquet as pq
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import worker_handlers

from tests.benchmarks.job import bp, group_named


def run(group, job, engine, way, tables, answer, output, flags):
    # As in _core/safeguard.py, which a baseline must not import. Else its sort loses rows.
    worker_handlers.DATA_BUFFER_TIME_LIMIT_MS = 0
    group = group_named(group)
    job = next(each for each in group.jobs if each.name == job)
    method = getattr(job, way)

    if job.drives:
        Path("launches").write_text(str(method(*tables.values(), output, flags)))
        return

    def write(result):
        if engine == "beam":
            return job.write_beam(result, output, pq.read_schema(answer))
        if engine == "dataframes":
            return result.to_parquet(f"{output}/part.parquet", index=any(result.index.names))
        return job.write_library(result, output)

    if group.setting == "objects":
        from tests.benchmarks.objects import run_on_objects

        if engine == "library":
            library = importlib.import_module("beam_patterns")
            for name in library.__all__:  # imports come before the clock starts
                getattr(library, name)
        finish = write if job.writes else lambda result: job.elements(result, engine)
        pipeline = beam.Pipeline(options=PipelineOptions(flags))
        run_on_objects(pipeline, job, method, finish, tables, output)
        return

    read = {"beam": read_plain, "dataframes": read_frame}.get(engine, read_library)
    if engine == "beam" and group.setting == "flink":
        read = read_spread
    read = getattr(job, f"read_{engine}", read)
    # A list of methods is a pipeline for each, one after another.
    for part in method if isinstance(method, list) else [method]:
        with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
            write(part(*(read(pipeline, t, tables[t], job.inputs[t]) for t in job.inputs)))


def read_library(pipeline, name, files, columns):
    return pipeline | name >> bp.Read(files, fields=columns)


def read_plain(pipeline, name, files, columns):
    match Path(files).suffix:
        case ".txt" | ".jsonl":
            return pipeline | name >> beam.io.ReadFromText(files)
        case ".csv":
            lines = pipeline | name >> beam.io.ReadFromText(files, skip_header_lines=1)
            return lines | beam.BatchElements(1000, 1000) | beam.FlatMap(lambda b: csv.reader(b))
        case ".avro":
            return pipeline | name >> beam.io.ReadFromAvro(files)
        case _:
            return pipeline | name >> beam.io.ReadFromParquet(files, columns=columns)


def read_spread(pipeline, name, files, columns):
    """On Flink, ReadFromParquet leaves all files to one subtask; ReadAll deals out their ranges."""
    paths = pipeline | f"{name} files" >> beam.Create(sorted(glob.glob(files)), reshuffle=False)
    return paths | name >> beam.io.ReadAllFromParquet(desired_bundle_size=1 << 20, columns=columns)


def read_frame(pipeline, name, files, columns):
    from apache_beam.dataframe import io

    match Path(files).suffix:
        case ".txt":
            return pipeline | name >> io.read_csv(files, sep="\t", names=["line"], na_filter=False)
        case ".csv":
            return pipeline | name >> io.read_csv(files, na_filter=False)
        case _:
            return pipeline | name >> io.read_parquet(files, columns=columns)


if __name__ == "__main__":
    run(**json.loads(sys.argv[1]))
