"""The main jobs on TPC-H and on text, beside every peer."""

import functools
import re
import subprocess
import sys
import timeit

import apache_beam as beam

from tests.benchmarks.job import Group, Job, bp
from tests.benchmarks.joins import PlainJoins, Shape

WORD = re.compile(r"[\w']+")


class WordCount(Job):
    name = "wordcount"
    inputs = {"text": None}
    cli = "wordcount {text}"
    duckdb = r"""SELECT word, count(*) AS count
        FROM (SELECT unnest(regexp_extract_all(line, '[\w'']+')) AS word FROM text) GROUP BY word"""
    spark = r"""SELECT word, count(*) AS count
        FROM (SELECT explode(regexp_extract_all(line, r"[\w']+", 0)) AS word FROM text)
        GROUP BY word"""

    def library(self, lines):
        return lines | bp.WordCount()

    def beam(self, lines):
        counts = (
            lines
            | beam.FlatMap(lambda line: WORD.findall(line))
            | beam.combiners.Count.PerElement()
        )
        return counts | beam.MapTuple(lambda word, count: {"word": word, "count": count})

    def dataframes(self, lines):
        words = lines.line.str.findall(WORD).explode().to_frame("word").assign(count=lambda _: 1)
        return words.groupby("word").sum()


class _FourAggregates(beam.CombineFn):
    def create_accumulator(self):
        return [0, 0, 0, 0]

    def add_input(self, totals, values):
        quantity, price, discount = values
        totals[0] += 1
        totals[1] += quantity
        totals[2] += price
        if discount > totals[3]:
            totals[3] = discount
        return totals

    def merge_accumulators(self, accumulators):
        counts, quantities, prices, discounts = zip(*accumulators, strict=True)
        return [sum(counts), sum(quantities), sum(prices), max(discounts)]

    def extract_output(self, totals):
        count, quantity, price, discount = totals
        return {
            "count": count,
            "sum_l_quantity": quantity,
            "mean_l_extendedprice": float(price) / count,
            "max_l_discount": discount,
        }


class Summarize(Job):
    name = "summarize"
    inputs = {
        "lineitem": ["l_suppkey", "l_shipmode", "l_quantity", "l_extendedprice", "l_discount"]
    }
    cli = """summarize {lineitem} --by l_suppkey,l_shipmode
        --agg count --agg sum:l_quantity --agg mean:l_extendedprice --agg max:l_discount"""
    duckdb = spark = """SELECT l_suppkey, l_shipmode, count(*) AS count,
        sum(l_quantity) AS sum_l_quantity, avg(l_extendedprice::DOUBLE) AS mean_l_extendedprice,
        max(l_discount) AS max_l_discount FROM lineitem GROUP BY ALL"""

    def library(self, items):
        return items | bp.Summarize(
            by=["l_suppkey", "l_shipmode"],
            count=bp.agg.count(),
            sum_l_quantity=bp.agg.sum("l_quantity"),
            mean_l_extendedprice=bp.agg.mean("l_extendedprice"),
            max_l_discount=bp.agg.max("l_discount"),
        )

    def beam(self, items):
        def keyed(r):
            values = r["l_quantity"], r["l_extendedprice"], r["l_discount"]
            return (r["l_suppkey"], r["l_shipmode"]), values

        totals = items | beam.Map(keyed) | beam.CombinePerKey(_FourAggregates())
        return totals | beam.MapTuple(lambda k, v: {"l_suppkey": k[0], "l_shipmode": k[1], **v})

    def dataframes(self, items):
        numbers = dict.fromkeys(["l_quantity", "l_extendedprice", "l_discount"], float)
        groups = (
            items.astype(numbers).assign(count=lambda _: 1).groupby(["l_suppkey", "l_shipmode"])
        )
        # Sums and maxima are combined before the shuffle, which `agg` and `mean` are not.
        sums = groups[["count", "l_quantity", "l_extendedprice"]].sum()
        return sums[["count"]].assign(
            sum_l_quantity=sums.l_quantity,
            mean_l_extendedprice=sums.l_extendedprice / sums["count"],
            max_l_discount=groups.l_discount.max(),
        )


class Join(PlainJoins):
    name, narrow = "join", True
    inputs = {
        "lineitem": ["l_orderkey", "l_partkey", "l_extendedprice", "l_shipmode"],
        "orders": ["o_orderkey", "o_custkey", "o_orderpriority"],
    }
    cli = "join {lineitem} {orders} --on l_orderkey=o_orderkey"
    duckdb = spark = """SELECT l.*, o_custkey, o_orderpriority
        FROM lineitem l JOIN orders ON l_orderkey = o_orderkey"""

    def library(self, items, orders):
        return (items, orders) | bp.Join(left_on="l_orderkey", right_on="o_orderkey")


class ReduceSideJoin(Shape):
    """Both sides through a shuffle, as when neither fits a worker."""

    targets, beam_ways = {"beam": 10}, ("cogroup",)
    library, dataframes = Shape.reduce_side, None

    def __init__(self):
        super().__init__("reduce-side-join", "uniform", "accounts")


class Filter(Job):
    name = "filter"
    inputs = {"lineitem": ["l_orderkey", "l_quantity", "l_extendedprice", "l_shipmode"]}
    targets = {"beam": 5}
    where, fields = "l_quantity > 25 AND l_shipmode = 'AIR'", ",".join(inputs["lineitem"])
    cli = f'filter {{lineitem}} --where "{where}" --select {fields}'
    duckdb = spark = f"SELECT {fields} FROM lineitem WHERE {where}"

    def library(self, items):
        return items | bp.Filter(self.where)

    def beam(self, items):
        return items | beam.Filter(lambda r: r["l_shipmode"] == "AIR" and r["l_quantity"] > 25)

    def dataframes(self, items):
        return items[(items.l_quantity > 25) & (items.l_shipmode == "AIR")]


class Convert(Job):
    name = "convert"
    inputs = {"sales_csv": None}
    targets = {}
    cli = "convert {sales_csv}"
    duckdb = "FROM sales_csv"
    spark = """SELECT id::BIGINT AS id, order_id::BIGINT AS order_id, supplier::BIGINT AS supplier,
        mode, price::DOUBLE AS price, comment FROM sales_csv"""

    def library(self, sales):
        return sales

    dataframes = library

    def beam(self, rows):
        def typed(cells):
            id, order_id, supplier, mode, price, comment = cells
            keys = {"id": int(id), "order_id": int(order_id), "supplier": int(supplier)}
            return {**keys, "mode": mode, "price": float(price), "comment": comment}

        return rows | beam.Map(typed)


def time_imports(data):
    """The seconds of a process that only imports an engine."""
    imports = {
        "beam": "import apache_beam",
        "library": "from beam_patterns import Read, Write, Join, Summarize",
        "duckdb": "import duckdb",
    }

    def seconds(code):
        run = functools.partial(subprocess.run, [sys.executable, "-c", code], check=True)
        return min(timeit.repeat(run, number=1, repeat=3))

    return {engine: {"seconds": seconds(code)} for engine, code in imports.items()}


GROUP = Group(
    "TPC-H and text, file to file",
    [WordCount(), Summarize(), Join(), ReduceSideJoin(), Filter(), Convert()],
    engines=["cli", "library", "beam", "dataframes", "spark", "duckdb"],
    extras=time_imports,
)
