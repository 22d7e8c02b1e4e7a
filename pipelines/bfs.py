"""The `bfs` command."""

import beam_patterns as bp
from beam_patterns.pipelines import graphs
from beam_patterns.pipelines.command import Command, Option
from beam_patterns.pipelines.job import Job


def build(job: Job) -> None:
    args = job.args
    search = bp.graph.BreadthFirstSearch(args.source, args.max_depth, args.predecessors)
    graphs.run_program(job, search, "distance", undirected=args.undirected)


COMMAND = Command(
    "bfs",
    "Count the edges from a source to every vertex, by breadth-first search.",
    build,
    examples=["follows.csv --source 7", "roads.txt --source 1 --undirected -o hops.parquet"],
    options=[
        graphs.SOURCES,
        graphs.UNDIRECTED,
        Option("--max-depth", "N", "the distance past which a vertex is unreachable", int),
        Option("--predecessors", None, "also give the vertex before each on a shortest path"),
        *graphs.OPTIONS,
    ],
    drives=True,
)
