"""The specifications of fields that `Generate` takes. Each has `.or_null(share)`."""

import datetime
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from beam_patterns._core.values import column_of
from beam_patterns.errors import PatternError
from beam_patterns.io.synthetic import prose
from beam_patterns.io.synthetic.draws import Draws, Floats
from beam_patterns.io.synthetic.field import Field, after, require

__all__ = [
    "Field",
    "choice",
    "dates",
    "integers",
    "normal",
    "sequence",
    "template",
    "text",
    "timestamps",
    "uniform",
    "zipf",
]

_MAX_SENTENCES = 1000
_MAX_RANKS = 10**12  # Past this, floats are too coarse to tell one rank's area from the next.


def sequence(start: int = 1, step: int = 1) -> Field:
    """`start`, `start + step` and so on, by row."""
    require(_are_int64(start, step), "sequence takes 64-bit integers", start, step)

    def make(draws: Draws) -> pl.Series:
        last = start + step * int(draws.rows.max(initial=0))
        require(_are_int64(last), "a sequence must stay within 64 bits", last)
        return pl.Series(start + step * draws.rows)

    return Field(f"sequence({start}, {step})", make)


def integers(low: int, high: int) -> Field:
    """Integers from `low` to `high`, both included, all equally likely."""
    is_range = _are_int64(low, high) and low <= high
    require(is_range, "integers takes two 64-bit integers, the lower first", low, high)
    return Field(
        f"integers({low}, {high})", lambda draws: pl.Series(draws.between(int(low), int(high)))
    )


def uniform(low: float = 0, high: float = 1, digits: int | None = None) -> Field:
    """Floats spread evenly from `low` to `high`, rounded to `digits` decimals if given."""
    is_range = _are_finite(low, high) and 0 <= high - low < math.inf
    require(is_range, "uniform takes two finite numbers, the lower first", low, high)
    return Field(
        f"uniform({low}, {high})",
        lambda draws: _rounded(low + (high - low) * draws.fractions(), digits),
    )


def normal(mean: float = 0, stddev: float = 1, digits: int | None = None) -> Field:
    """Floats on a bell curve, rounded to `digits` decimals if given."""
    is_curve = _are_finite(mean, stddev) and stddev >= 0
    require(is_curve, "normal takes a finite mean and a stddev of 0 or more", mean, stddev)
    return Field(
        f"normal({mean}, {stddev})", lambda draws: _rounded(mean + stddev * draws.normal(), digits)
    )


def zipf(n: int, exponent: float = 1) -> Field:
    """Skewed integers from 1 to `n`: the odds of `k` are in proportion to `k ** -exponent`."""
    require(_are_int64(n) and 1 <= n <= _MAX_RANKS, "zipf takes an n from 1 to 10**12", n)
    is_skew = _are_finite(exponent) and 0 <= exponent <= 10
    require(is_skew, "zipf takes an exponent from 0 to 10", exponent)
    return Field(f"zipf({n}, {exponent})", lambda draws: pl.Series(draws.zipf(n, exponent)))


def choice(values: Sequence[Any], weights: Sequence[float] | None = None) -> Field:
    """One of `values`, all equally likely or in proportion to `weights`."""
    # A set has another order in each process.
    is_list = isinstance(values, Sequence) and not isinstance(values, str | bytes)
    require(is_list and len(values) > 0, "choice takes a list of one or more values", values)
    odds = [1.0] * len(values) if weights is None else list(weights)
    fit = len(odds) == len(values) and _are_finite(*odds) and min(odds) >= 0 < max(odds)
    require(fit, "choice takes a weight of 0 or more for each value, and not all 0", weights)
    listed, edges = list(values), np.cumsum(odds, dtype=float)

    def make(draws: Draws) -> pl.Series:
        chosen = np.searchsorted(edges / edges[-1], draws.fractions(), side="right")
        return column_of(listed).gather(chosen)

    return Field(f"choice(of {len(listed)})", make)


def dates(first: datetime.date | str, last: datetime.date | str) -> Field:
    """Dates from `first` to `last`, both included. Text is read as ISO 8601."""
    days = pl.Series([moment.date() for moment in _period("dates", first, last)]).to_physical()
    low, high = days
    return Field(
        f"dates({first}, {last})", lambda draws: pl.Series(draws.between(low, high)).cast(pl.Date)
    )


def timestamps(first: datetime.date | str, last: datetime.date | str) -> Field:
    """Times from `first` to `last`, in steps of a second; in UTC if those have a zone."""
    start, end = _period("timestamps", first, last)
    seconds = (end - start) // datetime.timedelta(seconds=1)
    return Field(
        f"timestamps({first}, {last})",
        lambda draws: after(start, draws.between(0, seconds)),
    )


def template(form: str, *fields: Field) -> Field:
    """Text in which each `{}` of `form` is the value of one of `fields`; null if one is null."""
    texts = form.split("{}")
    fit = len(texts) - 1 == len(fields) > 0 and all(isinstance(each, Field) for each in fields)
    require(fit, "template takes text, and then a field for each {} in it", form, *fields)

    def make(draws: Draws) -> pl.Series:
        parts = [pl.lit(texts[0])]
        for at, field in enumerate(fields, 1):
            parts += [pl.lit(field.make(draws.branch(at))), pl.lit(texts[at])]
        return pl.select(pl.concat_str(parts)).to_series()

    return Field(f"template({form!r})", make)


def text(fewest: int = 1, most: int | None = None) -> Field:
    """From `fewest` to `most` English sentences, in which some words are far more common."""
    high = fewest if most is None else most
    is_range = _are_int64(fewest, high) and 1 <= fewest <= high <= _MAX_SENTENCES
    require(is_range, "text takes from 1 to 1,000 sentences, the fewest first", fewest, high)
    return Field(
        f"text({fewest}, {high})",
        lambda draws: prose.paragraphs(draws, draws.between(fewest, high)),
    )


def _are_int64(*values: Any) -> bool:
    return all(isinstance(each, numbers.Integral) and abs(int(each)) < 2**63 for each in values)


def _are_finite(*values: Any) -> bool:
    return all(isinstance(each, numbers.Real) and math.isfinite(each) for each in values)


def _rounded(values: Floats, digits: int | None) -> pl.Series:
    return pl.Series(values if digits is None else values.round(digits))


def _period(name: str, *ends: datetime.date | str) -> list[datetime.datetime]:
    try:
        moments = [datetime.datetime.fromisoformat(str(end)) for end in ends]
        if moments[0] <= moments[1]:
            in_utc = name == "timestamps" and moments[0].tzinfo
            return [each.astimezone(datetime.UTC) for each in moments] if in_utc else moments
    except (TypeError, ValueError):
        pass
    raise PatternError(
        f"{name} takes two dates such as '2024-01-31', the earlier first, and with a zone on both "
        f"or neither; got {ends[0]!r}, {ends[1]!r}"
    )
