"""Joins on equal keys. Every strategy takes the same arguments and gives the same results."""

from collections.abc import Iterator
from typing import Any, ClassVar

import apache_beam as beam
from apache_beam.transforms.window import GlobalWindows

from beam_patterns._core.batching import at_window_end, untimed
from beam_patterns._core.block import Block
from beam_patterns._core.exchange import bucket_count
from beam_patterns._core.handover import Known, Pack, Unpack
from beam_patterns._core.join_spec import LEFT, RIGHT, JoinSpec, require_two_sides
from beam_patterns._core.limits import Limits
from beam_patterns._core.pattern import Blocks, MapBlocks, Pattern, Records, Sides
from beam_patterns._core.selectors import Choices, Function
from beam_patterns._core.windows import is_global, require_plain_windows, require_same_windows
from beam_patterns.errors import PatternError
from beam_patterns.joins import plan
from beam_patterns.joins.graph import join_blocks
from beam_patterns.joins.plan import MakePlan, Planner, Strategy


class Join(Pattern):
    """Joins two inputs on equal keys, by the strategy that suits them when the job runs.

    Takes `(left, right)`. Gives one dict for each match, with the key once and `_right` after a
    right field whose name is taken; an absent partner's fields are null. A null key matches
    nothing. Semi and anti joins give the left records themselves.

    It measures both inputs, and replicates one that is small. Otherwise it shuffles both, but
    first drops records that cannot match if those are many, and spreads hot keys. `JoinCounters`
    tell what it chose. No worker holds more than `--patterns_memory_mb` of records at a time.

    A bounded right side in the global window joins any left side, even a windowed or unbounded
    one, by replication. The results then have the left records' timestamps.

    Args:
        on: The key of both sides: a field, a position, an expression, a function, or a list of
            those. Without any key, `(key, value)` tuples give `(key, (left value, right value))`.
        how: `inner`, `left`, `right`, `full`, `semi` (left records with a match) or `anti` (left
            records without one).
        left_on: The left key, where the sides' keys differ. The result has it under this name.
        right_on: The right key, likewise.
        pairs: Whether to give `(left, right)` of the original records, with None for no partner.
        output_type: A NamedTuple or dataclass to give in place of dicts.
        buckets: The number of buckets to shuffle into; by default it follows the data.

    >>> orders = [{"user": 1, "total": 5}, {"user": 2, "total": 8}]
    >>> users = [{"user": 1, "city": "Oslo"}]
    >>> show((orders, users), bp.Join(on="user", how="left"))
    {'user': 1, 'total': 5, 'city': 'Oslo'}
    {'user': 2, 'total': 8, 'city': None}

    Name a strategy to spare the measuring, or to fail when an input outgrows it. To join the same
    data many times, use `CompositeJoin`.
    """

    _strategy: ClassVar[Strategy] = plan.AUTO

    def __init__(
        self,
        on: Choices | None = None,
        how: str = "inner",
        *,
        left_on: Choices | None = None,
        right_on: Choices | None = None,
        pairs: bool = False,
        output_type: type | None = None,
        buckets: int | None = None,
    ) -> None:
        super().__init__()
        self._spec = JoinSpec.of(on, left_on, right_on, how, pairs)
        self._spec.require_dicts_for(output_type)
        self._output_type = output_type
        self._buckets = buckets

    def expand(self, inputs: Sides) -> Records:
        left, right = require_two_sides(inputs, type(self).__name__)
        known = Known.of(left), Known.of(right)
        sizes = [each.size for each in known if each.size is not None]
        size = sum(sizes) if len(sizes) == 2 else None
        enriches = self._enriches(left, right)
        limits = Limits.of(left.pipeline)
        strategy = plan.REPLICATED if enriches else plan.narrowed(self._strategy, known, limits)
        sides = tuple(
            self._keyed(records, side, timestamps=enriches and side == LEFT)
            for side, records in enumerate((left, right))
        )
        # Pruning shrinks the input, and the plan then knows by how much.
        buckets = bucket_count(sides, self._buckets, None if strategy.prunes else size)
        planner = Planner(self._spec, strategy, limits, buckets, [each.fields for each in known])
        results = join_blocks(sides, self._plans((left, right), sides, planner, enriches), planner)
        if self._spec.selects:
            return results | Unpack(like=left, output_type=self._output_type)
        columnar = self._spec.merges and all(each.columnar for each in known)
        return results | Unpack(
            output_type=self._output_type,
            element_type=self._spec.element_type,
            known=Known(size, columnar=columnar),
        )

    def _enriches(self, left: Records, right: Records) -> bool:
        """Whether to replicate the right side into the left one's windows, whatever they are."""
        name = type(self).__name__
        if right.is_bounded and right.windowing.is_default():
            is_stream = not (left.is_bounded and left.windowing.is_default())
            if not self._spec.keeps_unmatched(RIGHT):
                if is_stream or self._strategy is plan.REPLICATED:
                    return True
            elif is_stream and not (left.is_bounded and is_global(left)):
                raise PatternError(
                    f"{name} cannot give unmatched right records (how={self._spec.how!r}) when "
                    "the left side is windowed or unbounded and the right side is not; use an "
                    "inner, left, semi or anti join, or put both sides in the same windows"
                )
        for records in (left, right):
            require_plain_windows(records, name)
        require_same_windows(left, right, name)
        return False

    def _keyed(self, records: Records, side: int, timestamps: bool) -> Blocks:
        name, spec = ("left", "right")[side], self._spec
        blocks = records | f"Pack {name}" >> Pack(
            spec.given_keys[side].parts, timestamps=timestamps
        )
        if timestamps:
            return blocks | f"Key {name}" >> MapBlocks(spec.keyed, side)
        return blocks | f"Key {name}" >> beam.ParDo(_keyed_late, spec, side).with_output_types(
            Block
        )

    def _plans(self, inputs: Sides, sides: Sides, planner: Planner, enriches: bool) -> Any:
        if not planner.strategy.shuffles:
            # Measuring the side that stays in place would make runners store it, so a block speaks
            # for all of it where blocks are alike, or the side has no end.
            (replicated,) = planner.strategy.replicates
            other = 1 - replicated
            computed = any(
                isinstance(part, Function) for part in self._spec.given_keys[other].parts
            )
            alike = Known.of(inputs[other]).columnar and not computed
            if not self._spec.gives_alone(replicated) and (alike or not inputs[other].is_bounded):
                return sides | MakePlan(planner, measured=(replicated,))
        if enriches and not inputs[LEFT].windowing.is_default():
            sides = sides[LEFT] | "All windows" >> beam.WindowInto(GlobalWindows()), sides[RIGHT]
        return sides | MakePlan(planner)


def _keyed_late(
    block: Block, spec: JoinSpec, side: int, window: Any = beam.DoFn.WindowParam
) -> Iterator[Any]:
    # Results get the window's end whether or not the plan shuffles them.
    yield at_window_end(spec.keyed(untimed(block), side).compact(), window)


class ReduceSideJoin(Join):
    """`Join` that shuffles both sides by key, whatever their sizes.

    A bucket that outgrows memory spills to disk, even when one key fills it on both sides. That
    key still keeps one worker busy, which `SkewedJoin` avoids.

    >>> show(([("a", 1), ("b", 2)], [("a", "x")]), bp.ReduceSideJoin(how="full"))
    ('a', (1, 'x'))
    ('b', (2, None))
    """

    _strategy = plan.REDUCE_SIDE


class ReplicatedJoin(Join):
    """`Join` that gives every worker the right side, and never shuffles the left.

    The right side is built once in each worker, and refused if it takes more than
    `--patterns_memory_mb`. Right and full joins shuffle just the keys that matched.

    >>> show(([{"id": 1}, {"id": 2}], [{"id": 2}]), bp.ReplicatedJoin(on="id", how="anti"))
    {'id': 1}
    """

    _strategy = plan.REPLICATED


class BloomJoin(Join):
    """`Join` that keeps left records which cannot match out of the shuffle.

    A Bloom filter of the right keys, about 1.3 bytes for each, goes to every worker. Pick it when
    the right side is too large to replicate and few left records have a match.

    >>> show(([{"id": 1}, {"id": 2}], [{"id": 2, "vip": True}]), bp.BloomJoin(on="id"))
    {'id': 2, 'vip': True}
    """

    _strategy = plan.BLOOM


class SkewedJoin(Join):
    """`Join` that finds hot keys in a sample of each side, and spreads them over many buckets.

    A hot key's records are dealt out, and their partners copied to each part. Pick it when a few
    keys hold much of either side.

    >>> show(([("a", 1), ("a", 2)], [("a", "x")]), bp.SkewedJoin())
    ('a', (1, 'x'))
    ('a', (2, 'x'))
    """

    _strategy = plan.SKEWED
