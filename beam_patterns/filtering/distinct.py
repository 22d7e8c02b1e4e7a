"""The distinct pattern."""

import functools
from collections.abc import Mapping

import numpy as np
import polars as pl

from beam_patterns._core.batching import counted
from beam_patterns._core.block import Block
from beam_patterns._core.exchange import ExchangeByKey, merging
from beam_patterns._core.fingerprint import fingerprints
from beam_patterns._core.grouping import NativeFold, fold_groups
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.hashing import hash_dicts, hash_keys
from beam_patterns._core.key import Key
from beam_patterns._core.pattern import Blocks, MapBlocks, Records
from beam_patterns._core.phases import KeyedPattern, KeyedPhases
from beam_patterns._core.selectors import Choices, Selector
from beam_patterns._core.values import column_of
from beam_patterns.errors import PatternError

_LOT = "lot"


class Distinct(KeyedPattern):
    """Keeps one of each record, or one record for each key.

    Takes any records and gives those very records, for each window. Records are equal as in Python,
    and NaN equals NaN: a dict's order does not matter, and an absent field differs from None.

    Each worker drops its own repeats before the one shuffle, so a hot key costs nothing.

    Args:
        by: The key: a field, a position, an expression, a function, or a list of those. A hash of
            the records chooses among those of a key, so every run keeps the same one.
        buckets: The number of buckets to shuffle into; by default it follows the data.

    >>> show([{"id": 1, "tags": ["a"]}, {"id": 1, "tags": ["a"]}, {"id": 1}], bp.Distinct())
    {'id': 1, 'tags': ['a']}
    {'id': 1}

    To choose the record that stays, such as the latest, use `TopN(1, by=..., per=...)`.
    """

    def __init__(self, by: Choices | None = None, *, buckets: int | None = None) -> None:
        super().__init__()
        self._key = Key.chosen(by, "by")
        if by is not None and not self._key.parts:
            raise PatternError("by names no field; leave it out to compare whole records")
        self._buckets = buckets

    def phases(self, records: Records) -> KeyedPhases:
        chosen = self._key
        key, unique = Key([_RecordHash()], ["record"]), _unique_records
        if chosen.parts:
            key = chosen.attached()
            unique = functools.partial(_lowest_lots, key)

        def combine(block: Block) -> Block:
            return counted(block, unique(block))

        def drop_repeats(blocks: Blocks) -> Blocks:
            if chosen.parts:
                blocks |= "Draw lots" >> MapBlocks(functools.partial(_with_lots, chosen))
            return blocks | "Combine" >> MapBlocks(combine)

        size = Known.of(records).size
        return KeyedPhases(
            chosen.parts,
            drop_repeats,
            ExchangeByKey(key, merging(unique), combine=combine, buckets=self._buckets, size=size),
            Unpack(like=records),
        )


class _RecordHash(Selector):
    def column(self, block: Block) -> pl.Series:
        is_table = block.is_table()
        hashes = hash_dicts(block.frame()) if is_table else hash_keys(_as_one_column(block))
        return pl.Series(hashes.view(np.int64))


def _as_one_column(block: Block) -> pl.DataFrame:
    return column_of(block.records()).to_frame()


def _unique_records(block: Block) -> Block:
    whole = block.frame() if block.is_table() else _as_one_column(block)
    rows = pl.int_range(len(block), dtype=pl.UInt32, eager=True)
    _, (firsts,) = fold_groups(whole, [NativeFold(rows, pl.Expr.first)])
    return block if len(firsts) == len(block) else block.take(firsts)


def _with_lots(key: Key, block: Block) -> Block:
    compact = key.attach(block).compact()  # once, for the fingerprints and for the shuffle
    # A fingerprint takes an absent field for a null, so the fields' names are added.
    if compact.is_table():
        shapes = [frozenset(compact.schema())]
    else:
        shapes = [frozenset(r) if isinstance(r, Mapping) else frozenset() for r in block.records()]
    numbers = {shape: number for number, shape in enumerate(set(shapes))}
    hashes = hash_keys(column_of(list(numbers)).to_frame())
    lots = fingerprints(compact) + hashes[list(map(numbers.__getitem__, shapes))]
    return compact.noting(pl.Series(_LOT, lots))


def _lowest_lots(key: Key, block: Block) -> Block:
    lots = block.note(_LOT).to_frame().with_row_index("row").to_struct()
    lowest = NativeFold(lots, lambda each: each.struct["row"].min_by(each.struct[_LOT]))
    _, (rows,) = fold_groups(key.columns(block), [lowest])
    return block.take(rows)
