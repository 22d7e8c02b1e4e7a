"""An independent, uniform random number for every record, duplicates included."""

from collections.abc import Iterator

import apache_beam as beam
import numpy as np
import polars as pl

from beam_patterns._core.block import Block
from beam_patterns._core.exchange import ExchangeByKey
from beam_patterns._core.fingerprint import fingerprints
from beam_patterns._core.hashing import hash_keys
from beam_patterns._core.key import Key
from beam_patterns._core.ordering import DRAW
from beam_patterns._core.pattern import Blocks, MapBlocks
from beam_patterns._core.selectors import Note
from beam_patterns._core.spill import Run

_CONTENT = "content"


class DrawAtRandom(beam.PTransform[Blocks, Blocks]):
    """Gives each record 64 random bits as the note `DRAW`.

    A seeded draw may depend only on the records, and not on how they arrive. So it is a hash of the
    record and of its number among its duplicates, which takes a shuffle to find.
    """

    def __init__(self, seed: int | None, buckets: int | None, size: int | None) -> None:
        super().__init__()
        self._seed = seed
        self._buckets = buckets
        self._size = size

    def expand(self, blocks: Blocks) -> Blocks:
        seed = self._seed
        if seed is None:
            return blocks | "Draw" >> MapBlocks(draw_afresh)
        number = ExchangeByKey(
            Key([Note(_CONTENT)], [_CONTENT]),
            lambda run: draw_from_content(run, seed),
            buckets=self._buckets,
            size=self._size,
        )
        return blocks | "Hash" >> MapBlocks(note_content) | "Number duplicates" >> number


def draw_afresh(block: Block) -> Block:
    draws = np.random.default_rng().integers(2**64, size=len(block), dtype=np.uint64)
    return block.noting(pl.Series(DRAW, draws))


def note_content(block: Block) -> Block:
    return block.noting(pl.Series(_CONTENT, fingerprints(block).view(np.int64)))


def draw_from_content(run: Run, seed: int) -> Iterator[Block]:
    seen = pl.DataFrame(schema={_CONTENT: pl.Int64, "count": pl.Int64})
    left = run.rows
    for block in run:
        table = block.note(_CONTENT).to_frame()
        copy = pl.zeros(len(block), pl.Int64, eager=True)
        if table.n_unique() < len(block):
            copy = table.select(pl.int_range(pl.len()).over(_CONTENT)).to_series()
        copy += table[_CONTENT].replace_strict(*seen, default=0, return_dtype=pl.Int64)
        table = table.with_columns(count=copy + 1)
        yield block.with_notes(pl.DataFrame({DRAW: hash_keys(table, seed)}))
        if left := left - len(block):
            seen = pl.concat([seen, table]).group_by(_CONTENT).max()
