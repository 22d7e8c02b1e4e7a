"""The `partition` command."""

import beam_patterns as bp
from beam_patterns.pipelines.command import Command, Option, names
from beam_patterns.pipelines.job import Job
from beam_patterns.pipelines.options import TEXT_OUTPUT, writing


def build(job: Job) -> None:
    args = job.args
    job.read() | bp.PartitionBy(args.output, args.by, **writing(args))


COMMAND = Command(
    "partition",
    "Write records to a FIELD=VALUE folder for each value of a field.",
    build,
    options=[
        Option("--by", "A,B", "the fields, outermost folder first", names, required=True),
        *TEXT_OUTPUT,
    ],
    output="folder",
    examples=["orders.csv --by year,city -o orders/"],
)
