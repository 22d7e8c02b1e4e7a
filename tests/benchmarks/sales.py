"""What the jobs on the table of sales share."""

import itertools
from operator import itemgetter

import apache_beam as beam

from tests.benchmarks.job import Job

FIELDS = ["id", "supplier", "mode", "price"]
MORE_FIELDS = [f"field_{n}" for n in range(26)]  # of the wide table
SALES = f"SELECT {', '.join(FIELDS)} FROM sales"
MAP_ONLY = {"beam": 5}
FROM_THE_INPUT = {
    "each row is one of the input's, taken once": f"""SELECT count(*) = 0
        FROM (SELECT {", ".join(FIELDS)} FROM output EXCEPT ALL {SALES})"""
}


class Pattern(Job):
    inputs = {"sales": FIELDS}
    narrow = True


class _Gather(beam.CombineFn):
    """A key's values as a list. It shuffles a few long lists, so it beats GroupByKey."""

    def create_accumulator(self):
        return []

    def add_input(self, values, value):
        values.append(value)
        return values

    def merge_accumulators(self, accumulators):
        return list(itertools.chain.from_iterable(accumulators))

    def extract_output(self, values):
        return values


def gathered(pairs):
    return pairs | beam.CombinePerKey(_Gather())


def tuples_by(key):
    """Tuples cross a shuffle faster than dicts."""
    values = itemgetter(*FIELDS)
    return beam.Map(lambda row: (key(row), values(row)))


def as_dicts(tuples):
    return [{"id": a, "supplier": b, "mode": c, "price": d} for a, b, c, d in tuples]
