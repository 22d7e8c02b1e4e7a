"""The two sides of an exchange's `GroupByKey`, between which blocks travel as parcels of bytes."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import polars as pl
from apache_beam.metrics.metric import Metrics

from beam_patterns._core import wire
from beam_patterns._core.block import Block
from beam_patterns._core.dofn import StatelessDoFn
from beam_patterns._core.hashing import hash_keys
from beam_patterns._core.partitioner import Partitioner
from beam_patterns._core.room import Room
from beam_patterns._core.spill import Run
from beam_patterns.counters import TaskCounters
from beam_patterns.errors import PatternError

Reducer = Callable[..., Iterable[Block]]
"""Takes a `Run` for each input, then the side inputs. A run is one block, or none, unless its
bucket could not be divided to fit in memory, as when one key fills it."""

BUCKET_RECORDS = Metrics.distribution(TaskCounters.__name__, "BUCKET_RECORDS")
_MAX_PARTS = 64
_INDIVISIBLE_SHARE = 0.9


class Lane(NamedTuple):
    """Keeps one exchange's buckets apart from those of others that share its `GroupByKey`."""

    number: int
    lanes: int

    def address(self, bucket: int) -> int:
        return bucket * self.lanes + self.number

    def owns(self, address: int) -> bool:
        return address % self.lanes == self.number


_ALONE = Lane(0, 1)


def _hash_fingerprint() -> list[int]:
    texts = ["", "key", "a key too long to be stored inline" * 9]
    probes = pl.DataFrame({"text": texts, "number": [1.0, 0.5, None], "whole": [-1, 0, 2**40]})
    probes = probes.with_columns(binary=pl.col("text").cast(pl.Binary))
    return list(hash_keys(probes).tolist())


class Send(StatelessDoFn):
    """Cuts the blocks of one input into a parcel for each bucket."""

    def __init__(self, side: int, room: Room, lane: Lane = _ALONE) -> None:
        self._room = room
        self._side = side
        self._lane = lane
        self._driver = pl.__version__, _hash_fingerprint()

    def setup(self) -> None:
        version, fingerprint = self._driver
        if _hash_fingerprint() != fingerprint:
            raise PatternError(
                f"this worker (Polars {pl.__version__}) would put keys in other buckets than the "
                f"driver does; install polars=={version} and the driver's version of "
                "beam-patterns on every worker"
            )

    def process(self, block: Block, partitioner: Partitioner) -> Iterator[tuple[int, bytes]]:
        for bucket, piece in partitioner.route(self._side, block.load()):
            parcel = wire.dumps((self._side, piece))
            TaskCounters.RECORDS_SHUFFLED.inc(len(piece))
            TaskCounters.SHUFFLE_BYTES.inc(len(parcel))
            self._room.take(len(parcel))
            yield self._lane.address(bucket), parcel


class Receive(StatelessDoFn):
    """Reduces a bucket, in parts if it is too large for memory."""

    def __init__(self, reduce: Reducer, sides: int, memory: int, lane: Lane = _ALONE) -> None:
        self._reduce = reduce
        self._sides = sides
        self._memory = memory
        self._lane = lane

    def process(
        self, bucket: tuple[int, Iterable[bytes]], partitioner: Partitioner, *side_inputs: Any
    ) -> Iterator[Block]:
        address, parcels = bucket
        if not self._lane.owns(address):
            return
        runs = self._new_runs(hold=self._memory)
        # Some runners can give a key's values only once.
        for parcel in parcels:
            side, piece = wire.loads(parcel)
            runs[side].append(piece)
        BUCKET_RECORDS.update(sum(run.rows for run in runs))
        for part in self._divided(runs, partitioner, math.inf):
            yield from self._reduce(*part, *side_inputs)

    def _new_runs(self, hold: int) -> list[Run]:
        return [Run(hold // self._sides, self._memory // self._sides) for _ in range(self._sides)]

    def _divided(
        self, runs: list[Run], partitioner: Partitioner, parent_size: float
    ) -> Iterator[list[Run]]:
        """The bucket in parts that fit in memory, as far as its keys allow."""
        size = sum(run.size for run in runs)
        overflow = max(run.size for run in runs) * self._sides / self._memory
        finer = None
        if overflow > 1 and size <= _INDIVISIBLE_SHARE * parent_size:
            finer = partitioner.refine(runs, min(max(8, math.ceil(2 * overflow)), _MAX_PARTS))
        if finer is None:
            yield runs
            _close(runs)
            return
        parts: dict[int, list[Run]] = {}
        for side, run in enumerate(runs):
            for block in run:
                for number, piece in finer.route(side, block):
                    if number not in parts:
                        parts[number] = self._new_runs(hold=0)
                    parts[number][side].append(piece)
        _close(runs)
        for number in sorted(parts):
            yield from self._divided(parts.pop(number), finer, size)


def _close(runs: Iterable[Run]) -> None:
    for run in runs:
        run.close()
