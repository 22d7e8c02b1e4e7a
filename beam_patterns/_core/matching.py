"""Which rows of two key frames have equal keys. A key with a null part matches nothing."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from beam_patterns._core.block import Block
from beam_patterns._core.equality import comparable
from beam_patterns._core.key import Key

_LEFT, _RIGHT, _COUNT = "left", "right", "count"


def matching_rows(
    left: pl.DataFrame, right: pl.DataFrame, limit: int
) -> Iterator[tuple[pl.Series, pl.Series]]:
    """Every pair of a left and a right row index with equal keys, in no order.

    However often keys repeat, the pairs come in portions of about `limit`, or of the longer
    frame's height if that is more.
    """
    left, right = comparable(left, right)
    on = left.columns
    longer, shorter = left.with_row_index(_LEFT), right.with_row_index(_RIGHT)
    if longer.height < shorter.height:
        longer, shorter = shorter, longer
    for portion in _by_portion(longer, shorter.select(on), limit):
        pairs = portion.lazy().join(shorter.lazy(), on=on).select(_LEFT, _RIGHT).collect()
        yield pairs[_LEFT], pairs[_RIGHT]


def _by_portion(longer: pl.DataFrame, keys: pl.DataFrame, limit: int) -> Iterator[pl.DataFrame]:
    if longer.height * keys.height <= limit or keys.n_unique() == keys.height:
        yield longer
        return
    counted = longer.join(keys.group_by(keys.columns).len(_COUNT), on=keys.columns)
    for part in portions(counted[_COUNT].to_numpy(), max(limit, keys.height)):
        yield counted[part].drop(_COUNT)


def portions(counts: npt.NDArray[Any], limit: int) -> Iterator[slice]:
    """Consecutive rows whose counts add up to about `limit`."""
    starts = [0]
    if counts.sum(dtype=np.int64) > limit:
        starts = np.flatnonzero(
            np.diff(counts.cumsum(dtype=np.int64) // limit, prepend=-1)
        ).tolist()
    return itertools.starmap(slice, itertools.pairwise([*starts, len(counts)]))


def has_match(keys: pl.DataFrame, among: pl.DataFrame) -> pl.Series:
    """For each row of `keys`, whether an equal key is among the others."""
    keys, among = comparable(keys, among)
    found = keys.with_row_index(_LEFT).join(among, on=keys.columns, how="semi")
    return marked(keys.height, found[_LEFT])


def marked(length: int, rows: pl.Series) -> pl.Series:
    """A mask that is true at these rows."""
    mask = np.zeros(length, bool)
    mask[rows.to_numpy()] = True
    return pl.Series(mask)


def can_match(keys: pl.DataFrame) -> pl.Series | None:
    """Which rows have no null in their key, or None if all do."""
    masks = [column.is_not_null() for column in keys if column.has_nulls()]
    return pl.select(pl.all_horizontal(masks)).to_series() if masks else None


def without_null_keys(block: Block, key: Key) -> Block:
    usable = can_match(key.columns(block))
    return block if usable is None else block.take(usable)
