"""The summarization, filtering and organization patterns, on one table of sales."""

import random
import re
from operator import itemgetter

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks import organization
from tests.benchmarks.core import WORD
from tests.benchmarks.job import Group, bp
from tests.benchmarks.sales import (
    FIELDS,
    FROM_THE_INPUT,
    MAP_ONLY,
    SALES,
    Pattern,
    as_dicts,
    gathered,
    tuples_by,
)


class Statistics(Pattern):
    name = "statistics"
    inputs = {"sales": ["supplier", "price", "order_id"]}
    cli = """summarize {sales} --by supplier
        --agg variance:price --agg median:price --agg count_distinct:order_id"""
    duckdb = """SELECT supplier, var_samp(price) AS variance_price, median(price) AS median_price,
        count(DISTINCT order_id) AS count_distinct_order_id FROM sales GROUP BY ALL"""

    def library(self, sales):
        return sales | bp.Summarize(
            by="supplier",
            variance_price=bp.agg.variance("price"),
            median_price=bp.agg.median("price"),
            count_distinct_order_id=bp.agg.count_distinct("order_id"),
        )

    def beam(self, sales):
        def summary(supplier, values):
            prices, orders = zip(*values, strict=True)
            return {
                "supplier": supplier,
                "variance_price": float(np.var(prices, ddof=1)),
                "median_price": float(np.median(prices)),
                "count_distinct_order_id": len(set(orders)),
            }

        pairs = sales | beam.Map(lambda r: (r["supplier"], (r["price"], r["order_id"])))
        return gathered(pairs) | beam.MapTuple(summary)


class Approximate(Pattern):
    name = "approximate"
    inputs = {"sales": ["mode", "price", "order_id"]}
    cli = """summarize {sales} --by mode
        --agg approx_quantile:price:0.5 --agg approx_count_distinct:order_id"""
    duckdb = """SELECT mode, approx_quantile(price, 0.5) AS median,
        approx_count_distinct(order_id) AS orders FROM sales GROUP BY ALL"""
    exact = False
    properties = {
        "each mode has a row": "SELECT list(mode ORDER BY mode) = "
        "(SELECT list(DISTINCT mode ORDER BY mode) FROM sales) FROM output",
        "medians are within 2% in rank, and counts within 5%": """SELECT bool_and(good) FROM (
            SELECT abs(avg((price <= median)::INT) - 0.5) < 0.02
                AND abs(any_value(orders) / count(DISTINCT order_id) - 1) < 0.05 AS good
            FROM sales JOIN output o(mode, median, orders) USING (mode) GROUP BY mode)""",
    }

    def library(self, sales):
        return sales | bp.Summarize(
            by="mode",
            median=bp.agg.approx_quantile("price", 0.5),
            orders=bp.agg.approx_count_distinct("order_id"),
        )

    def beam(self, sales):
        # Beam's ApproximateQuantiles and ApproximateUnique are slower than the exact answer.
        def summary(mode, values):
            prices, orders = zip(*values, strict=True)
            return {"mode": mode, "median": float(np.median(prices)), "orders": len(set(orders))}

        pairs = sales | beam.Map(lambda r: (r["mode"], (r["price"], r["order_id"])))
        return gathered(pairs) | beam.MapTuple(summary)


class InvertedIndex(Pattern):
    name = "index"
    inputs = {"sales": ["id", "comment"]}
    cli = "index {sales} --id id --text comment"
    duckdb = r"""SELECT term, list_sort(list(DISTINCT id)) AS ids
        FROM (SELECT id, unnest(regexp_extract_all(comment, '[\w'']+')) AS term FROM sales)
        GROUP BY term"""

    def library(self, sales):
        return sales | bp.InvertedIndex(id="id", text="comment")

    def beam(self, sales):
        pairs = sales | beam.FlatMap(
            lambda r: [(t, r["id"]) for t in {*WORD.findall(r["comment"])}]
        )
        return gathered(pairs) | beam.MapTuple(lambda term, ids: {"term": term, "ids": sorted(ids)})


class Collate(Pattern):
    name = "collate"
    cli = "collate {sales} --by supplier --order-by price,id"
    duckdb = f"SELECT supplier, list(s ORDER BY price, id) AS items FROM ({SALES}) s GROUP BY ALL"

    def library(self, sales):
        return sales | bp.Collate(by="supplier", order_by=["price", "id"])

    def beam(self, sales):
        def collated(supplier, rows):
            return {"supplier": supplier, "items": as_dicts(sorted(rows, key=itemgetter(3, 0)))}

        return gathered(sales | tuples_by(itemgetter("supplier"))) | beam.MapTuple(collated)


class Grep(Pattern):
    name = "grep"
    inputs = {"sales": ["id", "mode", "price", "comment"]}
    targets = MAP_ONLY
    pattern = r"final (deposits|accounts)"
    cli = f"grep '{pattern}' {{sales}} --field comment"
    duckdb = (
        f"SELECT id, mode, price, comment FROM sales WHERE regexp_matches(comment, '{pattern}')"
    )

    def library(self, sales):
        return sales | bp.Grep(self.pattern, field="comment")

    def beam(self, sales):
        search = re.compile(self.pattern).search
        return sales | beam.Filter(lambda row: search(row["comment"]))


class SampleFraction(Pattern):
    name = "sample-fraction"
    cli = "sample {sales} --fraction 0.01"
    targets = MAP_ONLY
    duckdb = f"{SALES} USING SAMPLE 1% (bernoulli)"
    exact = False
    properties = FROM_THE_INPUT | {
        "its size is within 5 deviations of 1%": """SELECT abs(count(*) - n) < 5 * sqrt(n)
            FROM output, (SELECT count(*) / 100 AS n FROM sales) GROUP BY n""",
        "it is spread over the input": """SELECT abs(avg(id) / (SELECT max(id) FROM sales) - 0.5)
            < 1.5 / sqrt(count(*)) FROM output""",
    }

    def library(self, sales):
        return sales | bp.Sample(fraction=0.01)

    def beam(self, sales):
        return sales | beam.Filter(lambda _: random.random() < 0.01)


class SampleSize(Pattern):
    name = "sample-size"
    cli = "sample {sales} -n 1000"
    duckdb = f"{SALES} USING SAMPLE 1000 ROWS"
    exact = False
    properties = FROM_THE_INPUT | {
        "it has 1000 rows": "SELECT count(*) = 1000 FROM output",
        "it is spread over the input": SampleFraction.properties["it is spread over the input"],
    }

    def library(self, sales):
        return sales | bp.Sample(n=1000)

    def beam(self, sales):
        return sales | beam.combiners.Sample.FixedSizeGlobally(1000) | beam.FlatMap()


def _bit_places(keys, size):
    """Seven multiplicative hashes, which with ten bits a key pass under 1% of other keys."""
    multipliers = np.random.default_rng(0).integers(2**64, size=(7, 1), dtype=np.uint64) | 1
    mixed = keys.astype(np.uint64) * multipliers
    return (mixed ^ mixed >> 32) * multipliers % size


class BloomBuild(Pattern):
    name = "bloom-build"
    inputs = {"sales": ["order_id"]}
    cli, cli_output = "bloom build {sales} --by order_id", "filter"
    duckdb = "SELECT DISTINCT order_id FROM sales"
    writes, exact = True, False
    properties = {
        "it holds each key": "SELECT count(*) = 0 FROM answer ANTI JOIN output USING (order_id)",
        "under 2% of others pass": "SELECT avg((order_id < 0)::INT) < 0.02 FROM output",
    }

    def library(self, sales):
        return sales

    def write_library(self, sales, folder):
        return sales | bp.BuildBloomFilter(by="order_id", error_rate=0.01, path=f"{folder}/filter")

    def beam(self, sales):
        return sales | beam.Map(lambda row: row["order_id"]) | beam.combiners.ToSet()

    def write_beam(self, keys, folder, schema):
        def save(keys):
            bits = np.zeros(10 * len(keys), bool)
            bits[_bit_places(np.fromiter(keys, np.int64), len(bits))] = True
            np.save(f"{folder}/filter", bits)

        return keys | beam.Map(save)

    def read_back(self, folder, engine, answer):
        """Which of the keys and their negatives pass."""
        keys = pq.read_table(answer)["order_id"].to_numpy()
        keys = np.concatenate([keys, -keys])
        if engine == "beam":
            bits = np.load(f"{folder}/filter.npy")
            return pa.table({"order_id": keys[bits[_bit_places(keys, len(bits))].all(axis=0)]})
        pq.write_table(pa.table({"order_id": keys}), f"{folder}/keys.parquet")
        with beam.Pipeline("FnApiRunner") as p:
            probes = p | bp.Read(f"{folder}/keys.parquet")
            passed = probes | bp.FilterByBloom("order_id", f"{folder}/filter")
            passed | bp.Write(f"{folder}/passed.parquet")
        return pq.read_table(f"{folder}/passed.parquet")


class BloomFilter(Pattern):
    name = "bloom-filter"
    inputs = {"sales": ["order_id", *FIELDS], "wanted": ["order_id"]}
    targets = MAP_ONLY
    duckdb = f"SELECT order_id, {', '.join(FIELDS)} FROM sales SEMI JOIN wanted USING (order_id)"
    exact = False
    properties = FROM_THE_INPUT | {
        "no match is missing": "SELECT count(*) = 0 FROM answer ANTI JOIN output USING (id)",
        "under 2% of the others pass": """SELECT count(*) < 0.02 * (SELECT count(*) FROM sales)
            FROM output ANTI JOIN answer USING (id)""",
    }

    def library(self, sales, wanted):
        bloom = wanted | bp.BuildBloomFilter(by="order_id", error_rate=0.01)
        return sales | bp.FilterByBloom("order_id", bloom)

    def beam(self, sales, wanted):
        # In Python a set is quicker than any Bloom filter.
        keys = wanted | beam.Map(lambda row: row["order_id"]) | beam.combiners.ToSet()
        keys = beam.pvalue.AsSingleton(keys)
        return sales | beam.Filter(lambda row, keys: row["order_id"] in keys, keys)


class TopPerKey(Pattern):
    name = "top-per-key"
    cli = "top {sales} -n 3 --by price,id --per supplier"
    duckdb = f"""{SALES}
        QUALIFY row_number() OVER (PARTITION BY supplier ORDER BY price DESC, id DESC) <= 3"""

    def library(self, sales):
        return sales | bp.TopN(3, by=["price", "id"], per="supplier")

    def beam(self, sales):
        def records(supplier, best):
            return as_dicts((id, supplier, mode, price) for price, id, mode in best)

        pairs = sales | beam.Map(lambda r: (r["supplier"], (r["price"], r["id"], r["mode"])))
        return pairs | beam.combiners.Top.PerKey(3) | beam.FlatMapTuple(records)


class Distinct(Pattern):
    name = "distinct"
    inputs = {"sales": ["supplier", "mode"]}
    cli = "distinct {sales}"
    duckdb = "SELECT DISTINCT supplier, mode FROM sales"

    def library(self, sales):
        return sales | bp.Distinct()

    def beam(self, sales):
        pairs = sales | beam.Map(lambda r: (r["supplier"], r["mode"])) | beam.Distinct()
        return pairs | beam.MapTuple(lambda supplier, mode: {"supplier": supplier, "mode": mode})


GROUP = Group(
    "Patterns, file to file",
    [
        Statistics(),
        Approximate(),
        InvertedIndex(),
        Collate(),
        Grep(),
        SampleFraction(),
        SampleSize(),
        BloomBuild(),
        BloomFilter(),
        TopPerKey(),
        Distinct(),
        *organization.JOBS,
    ],
    engines=["cli", "library", "beam"],
)
