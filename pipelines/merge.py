"""The `merge` command: an example of `MergeJobs`."""

import beam_patterns as bp
from beam_patterns.pipelines.command import Command, Option, names
from beam_patterns.pipelines.job import Job


def build(job: Job) -> None:
    args = job.args
    results = job.read() | "Analyse" >> bp.MergeJobs(
        totals=bp.Summarize(by=args.by, count=bp.agg.count(), sum=bp.agg.sum(args.value)),
        top=bp.TopN(args.n, by=args.value),
        histogram=bp.Summarize(by=args.value, count=bp.agg.count()),
    )
    for name, records in results.items():
        folder = f"{args.output.rstrip('/')}/{name}/"
        write = bp.Write(folder, format=args.output_format, overwrite=args.overwrite)
        records | f"Write {name}" >> write


COMMAND = Command(
    "merge",
    "Write totals by a key, the top records and a histogram, from one scan and one shuffle.",
    build,
    options=[
        Option("--by", "A,B", "the key of the totals", names, required=True),
        Option("--value", "FIELD", "the number to add up, rank by and count", required=True),
        Option("-n", "N", "how many top records to keep; else 10", int, default=10),
    ],
    output="folder",
    examples=["orders.csv --by user_id --value total -n 3 -o report/"],
)
