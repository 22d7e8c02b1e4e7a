"""Vertex programs, through `MessagePassing` and through its stages alone."""

import math
import random
import re
from typing import NamedTuple

import apache_beam as beam
import networkx as nx
import polars as pl
import pytest

import beam_patterns as bp
from beam_patterns.graph import (
    BreadthFirstSearch,
    ConnectedComponents,
    GraphCounters,
    MessagePassing,
    PageRank,
    ShortestPaths,
    VertexProgram,
)
from tests.graph import reference
from tests.graph.in_memory import settle
from tests.graph.reference import by_vertex, network, tangle
from tests.support import as_cases, as_objects, bag, by_case, execute, run, with_case

GRAPHS = [tangle(seed) for seed in range(3)] + [tangle(9, name=lambda number: str(number))]


class Hops(NamedTuple):
    vertex: object
    distance: int | None


def test_each_window_is_a_graph_of_its_own():
    def build(p):
        sides = tuple(as_cases(p, [g[at] for g in GRAPHS], f"Side {at}", 25) for at in (0, 1))
        search = MessagePassing(BreadthFirstSearch(0, 2), 2, partitions=3, output_type=Hops)
        vertices, settled = sides | search
        return vertices | beam.Map(with_case), settled

    found, settled = run(build)
    assert settled == [True] * len(GRAPHS)
    for (edges, vertices), records in zip(GRAPHS, by_case(found, GRAPHS), strict=True):
        hops = reference.distances(network(edges, vertices), vertices[:1], cutoff=2)
        assert bag(records) == bag(Hops(*each) for each in hops.items())


@pytest.mark.parametrize(("edges", "vertices"), GRAPHS)
@pytest.mark.parametrize(("partitions", "undirected", "depth"), [(1, True, None), (3, False, 2)])
def test_search_agrees_with_networkx(edges, vertices, partitions, undirected, depth):
    search = BreadthFirstSearch([0, 7], depth, predecessors=True)
    records = settle(edges, search, vertices, partitions, depth or 8, undirected=undirected)
    graph = network(edges, vertices, undirected).to_directed()
    hops = reference.distances(graph, [vertices[0], vertices[7]], cutoff=depth)
    assert by_vertex(records, "distance") == hops
    assert by_vertex(records, "predecessor") == {
        v: min(u for u in graph.pred[v] if hops[u] == hops[v] - 1) if hops[v] else None
        for v in graph
    }


@pytest.mark.parametrize(("edges", "vertices"), GRAPHS)
def test_shortest_paths_and_components_agree_with_networkx(edges, vertices):
    graph, records = network(edges, vertices), settle(edges, ShortestPaths(0), vertices, 2)
    assert by_vertex(records, "distance") == reference.distances(graph, vertices[:1], weighted=True)
    assert {type(each["distance"]) for each in records} == {float, type(None)}
    records = settle(edges, ConnectedComponents(), vertices, 2)
    assert by_vertex(records, "component") == reference.components(graph)


def test_negative_weights_without_a_cycle_agree_with_bellman_ford():
    draw = random.Random(1)
    height = [draw.randrange(100) for _ in range(50)]
    for level, vertices in map(tangle, range(5)):
        edges = [(a, b, int(w) + height[a] - height[b]) for a, b, w in level]
        expected = nx.single_source_bellman_ford_path_length(network(edges), 0)
        found = by_vertex(settle(edges, ShortestPaths(0), vertices), "distance")
        assert found == {v: expected.get(v) for v in vertices}


@pytest.mark.parametrize(("edges", "vertices"), GRAPHS[2:])
@pytest.mark.parametrize(
    ("partitions", "damping", "undirected"), [(1, 0.85, True), (3, 0.1, False)]
)
def test_pagerank_agrees_with_networkx(edges, vertices, partitions, damping, undirected):
    program = PageRank(damping=damping, tolerance=1e-8)
    records = settle(edges, program, vertices, partitions, undirected=undirected)
    expected = reference.ranks(network(edges, vertices, undirected), damping)
    assert by_vertex(records, "rank") == pytest.approx(expected, rel=1e-5)


def test_a_negative_cycle_is_found_long_before_as_many_steps_as_vertices():
    edges = [(0, 1, 5), (1, 2, 1), (2, 3, 1), (3, 1, -3), *((0, far, 1) for far in range(4, 999))]
    with pytest.raises(bp.PatternError, match=r"the vertex [123] is on or behind a negative cycle"):
        settle(edges, ShortestPaths(0), steps=12)


def test_a_negative_cycle_out_of_reach_and_one_of_no_weight_are_harmless():
    edges = [(0, 1, 2**60), (1, 2, -1), (2, 1, 1), (3, 3, -1)]
    vertices = settle(edges, ShortestPaths(0))
    assert by_vertex(vertices, "distance") == {0: 0, 1: 2**60, 2: 2**60 - 1, 3: None}


def test_only_changed_vertices_send_and_messages_are_combined():
    fan = [(0, middle) for middle in range(1, 101)] + [(middle, 101) for middle in range(1, 101)]
    search = MessagePassing(BreadthFirstSearch(0), 4, partitions=2)
    counters = execute(lambda p: as_objects(p, [*fan, (101, 0)]) | search).counters
    assert counters[GraphCounters.__name__] == {
        "VERTICES": 102,
        "EDGES": 201,
        "STEPS": 3,
        "VERTICES_CHANGED": 101,
        "MESSAGES_SENT": 201,
        "MESSAGES_AFTER_COMBINING": 100 + 2 + 1,
    }


def test_plain_functions_with_lists_and_the_vertices_own_fields():
    heard_of = VertexProgram(
        start=lambda v: {"tags": [v["tag"]] if v["tag"] else []},
        send=lambda v: v["tags"] or None,
        combine=lambda lists: sorted(set().union(*lists)),
        update=lambda v: {"tags": sorted({*v["tags"], *v["message"]})},
    )
    edges, tags = tangle(4, size=12)[0], {1: "tea", 5: "jam", 99: "oat"}
    listed = [{"id": vertex, "tag": tag} for vertex, tag in tags.items()]
    vertices = settle(edges, heard_of, listed, partitions=3)
    graph = network(edges, tags)
    assert by_vertex(vertices, "tags") == {
        v: sorted(tag for u, tag in tags.items() if nx.has_path(graph, u, v)) for v in graph
    }


def test_functions_and_expressions_give_one_answer():
    def widest(**formulas):
        program = VertexProgram(sources="0", weighted=True, combine=max, **formulas)
        return bag(settle(GRAPHS[-1][0], program))

    assert widest(
        start={"width": pl.when("is_source").then(math.inf)},
        send="CASE WHEN width IS NOT NULL THEN LEAST(width, weight) END",
        update={"width": "GREATEST(width, message)"},
    ) == widest(
        start={"width": lambda v: math.inf if v["is_source"] else None},
        send=lambda v: None if v["width"] is None else min(v["width"], v["weight"]),
        update={"width": lambda v: max(v["width"] or 0.0, v["message"])},
    )


_SOUND = {"start": {"x": "vertex"}, "send": "x", "combine": "min", "update": {"x": "message"}}
_CHAIN = [(1, 2, 5), (2, 3, 7)]


@pytest.mark.parametrize("partitions", [1, 5])
@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"send": "weight", "weighted": True}, [1, 5, 7]),
        (
            {"start": {"x": "0", "a.b": "vertex"}, "send": '"a.b" + weight', "weighted": True},
            [0, 6, 9],
        ),
        (
            {"start": lambda v: {"x": 9} if v["vertex"] == 1 else {}, "send": lambda v: v["x"]},
            [9, 9, 9],
        ),
        (
            {"start": lambda v: {"x": 2**62}, "totals": {"all": "x"}, "until": "step = 1"}
            | {"update": {"x": lambda v: v["all"]}},
            [3 * 2**62] * 3,
        ),
    ],
    ids=["only the weight", "a name with a dot", "a field that few have", "a large total"],
)
def test_partitions_change_no_answer(parts, expected, partitions):
    records = settle(_CHAIN, VertexProgram(**_SOUND | parts), partitions=partitions)
    assert by_vertex(records, "x") == dict(enumerate(expected, 1))


@pytest.mark.parametrize("partitions", [1, 5])
@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"start": lambda v: {"x": {str(v["vertex"]): 1}}}, "dicts whose keys differ|both dicts"),
        ({"start": lambda v: {"x": [1]}, "update": lambda v: {"x": ["a"]}}, "numbers and text"),
        ({"send": lambda v: v["y"]}, "send raised KeyError: 'y'"),
        ({"combine": lambda _: 1 / 0}, "combine raised ZeroDivisionError"),
        ({"totals": {"all": "'a'"}}, "totals are sums"),
    ],
)
def test_a_fault_of_a_running_program_is_named(parts, message, partitions):
    with pytest.raises(bp.PatternError, match=message):
        settle(_CHAIN, VertexProgram(**_SOUND | parts), partitions=partitions)


@pytest.mark.parametrize(
    ("edges", "how"),
    [
        ([{"cost": 2, "Target": "b", "Source": "a"}], {"weight": "cost"}),
        ([{"x": 0, "to": "b", "at": "a", "weight": 2}], {"source": "at", "target": "to"}),
        ([("a", "m"), ("m", "b")], {}),
        (pl.DataFrame({"a": ["a"], "b": ["b"], "c": [2]}), {"source": "a", "target": "b"}),
    ],
)
def test_edges_in_any_shape(edges, how):
    assert by_vertex(settle(edges, ShortestPaths("a"), **how), "distance")["b"] == 2


def test_ids_keep_their_values():
    def labels(edges):
        return by_vertex(settle(edges, ConnectedComponents()), "component")

    table = pl.DataFrame({"user": [1, 2], "item": ["2", "x"]})
    assert labels(table) == {"1": "1", "2": "1", "x": "1"}
    assert labels([(2**64, 1.0), (1, -5.0)]) == {2**64: -5, 1: -5, -5: -5}


def test_an_empty_graph_has_settled():
    program = VertexProgram(**_SOUND | {"start": lambda v: {"x": 0}, "result": ["x"]})
    assert run(lambda p: as_objects(p, []) | MessagePassing(program, 1)) == ([], [True])


@pytest.mark.parametrize(
    ("edges", "vertices", "message"),
    [
        ([(2, 3)], None, "the source '1' is not a vertex of the graph"),
        ([], None, "the source '1' is not a vertex of the graph"),
        ([(1, None)], None, "a vertex's id is missing"),
        ([(1, 2), ("1", 2)], None, "ids are all integers or all text, but"),
        ([(1, 2.5)], None, "ids are all integers or all text, but"),
        ([(1, 2)], ["a"], "some of the graph's ids are integers and some are text"),
        ([(1, 2, 1.0), (2, 3, math.nan)], None, "the edge from 2 to 3 has no weight"),
        ([(1, 2, "far")], None, "weights are numbers, but"),
        ([{"a": 1, "b": 2}, {"b": 3, "a": 2}], None, "the edges' fields differ"),
        (pl.DataFrame({"ann": ["bo"], "bo": ["cy"]}), None, "the header may be an edge"),
        (pl.DataFrame({"source": ["1,"], "target": ["2"]}), None, "'1,' end in a comma"),
        (pl.DataFrame({"a": ["x", "1.0"], "b": [1.0, 2.0]}), None, "those in 'b' are not"),
        (pl.DataFrame({"column_1": [0], "a": [1], "b": [2]}), None, "may only number the rows"),
        ([{"id": 1, "source": 2, "sink": 3}], None, "'source' is out of place"),
        ([{"to": 1, "from": 2}], None, "'from' is out of place"),
        ([{"weight": 1, "a": 2, "b": 3}], None, "'weight' is out of place"),
    ],
)
def test_a_faulty_graph_is_named(edges, vertices, message):
    with pytest.raises(bp.PatternError, match=re.escape(message)):
        settle(edges, ShortestPaths(1), vertices or ())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: VertexProgram(**_SOUND | {"send": "x + weight"}), "unknown field 'weight'"),
        (lambda: VertexProgram(**_SOUND | {"combine": "mean"}), "combine takes"),
        (lambda: VertexProgram(**_SOUND | {"start": {"step": "1"}}), "already has a field 'step'"),
        (lambda: BreadthFirstSearch([]), "at least one source"),
        (lambda: PageRank(damping=2), "damping takes"),
        (lambda: MessagePassing(PageRank(), 1000), "steps takes 1 to 128"),
    ],
)
def test_a_faulty_program_is_refused_at_once(make, message):
    with pytest.raises(bp.PatternError, match=message):
        make()
