"""Avro files, and Avro as a coder."""

import glob
import timeit
from typing import NamedTuple

import apache_beam as beam

from tests.benchmarks.job import Group, Job, bp

_TYPES = {"id": "long", "order_id": "long", "supplier": "long"}
_TYPES |= {"mode": "string", "price": "double", "comment": "string"}
SALE = {
    "type": "record",
    "name": "Sale",
    "fields": [{"name": n, "type": t} for n, t in _TYPES.items()],
}


class AvroToAvro(Job):
    name = "avro-to-avro"
    inputs = {"sales_avro": None}
    answer_from = ["sales"]  # The same rows: DuckDB reads Avro only with a download.
    duckdb = "FROM sales"
    targets = {"beam": 5}

    def library(self, sales):
        return sales

    beam = library

    def write_library(self, result, folder):
        result | bp.Write(f"{folder}/", format="avro", codec="snappy")

    def write_beam(self, result, folder, schema):
        result | beam.io.WriteToAvro(f"{folder}/part", SALE, "snappy", file_name_suffix=".avro")

    def read_back(self, folder, engine, answer):
        import polars as pl

        return pl.concat(map(pl.read_avro, glob.glob(f"{folder}/*.avro"))).to_arrow()


class Sale(NamedTuple):
    id: int
    order_id: int
    supplier: int
    mode: str
    price: float
    comment: str


def measure_coders(data):
    """For each coder, its bytes a record and its seconds to encode and decode one."""
    import duckdb

    rows = duckdb.read_parquet(data.files("sales")).limit(100_000).fetchall()
    sales = [Sale(*row) for row in rows]
    coders = {
        "AvroCoder": bp.AvroCoder(Sale),
        "pickle": beam.coders.PickleCoder(),
        "Beam's default": beam.coders.registry.get_coder(Sale),
    }
    return {name: _measure(coder.get_impl(), sales) for name, coder in coders.items()}


def _measure(coder, sales):
    def each(function, values):
        return min(timeit.repeat(lambda: list(map(function, values)), number=1, repeat=3)) / len(
            values
        )

    encoded = list(map(coder.encode, sales))
    if list(map(coder.decode, encoded)) != sales:
        raise ValueError(f"{coder} changes records")
    return {
        "bytes": sum(map(len, encoded)) / len(sales),
        "encode": each(coder.encode, sales),
        "decode": each(coder.decode, encoded),
    }


GROUP = Group("Avro to Avro", [AvroToAvro()], engines=["library", "beam"], extras=measure_coders)
