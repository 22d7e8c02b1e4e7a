"""What a job is, and the little that all jobs share."""

import importlib
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import apache_beam as beam

GROUPS = [
    "core",
    "objects",
    "avro",
    "formats",
    "flink",
    "joins",
    "patterns",
    "shapes",
    "kinds",
    "graphs",
    "meta",
    "database",
]


class _Library:
    """Imports beam_patterns on first use, so that no baseline pays for it."""

    def __getattr__(self, name):
        return getattr(importlib.import_module("beam_patterns"), name)


bp = _Library()


class Job:
    """One task, written once for each engine. An engine runs it if it has that attribute.

    `library`, `beam` and `dataframes` are methods from the inputs to the result; `cli` is a command
    line; `duckdb` and `spark` are queries. What DuckDB gives is the answer.
    """

    name: str
    inputs: dict  # For each table, the columns that the job needs.
    duckdb: str
    stored = {}  # The tables that stand in for some of the inputs.
    cli_output = ""  # The file that its command writes, if not shards.
    narrow = False  # Whether it gets files of just its columns, since its command keeps all.
    targets = {"beam": 10}  # How many times as fast as a peer we aim to be.
    drives = False  # Whether its methods take paths, run pipelines and return how many.
    writes = False  # Whether its result is files, even from Python objects.
    beam_ways = ("beam",)  # The methods that plain Beam could use, likely fastest first.
    compared = "FROM {}"  # Puts a result in the form in which it is compared.
    exact = True  # If not, only the properties are checked.
    properties = {}  # Queries on `output`, `answer` and the inputs that must be true.

    def files(self, data, tables=None):
        """The files of each of its inputs, or of other `tables`, which are made if need be."""
        return {
            name: data.files(self.stored.get(name, name), self.narrow and self.inputs[name])
            for name in tables or self.inputs
        }

    def ways(self, engine):
        ways = self.beam_ways if engine == "beam" else [engine]
        return [way for way in ways if getattr(self, way, None)]

    def write_library(self, result, folder):
        return result | bp.Write(f"{folder}/")

    def write_beam(self, result, folder, schema):
        return result | beam.io.WriteToParquet(
            f"{folder}/part", schema, file_name_suffix=".parquet"
        )

    def as_object(self, row):
        """A dict of the input as the element that the job takes."""
        return row

    def elements(self, result, engine):
        """The result as one PCollection, for a consumer."""
        return result

    def as_row(self, element):
        """An element that the consumer took as a dict, for the check."""
        return element

    def read_back(self, folder, engine, answer):
        """The output as an Arrow table, if the rows of its Parquet files do not tell all."""


@dataclass
class Group:
    """Jobs that run in one setting and share a table of results."""

    title: str
    jobs: list
    engines: list
    setting: str = "files"  # Or "objects" or "flink".
    share: float = 1  # Of the scale.
    targets: Callable = lambda job: job.targets
    services: Callable = nullcontext  # Given the data, a context for what the jobs talk to.
    extras: Callable = lambda data: {}  # Gives further measurements, by name.


def group_named(name):
    return importlib.import_module(f"tests.benchmarks.{name}").GROUP
