"""What the public transforms have in common, and the plain steps that they are wired from."""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeAlias

import apache_beam as beam
import polars as pl
from apache_beam.transforms.ptransform import label_from_callable

from beam_patterns._core import safeguard, wire  # noqa: F401  both set Beam up
from beam_patterns._core.block import Block
from beam_patterns._core.dofn import StatelessDoFn

# Beam's `|` has no types, and Beam would take real ones on `expand` for the elements' type hints.
Records: TypeAlias = Any
"""A PCollection of records."""
Blocks: TypeAlias = Any
"""A PCollection of blocks."""
Sides: TypeAlias = Any
"""A tuple of PCollections, one for each input."""

_MAX_LABEL_ARGUMENTS = 100


class Pattern(beam.PTransform[Any, Any]):
    """A transform whose default label shows its arguments, so that few need a label by hand."""

    _arguments: str

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        pattern = super().__new__(cls)
        named = [f"{name}={_shown(value)}" for name, value in kwargs.items()]
        pattern._arguments = ", ".join([*map(_shown, args), *named])
        return pattern

    def paths_read(self) -> Sequence[str | os.PathLike[str]]:
        """The files that it reads, which no output may replace and a resumed job must check."""
        return ()

    def default_label(self) -> str:
        # A slash would nest the label, and runners put labels into plain-ASCII names.
        text = self._arguments.encode("ascii", "backslashreplace").decode().replace("/", "\\")
        if len(text) > _MAX_LABEL_ARGUMENTS:
            text = f"{text[:_MAX_LABEL_ARGUMENTS]}...{zlib.crc32(text.encode()):08x}"
        return f"{type(self).__name__}({text})"


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}: {_shown(item)}" for name, item in value.items()) + "}"
    if isinstance(value, os.PathLike | pl.Expr):
        return str(value)
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, beam.PTransform):
        return value.label
    # The default repr holds an address, and a label must be the same on every run.
    if callable(value) and hasattr(value, "__name__"):
        return str(label_from_callable(value))
    has_address = " at 0x" in repr(value)
    return type(value).__name__ if has_address else repr(value)


def transforms_in(pipeline: beam.Pipeline) -> Iterator[Any]:
    """Every transform that has been applied, at any depth."""
    pending = [pipeline.transforms_stack[0]]
    for step in pending:
        yield step.transform
        pending += step.parts


def flattened(inputs: Sequence[Any], label: str = "Flatten") -> Any:
    """The PCollections as one. Runners may copy all that passes a Flatten, even of one input."""
    return inputs[0] if len(inputs) == 1 else inputs | label >> beam.Flatten()


def MapBlocks(function: Callable[..., Block], *side_inputs: Any) -> beam.PTransform[Any, Any]:
    """A step that turns each block into one block."""
    return FlatMapBlocks(lambda block, *rest: [function(block, *rest)], *side_inputs)


def FlatMapBlocks(
    function: Callable[..., Iterable[Block]], *side_inputs: Any
) -> beam.PTransform[Any, Any]:
    """A step that turns each element into any number of blocks."""
    return beam.ParDo(_Apply(function), *side_inputs).with_output_types(Block)  # type: ignore[no-any-return]


class _Apply(StatelessDoFn):
    def __init__(self, function: Callable[..., Iterable[Block]]) -> None:
        self._function = function

    def process(self, element: Any, *side_inputs: Any) -> Iterable[Block]:
        return self._function(element, *side_inputs)
