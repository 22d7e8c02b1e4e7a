"""Which buckets a join's records go to, with hot keys spread over several."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import numpy.typing as npt
import polars as pl

from beam_patterns._core import wire
from beam_patterns._core.block import Block
from beam_patterns._core.grouping import NativeFold, fold_groups
from beam_patterns._core.hashing import hash_keys
from beam_patterns._core.key import Key
from beam_patterns._core.matching import can_match, has_match, matching_rows
from beam_patterns._core.partitioner import (
    BUCKET,
    HashPartitioner,
    bucket_of,
    in_buckets,
    noted_buckets,
    scatter,
)
from beam_patterns._core.survey import Surveys
from beam_patterns._core.values import stack

Integers = npt.NDArray[np.int64]

# A key, or a part of a hot one, may fill this share of an average bucket.
_SHARE_OF_A_BUCKET = 0.25


@dataclasses.dataclass(frozen=True)
class HotKeys(wire.Portable):
    """Keys whose records are dealt over a grid of buckets.

    A record goes to one part of its own side and to every part of the other, so each pair meets
    in exactly one bucket.
    """

    keys: pl.DataFrame
    parts: Integers
    """For each side and key, the number of parts. Over 1 only where the side has that key."""

    @staticmethod
    def found(surveys: Surveys, spread: Sequence[int], buckets: int) -> "HotKeys | None":
        part_rows = _SHARE_OF_A_BUCKET * sum(survey.rows for survey in surveys) / buckets
        keys, sides, needed = [], [], []
        for side in spread:
            survey = surveys[side]
            if survey.sample is not None and survey.rows:
                frequent, shares = survey.sample.frequent(part_rows / survey.rows)
                keys.append(pl.DataFrame({str(at): part for at, part in enumerate(frequent)}))
                sides += [side] * len(shares)
                needed += (shares * survey.rows / part_rows).to_list()
        if not needed or buckets == 1:
            return None
        of_side = [pl.Series(np.where(np.equal(sides, side), needed, 0)) for side in range(2)]
        distinct, wanted = fold_groups(stack(keys), [NativeFold(n, pl.Expr.max) for n in of_side])
        grids = [_grid(left, right, buckets) for left, right in zip(*wanted, strict=True)]
        return HotKeys(distinct, np.array(grids).T)

    def surely_matched(self, side: int, keys: pl.DataFrame) -> pl.Series:
        """Which keys the other side is known to have, though perhaps in another bucket."""
        return has_match(keys, self.keys.filter(pl.Series(self.parts[1 - side] > 1)))


def _grid(left: float, right: float, buckets: int) -> tuple[int, int]:
    """The parts wanted for each side, shrunk alike until each cell has a bucket of its own."""
    rows, columns = max(1, math.ceil(left)), max(1, math.ceil(right))
    shrink = min(1, math.sqrt(buckets / (rows * columns)))
    rows = min(buckets, max(1, round(rows * shrink))) if columns > 1 else min(rows, buckets)
    return rows, min(columns, buckets // rows)


@dataclasses.dataclass(frozen=True)
class Routes:
    """Notes each record's bucket. There is a key for each side."""

    keys: Sequence[Key]
    buckets: int
    hot: HotKeys | None = None

    def locate(self, side: int, block: Block) -> Iterable[Block]:
        if self.buckets == 1 or not len(block):
            return [in_buckets(block, 0)]
        keys = self.keys[side].columns(block)
        buckets = bucket_of(hash_keys(keys), self.buckets).astype(np.int64)
        if (usable := can_match(keys)) is not None:
            # These match nothing, so they need not meet, and would otherwise be one hot key.
            lonely = (~usable).arg_true().to_numpy()
            buckets[lonely] = (buckets[lonely] + np.arange(len(lonely))) % self.buckets
        if self.hot is None:
            return [in_buckets(block, buckets)]
        return self._spread(self.hot, side, block, keys, buckets)

    def _spread(
        self, hot: HotKeys, side: int, block: Block, keys: pl.DataFrame, buckets: Integers
    ) -> Iterator[Block]:
        ((found, which),) = matching_rows(keys, hot.keys, keys.height * hot.keys.height)
        rows, parts = found.to_numpy(), hot.parts[:, which.to_numpy()]
        # Cell (i, j) of a key's grid lies i * (right parts) + j buckets after the key's own.
        strides = np.stack([parts[1], np.ones_like(parts[1])])
        buckets[rows] += np.random.default_rng().integers(parts[side]) * strides[side]
        yield in_buckets(block, buckets % self.buckets)
        for copy in range(1, parts[1 - side].max(initial=0)):
            needed = parts[1 - side] > copy
            rows, parts, strides = rows[needed], parts[:, needed], strides[:, needed]
            cells = buckets[rows] + copy * strides[1 - side]
            yield in_buckets(block.take(rows), cells % self.buckets)


class AsLocated(HashPartitioner):
    """Follows what `Routes` noted, and divides an oversized bucket by its keys."""

    def route(self, side: int, block: Block) -> Iterator[tuple[int, Block]]:
        return scatter(block.without_note(BUCKET), noted_buckets(block))
