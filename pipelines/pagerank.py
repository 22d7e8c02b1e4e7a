"""The `pagerank` command."""

import beam_patterns as bp
from beam_patterns.pipelines import graphs
from beam_patterns.pipelines.command import Command, Option
from beam_patterns.pipelines.job import Job


def build(job: Job) -> None:
    args = job.args
    ranks = bp.graph.PageRank(args.iterations, args.damping, args.tolerance)
    graphs.run_program(job, ranks, "rank:desc", undirected=args.undirected)


COMMAND = Command(
    "pagerank",
    "Rank the vertices by the share of time that a random walk spends at each.",
    build,
    examples=["links.csv -o ranks.parquet", "links.txt --iterations 10 --damping 0.9"],
    options=[
        Option("--iterations", "N", "stop after this many steps", int),
        Option("--damping", "P", "the chance of following an edge", float, default=0.85),
        Option(
            "--tolerance",
            "X",
            "stop once the changes sum to less; else 1e-6, or --iterations",
            float,
        ),
        graphs.UNDIRECTED,
        *graphs.OPTIONS,
    ],
    drives=True,
)
