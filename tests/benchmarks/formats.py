"""CSV, JSON Lines and Parquet, each read into typed records and written again."""

import csv
import io
import json

import apache_beam as beam

from tests.benchmarks.avro import SALE
from tests.benchmarks.core import Convert
from tests.benchmarks.job import Group, Job, bp

FIELDS = [field["name"] for field in SALE["fields"]]


class Copy(Job):
    format: str
    duckdb = "FROM sales"
    answer_from = ["sales"]

    def library(self, sales):
        return sales

    beam = library

    def write_library(self, result, folder):
        result | bp.Write(f"{folder}/", format=self.format)

    def read_back(self, folder, engine, answer):
        import duckdb

        return duckdb.sql(f"FROM '{folder}/*.{self.format}'").to_arrow_table()


class CsvToCsv(Copy):
    name, format = "csv-to-csv", "csv"
    inputs = {"sales_csv": None}
    beam = Convert.beam

    def write_beam(self, result, folder, schema):
        def lines(records):
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(map(dict.values, records))
            return text.getvalue()[:-1]

        write = beam.io.WriteToText(f"{folder}/part", ".csv", header=",".join(FIELDS))
        result | "Batch" >> beam.BatchElements(1000, 1000) | beam.Map(lines) | write


class JsonLinesToJsonLines(Copy):
    name, format = "jsonl-to-jsonl", "jsonl"
    inputs = {"sales_jsonl": None}

    def beam(self, lines):
        return lines | beam.Map(json.loads)

    def write_beam(self, result, folder, schema):
        result | beam.Map(json.dumps) | beam.io.WriteToText(f"{folder}/part", ".jsonl")


class ParquetToParquet(Copy):
    name, format = "parquet-to-parquet", "parquet"
    inputs = {"sales": None}

    def write_beam(self, result, folder, schema):
        result | beam.io.WriteToParquet(
            f"{folder}/part", schema, codec="snappy", file_name_suffix=".parquet"
        )


GROUP = Group(
    "Files read and written",
    [CsvToCsv(), JsonLinesToJsonLines(), ParquetToParquet()],
    engines=["library", "beam"],
)
