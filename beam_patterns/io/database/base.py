"""What a kind of database implements in order to be read and written."""

import dataclasses
import hashlib
import importlib
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import polars as pl

from beam_patterns.errors import PatternError
from beam_patterns.io.database.address import Address
from beam_patterns.io.files import require_reachable


class Column(NamedTuple):
    #: The type of its values; `pl.Object` if no native one is sure to hold them.
    dtype: pl.DataType
    #: Its type in SQL.
    declared: str


class Range(NamedTuple):
    """The rows whose key, in SQL, is from `low` up to `high`. An end that is None is open."""

    key: str | None = None
    low: Any = None
    high: Any = None
    nulls: bool = False

    def condition(self, low: str, high: str) -> str:
        """The range in SQL, given the SQL for its ends."""
        ends = [(self.low, f"{self.key} >= {low}"), (self.high, f"{self.key} < {high}")]
        tests = [test for end, test in ends if end is not None]
        return f"{self.key} IS NULL" if self.nulls else " AND ".join(tests) or "1 = 1"


class Source(ABC):
    """A table or a query. It looks at the database as it is made, and is then pickled to workers.

    Attributes:
        columns: The ones to read.
        rows: About how many there are.
        size: Their bytes in memory, on the high side, if that can be told.
        key: The SQL to split by, unless the user names a column.
    """

    columns: dict[str, Column]
    rows: int
    size: int | None = None
    key: str | None = None

    @abstractmethod
    def __init__(
        self,
        address: Address,
        table: str | None,
        query: str | None,
        parameters: Mapping[str, Any] | None,
        fields: Sequence[str] | None,
    ) -> None: ...

    @abstractmethod
    def key_named(self, name: str) -> str:
        """The SQL to split by this column."""

    @abstractmethod
    def sample(self, key: str, size: int) -> list[Any]:
        """Keys of random rows, none null, in the database's own order."""

    @abstractmethod
    def frames(self, part: Range, block_bytes: int) -> Iterator[pl.DataFrame]:
        """The rows, with each column in its own type or in one that converts to it."""


@dataclasses.dataclass(frozen=True)
class Part:
    """Staged rows. Each attempt draws an id of its own, and a failed one's is never mentioned."""

    schema: pl.Schema
    rows: int
    position: int
    id: int = dataclasses.field(default_factory=lambda: uuid.uuid4().int >> 65)


class Sink(ABC):
    """One run's output to a table. It looks at the database as it is made.

    Attributes:
        existing: The table's columns, if it exists.
        run: Starts the name of all that this run stages. A table of just this name is made with the
            commit, and tells a repeated attempt that there is nothing left to do.
        earlier_runs: Starts the `run` of every write to this table.
    """

    existing: dict[str, Column] | None

    def __init__(self, address: Address, table: str, append: bool, overwrite: bool) -> None:
        self.address, self.table, self.append, self.overwrite = address, table, append, overwrite
        self.earlier_runs = f"_beam_patterns_{digest(table)}_"
        self.run = self.earlier_runs + uuid.uuid4().hex[:12]

    def __str__(self) -> str:
        return f"{self.address}, table {self.table!r}"

    @property
    def appended_to(self) -> dict[str, Column]:
        """The columns that the rows must fit; none if the table will be made for them."""
        return (self.append and self.existing) or {}

    @abstractmethod
    def open(self) -> None:
        """Leave the token without which an append stages nothing.

        It goes with the staging, so a job that is restarted after its commit cannot append again.
        """

    @abstractmethod
    def stage(self, part: Part, frame: pl.DataFrame) -> None: ...

    @abstractmethod
    def commit(self, parts: Sequence[Part], schema: pl.Schema, ordered: bool) -> None:
        """Put the rows in the table, in one transaction. Repeating this changes nothing."""

    @abstractmethod
    def remove(self, prefix: str) -> None:
        """Remove what is staged under names that start like this."""

    def staging_lost(self) -> PatternError:
        return PatternError(
            f"{self}: the staging is gone; this pipeline has run before and may have written its "
            "rows, another job has replaced the table, the server has crashed, or the workers do "
            "not share a SQLite file's disk"
        )


def sinks(pipeline: beam.Pipeline) -> list[Sink]:
    """The tables that the pipeline writes so far."""
    return vars(pipeline).setdefault("_beam_patterns_sinks", [])  # type: ignore[no-any-return]


def driver(pipeline: beam.Pipeline, address: Address, role: str) -> Any:
    """The `Source` or `Sink` class for this address."""
    if address.is_sqlite:
        require_reachable(pipeline, address.place)
    kind = "Sqlite" if address.is_sqlite else "Postgres"
    module = importlib.import_module(f"{__package__}.{kind}_{role}".lower())
    return getattr(module, kind + role)


def quoted(name: str) -> str:
    """A name as SQL, whatever it holds."""
    if not name or "\0" in name:
        raise PatternError(f"a database cannot have the name {name!r}")
    return '"' + name.replace('"', '""') + '"'


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def subquery(query: str) -> str:
    """A query for a FROM clause, as people end them: with a semicolon or a comment."""
    return "(" + query.rstrip("; \t\r\n") + "\n)"


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]
