"""Users' records as a graph's two tables, with their ids and weights checked."""

import dataclasses
import functools
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from beam_patterns._core.block import Block
from beam_patterns._core.equality import EXACT_IN_A_FLOAT, is_text
from beam_patterns._core.handover import Known, Pack
from beam_patterns._core.hashing import hash_keys
from beam_patterns._core.pattern import Blocks, Sides
from beam_patterns._core.selectors import Choice, Field, Position, Selector, columns_for, selector
from beam_patterns._core.values import narrowed, typed
from beam_patterns.errors import PatternError
from beam_patterns.graph.formulas import storable
from beam_patterns.graph.program import VERTEX, WEIGHT, VertexProgram
from beam_patterns.io.database.address import is_database_url
from beam_patterns.io.files import AnyPath, match
from beam_patterns.io.formats import Format, format_by_extension

SOURCE, TARGET = "source", "target"
_USUAL_NAMES = [(SOURCE, "src", "from"), (TARGET, "dst", "dest", "to"), (WEIGHT,)]
_ROW_NUMBERS = ("column_1", "Unnamed: 0")  # a first column without a header, as pandas saves one
_AS_TEXT = "to read a file's ids as text, give types={FIELD: str} / --type FIELD=str"
_NAME_THEM = "name the ends with source= and target= / --source-field and --target-field"


class Piece(NamedTuple):
    """Some edges, whose first column is `source`, or some vertices, whose first is `vertex`."""

    table: pl.DataFrame
    read_from: tuple[str, ...] = ()
    """The fields that gave an edge's parts, which must be the same throughout the input."""

    def digest(self) -> int:
        """A sum over the rows, so that it is the same however the input is divided or ordered."""
        seeded = zlib.crc32(",".join(self.table.columns).encode())
        return int(hash_keys(self.table, seeded, stable=True).sum())


@dataclasses.dataclass(frozen=True)
class Tables:
    """How to read a graph for a program. The arguments are those of `MessagePassing`."""

    program: VertexProgram
    undirected: bool = False
    source: Choice | None = None
    target: Choice | None = None
    weight: Choice | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.program, VertexProgram):
            raise PatternError(f"program takes a VertexProgram, not {self.program!r:.80}")
        if (self.source is None) != (self.target is None):
            raise PatternError("name both the source field and the target field, or neither")

    @property
    def both_ways(self) -> bool:
        return self.undirected or self.program.undirected

    @property
    def named(self) -> list[Selector]:
        """The parts of an edge that the user chose."""
        given = {SOURCE: self.source, TARGET: self.target, WEIGHT: self.weight}
        return [selector(choice, name) for name, choice in given.items() if choice is not None]

    def blocks_and_readers(
        self, sides: Sides
    ) -> tuple[tuple[Blocks, ...], list[Callable[[Block], Piece]]]:
        """The blocks of the edges and perhaps of the vertices, and how to read each side's."""
        if len(sides) > 2:
            raise PatternError(f"a graph is edges, or (edges, vertices); got {len(sides)} inputs")
        edges = sides[0] | "Pack edges" >> Pack(self.named)
        read_edges = functools.partial(self.edges, Known.of(sides[0]).columnar)
        if len(sides) == 1:
            return (edges,), [read_edges]
        return (edges, sides[1] | "Pack vertices" >> Pack()), [read_edges, self.vertices]

    def edges(self, is_columnar: bool, block: Block) -> Piece:
        names = list(map(str, block.schema()))
        parts = self._ends(names)
        if self.program.weighted:
            parts += self._weight(names, parts)
        read_from = [names[p.index] if isinstance(p, Position) else p.name or "" for p in parts]
        by_place = self.source is None and isinstance(parts[0], Position)
        if by_place and not is_columnar:
            # Dicts may list their keys in any order, and a position would then swap the ends.
            require_same_fields({tuple(fields)[:2] for fields in block.dicts()})
        source, target, *weight = map(
            pl.Series.alias, map(typed, columns_for(block, parts)), read_from
        )
        if is_columnar and (is_text(source.dtype) or is_text(target.dtype)):
            source, target = _as_text(source), _as_text(target)
            _require_well_read(source, target, by_place)
        table = pl.DataFrame({SOURCE: _ids(source), TARGET: _ids(target)})
        require_one_kind(table.dtypes)
        if self.program.weighted:
            table = _weighed(table, weight[0] if weight else None)
        if self.both_ways:
            back = table.filter(pl.col(SOURCE) != pl.col(TARGET))
            back = back.rename({SOURCE: TARGET, TARGET: SOURCE})
            table = pl.concat([table, back], how="diagonal_relaxed")
        return Piece(table, tuple(read_from))

    def vertices(self, block: Block) -> Piece:
        names = list(map(str, block.schema()))
        first = _called(VERTEX, names) or names[0]
        ids = _ids(typed(block.field(first))).alias(VERTEX)
        read = [name for name in sorted(names) if name != first and self.program.start.reads(name)]
        return Piece(pl.DataFrame([ids, *(storable(block.field(n), "a vertex") for n in read)]))

    def _ends(self, names: Sequence[str]) -> list[Selector]:
        if self.source is not None:
            return self.named[:2]
        source, target = _called(SOURCE, names), _called(TARGET, names)
        if source and target:
            return [Field(source), Field(target)]
        if len(names) < 2:
            raise PatternError(f"an edge needs a source and a target, but has the fields {names}")
        for place, usual in enumerate(_USUAL_NAMES):
            for name in filter(None, (_called(each, names) for each in usual)):
                if (at := names.index(name)) != place and min(at, place) < 2:
                    raise PatternError(f"the edges' field {name!r} is out of place; {_NAME_THEM}")
        if names[0] in _ROW_NUMBERS and len(names) > 2 and names[1] != "column_2":
            raise PatternError(f"the edges' first field may only number the rows; {_NAME_THEM}")
        return [Position(0), Position(1)]

    def _weight(self, names: Sequence[str], ends: Sequence[Selector]) -> list[Selector]:
        if self.weight is not None:
            return self.named[-1:]
        if weight := _called(WEIGHT, names):
            return [Field(weight)]
        if len(names) <= 2:
            return []
        if {*ends} not in ({Position(0), Position(1)}, {*map(Field, names[:2])}):
            raise PatternError(f"say which of {names} is the weight, with weight= / --weight-field")
        return [Position(2)]


def reading_defaults(paths: Sequence[AnyPath], header: list[str] | None) -> dict[str, Any]:
    """The arguments of `Read` that take plain text, whatever its extension, for an edge list."""
    if any(map(is_database_url, paths)):
        return {}
    formats = {format_by_extension(file.path) for file in match(paths)}
    is_list = formats <= {None, Format.TEXT, Format.EDGES}
    return {"format": Format.EDGES, "header": header} if is_list else {}


def _called(wanted: str, names: Sequence[str]) -> str | None:
    return next((name for name in names if name.strip().lower() == wanted), None)


def _ids(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if column.has_nulls():
        raise PatternError(f"a vertex's id is missing: the field {column.name!r} holds a null")
    if is_text(dtype):
        return column.cast(pl.String)
    if dtype.is_integer() or dtype == pl.Decimal(38, 0):
        return column if dtype == pl.Int64 else narrowed(column.cast(pl.Int128))
    if dtype.is_numeric():
        number = column.cast(pl.Float64)
        if ((number.floor() == number) & (number.abs() < EXACT_IN_A_FLOAT)).all():
            return column.cast(pl.Int64)
    held = {type(value).__name__: value for value in column.to_list()}
    raise PatternError(
        f"ids are all integers or all text, but the field {column.name!r} holds "
        f"{' and '.join(map(repr, held.values())):.80}; {_AS_TEXT}"
    )


def _as_text(column: pl.Series) -> pl.Series:
    """A file's columns are typed apart, and one end may hold only digits by chance."""
    if column.dtype.is_float() or (isinstance(column.dtype, pl.Decimal) and column.dtype.scale):
        raise PatternError(f"some ids are text, and those in {column.name!r} are not; {_AS_TEXT}")
    return _ids(column).cast(pl.String)


def _require_well_read(source: pl.Series, target: pl.Series, by_place: bool) -> None:
    """Any line passes for a header of text, and any word for an id."""
    if source.str.ends_with(",").all():
        raise PatternError(
            f"ids such as {source[0]!r} end in a comma; read the file with format='csv' / "
            "--format csv, and header= / --header source,target if it has none"
        )
    for name in (source.name, target.name) if by_place else ():
        if (source == name).any() or (target == name).any():
            raise PatternError(
                f"{name!r} is both a vertex and a field, so the header may be an edge; if so, give "
                f"header= / --header source,target, and if not, {_NAME_THEM}"
            )


def require_one_kind(id_types: Sequence[pl.DataType]) -> None:
    if len(set(map(is_text, id_types))) > 1:
        raise PatternError(f"some of the graph's ids are integers and some are text; {_AS_TEXT}")


def require_same_fields(read_from: set[tuple[str, ...]]) -> None:
    if len(read_from) > 1:
        raise PatternError(
            f"the edges' fields differ: some have {min(read_from)} and others {max(read_from)}; "
            "name them with source=, target= and weight="
        )


def _weighed(edges: pl.DataFrame, weights: pl.Series | None) -> pl.DataFrame:
    if weights is None:
        return edges.with_columns(weight=pl.lit(1, pl.Int64))
    if not (weights.dtype.is_numeric() or weights.dtype == pl.Null):
        raise PatternError(
            f"weights are numbers, but the field {weights.name!r} holds "
            f"{weights.drop_nulls()[0]!r:.60}; choose another with weight= / --weight-field"
        )
    lacks = weights.cast(pl.Float64).is_nan().fill_null(True)
    if lacks.any():
        source, target = edges.filter(lacks).row(0)
        raise PatternError(f"the edge from {source!r} to {target!r} has no weight")
    return edges.with_columns(
        weight=weights.cast(pl.Float64) if weights.dtype.is_float() else weights
    )
