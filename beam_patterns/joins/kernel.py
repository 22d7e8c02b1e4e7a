"""The one join kernel, which every strategy runs on the records that it has brought together."""

from collections.abc import Generator, Iterable, Iterator

import numpy as np
import polars as pl

from beam_patterns._core.block import Block
from beam_patterns._core.join_spec import LEFT, RIGHT, JoinSpec
from beam_patterns._core.matching import has_match, marked, matching_rows
from beam_patterns._core.survey import Surveys
from beam_patterns.joins.lookup import Lookup
from beam_patterns.joins.routing import HotKeys
from beam_patterns.joins.shapes import shape_of


class Kernel:
    """Joins blocks, giving results in blocks of about `result_bytes` however often keys repeat."""

    def __init__(
        self, spec: JoinSpec, surveys: Surveys, result_bytes: int, hot: HotKeys | None = None
    ) -> None:
        self._hot = hot
        self._spec = spec
        self._shape = shape_of(spec, surveys)
        self._surveys = surveys
        self._result_bytes = result_bytes

    def join(self, lefts: Iterable[Block], rights: Iterable[Block]) -> Iterator[Block]:
        """Each left block against each right one. Both sides are read more than once."""
        results = self._join(lefts, rights)
        first = next(results, None)
        yield self._nothing() if first is None else first
        yield from results

    def _join(self, lefts: Iterable[Block], rights: Iterable[Block]) -> Iterator[Block]:
        alone = [side for side in (LEFT, RIGHT) if self._spec.gives_alone(side)]
        right_matched: dict[int, pl.Series] = {}
        for left in lefts:
            left_matched = pl.repeat(False, len(left), eager=True)
            for number, right in enumerate(rights):
                keys = self._spec.keys[LEFT].columns(left), self._spec.keys[RIGHT].columns(right)
                if self._spec.selects:
                    left_matched |= has_match(*keys)
                    continue
                pairs = matching_rows(*keys, rows_within(self._result_bytes, left, right))
                for results, left_rows, right_rows in self._together(left, right, pairs):
                    yield results
                    if LEFT in alone:
                        left_matched |= marked(len(left), left_rows)
                    if RIGHT in alone:
                        earlier = right_matched.get(number, False)
                        right_matched[number] = marked(len(right), right_rows) | earlier
            if LEFT in alone:
                yield self.alone(LEFT, left, left_matched)
        if RIGHT in alone:
            for number, right in enumerate(rights):
                yield self.alone(RIGHT, right, right_matched.get(number))

    def probe(self, side: int, block: Block, lookup: Lookup) -> Generator[Block, None, pl.Series]:
        """One side's block against all of the other side. Returns the table's rows that matched."""
        table = lookup.table
        limit = rows_within(self._result_bytes, block, table)
        matched, found = np.zeros(len(block), bool), pl.Series(dtype=pl.UInt32)
        for ours, theirs in lookup.matching_rows(self._spec.keys[side].columns(block), limit):
            matched[ours.to_numpy()] = True
            if self._spec.gives_alone(1 - side):
                found = pl.concat([found, theirs]).unique()
            if not self._spec.selects:
                sides = (block, table, [(ours, theirs)])
                if side == RIGHT:
                    sides = (table, block, [(theirs, ours)])
                yield from (results for results, _, _ in self._together(*sides))
        if self._spec.gives_alone(side):
            yield self.alone(side, block, pl.Series(matched))
        elif not matched.any():
            yield self._nothing()
        return found

    def alone(self, side: int, block: Block, matched: pl.Series | None = None) -> Block:
        """The results that records give by themselves, now that it is known which have a match."""
        if matched is None:
            matched = pl.repeat(False, len(block), eager=True)
        if self._hot is not None:
            matched |= self._hot.surely_matched(side, self._spec.keys[side].columns(block))
        return self._shape.alone(
            side, block.take(matched if self._spec.how == "semi" else ~matched)
        )

    def _nothing(self) -> Block:
        """No results, but their fields, so that an empty file still gets its header."""
        left, right = (survey.blank(0) for survey in self._surveys)
        if not self._spec.merges:
            return self._shape.together(left, right)
        keys = [pl.Series(note) for note in self._spec.keys[LEFT].notes]
        return self._shape.alone(LEFT, left.noting(*keys))

    def _together(
        self, left: Block, right: Block, pairs: Iterable[tuple[pl.Series, pl.Series]]
    ) -> Iterator[tuple[Block, pl.Series, pl.Series]]:
        limit = rows_within(self._result_bytes, left, right)
        for all_left, all_right in pairs:
            for start in range(0, len(all_left), limit):
                rows = all_left.slice(start, limit), all_right.slice(start, limit)
                parts = self._taken(LEFT, left, rows[LEFT]), self._taken(RIGHT, right, rows[RIGHT])
                yield self._shape.together(*parts), *rows

    def _taken(self, side: int, block: Block, rows: pl.Series) -> Block:
        if len(rows) == len(block) and rows.equals(pl.int_range(len(block), eager=True)):
            return self._shape.prepared(side, block)
        if len(rows) < len(block):
            return self._shape.prepared(side, block.take(rows))
        return self._shape.prepared(side, block).take(rows)


def rows_within(size: int, left: Block, right: Block) -> int:
    """How many pairs of these blocks' records take `size` bytes."""
    width = sum(block.nbytes / max(1, len(block)) for block in (left, right))
    return max(1, int(size / max(16, width)))
