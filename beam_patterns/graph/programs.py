"""The built-in vertex programs. They use nothing that a user's program cannot."""

import dataclasses
import numbers
from collections.abc import Iterable
from typing import Any

import polars as pl

from beam_patterns.errors import PatternError
from beam_patterns.graph.program import Id, VertexProgram

vertex, step, message = pl.col("vertex"), pl.col("step"), pl.col("message")
distance, rank = pl.col("distance"), pl.col("rank")
_AT_A_SOURCE = pl.when("is_source").then(pl.lit(0, pl.Int64))
_NO_VERTEX = pl.when(False).then(vertex)


@dataclasses.dataclass(repr=False)
class _BuiltIn(VertexProgram):
    def identity(self) -> str:
        # Unlike a digest of the code, this is the same in every release. A subclass is a user's.
        return repr(self) if type(self).__module__ == __name__ else super().identity()

    def __repr__(self) -> str:
        given = [f"{each.name}={getattr(self, each.name)!r}" for each in dataclasses.fields(self)]
        return f"{type(self).__name__}({', '.join(given)})"


@dataclasses.dataclass(repr=False)
class BreadthFirstSearch(_BuiltIn):
    """The fewest edges from any source to each vertex, as `distance`: null if there is no path.

    Args:
        sources: One vertex or several.
        max_depth: The distance past which vertices count as unreachable.
        predecessors: Whether to give `predecessor` too: the vertex before this one on a shortest
            path, and the smallest if there are several.

    Example:
        >>> search = bp.graph.BreadthFirstSearch("a", predecessors=True)
        >>> show([("a", "b"), ("b", "c"), ("d", "a")], bp.graph.MessagePassing(search, steps=2))
        {'vertex': 'a', 'distance': 0, 'predecessor': None}
        {'vertex': 'b', 'distance': 1, 'predecessor': 'a'}
        {'vertex': 'c', 'distance': 2, 'predecessor': 'b'}
        {'vertex': 'd', 'distance': None, 'predecessor': None}
        True
    """

    sources: Id | Iterable[Id]  # type: ignore[assignment]
    max_depth: int | None = None
    predecessors: bool = False

    def __post_init__(self) -> None:
        _require_count("max_depth", self.max_depth, least=0)
        start, update = {"distance": _AT_A_SOURCE}, {"distance": distance.fill_null(step)}
        if self.predecessors:
            start["predecessor"] = _NO_VERTEX
            update["predecessor"] = (
                pl.when(distance.is_null()).then(message).otherwise("predecessor")
            )
        goes_on = distance.is_not_null() if self.max_depth is None else distance < self.max_depth
        VertexProgram.__init__(
            self,
            sources=self.sources,
            start=start,
            send=pl.when(goes_on).then(vertex if self.predecessors else distance),
            combine="min",
            update=update,
        )
        _require_sources(self)


@dataclasses.dataclass(repr=False)
class ShortestPaths(_BuiltIn):
    """The least total weight from any source to each vertex, as `distance`, by Bellman-Ford.

    Weights may be negative. A negative cycle that a source reaches is an error.

    Example:
        >>> roads = [(1, 2, 7.5), (1, 3, 1.0), (3, 2, 2.0)]
        >>> show(roads, bp.graph.MessagePassing(bp.graph.ShortestPaths(1), steps=3))
        {'vertex': 1, 'distance': 0.0}
        {'vertex': 2, 'distance': 3.0}
        {'vertex': 3, 'distance': 1.0}
        True
    """

    sources: Id | Iterable[Id]  # type: ignore[assignment]

    def __post_init__(self) -> None:
        # Brent's way to find a cycle early: a path remembers where it was at step 1, 2, 4, 8...
        offer, landmark = pl.col("message.distance"), pl.col("message.landmark")
        is_better = (offer < distance).fill_null(True)
        marked = pl.when(step.bitwise_count_ones() == 1).then(vertex).otherwise(landmark)
        has_looped = (landmark == vertex) | (step >= pl.col("vertex_count"))
        VertexProgram.__init__(
            self,
            sources=self.sources,
            weighted=True,
            start={"distance": _AT_A_SOURCE, "landmark": vertex, "looped": pl.lit(False)},
            send={"distance": distance + pl.col("weight"), "landmark": "landmark"},
            combine="min",
            update={
                "distance": pl.min_horizontal(distance, offer),
                "landmark": pl.when(is_better).then(marked).otherwise("landmark"),
                "looped": is_better & has_looped,
            },
            errors={"is on or behind a negative cycle, so it has no shortest path": "looped"},
            result=["distance"],
        )
        _require_sources(self)


@dataclasses.dataclass(init=False, repr=False)
class ConnectedComponents(_BuiltIn):
    """The smallest id that each vertex is connected to, along edges either way, as `component`.

    Example:
        >>> components = bp.graph.ConnectedComponents()
        >>> show([(2, 1), (3, 2), (5, 4)], bp.graph.MessagePassing(components, steps=3))
        {'vertex': 1, 'component': 1}
        {'vertex': 2, 'component': 1}
        {'vertex': 3, 'component': 1}
        {'vertex': 4, 'component': 4}
        {'vertex': 5, 'component': 4}
        True
    """

    def __init__(self) -> None:
        VertexProgram.__init__(
            self,
            undirected=True,
            start={"component": vertex},
            send="component",
            combine="min",
            update={"component": pl.min_horizontal("component", message)},
        )


@dataclasses.dataclass(repr=False)
class PageRank(_BuiltIn):
    """The share of its time that a random walk spends at each vertex, as `rank`.

    Ranks start equal and sum to 1. That of a vertex without edges out is spread over all vertices.
    A repeated edge counts each time, and weights are not read.

    Args:
        iterations: Stop after this many steps.
        damping: The chance that the walk follows an edge.
        tolerance: Stop once the ranks' changes in a step sum to less than this. It is 1e-6 unless
            `iterations` is given. With both, the first to be met counts.

    Example:
        >>> ranks = bp.graph.PageRank(iterations=1, damping=0.5)
        >>> show([(1, 2)], bp.graph.MessagePassing(ranks, steps=1))
        {'vertex': 1, 'rank': 0.375}
        {'vertex': 2, 'rank': 0.625}
        True
    """

    iterations: int | None = None
    damping: float = 0.85
    tolerance: float | None = None

    def __post_init__(self) -> None:
        _require_count("iterations", self.iterations, least=1)
        if not (isinstance(self.damping, numbers.Real) and 0 <= self.damping <= 1):
            raise PatternError(f"damping takes a number from 0 to 1; got {self.damping!r}")
        if self.tolerance is None:
            self.tolerance = 0.0 if self.iterations else 1e-6
        elif not (isinstance(self.tolerance, numbers.Real) and self.tolerance > 0):
            raise PatternError(f"tolerance takes a number above 0; got {self.tolerance!r}")
        count, out_degree = pl.col("vertex_count"), pl.col("out_degree")
        received = message.fill_null(0.0) + pl.col("dangling") / count
        new_rank = (1 - self.damping) / count + self.damping * received
        is_steady = pl.col("movement") < self.tolerance
        VertexProgram.__init__(
            self,
            start={"rank": 1 / count, "moved": pl.lit(float("inf"))},
            send=rank / out_degree,
            combine="sum",
            update={"rank": new_rank, "moved": (new_rank - rank).abs()},
            totals={"dangling": pl.when(out_degree == 0).then(rank), "movement": "moved"},
            until=is_steady | (step >= self.iterations) if self.iterations else is_steady,
            result=["rank"],
        )


def _require_count(name: str, value: Any, least: int) -> None:
    if value is not None and not (isinstance(value, numbers.Integral) and int(value) >= least):
        raise PatternError(f"{name} takes a whole number of {least} or more; got {value!r}")


def _require_sources(program: VertexProgram) -> None:
    if not program.sources:
        raise PatternError(f"{type(program).__name__} needs at least one source vertex")
