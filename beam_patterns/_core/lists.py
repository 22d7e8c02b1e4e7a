"""Groups of records as lists within other records."""

import itertools

import numpy as np
import polars as pl
import pyarrow as pa

from beam_patterns._core.block import Block
from beam_patterns._core.comparison import Indices
from beam_patterns._core.values import column_of, fits_arrow, objects

GROUP = "group"
"""The note that numbers each record's group, from 0."""


def lists_of(block: Block, groups: int) -> pl.Series:
    """A list of the records of each group, from a block that is sorted by `GROUP`."""
    sizes = np.bincount(block.note(GROUP).to_numpy(), minlength=groups)
    return cut_into_lists(block.as_column(), np.append(0, sizes.cumsum()))


def cut_into_lists(values: pl.Series, offsets: Indices) -> pl.Series:
    """A list of the values from each offset to the next."""
    if fits_arrow([values.dtype]):
        items = values.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
        return pl.Series(pa.LargeListArray.from_arrays(offsets, items))
    held = values.to_list()
    return objects([held[start:end] for start, end in itertools.pairwise(offsets.tolist())])


def items_of(lists: pl.Series) -> tuple[pl.Series, Indices]:
    """The values and offsets from which `cut_into_lists` would make these lists."""
    if lists.dtype == pl.Object:
        held = lists.to_list()
        values, lengths = column_of([*itertools.chain(*held)]), np.fromiter(map(len, held), int)
    else:
        values, lengths = lists.explode(empty_as_null=False), lists.list.len().to_numpy()
    return values.alias(lists.name), np.append(0, lengths.cumsum(dtype=np.int64))
