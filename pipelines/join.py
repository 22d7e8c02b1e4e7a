"""The `join` command."""

import collections

import beam_patterns as bp
from beam_patterns.pipelines.command import SIDES, Command, Option, key_pairs
from beam_patterns.pipelines.job import Job

# By name, so that --help need not load Beam.
_STRATEGIES = {
    "auto": "Join",
    "reduce-side": "ReduceSideJoin",
    "replicated": "ReplicatedJoin",
    "bloom": "BloomJoin",
    "skewed": "SkewedJoin",
}


def build(job: Job) -> None:
    args = job.args
    how = dict(zip(("left_on", "right_on"), args.on, strict=True), how=args.how)
    if args.strategy == "composite":
        if args.type or any(job.reading().values()):
            raise bp.PatternError("bucketed data is read as it is; give reading flags to `bucket`")
        job.write(job.pipeline | bp.CompositeJoin(args.left, args.right, **how))
    else:
        sides = job.read(args.left, "Read left"), job.read(args.right, "Read right")
        job.write(sides | getattr(bp, _STRATEGIES[args.strategy])(**how))


def report(counters: "bp.Counters") -> str:
    """What the join chose, and the measurements that led to it."""
    from rich import filesize

    plan = collections.Counter(counters.get(bp.JoinCounters.__name__, {}))
    left, right = (
        f"{plan[f'{side}_RECORDS']:,} records in {filesize.decimal(plan[f'{side}_BYTES'])}"
        for side in ("LEFT", "RIGHT")
    )
    if plan["REPLICATED_RIGHT"]:
        return f"Replicated the right side, which is small: {right}."
    if plan["REPLICATED_LEFT"]:
        return f"Replicated the left side, which is small: {left}."
    if not plan["BUCKETS"]:
        return "Joined without a shuffle."
    buckets = plan["BUCKETS"]
    moves = [f"Shuffled {left} and {right} into {buckets:,} bucket{'s' * (buckets > 1)}"]
    if plan["RECORDS_PRUNED"]:
        moves.append(f"left out {plan['RECORDS_PRUNED']:,} records that could not match")
    if plan["HOT_KEYS"]:
        moves.append(f"spread {plan['HOT_KEYS']:,} keys that would have overfilled a bucket")
    return "; ".join(moves) + "."


COMMAND = Command(
    "join",
    "Merge the records of two inputs that have equal keys.",
    build,
    arguments=SIDES,
    options=[
        Option(
            "--on", "K,L=R", "the key: a field of both, or LEFT=RIGHT", key_pairs, required=True
        ),
        Option(
            "--how",
            "KIND",
            "what to keep",
            choices=["inner", "left", "right", "full", "semi", "anti"],
            default="inner",
        ),
        Option(
            "--strategy",
            "NAME",
            "how to join; composite takes two folders from `bucket`",
            choices=[*_STRATEGIES, "composite"],
            default="auto",
        ),
    ],
    report=report,
    examples=[
        "orders.csv users.parquet --on user_id",
        "orders/ users.csv --on user_id=id --how left -o joined/",
    ],
)
