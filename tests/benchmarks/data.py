"""Seeded inputs and the peers' environment, each made once in the cache folder."""

import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import fastavro
import numpy as np

from tests.benchmarks.avro import SALE

PARTS = 8  # Files in a table. Beam DataFrames gives a Parquet file to just one worker.
TEXT_BYTES = 150_000_000
VOCABULARY = 200_000

# Derived tables hold ints, floats and strings, on which plain Beam is quickest.
SALES = """SELECT 8 * l_orderkey + l_linenumber AS id, l_orderkey AS order_id,
    l_suppkey AS supplier, l_shipmode AS mode, l_extendedprice::DOUBLE AS price,
    l_comment AS comment FROM lineitem"""
PURCHASES = """SELECT o_orderkey AS order_id, o_custkey AS customer, o_orderpriority AS priority,
    o_totalprice::DOUBLE AS total FROM orders"""
ACCOUNTS = "SELECT row_number() OVER (ORDER BY order_id) AS key, customer, priority FROM purchases"
EVENTS = """SELECT floor({key})::BIGINT AS key, id, mode, price
    FROM (SELECT *, (hash(id) >> 11) / 2 ^ 53 AS u FROM sales), (SELECT count(*) n FROM {right})"""
# Ten edges a vertex. Sources are uniform, and a few targets draw many edges.
EDGES = """SELECT (hash(i) % (n // 10))::BIGINT AS source,
    floor(((hash(i, 1) >> 11) / 2 ^ 53) ^ 2 * (n // 10))::BIGINT AS target
    FROM (SELECT n, unnest(range(n)) AS i FROM (SELECT count(*) * {times} // 3 AS n FROM sales))"""
QUERIES = {
    # The join command keeps every field, so every engine gets files of just these.
    "narrow_lineitem": "SELECT l_orderkey, l_partkey, l_extendedprice, l_shipmode FROM lineitem",
    "narrow_orders": "SELECT o_orderkey, o_custkey, o_orderpriority FROM orders",
    "sales": SALES,
    "purchases": PURCHASES,
    "wanted": "SELECT order_id FROM purchases WHERE hash(order_id) % 100 = 0",
    "accounts": ACCOUNTS,
    "few_accounts": "FROM accounts WHERE key <= (SELECT count(*) / 150 FROM accounts)",
    "uniform": EVENTS.format(key="1 + u * n", right="accounts"),
    "zipf": EVENTS.format(key="(1 - u * (1 - n ^ (-0.2))) ^ (-5)", right="accounts"),
    "sparse": EVENTS.format(key="1 + u * n * 100", right="accounts"),
    "few_keys": EVENTS.format(key="1 + u * n", right="few_accounts"),
    "edges": EDGES.format(times=1),
    "many_edges": EDGES.format(times=10),
}
SUFFIXES = {"text": "txt", "sales_csv": "csv", "sales_avro": "avro", "sales_jsonl": "jsonl"}
TABLES = ["lineitem", "orders", *QUERIES, *SUFFIXES]


def peers(cache):
    """The folder of the peers' programs."""
    home, wanted = cache / "peers", Path(__file__).with_name("peers.txt")
    installed = home / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"Installing the peers in {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", "-r", wanted], check=True)
        shutil.copy(wanted, installed)
    return home / "bin"


class Data:
    """The tables at one TPC-H scale."""

    def __init__(self, cache, scale):
        self.cache, self.scale = cache, scale
        self.folder = cache / f"data-{scale:g}"

    def files(self, table):
        return str(self.folder / table / f"*.{SUFFIXES.get(table, 'parquet')}")

    def generate(self, tables):
        """Make these tables, and those listed before them, from which they may derive."""
        with duckdb.connect() as database:
            for table in TABLES[: max(map(TABLES.index, tables), default=-1) + 1]:
                if not (self.folder / table).exists():
                    print(f"Generating {table} at scale {self.scale:g}", file=sys.stderr)
                    partial = self.folder / "partial"
                    shutil.rmtree(partial, ignore_errors=True)
                    (partial / table).mkdir(parents=True)
                    self._make(table, partial / table, database)
                    (partial / table).rename(self.folder / table)
                    partial.rmdir()
                if table not in SUFFIXES:
                    database.read_parquet(self.files(table)).create_view(table)

    def _make(self, table, folder, database):
        if table in ("lineitem", "orders"):
            options = [f"--scale-factor={self.scale}", f"--tables={table}", f"--parts={PARTS}"]
            tpchgen = [peers(self.cache) / "tpchgen-cli", "parquet", "--quiet", *options]
            subprocess.run([*tpchgen, f"--output-dir={folder.parent}"], check=True)
            return
        if table == "text":
            _write_text(folder, int(TEXT_BYTES * self.scale))
            return
        database.execute(f"CREATE OR REPLACE TABLE made AS {QUERIES.get(table, SALES)}")
        count = len(database.table("made"))
        for part in range(PARTS):
            rows = database.sql(f"FROM made WHERE rowid * {PARTS} // {count} = {part}")
            path = str(folder / f"part-{part}.{SUFFIXES.get(table, 'parquet')}")
            if table == "sales_csv":
                rows.write_csv(path)
            elif table == "sales_jsonl":
                database.execute(f"COPY ({rows.sql_query()}) TO '{path}'")
            elif table == "sales_avro":
                with open(path, "wb") as file:
                    fastavro.writer(file, SALE, rows.to_arrow_table().to_pylist(), codec="snappy")
            else:
                rows.write_parquet(path)


def _write_text(folder, size):
    """Lines of twelve words, drawn by Zipf's law, some with punctuation."""
    random = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    # As in English, frequent words are short.
    lengths = np.log10(np.arange(10, VOCABULARY + 10)).astype(int) + random.integers(
        0, 5, VOCABULARY
    )
    words = np.array(["".join(random.choice(letters, n)) for n in lengths], dtype=object)
    weights = 1 / np.arange(1, VOCABULARY + 1)
    marks = np.array([""] * 18 + [",", "."], dtype=object)
    for part in range(PARTS):
        with open(folder / f"part-{part}.txt", "w") as file:
            while file.tell() < size / PARTS:
                drawn = random.choice(words, (2000, 12), p=weights / weights.sum())
                lines = drawn + random.choice(marks, drawn.shape)
                file.writelines(" ".join(line) + "\n" for line in lines)
