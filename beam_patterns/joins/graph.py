"""The one join graph: measure and plan, then join each record where the plan says."""

import dataclasses
import functools
from collections.abc import Iterable, Iterator
from typing import Any

import apache_beam as beam
import polars as pl
from apache_beam.pvalue import AsIter, TaggedOutput

from beam_patterns._core.batching import Batch
from beam_patterns._core.block import Block, Objects
from beam_patterns._core.dofn import StatelessDoFn
from beam_patterns._core.exchange import Exchange, ExchangeByKey, merging
from beam_patterns._core.grouping import distinct_keys
from beam_patterns._core.join_spec import LEFT, RIGHT, keys_alone
from beam_patterns._core.key import Key
from beam_patterns._core.matching import marked, without_null_keys
from beam_patterns._core.pattern import Blocks, FlatMapBlocks, Sides, flattened
from beam_patterns._core.per_worker import PerWorker
from beam_patterns._core.spill import Run
from beam_patterns._core.survey import Survey
from beam_patterns.counters import TaskCounters
from beam_patterns.joins.kernel import Kernel
from beam_patterns.joins.lookup import Lookup
from beam_patterns.joins.plan import JoinCounters, Plan, Planner
from beam_patterns.joins.routing import AsLocated, Routes

_RESULTS = "results"
_MATCHED = "matched"


def join_blocks(sides: Sides, plans: Any, planner: Planner) -> Blocks:
    """The results, from those branches that the planner's strategy can use."""
    # A window has no plan only if every side that was measured is empty there.
    surveys = planner.with_fields((Survey(), Survey()))
    unmeasured = Plan(surveys, replicated=next(iter(planner.strategy.replicates), None))
    plan = beam.pvalue.AsSingleton(plans, default_value=unmeasured)
    results = []
    for side in planner.strategy.replicates:
        results += _replicating(sides, side, plan, planner)
    if planner.strategy.shuffles:
        results += _shuffling(sides, plan, planner)
    return flattened(results, "Results")


def _replicating(sides: Sides, side: int, plan: Any, planner: Planner) -> list[Blocks]:
    """Every worker holds one side, and joins the other where it lies."""
    name, spec = ("left", "right")[side], planner.spec
    table = sides[side] | f"Replicate {name}" >> FlatMapBlocks(_broadcast, side, plan)
    probe = beam.ParDo(_Probe(planner, side), plan, AsIter(table))
    if not spec.gives_alone(side):
        return [sides[1 - side] | f"Look up {name}" >> probe.with_output_types(Block)]
    # No one worker knows which replicated records have a match, so the keys that do are collected.
    probed = sides[1 - side] | f"Look up {name}" >> _with_output(probe, _MATCHED)
    key = keys_alone(spec.keys[side])
    merge = functools.partial(distinct_keys, key)
    matched = probed[_MATCHED] | f"Matched {name} keys" >> ExchangeByKey(
        key, merging(merge), combine=merge, buckets=1
    )
    settle = beam.ParDo(_Settle(planner, side), plan, AsIter(matched)).with_output_types(Block)
    return [probed[None], table | f"Settle {name}" >> settle]


def _shuffling(sides: Sides, plan: Any, planner: Planner) -> list[Blocks]:
    """Both sides meet by key, less the records that cannot match."""
    strategy, spec = planner.strategy, planner.spec
    results, shuffled = [], []
    for side, blocks in enumerate(sides):
        # Runners fuse a reader with its half of the exchange if it need not wait for the plan.
        is_fixed = planner.buckets and not strategy.spreads and side not in strategy.prunes
        given = Plan(routes=Routes(spec.keys, planner.buckets or 1)) if is_fixed else plan
        # Waiting for the plan here, and not after batching, keeps unread columns in their files.
        locate = beam.ParDo(_locate, side, given, planner)
        if side in strategy.prunes and spec.keeps_unmatched(side):
            outputs = blocks | f"Locate {side}" >> _with_output(locate, _RESULTS)
            located = outputs[None]
            results.append(outputs[_RESULTS])
        else:
            located = blocks | f"Locate {side}" >> locate.with_output_types(Block)
        shuffled.append(located | f"Batch {side}" >> Batch())
    reduce = functools.partial(_reduce, planner)
    return [*results, tuple(shuffled) | Exchange(AsLocated(spec.keys, 1), reduce, plan)]


def _with_output(step: beam.ParDo, tag: str) -> Any:
    return step.with_output_types(Block, **{tag: Block}).with_outputs(tag)


def _kernel(planner: Planner, plan: Plan) -> Kernel:
    hot = plan.routes.hot if plan.routes else None
    return Kernel(planner.spec, plan.surveys, planner.limits.batch, hot)


def _broadcast(block: Block, side: int, plan: Plan) -> Iterator[Block]:
    if plan.replicated == side:
        TaskCounters.RECORDS_BROADCAST.inc(len(block))
        yield block.load()


def _locate(block: Block, side: int, plan: Plan, planner: Planner) -> Iterator[Any]:
    if plan.routes is None:  # the plan replicates
        return
    key, keeps_unmatched = planner.spec.keys[side], planner.spec.keeps_unmatched(side)
    if plan.pruned == side:
        may_match = plan.may_match(key.columns(block))
        JoinCounters.RECORDS_PRUNED.inc(len(block) - int(may_match.sum()))
        if keeps_unmatched:
            yield TaggedOutput(_RESULTS, _kernel(planner, plan).alone(side, block, may_match))
        block = block.take(may_match)
    block = block.load() if keeps_unmatched else without_null_keys(block.load(), key)
    yield from plan.routes.locate(side, block)


def _reduce(planner: Planner, left: Run, right: Run, plan: Plan) -> Iterator[Block]:
    return _kernel(planner, plan).join(left, right)


class _Probe(StatelessDoFn):
    def __init__(self, planner: Planner, replicated: int) -> None:
        self._planner = planner
        self._replicated = replicated
        self._lookup = PerWorker[Lookup]()

    def process(self, block: Block, plan: Plan, table: Iterable[Block]) -> Iterator[Any]:
        side, spec = self._replicated, self._planner.spec
        if plan.replicated != side:
            return
        if not plan.surveys[1 - side].rows:
            # This side was not measured, so the block speaks for it.
            ours = plan.surveys[1 - side] + Survey.of(block, spec.keys[1 - side])
            surveys = (ours, plan.surveys[RIGHT]) if side == RIGHT else (plan.surveys[LEFT], ours)
            spec.require_comparable(surveys)
            plan = dataclasses.replace(plan, surveys=surveys)
        key = spec.keys[side]
        lookup = self._lookup.get(
            plan.token, lambda: _lookup(table, key, spec.selects and side == RIGHT)
        )
        rows = yield from _kernel(self._planner, plan).probe(1 - side, block, lookup)
        if len(rows):
            yield TaggedOutput(_MATCHED, distinct_keys(key.numbered(), lookup.table.take(rows)))


def _lookup(blocks: Iterable[Block], key: Key, only_keys: bool = False) -> Lookup:
    table = Block.concat([*blocks, Objects([]).noting(*map(pl.Series, key.notes))])
    return Lookup(distinct_keys(key, table) if only_keys else table, key)


class _Settle(StatelessDoFn):
    """Gives the results that replicated records make by themselves."""

    def __init__(self, planner: Planner, replicated: int) -> None:
        self._planner = planner
        self._replicated = replicated
        self._lookup = PerWorker[Lookup]()

    def process(self, block: Block, plan: Plan, matched: Iterable[Block]) -> Iterator[Block]:
        key = self._planner.spec.keys[self._replicated]
        lookup = self._lookup.get(
            f"{plan.token} matched", lambda: _lookup(matched, keys_alone(key))
        )
        rows = [ours for ours, _ in lookup.matching_rows(key.columns(block), len(block) + 1)]
        found = marked(len(block), pl.concat(rows))
        yield _kernel(self._planner, plan).alone(self._replicated, block, found)
