"""Seeded inputs and the peers' environment, each made once in the cache folder."""

import glob
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import duckdb
import fastavro
import numpy as np

from tests.benchmarks.avro import SALE
from tests.benchmarks.sales import MORE_FIELDS

PARTS = 8  # Files in a table. Beam DataFrames gives a Parquet file to just one worker.
SMALL_FILES = 3000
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
RESHAPED = "SELECT * REPLACE ({} AS supplier) FROM sales"
_MORE = ", ".join(
    f"price + {n} AS {name}" if n % 2 else f"'{n}-' || order_id AS {name}"
    for n, name in enumerate(MORE_FIELDS)
)
QUERIES = {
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
    "wide": f"SELECT id, supplier, mode, price, {_MORE} FROM sales WHERE order_id % 5 = 0",
    "long_keys": RESHAPED.format("'https://example.com/' || repeat('folder/', 12) || supplier"),
    "unique_keys": RESHAPED.format("(hash(id) % 100_000_000)::BIGINT"),
    "hot_keys": RESHAPED.format("if(hash(id) % 10 > 0, supplier % 3, supplier)"),
    "small_files": "FROM sales",
    **dict.fromkeys(["sales_csv", "sales_avro", "sales_jsonl"], "FROM sales"),
}
SUFFIXES = {"text": "txt", "sales_csv": "csv", "sales_avro": "avro", "sales_jsonl": "jsonl"}
TABLES = ["lineitem", "orders", *QUERIES]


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

    def files(self, table, columns=None):
        """A glob of the table's files, perhaps of just some columns. They are made on first use."""
        name = f"{table}-{zlib.crc32(str(columns).encode()):08x}" if columns else table
        if not (self.folder / name).exists():
            print(f"Generating {name} at scale {self.scale:g}", file=sys.stderr)
            partial = self.folder / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            (partial / name).mkdir(parents=True)
            self._make(table, columns, partial / name)
            (partial / name).rename(self.folder / name)
            partial.rmdir()
        return str(self.folder / name / f"*.{SUFFIXES.get(table, 'parquet')}")

    def _make(self, table, columns, folder):
        if columns:
            for path in glob.glob(self.files(table)):
                duckdb.read_parquet(path).select(*columns).write_parquet(
                    f"{folder}/{Path(path).name}"
                )
        elif table in ("lineitem", "orders"):
            options = [f"--scale-factor={self.scale}", f"--tables={table}", f"--parts={PARTS}"]
            tpchgen = [peers(self.cache) / "tpchgen-cli", "parquet", "--quiet", *options]
            subprocess.run([*tpchgen, f"--output-dir={folder.parent}"], check=True)
        elif table == "text":
            _write_text(folder, int(TEXT_BYTES * self.scale))
        else:
            with duckdb.connect() as database:
                for source in {*re.findall(r"FROM (\w+)", QUERIES[table])} & {*TABLES}:
                    database.read_parquet(self.files(source)).create_view(source)
                _write_parts(database.sql(QUERIES[table]).to_arrow_table(), table, folder)


def _write_parts(rows, table, folder):
    count, suffix = SMALL_FILES if table == "small_files" else PARTS, SUFFIXES.get(table, "parquet")
    for number in range(count):
        part = rows[number * len(rows) // count : (number + 1) * len(rows) // count]
        path = folder / f"part-{number}.{suffix}"
        if suffix == "avro":
            with path.open("wb") as file:
                fastavro.writer(file, SALE, part.to_pylist(), codec="snappy")
        else:
            duckdb.execute(f"COPY (FROM part) TO '{path}'")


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
