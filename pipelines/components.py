"""The `components` command."""

import beam_patterns as bp
from beam_patterns.pipelines import graphs
from beam_patterns.pipelines.command import Command, Option
from beam_patterns.pipelines.job import Job


def build(job: Job) -> None:
    graphs.run_program(job, bp.graph.ConnectedComponents(), "component")


COMMAND = Command(
    "components",
    "Label each vertex with the smallest id that it is connected to.",
    build,
    examples=["friends.edges --vertices people.txt -o groups.csv"],
    options=[
        Option("--undirected", None, "changes nothing: edges always count both ways"),
        *graphs.OPTIONS,
    ],
    drives=True,
)
