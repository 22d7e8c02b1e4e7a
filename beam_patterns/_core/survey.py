"""The survey: one small summary of a pattern's inputs for each window, taken as the job runs."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import apache_beam as beam
import polars as pl

from beam_patterns._core.block import Block, Columns
from beam_patterns._core.equality import kinds_of
from beam_patterns._core.key import Key
from beam_patterns._core.key_sample import KeySample
from beam_patterns._core.pattern import Sides, flattened
from beam_patterns._core.room import Room
from beam_patterns._core.values import common_type, frame_of


@dataclasses.dataclass(frozen=True)
class Survey:
    rows: int = 0
    size: int = 0
    schema: Mapping[str, pl.DataType] = dataclasses.field(default_factory=dict)
    key_kinds: Sequence[frozenset[str]] = ()
    """For each part of the key, the kinds of value in it, such as text or numbers."""
    sample: KeySample | None = None

    @staticmethod
    def of(block: Block, key: Key, sample: bool = False) -> "Survey":
        keys = key.columns(block)
        kinds = [kinds_of(column) for column in keys]
        drawn = KeySample.of(keys) if sample and len(block) else None
        return Survey(len(block), block.nbytes, dict(block.schema()), kinds, drawn)

    def __add__(self, other: "Survey") -> "Survey":
        schema = {
            name: common_type([each.schema.get(name, pl.Null()) for each in (self, other)])
            for name in {**self.schema, **other.schema}
        }
        parts = itertools.zip_longest(self.key_kinds, other.key_kinds, fillvalue=frozenset[str]())
        kinds = [ours | theirs for ours, theirs in parts]
        sample = self.sample or other.sample
        if self.sample and other.sample:
            sample = self.sample + other.sample
        return Survey(self.rows + other.rows, self.size + other.size, schema, kinds, sample)

    def narrowed_to(self, keep: Callable[[pl.DataFrame], pl.Series]) -> "Survey":
        """An estimate, from the sample, for just the records whose keys pass a test."""
        if self.sample is None:
            return self
        sample = self.sample.filter(keep(self.sample.keys))
        share = sample.keys.height / self.sample.keys.height
        rows, size = round(share * self.rows), round(share * self.size)
        return dataclasses.replace(self, rows=rows, size=size, sample=sample)

    def blank(self, rows: int) -> Block:
        """Records with every field of the input, all null."""
        columns = [pl.Series(name, dtype=dtype).clear(rows) for name, dtype in self.schema.items()]
        return Columns(frame_of(columns, rows))


Surveys = tuple[Survey, ...]


class TakeSurvey(beam.PTransform[Sides, Any]):
    """One survey of each input, together as one element of every window that has any block.

    Args:
        keys: The key of each input.
        sample: Whether to draw a sample of the keys.
        only: The inputs to look at, if not all. The others count as empty.
    """

    def __init__(self, *keys: Key, sample: bool = False, only: Sequence[int] = ()) -> None:
        super().__init__()
        self._sample = sample
        self._only = only or range(len(keys))
        self._keys = keys

    def expand(self, sides: Sides) -> Any:
        measured = [
            sides[side]
            | f"Measure {side}"
            >> beam.Map(_measure, side, self._keys, self._sample, Room(sides[side]))
            for side in self._only
        ]
        return flattened(measured) | beam.CombineGlobally(_add).without_defaults()


def _measure(block: Block, side: int, keys: Sequence[Key], sample: bool, room: Room) -> Surveys:
    room.hold(block)
    return tuple(
        Survey.of(block, key, sample) if at == side else Survey() for at, key in enumerate(keys)
    )


def _add(surveys: Iterable[Surveys]) -> Surveys:
    return tuple(sum(of_one_side, Survey()) for of_one_side in zip(*surveys, strict=True))
