"""The `shortest-paths` command."""

import beam_patterns as bp
from beam_patterns.pipelines import graphs
from beam_patterns.pipelines.command import Command, Option
from beam_patterns.pipelines.job import Job


def build(job: Job) -> None:
    args = job.args
    paths = bp.graph.ShortestPaths(args.source)
    graphs.run_program(job, paths, "distance", undirected=args.undirected, weight=args.weight_field)


COMMAND = Command(
    "shortest-paths",
    "Find the least total weight from a source to every vertex.",
    build,
    examples=["roads.csv --source Oslo --undirected --weight-field km"],
    options=[
        graphs.SOURCES,
        graphs.UNDIRECTED,
        Option("--weight-field", "FIELD", "an edge's weight; else `weight`, or the third field"),
        *graphs.OPTIONS,
    ],
    drives=True,
)
