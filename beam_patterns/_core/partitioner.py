"""Which bucket each record goes to."""

import abc
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import numpy.typing as npt
import polars as pl

from beam_patterns._core.block import Block
from beam_patterns._core.hashing import Hashes, hash_keys
from beam_patterns._core.key import Key
from beam_patterns._core.spill import Run

Buckets = npt.NDArray[np.integer[Any]]

BUCKET = "bucket"


class Partitioner(abc.ABC):
    @abc.abstractmethod
    def route(self, side: int, block: Block) -> Iterator[tuple[int, Block]]:
        """The records of one input's block, as pieces with their bucket numbers."""

    @abc.abstractmethod
    def refine(self, runs: Sequence[Run], parts: int) -> "Partitioner | None":
        """A partitioner that divides one oversized bucket, or None to leave it to the reducer."""


@dataclasses.dataclass(frozen=True)
class HashPartitioner(Partitioner):
    """Equal keys go to one bucket. There is a key for each input."""

    keys: Sequence[Key]
    buckets: int
    seed: int = 0

    def route(self, side: int, block: Block) -> Iterator[tuple[int, Block]]:
        if self.buckets == 1:
            return iter([(0, block)])
        hashes = hash_keys(self.keys[side].columns(block), self.seed)
        return scatter(block, bucket_of(hashes, self.buckets))

    def refine(self, runs: Sequence[Run], parts: int) -> Partitioner:
        return HashPartitioner(self.keys, parts, self.seed + 1)


def in_buckets(block: Block, buckets: Buckets | int) -> Block:
    """The block with each record's bucket as a note.

    Runners store the input of every step that takes a side input. So a pattern that learns its
    buckets from one notes them at once, and its exchange needs none.
    """
    return block.noting(pl.Series(BUCKET, np.full(len(block), buckets, np.uint32)))


def noted_buckets(block: Block) -> Buckets:
    return block.note(BUCKET).to_numpy()


def bucket_of(hashes: Hashes, buckets: int) -> Buckets:
    return np.asarray(((hashes >> 32) * np.uint64(buckets)) >> 32)


def scatter(block: Block, buckets: Buckets) -> Iterator[tuple[int, Block]]:
    """The block's records by bucket, each piece in their order."""
    if not len(block):
        # It still tells the reducer, and in the end a writer, which fields there are.
        yield 0, block
        return
    # NumPy sorts 8-bit and 16-bit integers in linear time.
    buckets = buckets.astype(np.min_scalar_type(buckets.max()))
    order = np.argsort(buckets, kind="stable")
    sorted_buckets = buckets[order]
    starts = np.flatnonzero(sorted_buckets[1:] != sorted_buckets[:-1]) + 1
    gathered = block.take(order) if len(starts) else block
    for start, end in itertools.pairwise([0, *starts.tolist(), len(block)]):
        yield int(sorted_buckets[start]), gathered.take(slice(start, end))
