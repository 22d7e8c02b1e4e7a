"""The two ends of every pattern: `Pack` turns records into blocks, and `Unpack` turns them back.

Where an `Unpack` is fused to a `Pack`, Beam hands each block over whole, as a batch. Any other
consumer gets ordinary records.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.transforms.window import FixedWindows
from apache_beam.typehints.batch import BatchConverter
from apache_beam.utils import windowed_value
from apache_beam.utils.windowed_value import HomogeneousWindowedBatch, WindowedValue

from beam_patterns._core import packing
from beam_patterns._core.audit import audit_fields
from beam_patterns._core.block import TIMESTAMP, Block, Objects, require_fields
from beam_patterns._core.calling import small_parts
from beam_patterns._core.dofn import StatelessDoFn
from beam_patterns._core.limits import Limits
from beam_patterns._core.pattern import Blocks, Records
from beam_patterns._core.records import declared_fields
from beam_patterns._core.selectors import Selector, fields_read
from beam_patterns._core.windows import is_global
from beam_patterns.counters import TaskCounters
from beam_patterns.errors import PatternError


@dataclasses.dataclass(frozen=True)
class Known:
    """What is known of a PCollection before the job runs, which can save a pass over it."""

    size: int | None = None
    """An estimate, on the high side, of its bytes in memory."""
    fields: Sequence[str] | None = None
    columnar: bool = False
    """Whether every block has every field, so that any one block can refuse an unknown name."""
    measured: bool = False
    """Whether `size` is that of these very records, so that a survey would find nothing better."""

    @staticmethod
    def of(records: Records) -> "Known":
        declared = declared_fields(records.element_type)
        return getattr(records, "beam_patterns_known", None) or Known(None, declared)

    def checks_for(self, reads: Iterable[Selector]) -> tuple[list[str], list[str]]:
        """Refuse fields known to be absent. Gives those to require of each block, and to audit."""
        names = fields_read(reads)
        if self.fields is not None:
            require_fields(names, self.fields)
        unchecked = [name for name in names if name not in (self.fields or ())]
        # Even where all blocks have the same fields, what is nested in those may differ.
        required = [name for name in unchecked if self.columnar and "." not in name]
        return required, [name for name in unchecked if name not in required]


class Pack(beam.PTransform[Records, Blocks]):
    """Records to blocks.

    Args:
        reads: What the pattern will select, so that an unknown field is an error.
        timestamps: Whether to keep each record's timestamp and pane, as a map-only pattern must.
    """

    def __init__(self, reads: Iterable[Selector] = (), *, timestamps: bool = False) -> None:
        super().__init__()
        self._reads = list(reads)
        self._timestamps = timestamps

    def expand(self, records: Records) -> Blocks:
        packer: type[packing.Packer]
        packer = packing.PackGlobal if self._timestamps else packing.PackUntimed
        if not is_global(records):
            is_fixed = type(records.windowing.windowfn) is FixedWindows
            packer = packing.PackFixed if is_fixed else packing.PackOverlapping
        required, audited = Known.of(records).checks_for(self._reads)
        collect = packer(Limits.of(records.pipeline).block, required)
        blocks: Blocks = records | "Collect" >> beam.ParDo(collect).with_output_types(Block)
        audit_fields(blocks, audited)
        return blocks


class Unpack(beam.PTransform[Blocks, Records]):
    """Blocks to records.

    Args:
        like: The pattern's input, if the pattern selects from it: the result has its type hint.
        output_type: The NamedTuple or dataclass to make of records that the pattern built.
        element_type: The type hint of records that are neither of those, nor dicts.
        known: What is known of the result; by default, what is known of `like`.
    """

    def __init__(
        self,
        *,
        like: Records | None = None,
        output_type: type | None = None,
        element_type: Any = dict[str, Any],
        known: Known | None = None,
    ) -> None:
        super().__init__()
        self._known = known or (Known() if like is None else Known.of(like))
        if known is None:
            self._known = dataclasses.replace(self._known, measured=False)
        self.output_type = output_type
        self._element_type = element_type if like is None else like.element_type or Any
        if output_type is not None:
            fields = declared_fields(output_type)
            if fields is None:
                raise PatternError(
                    f"output_type takes a NamedTuple or a dataclass, not {output_type!r}"
                )
            self._element_type = output_type
            self._known = dataclasses.replace(self._known, fields=fields)

    def expand(self, blocks: Blocks) -> Records:
        hand_over = beam.ParDo(_HandOver(self.output_type)).with_output_types(self._element_type)
        records: Records = blocks | "Hand over" >> hand_over
        records.beam_patterns_known = self._known
        return records

    def preview(self, blocks: Blocks) -> Records:
        """A stand-in for the result, outside the graph, for a step that takes blocks."""
        records: Records = beam.PCollection.from_(blocks)
        records.element_type, records.beam_patterns_known = self._element_type, self._known
        return records


class _HandOver(StatelessDoFn):
    def __init__(self, output_type: type | None) -> None:
        self._output_type = output_type

    @beam.DoFn.yields_batches  # type: ignore[untyped-decorator]
    def process(self, block: Block, element: Any = beam.DoFn.WindowedValueParam) -> Iterator[Block]:
        TaskCounters.RECORDS_OUT.inc(len(block))
        if self._output_type is not None:
            block = block.as_type(self._output_type)
        if block.notes is not None and TIMESTAMP in block.notes:
            timed = block.with_notes(block.notes.select(TIMESTAMP))
            yield _TimedBatch(element.with_value(timed))  # type: ignore[misc, no-untyped-call]
        else:
            yield block.with_notes(None)


class _TimedBatch(HomogeneousWindowedBatch):
    """A batch that gives each record its own timestamp back when Beam explodes it."""

    def as_windowed_values(self, explode_fn: Callable[..., Any]) -> Iterator[WindowedValue]:
        return map(
            windowed_value.create,
            explode_fn(self.values),
            self.values.note(TIMESTAMP).to_list(),
            itertools.repeat(self.windows),
            itertools.repeat(self.pane_info),
        )


class _BlockConverter(BatchConverter[Block, Any]):
    def produce_batch(self, elements: Sequence[Any]) -> Block:
        return Objects(list(elements))

    def explode_batch(self, batch: Block) -> Iterator[Any]:
        return itertools.chain.from_iterable(part.records() for part in small_parts(batch))

    def combine_batches(self, batches: Sequence[Block]) -> Block:
        return Block.concat(batches)

    def get_length(self, batch: Block) -> int:
        return len(batch)

    def estimate_byte_size(self, batch: Block) -> int:
        return batch.nbytes

    # Beam hands a batch over only between equal converters, and would compare element types too.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, _BlockConverter)

    def __hash__(self) -> int:
        return hash(_BlockConverter)


@BatchConverter.register(name="beam_patterns")  # type: ignore[untyped-decorator]
def _converter_for(element_type: Any, batch_type: Any) -> _BlockConverter:
    if batch_type is not Block:
        raise TypeError("the batch type must be Block")
    return _BlockConverter(batch_type, element_type)  # type: ignore[no-untyped-call]
