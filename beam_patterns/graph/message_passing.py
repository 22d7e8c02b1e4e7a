"""A fixed number of steps of a vertex program, inside the caller's pipeline."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam

from beam_patterns._core import wire
from beam_patterns._core.block import Block
from beam_patterns._core.handover import Unpack
from beam_patterns._core.pattern import FlatMapBlocks, Pattern
from beam_patterns._core.selectors import Choice
from beam_patterns.graph.loading import Load, partition_count
from beam_patterns.graph.program import VertexProgram
from beam_patterns.graph.steps import Stepper, Steps, require_steps, result_of
from beam_patterns.graph.tables import Tables


class MessagePassing(Pattern):
    """Runs a vertex program for up to `steps` steps.

    Takes edges, or `(edges, vertices)` to add vertices that have no edge or that have fields.
    Gives `(vertices, settled)`: a dict of `vertex` and its state for each vertex, and one boolean,
    which is false if further steps had messages to deliver. Each window is a graph of its own.

    Three shuffles partition the graph, or four if `start` has a function. Each step is one more, in
    which the edges travel too, and messages are combined before it. A worker holds one partition:
    its vertices, and all the edges that leave them.

    Args:
        program: Such as `BreadthFirstSearch(1)`, or a `VertexProgram` of one's own.
        steps: From 1 to 128.
        undirected: Whether each edge also leads from its target to its source.
        source: The field that an edge leaves from. By default it and `target` are the fields of
            those names, or else the first two. Ids are all integers or all text.
        target: The field that it leads to.
        weight: For a program that reads weights: by default the field `weight`, or else the third.
            Edges of two fields weigh 1.
        partitions: Into how many parts to divide the graph, if not by its size.
        output_type: A NamedTuple or dataclass to give in place of dicts.

    Example:
        >>> path = [(1, 2), (2, 3), (3, 4)]
        >>> show(path, bp.graph.MessagePassing(bp.graph.BreadthFirstSearch(1), steps=2))
        {'vertex': 1, 'distance': 0}
        {'vertex': 2, 'distance': 1}
        {'vertex': 3, 'distance': 2}
        {'vertex': 4, 'distance': None}
        False

    To go on until the program settles, with checkpoints, use `run`.
    """

    def __init__(
        self,
        program: VertexProgram,
        steps: int,
        *,
        undirected: bool = False,
        source: Choice | None = None,
        target: Choice | None = None,
        weight: Choice | None = None,
        partitions: int | None = None,
        output_type: type | None = None,
    ) -> None:
        super().__init__()
        require_steps("steps", steps)
        self._tables = Tables(program, undirected, source, target, weight)
        self._steps = steps
        self._partitions = partitions
        self._output_type = output_type

    def expand(self, graph: Any) -> Any:
        sides = tuple(graph) if isinstance(graph, tuple | list) else (graph,)
        program, steps = self._tables.program, self._steps
        stepper = Stepper(program, steps, steps)
        partitions = partition_count(sides, self._tables, self._partitions)
        stopped = (
            sides | Load(self._tables, stepper, partitions) | Steps(stepper, steps, partitions)
        )

        def vertices(letter: tuple[int, bytes]) -> list[Block]:
            return [result_of(wire.loads(letter[1]).vertices, program)]

        blocks = stopped | "Vertices" >> FlatMapBlocks(vertices)
        settled = stopped | "Settled" >> beam.FlatMap(_settled)
        return blocks | Unpack(output_type=self._output_type), settled


def _settled(letter: tuple[int, bytes]) -> Iterator[bool]:
    if letter[0] == 0:  # all partitions agree
        yield wire.loads(letter[1]).settled
