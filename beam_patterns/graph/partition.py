"""One partition of a graph, and what it does in a step. Nothing here needs a runner.

Vertices are numbered through the whole graph, partition after partition, and edges and messages
address them by number. So a step looks nothing up, and costs the same for ids of any kind.
"""

import dataclasses
import enum
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import numpy.typing as npt
import polars as pl

from beam_patterns._core.block import require_fields, take
from beam_patterns._core.values import nulls
from beam_patterns.counters import CounterGroup
from beam_patterns.errors import PatternError
from beam_patterns.graph.formulas import unified
from beam_patterns.graph.messages import MESSAGE, TO
from beam_patterns.graph.program import (
    CHANGED,
    OUT_DEGREE,
    STEP,
    VERTEX,
    VERTEX_COUNT,
    WEIGHT,
    VertexProgram,
)
from beam_patterns.graph.shelf import Shelved

Indices = npt.NDArray[np.integer[Any]]


class GraphCounters(CounterGroup):
    """The size of a graph, and the work of passing messages over it."""

    VERTICES = enum.auto()
    EDGES = enum.auto()
    STEPS = enum.auto()
    VERTICES_CHANGED = enum.auto()
    MESSAGES_SENT = enum.auto()
    MESSAGES_AFTER_COMBINING = enum.auto()


@dataclasses.dataclass(frozen=True)
class Tally:
    """What a partition tells all the others after a step."""

    changed: int
    sent: int
    totals: Mapping[str, Any]
    types: pl.DataFrame
    """No vertices, but their fields, so that each field has one type throughout."""

    def __add__(self, other: "Tally") -> "Tally":
        names = {**self.totals, **other.totals}
        totals = {name: self.totals.get(name, 0) + other.totals.get(name, 0) for name in names}
        types = unified([self.types, other.types])
        return Tally(self.changed + other.changed, self.sent + other.sent, totals, types)


@dataclasses.dataclass(frozen=True)
class Partition:
    """Some vertices with their state, after `step` steps.

    Attributes:
        number: Which partition it is.
        sizes: The number of vertices in each partition.
        vertices: `vertex`, `out_degree`, `changed`, and the fields of the state.
        edges: `to` and perhaps `weight`, in the order of the vertices that they leave.
        digest: That of the whole graph's input.
        frontiers: How many vertices of the whole graph changed in each step of this pipeline.
    """

    number: int
    sizes: Sequence[int]
    vertices: pl.DataFrame
    edges: Shelved
    digest: int
    step: int = 0
    frontiers: tuple[int, ...] = ()

    @property
    def state(self) -> list[str]:
        return [name for name in self.vertices.columns if name not in (VERTEX, OUT_DEGREE, CHANGED)]

    def seen(self, vertices: pl.DataFrame, **more: Any) -> pl.DataFrame:
        """Vertices with all that a formula may read."""
        constants = {STEP: self.step, VERTEX_COUNT: sum(self.sizes), **more}
        return vertices.drop(CHANGED, strict=False).with_columns(
            pl.lit(value, _integer_type(value)).alias(name) for name, value in constants.items()
        )

    def send(self, program: VertexProgram) -> tuple[Tally, pl.DataFrame]:
        """The partition's tally, and a message for each edge that carries one."""
        vertices, degrees = self.vertices, self.vertices[OUT_DEGREE].to_numpy()
        rows = np.flatnonzero(vertices[CHANGED].to_numpy() & (degrees > 0))
        messages = self._messages(program, rows, degrees) if len(rows) else pl.DataFrame()
        totals = program.totals.of(self.seen(vertices)) if vertices.height else ()
        summed = {column.name: _total(column) for column in totals}
        changed = int(vertices[CHANGED].sum())
        return Tally(changed, messages.height, summed, vertices.clear()), messages

    def _messages(self, program: VertexProgram, rows: Indices, degrees: Indices) -> pl.DataFrame:
        senders = self.seen(take(self.vertices, rows))
        if not program.weighted:
            value, is_sent = program.messages(senders)
            value, rows = value.filter(is_sent), rows[is_sent.to_numpy()]
        counts, edges = degrees[rows], self.edges.table
        sender = np.repeat(np.arange(len(rows), dtype=np.uint32), counts)
        if len(sender) < edges.height:
            skipped = degrees.cumsum()[rows] - counts.cumsum()
            edges = take(edges, np.arange(len(sender)) + skipped[sender])
        if not program.weighted:
            return edges.select(TO, value.gather(sender))
        read = [column.gather(sender) for column in senders if program.send.reads(column.name)]
        value, is_sent = program.messages(edges.select(*read, WEIGHT))
        return edges.select(TO, value).filter(is_sent)

    def address(self, combined: pl.DataFrame) -> dict[int, pl.DataFrame]:
        """The messages, which are in order, for each partition that has any."""
        numbers = combined[TO].to_numpy()
        cuts = numbers.searchsorted(np.cumsum([0, *self.sizes], dtype=numbers.dtype)).tolist()
        spans = enumerate(itertools.pairwise(cuts))
        return {home: combined[start:end] for home, (start, end) in spans if start < end}

    def has_settled(self, program: VertexProgram, tally: Tally) -> bool:
        if program.until is None or not sum(self.sizes):
            return not tally.sent
        return bool(program.until.of(self.seen(pl.DataFrame(height=1), **tally.totals)).item())

    def typed_as(self, types: pl.DataFrame) -> Self:
        return dataclasses.replace(self, vertices=unified([types, self.vertices]))

    def updated(self, program: VertexProgram, messages: pl.DataFrame | None, tally: Tally) -> Self:
        """The partition after the next step, given at most one message for each vertex."""
        after = dataclasses.replace(self, step=self.step + 1)
        old = self.vertices.with_columns(pl.lit(False).alias(CHANGED))
        if messages is None:
            messages = pl.DataFrame({TO: pl.Series(dtype=pl.UInt32), MESSAGE: nulls(0)})
        rows, value = messages[TO].to_numpy() - sum(self.sizes[: self.number]), messages[MESSAGE]
        everyone = program.until is not None
        if everyone:
            awake, value = old, _with_rows(nulls(old.height).cast(value.dtype), rows, value)
        else:
            awake = take(old, rows)
        if not awake.height:
            return dataclasses.replace(after, vertices=old)

        seen = after.seen(awake, **tally.totals).with_columns(value.alias(MESSAGE))
        state = program.update.of(seen, keeping=self.state)
        require_fields(state.columns, self.state)
        # The messages' type comes in here, as when a distance of 0 meets a weight of 0.5.
        old = unified([old, old.clear().with_columns(state.clear())])
        new = unified([old.clear(), awake.with_columns(state)])
        _require_no_error(program, after.seen(new))
        if everyone:
            return dataclasses.replace(
                after, vertices=new.with_columns(pl.lit(True).alias(CHANGED))
            )
        differs = [new[name].ne_missing(old[name].gather(rows)) for name in self.state]
        new = new.with_columns(pl.any_horizontal(False, *differs).alias(CHANGED))
        merged = [
            _with_rows(column, rows, new[column.name])
            for column in old.select(CHANGED, *self.state)
        ]
        return dataclasses.replace(after, vertices=old.with_columns(merged))


def _total(column: pl.Series) -> Any:
    if column.null_count() == len(column):
        return 0
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        raise PatternError(f"totals are sums, but {column.name!r} holds {column.dtype} values")
    return (column.cast(pl.Int128) if column.dtype.is_integer() else column).sum()


def _integer_type(value: Any) -> pl.DataType | None:
    if not isinstance(value, int):
        return None
    return pl.Int64() if abs(value) < 2**63 else pl.Int128()


def _with_rows(column: pl.Series, rows: Indices, values: pl.Series) -> pl.Series:
    """The column with these rows replaced. Polars' own `scatter` cannot take lists or structs."""
    chosen = np.arange(len(column), dtype=np.uint32)
    chosen[rows] = np.arange(len(column), len(column) + len(rows))
    return pl.concat([column, values.alias(column.name)], rechunk=True).gather(chosen)


def _require_no_error(program: VertexProgram, vertices: pl.DataFrame) -> None:
    for holds in program.errors.of(vertices):
        if (culprits := vertices[VERTEX].filter(holds.cast(pl.Boolean))).len():
            raise PatternError(f"the vertex {culprits.min()!r} {holds.name}")
