"""Grouping within one block, under the one definition of key equality."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from beam_patterns._core.block import Block, Columns, take
from beam_patterns._core.equality import comparable
from beam_patterns._core.key import Key
from beam_patterns._core.values import column_of, detached, nulls

ROW = "row"
_ROWS_TO_STREAM = 100_000  # past which Polars' streaming engine is the faster one


class NativeFold(NamedTuple):
    """Shrinks a column to one value for each group with a Polars aggregation."""

    column: pl.Series
    aggregation: Callable[[pl.Expr], pl.Expr]


class PythonFold(NamedTuple):
    """Shrinks a column to one value for each group with a function of the group's values."""

    column: pl.Series
    function: Callable[[list[Any]], Any]


Fold = NativeFold | PythonFold


def fold_groups(keys: pl.DataFrame, folds: Sequence[Fold]) -> tuple[pl.DataFrame, list[pl.Series]]:
    """The distinct keys, and for each fold a column with its value for each of them.

    Without key columns, all the rows are one group, even if there are none.
    """
    native = {f"fold {at}": fold for at, fold in enumerate(folds) if isinstance(fold, NativeFold)}
    table = comparable(keys)[0] if keys.width else pl.DataFrame()
    by = table.columns
    # Where the stand-ins are the keys themselves, they need not be fetched by row afterwards.
    direct = table.dtypes == keys.dtypes
    aggregations = [fold.aggregation(pl.col(name)).alias(name) for name, fold in native.items()]
    columns = table.get_columns() + [fold.column.alias(name) for name, fold in native.items()]
    if not direct or len(native) < len(folds):
        columns.append(pl.int_range(keys.height, dtype=pl.UInt32, eager=True).alias(ROW))
        aggregations.append(pl.col(ROW).first().alias("first"))
    if len(native) < len(folds):
        aggregations.append(pl.col(ROW).implode())
    table = pl.DataFrame(columns or [nulls(keys.height)])
    if not by:
        groups = table.select(aggregations)
    elif table.height > _ROWS_TO_STREAM and ROW not in table.columns:
        groups = table.lazy().group_by(by).agg(aggregations).collect(engine="streaming")
    else:
        groups = table.group_by(by).agg(aggregations)
    groups = detached(groups, table)

    if not by:
        distinct = pl.DataFrame(height=1)
    elif direct:
        distinct = pl.DataFrame(dict(zip(keys.columns, groups.select(by), strict=True)))
    else:
        distinct = take(keys, groups["first"])
    folded = [
        groups[f"fold {at}"] if isinstance(fold, NativeFold) else _in_python(fold, groups[ROW])
        for at, fold in enumerate(folds)
    ]
    return distinct, folded


def distinct_keys(key: Key, block: Block) -> Block:
    """A record of the key's fields for each different key."""
    return Columns(fold_groups(key.columns(block), [])[0])


def _in_python(fold: PythonFold, rows: pl.Series) -> pl.Series:
    values = fold.column.gather(rows.explode().drop_nulls()).to_list()
    bounds = itertools.pairwise([0, *rows.list.len().cum_sum().to_list()])
    return column_of([fold.function(values[start:end]) for start, end in bounds])
