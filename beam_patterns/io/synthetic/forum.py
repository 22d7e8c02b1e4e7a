"""The ready data set: the users, posts and comments of a site that grows.

Time passes in ticks. Each tick brings a comment, every 4th a post and every 20th a user, and a row
refers only to rows from before its own tick. So no table needs to know how long another is.
"""

import datetime

import polars as pl

from beam_patterns.io.synthetic import gen
from beam_patterns.io.synthetic.draws import Draws
from beam_patterns.io.synthetic.field import Field, after

_OPENING = datetime.datetime(2020, 1, 1)
_TICK_SECONDS = 180
_USER_TICKS, _POST_TICKS, _COMMENT_TICKS = 20, 4, 1


def _created(ticks: int, delay: int) -> Field:
    """A moment in the row's tick. `delay` orders a user, a post and a comment that share one."""

    def make(draws: Draws) -> pl.Series:
        third = _TICK_SECONDS // 3
        seconds = draws.rows * ticks * _TICK_SECONDS + delay * third + draws.between(0, third - 1)
        return after(_OPENING, seconds)

    return Field("created", make)


def _earlier(ticks: int, their_ticks: int, exponent: float) -> Field:
    """The id of a row that another table has by now. Its first rows are the popular ones."""
    return Field(
        "reference",
        lambda draws: pl.Series(draws.zipf(draws.rows * ticks // their_ticks + 1, exponent)),
    )


def _skewed(words: str) -> Field:
    listed = words.split()
    return gen.choice(listed, [1 / rank for rank in range(1, len(listed) + 1)])


TABLES: dict[str, dict[str, Field]] = {
    "users": {
        "user_id": gen.sequence(),
        "name": gen.template(
            "{}_{}{}",
            _skewed("quiet brave sunny clever sleepy rapid gentle lucky odd merry"),
            _skewed("otter heron badger finch lynx newt walrus moth ibex gecko"),
            gen.sequence(),
        ),
        "city": _skewed(
            "London Tokyo Berlin Lagos Mumbai Toronto Oslo Lima Zürich Seoul Nairobi Kraków"
        ).or_null(0.1),
        "age": gen.integers(16, 80).or_null(0.3),
        "reputation": gen.zipf(100_000, 1.3),
        "created": _created(_USER_TICKS, 0),
    },
    "posts": {
        "post_id": gen.sequence(),
        "user_id": _earlier(_POST_TICKS, _USER_TICKS, 1.0),
        "topic": _skewed("repair garden kitchen tools outdoors heating music crafts"),
        "title": gen.text(1),
        "body": gen.text(2, 5),
        "score": gen.zipf(1000, 1.8),
        "created": _created(_POST_TICKS, 1),
    },
    "comments": {
        "comment_id": gen.sequence(),
        "post_id": _earlier(_COMMENT_TICKS, _POST_TICKS, 0.8),
        "user_id": _earlier(_COMMENT_TICKS, _USER_TICKS, 1.0).or_null(0.02),
        "text": gen.text(1, 2),
        "score": gen.zipf(100, 2.2),
        "created": _created(_COMMENT_TICKS, 2),
    },
}
