"""From files to blocks, with no runner: the splits, the plan and the reading of each batch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from beam_patterns._core.values import stack
from beam_patterns.errors import PatternError, unknown_name
from beam_patterns.io.files import File
from beam_patterns.io.formats import Format, compression_of, format_of
from beam_patterns.io.readers.base import (
    Found,
    Options,
    Plan,
    Reader,
    Reject,
    Split,
    Survey,
    Unread,
)
from beam_patterns.io.readers.casting import Spelling

SPLIT_BYTES = 64 << 20

_FILES_PER_BATCH = 256
#: Small files are read into one block until it takes about this much memory.
_BLOCK_BYTES = 8 << 20

Surveys = Iterable[tuple[Split, Survey]]


def reader_for(files: Sequence[File], options: Options) -> Reader:
    """The reader of `files`, which must all have one format."""
    first = format_of(files[0].path, options.format)
    for file in files:
        format = format_of(file.path, options.format)
        if format is not first and format.reader is not first.reader:
            raise PatternError(
                f"{files[0].path} is {first} but {file.path} is {format}; "
                f"choose one format with a glob such as *{first.extension}"
            )
        if format in (Format.PARQUET, Format.AVRO) and compression_of(file.path):
            raise PatternError(
                f"{file.path}: {format} is compressed inside; unpack this file first"
            )
    reader: Reader = first.reader(options)
    return reader


def splits_of(files: Iterable[File], reader: Reader) -> Iterator[Split]:
    """Each file in equal parts, or whole if it is small or cannot be split."""
    for file in files:
        count = max(1, -(-file.size // SPLIT_BYTES)) if reader.can_split(file) else 1
        for part in range(count):
            yield Split(file, part * file.size // count, (part + 1) * file.size // count)


def batches_of(splits: Iterable[Split]) -> list[list[Split]]:
    """The units of work: a large split alone, small files together."""
    batches: list[list[Split]] = []
    room = 0
    for split in splits:
        weight = max(split.stop - split.start, SPLIT_BYTES // _FILES_PER_BATCH)
        if weight > room:
            batches.append([])
            room = SPLIT_BYTES
        batches[-1].append(split)
        room -= weight
    return batches


def survey(splits: Iterable[Split], reader: Reader) -> list[tuple[Split, Survey]]:
    """What each split holds."""
    # A reader remembers what it has met, and no survey may depend on what else a worker was given.
    reader = type(reader)(reader.options)
    return [(split, reader.survey(split)) for split in splits]


def make_plan(surveys: Surveys, reader: Reader) -> Plan:
    """Settle the input's fields and their types. The order of `surveys` does not matter."""
    options = reader.options
    asked = [*(options.fields or ()), *options.types]
    spelled = {name.casefold(): name for name in asked}
    found: dict[str, list[tuple[str, Any]]] = defaultdict(list)
    aliases: dict[str, dict[str, str]] = defaultdict(dict)
    notes = {}
    for split, (fields, _, note) in sorted(surveys, key=lambda pair: pair[0]):
        if note is not None:
            notes[split] = note
        for own, evidence in fields.items():
            name = spelled.setdefault(own.casefold(), own) if reader.ignores_case else own
            if name in fields or len(fields) > len(set(map(str.casefold, fields))):
                name = own
            else:
                aliases[split.file.path][own] = name
            found[name].append((split.file.path, evidence))

    for name in asked:
        if found and name not in found:  # input with no fields at all is just empty
            raise unknown_name("field", name, found)
    columns, stored = {}, {}
    for name in options.fields or found:
        given = options.types.get(name)
        natural = _settle(reader, name, found, has_type=given is not None)
        stored[name] = natural.dtype
        columns[name] = natural if given is None else _as_told(given, options)
    return Plan(columns, stored, notes, dict(aliases))


def _settle(reader: Reader, name: str, found: Found, has_type: bool) -> Spelling:
    try:
        settled = reader.settle(name, found) if name in found else pl.Null()
    except PatternError:
        if not has_type:
            raise
        settled = pl.Null()  # the files disagree, and the user has chosen
    return settled if isinstance(settled, Spelling) else Spelling(settled)


def _as_told(dtype: pl.DataType, options: Options) -> Spelling:
    return Spelling(dtype, options.date_format if dtype.is_temporal() else options.decimal)


def read(splits: Iterable[Split], reader: Reader, plan: Plan) -> Iterator[Unread | Reject]:
    """The records of `splits`. Those of small files are joined, as each block has a fixed cost."""
    held: list[Unread] = []
    size = 0
    for split in splits:
        for part in reader.read(split, plan):
            if isinstance(part, Reject):
                yield part
                continue
            held.append(part if isinstance(part, Unread) else _at_hand(part))
            # The guess from a file's size is far too low if the file is packed tightly.
            size += max(reader.size_in_memory(split), held[-1].rows * len(plan.columns) * 8)
            if size >= _BLOCK_BYTES:
                yield _joined(held)
                held, size = [], 0
    if held:
        yield _joined(held)


def _at_hand(frame: pl.DataFrame) -> Unread:
    value_size = frame.estimated_size() / max(1, frame.height * frame.width)
    return Unread(len(frame), partial(_pick, frame), value_size)


def _pick(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([frame.get_column(name) for name in names])


def _joined(parts: Sequence[Unread]) -> Unread:
    if len(parts) == 1:
        return parts[0]
    rows = sum(part.rows for part in parts)
    value_size = sum(part.value_size * part.rows for part in parts) / max(1, rows)
    return Unread(rows, lambda names: stack([part.load(names) for part in parts]), value_size)
