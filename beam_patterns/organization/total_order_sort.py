"""The total order sorting pattern."""

from collections.abc import Iterator
from typing import Any

from apache_beam import typehints

from beam_patterns._core.block import Block, Objects
from beam_patterns._core.calling import small_parts
from beam_patterns._core.handover import Known, Pack, Unpack
from beam_patterns._core.ordering import Order, Ordering, RandomOrder
from beam_patterns._core.pattern import FlatMapBlocks, Pattern, Records
from beam_patterns._core.sorting import SortBlocks, place_of
from beam_patterns._core.windows import require_plain_windows


class TotalOrderSort(Pattern):
    """Ranks all records in one order.

    Takes any records. Gives `(rank, record)` for each, with ranks 0, 1, 2... in each window. Values
    compare as in Python. In both directions NaN follows the numbers and nulls come last. A hash of
    the record breaks ties, so every run gives the same ranks.

    A sample of the keys cuts the order into ranges, and one shuffle brings each range together. A
    cut can fall among equal keys, so a hot value is spread, and a range that outgrows a worker's
    memory is cut again on its disk.

    Args:
        by: The order: a field such as `"total"` or `"total:desc"`, a position, an expression, a
            function, one of those in `bp.descending`, or a list of them.
        buckets: The number of ranges; by default it follows the data.

    >>> show([{"n": 5}, {"n": None}, {"n": 8.5}], bp.TotalOrderSort(by="n:desc"))
    (0, {'n': 8.5})
    (1, {'n': 5})
    (2, {'n': None})

    For sorted files use `Write(order_by=...)`, which builds no pairs, and for only the first few
    records `TopN`.
    """

    def __init__(self, by: Ordering | RandomOrder, *, buckets: int | None = None) -> None:
        super().__init__()
        self._order = Order.chosen(by, "by")
        self._buckets = buckets

    def expand(self, records: Records) -> Records:
        require_plain_windows(records, type(self).__name__)
        size = Known.of(records).size
        pair = typehints.Tuple[int, records.element_type or Any]
        return (
            records
            | Pack(self._order.reads)
            | SortBlocks(self._order, buckets=self._buckets, size=size, dense=True)
            | "Rank" >> FlatMapBlocks(_ranked)
            | Unpack(element_type=pair)
        )


def _ranked(block: Block) -> Iterator[Block]:
    for part in small_parts(block):
        yield Objects(list(enumerate(part.records(), place_of(part))))
