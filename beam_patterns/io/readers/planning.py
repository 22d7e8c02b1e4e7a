"""From files to blocks, with no runner: the splits, the plan and the reading of each batch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from beam_patterns.io.readers.spellings import Forms, choose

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


def read(splits: Iterable[Split], reader: Reader, plan: Plan) -> Iterator[Unread | Reject]:
    """The records of `splits`. Those of small files are joined, as each block has a fixed cost."""
    held: list[Unread] = []
    size = 0
    for split in splits:
        constants = _constants(split.file.path, plan)
        for part in reader.read(split, plan):
            if isinstance(part, Reject):
                yield part
                continue
            part = part if isinstance(part, Unread) else _at_hand(part)
            held.append(part._replace(load=partial(_fill, part, constants)) if constants else part)
            # The guess from a file's size is far too low if the file is packed tightly.
            size += max(reader.size_in_memory(split), held[-1].rows * len(plan.columns) * 8)
            if size >= _BLOCK_BYTES:
                yield _joined(held)
                held, size = [], 0
    if held:
        yield _joined(held)


def _constants(path: str, plan: Plan) -> dict[str, pl.Series]:
    """The one value of each field that the folders of a file supply."""
    texts = {
        name: [text] for name, text in plan.restored.get(path, {}).items() if name in plan.columns
    }
    frame = pl.DataFrame(texts, dict.fromkeys(texts, pl.String))
    return plan.only(list(texts)).conform(frame, path).to_dict() if texts else {}


def _fill(part: Unread, constants: Mapping[str, pl.Series], names: Sequence[str]) -> pl.DataFrame:
    stored = [name for name in names if name not in constants]
    columns = part.load(stored).to_dict() if stored else {}
    columns |= {name: value.new_from_index(0, part.rows) for name, value in constants.items()}
    return pl.DataFrame([columns[name] for name in names])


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
