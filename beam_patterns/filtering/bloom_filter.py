"""The second half of the Bloom filtering pattern."""

import functools
import uuid
from collections.abc import Callable, Iterable
from typing import Any

import apache_beam as beam
import polars as pl
from apache_beam.pvalue import AsIter

from beam_patterns._core.block import Block
from beam_patterns._core.equality import kinds_of
from beam_patterns._core.exchange import per_window
from beam_patterns._core.handover import Pack, Unpack
from beam_patterns._core.hashing import hash_keys
from beam_patterns._core.key import Key
from beam_patterns._core.matching import can_match
from beam_patterns._core.pattern import MapBlocks, Pattern, Records
from beam_patterns._core.per_worker import PerWorker
from beam_patterns._core.selectors import Choices
from beam_patterns._core.windows import is_global
from beam_patterns.errors import PatternError
from beam_patterns.filtering.bloom_build import bloom_key
from beam_patterns.filtering.bloom_file import KeyFilter, checksum_of, load
from beam_patterns.io.files import AnyPath, absolute, require_reachable
from beam_patterns.joins.join import Join


class FilterByBloom(Pattern):
    """Keeps the records whose key is in a Bloom filter, and by chance a few others.

    Takes any records and gives those very records, each with its timestamp, window and pane. A key
    with a null part matches nothing. A key of a kind that the filter lacks, such as a number where
    it holds text, is an error.

    Nothing is shuffled, and each worker loads the filter once.

    Args:
        by: The key: a field, a position, an expression, a function, or a list of those.
        bloom: What `BuildBloomFilter` gave, or the path of the file that it saved.
        confirm: The records from which the filter was built. The hits then take a semi `Join` with
            them, which leaves no false ones.
        confirm_by: Their key, if it is not `by`.

    >>> @beam.ptransform_fn
    ... def OrdersOfUsers(inputs):
    ...     orders, users = inputs
    ...     return orders | bp.FilterByBloom("user", users | bp.BuildBloomFilter("id"))
    >>> show(([{"user": 1}, {"user": 2}], [{"id": 2}]), OrdersOfUsers())
    {'user': 2}

    For an exact answer without a filter to keep, use `Join(how="semi")`.
    """

    def __init__(
        self,
        by: Choices,
        bloom: AnyPath | beam.PCollection[Any],
        *,
        confirm: Records | None = None,
        confirm_by: Choices | None = None,
    ) -> None:
        super().__init__()
        if confirm is None and confirm_by is not None:
            raise PatternError("confirm_by goes with confirm, the records that it chooses from")
        self._key = bloom_key(by)
        self._bloom = bloom
        self._confirm = confirm
        self._join = Join(how="semi", left_on=by, right_on=by if confirm_by is None else confirm_by)

    def paths_read(self) -> list[AnyPath]:
        return [] if isinstance(self._bloom, beam.PCollection) else [self._bloom]

    def expand(self, records: Records) -> Records:
        bloom = self._bloom
        if isinstance(bloom, beam.PCollection):
            if not is_global(bloom) and bloom.windowing.windowfn != records.windowing.windowfn:
                raise PatternError("the filter must be in the global window or the records' own")
            token = bloom | "Name filter" >> beam.Map(lambda _: uuid.uuid4().hex)
            keep = functools.partial(_keep_hits, self._key, PerWorker(), _only)
            probe = MapBlocks(keep, per_window(token), AsIter(bloom))
        else:
            require_reachable(records.pipeline, bloom)
            path = absolute(bloom)
            checksum = checksum_of(path)
            keep = functools.partial(_keep_hits, self._key, PerWorker(), load)
            probe = MapBlocks(keep, f"{path} {checksum}", path, checksum)
        hits = (
            records
            | Pack(self._key.parts, timestamps=True)
            | "Probe" >> probe
            | Unpack(like=records)
        )
        return hits if self._confirm is None else (hits, self._confirm) | "Confirm" >> self._join


def _only(filters: Iterable[KeyFilter]) -> KeyFilter:
    built = next(iter(filters))
    if not isinstance(built, KeyFilter):
        raise PatternError(f"bloom takes what BuildBloomFilter gives, not {built!r:.100}")
    return built


def _keep_hits(
    key: Key,
    cache: PerWorker[KeyFilter],
    fetch: Callable[..., KeyFilter],
    block: Block,
    token: str | None,
    *source: Any,
) -> Block:
    if token is None:  # the window had no keys
        return block.take(slice(0))
    built, keys = cache.get(token, lambda: fetch(*source)), key.columns(block)
    if keys.width != len(built.kinds):
        raise PatternError(f"by has {keys.width} parts, but the filter's key {len(built.kinds)}")
    for part, column, held in zip(key.parts, keys, built.kinds, strict=True):
        if held and (strange := kinds_of(column).difference(held)):
            raise PatternError(
                f"{part.name or 'the key'!r} holds {' and '.join(sorted(strange))}, but the Bloom "
                f"filter holds {' and '.join(held)}; give both the same type"
            )
    hits = pl.Series(built.bloom.contains(hash_keys(keys, stable=True)))
    usable = can_match(keys)
    return block.take(hits if usable is None else hits & usable)
