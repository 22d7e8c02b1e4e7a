"""How the records that a join has matched, or left alone, become its results."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from beam_patterns._core.block import Block, Columns, Objects
from beam_patterns._core.join_spec import LEFT, RIGHT, JoinSpec
from beam_patterns._core.selectors import Field, Function, Position, Selector
from beam_patterns._core.survey import Surveys


def shape_of(spec: JoinSpec, surveys: Surveys) -> "Shape":
    if spec.merges:
        return Merged(spec, surveys)
    if spec.selects:
        return Shape()
    return Paired() if spec.pairs else KeyValues()


class Shape:
    """Left records as they are, which is all that semi and anti joins give."""

    def prepared(self, side: int, block: Block) -> Block:
        """The block as `together` takes it: work that is done once, before rows repeat."""
        return block

    def together(self, left: Block, right: Block) -> Block:
        return left

    def alone(self, side: int, block: Block) -> Block:
        return block


class Paired(Shape):
    """`(left, right)`, with None for an absent partner."""

    def together(self, left: Block, right: Block) -> Block:
        return self._results(left.records(), right.records()).with_notes(left.notes)

    def alone(self, side: int, block: Block) -> Block:
        sides: list[Sequence[Any]] = [[None] * len(block)] * 2
        sides[side] = block.records()
        return self._results(*sides).with_notes(block.notes)

    def _results(self, lefts: Sequence[Any], rights: Sequence[Any]) -> Block:
        return Objects(list(zip(lefts, rights, strict=True)))


class KeyValues(Paired):
    """`(key, (left value, right value))`."""

    def _results(self, lefts: Sequence[Any], rights: Sequence[Any]) -> Block:
        return Objects(
            [
                ((left or right)[0], (left and left[1], right and right[1]))
                for left, right in zip(lefts, rights, strict=True)
            ]
        )


class Merged(Shape):
    """One dict with the key once, and `_right` after each right field whose name is taken."""

    def __init__(self, spec: JoinSpec, surveys: Surveys) -> None:
        self._keys = spec.keys
        self._surveys = surveys
        left_fields, right_fields = (list(survey.schema) for survey in surveys)
        self._key_fields: dict[str, int] = {}
        self._added: list[str] = []
        fields, dropped = left_fields + right_fields, set()
        left_key, right_key = spec.given_keys
        for at, (left, right) in enumerate(zip(left_key.parts, right_key.parts, strict=True)):
            name, twin = _field_of(left, left_fields), _field_of(right, right_fields)
            if name is not None:
                self._key_fields[name] = at
                dropped.add(twin)
            elif twin is None and isinstance(left, Function) and left_key.names[at] not in fields:
                self._key_fields[left_key.names[at]] = at
                self._added.append(left_key.names[at])
        self._right_names: dict[str, str] = {}
        taken = {*left_fields, *self._key_fields}
        for field in right_fields:
            if field not in dropped:
                name = field
                while name in taken or (name != field and name in right_fields):
                    name = f"{name}_right"
                taken.add(name)
                self._right_names[field] = name

    def prepared(self, side: int, block: Block) -> Block:
        if side == RIGHT:
            return block.renamed(self._right_names)
        return block.beside(self._key_as_fields(LEFT, block, self._added)) if self._added else block

    def together(self, left: Block, right: Block) -> Block:
        return left.beside(right)

    def alone(self, side: int, block: Block) -> Block:
        other = self._surveys[1 - side].blank(len(block))
        if side == LEFT:
            return self.prepared(LEFT, block).beside(self.prepared(RIGHT, other))
        key = self._key_as_fields(RIGHT, block, list(self._key_fields))
        return other.beside(key).beside(self.prepared(RIGHT, block))

    def _key_as_fields(self, side: int, block: Block, names: list[str]) -> Block:
        parts = self._keys[side].parts
        columns = {name: parts[self._key_fields[name]].column(block) for name in names}
        return Columns(pl.DataFrame(columns, height=len(block)))


def _field_of(part: Selector, fields: list[str]) -> str | None:
    """The top-level field that a part of a key is, if it is one."""
    if isinstance(part, Field):
        return part.path if part.path in fields or "." not in part.path else None
    if isinstance(part, Position) and -len(fields) <= part.index < len(fields):
        return fields[part.index]
    return None
