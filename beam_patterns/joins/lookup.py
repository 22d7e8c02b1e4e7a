"""A replicated side, as a worker holds it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from beam_patterns._core.block import Block, take
from beam_patterns._core.equality import comparable
from beam_patterns._core.hashing import hash_keys
from beam_patterns._core.key import Key
from beam_patterns._core.matching import portions, without_null_keys
from beam_patterns._core.partitioner import Buckets, bucket_of

_SLOTS_PER_RECORD = 4


class Lookup:
    """A hash table of records, built once. Polars' own join would build one for every block."""

    def __init__(self, table: Block, key: Key) -> None:
        self.table = without_null_keys(table, key)
        self._keys = key.columns(self.table)
        self._slot_count = _SLOTS_PER_RECORD * len(self.table) + 1
        slots = self._slots(self._keys)
        self._rows = pl.Series(slots).arg_sort().to_numpy()
        sizes = np.bincount(slots + 1, minlength=self._slot_count + 1)
        self._starts = sizes.cumsum(dtype=np.int32)

    def matching_rows(
        self, keys: pl.DataFrame, limit: int
    ) -> Iterator[tuple[pl.Series, pl.Series]]:
        """The pairs of a row of `keys` and a row of the table with its key, in portions."""
        slots = self._slots(keys)
        firsts = self._starts.take(slots)
        counts = self._starts.take(slots + 1) - firsts
        for part in portions(counts, max(limit, len(self.table))):
            sizes = counts[part]
            ours = np.repeat(np.arange(part.start, part.stop, dtype=np.uint32), sizes)
            offsets = np.repeat(firsts[part] - (sizes.cumsum() - sizes), sizes)
            theirs = self._rows.take(offsets + np.arange(len(ours)))
            wanted, found = comparable(take(keys, ours), take(self._keys, theirs))
            equal = pl.select(pl.all_horizontal((wanted == found).get_columns())).to_series()
            yield pl.Series(ours).filter(equal), pl.Series(theirs).filter(equal)

    def _slots(self, keys: pl.DataFrame) -> Buckets:
        return bucket_of(hash_keys(keys), self._slot_count).view(np.int64)
