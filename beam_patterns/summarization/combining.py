"""The combine, exchange and reduce steps of a numerical summarization."""

import collections
import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping

import apache_beam as beam
import polars as pl

from beam_patterns._core.batching import Batch, counted
from beam_patterns._core.block import Block, Columns, Objects
from beam_patterns._core.exchange import ExchangeByKey, merging
from beam_patterns._core.grouping import fold_groups
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.key import Key
from beam_patterns._core.pattern import Blocks, MapBlocks, flattened
from beam_patterns._core.selectors import Field, Selector, columns_for, require_distinct
from beam_patterns._core.spill import Run
from beam_patterns._core.values import frame_of, nulls
from beam_patterns._core.windows import is_global
from beam_patterns.summarization.agg import Aggregate
from beam_patterns.summarization.stages import Stage, Staged


class Summarizer:
    """Takes blocks of records to blocks of states, one for each key, and states to results."""

    def __init__(self, key: Key, aggregates: Mapping[str, Aggregate]) -> None:
        self.fields = [*key.names, *aggregates]
        require_distinct(self.fields)
        self.key = key
        self.state_key = Key.of_fields(key.numbered().names)
        self._aggregates = aggregates
        wanted = ((each.value, kept) for each in aggregates.values() for kept in each.summaries)
        self._states = {f"state {at}": state for at, state in enumerate(dict.fromkeys(wanted))}
        values = dict.fromkeys(value for value, _ in self._states.values() if value is not None)
        self._values = {value: _called(value, at) for at, value in enumerate(values)}

    @property
    def reads(self) -> list[Selector]:
        return [*self.key.parts, *self._values]

    @property
    def staged_fields(self) -> list[str]:
        """The results that need a first stage."""
        return [
            name
            for name, aggregate in self._aggregates.items()
            if any(isinstance(kept, Staged) for kept in aggregate.summaries)
        ]

    def project(self, block: Block) -> Block:
        """Just the key and the values of each record, so that each is computed once."""
        names = [*self.state_key.names, *self._values.values()]
        columns = list(map(pl.Series.alias, columns_for(block, self.reads), names))
        return Columns(frame_of(columns, len(block)))

    def add(self, block: Block) -> Block:
        """The states of projected records, leaving out what their first stages will add."""
        every = pl.repeat(True, len(block), eager=True)
        inputs = {
            field: every if value is None else block.field(self._values[value])
            for field, (value, kept) in self._states.items()
            if not isinstance(kept, Staged)
        }
        return self._folded(block, inputs, merge=False)

    def add_staged(self, block: Block) -> Block:
        """The states of what a first stage gave."""
        return self._folded(block, block.frame().to_dict(), merge=False)

    def merge(self, states: Block) -> Block:
        return self._folded(states, states.frame().to_dict(), merge=True)

    def combine(self, block: Block) -> Block:
        """The map side's `add`."""
        return counted(block, self.add(block))

    def recombine(self, states: Block) -> Block:
        """The map side's `merge`."""
        return counted(states, self.merge(states))

    def reduce(self, run: Run) -> Iterator[Block]:
        return map(self.finish, merging(self.merge)(run))

    def finish(self, states: Block) -> Block:
        columns = self.state_key.columns(states).get_columns()
        held = {state: states.field(field) for field, state in self._states.items()}
        with self._in_use():
            for each in self._aggregates.values():
                columns.append(each.finish(*(held[each.value, kept] for kept in each.summaries)))
        return Columns(pl.DataFrame(dict(zip(self.fields, columns, strict=True))))

    def stages(self) -> dict[tuple[type[Staged], str], dict[str, Staged]]:
        """The summaries that share each first stage, by their kind and their value's field."""
        stages: dict[tuple[type[Staged], str], dict[str, Staged]] = collections.defaultdict(dict)
        for field, (value, kept) in self._states.items():
            if value is not None and isinstance(kept, Staged):
                stages[type(kept), self._values[value]][field] = kept
        return stages

    def _folded(self, block: Block, inputs: Mapping[str, pl.Series], merge: bool) -> Block:
        with self._in_use():
            folds = []
            for field, (value, kept) in self._states.items():
                column = inputs.get(field, nulls(len(block)))
                column = column.alias(field if value is None else self._values[value])
                folds.append(kept.merge(column) if merge else kept.add(column))
            distinct, states = fold_groups(self.state_key.columns(block), folds)
        made = zip(self._states.items(), states, strict=True)
        named = [kept.compact(state).alias(field) for (field, (_, kept)), state in made]
        return Columns(pl.DataFrame([*distinct, *named]))

    @contextlib.contextmanager
    def _in_use(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for _, kept in self._states.values():
                stack.enter_context(kept.in_use())
            yield


def _called(value: Selector, index: int) -> str:
    """A name for a value's column that no other has, and that suits an error message."""
    return f"field {value.path!r}" if isinstance(value, Field) else f"aggregated value {index + 1}"


def _pairs(key: Key, value: str, block: Block) -> Block:
    pairs = block.renamed({name: name for name in (*key.names, value)})
    column = block.field(value)
    return pairs.take(column.is_not_null()) if column.has_nulls() else pairs


@dataclasses.dataclass(frozen=True)
class Summarization:
    """The steps from blocks of records to blocks of one result for each key."""

    summarizer: Summarizer
    buckets: int | None
    size: int | None

    def states(self, blocks: Blocks) -> Blocks:
        summarizer = self.summarizer
        # With many keys, a small block would hardly shrink by being combined alone.
        projected = blocks | "Project" >> MapBlocks(summarizer.project) | Batch()
        sources = [projected | "Combine" >> MapBlocks(summarizer.combine)]
        for (kind, value), summaries in summarizer.stages().items():
            stage = Stage(summarizer.state_key, value, summaries, self.buckets, self.size)
            label = f"{kind.__name__} {len(sources)}"
            sources.append(projected | label >> _FirstStage(summarizer, kind, stage))
        if not summarizer.key.parts and is_global(blocks):
            # The one group exists even if no record does.
            nothing = MapBlocks(lambda _: summarizer.add(summarizer.project(Objects([]))))
            sources.append(blocks.pipeline | beam.Impulse() | "Start" >> nothing)
        return flattened(sources)

    def exchange(self) -> ExchangeByKey:
        return ExchangeByKey(
            self.summarizer.state_key,
            self.summarizer.reduce,
            combine=self.summarizer.recombine,
            buckets=self.buckets if self.summarizer.key.parts else 1,
            size=self.size,
        )

    def unpack(self, output_type: type | None) -> Unpack:
        known = Known(self.size, self.summarizer.fields, columnar=True)
        return Unpack(output_type=output_type, known=known)


class _FirstStage(beam.PTransform[Blocks, Blocks]):
    """Projected records to states, by way of a shuffle of one value."""

    def __init__(self, summarizer: Summarizer, kind: type[Staged], stage: Stage) -> None:
        super().__init__()
        self._summarizer = summarizer
        self._kind = kind
        self._stage = stage

    def expand(self, projected: Blocks) -> Blocks:
        stage = self._stage
        pairs = projected | "Pair" >> MapBlocks(functools.partial(_pairs, stage.key, stage.value))
        staged = self._kind.first_stage(pairs, stage)
        return staged | "Add" >> MapBlocks(self._summarizer.add_staged)
