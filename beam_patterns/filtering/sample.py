"""The random sampling pattern."""

import functools

from beam_patterns._core.block import Block
from beam_patterns._core.drawing import DrawAtRandom
from beam_patterns._core.handover import Known, Pack, Unpack
from beam_patterns._core.key import Key
from beam_patterns._core.ordering import DRAW, Order, RandomOrder
from beam_patterns._core.pattern import MapBlocks, Pattern, Records
from beam_patterns._core.selectors import Choices
from beam_patterns._core.windows import require_plain_windows
from beam_patterns.errors import PatternError
from beam_patterns.filtering.top_n import MAX_ROWS, Best

_BY_DRAW = Order.of_note(DRAW)


class Sample(Pattern):
    """Keeps a random fraction of the records, or `n` of them, of all or for each key.

    Takes any records and gives those very records. Duplicates are drawn independently.

    A fraction shuffles nothing and keeps timestamps, windows and panes. For `n`, each worker keeps
    its own `n` of each key before one shuffle. A seed adds a shuffle of the whole input: only by
    meeting can duplicates get draws that differ from each other and not from run to run.

    Args:
        fraction: The chance, from 0 to 1, with which each record is kept.
        n: In place of a fraction, how many to keep in each window; all, if there are fewer.
        per: A key for each value of which to keep `n`.
        seed: Gives the same sample of the same records, however they arrive.
        buckets: The number of buckets to shuffle into; by default it follows the data.

    >>> show(["fig", "fig", "fig", "plum"], bp.Sample(n=2, per=len, seed=7))
    'fig'
    'fig'
    'plum'

    To put all the records in a random order, use `Shuffle`.
    """

    def __init__(
        self,
        fraction: float | None = None,
        *,
        n: int | None = None,
        per: Choices | None = None,
        seed: int | None = None,
        buckets: int | None = None,
    ) -> None:
        super().__init__()
        if (fraction is None) == (n is None):
            raise PatternError("Sample takes either a fraction or a number n, and not both")
        if fraction is not None and not (isinstance(fraction, int | float) and 0 <= fraction <= 1):
            raise PatternError(f"fraction takes 0 to 1, not {fraction!r}; for a number, give n")
        if n is not None and (not isinstance(n, int) or n < 0):
            raise PatternError(f"n takes a whole number that is 0 or more, not {n!r}")
        if per is not None and n is None:
            raise PatternError("per goes with n; a fraction treats every key alike already")
        self._fraction = fraction
        self._best = Best(min(n or 0, MAX_ROWS), _BY_DRAW, Key.chosen(per, "per"))
        self._seed = RandomOrder(seed).seed
        self._buckets = buckets

    def expand(self, records: Records) -> Records:
        shuffles = self._fraction is None or self._seed is not None
        if shuffles:
            require_plain_windows(records, "Sample with n or a seed")
        size = Known.of(records).size
        drawn = (
            records
            | Pack(self._best.key.parts, timestamps=not shuffles)
            | DrawAtRandom(self._seed, self._buckets, size)
        )
        if self._fraction is None:
            kept = self._best.contenders(drawn) | self._best.exchange(self._buckets, size)
        else:
            kept = drawn | "Keep" >> MapBlocks(functools.partial(_below, self._fraction))
        return kept | Unpack(like=records)


def _below(fraction: float, block: Block) -> Block:
    return block if fraction == 1 else block.take(block.note(DRAW) < int(fraction * 2**64))
