"""Records from files."""

import codecs
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import polars as pl
from apache_beam.transforms.combiners import ToList

from beam_patterns._core.block import Block, Columns, may_have_field
from beam_patterns._core.casting import date_spelling, dtype_of
from beam_patterns._core.deferred import Deferred
from beam_patterns._core.dofn import StatelessDoFn
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.pattern import Blocks, Pattern, Records
from beam_patterns._core.selectors import Formula, Predicate
from beam_patterns._core.spans import Span
from beam_patterns.counters import FileSystemCounters, TaskCounters
from beam_patterns.errors import PatternError
from beam_patterns.filtering.filter import Filter
from beam_patterns.io.files import AnyPath, match, require_files, require_reachable
from beam_patterns.io.formats import Format, format_named
from beam_patterns.io.readers import planning
from beam_patterns.io.readers.base import Options, Plan, Reader, Reject, Split
from beam_patterns.io.readers.batches import read_batch
from beam_patterns.io.readers.partitions import prune
from beam_patterns.io.readers.spellings import Forms
from beam_patterns.io.select import Select

# An input this small is surveyed while the pipeline is built, which saves the job a stage.
_DRIVER_BYTES, _DRIVER_SPLITS = 64 << 20, 128


class Read(Pattern):
    """Reads text, CSV, JSON, XML, Parquet, Avro and other files, local or on `gs://`.

    Gives a dict for each record; a line of text is the field `line`. Each field has one type
    across all files, and is null in a file that lacks it. A malformed record fails the job,
    naming its file, line and cause. Folders such as `year=2024` supply fields that files lack.

    Large files are read in parallel splits and small ones in batches; a compressed file is
    streamed by one worker. Formats that declare no types are passed over twice, first to learn
    them. Only the fields that later patterns use are parsed.

    Args:
        paths: One or several files, folders or globs.
        format: `text`, `csv`, `tsv`, `json`, `jsonl`, `xml`, `fixed`, `edges`, `parquet` or `avro`;
            by default, the extension's.
        where: A condition that records must meet, as for `Filter`. Unless it is a function, the
            partition folders and Parquet row groups in which it cannot hold are skipped.
        fields: The only fields to give, in this order.
        types: For some fields, a Python type, a Polars dtype or the name of one.
        output_type: A NamedTuple or dataclass to give in place of dicts.
        rejects: Whether to return `(records, rejects)` instead of failing on a malformed record.
            A reject is a dict of `file`, `line`, `reason` and `record`, the original text.
        encoding: The encoding of any format but Parquet and Avro.
        delimiter: The character between cells; by default a comma, tab, semicolon or pipe.
        quote: The character around cells, or "" if there is none.
        header: The names of the columns, for files that have no header.
        skip_lines: How many lines are above the header.
        totals: Whether to `skip` or `keep` a last row of totals in CSV; by default it is an error.
        decimal: The decimal mark, "." or ",". The other one may group thousands.
        date_format: A `strftime` format for dates that are not ISO 8601.
        columns: The fields of fixed-width text, as `{field: (start, stop)}` like slices.
        record_tag: The XML elements that are records; by default, the root's children.
        reader_schema: The Avro schema, or record type, to resolve Avro files to.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder, beam.Pipeline("FnApiRunner") as p:
        ...     _ = pathlib.Path(folder, "a.csv").write_text("zip,people\\n02134,NA\\n10001,7\\n")
        ...     _ = p | bp.Read(folder) | beam.Map(print)
        {'zip': '02134', 'people': None}
        {'zip': '10001', 'people': 7}
    """

    def __init__(
        self,
        paths: AnyPath | Iterable[AnyPath],
        *,
        format: str | None = None,
        where: Formula | None = None,
        fields: Sequence[str] | None = None,
        types: Mapping[str, Any] | None = None,
        output_type: type | None = None,
        rejects: bool = False,
        encoding: str = "utf-8",
        delimiter: str | None = None,
        quote: str = '"',
        header: Sequence[str] | None = None,
        skip_lines: int | None = None,
        totals: str | None = None,
        decimal: str | None = None,
        date_format: str | None = None,
        columns: Mapping[str, Span] | None = None,
        record_tag: str | None = None,
        reader_schema: Any = None,
    ) -> None:
        super().__init__()
        self._paths = paths if isinstance(paths, str | os.PathLike) else list(paths)
        require_files(self._paths)
        self._output_type = output_type
        self._where = where
        self._fields = _names("fields=", fields)
        tested = () if where is None else Predicate(where, "where").fields
        needed = self._fields and [
            *self._fields,
            *(name for name in tested if not may_have_field(self._fields, name)),
        ]
        self._options = Options(
            format=format_named(format) if format else Format.FIXED if columns else None,
            where=where if isinstance(where, str | pl.Expr) else None,
            # A function may test any field of a dict.
            fields=None if callable(where) and output_type is None else needed,
            types={name: dtype_of(wanted) for name, wanted in (types or {}).items()},
            rejects=rejects,
            encoding=encoding,
            delimiter="\t" if delimiter in (r"\t", "tab") else delimiter,
            quote=quote,
            header=_names("header= / --header", header),
            skip_lines=skip_lines,
            totals=totals,
            decimal=decimal,
            date_format=date_format,
            columns=columns,
            record_tag=record_tag,
            reader_schema=reader_schema,
            output_type=output_type,
        )
        _check(self._options)

    def paths_read(self) -> Sequence[AnyPath]:
        return self._paths if isinstance(self._paths, list) else [self._paths]

    def expand(self, begin: Any) -> Records | tuple[Records, Records]:
        require_reachable(begin.pipeline, self._paths)
        files = match(self._paths)
        reader = planning.reader_for(files, self._options)
        kept, partitions = prune(files, reader)
        splits = list(planning.splits_of(kept, reader))
        batches = (
            begin
            | "Splits"
            >> beam.Create(planning.batches_of(splits), reshuffle=False).with_output_types(Any)
            | "Spread" >> beam.Reshuffle()
        )
        plan, known = _plan(batches, splits, reader, partitions)
        read = beam.ParDo(_ReadBatch(reader, splits[0], len(files) - len(kept)), plan)
        read = read.with_output_types(Block, rejects=dict[str, Any])
        parts = batches | "Read" >> read.with_outputs("rejects", main="blocks")
        records = self._wanted(parts.blocks, known)
        return (records, parts.rejects) if self._options.rejects else records

    def _wanted(self, blocks: Blocks, known: Known) -> Records:
        has_extras = self._options.fields != self._fields  # which only the condition needs
        records = blocks | Unpack(
            output_type=None if has_extras else self._output_type, known=known
        )
        if self._where is not None:
            records |= "Where" >> Filter(self._where)
        if self._fields and has_extras:
            records |= "Fields" >> Select(*self._fields, output_type=self._output_type)
        return records


def _plan(
    batches: Any, splits: list[Split], reader: Reader, partitions: Mapping[str, Forms]
) -> tuple[Any, Known]:
    """The plan, at once if that is quick, or else as a side input."""
    size = sum(map(reader.size_in_memory, splits))
    if len(splits) > _DRIVER_SPLITS or (
        size > _DRIVER_BYTES and not all(reader.surveys_quickly(split.file) for split in splits)
    ):
        planned = batches | "Plan" >> _PlanInJob(reader, partitions)
        return beam.pvalue.AsSingleton(planned), Known(size, reader.options.fields, columnar=True)
    surveys = planning.survey(splits, reader)
    plan = planning.make_plan(surveys, reader, partitions)
    size = sum(survey.size for _, survey in surveys)
    return plan, Known(size, plan.schema.names() or None, columnar=True, measured=True)


class _PlanInJob(beam.PTransform[Any, Any]):
    def __init__(self, reader: Reader, partitions: Mapping[str, Forms]) -> None:
        super().__init__()
        self._reader = reader
        self._partitions = partitions

    def expand(self, batches: Any) -> Any:
        reader, partitions = self._reader, self._partitions
        return (
            batches
            | "Survey" >> beam.FlatMap(lambda batch: planning.survey(batch, reader))
            | "Gather" >> ToList()
            | "Settle" >> beam.Map(lambda surveys: planning.make_plan(surveys, reader, partitions))
        )


class _ReadBatch(StatelessDoFn):
    def __init__(self, reader: Reader, first: Split, skipped_files: int) -> None:
        self._reader = reader
        self._first = first
        self._skipped_files = skipped_files

    def process(self, batch: list[Split], plan: Plan) -> Iterator[Any]:
        FileSystemCounters.FILES_READ.inc(sum(split.start == 0 for split in batch))
        FileSystemCounters.BYTES_READ.inc(sum(split.stop - split.start for split in batch))
        FileSystemCounters.FILES_SKIPPED.inc(self._skipped_files * (self._first in batch))
        rows = 0
        for part in read_batch(batch, self._reader, plan):
            if isinstance(part, Reject):
                yield self._rejected(part)
            elif part.rows:
                rows += part.rows
                yield Deferred(plan.schema, part.rows, part.load, part.value_size)
        TaskCounters.RECORDS_READ.inc(rows)
        if not rows and plan.columns:
            yield Columns(plan.schema.to_frame())  # later patterns still need the fields

    def _rejected(self, reject: Reject) -> beam.pvalue.TaggedOutput[Any, Any]:
        if not self._reader.options.rejects:
            raise PatternError(f"{reject.file}, {self._reader.unit} {reject.line}: {reject.reason}")
        TaskCounters.RECORDS_REJECTED.inc()
        return beam.pvalue.TaggedOutput("rejects", reject._asdict())


def _names(option: str, names: Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    listed = [names] if isinstance(names, str) else list(names)
    if not listed or len(set(listed)) < len(listed):
        raise PatternError(f"{option} takes one or more names, each once; got {names!r}")
    return listed


def _check(options: Options) -> None:
    try:
        "".encode(codecs.lookup(options.encoding).name)
    except LookupError:
        raise PatternError(
            f"encoding= / --encoding takes a name such as cp1252; got {options.encoding!r}"
        ) from None
    delimiter, quote = options.delimiter, options.quote
    if quote != "" and not _is_mark(quote):
        raise PatternError(f"quote= / --quote takes one ASCII character or none; got {quote!r}")
    if delimiter is not None and (not _is_mark(delimiter) or delimiter == quote):
        raise PatternError(
            "delimiter= / --delimiter takes one ASCII character other than the quote; "
            f"got {delimiter!r}"
        )
    if options.columns is not None and (
        options.format != Format.FIXED or not isinstance(options.columns, Mapping)
    ):
        raise PatternError("columns= / --columns gives each field's place in fixed-width text")
    if options.decimal not in (None, ".", ","):
        raise PatternError(f"decimal= / --decimal takes '.' or ','; got {options.decimal!r}")
    if options.totals not in (None, "skip", "keep"):
        raise PatternError(f"totals= / --totals takes 'skip' or 'keep'; got {options.totals!r}")
    if options.date_format is not None:
        date_spelling(options.date_format)
    if (options.skip_lines or 0) < 0:
        raise PatternError(f"skip_lines= / --skip-lines takes 0 or more; got {options.skip_lines}")


def _is_mark(text: str) -> bool:
    return len(text) == 1 and text.isascii() and text not in "\r\n\0"
