"""Summaries of values that first take a shuffle of their own, such as the distinct count."""

import abc
import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

from beam_patterns._core.batching import where_keys_repeat
from beam_patterns._core.exchange import ExchangeByKey, merging
from beam_patterns._core.grouping import distinct_keys
from beam_patterns._core.key import Key
from beam_patterns._core.pattern import Blocks, MapBlocks
from beam_patterns.summarization.summaries import Count, Summary


@dataclasses.dataclass(frozen=True)
class Stage:
    """The work that all the `Staged` summaries of one kind and one value share."""

    key: Key
    value: str
    """The field that holds the value, which is also what to call it in an error."""
    summaries: Mapping[str, Any]
    """The summaries, by the field in which each expects what it will add."""
    buckets: int | None
    size: int | None


class Staged(Summary):
    """A summary that adds, in place of the values, what a first stage makes of them."""

    @staticmethod
    @abc.abstractmethod
    def first_stage(pairs: Blocks, stage: Stage) -> Blocks:
        """From blocks of the key and the value, never null, to the key and each summary's field."""


@dataclasses.dataclass(frozen=True)
class DistinctCount(Count, Staged):
    """The first stage leaves one of each pair of key and value, so the second need only count."""

    @staticmethod
    def first_stage(pairs: Blocks, stage: Stage) -> Blocks:
        pair = Key.of_fields([*stage.key.names, stage.value])
        unique = functools.partial(distinct_keys, pair)
        (field,) = stage.summaries
        names = {name: name for name in stage.key.names} | {stage.value: field}
        return (
            pairs
            | "Drop repeats" >> MapBlocks(where_keys_repeat(pair, unique))
            | ExchangeByKey(
                pair, merging(unique), combine=unique, buckets=stage.buckets, size=stage.size
            )
            | "Rename" >> MapBlocks(lambda block: block.renamed(names))
        )
