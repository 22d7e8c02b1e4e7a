"""Letters between the partitions of a graph: one shuffle, then each partition reads its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import apache_beam as beam

from beam_patterns._core import wire
from beam_patterns._core.dofn import StatelessDoFn
from beam_patterns._core.room import Room
from beam_patterns.counters import TaskCounters

T = TypeVar("T")

Letters = Iterable[tuple[int, Any]]
"""Values, each with the number of the partition that it is for."""
Mail: TypeAlias = Any
"""A PCollection of sealed letters."""


class Post(beam.PTransform[Any, Mail]):
    """Turns each element into letters."""

    def __init__(self, write: Callable[..., Letters], *side_inputs: Any) -> None:
        super().__init__()
        self._write = write
        self._arguments = side_inputs

    def expand(self, elements: Any) -> Mail:
        seal = beam.ParDo(_Seal(self._write, Room(elements)), *self._arguments)
        return elements | "Seal" >> seal.with_output_types(tuple[int, bytes])


class Answer(beam.PTransform[Mail, Mail]):
    """Delivers letters, and posts those that each partition writes after reading all of its own."""

    def __init__(self, answer: Callable[[int, list[Any]], Letters]) -> None:
        super().__init__()
        self._answer = answer

    def expand(self, mail: Mail) -> Mail:
        answer = self._answer

        def opened(delivery: tuple[int, Iterable[bytes]]) -> Letters:
            return answer(delivery[0], list(map(wire.loads, delivery[1])))

        return mail | "Deliver" >> beam.GroupByKey() | "Answer" >> Post(opened)


def of_kind(kind: type[T], letters: Sequence[Any]) -> list[T]:
    return [letter for letter in letters if isinstance(letter, kind)]


class _Seal(StatelessDoFn):
    def __init__(self, write: Callable[..., Letters], room: Room) -> None:
        self._room = room
        self._write = write

    def process(self, element: Any, *side_inputs: Any) -> Iterator[tuple[int, bytes]]:
        for partition, letter in self._write(element, *side_inputs):
            sealed = wire.dumps(letter)
            TaskCounters.SHUFFLE_BYTES.inc(len(sealed))
            self._room.take(len(sealed))
            yield partition, sealed
