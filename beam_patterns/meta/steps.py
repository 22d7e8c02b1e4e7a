"""Map steps that pass blocks straight to each other."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.ptransform import _ChainedPTransform, _NamedPTransform
from apache_beam.transforms.window import TimestampedValue
from apache_beam.utils.windowed_value import WindowedValue

from beam_patterns._core.audit import audit_fields
from beam_patterns._core.block import Block, Objects, require_fields, take
from beam_patterns._core.calling import in_lists, small_parts
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.limits import Limits
from beam_patterns._core.pattern import Blocks, FlatMapBlocks, MapBlocks, Records
from beam_patterns._core.phases import MapPattern
from beam_patterns._core.selectors import Selector
from beam_patterns.counters import counter
from beam_patterns.errors import PatternError
from beam_patterns.meta.blame import blaming

Step = MapPattern | Callable[[Any], Any]
Work = Callable[[Block], Iterable[Block]]
_FOR_BEAM = (beam.pvalue.TaggedOutput, TimestampedValue, WindowedValue)


def links(given: Any, label: str | None = None) -> list[tuple[str, Any]]:
    """The parts of `a | "Label" >> b`, or else just what was given, each with a name."""
    if isinstance(given, _NamedPTransform):
        return links(given.transform, label or given.label)
    if isinstance(given, _ChainedPTransform):
        return [link for part in given._parts for link in links(part, label)]
    return [(label or getattr(given, "__name__", type(given).__name__), given)]


def numbered_steps(named: Iterable[tuple[str, Any]]) -> dict[str, Step]:
    """The steps by number and name. Anything that cannot be one is refused."""
    steps = {f"{number} {name}": step for number, (name, step) in enumerate(named, 1)}
    for name, step in steps.items():
        if not isinstance(step, MapPattern) and not callable(step):
            raise PatternError(
                f"step {name!r} cannot be folded: a step is Filter, Grep, Select or a plain "
                "function of a record; apply anything else before or after"
            )
        defaults = getattr(step, "__defaults__", None) or ()
        if any(isinstance(value, type(beam.DoFn.WindowParam)) for value in defaults):
            raise PatternError(
                f"step {name!r} cannot be folded: it gets only the record, so for a timestamp or "
                "a window use beam.Map"
            )
    return steps


def fold(steps: Mapping[str, Step], blocks: Blocks, records: Records) -> tuple[Blocks, Records]:
    """Apply the steps to the blocks of `records`. Gives blocks, and a stand-in for records."""
    for name, step in steps.items():
        with blaming(f"step {name!r}"):
            if isinstance(step, MapPattern):
                phase = step.phase(records)
                reads, unpack = phase.reads, phase.unpack
                work: Work = functools.partial(_mapped, phase.map, unpack.output_type)
            else:
                reads, unpack = (), Unpack(element_type=Any)
                work = functools.partial(_called, step, Limits.of(blocks.pipeline).block)
            blocks |= name >> _Step(name, work, reads, Known.of(records))
        records = unpack.preview(blocks)
    return blocks, records


def with_fields_checked(blocks: Blocks, reads: Sequence[Selector], known: Known) -> Blocks:
    """The checks of `Pack`, for blocks that do not pass one."""
    required, audited = known.checks_for(reads)
    audit_fields(blocks, audited)
    return blocks | "Check fields" >> MapBlocks(_checked, required) if required else blocks


def _checked(block: Block, required: Sequence[str]) -> Block:
    if schema := block.schema():
        require_fields(required, schema)
    return block


class _Step(beam.PTransform[Blocks, Blocks]):
    def __init__(self, name: str, work: Work, reads: Sequence[Selector], known: Known) -> None:
        super().__init__()
        self._run = functools.partial(_counted, name, work)
        self._reads = reads
        self._known = known

    def expand(self, blocks: Blocks) -> Blocks:
        checked = with_fields_checked(blocks, self._reads, self._known)
        return checked | "Map" >> FlatMapBlocks(self._run)


def _counted(name: str, work: Work, block: Block) -> Iterator[Block]:
    counter("Steps", f"{name} in").inc(len(block))
    with blaming(f"step {name!r}"):
        for result in work(block):
            counter("Steps", f"{name} out").inc(len(result))
            yield result


def _mapped(map: Callable[[Block], Block], output_type: type | None, block: Block) -> list[Block]:
    result = map(block)
    return [result if output_type is None else result.as_type(output_type)]


def _called(function: Callable[[Any], Any], size: int, block: Block) -> Iterator[Block]:
    for part in small_parts(block):
        results = list(map(function, part.records()))
        generators = tuple(kind for kind in set(map(type, results)) if issubclass(kind, Iterator))
        if not generators:
            yield _as_block(results).with_notes(part.notes)
            continue
        numbered = itertools.chain.from_iterable(
            zip(itertools.repeat(row), result if isinstance(result, generators) else [result])
            for row, result in enumerate(results)
        )
        for held in in_lists(numbered, size):
            rows, records = zip(*held, strict=True)
            notes = None if part.notes is None else take(part.notes, np.array(rows))
            yield _as_block(list(records)).with_notes(notes)


def _as_block(results: list[Any]) -> Block:
    for kind in set(map(type, results)):
        if issubclass(kind, _FOR_BEAM):
            raise PatternError(f"a step gives plain records; for a {kind.__name__} use beam.Map")
    return Objects(results)
