"""From edges and vertices to partitions, in three shuffles.

1. Edges go to their source's partition, which asks the partition of each target for its number.
2. Each partition now knows all its vertices. It numbers them, and answers.
3. Each partition addresses its edges by those numbers, and starts the program.

If `start` is a function, a fourth lets the partitions agree on the fields that it gave.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np
import polars as pl

from beam_patterns._core.block import Block, Columns
from beam_patterns._core.exchange import per_window
from beam_patterns._core.handover import Known
from beam_patterns._core.hashing import hash_keys
from beam_patterns._core.key import Key
from beam_patterns._core.limits import Limits
from beam_patterns._core.partitioner import bucket_of, scatter
from beam_patterns._core.pattern import Sides, flattened
from beam_patterns._core.survey import TakeSurvey
from beam_patterns._core.windows import is_global, require_plain_windows, require_same_windows
from beam_patterns.counters import TaskCounters
from beam_patterns.errors import PatternError
from beam_patterns.graph.formulas import unified
from beam_patterns.graph.messages import TO
from beam_patterns.graph.partition import GraphCounters, Partition
from beam_patterns.graph.post import Answer, Letters, Mail, Post, of_kind
from beam_patterns.graph.program import (
    CHANGED,
    IS_SOURCE,
    OUT_DEGREE,
    VERTEX,
    VertexProgram,
    require_free,
)
from beam_patterns.graph.shelf import Shelved
from beam_patterns.graph.steps import Stepper
from beam_patterns.graph.tables import (
    SOURCE,
    TARGET,
    Piece,
    Tables,
    require_one_kind,
    require_same_fields,
)

MAX_PARTITIONS = 1024  # each writes to every other in each step
_NO_VERTICES = pl.DataFrame(schema={VERTEX: pl.Null})


class _Share(NamedTuple):
    """A partition's share of one block of the input."""

    partitions: int
    piece: Piece
    digest: int


class _Own(NamedTuple):
    """What a partition carries from one shuffle to the next."""

    vertices: pl.DataFrame
    listed: pl.DataFrame
    edges: Shelved | None


class _Ask(NamedTuple):
    sender: int
    partitions: int
    targets: pl.Series
    listed_fields: pl.DataFrame
    read_from: set[tuple[str, ...]]
    digest: int


class _Reply(NamedTuple):
    sender: int
    size: int
    rows: pl.Series | None
    sources_found: list[str]
    digest: int


class _Fields(NamedTuple):
    sender: int
    types: pl.DataFrame


class Load(beam.PTransform[Sides, Mail]):
    """Edges, and perhaps vertices, to the letters that lead to the first step."""

    def __init__(self, tables: Tables, stepper: Stepper, partitions: int | None) -> None:
        super().__init__()
        self._tables = tables
        self._stepper = stepper
        self._partitions = partitions

    def expand(self, sides: Sides) -> Mail:
        for side in sides:
            require_plain_windows(side, "MessagePassing")
            require_same_windows(sides[0], side, "MessagePassing")
        tables, stepper, pipeline = self._tables, self._stepper, sides[0].pipeline
        blocks, readers = tables.blocks_and_readers(sides)
        count: Any = self._partitions
        if count is None:
            limits, keys = Limits.of(pipeline), [Key([], [])] * len(sides)
            sized = beam.Map(lambda of: _enough(sum(each.size for each in of), tables, limits))
            count = per_window(blocks | TakeSurvey(*keys) | "Count partitions" >> sized)
        mail = [
            side | f"Partition {at}" >> Post(functools.partial(_shares, read), count)
            for at, (side, read) in enumerate(zip(blocks, readers, strict=True))
        ]
        if is_global(sides[0]):  # even an empty graph lacks its sources, or has settled
            nothing = Piece(pl.DataFrame())
            start = Post(lambda _, partitions: [(0, _Share(partitions or 1, nothing, 0))], count)
            mail.append(pipeline | beam.Impulse() | "Start" >> start)
        letters = flattened(mail)
        for label, answer in stages(stepper).items():
            letters |= label >> Answer(answer)
        return letters


def stages(stepper: Stepper) -> dict[str, Callable[[int, list[Any]], Letters]]:
    """What a partition does after each shuffle."""
    then = {"Agree on fields": functools.partial(_agree_on_fields, stepper)}
    return {
        "Sort edges": _sort_edges,
        "Number vertices": functools.partial(_number_vertices, stepper.program),
        "Address edges": functools.partial(_address_edges, stepper),
        **(then if stepper.program.start.has_function else {}),
    }


def partition_count(sides: Sides, tables: Tables, chosen: int | None) -> int | None:
    """The number of partitions, if it can be told before the job runs."""
    if chosen is not None:
        if not isinstance(chosen, int) or not 1 <= chosen <= MAX_PARTITIONS:
            raise PatternError(f"partitions takes 1 to {MAX_PARTITIONS:,}; got {chosen!r}")
        return chosen
    sizes = [Known.of(side).size for side in sides]
    limits = Limits.of(sides[0].pipeline)
    return None if None in sizes else _enough(sum(filter(None, sizes)), tables, limits)


def _enough(size: int, tables: Tables, limits: Limits) -> int:
    # The fewer the partitions, the more messages combine before the shuffle.
    needed = math.ceil(2 * size * (1 + tables.both_ways) / limits.memory)
    return min(max(1, needed), MAX_PARTITIONS)


def _homes(ids: pl.Series, partitions: int) -> Any:
    return bucket_of(hash_keys(ids.to_frame(), stable=True), partitions)


def _shares(read: Callable[[Block], Piece], block: Block, partitions: int) -> Letters:
    if not len(block):
        return
    piece = read(block)
    TaskCounters.RECORDS_SHUFFLED.inc(piece.table.height)
    homes, digest = _homes(piece.table.to_series(), partitions), piece.digest()
    for home, rows in scatter(Columns(piece.table), homes):
        yield home, _Share(partitions, piece._replace(table=rows.frame()), digest)
        digest = 0


def _sort_edges(number: int, shares: list[_Share]) -> Letters:
    tables, partitions = [share.piece.table for share in shares], shares[0].partitions
    require_one_kind([table.dtypes[0] for table in tables if table.width])
    no_edges = pl.DataFrame(schema={SOURCE: pl.Null, TARGET: pl.Null})
    edges = unified([table for table in tables if SOURCE in table.columns[:1]] or [no_edges])
    listed = unified([table for table in tables if VERTEX in table.columns[:1]] or [_NO_VERTICES])
    GraphCounters.EDGES.inc(edges.height)

    targets, asked = edges[TARGET].unique(), {}
    own = _Own(_NO_VERTICES.with_columns(pl.lit(0).alias(OUT_DEGREE)), listed, None)
    if edges.height:
        by_home = scatter(Columns(targets.to_frame()), _homes(targets, partitions))
        asked = {home: some.field(TARGET) for home, some in by_home}
        # Until the replies come, a target is known by its place among all that were asked for.
        places = pl.concat(asked.values()).to_frame().with_row_index(TO)
        edges = edges.join(places, on=TARGET).drop(TARGET).sort(SOURCE)
        degrees = edges[SOURCE].rle().struct.unnest().select(vertex="value", out_degree="len")
        own = _Own(degrees, listed, Shelved.of(edges.drop(SOURCE)))
    yield number, own
    read_from = {share.piece.read_from for share in shares} - {()}
    digest = sum(share.digest for share in shares)
    for other in range(partitions):
        wanted = asked.get(other, targets.clear())
        yield other, _Ask(number, partitions, wanted, listed.clear(), read_from, digest)


def _number_vertices(program: VertexProgram, number: int, letters: list[Any]) -> Letters:
    asks, owned = of_kind(_Ask, letters), of_kind(_Own, letters)
    require_same_fields({fields for ask in asks for fields in ask.read_from})
    listed = unified([*(own.listed for own in owned), *(ask.listed_fields for ask in asks)])
    named = [listed[VERTEX], *(own.vertices[VERTEX] for own in owned), *(a.targets for a in asks)]
    require_one_kind([ids.dtype for ids in named if ids.dtype != pl.Null])
    vertices = unified([ids.to_frame(VERTEX) for ids in named])
    ids = vertices[VERTEX].cast(pl.Int64) if vertices.dtypes == [pl.Null] else vertices[VERTEX]
    ids = ids.unique().sort()
    GraphCounters.VERTICES.inc(len(ids))

    def rows_of(some: pl.Series) -> pl.Series:
        return ids.search_sorted(some.cast(ids.dtype))

    degrees = np.zeros(len(ids), np.int64)
    for own in owned:
        degrees[rows_of(own.vertices[VERTEX]).to_numpy()] = own.vertices[OUT_DEGREE].to_numpy()
    # On a command line every id is text, so a source is matched as text.
    is_source = ids.cast(pl.String).is_in(program.sources) if program.sources else ids.is_null()
    vertices = pl.DataFrame({VERTEX: ids, OUT_DEGREE: degrees, IS_SOURCE: is_source})
    yield number, _Own(vertices, listed, owned[0].edges if owned else None)
    found, digest = ids.filter(is_source).cast(pl.String).to_list(), sum(a.digest for a in asks)
    rows = {ask.sender: rows_of(ask.targets) for ask in asks}
    for other in range(asks[0].partitions):
        yield other, _Reply(number, len(ids), rows.get(other), found, digest % 2**64)


def _address_edges(stepper: Stepper, number: int, letters: list[Any]) -> Letters:
    (own,), program = of_kind(_Own, letters), stepper.program
    replies = sorted(of_kind(_Reply, letters), key=lambda reply: reply.sender)
    if absent := set(program.sources).difference(*(reply.sources_found for reply in replies)):
        raise PatternError(f"the source {min(absent)!r} is not a vertex of the graph")
    sizes, edges = [reply.size for reply in replies], pl.DataFrame(schema={TO: pl.UInt32})
    if own.edges:
        dtype = pl.UInt32 if sum(sizes) < 2**32 else pl.Int64
        numbers = pl.concat(
            reply.rows.cast(dtype) + first
            for reply, first in zip(replies, itertools.accumulate([0, *sizes]), strict=False)
            if reply.rows is not None
        )
        edges = own.edges.table.with_columns(numbers.gather(own.edges.table[TO]).alias(TO))
    vertices = own.vertices.select(VERTEX, OUT_DEGREE, pl.col(VERTEX).is_not_null().alias(CHANGED))
    blank = Partition(number, sizes, vertices, Shelved.of(edges, stepper.folder), replies[0].digest)
    state = program.start.of(blank.seen(_with_fields(own.vertices, own.listed)))
    require_free(state.columns)
    started = dataclasses.replace(blank, vertices=vertices.with_columns(state))
    if not program.start.has_function:
        return stepper.begin(started)
    fields = _Fields(number, started.vertices.clear())
    return [(number, started), *((other, fields) for other in range(len(sizes)))]


def _agree_on_fields(stepper: Stepper, _: int, letters: list[Any]) -> Letters:
    (partition,) = of_kind(Partition, letters)
    fields = sorted(of_kind(_Fields, letters), key=lambda each: each.sender)
    return stepper.begin(partition.typed_as(unified([each.types for each in fields])))


def _with_fields(vertices: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """The vertices with the fields of their records, which are null for one that has none."""
    if listed.width == 1:
        return vertices
    require_free(listed.columns[1:])
    listed = listed.cast({VERTEX: vertices.schema[VERTEX]}).unique()
    if (repeated := listed[VERTEX].filter(listed[VERTEX].is_duplicated())).len():
        raise PatternError(f"the vertex {repeated[0]!r} is listed twice, with different fields")
    return vertices.join(listed, on=VERTEX, how="left", maintain_order="left")
