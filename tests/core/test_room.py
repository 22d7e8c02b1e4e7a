import apache_beam as beam
import polars as pl
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

import beam_patterns as bp
from beam_patterns._core import room
from beam_patterns._core.block import Columns
from tests.support import as_objects, run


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


def test_only_the_local_runner_is_held_to_its_memory(little_memory):
    def sending(runner, size):
        room.Room(beam.Pipeline(options=PipelineOptions([f"--runner={runner}"]))).take(size)

    sending("FlinkRunner", 10**12)
    sending("FnApiRunner", 500)
    with pytest.raises(bp.PatternError):
        sending("FnApiRunner", 501)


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
    monkeypatch.setattr(room, "free_memory", lambda: 20_000)
    local = beam.Pipeline("FnApiRunner")
    room.Room(local).hold(Columns(pl.DataFrame({"same": [7] * 50_000})))
    with pytest.raises(bp.PatternError):
        room.Room(local).hold(Columns(pl.DataFrame({"different": range(50_000)})))
