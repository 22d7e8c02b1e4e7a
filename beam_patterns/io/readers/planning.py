"""What is settled before files are read: their splits, the batches of those, and the plan."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from beam_patterns._core.casting import Spelling
from beam_patterns.errors import PatternError, unknown_name
from beam_patterns.io.files import File
from beam_patterns.io.formats import Format, compression_of, format_of
from beam_patterns.io.readers.base import (
    Found,
    Options,
    Plan,
    Reader,
    Split,
    Survey,
)
from beam_patterns.io.readers.spellings import Forms, choose

SPLIT_BYTES = 64 << 20

_FILES_PER_BATCH = 256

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
        is_split = file.size > SPLIT_BYTES and reader.can_split(file)
        count = -(-file.size // SPLIT_BYTES) if is_split else 1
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


def make_plan(
    surveys: Surveys, reader: Reader, partitions: Mapping[str, Forms] | None = None
) -> Plan:
    """Settle the input's fields and their types. The order of `surveys` does not matter.

    `partitions` has the forms that partition fields take in the names of folders.
    """
    options, partitions = reader.options, partitions or {}
    asked = [*(options.fields or ()), *options.types]
    spelled = {name.casefold(): name for name in (*partitions, *asked)}
    found: dict[str, list[tuple[str, Any]]] = defaultdict(list)
    aliases: dict[str, dict[str, str]] = defaultdict(dict)
    notes, restored = {}, {}
    for split, (fields, _, note) in sorted(surveys, key=lambda pair: pair[0]):
        if note is not None:
            notes[split] = note
        if lacking := partitions.keys() - fields.keys():
            restored[split.file.path] = {n: split.file.partition.get(n) for n in lacking}
        for own, evidence in fields.items():
            name = spelled.setdefault(own.casefold(), own) if reader.ignores_case else own
            if name in fields or len(fields) > len(set(map(str.casefold, fields))):
                name = own
            else:
                aliases[split.file.path][own] = name
            found[name].append((split.file.path, evidence))

    names = list(dict.fromkeys([*found, *partitions]))
    for name in asked:
        if found and name not in names:  # input with no fields at all is just empty
            raise unknown_name("field", name, names)
    columns, stored = {}, {}
    for name in options.fields or names:
        given = options.types.get(name)
        natural = _settle(reader, name, found, partitions.get(name))
        stored[name] = natural.dtype
        columns[name] = natural if given is None else _as_told(given, options)
    return Plan(columns, stored, notes, dict(aliases), restored)


def _settle(reader: Reader, name: str, found: Found, in_folders: Forms | None) -> Spelling:
    settled: pl.DataType | Spelling
    try:
        if name not in found:
            settled = pl.Null() if in_folders is None else choose(name, "folders", in_folders, ())
        elif in_folders and reader.infers_types:  # the values in skipped files count too
            settled = reader.settle(name, {**found, name: [*found[name], ("", in_folders)]})
        else:
            settled = reader.settle(name, found)
    except PatternError:
        if name not in reader.options.types:
            raise
        settled = pl.Null()  # the files disagree, and the user has chosen
    return settled if isinstance(settled, Spelling) else Spelling(settled)


def _as_told(dtype: pl.DataType, options: Options) -> Spelling:
    return Spelling(dtype, options.date_format if dtype.is_temporal() else options.decimal)
