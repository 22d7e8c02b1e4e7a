"""Each pattern as the sweep applies it, through the library and as commands."""

import dataclasses
from collections.abc import Callable
from typing import Any

import apache_beam as beam

import beam_patterns as bp


@dataclasses.dataclass
class Given:
    """What a job is built from."""

    pipeline: beam.Pipeline
    read: Callable  # "rows", "owners" or "few"
    key: Any
    folder: str
    has_files: bool

    def ordered(self, ranking, order):
        """Files take their order from `Write`, and objects their ranks from a pattern."""
        if self.has_files:
            self.read("rows") | bp.Write(f"{self.folder}/output/", order_by=order)
            return None
        return self.read("rows") | ranking


@dataclasses.dataclass
class Job:
    library: Callable  # From `Given` to the records to write or consume, if any are left.
    commands: str = ""  # One after another, with ";" between. The last one is given its output.
    takes_objects: bool = True
    is_random: bool = False


def _alone(make, command="", **traits):
    return Job(lambda given: given.read("rows") | make(given.key), command, **traits)


def _summary(name):
    def summarize(key):
        return bp.Summarize(key, value=getattr(bp.agg, name)("amount"))

    return _alone(summarize, f"summarize rows --by key --agg {name}:amount")


def _join(transform, strategy):
    def join(given):
        return (given.read("rows"), given.read("owners")) | transform(on=given.key)

    return Job(join, f"join rows owners --on key --strategy {strategy}")


def _bloom(given):
    bloom = given.read("owners") | bp.BuildBloomFilter(given.key)
    return given.read("rows") | bp.FilterByBloom(given.key, bloom)


def _partition(given):
    given.read("rows") | bp.PartitionBy(f"{given.folder}/output/", "kind")


def _bin(given):
    rows, bins = given.read("rows"), {"low": "amount < 0.1"}
    if not given.has_files:
        return rows | bp.Bin(bins)
    rows | bp.WriteBins(f"{given.folder}/output/", bins)
    return None


def _count(given):
    given.read("rows") | bp.CountWithCounters("kind")


def _composite(given):
    with beam.Pipeline("FnApiRunner") as first:
        for name in ("rows", "owners"):
            bucket = bp.Bucket(f"{given.folder}/scratch/{name}/", "key")
            first | bp.Read(f"{given.folder}/{name}/") | bucket
    sides = (f"{given.folder}/scratch/{name}/" for name in ("rows", "owners"))
    return given.pipeline | bp.CompositeJoin(*sides, on="key")


JOBS = {
    "No pattern": Job(lambda given: given.read("rows"), "convert rows"),
    "WordCount": _alone(lambda _: bp.WordCount("note"), "wordcount rows --field note"),
    **{n: _summary(n) for n in ("mean", "median", "count_distinct", "approx_count_distinct")},
    "InvertedIndex": _alone(
        lambda key: bp.InvertedIndex(key, "note"), "index rows --id key --text note"
    ),
    "Collate": _alone(
        lambda key: bp.Collate(key, "amount"), "collate rows --by key --order-by amount"
    ),
    "CountWithCounters": Job(_count, "count rows --by kind"),
    "Filter": _alone(lambda _: bp.Filter("amount < 0.1"), "filter rows --where amount<0.1"),
    "Grep": _alone(lambda _: bp.Grep(r"w1\d\s", "note"), r"grep w1\d\s rows --field note"),
    "Parse": _alone(lambda _: bp.Parse(r"w(?P<first>\d+)", field="note", types={"first": int})),
    "Validate": _alone(lambda _: bp.Validate(small="amount < 1")),
    "Sample, fraction": _alone(
        lambda _: bp.Sample(0.01), "sample rows --fraction 0.01", is_random=True
    ),
    "Sample, n": _alone(lambda key: bp.Sample(n=2, per=key), "sample rows -n 2 --per key"),
    "Bloom filter": Job(
        _bloom,
        "bloom build owners --by key -o scratch/keys.bloom;"
        "bloom filter rows --by key --filter scratch/keys.bloom",
    ),
    "TopN": _alone(
        lambda key: bp.TopN(3, "amount", per=key), "top rows -n 3 --by amount --per key"
    ),
    "Distinct": _alone(bp.Distinct, "distinct rows --by key"),
    "Nest": Job(
        lambda given: (given.read("owners"), given.read("rows")) | bp.Nest(on=given.key),
        "nest owners rows --on key",
    ),
    "PartitionBy": Job(_partition, "partition rows --by kind"),
    "Bin": Job(_bin, "bin rows --bin low=amount<0.1"),
    "TotalOrderSort": Job(
        lambda given: given.ordered(bp.TotalOrderSort(given.key), "key"), "sort rows --by key"
    ),
    "Shuffle": Job(lambda given: given.ordered(bp.Shuffle(), bp.RandomOrder()), "shuffle rows"),
    "Join": _join(bp.Join, "auto"),
    "ReduceSideJoin": _join(bp.ReduceSideJoin, "reduce-side"),
    "ReplicatedJoin": _join(bp.ReplicatedJoin, "replicated"),
    "BloomJoin": _join(bp.BloomJoin, "bloom"),
    "SkewedJoin": _join(bp.SkewedJoin, "skewed"),
    "CompositeJoin": Job(
        _composite,
        "bucket rows --by key -o scratch/rows/; bucket owners --by key -o scratch/owners/;"
        "join scratch/rows scratch/owners --on key --strategy composite",
        takes_objects=False,
    ),
    "CartesianProduct": Job(
        lambda given: (given.read("rows"), given.read("few")) | bp.CartesianProduct("amount < 0.1"),
        "cross rows few --where amount<0.1",
    ),
}
