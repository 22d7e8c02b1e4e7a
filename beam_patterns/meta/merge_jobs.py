"""The job merging pattern."""

import functools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam

from beam_patterns._core.calling import results_of
from beam_patterns._core.exchange import ExchangeTogether
from beam_patterns._core.handover import Known, Pack
from beam_patterns._core.pattern import Blocks, MapBlocks, Pattern, Records
from beam_patterns._core.phases import KeyedPattern, KeyedPhases
from beam_patterns._core.selectors import Selector, fields_read
from beam_patterns._core.windows import require_plain_windows
from beam_patterns.errors import PatternError
from beam_patterns.meta.blame import blaming
from beam_patterns.meta.fold_chain import FoldChain
from beam_patterns.meta.steps import fold, links, numbered_steps, with_fields_checked
from beam_patterns.summarization.collate import Apply, Collate

Mapper = Callable[[Any], Iterable[tuple[Any, Any]] | None]
Analysis = beam.PTransform[Any, Any] | tuple[Mapper, Apply]


class MergeJobs(Pattern):
    """Runs several keyed analyses of one input with one scan and one shuffle.

    Takes any records. Gives a dict with a PCollection for each analysis, equal to what that
    analysis gives alone.

    Each analysis maps and combines as it does alone, and keeps its own key and buckets in the one
    `GroupByKey`. So that moves as many records as their own shuffles would in all.

    Args:
        **analyses: Each a `Summarize`, `WordCount`, `InvertedIndex`, `Collate`, `TopN` or
            `Distinct`, perhaps after steps that `FoldChain` takes, as in `Filter(...) | TopN(...)`.
            Or a pair of functions `(map, reduce)`: `map(record)` yields `(key, value)` tuples, and
            `reduce(key, values)` yields results.

    >>> sales = [{"city": "Oslo", "total": 5}, {"city": "Oslo", "total": 8}]
    >>> orders = bp.Summarize(by="city", orders=bp.agg.count())
    >>> show(sales, bp.MergeJobs(by_city=orders, best=bp.TopN(1, by="total")))
    by_city: {'city': 'Oslo', 'orders': 2}
    best: {'city': 'Oslo', 'total': 8}

    Aggregates by the same key belong in one `Summarize`, which groups the records once.
    """

    def __init__(self, **analyses: Analysis) -> None:
        super().__init__()
        if not analyses:
            raise PatternError('MergeJobs needs named analyses, such as best=bp.TopN(3, "total")')
        self._jobs = {name: _Job(name, analysis) for name, analysis in analyses.items()}

    def expand(self, records: Records) -> Records:
        require_plain_windows(records, "MergeJobs")
        reads = [read for job in self._jobs.values() for read in job.reads_from(records)]
        # A file that is parsed for each analysis's fields in turn would be scanned several times.
        scan = MapBlocks(operator.methodcaller("load", fields_read(reads)))
        blocks = records | Pack(reads) | "Scan" >> scan
        mapped, phases = {}, {}
        for name, job in self._jobs.items():
            mapped[name], phases[name] = job.map(blocks, records)
        reduced = mapped | ExchangeTogether({name: each.exchange for name, each in phases.items()})
        return {name: reduced[name] | f"Unpack {name}" >> phases[name].unpack for name in phases}


class _Job:
    """One analysis: any map steps, then a keyed pattern."""

    def __init__(self, name: str, analysis: Analysis) -> None:
        self._name = name
        self._called = f"cannot merge {name!r}"
        with blaming(self._called):
            *before, (kind, self._pattern) = _links_of(analysis)
            if not isinstance(self._pattern, KeyedPattern):
                raise PatternError(
                    f"{kind} is not one reduction by a key; give a Summarize, WordCount, "
                    "InvertedIndex, Collate, TopN or Distinct, or two functions as (map, reduce)"
                )
            self._steps = {f"{name} {at}": step for at, step in numbered_steps(before).items()}

    def reads_from(self, records: Records) -> list[Selector]:
        """What its keyed pattern reads of the shared input. Map steps look after themselves."""
        return [] if self._steps else list(self._phases(records).reads)

    def map(self, blocks: Blocks, records: Records) -> tuple[Blocks, KeyedPhases]:
        blocks, records = fold(self._steps, blocks, records)
        phases = self._phases(records)
        unchecked = phases.reads if self._steps else []

        @beam.ptransform_fn
        def Map(blocks: Blocks) -> Blocks:
            return phases.map(with_fields_checked(blocks, unchecked, Known.of(records)))

        return blocks | f"Map {self._name}" >> Map(), phases

    def _phases(self, records: Records) -> KeyedPhases:
        with blaming(self._called):
            phases: KeyedPhases = self._pattern.phases(records)
            Known.of(records).checks_for(phases.reads)
            if phases.earlier_shuffles:
                raise PatternError(
                    f"its aggregate {phases.earlier_shuffles[0]!r} takes a shuffle of its own; use "
                    "approx_quantile or approx_count_distinct, or apply this Summarize apart"
                )
        return phases


def _links_of(analysis: Analysis) -> list[tuple[str, Any]]:
    if isinstance(analysis, tuple) and len(analysis) == 2 and all(map(callable, analysis)):
        mapper, reducer = analysis
        collate = Collate(by=0, apply=functools.partial(_reduced, reducer))
        return [("map", functools.partial(_pairs, mapper)), ("reduce", collate)]
    *before, last = links(analysis)
    unfolded = (step.links if isinstance(step, FoldChain) else [(at, step)] for at, step in before)
    return [*(link for each in unfolded for link in each), last]


def _pairs(mapper: Mapper, record: Any) -> Iterator[tuple[Any, Any]]:
    for pair in results_of("map", mapper(record)):
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise PatternError(f"map must give (key, value) tuples, not {pair!r:.100}")
        yield pair


def _reduced(reducer: Apply, key: Any, pairs: Iterator[tuple[Any, Any]]) -> Iterable[Any]:
    return results_of("reduce", reducer(key, map(operator.itemgetter(1), pairs)))
