"""The `filter` command."""

import beam_patterns as bp
from beam_patterns.pipelines.command import Command, Option, names
from beam_patterns.pipelines.job import Job

SELECT = Option("--select", "A,B", "the only fields to keep", names)


def build(job: Job) -> None:
    records = job.read(where=job.args.where)
    if job.args.select:
        records |= bp.Select(*job.args.select)
    job.write(records)


COMMAND = Command(
    "filter",
    "Keep the records for which a SQL condition holds.",
    build,
    options=[Option("--where", "SQL", "the condition", required=True), SELECT],
    examples=[
        "orders.csv --where 'total > 100'",
        """orders/ --where "city = 'Oslo'" --select id,total -o oslo.parquet""",
    ],
)
