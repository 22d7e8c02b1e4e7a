"""A field's specification."""

import dataclasses
import datetime
from collections.abc import Callable

import polars as pl

from beam_patterns.errors import PatternError
from beam_patterns.io.synthetic.draws import Draws, Integers


@dataclasses.dataclass(frozen=True, repr=False)
class Field:
    """How to make one field's values. The functions of `bp.gen` give these."""

    description: str
    make: Callable[[Draws], pl.Series]

    def __repr__(self) -> str:
        return self.description

    def or_null(self, share: float) -> "Field":
        """The same values, except that this share of them, at random, is null."""
        require(0 <= share <= 1, "or_null takes a share from 0 to 1", share)

        def make(draws: Draws) -> pl.Series:
            is_null = pl.Series(draws.branch("null").fractions() < share)
            rows = pl.int_range(len(is_null), eager=True)
            return self.make(draws).gather(rows.set(is_null, None))

        return Field(f"{self}.or_null({share})", make)


def after(start: datetime.datetime, seconds: Integers) -> pl.Series:
    return pl.select(start + pl.duration(seconds=pl.lit(seconds))).to_series()


def require(holds: bool, rule: str, *given: object) -> None:
    if not holds:
        raise PatternError(f"{rule}; got {', '.join(f'{each!r:.60}' for each in given)}")
