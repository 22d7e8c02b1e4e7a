"""Awkward graphs, and NetworkX's answers for them."""

import random

import networkx as nx
import numpy as np


def tangle(seed, size=40, name=lambda number: number):
    """Weighted edges with cycles, self-loops, repeats and a hub, and vertices that have none."""
    draw = random.Random(seed)
    pairs = [(draw.randrange(size), draw.randrange(size)) for _ in range(size)]
    pairs += [(0, 1), (1, 2), (2, 0), (3, 3), (0, 1), *pairs[:5]]
    pairs += [(2, spoke) for spoke in range(size // 2)]
    edges = [(name(a), name(b), draw.randint(0, 40) / 4) for a, b in pairs]
    return edges, [name(number) for number in range(size + 3)]


def network(edges, vertices=(), undirected=False):
    graph = nx.MultiGraph() if undirected else nx.MultiDiGraph()
    graph.add_nodes_from(vertices)
    graph.add_weighted_edges_from((*edge, 1)[:3] for edge in edges)
    return graph


def distances(graph, sources, weighted=False, cutoff=None):
    weight = "weight" if weighted else lambda *_: 1
    found = nx.multi_source_dijkstra_path_length(graph, set(sources), cutoff, weight)
    return {vertex: found.get(vertex) for vertex in graph}


def components(graph):
    return {v: min(part) for part in nx.connected_components(graph.to_undirected()) for v in part}


def ranks(graph, damping=0.85):
    """The fixed point of NetworkX's transition matrix; its own `pagerank` needs SciPy."""
    walk = np.linalg.matrix_power(nx.google_matrix(graph, damping, weight=None), 512)
    return dict(zip(graph, walk[0].tolist(), strict=True))


def by_vertex(records, field):
    assert len({record["vertex"] for record in records}) == len(records)
    return {record["vertex"]: record[field] for record in records}
