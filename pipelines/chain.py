"""The `chain` command: an example of `JobChain`."""

import beam_patterns as bp
from beam_patterns.pipelines.command import WORK_DIR, Command, Option, names
from beam_patterns.pipelines.failures import explain
from beam_patterns.pipelines.job import Job


def build(job: Job) -> None:
    args = job.args
    if "mean" in args.by:
        raise bp.PatternError("the result would have two fields named 'mean'; choose another key")
    chain = bp.JobChain(job.work_dir, job.runner.options())
    counts = chain.add("counts", job.source() | bp.Summarize(by=args.by, count=bp.agg.count()))
    mean = chain.add("mean", bp.Summarize(mean=bp.agg.mean("count")), counts)
    for name, condition in {"above": '"count" > mean', "below": '"count" <= mean'}.items():
        folder = f"{args.output.rstrip('/')}/{name}/"
        write = bp.Write(folder, format=args.output_format, overwrite=args.overwrite)
        chain.add(name, bp.CartesianProduct() | bp.Filter(condition) | write, counts, mean)
    try:
        job.counters += chain.run(progress=job.say).counters
    except bp.ChainFailedError as error:
        name, cause = next(iter(error.result.failed.items()))
        raise bp.PatternError(f"the job {name!r} failed: {explain(cause)}") from error


COMMAND = Command(
    "chain",
    "Count the records of each key, then write the keys above and below the mean, in four jobs.",
    build,
    options=[Option("--by", "A,B", "the key", names, required=True), WORK_DIR],
    output="folder",
    examples=["orders.csv --by user_id -o activity/"],
    drives=True,
)
