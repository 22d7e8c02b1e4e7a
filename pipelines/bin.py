"""The `bin` command."""

import beam_patterns as bp
from beam_patterns.pipelines.command import Command, Option, pair
from beam_patterns.pipelines.job import Job
from beam_patterns.pipelines.options import TEXT_OUTPUT, writing


def build(job: Job) -> None:
    args, bins = job.args, dict(job.args.bin)
    if len(bins) < len(args.bin):
        raise bp.PatternError("two bins have the same name; join their conditions with OR")
    job.read() | bp.WriteBins(args.output, bins, rest=args.rest, **writing(args))


COMMAND = Command(
    "bin",
    "Write each record to the folder of every bin whose condition holds.",
    build,
    options=[
        Option(
            "--bin", "NAME=SQL", "a folder and its condition", pair, required=True, repeatable=True
        ),
        Option("--rest", "NAME", "the folder for all other records; else rest", default="rest"),
        *TEXT_OUTPUT,
    ],
    output="folder",
    examples=["""orders.csv --bin 'large=total > 100' --bin "oslo=city = 'Oslo'" -o bins/"""],
)
