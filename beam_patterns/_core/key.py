"""The key by which a pattern groups its records."""

import dataclasses
from collections.abc import Sequence

import polars as pl

from beam_patterns._core.block import Block
from beam_patterns._core.selectors import (
    Choices,
    Field,
    Note,
    Position,
    Selector,
    columns_for,
    selectors,
)
from beam_patterns._core.values import frame_of


@dataclasses.dataclass(frozen=True)
class Key:
    """A key of zero or more parts, each with the name that it has in a record built from it."""

    parts: Sequence[Selector]
    names: Sequence[str]

    @classmethod
    def chosen(cls, choices: Choices | None, parameter: str) -> "Key":
        parts = selectors(choices, parameter)
        unnamed = ["key"] if len(parts) == 1 else [f"key_{index}" for index in range(len(parts))]
        return cls(parts, [part.name or name for part, name in zip(parts, unnamed, strict=True)])

    @classmethod
    def of_fields(cls, names: Sequence[str]) -> "Key":
        return cls([Field(name) for name in names], names)

    def numbered(self) -> "Key":
        """The key with names that no two of its parts share."""
        return Key(self.parts, [f"key {index}" for index in range(len(self.parts))])

    def columns(self, block: Block) -> pl.DataFrame:
        """The key of each record."""
        named = zip(columns_for(block, self.parts), self.names, strict=True)
        return frame_of([column.alias(name) for column, name in named], len(block))

    @property
    def notes(self) -> list[str]:
        """The notes that the key reads."""
        return [part.label for part in self.parts if isinstance(part, Note)]

    def attach(self, block: Block) -> Block:
        """The block with the computed parts of the key as notes, for `attached` to read."""
        moved = zip(self.parts, self.attached().parts, strict=True)
        computed = [(part, note) for part, note in moved if note is not part]
        columns = columns_for(block, [part for part, _ in computed])
        labels = [note.label for _, note in computed if isinstance(note, Note)]
        return block.noting(*map(pl.Series.alias, columns, labels))

    def attached(self) -> "Key":
        """This key on blocks from `attach`, so that a user's function runs once for a record."""
        parts = [
            part if isinstance(part, Field | Position | Note) else Note(f"key {name}")
            for part, name in zip(self.parts, self.names, strict=True)
        ]
        return Key(parts, self.names)
