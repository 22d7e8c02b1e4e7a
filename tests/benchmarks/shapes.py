"""Patterns on tables that are shaped unlike the sales."""

from tests.benchmarks.job import Group
from tests.benchmarks.organization import Sort
from tests.benchmarks.patterns import Collate, Distinct, Statistics, TopPerKey
from tests.benchmarks.sales import FIELDS, MORE_FIELDS


def _on(table, job, inputs=None):
    job.name = f"{job.name}-{table.replace('_', '-')}"
    job.stored, job.inputs = {"sales": table}, inputs or job.inputs
    return job


GROUP = Group(
    "Other shapes, file to file",
    [
        _on("wide", Sort(), {"sales": FIELDS + MORE_FIELDS}),
        _on("long_keys", TopPerKey()),
        _on("unique_keys", Distinct()),
        _on("hot_keys", Statistics()),
        _on("small_files", Collate()),
    ],
    engines=["cli", "library", "beam"],
)
