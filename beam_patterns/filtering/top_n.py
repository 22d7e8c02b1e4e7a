"""The top N pattern."""

import dataclasses

import polars as pl

from beam_patterns._core.batching import Batch, counted, estimated_groups
from beam_patterns._core.block import Block
from beam_patterns._core.comparison import Sortable
from beam_patterns._core.equality import comparable
from beam_patterns._core.exchange import ExchangeByKey, merging
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.key import Key
from beam_patterns._core.lists import GROUP
from beam_patterns._core.ordering import Order, Ordering, directed_parts
from beam_patterns._core.pattern import Blocks, MapBlocks, Records
from beam_patterns._core.phases import KeyedPattern, KeyedPhases
from beam_patterns._core.selectors import Choices
from beam_patterns.errors import PatternError

MAX_ROWS = 2**32 - 1  # in a block
_ROWS_TO_SIFT = 16


class TopN(KeyedPattern):
    """Keeps the `n` records with the largest values, of all records or for each key.

    Takes any records and gives those very records, in no order, for each window. NaN and then null
    rank below every other value, also with `smallest`. A hash of the record breaks ties, so every
    run keeps the same records.

    Each worker keeps its own best before the one shuffle, so a hot key costs nothing. A worker
    holds the `n` best of a key in memory.

    Args:
        n: How many records to keep.
        by: What to rank by: a field, a position, an expression, a function, or a list of those. A
            part can have its own direction, as in `["score", "name:asc"]` or `bp.ascending(len)`.
        per: The key: a field, a position, an expression, a function, or a list of those.
        smallest: Whether the smallest values are the best.
        buckets: The number of buckets to shuffle into; by default it follows the data.

    >>> sales = [{"city": "Oslo", "total": 5}, {"city": "Oslo", "total": 8}, {"city": "Rome"}]
    >>> show(sales, bp.TopN(1, by="total", per="city"))
    {'city': 'Oslo', 'total': 8}
    {'city': 'Rome'}

    To write them best first, give `Write` this transform's `best_first` as its `order_by`. To rank
    all records, use `TotalOrderSort`.
    """

    def __init__(
        self,
        n: int,
        by: Ordering,
        per: Choices | None = None,
        smallest: bool = False,
        *,
        buckets: int | None = None,
    ) -> None:
        super().__init__()
        if not isinstance(n, int) or n < 0:
            raise PatternError(f"n takes a whole number that is 0 or more, not {n!r}")
        self.best_first = directed_parts(by, descending=not smallest)
        order = Order.by_value(self.best_first, "by")
        self._best = Best(min(n, MAX_ROWS), order, Key.chosen(per, "per"))
        self._buckets = buckets

    def phases(self, records: Records) -> KeyedPhases:
        best = self._best
        return KeyedPhases(
            [*best.order.reads, *best.key.parts],
            best.contenders,
            best.exchange(self._buckets, Known.of(records).size),
            Unpack(like=records),
        )


@dataclasses.dataclass(frozen=True)
class Best:
    n: int
    order: Order
    key: Key

    def contenders(self, blocks: Blocks) -> Blocks:
        noted = blocks | "Attach keys" >> MapBlocks(self._noted)
        return noted | Batch() | "Combine" >> MapBlocks(self.combine)

    def exchange(self, buckets: int | None, size: int | None) -> ExchangeByKey:
        return ExchangeByKey(
            self.key.attached(),
            merging(self._keep),
            combine=self.recombine,
            buckets=buckets if self.key.parts else 1,
            size=size,
        )

    def combine(self, block: Block) -> Block:
        groups = estimated_groups(self.key.attached(), block)
        if groups and len(block) <= _ROWS_TO_SIFT * groups:
            return self.recombine(block)
        # In large groups, finding the contenders is cheaper than sorting all the records.
        return counted(block, self._keep(block.take(self._may_win(block))))

    def recombine(self, block: Block) -> Block:
        return counted(block, self._keep(block))

    def _noted(self, block: Block) -> Block:
        return self.order.key.attach(self.key.attach(block))

    def _groups(self, block: Block) -> list[pl.Series]:
        keys = self.key.attached().columns(block)
        return comparable(keys)[0].get_columns() if keys.width else []

    def _keep(self, block: Block) -> Block:
        order, groups = self.order.attached(), self._groups(block)
        if not groups:
            return block.take(order.sorting(block).head(self.n))
        first_row = pl.col(GROUP).first().over([group.name for group in groups])
        numbers = pl.DataFrame(groups).with_row_index(GROUP).select(first_row).to_series()
        rows = order.within(GROUP).sorting(block.noting(numbers))
        numbers = numbers.gather(rows)
        # A record stays unless the one `n` places before it has its key too.
        return block.take(rows.filter(numbers.ne_missing(numbers.shift(self.n))))

    def _may_win(self, block: Block) -> pl.Series:
        """The records that fewer than `n` of their group beat in the first part of the order."""
        first = self.order.key.attached().parts[0].column(block).alias(self.order.key.names[0])
        values, descending = Sortable.of(first, self.order.descending[0])
        value, groups = pl.col("value"), self._groups(block)
        bar = value.top_k(self.n).min() if descending else value.bottom_k(self.n).nan_max()
        present = value.count()
        if groups:
            bar, present = (each.over([group.name for group in groups]) for each in (bar, present))
        may_win = value >= bar if descending else value <= bar
        may_win = may_win.fill_null(present < self.n if values.has_nulls() else False)
        return pl.DataFrame([values.alias("value"), *groups]).select(may_win).to_series()
