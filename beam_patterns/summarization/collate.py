"""The collating pattern, with a secondary sort."""

import contextlib
import dataclasses
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

from beam_patterns._core.block import Block, Columns, Objects
from beam_patterns._core.calling import in_lists, results_of, small_parts
from beam_patterns._core.equality import comparable
from beam_patterns._core.exchange import ExchangeByKey
from beam_patterns._core.grouping import fold_groups
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.key import Key
from beam_patterns._core.limits import Limits
from beam_patterns._core.lists import GROUP, lists_of
from beam_patterns._core.ordering import Order, Ordering
from beam_patterns._core.pattern import MapBlocks, Records
from beam_patterns._core.phases import KeyedPattern, KeyedPhases
from beam_patterns._core.ranges import sorted_blocks
from beam_patterns._core.selectors import Choices, require_distinct
from beam_patterns._core.spill import Run
from beam_patterns._core.values import stack
from beam_patterns.errors import PatternError

Apply = Callable[[Any, Iterator[Any]], Iterable[Any] | None]

_ITEMS = "items"


class Collate(KeyedPattern):
    """Brings the records of each key together, in order, as a list or through a function.

    Takes any records. Gives one dict for each key in each window: the key's fields, then `items`,
    the list of its records. With `apply` it gives what that function yields. Null keys form one
    group.

    Every record is shuffled once. A list must fit in a worker's memory. With `apply` a group may
    be of any size: it is sorted on the worker's disk if need be, and streamed.

    Args:
        by: The key: a field, a position, an expression, a function, or a list of those.
        order_by: The order within a group, as for `TotalOrderSort`; by default there is none.
        apply: Called as `apply(key, records)` for each group, with an iterator that it can read
            once. As in `beam.FlatMap`, it yields any number of results or returns a list of them.
            A key of several parts is a tuple.
        output_type: A NamedTuple or dataclass to give in place of dicts.
        buckets: The number of buckets to shuffle into; by default it follows the data.

    >>> visits = [{"user": "a", "at": 9}, {"user": "b", "at": 4}, {"user": "a", "at": 2}]
    >>> show(visits, bp.Collate(by="user", order_by="at"))
    {'user': 'a', 'items': [{'user': 'a', 'at': 2}, {'user': 'a', 'at': 9}]}
    {'user': 'b', 'items': [{'user': 'b', 'at': 4}]}
    >>> import itertools
    >>> def gaps(user, visits):
    ...     for earlier, later in itertools.pairwise(visits):
    ...         yield {"user": user, "gap": later["at"] - earlier["at"]}
    >>> show(visits, bp.Collate(by="user", order_by="at", apply=gaps))
    {'user': 'a', 'gap': 7}

    If the order does not matter to the result, `Summarize` shuffles far less.
    """

    def __init__(
        self,
        by: Choices,
        order_by: Ordering | None = None,
        apply: Apply | None = None,
        *,
        output_type: type | None = None,
        buckets: int | None = None,
    ) -> None:
        super().__init__()
        self._key = Key.chosen(by, "by")
        if not self._key.parts:
            raise PatternError("by needs something to group by, such as a field's name")
        if apply is not None and not callable(apply):
            raise PatternError(f"apply takes a function of a key and its records, not {apply!r}")
        require_distinct([*self._key.names] if apply else [*self._key.names, _ITEMS])
        self._order = Order.optional(order_by, "order_by")
        self._apply = apply
        self._output_type = output_type
        self._buckets = buckets

    def phases(self, records: Records) -> KeyedPhases:
        key, size = self._key, Known.of(records).size
        groups = _Groups(key.attached(), self._order, self._apply, Limits.of(records.pipeline))
        reduce = groups.streamed if self._apply else groups.listed
        known = Known(size, [*key.names, _ITEMS], columnar=True)
        unpack = Unpack(output_type=self._output_type, known=known)
        if self._apply:
            unpack = Unpack(output_type=self._output_type, element_type=Any)
        return KeyedPhases(
            [*key.parts, *self._order.reads],
            lambda blocks: blocks | "Attach key" >> MapBlocks(key.attach),
            ExchangeByKey(groups.key, reduce, buckets=self._buckets, size=size),
            unpack,
        )


@dataclasses.dataclass(frozen=True)
class _Groups:
    """Reduces a bucket. Keys need have no order, so it sorts by a number that it gives to each."""

    key: Key
    order: Order
    apply: Apply | None
    limits: Limits

    def listed(self, run: Run) -> Iterator[Block]:
        block = Block.concat(list(run))
        keys = self._distinct_keys([block])
        grouped = self.order.within(GROUP).sort(self._numbered(block, keys))
        yield Columns(pl.DataFrame([*keys, lists_of(grouped, keys.height).alias(_ITEMS)]))

    def streamed(self, run: Run) -> Iterator[Block]:
        keys, memory = self._distinct_keys(run), self.limits.memory
        with contextlib.closing(Run(memory, memory)) as numbered:
            for block in run:
                numbered.append(self.order.attach(self._numbered(block, keys)))
            order = self.order.attached().within(GROUP)
            results = self._applied(keys, sorted_blocks(numbered, order, memory))
            yield from map(Objects, in_lists(results, self.limits.block))

    def _distinct_keys(self, blocks: Iterable[Block]) -> pl.DataFrame:
        found: list[pl.DataFrame] = []
        for block in blocks:
            found = [fold_groups(stack([*found, self.key.columns(block)]), [])[0]]
        return found[0]

    def _numbered(self, block: Block, keys: pl.DataFrame) -> Block:
        ours, distinct = comparable(self.key.columns(block), keys)
        numbers = ours.join(
            distinct.with_row_index(GROUP), on=ours.columns, nulls_equal=True, maintain_order="left"
        )
        return block.noting(numbers[GROUP])

    def _applied(self, keys: pl.DataFrame, blocks: Iterable[Block]) -> Iterator[Any]:
        assert self.apply is not None
        columns = [column.to_list() for column in keys]
        values = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
        pairs = itertools.chain.from_iterable(_numbered_records(blocks))
        for number, group in itertools.groupby(pairs, operator.itemgetter(0)):
            results = self.apply(values[number], map(operator.itemgetter(1), group))
            yield from results_of("apply", results)


def _numbered_records(blocks: Iterable[Block]) -> Iterator[Iterable[tuple[int, Any]]]:
    for block in blocks:
        for part in small_parts(block):
            yield zip(part.note(GROUP).to_list(), part.records(), strict=True)
