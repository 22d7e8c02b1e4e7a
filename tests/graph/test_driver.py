"""Repeated pipelines: answers, checkpoints and resuming."""

import itertools
import json
import random
import shutil
from pathlib import Path

import apache_beam as beam
import polars as pl
import pytest

import beam_patterns as bp
from beam_patterns.graph import (
    BreadthFirstSearch,
    ConnectedComponents,
    PageRank,
    ShortestPaths,
    VertexProgram,
)
from tests.graph import reference
from tests.graph.in_memory import settle
from tests.graph.reference import by_vertex, network, tangle
from tests.io.conftest import gcs, gcs_bucket  # noqa: F401
from tests.kill import run_with_kills
from tests.pipelines.conftest import cli  # noqa: F401
from tests.pipelines.gs import names_under, records_in, upload
from tests.support import IN_PROCESS

# Imported fixtures look like redefinitions where tests take them.
# ruff: noqa: F811

LINE = [(vertex, vertex + 1) for vertex in range(5)]
ALONG_THE_LINE = {vertex: vertex for vertex in range(6)}
LAUNCHES = bp.JobCounters.PIPELINES_LAUNCHED


def edge_list(path, edges):
    path.write_text("".join(" ".join(map(str, edge)) + "\n" for edge in edges))
    return path


class Search:
    """Runs in one work folder, and keeps the rounds of the last run."""

    def __init__(self, folder):
        self.folder, self.work = folder, folder / "work"
        self.record = self.work / "_beam-patterns-graph/checkpoint.json"

    def __call__(self, edges=LINE, program=None, field="distance", **settings):
        self.rounds, output = [], self.folder / "out.parquet"
        self.counters = bp.graph.run(
            program or BreadthFirstSearch(0),
            edge_list(self.folder / "graph.txt", edges),
            bp.Write(output, overwrite=True),
            work_dir=self.work,
            **{"options": IN_PROCESS, "progress": self.rounds.append} | settings,
        )
        return by_vertex(pl.read_parquet(output).to_dicts(), field)

    def cut_short(self, *given, **settings):
        with pytest.raises(bp.graph.NotSettledError, match="has not settled after 1 round"):
            self(*given, steps_per_round=2, max_rounds=1, **settings)

    @property
    def resumed(self):
        return self.rounds[0].resumed


@pytest.fixture
def search(tmp_path):
    return Search(tmp_path)


# Each command meets one of the two graphs, and its program meets the other without a runner.
@pytest.mark.parametrize("kind", ["directed", "undirected"])
@pytest.mark.parametrize("task", ["BFS", "SSSP", "WCC", "PR"])
def test_graphalytics(cli, shared_data, kind, task):
    stem, undirected = shared_data / f"graphalytics/example-{kind}", kind == "undirected"
    source = 1 + undirected
    program, words, field = {
        "BFS": (BreadthFirstSearch(source), ["bfs", "--source", source], "distance"),
        "SSSP": (ShortestPaths(source), ["shortest-paths", "--source", source], "distance"),
        "WCC": (ConnectedComponents(), ["components"], "component"),
        "PR": (PageRank(iterations=2), ["pagerank", "--iterations", 2], "rank"),
    }[task]
    if undirected == (task != "SSSP"):
        flags = ["--vertices", f"{stem}.v", *["--undirected"] * undirected]
        records = cli(*words, f"{stem}.e", *flags).records
    else:
        edges = pl.read_csv(f"{stem}.e", separator=" ", has_header=False)
        vertices = map(int, Path(f"{stem}.v").read_text().split())
        records = settle(edges, program, vertices, undirected=undirected)
    published = dict(map(str.split, Path(f"{stem}-{task}").read_text().splitlines()))
    unreachable = ("Infinity", str(2**63 - 1))
    assert by_vertex(records, field) == {
        int(vertex): None if value in unreachable else pytest.approx(float(value), rel=1e-4)
        for vertex, value in published.items()
    }


def test_search_through_several_rounds(search, runner_flags):
    edges = [
        *tangle(1)[0],
        *((vertex, vertex + 1, 1) for vertex in (0, *range(100, 102))),
        (1, 100, 1),
    ]
    found = search(edges, partitions=3, steps_per_round=3, options=runner_flags)
    expected = reference.distances(network(edges), [0])
    assert found == expected
    depths = [*expected.values()]
    frontiers = [size for each in search.rounds for size in each.frontiers if size]
    assert frontiers == [depths.count(depth) for depth in range(1, max(filter(None, depths)) + 1)]
    assert [each.settled for each in search.rounds] == [False, True]
    assert search.counters[LAUNCHES] == 3
    assert search.counters[bp.TaskCounters.RECORDS_SHUFFLED] == len(edges)  # partitioned once
    assert list(search.work.iterdir()) == []


def test_a_path_of_a_thousand_vertices(search):
    order = random.Random(0).sample(range(1000), 1000)
    edges = list(itertools.pairwise(order))
    found = search(edges, BreadthFirstSearch(order[0]))
    assert found == reference.distances(network(edges), order[:1])
    assert search.counters[LAUNCHES] == 2


def test_running_out_of_rounds_raises_and_a_later_run_goes_on(search):
    search.cut_short(partitions=2)
    assert not (search.folder / "out.parquet").exists()
    with pytest.raises(bp.graph.NotSettledError):
        search(LINE[::-1], steps_per_round=2, max_rounds=2)  # the order of edges is no difference
    record = json.loads(search.record.read_text())
    kept = {str(path.relative_to(search.record.parent)) for path in search.work.rglob("*.arrow")}
    assert (record["step"], kept) == (4, {*record["vertices"], *record["edges"]})
    assert search(steps_per_round=2) == ALONG_THE_LINE
    assert [str(each) for each in search.rounds] == [
        "Resuming after round 2: at step 4, frontier 1 (largest 1)",
        "Round 3: settled after step 5, frontier 1 (largest 1)",
    ]


def hops(length):
    return VertexProgram(
        start={"distance": lambda v: 0 if v["vertex"] == 0 else None},
        send=lambda v: None if v["distance"] is None else v["distance"] + length,
        combine=min,
        update={"distance": "COALESCE(distance, message)"},
    )


def test_a_checkpoint_serves_only_its_own_job(search):
    other = [(0, 2), *LINE[1:]]
    search.cut_short(other, hops(2))
    for edges, resumes in [(other, False), (other, True), (LINE, False)]:
        search.cut_short(edges, hops(1))
        assert search.resumed == resumes
    found = search(LINE, hops(1), vertices=beam.Create([9], reshuffle=False))
    assert (found, search.resumed) == (ALONG_THE_LINE | {9: None}, False)


def test_each_parameter_makes_another_program():
    programs = [BreadthFirstSearch(0), BreadthFirstSearch(5), BreadthFirstSearch(0, 1)]
    programs += [ShortestPaths(0), PageRank(), PageRank(damping=0.5)]
    assert len({program.identity() for program in programs}) == len(programs)


def test_a_checkpoint_of_version_1_resumes_and_its_record_is_read_only_once(search):
    shutil.copytree(Path(__file__).with_name("checkpoint-v1"), search.record.parent)
    named = [(f"v{a}", f"v{b}") for a, b in LINE]
    seen = []

    def as_another_job_would(finished):
        seen.append(finished.resumed)
        search.record.write_text('{"version": 1}')

    program = BreadthFirstSearch("v0", predecessors=True)
    found = search(named, program, "predecessor", steps_per_round=3, progress=as_another_job_would)
    assert (found, seen) == ({"v0": None} | {b: a for a, b in named}, [True, False])


def test_a_newer_checkpoint_is_refused_and_kept(search):
    search.record.parent.mkdir(parents=True)
    search.record.write_text('{"version": 2}')
    with pytest.raises(bp.PatternError, match="has version 2"):
        search()
    assert search.record.exists()


def test_a_killed_search_gives_what_an_unbroken_one_does(tmp_path):
    edges = [*tangle(2)[0], *((vertex, vertex + 1, 1) for vertex in range(39, 45)), (0, 39, 1)]
    output, record = (
        tmp_path / "out.csv",
        tmp_path / ".out.csv.work/_beam-patterns-graph/checkpoint.json",
    )
    words = ["bfs", edge_list(tmp_path / "graph.txt", edges), "--source", 0, "-o", output, "-q"]
    flags = ["--partitions", 2, "--steps-per-round", 1, "--overwrite"]
    assert run_with_kills([*words, *flags], record, seed=0, kills=2) > 0
    found = by_vertex(pl.read_csv(output).to_dicts(), "distance")
    assert found == reference.distances(network(edges), [0])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["graph.txt", "out.csv"]


def test_checkpoints_on_cloud_storage_within_the_input_folder(gcs):
    def run(rounds):
        settings = {"work_dir": f"{gcs}/in/work", "steps_per_round": 3, "max_rounds": rounds}
        bp.graph.run(
            ConnectedComponents(),
            f"{gcs}/in/",
            f"{gcs}/out.jsonl",
            progress=seen.append,
            **settings,
        )

    seen = []
    upload(f"{gcs}/in/line.e", "".join(f"{a} {b}\n" for a, b in LINE))
    with pytest.raises(bp.graph.NotSettledError):
        run(1)
    run(2)
    assert [each.resumed for each in seen] == [False, True, False]
    assert by_vertex(records_in(f"{gcs}/out.jsonl"), "component") == dict.fromkeys(range(6), 0)
    assert names_under(gcs) == ["in/line.e", "out.jsonl"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--source", "x", "-o", "out.csv"], "the source 'x' is not a vertex of the graph"),
        (["--source", "a", "-o", "roads.csv", "--overwrite"], "is this job's input"),
        (["--source", "a", "-o", "roads.csv"], "already exists"),
        (["--source", "a", "-o", "a.jsonl", "--rejects", "a.jsonl"], "already writes there"),
        (["--source", "a", "--source-field", "from"], "name both"),
        (["--source", "a", "--weight-field", "miles"], "unknown field 'miles'"),
        (["--source", "a", "--undirected"], "is on or behind a negative cycle"),
    ],
)
def test_a_fault_is_one_line_and_leaves_nothing(cli, tmp_path, flags, message):
    (tmp_path / "roads.csv").write_text("from,to,km\na,b,-1\nb,c,2\n")
    assert message in cli("shortest-paths", "roads.csv", *flags).error
    assert [path.name for path in tmp_path.iterdir()] == ["roads.csv"]


def test_the_command_keeps_rejects_and_shows_its_rounds(cli, tmp_path):
    (tmp_path / "links.csv").write_text("id,from,to\n1,a,7\n2,b,8,9\n3,7,9\n")
    fields = ["--source-field", "from", "--target-field", "to"]
    done = cli("bfs", "links.csv", "--source", "a", *fields, "--rejects", "bad.jsonl")
    assert by_vertex(done.records, "distance") == {"a": 0, "7": 1, "9": 2}
    assert json.loads((tmp_path / "bad.jsonl").read_text())["line"] == 3
    assert done.err.startswith("Round 1: settled after step 2, frontier 1")


def test_a_template_is_refused(search):
    with pytest.raises(bp.PatternError, match="cannot be a template"):
        search(options=["--runner=DataflowRunner", "--template_location=gs://b/t"])
