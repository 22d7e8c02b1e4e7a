"""Giving records to users' functions, and taking their results, in bounded memory."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from beam_patterns._core.block import Block
from beam_patterns._core.records import mean_size
from beam_patterns.errors import PatternError

_RECORDS_BUILT_AT_ONCE = 8192


def small_parts(block: Block) -> Iterator[Block]:
    """The block in parts whose records take little room as Python objects."""
    for start in range(0, len(block.load()), _RECORDS_BUILT_AT_ONCE):
        yield block.take(slice(start, start + _RECORDS_BUILT_AT_ONCE))


def results_of(function: str, returned: Any) -> Iterable[Any]:
    """The results of a function that, as in `beam.FlatMap`, yields them or returns a list."""
    # Any of these is one result, which iterating would take apart in silence.
    whole = isinstance(returned, str | bytes | tuple | Mapping)
    if whole or not isinstance(returned, Iterable | None):
        raise PatternError(
            f"{function} must yield its results or return a list of them, but returned "
            f"the {type(returned).__name__} {returned!r:.60}"
        )
    return () if returned is None else returned


def in_lists(values: Iterator[Any], size: int) -> Iterator[list[Any]]:
    """The values in lists of up to about `size` bytes."""
    capacity = 1
    while held := list(itertools.islice(values, capacity)):
        yield held
        capacity = 1 + int(min(16 * capacity, size / mean_size(held)))
