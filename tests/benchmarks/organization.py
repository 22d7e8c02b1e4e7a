"""The data organization jobs of the patterns group."""

import bisect
import random
from operator import itemgetter
from pathlib import Path
from urllib.parse import quote

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq

from tests.benchmarks.job import bp
from tests.benchmarks.sales import FIELDS, MAP_ONLY, SALES, Pattern, as_dicts, gathered, tuples_by

RANGES = 32


class Nest(Pattern):
    name = "nest"
    inputs = {
        "purchases": ["order_id", "customer", "total"],
        "sales": ["order_id", "id", "mode", "price"],
    }
    cli = "nest {purchases} {sales} --on order_id --as items"
    duckdb = """SELECT order_id, customer, total, list(s) AS items FROM purchases
        JOIN (SELECT order_id, id, mode, price FROM sales) s USING (order_id) GROUP BY ALL"""
    compared = "SELECT * REPLACE (list_sort(items) AS items) FROM {}"

    def library(self, purchases, sales):
        return (purchases, sales) | bp.Nest(on="order_id", field="items")

    def beam(self, purchases, sales):
        def nested(key, sides):
            items = [{"order_id": key, "id": a, "mode": b, "price": c} for a, b, c in sides[1]]
            return [
                {"order_id": key, "customer": a, "total": b, "items": items} for a, b in sides[0]
            ]

        parents = purchases | beam.Map(lambda r: (r["order_id"], (r["customer"], r["total"])))
        children = sales | beam.Map(lambda r: (r["order_id"], (r["id"], r["mode"], r["price"])))
        return (parents, children) | beam.CoGroupByKey() | beam.FlatMapTuple(nested)


class _Folders(Pattern):
    """A result in several named parts."""

    def library(self, sales):
        return sales

    def write_beam(self, parts, folder, schema):
        schema = pa.schema(map(schema.field, FIELDS))
        return [
            part
            | name
            >> beam.io.WriteToParquet(f"{folder}/{name}/part", schema, file_name_suffix=".parquet")
            for name, part in parts.items()
        ] | beam.Flatten()


class PartitionBy(_Folders):
    name = "partition"
    cli = "partition {sales} --by mode"
    duckdb = SALES  # DuckDB takes `mode` from the folders' names when it reads the output.
    writes = True
    modes = ["AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK"]

    def write_library(self, sales, folder):
        return sales | bp.PartitionBy(f"{folder}/", by="mode")

    def beam(self, sales):
        # It is told the values beforehand, which spares it a shuffle.
        index = {mode: i for i, mode in enumerate(self.modes)}
        parts = sales | beam.Partition(lambda row, _: index[row["mode"]], len(index))
        return {f"mode={quote(mode)}": parts[i] for mode, i in index.items()}


class Bin(_Folders):
    name = "bin"
    targets = MAP_ONLY
    bins = {"dear": "price > 60000", "cheap": "price < 5000", "air": "mode = 'AIR'"}
    cli = "bin {sales} " + " ".join(f'--bin "{name}={where}"' for name, where in bins.items())
    duckdb = " UNION ALL ".join(
        f"SELECT *, '{name}' AS bin FROM ({SALES}) WHERE {where}"
        for name, where in (bins | {"rest": f"NOT ({' OR '.join(bins.values())})"}).items()
    )

    def write_library(self, sales, folder):
        return sales | bp.WriteBins(f"{folder}/", self.bins)

    def beam(self, sales):
        def tagged(row):
            price, air = row["price"], row["mode"] == "AIR"
            if air:
                yield beam.TaggedOutput("air", row)
            if price > 60000:
                yield beam.TaggedOutput("dear", row)
            elif price < 5000:
                yield beam.TaggedOutput("cheap", row)
            elif not air:
                yield row

        parts = sales | beam.FlatMap(tagged).with_outputs(*self.bins, main="rest")
        return {name: parts[name] for name in [*self.bins, "rest"]}

    def elements(self, result, engine):
        bins = result | bp.Bin(self.bins) if engine == "library" else result
        return [
            part | name >> beam.Map(lambda r, n=name: (n, r)) for name, part in bins.items()
        ] | beam.Flatten()

    def as_row(self, element):
        return {**element[1], "bin": element[0]}

    def read_back(self, folder, engine, answer):
        if not any(folder.glob("*.parquet")):
            return pq.read_table(folder, partitioning=["bin"])
        return None


class _Ordered(Pattern):
    """Plain Beam gives numbered ranges of tuples, and writes each range as a shard."""

    duckdb = "FROM sales"

    def write_beam(self, ranges, folder, schema):
        def write(number, rows):
            columns = [[row[i] for row in rows] for i in range(len(schema))]
            pq.write_table(pa.table(columns, schema=schema), f"{folder}/part-{number:03}.parquet")

        return ranges | beam.MapTuple(write)

    def library(self, sales):
        return sales

    def elements(self, result, engine):
        if engine == "library":
            return result | self.ranking()
        # These ranks have gaps, which spares plain Beam a count of each range.
        return result | beam.FlatMapTuple(lambda n, rows: enumerate(as_dicts(rows), n << 32))

    def as_row(self, element):
        return {**element[1], "rank": element[0]}

    def read_back(self, folder, engine, answer):
        table = pa.concat_tables(map(pq.read_table, sorted(Path(folder).glob("*.parquet"))))
        return table.sort_by("rank").drop("rank") if "rank" in table.column_names else table


class Sort(_Ordered):
    name = "sort"
    cli = "sort {sales} --by price"
    properties = {
        "it is in order": """SELECT bool_and(price >= before)
            FROM (SELECT price, lag(price) OVER () AS before FROM output)"""
    }

    def ranking(self):
        return bp.TotalOrderSort(by="price")

    def write_library(self, sales, folder):
        return sales | bp.Write(f"{folder}/", order_by="price")

    def beam(self, sales):
        def bounds(sample):
            return sorted(sample)[:: len(sample) // RANGES + 1]

        sample = (
            sales | beam.Filter(lambda _: random.random() < 0.001) | beam.Map(lambda r: r["price"])
        )
        cuts = beam.pvalue.AsSingleton(sample | beam.combiners.ToList() | beam.Map(bounds))
        values = itemgetter(*self.inputs["sales"])
        pairs = sales | beam.Map(lambda r, cuts: (bisect.bisect(cuts, r["price"]), values(r)), cuts)
        return gathered(pairs) | beam.MapTuple(lambda n, rows: (n, sorted(rows, key=itemgetter(3))))


class Shuffle(_Ordered):
    name = "shuffle"
    cli = "shuffle {sales}"
    properties = {
        "an id says nothing of its place or its neighbour": """SELECT
            greatest(abs(corr(id, place)), abs(corr(id, before))) < 5 / sqrt(count(*))
            FROM (SELECT id, row_number() OVER () AS place, lag(id) OVER () AS before
                FROM output)"""
    }

    def ranking(self):
        return bp.Shuffle()

    def write_library(self, sales, folder):
        return sales | bp.Write(f"{folder}/", order_by=bp.RandomOrder())

    def beam(self, sales):
        def shuffled(number, rows):
            random.shuffle(rows := list(rows))
            return number, rows

        pairs = sales | tuples_by(lambda _: int(random.random() * RANGES))
        return gathered(pairs) | beam.MapTuple(shuffled)


JOBS = [Nest(), PartitionBy(), Bin(), Sort(), Shuffle()]
