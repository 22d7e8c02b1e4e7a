"""What a file format implements in order to be read.

Files are cut into splits at arbitrary bytes. Each split is surveyed for its fields, the surveys
are merged into one plan, and each split is then read to that plan.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl

from beam_patterns._core.casting import Spelling, convert, misfit, widest
from beam_patterns._core.spans import Span
from beam_patterns._core.values import frame_of, nulls
from beam_patterns.errors import PatternError
from beam_patterns.io.files import File


@dataclass(frozen=True)
class Options:
    """The arguments of `Read` that readers see."""

    format: str | None = None
    fields: Sequence[str] | None = None
    types: Mapping[str, pl.DataType] = field(default_factory=dict)
    rejects: bool = False
    encoding: str = "utf-8"
    delimiter: str | None = None
    quote: str = '"'
    header: Sequence[str] | None = None
    skip_lines: int | None = None
    totals: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    reader_schema: Any = None
    output_type: type | None = None
    columns: Mapping[str, Span] | None = None
    record_tag: str | None = None
    #: A condition by which to skip files and row groups. Readers need not apply it to rows.
    where: str | pl.Expr | None = None


class Split(NamedTuple):
    """The records of `file` that begin at a byte from `start` up to, but not including, `stop`."""

    file: File
    start: int
    stop: int


class Survey(NamedTuple):
    """What one split holds."""

    #: For each field, what `Reader.settle` needs to choose its type: by default, its dtype here.
    fields: Mapping[str, Any]
    #: About how many bytes the records take in memory.
    size: int
    #: Anything small that the reader wants to see again when it reads the split.
    notes: Any = None


#: For each field, the paths that have it and what their surveys said of it.
Found = Mapping[str, Sequence[tuple[str, Any]]]


@dataclass(frozen=True)
class Plan:
    """What holds for the whole input."""

    #: The fields to produce, in order, with `fields=` and `types=` applied.
    columns: Mapping[str, Spelling]
    #: The type of each in the files, for a reader that must know it before it parses.
    stored: Mapping[str, pl.DataType]
    notes: Mapping[Split, Any]
    #: By path, the names that a file spells in another letter case than the plan does.
    aliases: Mapping[str, Mapping[str, str]]
    #: By path, the fields that a file lacks and its folders supply, as text.
    restored: Mapping[str, Mapping[str, str | None]]

    @cached_property
    def schema(self) -> pl.Schema:
        return pl.Schema({name: spelling.dtype for name, spelling in self.columns.items()})

    def only(self, names: Sequence[str]) -> "Plan":
        """The plan for some of the fields."""
        return replace(self, columns={name: self.columns[name] for name in names})

    def sift(self, frame: pl.DataFrame) -> tuple[pl.DataFrame, dict[int, str]]:
        """The rows of `frame` that fit, in the plan's fields, and by index why others do not.

        A field that the frame lacks is null.
        """
        given, columns = frame.to_dict(), []
        reasons: dict[int, str] = {}
        for name, spelling in self.columns.items():
            source = given[name] if name in given else nulls(frame.height, name)
            column, misfits = convert(source, spelling)
            columns.append(column)
            reasons |= {row: misfit(name, source[row], spelling.dtype) for row in misfits}
        fitting = frame_of(columns, frame.height)
        if reasons:
            fitting = fitting.filter(~pl.int_range(pl.len()).is_in(list(reasons)))
        return fitting, reasons

    def conform(self, frame: pl.DataFrame, path: str) -> pl.DataFrame:
        """Like `sift`, where a row that does not fit is an error."""
        fitting, reasons = self.sift(frame)
        if reasons:
            raise PatternError(f"{path}: {reasons[min(reasons)]}")
        return fitting


Load = Callable[[Sequence[str]], pl.DataFrame]


class Unread(NamedTuple):
    """Rows that are known to be well formed, whose columns `load` fetches by name."""

    rows: int
    load: Load
    #: The bytes that an average value will take.
    value_size: float


class Reject(NamedTuple):
    """A malformed record, with the line on which it begins and its original text."""

    file: str
    line: int
    reason: str
    record: str


class Reader(ABC):
    """Reads one format. It is pickled to workers, and raises `PatternError` on a damaged file."""

    #: Whether `Name` in one file and `name` in another are the same field.
    ignores_case = False
    #: Whether a survey gives the forms of each field's values, which are all text.
    infers_types = False
    #: What the `line` of a `Reject` counts.
    unit = "line"

    def __init__(self, options: Options) -> None:
        self.options = options

    def size_in_memory(self, split: Split) -> int:
        """A guess, without opening the file, at the bytes that its records take once read."""
        return (split.stop - split.start) * 6

    def surveys_quickly(self, file: File) -> bool:
        """Whether a survey of `file` reads only its header, not its records."""
        return True

    def can_split(self, file: File) -> bool:
        """Whether reading can begin in the middle of `file`. If not, it is one split."""
        return True

    @abstractmethod
    def survey(self, split: Split) -> Survey:
        """The fields of `split`, even if no record begins in it."""

    @abstractmethod
    def read(self, split: Split, plan: Plan) -> Iterator[pl.DataFrame | Unread | Reject]:
        """The records of `split`, some megabytes at a time, in the plan's schema."""

    def fewer(self, loads: Sequence[Load]) -> Sequence[Load]:
        """Loads of the same rows in the same order, for a format that can read files together."""
        return loads

    def settle(self, name: str, found: Found) -> pl.DataType | Spelling:
        """The one type of a field across the input."""
        paths: dict[pl.DataType, str] = {dtype: path for path, dtype in reversed(found[name])}
        dtype = widest(list(paths))
        if dtype is None:
            where = " but ".join(
                f"{dtype} in {path}"
                for dtype, path in sorted(paths.items(), key=lambda item: item[1])
            )
            raise PatternError(f"field {name!r} is {where}; choose with types= / --type")
        return dtype
