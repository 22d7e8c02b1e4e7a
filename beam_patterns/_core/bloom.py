"""A Bloom filter over key hashes, laid out so that NumPy can test many keys at once.

A hash belongs to one of 256 segments, which can be sized and built apart. Within its segment it
probes a few 64-bit words, and sets one bit in each quarter of each. Saved filters rest on this
layout, which is specified in docs/stored-formats.md.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np
import numpy.typing as npt

from beam_patterns._core.hashing import GOLDEN, Hashes, mix
from beam_patterns.errors import PatternError

SEGMENTS = 256
MAX_BYTES = 2**29
MAX_PROBES = 8
_CHUNK = 2**15  # hashes whose temporary arrays stay in the processor's cache

Counts = npt.NDArray[np.int64]


@dataclasses.dataclass(eq=False)
class BloomFilter:
    """A set of hashes that may claim one it was never given, but never denies one that it was."""

    probes: int
    sizes: Counts
    """The number of words in each segment."""
    words: npt.NDArray[np.uint64]

    @classmethod
    def sized_for(cls, keys: int | Counts, error_rate: float) -> "BloomFilter":
        """An empty filter for so many distinct keys: in all, or in each segment."""
        probes, keys_in_a_word = _best_shape(require_error_rate(error_rate))
        counts = keys if isinstance(keys, np.ndarray) else np.full(SEGMENTS, keys / SEGMENTS)
        # Room for chance, which fills segments and their words unevenly.
        sizes = ((counts + 3 * np.sqrt(counts)) // keys_in_a_word + 1).astype(np.int64)
        if 8 * SEGMENTS * sizes.max() > MAX_BYTES:
            raise PatternError(
                f"a Bloom filter is limited to {MAX_BYTES >> 20} MiB, which holds about "
                f"{MAX_BYTES / 8 * keys_in_a_word:,.0f} keys at an error rate of {error_rate}; "
                "allow more errors, or use a semi join"
            )
        return cls(probes, sizes, np.zeros(sizes.sum(), np.uint64))

    @classmethod
    def stitched(cls, parts: Sequence["BloomFilter"]) -> "BloomFilter":
        """One filter from several of one error rate, no two of which use the same segment."""
        candidates = zip(*(np.split(p.words, p.sizes.cumsum()[:-1]) for p in parts), strict=True)
        segments = [max(each, key=np.count_nonzero) for each in candidates]
        return cls(parts[0].probes, np.array(list(map(len, segments))), np.concatenate(segments))

    def add(self, hashes: Hashes) -> None:
        for _, places, bits in self._probe(hashes):
            # Of several writes to one word only the last stays, so the others go again.
            while len(places):
                self.words[places] |= bits
                lost = np.flatnonzero(bits & ~self.words.take(places))
                places, bits = places[lost], bits[lost]

    def contains(self, hashes: Hashes) -> npt.NDArray[np.bool_]:
        found = np.ones(len(hashes), np.bool_)
        for rows, places, bits in self._probe(hashes):
            found[rows] &= (self.words.take(places) & bits) == bits
        return found

    def __or__(self, other: "BloomFilter") -> "BloomFilter":
        if self.probes != other.probes or not np.array_equal(self.sizes, other.sizes):
            raise PatternError("only Bloom filters of one size and error rate can be merged")
        return BloomFilter(self.probes, self.sizes, self.words | other.words)

    def _probe(self, hashes: Hashes) -> Iterator[tuple[slice, Counts, Hashes]]:
        """For each probe of each run of hashes: their rows, the words' places, and the bits."""
        starts = self.sizes.cumsum() - self.sizes
        for first in range(0, len(hashes), _CHUNK):
            rows = slice(first, first + _CHUNK)
            state = hashes[rows]
            segments = segment_of(state)
            start, size = starts.take(segments), self.sizes.take(segments)
            for _ in range(self.probes):
                state = state + GOLDEN
                drawn = mix(state)
                places = start + (((drawn >> 32).view(np.int64) * size) >> 32)
                yield rows, places, _bit_patterns().take(drawn.view(np.int64) & 0xFFFF)


def segment_of(hashes: Hashes) -> Counts:
    return hashes.view(np.int64) & (SEGMENTS - 1)


def require_error_rate(error_rate: float) -> float:
    if not isinstance(error_rate, float) or not 1e-9 <= error_rate <= 0.5:
        raise PatternError(f"error_rate takes a number from 1e-9 to 0.5, not {error_rate!r}")
    return error_rate


@functools.cache
def _bit_patterns() -> Hashes:
    """For each 16-bit number, the word in which its four hex digits each choose one bit."""
    quarters = np.arange(4, dtype=np.uint64)
    digits = (np.arange(2**16, dtype=np.uint64)[:, None] >> (4 * quarters)) & np.uint64(15)
    return np.asarray((np.uint64(1) << (16 * quarters + digits)).sum(axis=1))


@functools.cache
def _best_shape(error_rate: float) -> tuple[int, float]:
    """The number of probes that needs the least memory, and the keys that a word then holds."""
    loads = np.geomspace(0.01, 64, 4000)
    # A word has taken a Poisson number n of probes, and passes another with (1 - (15/16)^n)^4.
    passes = sum(
        (-1) ** i * math.comb(4, i) * np.exp(-loads * (1 - (15 / 16) ** i)) for i in range(5)
    )
    shapes = [
        (probes, float(loads[passes**probes <= error_rate].max(initial=0)) / probes)
        for probes in range(1, MAX_PROBES + 1)
    ]
    return max(shapes, key=lambda shape: shape[1])
