"""The structured to hierarchical pattern."""

import dataclasses
import enum
from collections.abc import Iterator

import numpy as np
import polars as pl

from beam_patterns._core.batching import Batch
from beam_patterns._core.block import Block, Columns
from beam_patterns._core.exchange import Exchange, hash_partitioner, per_window
from beam_patterns._core.handover import Known, Pack, Unpack
from beam_patterns._core.join_spec import JoinSpec, require_two_sides
from beam_patterns._core.lists import GROUP, lists_of
from beam_patterns._core.matching import matching_rows
from beam_patterns._core.ordering import Order, Ordering
from beam_patterns._core.pattern import FlatMapBlocks, MapBlocks, Pattern, Records, Sides
from beam_patterns._core.selectors import Choices
from beam_patterns._core.spill import Run
from beam_patterns._core.survey import Surveys, TakeSurvey
from beam_patterns._core.windows import require_plain_windows, require_same_windows
from beam_patterns.counters import CounterGroup
from beam_patterns.errors import PatternError

_ORPHAN = "orphan"
_PAIRS_AT_ONCE = 2**22


class NestCounters(CounterGroup):
    """What `Nest` could not match."""

    ORPHANS = enum.auto()
    CHILDLESS_PARENTS = enum.auto()


class Nest(Pattern):
    """Puts into each parent a list of its children.

    Takes `(parents, children)`, of any records and in the same windows. Gives a dict for each
    parent: its fields, then the list, which is empty if it has no children. Keys match as in a
    join. Children without a parent are counted as `NestCounters.ORPHANS`. For more levels, nest
    the innermost first and use the result as children.

    Both inputs are shuffled once. One parent's children must fit in a worker's memory.

    Args:
        on: The key of both: a field, a position, an expression, a function, or a list of those.
        field: The name of the list.
        left_on: The parents' key, if the two differ.
        right_on: The children's key, if the two differ.
        order_by: The order within a list, as for `TotalOrderSort`; by default there is none.
        orphans: Whether to give `(nested, orphans)`, where the orphans are children as given.
        output_type: A NamedTuple or dataclass to give in place of dicts.
        buckets: The number of buckets to shuffle into; by default it follows the data.

    >>> posts = [{"id": 1}, {"id": 2}]
    >>> comments = [{"post": 1, "text": "Yes"}, {"post": 3, "text": "No"}]
    >>> nest = bp.Nest(left_on="id", right_on="post", field="comments", orphans=True)
    >>> show((posts, comments), nest)
    {'id': 1, 'comments': [{'post': 1, 'text': 'Yes'}]}
    {'id': 2, 'comments': []}
    {'post': 3, 'text': 'No'}

    For one flat record for each pair, use `Join`. For lists without parents, use `Collate`.
    """

    def __init__(
        self,
        on: Choices | None = None,
        field: str = "children",
        *,
        left_on: Choices | None = None,
        right_on: Choices | None = None,
        order_by: Ordering | None = None,
        orphans: bool = False,
        output_type: type | None = None,
        buckets: int | None = None,
    ) -> None:
        super().__init__()
        if on is None and left_on is None and right_on is None:
            raise PatternError("Nest takes either on=, or both left_on= and right_on=")
        if not isinstance(field, str) or not field:
            raise PatternError(f"field takes a name for the list of children, not {field!r}")
        spec = JoinSpec.of(on, left_on, right_on, "left", pairs=False)
        self._nester = _Nester(spec, Order.optional(order_by, "order_by"), field, orphans)
        self._output_type = output_type
        self._buckets = buckets

    def expand(self, inputs: Sides) -> Records:
        parents, children = _two_inputs(inputs)
        nester, keys = self._nester, self._nester.spec.keys
        sides = tuple(
            records
            | f"Pack {name}" >> Pack([*key.parts, *reads])
            | f"Key {name}" >> MapBlocks(key.attach)
            | f"Batch {name}" >> Batch()
            for name, records, key, reads in (
                ("parents", parents, nester.spec.given_keys[0], ()),
                ("children", children, nester.spec.given_keys[1], nester.order.reads),
            )
        )
        known, child_size = Known.of(parents), Known.of(children).size
        size = None if known.size is None or child_size is None else known.size + child_size
        surveys = sides | TakeSurvey(*keys)
        partitioner = hash_partitioner(sides, keys, self._buckets, size, surveys)
        blocks = sides | Exchange(partitioner, nester.reduce, per_window(surveys))
        known = Known(size, known.fields and [*known.fields, nester.field], known.columnar)
        unpack = Unpack(output_type=self._output_type, known=known)
        if not nester.keeps_orphans:
            return blocks | unpack
        nested = blocks | "Nested" >> FlatMapBlocks(_only, False)
        orphans = blocks | "Orphans" >> FlatMapBlocks(_only, True)
        return nested | unpack, orphans | "Unpack orphans" >> Unpack(like=children)


def _two_inputs(inputs: Sides) -> tuple[Records, Records]:
    parents, children = require_two_sides(inputs, "Nest", "parents, children")
    for records in inputs:
        require_plain_windows(records, "Nest")
    require_same_windows(parents, children, "Nest")
    return parents, children


def _only(block: Block, orphans: bool) -> list[Block]:
    return [block] if orphans == (block.notes is not None and _ORPHAN in block.notes) else []


@dataclasses.dataclass(frozen=True)
class _Nester:
    spec: JoinSpec
    order: Order
    field: str
    keeps_orphans: bool

    def reduce(self, parents: Run, children: Run, surveys: Surveys) -> Iterator[Block]:
        self.spec.require_comparable(surveys)
        if self.field in surveys[0].schema:
            raise PatternError(
                f"the parents already have a field {self.field!r}; "
                "give the list another name with field= / --as"
            )
        # Even a bucket without children gives lists of the children's type.
        nobody = surveys[1].blank(0).noting(pl.Series(GROUP, dtype=pl.UInt32))
        by_parent = self.order.within(GROUP)
        claimed: dict[int, np.ndarray] = {}
        for block in parents:
            found = list(self._children_of(block, children, claimed))
            yield self._nested(block, by_parent.sort(Block.concat(found)) if found else nobody)
        for number, block in enumerate(children):
            orphaned = ~claimed.get(number, np.zeros(len(block), bool))
            NestCounters.ORPHANS.inc(int(orphaned.sum()))
            if self.keeps_orphans:
                orphans = block.take(pl.Series(orphaned))
                yield orphans.noting(pl.repeat(True, len(orphans), eager=True).alias(_ORPHAN))

    def _children_of(
        self, parents: Block, children: Run, claimed: dict[int, np.ndarray]
    ) -> Iterator[Block]:
        """The children, each noted with the row of its parent and marked in `claimed`."""
        parent_key, child_key = self.spec.keys
        keys = parent_key.columns(parents)
        for number, block in enumerate(children):
            mask = claimed.setdefault(number, np.zeros(len(block), bool))
            for theirs, ours in matching_rows(keys, child_key.columns(block), _PAIRS_AT_ONCE):
                mask[ours.to_numpy()] = True
                if len(ours):
                    arrival = ours.arg_sort()
                    yield block.take(ours[arrival]).noting(theirs[arrival].alias(GROUP))

    def _nested(self, parents: Block, children: Block) -> Block:
        NestCounters.CHILDLESS_PARENTS.inc(len(parents) - children.note(GROUP).n_unique())
        lists = lists_of(children, len(parents)).alias(self.field)
        return parents.beside(Columns(lists.to_frame()))
