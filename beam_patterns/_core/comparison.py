"""How values compare: as in Python, and in both directions NaN follows numbers and nulls come last.

Within tuples and lists the same rules hold for each item.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import numpy.typing as npt
import polars as pl

from beam_patterns._core.equality import is_text
from beam_patterns._core.values import column_of, magnitude
from beam_patterns.errors import PatternError

Indices = npt.NDArray[np.integer[Any]]

_ROWS_TO_NUMBER = 4096


class Sortable(NamedTuple):
    """A stand-in for a column that Polars, with nulls last, sorts as the column must be sorted."""

    values: pl.Series
    descending: bool = False

    @staticmethod
    def of(column: pl.Series, descending: bool) -> "Sortable":
        """The stand-in means nothing beside another's: stack columns to compare them."""
        dtype = column.dtype
        if column.null_count() == len(column):
            return Sortable(pl.zeros(len(column), pl.UInt8, eager=True))
        if dtype == pl.Object or dtype.is_nested():
            return _of_objects(column.to_list(), column.name, descending)
        if dtype.is_float():
            # Polars takes NaN for the greatest number, whatever its sign.
            return Sortable(-column if descending else column)
        if dtype == pl.Boolean:
            column = column.cast(pl.UInt8)
        return Sortable(column.cast(pl.String) if is_text(dtype) else column, descending)


def sorting(
    columns: Sequence[Sortable], break_ties: Callable[[Indices], Indices] | None = None
) -> pl.Series:
    """The indices that put the rows in order, and leave equal rows in theirs.

    Args:
        break_ties: Takes the rows that equal another, and gives numbers by which to order those.
    """
    order, close = _by_leading_bits(columns)
    if not _equals_next(columns, order, close).all():
        places = _pairs_at(close, len(order))
        order[places] = order[places][_by_whole_values(columns, order[places])]
        if break_ties:
            close = close[_equals_next(columns, order, close)]
    if break_ties and len(close):
        places = _pairs_at(close, len(order))
        is_first = np.ones(len(order), bool)
        is_first[close + 1] = False
        rows = order[places]
        finer = [Sortable(pl.Series(by)) for by in (is_first[places].cumsum(), break_ties(rows))]
        order[places] = rows[sorting(finer).to_numpy()]
    return pl.Series(order)


def _by_leading_bits(columns: Sequence[Sortable]) -> tuple[Indices, Indices]:
    """The rows in rough order, and the places whose order with the next one is still open.

    NumPy sorts plain integers several times faster than anything sorts indices. So each row becomes
    one: as many leading bits of its numbers as fit above its index.
    """
    length = len(columns[0].values)
    index_bits = length.bit_length()
    packed, free = np.arange(length, dtype=np.uint64), 64 - index_bits
    for column in columns:
        if free <= 0 or (numbers := _from_zero(column)) is None:
            break
        free -= int(numbers.max()).bit_length()
        packed |= numbers >> max(0, -free) << index_bits + max(0, free)
        if column.values.has_nulls():
            break
    packed.sort()
    order = (packed & (1 << index_bits) - 1).astype(np.uint32)
    packed >>= index_bits
    return order, np.flatnonzero(packed[1:] == packed[:-1])


def _from_zero(column: Sortable) -> npt.NDArray[np.uint64] | None:
    """Whole numbers in the column's order, if it has such. Nulls share the last value's."""
    values = column.values.to_physical()
    if values.null_count() == len(values):
        return None
    filled = values.fill_null(strategy="min") if values.has_nulls() else values
    if values.dtype.is_float():
        floats = filled.cast(pl.Float64).to_numpy()
        bits = np.where(np.isnan(floats), np.nan, floats + 0.0).view(np.int64)  # one NaN, one zero
        numbers = bits ^ (bits >> 63 & 2**63 - 1)
    elif values.dtype == pl.UInt64:
        numbers = filled.to_numpy()
    elif values.dtype.is_integer() and magnitude(values) < 2**63:
        numbers = filled.cast(pl.Int64).to_numpy()
    elif values.dtype == pl.String and _repeats(values):
        # Only the different texts need to be compared.
        numbers = (
            filled.cast(pl.Enum(filled.unique().sort())).to_physical().cast(pl.Int64).to_numpy()
        )
    else:
        return None
    numbers = numbers.max() - numbers if column.descending else numbers - numbers.min()
    unsigned: npt.NDArray[np.uint64] = numbers.view(np.uint64)
    if values.has_nulls():
        unsigned[values.is_null().to_numpy()] = unsigned.max()
    return unsigned


def _repeats(values: pl.Series) -> bool:
    return len(values) >= _ROWS_TO_NUMBER and 2 * cast(int, values.approx_n_unique()) < len(values)


def _by_whole_values(columns: Sequence[Sortable], rows: Indices) -> Indices:
    directions = [column.descending for column in columns]
    table = _table(columns).gather(pl.Series(rows))
    indices = pl.arg_sort_by(
        table.columns, descending=directions, nulls_last=True, maintain_order=True
    )
    return table.select(indices).to_series().to_numpy()


def _equals_next(
    columns: Sequence[Sortable], order: Indices, places: Indices
) -> npt.NDArray[np.bool_]:
    ours, theirs = pl.Series(order[places]), pl.Series(order[places + 1])
    equal = np.ones(len(places), bool)
    for values, _ in columns:
        if equal.any():
            equal &= values.gather(ours).eq_missing(values.gather(theirs)).to_numpy()
    return equal


def _pairs_at(places: Indices, length: int) -> Indices:
    """These places and the one after each."""
    marked = np.zeros(length, bool)
    marked[places] = marked[places + 1] = True
    return np.flatnonzero(marked)


def among_equals(columns: Sequence[Sortable]) -> tuple[pl.Series, pl.Series]:
    """For each row, its number from 1 among the rows that equal it, and how many those are."""
    table = _table(columns)
    number, count = (each.over(table.columns) for each in (pl.int_range(pl.len()) + 1, pl.len()))
    found = table.select(number=number, count=count)
    return found["number"], found["count"]


def cuts_before(columns: Sequence[Sortable], cuts: int) -> tuple[Indices, Indices]:
    """For each row after the first `cuts`, which are in order: how many of those precede it.

    Also gives the rows, counted from the same place, that equal a cut.
    """
    rows = np.arange(len(columns[0].values))
    before = np.zeros(len(rows), np.int64)
    for values, descending in columns:
        # Each column decides among the cuts that equal the row in all the earlier ones.
        codes = _codes(values if len(rows) == len(values) else values[rows], cuts, descending)
        codes += before[rows] * (2 * cuts + 2)
        if (top := codes.max(initial=0)) < len(codes):  # a table is quicker than a search
            found = np.searchsorted(codes[:cuts], np.arange(top + 1))[codes]
        else:
            found = np.searchsorted(codes[:cuts], codes)
        before[rows] = found
        rows = rows[np.append(codes[:cuts], -1)[found] == codes]
    return before[cuts:], rows[cuts:] - cuts


def _codes(values: pl.Series, cuts: int, descending: bool) -> Indices:
    """Small numbers that compare with those of the first `cuts` values as the values do."""
    marks = values.head(cuts).drop_nulls().unique().sort()
    codes = np.zeros(len(values), np.int64)
    if len(marks):
        below = marks.search_sorted(values, "left")
        is_mark = marks.gather(below.clip(upper_bound=len(marks) - 1)).eq_missing(values)
        codes = 2 * below.to_numpy().astype(np.int64) + is_mark.to_numpy()
    if descending:
        codes = 2 * cuts - codes
    if values.has_nulls():
        codes[values.is_null().to_numpy()] = 2 * cuts + 1
    return codes


def _table(columns: Sequence[Sortable]) -> pl.DataFrame:
    return pl.DataFrame({str(at): column.values for at, column in enumerate(columns)})


def _of_objects(values: list[Any], name: str, descending: bool) -> Sortable:
    column = column_of(values, name)
    if column.dtype != pl.Object:
        return Sortable.of(column, descending)
    if set(map(type, values)) == {tuple} and len(set(map(len, values))) == 1:
        items = [column_of(each, name) for each in zip(*values, strict=True)]
        if items and all(item.dtype != pl.Object for item in items):
            return Sortable(_ranks([Sortable.of(item, descending) for item in items]))
    try:
        keys = [_sort_key(value, -1 if descending else 1) for value in values]
        order = sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)
    except TypeError as error:
        cause = str(error).replace("'<' not supported between instances of", "cannot compare")
        raise PatternError(f"cannot order by {name}: {cause}") from None
    steps = (keys[first] != keys[second] for first, second in itertools.pairwise(order))
    ranks = np.empty(len(keys), np.int64)
    ranks[order] = list(itertools.accumulate(steps, initial=0))
    return Sortable(pl.Series(ranks))


def _ranks(columns: Sequence[Sortable]) -> pl.Series:
    order = sorting(columns)
    in_order = _table(columns)[order].select(pl.struct(pl.all()).rle_id()).to_series()
    return in_order.clone().scatter(order, in_order)


def _sort_key(value: Any, direction: int) -> tuple[Any, ...]:
    if value is None:
        return (2 * direction,)
    if isinstance(value, np.generic | np.ndarray):
        return _sort_key(value.tolist(), direction)
    if isinstance(value, tuple | list):
        return 0, tuple([_sort_key(item, direction) for item in value])
    if isinstance(value, set | frozenset):
        raise TypeError("sets have no total order")
    return (0, value) if value == value else (direction,)
