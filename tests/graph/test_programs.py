"""Vertex programs, through `MessagePassing`. Each window holds a graph of its own."""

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
from tests.graph.reference import by_vertex, network, tangle
from tests.support import as_cases, as_columns, as_objects, bag, by_case, execute, run, with_case

GRAPHS = [tangle(seed) for seed in range(3)] + [tangle(9, name=lambda number: str(number))]


def on_each(graphs, program, steps, **settings):
    """The vertices of each graph after the program, which must settle."""

    def build(p):
        sides = tuple(as_cases(p, [g[at] for g in graphs], f"Side {at}", 25) for at in (0, 1))
        vertices, settled = sides | MessagePassing(program, steps, **settings)
        return vertices | beam.Map(with_case), settled

    vertices, settled = run(build)
    assert settled == [True] * len(graphs)
    return by_case(vertices, graphs)


def passed(edges, program, steps=4, vertices=None, **settings):
    def build(p):
        graph = as_objects(p, edges)
        graph = graph if vertices is None else (graph, as_objects(p, vertices, "Vertices"))
        return graph | MessagePassing(program, steps, **{"partitions": 1} | settings)

    return run(build)


@pytest.mark.parametrize(("partitions", "undirected", "depth"), [(1, True, None), (3, False, 2)])
def test_search_agrees_with_networkx(partitions, undirected, depth):
    search = BreadthFirstSearch([0, 7], depth, predecessors=True)
    found = on_each(
        GRAPHS, search, 8 if depth is None else 2, partitions=partitions, undirected=undirected
    )
    for (edges, vertices), records in zip(GRAPHS, found, strict=True):
        graph = network(edges, vertices, undirected).to_directed()
        hops = reference.distances(graph, [vertices[0], vertices[7]], cutoff=depth)
        assert by_vertex(records, "distance") == hops
        assert by_vertex(records, "predecessor") == {
            v: min(u for u in graph.pred[v] if hops[u] == hops[v] - 1) if hops[v] else None
            for v in graph
        }


def test_shortest_paths_agree_with_networkx():
    found = on_each(GRAPHS, ShortestPaths(0), 9, partitions=2)
    for (edges, vertices), records in zip(GRAPHS, found, strict=True):
        expected = reference.distances(network(edges, vertices), vertices[:1], weighted=True)
        assert by_vertex(records, "distance") == expected
        assert {type(each["distance"]) for each in records} == {float, type(None)}


def test_negative_weights_without_a_cycle_agree_with_bellman_ford():
    draw = random.Random(1)
    height = [draw.randrange(100) for _ in range(50)]
    graphs = [
        ([(a, b, int(w) + height[a] - height[b]) for a, b, w in edges], vertices)
        for edges, vertices in map(tangle, range(5))
    ]
    for graph, records in zip(
        graphs, on_each(graphs, ShortestPaths(0), 20, partitions=1), strict=True
    ):
        expected = nx.single_source_bellman_ford_path_length(network(*graph), 0)
        assert by_vertex(records, "distance") == {v: expected.get(v) for v in graph[1]}


def test_components_agree_with_networkx():
    for graph, records in zip(
        GRAPHS, on_each(GRAPHS, ConnectedComponents(), 9, partitions=2), strict=True
    ):
        assert by_vertex(records, "component") == reference.components(network(*graph))


@pytest.mark.parametrize(
    ("partitions", "damping", "undirected"), [(1, 0.85, True), (3, 0.1, False)]
)
def test_pagerank_agrees_with_networkx(partitions, damping, undirected):
    program, steps = PageRank(damping=damping, tolerance=1e-8), 128 if partitions == 1 else 8
    found = on_each(GRAPHS[2:], program, steps, partitions=partitions, undirected=undirected)
    for graph, records in zip(GRAPHS[2:], found, strict=True):
        expected = reference.ranks(network(*graph, undirected), damping)
        assert by_vertex(records, "rank") == pytest.approx(expected, rel=1e-5)


def test_a_negative_cycle_is_found_long_before_as_many_steps_as_vertices():
    edges = [(0, 1, 5), (1, 2, 1), (2, 3, 1), (3, 1, -3), *((0, far, 1) for far in range(4, 999))]
    with pytest.raises(bp.PatternError, match=r"the vertex [123] is on or behind a negative cycle"):
        passed(edges, ShortestPaths(0), 12)


def test_a_negative_cycle_out_of_reach_and_one_of_no_weight_are_harmless():
    edges = [(0, 1, 2**60), (1, 2, -1), (2, 1, 1), (3, 3, -1)]
    vertices, settled = passed(edges, ShortestPaths(0), 8)
    assert by_vertex(vertices, "distance") == {0: 0, 1: 2**60, 2: 2**60 - 1, 3: None}
    assert settled == [True]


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
    vertices, settled = passed(edges, heard_of, 7, listed, partitions=3)
    graph = network(edges, tags)
    assert by_vertex(vertices, "tags") == {
        v: sorted(tag for u, tag in tags.items() if nx.has_path(graph, u, v)) for v in graph
    }
    assert settled == [True]


class Width(NamedTuple):
    vertex: str
    width: float | None


def test_functions_and_expressions_give_one_answer():
    def widest(**formulas):
        program = VertexProgram(sources="0", weighted=True, combine=max, **formulas)
        return bag(passed(GRAPHS[-1][0], program, 20, output_type=Width)[0])

    assert widest(
        start={"width": pl.when("is_source").then(math.inf)},
        send="CASE WHEN width IS NOT NULL THEN LEAST(width, weight) END",
        update={"width": "GREATEST(width, message)"},
    ) == widest(
        start={"width": lambda v: math.inf if v["is_source"] else None},
        send=lambda v: None if v["width"] is None else min(v["width"], v["weight"]),
        update={"width": lambda v: max(v["width"] or 0.0, v["message"])},
    )


def test_edges_in_any_shape():
    shapes = {
        "named": ([{"cost": 2, "Target": "b", "Source": "a"}], {"weight": "cost"}),
        "chosen": ([{"x": 0, "to": "b", "at": "a", "weight": 2}], {"source": "at", "target": "to"}),
        "unweighted": ([("a", "m"), ("m", "b")], {}),
    }
    found = run(
        lambda p: {
            name: (
                as_objects(p, edges, name)
                | f"{name}!" >> MessagePassing(ShortestPaths("a"), 2, **how)
            )[0]
            for name, (edges, how) in shapes.items()
        }
    )
    assert [by_vertex(records, "distance")["b"] for records in found.values()] == [2, 2, 2]


def test_ids_keep_their_values():
    def build(p):
        table = as_columns(p, pl.DataFrame({"user": [1, 2], "item": ["2", "x"]}))
        graphs = table, as_objects(p, [(2**64, 1.0), (1, -5.0)]), as_objects(p, [], "None")
        label = MessagePassing(ConnectedComponents(), 3, partitions=1)
        return tuple(part for at, g in enumerate(graphs) for part in g | f"{at}" >> label)

    text, _, wide, _, nothing, settled = run(build)
    assert by_vertex(text, "component") == {"1": "1", "2": "1", "x": "1"}
    assert by_vertex(wide, "component") == {2**64: -5, 1: -5, -5: -5}
    assert (nothing, settled) == ([], [True])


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
    ],
)
def test_a_faulty_graph_is_named(edges, vertices, message):
    with pytest.raises(bp.PatternError, match=re.escape(message)):
        passed(edges, ShortestPaths(1), vertices=vertices)


_SOUND = {"start": {"x": "vertex"}, "send": "x", "combine": "min", "update": {"x": "message"}}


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
