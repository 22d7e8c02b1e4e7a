"""Summarize, the join and the sort on a warm cluster of two task managers."""

from tests.benchmarks.core import Join, Summarize
from tests.benchmarks.job import Group
from tests.benchmarks.organization import Sort


class ShuffledJoin(Join):
    # With 1.5M keys, the side input fails inside Beam's Flink runner.
    beam_ways = ("cogroup",)


GROUP = Group(
    "On Flink, file to file",
    [Summarize(), ShuffledJoin(), Sort()],
    engines=["library", "beam"],
    setting="flink",
    targets=lambda _: {"beam": 5},
)
