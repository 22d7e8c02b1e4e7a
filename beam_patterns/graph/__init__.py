"""Iterative message passing over a graph: vertex programs, and two ways to run one."""

from beam_patterns.graph.driver import NotSettledError, Round, run
from beam_patterns.graph.message_passing import MessagePassing
from beam_patterns.graph.partition import GraphCounters
from beam_patterns.graph.program import VertexProgram
from beam_patterns.graph.programs import (
    BreadthFirstSearch,
    ConnectedComponents,
    PageRank,
    ShortestPaths,
)

__all__ = [
    "BreadthFirstSearch",
    "ConnectedComponents",
    "GraphCounters",
    "MessagePassing",
    "NotSettledError",
    "PageRank",
    "Round",
    "ShortestPaths",
    "VertexProgram",
    "run",
]
