"""The Cartesian product pattern."""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import apache_beam as beam
import numpy as np

from beam_patterns._core.batching import Batch
from beam_patterns._core.block import Block, require_fields
from beam_patterns._core.drawing import draw_afresh
from beam_patterns._core.exchange import Exchange, per_window
from beam_patterns._core.handover import Known, Pack, Unpack
from beam_patterns._core.join_spec import LEFT, RIGHT, JoinSpec, require_two_sides
from beam_patterns._core.key import Key
from beam_patterns._core.limits import Limits
from beam_patterns._core.ordering import DRAW
from beam_patterns._core.partitioner import Partitioner, bucket_of, scatter
from beam_patterns._core.pattern import MapBlocks, Pattern, Records, Sides
from beam_patterns._core.selectors import Formula, Predicate
from beam_patterns._core.spill import Run
from beam_patterns._core.survey import Surveys, TakeSurvey
from beam_patterns._core.windows import require_plain_windows, require_same_windows
from beam_patterns.joins.kernel import rows_within
from beam_patterns.joins.shapes import Shape, shape_of

_NO_KEY = Key((), ())
_PAIRS_IN_A_TILE = 2**22
_TILES_TO_SPREAD = 256


class CartesianProduct(Pattern):
    """Pairs every record of one input with every record of another.

    Takes `(left, right)`, or one PCollection to get each unordered pair of its records once, in
    either order and no record with itself. Gives one dict for each pair, with `_right` after a
    right field whose name is taken.

    Both sides are cut into parts that fit a worker, and each pair of parts is one tile of work.
    A part is shuffled once for each part of the other side. Time grows with the number of pairs.

    Args:
        where: A condition on the result, applied tile by tile: SQL, a Polars expression or a
            function.
        pairs: Whether to give `(left, right)` of the original records.
        output_type: A NamedTuple or dataclass to give in place of dicts.

    >>> sizes, stock = [{"size": 1}, {"size": 2}], [{"size": 2}, {"size": 3}]
    >>> show((sizes, stock), bp.CartesianProduct("size < size_right"))
    {'size': 1, 'size_right': 2}
    {'size': 1, 'size_right': 3}
    {'size': 2, 'size_right': 3}

    If the condition includes an equality, `Join` on it and then `Filter`: that is far faster.
    """

    def __init__(
        self, where: Formula | None = None, *, pairs: bool = False, output_type: type | None = None
    ) -> None:
        super().__init__()
        self._where = None if where is None else Predicate(where, "where")
        self._spec = JoinSpec("inner", (_NO_KEY, _NO_KEY), pairs)
        self._spec.require_dicts_for(output_type)
        self._output_type = output_type

    def expand(self, inputs: Sides) -> Records:
        with_itself = isinstance(inputs, beam.PCollection)
        given = (inputs,) if with_itself else require_two_sides(inputs, "CartesianProduct")
        for records in given:
            require_plain_windows(records, "CartesianProduct")
        require_same_windows(given[0], given[-1], "CartesianProduct")
        # A record's draw gives its part, and its place in a pair with its own input.
        drawn = [
            records
            | f"Pack {side}" >> Pack()
            | f"Batch {side}" >> Batch()
            | f"Draw lots {side}" >> MapBlocks(draw_afresh)
            for side, records in enumerate(given)
        ]
        sides = drawn[0], drawn[-1]
        limits = Limits.of(sides[0].pipeline)
        surveys = sides | TakeSurvey(_NO_KEY, _NO_KEY)
        tiles = surveys | "Lay out tiles" >> beam.Map(_Tiles.covering, with_itself, limits)
        product = _Product(self._spec, self._where, with_itself, limits.batch)
        columnar = self._spec.merges and all(Known.of(records).columnar for records in given)
        return (
            sides
            | Exchange(per_window(tiles), product.of_tile, per_window(surveys))
            | Unpack(
                output_type=self._output_type,
                element_type=self._spec.element_type,
                known=Known(columnar=columnar),
            )
        )


@dataclasses.dataclass(frozen=True)
class _Tiles(Partitioner):
    parts: Sequence[int]
    triangular: bool

    @staticmethod
    def covering(surveys: Surveys, triangular: bool, limits: Limits) -> "_Tiles":
        parts = [max(1, math.ceil(survey.size / limits.batch)) for survey in surveys]
        wanted = min(surveys[LEFT].rows * surveys[RIGHT].rows / _PAIRS_IN_A_TILE, _TILES_TO_SPREAD)
        while parts[LEFT] * parts[RIGHT] < wanted:
            parts[max(LEFT, RIGHT, key=lambda side: surveys[side].rows / parts[side])] += 1
        return _Tiles([max(parts)] * 2 if triangular else parts, triangular)

    def route(self, side: int, block: Block) -> Iterator[tuple[int, Block]]:
        for part, piece in scatter(block, bucket_of(block.note(DRAW).to_numpy(), self.parts[side])):
            for other in range(self.parts[1 - side]):
                row, column = (part, other) if side == LEFT else (other, part)
                if row <= column or not self.triangular:
                    yield row * self.parts[RIGHT] + column, piece

    def refine(self, runs: Sequence[Run], parts: int) -> None:
        return None


@dataclasses.dataclass(frozen=True)
class _Product:
    spec: JoinSpec
    where: Predicate | None
    with_itself: bool
    result_bytes: int

    def of_tile(self, lefts: Run, rights: Run, surveys: Surveys) -> Iterator[Block]:
        shape = shape_of(self.spec, surveys)
        # No results, but their fields: a condition may name no others, and a file gets its header.
        fields = shape.together(
            surveys[LEFT].blank(0), shape.prepared(RIGHT, surveys[RIGHT].blank(0))
        )
        if self.where and self.spec.merges and all(survey.rows for survey in surveys):
            require_fields(self.where.fields, fields.schema())
        yield fields
        for left in lefts:
            for right in rights:
                for results in self._pairs(shape, left, shape.prepared(RIGHT, right)):
                    yield self.where.keep(results) if self.where else results

    def _pairs(self, shape: Shape, left: Block, right: Block) -> Iterator[Block]:
        total, step = len(left) * len(right), rows_within(self.result_bytes, left, right)
        left_lots, right_lots = left.note(DRAW).to_numpy(), right.note(DRAW).to_numpy()
        for start in range(0, total, step):
            left_rows, right_rows = np.divmod(
                np.arange(start, min(start + step, total)), len(right)
            )
            if self.with_itself:
                once = left_lots[left_rows] < right_lots[right_rows]
                left_rows, right_rows = left_rows[once], right_rows[once]
            yield shape.together(left.take(left_rows), right.take(right_rows))
