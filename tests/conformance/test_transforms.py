"""Every public transform gives the same records and counters on every runner."""

import functools
import os

import apache_beam as beam
import pytest

import beam_patterns as bp
from tests.conformance import files, joins, meta, records, selecting, windows
from tests.conformance.case import build
from tests.support import IN_PROCESS, TINY, bag, execute

PIPELINES = {
    "records": ([*records.MAP_ONLY, *records.SHUFFLING], []),
    "selecting": (selecting.SELECTING, []),
    "files": (files.FILES, []),
    "joins": (joins.STRATEGIES, []),
    "meta": (meta.META, []),
    "windows": (windows.WINDOWS, []),
    "spilling": ([*records.SPILLING, *joins.PLANS], TINY),
}
CASES = [
    pytest.param(name, case, id=f"{name}-{case.name}")
    for name, (cases, _) in PIPELINES.items()
    for case in cases
]
# These follow how a runner cuts the work into bundles.
BY_BUNDLE = {"BUNDLES", "FILES_WRITTEN", "RECORDS_COMBINED", "RECORDS_SHUFFLED", "RECORDS_SPILLED"}


def _process_and_hash(_):
    return os.getpid(), hash("text")


class Ran:
    """One of the pipelines, after its run."""

    def __init__(self, cases, folder, flags):
        self.folder, self.transforms = folder, set()
        outcome = execute(functools.partial(self._build, cases), *flags)
        self.output, self.counters = outcome.output, outcome.counters

    def _build(self, cases, pipeline):
        outputs = build(pipeline, cases, self.folder)
        outputs["workers"] = pipeline | beam.Create(range(16)) | beam.Map(_process_and_hash)
        steps = [pipeline.transforms_stack[0]]
        for step in steps:
            self.transforms.add(type(step.transform))
            steps += step.parts
        return outputs


@pytest.fixture(scope="session")
def ran(tmp_path_factory):
    """Run a pipeline, the first time that it is asked for."""

    @functools.cache
    def attempt(name, flags):
        cases, own_flags = PIPELINES[name]
        try:
            return Ran(cases, tmp_path_factory.mktemp(name), [*flags, *own_flags])
        except Exception as error:  # Kept, or each of the pipeline's cases would run it again.
            return error

    def outcome(name, flags):
        if isinstance(result := attempt(name, tuple(flags)), Exception):
            pytest.fail(f"the pipeline failed: {type(result).__name__}: {result}", pytrace=False)
        return result

    return outcome


@pytest.mark.parametrize(("pipeline", "case"), CASES)
def test_case(ran, flags, pipeline, case):
    outcome = ran(pipeline, flags)
    for name, expected in case.parts(case.expected).items():
        output = outcome.output[name]
        seen = case.read_back(outcome.folder, output) if case.read_back else output
        assert bag(seen) == bag(expected)
    counters = outcome.counters.by_step()[case.name]
    assert {key: counters[key] for key in case.counters} == case.counters


def steady_counters(outcome):
    steps = outcome.counters.by_step(depth=99) | {"all": outcome.counters}
    return {
        (step, group, name): value
        for step, counters in steps.items()
        for group, totals in counters.items()
        for name, value in totals.items()
        if name not in BY_BUNDLE and "BYTES" not in name
    }


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_steps_and_their_counters_are_as_in_process(ran, flags, pipeline):
    here, there = (ran(pipeline, each) for each in (IN_PROCESS, flags))
    assert steady_counters(there) == steady_counters(here)


def test_little_memory_makes_buckets_spill_and_joins_prune(ran, flags):
    steps = ran("spilling", flags).counters.by_step()
    for name in ("sort", "collate", "ReduceSideJoin full"):
        assert steps[name][bp.TaskCounters.RECORDS_SPILLED] > 0
    # Each of two plans can drop 480 records, less the few that its filter lets through.
    assert 900 < steps["every plan"][bp.JoinCounters.RECORDS_PRUNED] <= 960


def test_separate_workers_hash_text_differently(ran, flags, engine):
    workers = set(ran("records", flags).output["workers"])
    if engine in ("processes", "flink"):
        assert len({text_hash for _, text_hash in workers}) == len(workers) >= 2
        assert _process_and_hash(None) not in workers
    else:
        assert workers == {_process_and_hash(None)}


def test_no_public_transform_is_missing(ran):
    used = set().union(*(ran(name, IN_PROCESS).transforms for name in PIPELINES))
    classes = [each for name in bp.__all__ if isinstance(each := getattr(bp, name), type)]
    assert {each for each in classes if issubclass(each, beam.PTransform)} - used == set()
