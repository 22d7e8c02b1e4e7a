"""The one shuffle: partition blocks into buckets, group by bucket, reduce a bucket at a time."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.pvalue import AsSingleton

from beam_patterns._core.batching import Batch, Combiner, where_keys_repeat
from beam_patterns._core.block import Block
from beam_patterns._core.key import Key
from beam_patterns._core.limits import Limits
from beam_patterns._core.parcels import Lane, Receive, Reducer, Send
from beam_patterns._core.partitioner import HashPartitioner, Partitioner
from beam_patterns._core.pattern import Blocks, Sides, flattened
from beam_patterns._core.room import Room
from beam_patterns._core.spill import Run
from beam_patterns._core.survey import Surveys, TakeSurvey
from beam_patterns.errors import PatternError

UNBOUNDED_BUCKETS = 32


class Exchange(beam.PTransform[Sides, Blocks]):
    """Brings the records of one or more inputs together by bucket, and reduces each bucket.

    Args:
        partitioner: A `Partitioner`, or a side input that gives one for each window.
        reduce: What to make of a bucket.
        side_inputs: Further arguments for `reduce`.
    """

    def __init__(
        self, partitioner: Partitioner | AsSingleton, reduce: Reducer, *side_inputs: Any
    ) -> None:
        super().__init__()
        self._partitioner = partitioner
        self._reduce = reduce
        self._arguments = side_inputs

    def expand(self, sides: Sides) -> Blocks:
        room = Room(sides[0])
        parcels = [
            blocks | f"Partition {side}" >> beam.ParDo(Send(side, room), self._partitioner)
            for side, blocks in enumerate(sides)
        ]
        reducer = Receive(self._reduce, len(sides), Limits.of(sides[0].pipeline).memory)
        reduce = beam.ParDo(reducer, self._partitioner, *self._arguments).with_output_types(Block)
        return flattened(parcels) | beam.GroupByKey() | "Reduce" >> reduce


class ExchangeByKey(beam.PTransform[Blocks, Blocks]):
    """The exchange of one input by the hash of a key, in as many buckets as the data needs.

    Args:
        key: The key, already attached to the blocks if it is computed.
        reduce: What to make of a bucket.
        combine: Shrinks blocks before the shuffle.
        buckets: The user's choice of the number of buckets.
        size: The input's bytes, if they are known without a survey.
    """

    def __init__(
        self,
        key: Key,
        reduce: Reducer,
        *,
        combine: Combiner | None = None,
        buckets: int | None = None,
        size: int | None = None,
    ) -> None:
        super().__init__()
        self.key = key
        self.reduce = reduce
        self.combine = where_keys_repeat(key, combine) if combine else None
        self._buckets = buckets
        self._size = size

    def expand(self, blocks: Blocks) -> Blocks:
        sides = (blocks | Batch(self.combine),)
        partitioner = hash_partitioner(sides, [self.key], self.known_buckets(blocks), None)
        return sides | Exchange(partitioner, self.reduce)

    def known_buckets(self, blocks: Blocks) -> int | None:
        """The number of buckets, unless it takes a survey."""
        size = self._size
        if self.combine and size:
            # An input's size says little about what is left of it after a combiner. For a modest
            # one, this guess gives buckets that fit in memory even if nothing combines.
            size = size // 8 if size <= 16 * Limits.of(blocks.pipeline).memory else None
        return bucket_count((blocks,), self._buckets, size)


class ExchangeTogether(beam.PTransform[Any, Any]):
    """Several exchanges in one `GroupByKey`, from a dict of their inputs to one of their results.

    Each keeps its own key, buckets and reducer, so it behaves as it does alone.
    """

    def __init__(self, exchanges: Mapping[str, ExchangeByKey]) -> None:
        super().__init__()
        self._exchanges = exchanges

    def expand(self, inputs: Any) -> Any:
        exchanges = self._exchanges
        lanes = {name: Lane(number, len(exchanges)) for number, name in enumerate(exchanges)}
        batched = {
            name: inputs[name] | f"Batch {name}" >> Batch(exchange.combine, len(lanes))
            for name, exchange in exchanges.items()
        }
        room = Room(next(iter(batched.values())))
        parcels = [
            batched[name]
            | f"Partition {name}" >> beam.ParDo(Send(0, room, lanes[name]), partitioner)
            for name, partitioner in self._partitioners(batched).items()
        ]
        buckets = flattened(parcels) | beam.GroupByKey()
        memory, results = Limits.of(buckets.pipeline).memory, {}
        for name, exchange in exchanges.items():
            # Dividing a bucket needs only the key. A side input here would make runners store
            # every lane's buckets for each reducer.
            receive = Receive(exchange.reduce, 1, memory, lanes[name])
            reduce = beam.ParDo(receive, HashPartitioner([exchange.key], 1))
            results[name] = buckets | f"Reduce {name}" >> reduce.with_output_types(Block)
        return results

    def _partitioners(self, batched: Mapping[str, Blocks]) -> dict[str, Partitioner | AsSingleton]:
        keys = {name: exchange.key for name, exchange in self._exchanges.items()}
        counts = {name: self._exchanges[name].known_buckets(batched[name]) for name in keys}
        chosen: dict[str, Partitioner | AsSingleton]
        chosen = {name: HashPartitioner([keys[name]], n) for name, n in counts.items() if n}
        if unsized := [name for name in keys if name not in chosen]:
            sides = tuple(batched[name] for name in unsized)
            surveys = sides | TakeSurvey(*(keys[name] for name in unsized))
            limits = Limits.of(surveys.pipeline)
            for side, name in enumerate(unsized):
                size = beam.Map(_sized, [keys[name]], [side], limits)
                chosen[name] = per_window(surveys | f"Count buckets {name}" >> size)
        return chosen


def bucket_count(sides: Sides, buckets: int | None, size: int | None) -> int | None:
    """The number of buckets, if it can be told before the job runs."""
    if buckets is not None:
        if not isinstance(buckets, int) or not 1 <= buckets <= 2**24:
            raise PatternError(f"buckets takes a whole number from 1 to {2**24:,}, not {buckets!r}")
        return buckets
    if not all(blocks.is_bounded for blocks in sides):
        return UNBOUNDED_BUCKETS
    return None if size is None else Limits.of(sides[0].pipeline).buckets_for(size)


def hash_partitioner(
    sides: Sequence[Blocks],
    keys: Sequence[Key],
    buckets: int | None,
    size: int | None,
    surveys: beam.PCollection[Surveys] | None = None,
) -> Partitioner | AsSingleton:
    """A partitioner with the given buckets, or else with enough for the known or surveyed size."""
    if count := bucket_count(sides, buckets, size):
        return HashPartitioner(keys, count)
    if surveys is None:
        surveys = sides | TakeSurvey(*keys)
    size_up = beam.Map(_sized, keys, range(len(sides)), Limits.of(sides[0].pipeline))
    return per_window(surveys | "Count buckets" >> size_up)


def _sized(surveys: Any, keys: Any, sides: Any, limits: Any) -> Partitioner:
    return HashPartitioner(keys, limits.buckets_for(sum(surveys[side].size for side in sides)))


def merging(combine: Combiner) -> Callable[[Run], list[Block]]:
    """A reducer that combines a bucket into one block, or none, holding little else meanwhile."""

    def reduce(run: Run) -> list[Block]:
        merged: list[Block] = []
        for block in run:
            merged = [combine(Block.concat([*merged, block]))]
        return merged

    return reduce


def per_window(values: beam.PCollection[Any]) -> AsSingleton:
    """A side input of the one value of each window, which is None where the input was empty."""
    return AsSingleton(values, default_value=None)
