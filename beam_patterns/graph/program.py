"""What a user says about a computation on a graph."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from beam_patterns._core.selectors import Formula
from beam_patterns.errors import PatternError
from beam_patterns.graph.formulas import Fields, Formulas
from beam_patterns.graph.messages import MESSAGE, Combine, Combiner
from beam_patterns.meta.signature import signature

Id = int | str

VERTEX, OUT_DEGREE, WEIGHT, IS_SOURCE = "vertex", "out_degree", "weight", "is_source"
STEP, VERTEX_COUNT, CHANGED = "step", "vertex_count", "changed"
RESERVED = (VERTEX, OUT_DEGREE, WEIGHT, IS_SOURCE, STEP, VERTEX_COUNT, CHANGED, MESSAGE)


class VertexProgram:
    """What a vertex starts with, what it sends, how messages combine, and how it updates.

    In each step, the vertices that changed in the step before send along their edges, and those
    that get a message update. The program has settled when no vertex sends.

    A formula is a Polars expression, SQL, or a function of one vertex as a dict. It can read the
    vertex's state, and `vertex`, `out_degree`, `vertex_count` and `step`, which is 0 at the start.

    Args:
        start: The fields of the state, each with a formula; or a function that returns them as a
            dict. It also reads `is_source`, and the fields of the vertices' records, if given.
        send: A formula for the message, or a dict of them for a message of several fields. A null
            message, or a null first field, is not sent.
        combine: `"min"`, `"max"`, `"sum"`, or a function from a list of messages to one, which is
            applied to its own results too. Messages of several fields are compared field by field.
        update: Like `start`, for the fields that change. It also reads `message` and the totals.
        sources: The vertices for which `is_source` is true. Each must be in the graph.
        weighted: Whether `send` reads each edge's `weight`.
        undirected: Whether the program always follows edges both ways.
        totals: Formulas that are summed over all vertices after each step.
        until: A condition on the totals and `step`. With it, every vertex sends and updates in
            every step, with a null `message` if it got none, until the condition holds.
        errors: Conditions that fail the job if an updated vertex meets one, by their descriptions.
        result: The fields of the state to give, if not all.

    Example:
        The largest id from which each vertex can be reached:

        >>> largest = bp.graph.VertexProgram(
        ...     start={"top": "vertex"},
        ...     send="top",
        ...     combine="max",
        ...     update=lambda v: {"top": max(v["top"], v["message"])},
        ... )
        >>> show([(3, 1), (1, 2), (0, 2)], bp.graph.MessagePassing(largest, steps=3))
        {'vertex': 0, 'top': 0}
        {'vertex': 1, 'top': 3}
        {'vertex': 2, 'top': 3}
        {'vertex': 3, 'top': 3}
        True
    """

    def __init__(
        self,
        *,
        start: Fields,
        send: Formula | Mapping[str, Formula],
        combine: Combine,
        update: Fields,
        sources: Id | Iterable[Id] = (),
        weighted: bool = False,
        undirected: bool = False,
        totals: Mapping[str, Formula] | None = None,
        until: Formula | None = None,
        errors: Mapping[str, Formula] | None = None,
        result: Sequence[str] | None = None,
    ) -> None:
        listed = (
            [sources] if isinstance(sources, str) or not isinstance(sources, Iterable) else sources
        )
        self.sources = sorted(set(map(str, listed)))
        self.weighted, self.undirected, self.result = weighted, undirected, result
        totals, errors = totals or {}, errors or {}
        self._given = start, send, combine, update, totals, until, errors

        def offered(*more: str) -> list[str] | None:
            return (
                None if callable(start) else [*start, VERTEX, OUT_DEGREE, VERTEX_COUNT, STEP, *more]
            )

        self.start = Formulas(start, "start", None)
        require_free([*totals, *(() if callable(start) else start)])
        self._sends_fields = isinstance(send, Mapping)
        parts = send if isinstance(send, Mapping) else {MESSAGE: send}
        self.send = Formulas(parts, "send", offered(*[WEIGHT] * weighted))
        self.combine = Combiner(combine)
        self.update = Formulas(update, "update", offered(MESSAGE, *totals))
        self.totals = Formulas(totals, "totals", offered())
        self.errors = Formulas(errors, "errors", offered())
        self.until = None
        if until is not None:
            self.until = Formulas({"until": until}, "until", [STEP, VERTEX_COUNT, *totals])

    def messages(self, senders: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """The message of each row, and whether it has one."""
        parts = self.send.of(senders)
        value = parts.to_struct() if self._sends_fields else parts.to_series()
        return value.alias(MESSAGE), parts.to_series().is_not_null()

    def identity(self) -> str:
        """What a checkpoint of this program has in common with no other program's."""
        return signature([self._given, self.sources, self.weighted])

    def __repr__(self) -> str:
        return type(self).__name__


def require_free(names: Sequence[Any]) -> None:
    for name in names:
        if name in RESERVED or names.count(name) > 1:
            raise PatternError(
                f"a vertex program already has a field {name!r}; choose another name"
            )
