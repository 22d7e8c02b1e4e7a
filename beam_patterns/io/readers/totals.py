"""The row of totals that a spreadsheet puts below its records, and that would double every sum."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from beam_patterns._core.casting import Spelling, convert
from beam_patterns.io.readers.lines import Chunk
from beam_patterns.io.readers.rows import Rows

_LABELLED = r"(?i)^\W*(?:grand )?(?:totals?|sum)\b"
#: A spreadsheet adds up its numbers before it rounds them for show.
_TOLERANCE = 1e-3
#: How far from the end of a chunk to look, past any blank rows.
_LAST_ROWS = 10_000


class Totals(NamedTuple):
    """Where the row is: its first byte, and how many lines of records precede it."""

    offset: int
    line: int


def may_end(chunk: Chunk) -> bool:
    """A glance, which spares nearly every file the pass of `find`."""
    last = chunk.records.tail(_LAST_ROWS)
    return last.filter(last.str.contains(r"\w")).tail(1).str.contains(_LABELLED).any()


def find(chunks: Iterable[Chunk], table: Rows) -> Totals | None:
    """A file's last row, if no other is labelled as totals and it holds the sum of a column."""
    found, count, sums = None, 0, np.zeros(2 * len(table.layout.names))
    for chunk in chunks:
        rows, cells, malformed = table.sift(chunk.records, table.layout.names)
        is_labelled = chunk.records.gather(rows).str.contains(_LABELLED)
        if (found and (len(rows) or malformed)) or is_labelled.head(-1).any():
            return None
        if is_labelled.any() and rows[-1] > max(malformed, default=-1):
            size = len(chunk.records[rows[-1]].encode())
            start = chunk.offset + int(chunk.record_ends[rows[-1]]) - size
            found = Totals(start, chunk.line_of(rows[-1]))
            cells, totals = cells.head(-1), _sums(cells.tail(1))
        count, sums = count + cells.height, sums + _sums(cells)
    if found and count > 1 and (np.isclose(totals, sums, _TOLERANCE, 0) & (totals != 0)).any():
        return found
    return None


def _sums(cells: pl.DataFrame) -> NDArray[np.float64]:
    """Of each column's numbers, by either decimal mark."""
    spellings = [Spelling(pl.Float64(), mark) for mark in ".,"]
    return np.array([convert(column, each)[0].sum() for column in cells for each in spellings])
