import apache_beam as beam
import polars as pl
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

import beam_patterns as bp
from beam_patterns._core import room
from beam_patterns._core.block import Columns
from tests.support import as_objects, execute, run


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(room, "_BYTES_BETWEEN_CHECKS", 1)
    monkeypatch.setattr(room, "free_memory", lambda: 1000)


@pytest.mark.parametrize(
    "pattern", [bp.Distinct(buckets=2), bp.graph.MessagePassing(bp.graph.PageRank(), 1)]
)
def test_a_shuffle_that_cannot_fit_points_to_flink(little_memory, pattern):
    with pytest.raises(bp.PatternError, match=r"does not fit in memory.*beam-patterns-flink"):
        run(lambda p: as_objects(p, [(n, n + 1) for n in range(500)]) | pattern)


def test_the_sides_of_a_join_count_together(little_memory, monkeypatch):
    def join(p):
        sides = (as_objects(p, [(n, n) for n in range(500)], side) for side in ("Left", "Right"))
        return tuple(sides) | bp.ReduceSideJoin(buckets=1)

    monkeypatch.setattr(room.Room, "hold", lambda *_: None)
    monkeypatch.setattr(room, "free_memory", lambda: 10**9)
    needed = room._COPIES * execute(join).counters[bp.TaskCounters.SHUFFLE_BYTES]
    monkeypatch.setattr(room, "free_memory", lambda: int(0.9 * needed))
    with pytest.raises(bp.PatternError, match="does not fit in memory"):
        run(join)


def test_only_a_batch_on_the_local_runner_is_held_to_its_memory(little_memory):
    def sending(runner, size, is_bounded=True):
        pipeline = beam.Pipeline(options=PipelineOptions([f"--runner={runner}"]))
        room.Room(beam.PCollection(pipeline, is_bounded=is_bounded)).take(size)

    sending("FnApiRunner", 10**12, is_bounded=False)
    sending("FlinkRunner", 10**12)
    sending("FnApiRunner", 181)
    with pytest.raises(bp.PatternError):
        sending("FnApiRunner", 182)


@pytest.mark.parametrize(
    "apply",
    [
        lambda rows: rows | bp.Collate(0),
        lambda rows: rows | bp.TotalOrderSort(0),
        lambda rows: rows | bp.Summarize(0, middle=bp.agg.median(1)),
        lambda rows: (rows, rows) | bp.ReplicatedJoin(),
    ],
    ids=["survey", "sort", "median", "join"],
)
def test_so_do_records_that_wait_for_a_side_input(little_memory, monkeypatch, apply):
    monkeypatch.setattr(room.Room, "take", lambda *_: None)
    with pytest.raises(bp.PatternError, match="does not fit in memory"):
        run(lambda p: apply(as_objects(p, [(n, n + 1) for n in range(500)])))


def test_waiting_records_count_as_the_runner_stores_them(little_memory, monkeypatch):
    monkeypatch.setattr(room, "free_memory", lambda: 50_000)
    local = beam.PCollection(beam.Pipeline("FnApiRunner"))
    room.Room(local).hold(Columns(pl.DataFrame({"same": [7] * 50_000})))
    with pytest.raises(bp.PatternError):
        room.Room(local).hold(Columns(pl.DataFrame({"different": range(50_000)})))
