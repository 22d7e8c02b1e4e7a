"""Fields at fixed positions in a text."""

from collections.abc import Mapping

import polars as pl

from beam_patterns.errors import PatternError

Span = tuple[int, int | None] | slice


def cut(text: pl.Expr, spans: Mapping[str, Span]) -> tuple[list[pl.Expr], int]:
    """The fields of `text` without their outer spaces, and how many characters it must have."""
    fields, length = [], 0
    for name, span in spans.items():
        match (span.start or 0, span.stop) if isinstance(span, slice) and not span.step else span:
            case (int(start), int(stop)) if 0 <= start < stop:
                cell, length = text.str.slice(start, stop - start), max(length, stop)
            case (int(start), None) if start >= 0:
                cell = text.str.slice(start)
            case _:
                raise PatternError(f"field {name!r} takes (start, stop) from 0 up, not {span!r}")
        fields.append(cell.str.strip_chars(" ").alias(name))
    return fields, length
