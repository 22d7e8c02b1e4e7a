"""Three analyses of one input: merged, as branches of one pipeline, and as three pipelines."""

import functools

import apache_beam as beam

from tests.benchmarks.job import Group, Job, bp
from tests.benchmarks.sales import FIELDS, SALES

ANALYSES = {
    "suppliers": lambda: bp.Summarize(by="supplier", revenue=bp.agg.sum("price")),
    "modes": lambda: bp.Summarize(by="mode", sales=bp.agg.count()),
    "best": lambda: bp.TopN(3, by=["price", "id"], per="mode"),
}


class Merge(Job):
    answer_from = ["sales"]
    duckdb = f"""SELECT supplier, sum(price) AS revenue FROM sales GROUP BY ALL
        UNION ALL BY NAME SELECT mode, count(*) AS sales FROM sales GROUP BY ALL
        UNION ALL BY NAME ({SALES}
            QUALIFY row_number() OVER (PARTITION BY mode ORDER BY price DESC, id DESC) <= 3)"""
    targets = {"apart": 1, "branches": None}

    def __init__(self, name, table, as_dicts=False):
        self.name, self.inputs, self.as_dicts = name, {table: FIELDS}, as_dicts
        self.apart = [functools.partial(self.branches, names=[name]) for name in ANALYSES]

    def library(self, sales):
        return self._source(sales) | bp.MergeJobs(**{k: make() for k, make in ANALYSES.items()})

    def branches(self, sales, names=ANALYSES):
        sales = self._source(sales)
        return {name: sales | name >> ANALYSES[name]() for name in names}

    def _source(self, sales):
        return sales | beam.Map(lambda sale: sale) if self.as_dicts else sales

    def write_library(self, results, folder):
        for name, records in results.items():
            records | f"Write {name}" >> bp.Write(f"{folder}/{name}/")


GROUP = Group(
    "Merged jobs, file to file",
    [
        Merge("parquet", "sales"),
        Merge("csv", "sales_csv"),
        Merge("dicts", "sales", as_dicts=True),
    ],
    engines=["library", "branches", "apart"],
)
