"""The order in which a pattern puts its records."""

import dataclasses
from collections.abc import Sequence

import polars as pl

from beam_patterns._core.block import Block
from beam_patterns._core.comparison import Sortable, sorting
from beam_patterns._core.fingerprint import fingerprints
from beam_patterns._core.key import Key
from beam_patterns._core.selectors import Choice, Note, Selector, selector
from beam_patterns.errors import PatternError

DRAW = "draw"
"""The note by which a random order sorts."""


@dataclasses.dataclass(frozen=True)
class Directed:
    choice: Choice
    descending: bool


def ascending(by: Choice) -> Directed:
    """A part of an order that puts small values first, as `"field:asc"` does for a field."""
    return Directed(by, descending=False)


def descending(by: Choice) -> Directed:
    """A part of an order that puts large values first, as `"field:desc"` does for a field.

    >>> show(["fig", "banana"], bp.TotalOrderSort(bp.descending(len)))
    (0, 'banana')
    (1, 'fig')
    """
    return Directed(by, descending=True)


@dataclasses.dataclass(frozen=True)
class RandomOrder:
    """The order of `Shuffle`, for `Write(order_by=...)`: every permutation is as likely.

    Args:
        seed: Gives the same order for the same records, at the cost of a second shuffle.
    """

    seed: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.seed, int | None):
            raise PatternError(f"seed takes a whole number, not {self.seed!r}")


Ordering = Choice | Directed | Sequence[Choice | Directed]
"""How users give an order: `"a"`, `"b:desc"`, a position, an expression, a function, one of those
in `descending`, or a list of them."""


@dataclasses.dataclass(frozen=True)
class Order:
    """An order of records, in which a hash of their contents breaks ties.

    So the order does not depend on how records arrive: only equal records can change places.
    """

    key: Key
    descending: Sequence[bool]
    breaks_ties: bool = True
    random: RandomOrder | None = None

    @classmethod
    def chosen(cls, by: Ordering | RandomOrder, parameter: str) -> "Order":
        """A user's order for `SortBlocks`, which alone can draw a random one."""
        if isinstance(by, RandomOrder):
            return dataclasses.replace(cls.of_note(DRAW), random=by)
        return cls.by_value(by, parameter)

    @classmethod
    def optional(cls, by: Ordering | None, parameter: str) -> "Order":
        """A user's order, or else one in which all records tie and stay as they are."""
        return (
            cls(Key([], []), [], breaks_ties=False) if by is None else cls.by_value(by, parameter)
        )

    @classmethod
    def by_value(cls, by: Ordering, parameter: str) -> "Order":
        directed = directed_parts(by, descending=False)
        if not directed:
            raise PatternError(f"{parameter} needs something to order by, such as a field's name")
        parts = [selector(each.choice, parameter) for each in directed]
        # Errors show these names, and they must differ.
        names: list[str] = []
        for at, part in enumerate(parts, 1):
            is_named = part.name and repr(part.name) not in names
            names.append(repr(part.name) if is_named else f"part {at} of {parameter}")
        return cls(Key(parts, names), [each.descending for each in directed])

    @classmethod
    def of_note(cls, label: str) -> "Order":
        """Ascending by a note, with ties in no particular order."""
        return cls(Key([Note(label)], [label]), [False], breaks_ties=False)

    def within(self, label: str) -> "Order":
        """Ascending by a note, and then in this order."""
        key = Key([Note(label), *self.key.parts], [label, *self.key.names])
        return Order(key, [False, *self.descending], self.breaks_ties)

    @property
    def reads(self) -> Sequence[Selector]:
        return self.key.parts

    def attach(self, block: Block) -> Block:
        """The block with the notes that `attached` reads."""
        return self.key.attach(block)

    def attached(self) -> "Order":
        """This order on blocks from `attach`, for records that are compared more than once."""
        return dataclasses.replace(self, key=self.key.attached())

    def sortable(self, keys: pl.DataFrame) -> list[Sortable]:
        """Stand-ins for the columns of `key`."""
        return list(map(Sortable.of, keys, self.descending))

    def sorting(self, block: Block) -> pl.Series:
        """The indices that put the records in order."""
        columns = self.sortable(self.key.columns(block))
        if not self.breaks_ties:
            return sorting(columns)
        # A record's hash reads all its fields, so only records that tie pay for it.
        return sorting(columns, lambda rows: fingerprints(block.take(rows)))

    def sort(self, block: Block) -> Block:
        return block.take(self.sorting(block))


def directed_parts(by: Ordering, descending: bool) -> list[Directed]:
    """The parts of a user's order, each with its own direction or else this one."""
    several = by if isinstance(by, list | tuple) else [by]
    return [_directed(each, descending) for each in several]  # type: ignore[arg-type]


def _directed(part: Choice | Directed, descending: bool) -> Directed:
    if isinstance(part, Directed):
        return part
    if isinstance(part, str):
        name, _, direction = part.rpartition(":")
        if name and direction.lower() in ("asc", "desc"):
            return Directed(name, direction.lower() == "desc")
    return Directed(part, descending)
