"""What a join was asked for: its kind, its keys and the shape of its results."""

import dataclasses
import functools
from typing import Any

import apache_beam as beam

from beam_patterns._core.block import Block
from beam_patterns._core.grouping import distinct_keys
from beam_patterns._core.key import Key
from beam_patterns._core.selectors import Choices
from beam_patterns._core.survey import Surveys
from beam_patterns.errors import PatternError, unknown_name

LEFT, RIGHT = 0, 1
KINDS = ("inner", "left", "right", "full", "semi", "anti")


@dataclasses.dataclass(frozen=True)
class JoinSpec:
    how: str
    given_keys: tuple[Key, Key]
    pairs: bool = False
    key_value: bool = False

    @classmethod
    def of(
        cls,
        on: Choices | None,
        left_on: Choices | None,
        right_on: Choices | None,
        how: str,
        pairs: bool,
    ) -> "JoinSpec":
        if how not in KINDS:
            raise unknown_name("join kind", str(how), KINDS)
        if (left_on is None) != (right_on is None) or (on is not None and left_on is not None):
            raise PatternError("a join takes either on=, or both left_on= and right_on=")
        key_value = on is None and left_on is None
        if left_on is None:
            left = right = Key.chosen(0 if key_value else on, "on")
        else:
            left, right = Key.chosen(left_on, "left_on"), Key.chosen(right_on, "right_on")
        if len(left.parts) != len(right.parts) or not left.parts:
            raise PatternError(
                "a join needs as many key fields on the left as on the right, and at least one; "
                f"it got {len(left.parts)} and {len(right.parts)}"
            )
        return cls(how, (left, right), pairs, key_value)

    @functools.cached_property
    def keys(self) -> tuple[Key, Key]:
        """The key of each side, on blocks from `keyed`."""
        left, right = self.given_keys
        return left.attached(), keys_alone(right) if self.selects else right.attached()

    def keyed(self, block: Block, side: int) -> Block:
        """As much of a block as the join needs, with its keys computed."""
        if self.key_value:
            _require_key_values(block)
        if self.selects and side == RIGHT:
            return distinct_keys(self.given_keys[RIGHT].numbered(), block)
        return self.given_keys[side].attach(block)

    @property
    def selects(self) -> bool:
        """Whether the results are left records, and not records built from both sides."""
        return self.how in ("semi", "anti")

    @property
    def merges(self) -> bool:
        return not (self.selects or self.pairs or self.key_value)

    @property
    def element_type(self) -> Any:
        return dict[str, Any] if self.merges else tuple[Any, Any]

    def keeps_unmatched(self, side: int) -> bool:
        return self.how in (("left", "full", "anti"), ("right", "full"))[side]

    def gives_alone(self, side: int) -> bool:
        """Whether a record of this side can be a result without a partner."""
        return self.keeps_unmatched(side) or (side == LEFT and self.selects)

    def require_dicts_for(self, output_type: type | None) -> None:
        if output_type is not None and not (self.merges or self.selects):
            raise PatternError("output_type needs merged records, so give on= and not pairs=True")

    def require_comparable(self, surveys: Surveys) -> None:
        names = (key.names for key in self.given_keys)
        parts = zip(*names, *(survey.key_kinds for survey in surveys), strict=False)
        for left_name, right_name, left_kinds, right_kinds in parts:
            if left_kinds and right_kinds and left_kinds.isdisjoint(right_kinds):
                left, right = (" and ".join(sorted(kinds)) for kinds in (left_kinds, right_kinds))
                raise PatternError(
                    f"cannot join the left key {left_name!r}, which holds {left}, with the right "
                    f"key {right_name!r}, which holds {right}; give both one type, as with "
                    "types= / --type"
                )


def _require_key_values(block: Block) -> None:
    for record in block.records():
        if not isinstance(record, tuple) or len(record) != 2:
            raise PatternError(
                f"a join without on= takes (key, value) tuples, not {record!r:.100}; name the key"
            )


def require_two_sides(inputs: Any, pattern: str, names: str = "left, right") -> tuple[Any, Any]:
    sides = inputs if isinstance(inputs, tuple | list) else ()
    if len(sides) != 2 or not all(isinstance(side, beam.PCollection) for side in sides):
        raise PatternError(f"{pattern} takes two PCollections: ({names}) | {pattern}(...)")
    return sides[LEFT], sides[RIGHT]


def keys_alone(key: Key) -> Key:
    """The key of blocks that hold just the `numbered` keys."""
    return Key.of_fields(key.numbered().names)
