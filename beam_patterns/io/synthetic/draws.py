"""Random numbers that depend only on a seed, a field's name and a row's number."""

import dataclasses
import hashlib
from typing import Any

import numpy as np
import numpy.typing as npt

from beam_patterns._core.hashing import GOLDEN, Hashes, mix

Integers = npt.NDArray[np.int64]
Floats = npt.NDArray[np.float64]


@dataclasses.dataclass(frozen=True)
class Draws:
    """One draw for each of some rows. Asking twice gives the same: `branch` gives another."""

    rows: Integers
    path: tuple[int | str, ...]

    def branch(self, name: int | str) -> "Draws":
        return Draws(self.rows, (*self.path, name))

    def only(self, chosen: npt.NDArray[Any]) -> "Draws":
        return Draws(self.rows[chosen], self.path)

    def bits(self) -> Hashes:
        digest = hashlib.blake2b(ascii(self.path).encode(), digest_size=8).digest()
        key = np.uint64(int.from_bytes(digest, "little"))
        return mix(mix(self.rows.astype(np.uint64) * GOLDEN) ^ key)

    def fractions(self) -> Floats:
        """Uniform from 0 up to, but not including, 1."""
        return (self.bits() >> np.uint64(11)) * 2.0**-53

    def between(self, low: int, high: int) -> Integers:
        """Uniform from `low` to `high`, both included."""
        bits, span = self.bits(), high - low + 1
        if span < 2**64:
            # The last, partial run of `span` values would favour the low ones.
            biased = np.flatnonzero(bits > np.uint64(2**64 - 2**64 % span - 1))
            bits %= np.uint64(span)
            if biased.size:
                bits[biased] = self.only(biased).branch("again").between(0, span - 1)
        return bits.view(np.int64) + low

    def normal(self) -> Floats:
        """Standard normal, by Box and Muller's transform."""
        radius = np.sqrt(-2 * np.log1p(-self.fractions()))
        return np.asarray(radius * np.cos(2 * np.pi * self.branch("angle").fractions()))

    def zipf(self, n: int | Integers, exponent: float) -> Integers:
        """Ranks from 1 to `n`, with odds of `rank ** -exponent`.

        Rejection-inversion: a point under the continuous curve is rounded to a rank, and kept if it
        lies within that rank's own area. This needs no table, whatever `n` is.
        """
        power, limits = 1 - exponent, np.broadcast_to(n, self.rows.shape)

        def area(x: Any) -> Any:
            return np.expm1(power * np.log(x)) / power if power else np.log(x)

        first = area(1.5) - 1
        point = first + self.fractions() * (area(limits + 0.5) - first)
        x = np.exp(np.log1p(power * point) / power if power else point)
        ranks: Integers = np.clip(np.rint(x), 1, limits).astype(np.int64)
        missed = np.flatnonzero(point < area(ranks + 0.5) - ranks ** -float(exponent))
        if missed.size:
            ranks[missed] = self.only(missed).branch("again").zipf(limits[missed], exponent)
        return ranks
