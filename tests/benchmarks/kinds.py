"""A pattern that shuffles and one that does not, on other Python objects than plain dicts."""

import dataclasses
import re
from operator import attrgetter, itemgetter

import apache_beam as beam

from tests.benchmarks.job import Group, Job, bp
from tests.benchmarks.patterns import Grep

_WINDOWS = 50


@dataclasses.dataclass
class Sale:
    id: int
    supplier: int
    price: float
    comment: str


class _OfKind(Job):
    inputs = {"sales": [field.name for field in dataclasses.fields(Sale)]}
    narrow = True
    targets = {"beam": 1 / 1.1}

    def __init__(self, kind):
        self.kind, self.name = kind, f"{self.pattern}-{kind}"
        self.getter = attrgetter if kind == "dataclasses" else itemgetter

    def as_object(self, row):
        if self.kind in ("timestamped", "windowed"):
            # A supplier's sales share a window, so the answer is that of the global window.
            return beam.window.TimestampedValue(row, row["supplier"] % _WINDOWS + row["id"] % 9 / 9)
        return Sale(**row) if self.kind == "dataclasses" else row

    def as_row(self, element):
        return vars(element) if self.kind == "dataclasses" else element

    def windowed(self, sales):
        if self.kind == "windowed":
            return sales | beam.WindowInto(beam.window.FixedWindows(1))
        return sales


class Matching(_OfKind):
    pattern = "grep"
    duckdb = f"FROM sales WHERE regexp_matches(comment, '{Grep.pattern}')"

    def library(self, sales):
        field = self.getter("comment") if self.kind == "callables" else "comment"
        return self.windowed(sales) | bp.Grep(Grep.pattern, field)

    def beam(self, sales):
        search, comment = re.compile(Grep.pattern).search, self.getter("comment")
        return self.windowed(sales) | beam.Filter(lambda sale: search(comment(sale)))


class Cheapest(_OfKind):
    pattern = "top"
    duckdb = "FROM sales QUALIFY row_number() OVER (PARTITION BY supplier ORDER BY price, id) <= 3"

    def library(self, sales):
        choose = self.getter if self.kind == "callables" else str
        by, per = [choose("price"), choose("id")], choose("supplier")
        return self.windowed(sales) | bp.TopN(3, by, per, smallest=True)

    def beam(self, sales):
        supplier, order = self.getter("supplier"), self.getter("price", "id")
        pairs = self.windowed(sales) | beam.Map(lambda sale: (supplier(sale), (order(sale), sale)))
        best = pairs | beam.combiners.Top.SmallestPerKey(3)
        return best | beam.FlatMapTuple(lambda _, ranked: [sale for _, sale in ranked])


GROUP = Group(
    "Other Python objects, net of the source",
    [
        job(kind)
        for job in (Matching, Cheapest)
        for kind in ("dataclasses", "callables", "timestamped", "windowed")
    ],
    engines=["library", "beam"],
    setting="objects",
    share=0.2,
)
