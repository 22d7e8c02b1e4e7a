"""Records from nothing."""

import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import apache_beam as beam
import numpy as np
import polars as pl

from beam_patterns._core.block import Block, Columns
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.limits import Limits
from beam_patterns._core.pattern import FlatMapBlocks, Pattern, Records
from beam_patterns._core.values import frame_size
from beam_patterns.errors import unknown_name
from beam_patterns.io.synthetic.draws import Draws
from beam_patterns.io.synthetic.field import Field, require
from beam_patterns.io.synthetic.forum import TABLES

_MAX_ROWS = 10**12
_MAX_TASKS = 1024
_SAMPLE_ROWS = 256


class Generate(Pattern):
    """Makes synthetic records, with no input.

    Gives a dict for each row. A value depends only on the seed, its field's name and its row's
    number. So any number of workers make the same records, a shorter run gives the first rows of a
    longer one, and adding a field changes no other.

    Workers make ranges of rows in parallel, a block at a time.

    Args:
        rows: How many records to make.
        fields: A specification from `bp.gen` for each field, or the name of a ready table:
            `users`, `posts` or `comments`.
        seed: Another seed gives other values.
        output_type: A NamedTuple or dataclass to give in place of dicts.

    Example:
        >>> fields = {"id": bp.gen.sequence(), "size": bp.gen.choice(["S", "M", "L"])}
        >>> with beam.Pipeline("FnApiRunner") as p:
        ...     _ = p | bp.Generate(3, fields, seed=7) | beam.Map(print)
        {'id': 1, 'size': 'M'}
        {'id': 2, 'size': 'M'}
        {'id': 3, 'size': 'S'}

    To derive a field from others, follow it with `Select`.
    """

    def __init__(
        self,
        rows: int,
        fields: Mapping[str, Field] | str,
        *,
        seed: int = 0,
        output_type: type | None = None,
    ) -> None:
        super().__init__()
        is_count = isinstance(rows, numbers.Integral) and 0 <= rows <= _MAX_ROWS
        require(is_count, "rows / --rows takes an integer from 0 to 10**12", rows)
        require(isinstance(seed, numbers.Integral), "seed= takes an integer", seed)
        if isinstance(fields, str):
            if fields not in TABLES:
                raise unknown_name("table", fields, TABLES)
            fields = TABLES[fields]
        require(isinstance(fields, Mapping) and bool(fields), "fields takes a dict", fields)
        for name, field in fields.items():
            require(isinstance(name, str) and name != "", "a field's name must be text", name)
            require(isinstance(field, Field), f"field {name!r} takes one of bp.gen", field)
        self._rows, self._fields, self._seed = int(rows), dict(fields), int(seed)
        self._output_type = output_type

    def expand(self, begin: Any) -> Records:
        rows, fields, seed = self._rows, self._fields, self._seed
        # From the last row back, so that a sequence that will overflow does so now.
        sample = make(fields, seed, range(rows - 1, -1, -(rows // _SAMPLE_ROWS + 1)))
        row_size = frame_size(sample) // max(1, sample.height) + 1
        block_rows = Limits.of(begin.pipeline).block // row_size + 1
        task_rows = max(block_rows, rows // _MAX_TASKS + 1)

        def blocks(first: int) -> Iterator[Block]:
            task = range(first, min(first + task_rows, rows))
            for at in range(0, len(task) or 1, block_rows):  # an empty block still has the fields
                yield Columns(make(fields, seed, task[at : at + block_rows]))

        known = Known(rows * row_size, list(fields), columnar=True, measured=True)
        return (
            begin
            | "Ranges" >> beam.Create(range(0, rows or 1, task_rows))
            | "Make" >> FlatMapBlocks(blocks)
            | Unpack(output_type=self._output_type, known=known)
        )


def make(fields: Mapping[str, Field], seed: int, rows: range) -> pl.DataFrame:
    """The rows with these numbers."""
    draws = Draws(np.arange(rows.start, rows.stop, rows.step, dtype=np.int64), (seed,))
    return pl.DataFrame(
        [field.make(draws.branch(name)).alias(name) for name, field in fields.items()]
    )
