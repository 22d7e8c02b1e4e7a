"""Projection: choosing and deriving fields."""

import functools
from collections.abc import Mapping

import polars as pl

from beam_patterns._core.block import Block, Columns
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.pattern import Records
from beam_patterns._core.phases import MapPattern, MapPhase
from beam_patterns._core.selectors import (
    Formula,
    Selector,
    columns_for,
    formula,
    require_distinct,
    selector,
)
from beam_patterns.errors import PatternError


class Select(MapPattern):
    """Builds a record of chosen and derived fields from each record.

    Takes any records. Gives dicts, each with the timestamp, window and pane of its source. Nothing
    is shuffled, and from Parquet only the fields that it names are read.

    Args:
        *fields: Fields to keep, by name, or Polars expressions under their own names. `"*"` keeps
            every field that no other argument replaces.
        output_type: A NamedTuple or dataclass to give in place of dicts.
        **derived: New fields, each a SQL expression, a Polars expression or a function.

    >>> show([{"id": 1, "price": 4, "quantity": 3}], bp.Select("id", total="price * quantity"))
    {'id': 1, 'total': 12}
    """

    def __init__(
        self, *fields: str | pl.Expr, output_type: type | None = None, **derived: Formula
    ) -> None:
        super().__init__()
        named = [field for field in fields if not (isinstance(field, str) and field == "*")]
        self._keep_all = len(named) < len(fields)
        kept = [selector(field, "Select") for field in named]
        if not (fields or derived) or any(each.name is None for each in kept):
            raise PatternError("Select takes field names, and derived fields as name=expression")
        chosen = [(str(each.name), each) for each in kept]
        chosen += [(name, formula(source, name)) for name, source in derived.items()]
        require_distinct([name for name, _ in chosen])
        self._chosen = dict(chosen)
        self._output_type = output_type

    def phase(self, records: Records) -> MapPhase:
        source = Known.of(records)
        known = Known(source.size, list(self._chosen), columnar=True)
        if self._keep_all:
            fields = source.fields and list(dict.fromkeys([*source.fields, *self._chosen]))
            known = Known(source.size, fields, source.columnar)
        return MapPhase(
            list(self._chosen.values()),
            functools.partial(_project, self._chosen, self._keep_all),
            Unpack(output_type=self._output_type, known=known),
        )


def _project(chosen: Mapping[str, Selector], keep_all: bool, block: Block) -> Block:
    columns = dict(zip(chosen, columns_for(block, list(chosen.values())), strict=True))
    projected = Columns(pl.DataFrame(columns, height=len(block))).with_notes(block.notes)
    return block.beside(projected) if keep_all else projected
