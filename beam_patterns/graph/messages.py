"""Messages as a table: the number of the vertex that each is for, and its value."""

import builtins
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from beam_patterns._core.grouping import Fold, PythonFold, fold_groups
from beam_patterns._core.values import narrowed
from beam_patterns.errors import PatternError
from beam_patterns.graph.formulas import storable
from beam_patterns.meta.blame import blaming
from beam_patterns.summarization.summaries import Extreme, Sum

TO, MESSAGE = "to", "message"
Combine = str | Callable[[list[Any]], Any]

_SUMMARIES = {"sum": Sum(), "min": Extreme(largest=False), "max": Extreme(largest=True)}
_UFUNCS: dict[str, np.ufunc] = {"sum": np.add, "min": np.fmin, "max": np.fmax}
_SPARSEST = 8


class Combiner:
    """Shrinks the messages for each vertex to one, and puts them in the vertices' order."""

    def __init__(self, how: Combine) -> None:
        self._how = next((name for name in _SUMMARIES if how is getattr(builtins, name)), how)
        if not (callable(how) or how in _SUMMARIES):
            raise PatternError(
                f"combine takes 'min', 'max', 'sum' or a function of a list; got {how!r}"
            )

    def __call__(self, messages: pl.DataFrame) -> pl.DataFrame:
        how, value = self._how, messages[MESSAGE]
        if callable(how):
            with blaming("combine"):
                return _folded(messages[TO], [PythonFold(value, how)], nested=False)
        if (combined := _by_position(messages[TO], value, how)) is not None:
            return combined
        nested = value.dtype == pl.Struct
        parts = value.struct.unnest() if nested else value.to_frame()
        to = messages[TO]
        if how != "sum":
            # Fields are compared in order, so each one chooses among the ties of those before.
            for name in parts.columns[:-1]:
                best = getattr(pl.col(MESSAGE), how)().over(TO)
                table = pl.DataFrame({TO: to, MESSAGE: parts[name]})
                is_best = table.select(pl.col(MESSAGE).eq_missing(best)).to_series()
                parts, to = parts.filter(is_best), to.filter(is_best)
        return _folded(to, [_SUMMARIES[how].add(part) for part in parts], nested)


def _by_position(to: pl.Series, value: pl.Series, how: str) -> pl.DataFrame | None:
    """Plain numbers for much of a range of vertices need no hash table: five times as fast."""
    is_exact = value.dtype == pl.Float64 or (value.dtype == pl.Int64 and how != "sum")
    numbers = to.to_numpy()
    first = numbers.min()
    span = int(numbers.max() - first) + 1
    if not is_exact or span > _SPARSEST * len(to):
        return None
    places, values = np.subtract(numbers, first, dtype=np.intp), value.to_numpy()
    folded = np.zeros(span, values.dtype)
    if how != "sum":
        folded[places] = values
    _UFUNCS[how].at(folded, places, values)
    has_any = np.zeros(span, bool)
    has_any[places] = True
    found = np.flatnonzero(has_any)
    return pl.DataFrame({TO: (found + first).astype(numbers.dtype), MESSAGE: folded[found]})


def _folded(to: pl.Series, folds: list[Fold], nested: bool) -> pl.DataFrame:
    distinct, columns = fold_groups(to.to_frame(), folds)
    parts = pl.DataFrame(
        narrowed(storable(column.alias(fold.column.name), "it"))
        for column, fold in zip(columns, folds, strict=True)
    )
    value = parts.to_struct() if nested else parts.to_series()
    return distinct.with_columns(value.alias(MESSAGE)).sort(TO)
