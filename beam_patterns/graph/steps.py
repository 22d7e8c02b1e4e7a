"""The steps of message passing, as a chain of shuffles."""

import dataclasses
import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import apache_beam as beam
import polars as pl

from beam_patterns._core.block import Block, Columns, require_fields
from beam_patterns.errors import PatternError
from beam_patterns.graph.formulas import unified
from beam_patterns.graph.partition import GraphCounters, Partition, Tally
from beam_patterns.graph.post import Answer, Letters, Mail, of_kind
from beam_patterns.graph.program import CHANGED, OUT_DEGREE, VERTEX, VertexProgram
from beam_patterns.graph.shelf import Shelved

MAX_STEPS = 128  # in one pipeline, whose graph the runners limit


class Dispatch(NamedTuple):
    """What one partition has for another after a step."""

    sender: int
    tally: Tally
    messages: pl.DataFrame | None


class Stopped(NamedTuple):
    """A partition that takes no more steps in this pipeline. Its vertices are on the shelf."""

    partition: Partition
    vertices: Shelved
    settled: bool


@dataclasses.dataclass(frozen=True)
class Stepper:
    """Takes partitions up to a given step, or until the program settles.

    Attributes:
        last_step: The step to stop after.
        last_step_alone: That for a graph of one partition, whose steps need no shuffle.
        folder: Where to keep tables, if not in the shuffle.
    """

    program: VertexProgram
    last_step: int
    last_step_alone: int
    folder: str | None = None

    def begin(self, partition: Partition) -> Letters:
        """The letters that lead to the partition's next step."""
        tally, messages = partition.send(self.program)
        addressed: dict[int, pl.DataFrame] = {}
        if messages.height and not self._is_at_last_step(partition):
            combined = self.program.combine(messages)
            GraphCounters.MESSAGES_SENT.inc(messages.height)
            GraphCounters.MESSAGES_AFTER_COMBINING.inc(combined.height)
            addressed = partition.address(combined)
        yield partition.number, partition
        for other in range(len(partition.sizes)):
            yield other, Dispatch(partition.number, tally, addressed.get(other))

    def advance(self, number: int, letters: list[Any]) -> Letters:
        if of_kind(Stopped, letters):
            return [(number, letters[0])]
        while True:
            (partition,) = of_kind(Partition, letters)
            # In a fixed order, every partition gets the very same sums, and so decides alike.
            dispatches = sorted(of_kind(Dispatch, letters), key=operator.itemgetter(0))
            tally = functools.reduce(operator.add, (each.tally for each in dispatches))
            frontiers = (*partition.frontiers, tally.changed)
            partition = dataclasses.replace(partition.typed_as(tally.types), frontiers=frontiers)
            settled = partition.has_settled(self.program, tally)
            if settled or self._is_at_last_step(partition):
                vertices = Shelved.of(partition.vertices, self.folder)
                emptied = dataclasses.replace(partition, vertices=tally.types)
                return [(number, Stopped(emptied, vertices, settled))]
            partition = partition.updated(self.program, self._received(dispatches), tally)
            GraphCounters.STEPS.inc(number == 0)
            GraphCounters.VERTICES_CHANGED.inc(int(partition.vertices[CHANGED].sum()))
            if len(partition.sizes) > 1:
                return self.begin(partition)
            letters = [letter for _, letter in self.begin(partition)]

    def _received(self, dispatches: Sequence[Dispatch]) -> pl.DataFrame | None:
        received = [each.messages for each in dispatches if each.messages is not None]
        if len(received) > 1:
            return self.program.combine(unified(received))
        return received[0] if received else None

    def _is_at_last_step(self, partition: Partition) -> bool:
        last = self.last_step if len(partition.sizes) > 1 else self.last_step_alone
        return partition.step >= last


class Steps(beam.PTransform[Mail, Mail]):
    """From the letters of `Stepper.begin` to a `Stopped` for each partition.

    Args:
        steps: The most steps that need a shuffle each.
        partitions: Their number, if it is known yet.
    """

    def __init__(self, stepper: Stepper, steps: int, partitions: int | None) -> None:
        super().__init__()
        self._stepper = stepper
        self._steps = 0 if partitions == 1 else steps

    def expand(self, mail: Mail) -> Mail:
        for step in range(self._steps):
            mail |= f"Step {step + 1}" >> Answer(self._stepper.advance)
        return mail | "Stop" >> Answer(self._stepper.advance)


def require_steps(name: str, steps: int) -> None:
    if not isinstance(steps, int) or not 1 <= steps <= MAX_STEPS:
        raise PatternError(
            f"{name} takes 1 to {MAX_STEPS}, the most for one pipeline; got {steps!r}. "
            "bp.graph.run goes on in further pipelines"
        )


def result_of(vertices: Shelved, program: VertexProgram) -> Block:
    table = vertices.table.drop(OUT_DEGREE, CHANGED)
    # Without vertices, a `start` that is a function has named no fields.
    if program.result is not None and (table.height or table.width > 1):
        require_fields(program.result, table.columns)
        table = table.select(VERTEX, *program.result)
    return Columns(table)
