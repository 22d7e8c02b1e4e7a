"""The check that a field which a pattern reads exists.

A dict may lack a field, which then counts as null. Only a field that every record of the input
lacks is a mistake, and no single block can tell.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import apache_beam as beam

from beam_patterns._core.block import Block
from beam_patterns._core.pattern import Blocks
from beam_patterns._core.windows import unwindowed
from beam_patterns.errors import unknown_name

_MAX_SUGGESTIONS = 1000


class _Sighting(NamedTuple):
    missing: list[str]
    present: list[str]


def audit_fields(blocks: Blocks, names: Sequence[str]) -> None:
    """Fail the job if there are records and none has one of these fields; a stream has no end."""
    if not (names and blocks.is_bounded):
        return
    sightings = unwindowed(blocks | "Look for fields" >> beam.FlatMap(_look, names))
    require = beam.Map(_require, beam.pvalue.AsIter(sightings))
    audits(blocks.pipeline).append(blocks.pipeline | beam.Impulse() | "Require fields" >> require)


def audits(pipeline: beam.Pipeline) -> list[beam.PCollection[Any]]:
    """The pipeline's checks so far. A writer takes them as side inputs, to commit after them."""
    return vars(pipeline).setdefault("_beam_patterns_audits", [])  # type: ignore[no-any-return]


def _look(block: Block, names: Sequence[str]) -> Iterable[_Sighting]:
    if len(block):
        missing = [name for name in names if not block.has_field(name)]
        present = list(map(str, block.schema())) if missing else []
        yield _Sighting(missing, present[:_MAX_SUGGESTIONS])


def _require(_: bytes, sightings: Iterable[_Sighting]) -> None:
    missing: list[str] | None = None
    present: dict[str, None] = {}
    for each in sightings:
        missing = [name for name in missing or each.missing if name in each.missing]
        if not missing:
            return
        present |= dict.fromkeys(each.present)
    if missing:
        raise unknown_name("field", missing[0], present)
