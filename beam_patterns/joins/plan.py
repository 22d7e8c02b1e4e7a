"""The plan that steers a join: which side to replicate, what to prune, and where records go."""

import dataclasses
import enum
import functools
import operator
import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
import polars as pl
from apache_beam.pvalue import AsSingleton
from apache_beam.transforms.window import GlobalWindows
from apache_beam.utils.windowed_value import WindowedValue

from beam_patterns._core.batching import at_window_end
from beam_patterns._core.block import Block
from beam_patterns._core.bloom import BloomFilter
from beam_patterns._core.dofn import StatelessDoFn
from beam_patterns._core.exchange import per_window
from beam_patterns._core.handover import Known
from beam_patterns._core.hashing import hash_keys
from beam_patterns._core.join_spec import LEFT, RIGHT, JoinSpec
from beam_patterns._core.limits import Limits
from beam_patterns._core.pattern import Sides
from beam_patterns._core.survey import Survey, Surveys, TakeSurvey
from beam_patterns._core.windows import is_global
from beam_patterns.counters import CounterGroup
from beam_patterns.errors import PatternError
from beam_patterns.joins.routing import HotKeys, Routes

_BLOOM_ERROR_RATE = 0.01
_BLOOM_SEED = 1000  # not the buckets' seed, or the filter's mistakes would crowd into some of them
_MAX_CHOSEN_BLOOM_KEYS = 20_000_000
_MAX_MATCHING_SHARE_TO_PRUNE = 0.5


class JoinCounters(CounterGroup):
    """What a join measured and what it chose. Windows add up."""

    LEFT_RECORDS = enum.auto()
    LEFT_BYTES = enum.auto()
    RIGHT_RECORDS = enum.auto()
    RIGHT_BYTES = enum.auto()
    REPLICATED_LEFT = enum.auto()
    REPLICATED_RIGHT = enum.auto()
    RECORDS_PRUNED = enum.auto()
    HOT_KEYS = enum.auto()
    BUCKETS = enum.auto()


@dataclasses.dataclass(frozen=True)
class Strategy:
    """The moves that a plan may use. The graph has no branch for the others."""

    replicates: tuple[int, ...] = ()
    prunes: tuple[int, ...] = ()
    spreads: bool = False
    chooses: bool = False
    """Whether to make each move only where it pays, and not always."""
    refuses: bool = False
    """Whether to fail when a side is too large to replicate."""

    @property
    def shuffles(self) -> bool:
        return self.chooses or not self.replicates


AUTO = Strategy(replicates=(RIGHT, LEFT), prunes=(LEFT, RIGHT), spreads=True, chooses=True)
REDUCE_SIDE = Strategy()
REPLICATED = Strategy(replicates=(RIGHT,), refuses=True)
BLOOM = Strategy(prunes=(LEFT,))
SKEWED = Strategy(spreads=True)


def narrowed(strategy: Strategy, known: Sequence[Known], limits: Limits) -> Strategy:
    """The strategy without the moves that files' own sizes rule out before the job runs."""
    sizes = [each.size if each.measured else None for each in known]
    if strategy is not AUTO or sizes[LEFT] is None or sizes[RIGHT] is None:
        return strategy
    for side in strategy.replicates:
        if _pays_to_replicate(sizes[side] or 0, sizes[1 - side] or 0, limits):
            return Strategy(replicates=(side,))
    return dataclasses.replace(strategy, replicates=())


def _pays_to_replicate(size: int, other_size: int, limits: Limits) -> bool:
    # Every worker gets a copy, which pays only for a side that is much the smaller one.
    smaller = size <= other_size / (1 if size <= limits.memory / 16 else 2)
    return smaller and size <= limits.memory


@dataclasses.dataclass(frozen=True)
class Plan:
    surveys: Surveys = (Survey(), Survey())
    replicated: int | None = None
    pruned: int | None = None
    bloom: BloomFilter | None = None
    """The keys of the side that is not pruned."""
    routes: Routes | None = None
    token: str = dataclasses.field(default_factory=lambda: uuid.uuid4().hex)

    def may_match(self, keys: pl.DataFrame) -> pl.Series:
        assert self.bloom is not None
        return pl.Series(self.bloom.contains(hash_keys(keys, _BLOOM_SEED)))


@dataclasses.dataclass(frozen=True)
class Planner:
    spec: JoinSpec
    strategy: Strategy
    limits: Limits
    buckets: int | None
    fields: Sequence[Sequence[str] | None]
    """Each side's fields, if they are known before the job runs."""

    def with_fields(self, surveys: Surveys, elsewhere: Surveys | None = None) -> Surveys:
        """The surveys, in which a side without records still has its fields.

        Otherwise they would be missing from results, and the other side's would take their names.
        """
        filled = []
        for side, survey in enumerate(surveys):
            known = self.fields[side] or (elsewhere[side].schema if elsewhere else ())
            schema = survey.schema or dict.fromkeys(known, pl.Null())
            filled.append(dataclasses.replace(survey, schema=schema))
        return tuple(filled)

    def draft(self, surveys: Surveys, of_all_windows: Surveys | None = None) -> Plan:
        """Choose the side to replicate, or else the side for which a Bloom filter is built."""
        surveys = self.with_fields(surveys, of_all_windows)
        self.spec.require_comparable(surveys)
        for side in self.strategy.replicates:
            if self._should_replicate(surveys[side].size, surveys[1 - side].size):
                return Plan(surveys, replicated=side)
        for side in self.strategy.prunes:
            keys = surveys[1 - side].rows
            if not self.strategy.chooses or keys <= min(surveys[side].rows, _MAX_CHOSEN_BLOOM_KEYS):
                return Plan(surveys, pruned=side)
        return Plan(surveys)

    def finish(self, plan: Plan, *filters: Any) -> Plan:
        """Keep the filter if it pays, and lay out buckets for the records that will be shuffled."""
        shuffled = list(plan.surveys)
        if (side := plan.pruned) is not None:
            plan = dataclasses.replace(plan, bloom=next(filter(None, filters), _bloom_for(0)))
            whole = shuffled[side]
            passing = whole.narrowed_to(plan.may_match)
            if self.strategy.chooses and passing.rows > _MAX_MATCHING_SHARE_TO_PRUNE * whole.rows:
                plan = dataclasses.replace(plan, pruned=None, bloom=None)
            else:
                shuffled[side] = passing
        if plan.replicated is None:
            plan = dataclasses.replace(plan, routes=self._routes(tuple(shuffled)))
        _count(plan)
        surveys = tuple(dataclasses.replace(each, sample=None) for each in plan.surveys)
        return dataclasses.replace(plan, surveys=surveys)

    def _should_replicate(self, size: int, other_size: int) -> bool:
        if self.strategy.chooses:
            return _pays_to_replicate(size, other_size, self.limits)
        if self.strategy.refuses and size > self.limits.memory:
            raise PatternError(
                f"the right side takes about {size / 2**20:,.3g} MB, and at most "
                f"{self.limits.memory / 2**20:,.3g} MB can be replicated; use ReduceSideJoin or "
                "Join on inputs with the same windows, or raise --patterns_memory_mb"
            )
        return True

    def _routes(self, surveys: Surveys) -> Routes:
        buckets = self.buckets or self.limits.buckets_for(sum(each.size for each in surveys))
        # Each left record of a semi or anti join must meet all of its key's right records.
        spread = (LEFT,) if self.spec.selects else (LEFT, RIGHT)
        hot = HotKeys.found(surveys, spread, buckets) if self.strategy.spreads else None
        return Routes(self.spec.keys, buckets, hot=hot)


def _count(plan: Plan) -> None:
    for name, side in (("LEFT", LEFT), ("RIGHT", RIGHT)):
        JoinCounters[f"{name}_RECORDS"].inc(plan.surveys[side].rows)
        JoinCounters[f"{name}_BYTES"].inc(plan.surveys[side].size)
        JoinCounters[f"REPLICATED_{name}"].inc(int(plan.replicated == side))
    if plan.routes is not None:
        JoinCounters.BUCKETS.inc(plan.routes.buckets)
        JoinCounters.HOT_KEYS.inc(plan.routes.hot.keys.height if plan.routes.hot else 0)


def _bloom_for(keys: int) -> BloomFilter:
    return BloomFilter.sized_for(keys, _BLOOM_ERROR_RATE)


class MakePlan(beam.PTransform[Sides, Any]):
    """Measures the sides, and gives one `Plan` for each window that has any records."""

    def __init__(self, planner: Planner, measured: tuple[int, ...] = (LEFT, RIGHT)) -> None:
        super().__init__()
        self._planner = planner
        self._measured = measured

    def expand(self, sides: Sides) -> Any:
        planner, strategy = self._planner, self._planner.strategy
        sample = strategy.spreads or bool(strategy.prunes)
        surveys = sides | TakeSurvey(*planner.spec.keys, sample=sample, only=self._measured)
        elsewhere = []
        if (
            surveys.is_bounded
            and not is_global(surveys)
            and planner.spec.merges
            and None in planner.fields
        ):
            unwindowed = surveys | beam.WindowInto(GlobalWindows())
            elsewhere.append(
                AsSingleton(unwindowed | "All windows" >> beam.CombineGlobally(_fields))
            )
        drafts = surveys | "Draft" >> beam.Map(planner.draft, *elsewhere)
        # One combine for each filter: the in-process runner would wait for ever on a Flatten here,
        # because other readers of the sides wait for the plan.
        filters = [
            sides[1 - side]
            | f"Add keys {1 - side}"
            >> beam.ParDo(_AddKeys(planner.spec, 1 - side), per_window(drafts))
            | f"Unite {1 - side}" >> beam.CombineGlobally(_union).without_defaults()
            for side in strategy.prunes
        ]
        return drafts | "Finish" >> beam.Map(planner.finish, *map(per_window, filters))


def _fields(windows: Iterable[Surveys]) -> Surveys:
    left, right = Survey(), Survey()
    for each in windows:
        left, right = (
            left + Survey(schema=each[LEFT].schema),
            right + Survey(schema=each[RIGHT].schema),
        )
    return left, right


def _union(filters: Iterable[BloomFilter]) -> BloomFilter:
    return functools.reduce(operator.or_, filters)


class _AddKeys(StatelessDoFn):
    def __init__(self, spec: JoinSpec, side: int) -> None:
        self._key = spec.keys[side]
        self._side = side

    def start_bundle(self) -> None:
        self._filters: dict[Any, BloomFilter] = {}

    def process(self, block: Block, draft: Plan, window: Any = beam.DoFn.WindowParam) -> None:
        if draft.pruned == 1 - self._side:
            if window not in self._filters:
                self._filters[window] = _bloom_for(draft.surveys[self._side].rows)
            self._filters[window].add(hash_keys(self._key.columns(block), _BLOOM_SEED))

    def finish_bundle(self) -> Iterator[WindowedValue]:
        for window, bloom in self._filters.items():
            yield at_window_end(bloom, window)
