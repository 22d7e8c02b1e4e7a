"""The first half of the Bloom filtering pattern."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import polars as pl
from apache_beam.pvalue import AsList

from beam_patterns._core.audit import audits
from beam_patterns._core.block import Block, Columns, Objects
from beam_patterns._core.bloom import SEGMENTS, BloomFilter, require_error_rate, segment_of
from beam_patterns._core.equality import kinds_of
from beam_patterns._core.exchange import ExchangeByKey, merging
from beam_patterns._core.handover import Known, Pack
from beam_patterns._core.hashing import hash_keys
from beam_patterns._core.key import Key
from beam_patterns._core.matching import without_null_keys
from beam_patterns._core.pattern import MapBlocks, Pattern, Records
from beam_patterns._core.selectors import Choices, Selector
from beam_patterns._core.spill import Run
from beam_patterns._core.windows import is_global, require_plain_windows
from beam_patterns.errors import PatternError
from beam_patterns.filtering.bloom_file import KeyFilter, save
from beam_patterns.io.files import AnyPath, absolute
from beam_patterns.io.output.claims import claim
from beam_patterns.io.output.destination import OneFile


class BuildBloomFilter(Pattern):
    """Builds a Bloom filter of the records' keys, sized from the number of distinct ones.

    Takes any records. Gives one filter for each window, for `FilterByBloom`. A key with a null part
    is left out, since it matches nothing.

    The one shuffle moves a hash of each distinct key from each worker. The filter is built in
    pieces, and takes about 11 bits a key at 1% errors. It is limited to 512 MiB.

    Args:
        by: The key: a field, a position, an expression, a function, or a list of those.
        error_rate: The greatest share of other keys that the filter may let through.
        path: A file, local or `gs://`, in which to save the filter as well.
        overwrite: Whether to replace that file if it exists.

    >>> show([{"id": 1}, {"id": 2}, {"id": 1}], bp.BuildBloomFilter("id"))
    KeyFilter(keys=2, error_rate=0.01, kinds=[['numbers']])

    To use a filter just once, within a join, use `BloomJoin`.
    """

    def __init__(
        self,
        by: Choices,
        error_rate: float = 0.01,
        *,
        path: AnyPath | None = None,
        overwrite: bool = False,
    ) -> None:
        super().__init__()
        self._key = bloom_key(by)
        self._error_rate = require_error_rate(error_rate)
        self._path = path
        self._overwrite = overwrite

    def expand(self, records: Records) -> Any:
        require_plain_windows(records, "BuildBloomFilter")
        key, error_rate = self._key, self._error_rate
        keys = records | Pack(key.parts) | "Keys" >> MapBlocks(functools.partial(_keys, key))
        build = functools.partial(_piece, error_rate, len(key.parts))
        by_segment = ExchangeByKey(
            Key([_Segment()], ["segment"]), build, combine=_unique, size=Known.of(records).size
        )
        pieces = (
            keys
            | "Hash" >> MapBlocks(_hashed)
            | by_segment
            | "Pieces" >> beam.FlatMap(lambda block: block.records())
        )
        kinds = keys | "Kinds" >> beam.Map(_kinds, error_rate)
        built = (pieces, kinds) | beam.Flatten() | "Stitch" >> self._stitch(records)
        if self._path is not None:
            self._save(built, self._path)
        return built

    def _stitch(self, records: Records) -> Any:
        error_rate, kinds = self._error_rate, [list[str]()] * len(self._key.parts)
        nothing = KeyFilter(BloomFilter.sized_for(0, error_rate), 0, error_rate, kinds)
        stitch = beam.CombineGlobally(lambda pieces: _stitched(nothing, pieces))
        return stitch if is_global(records) else stitch.without_defaults()

    def _save(self, built: Any, path: AnyPath) -> None:
        if not is_global(built):
            raise PatternError("a file holds one Bloom filter, so path needs the global window")
        file = OneFile(absolute(path), self._overwrite)
        claim(built.pipeline, file)
        checks = map(AsList, audits(built.pipeline))
        built | "Save" >> beam.Map(lambda each, *_: save(each, file), *checks)


def bloom_key(by: Choices) -> Key:
    key = Key.chosen(by, "by")
    if not key.parts:
        raise PatternError("by needs a key, such as a field's name")
    return key.numbered()


class _Segment(Selector):
    def column(self, block: Block) -> pl.Series:
        return pl.Series(segment_of(block.field("hash").to_numpy()))


def _keys(key: Key, block: Block) -> Block:
    return without_null_keys(Columns(key.columns(block)), Key.of_fields(key.names))


def _hashed(keys: Block) -> Block:
    return _unique(Columns(pl.DataFrame({"hash": hash_keys(keys.frame(), stable=True)})))


def _unique(hashes: Block) -> Block:
    return Columns(hashes.field("hash").unique().to_frame())


def _kinds(keys: Block, error_rate: float) -> KeyFilter:
    """An empty filter that tells which kinds of key there were."""
    kinds = [sorted(kinds_of(column)) for column in keys.frame()]
    return KeyFilter(BloomFilter.sized_for(0, error_rate), 0, error_rate, kinds)


def _piece(error_rate: float, parts: int, run: Run) -> Iterator[Block]:
    """A filter of the bucket's segments, in which the others are empty."""
    for block in merging(_unique)(run):
        hashes = block.field("hash").to_numpy()
        counts = np.bincount(segment_of(hashes), minlength=SEGMENTS)
        bloom = BloomFilter.sized_for(counts, error_rate)
        bloom.add(hashes)
        yield Objects([KeyFilter(bloom, len(hashes), error_rate, [[]] * parts)])


def _stitched(nothing: KeyFilter, pieces: Iterable[KeyFilter]) -> KeyFilter:
    held = [nothing, *pieces]
    by_part = zip(*(piece.kinds for piece in held), strict=True)
    return KeyFilter(
        BloomFilter.stitched([piece.bloom for piece in held]),
        sum(piece.keys for piece in held),
        nothing.error_rate,
        [sorted(set().union(*kinds)) for kinds in by_part],
    )
