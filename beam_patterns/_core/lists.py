"""Groups of records as lists within other records."""

import itertools

import numpy as np
import polars as pl
import pyarrow as pa

from beam_patterns._core.block import Block
from beam_patterns._core.values import fits_arrow, objects

GROUP = "group"
"""The note that numbers each record's group, from 0."""


def lists_of(block: Block, groups: int) -> pl.Series:
    """A list of the records of each group, from a block that is sorted by `GROUP`."""
    return cut_into_lists(block.as_column(), block.note(GROUP), groups)


def cut_into_lists(values: pl.Series, numbers: pl.Series, groups: int) -> pl.Series:
    """A list of the values of each group, from values that are sorted by their group's number."""
    offsets = np.searchsorted(numbers.to_numpy(), np.arange(groups + 1))
    if fits_arrow([values.dtype]):
        items = values.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
        return pl.Series(pa.LargeListArray.from_arrays(offsets, items))
    held = values.to_list()
    return objects([held[start:end] for start, end in itertools.pairwise(offsets.tolist())])
