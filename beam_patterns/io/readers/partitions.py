"""Hive-style `FIELD=VALUE` folders: the fields that they name, and the files that they rule out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl

from beam_patterns._core.casting import Spelling, convert
from beam_patterns._core.selectors import Expression
from beam_patterns._core.values import frame_of
from beam_patterns.errors import PatternError
from beam_patterns.io.files import File
from beam_patterns.io.formats import Format, format_of
from beam_patterns.io.readers import planning
from beam_patterns.io.readers.base import Options, Plan, Reader, Reject, Split
from beam_patterns.io.readers.batches import read_batch
from beam_patterns.io.readers.pruning import Condition
from beam_patterns.io.readers.spellings import Forms, choose, forms_in

_PROBE_BYTES = 1 << 20
#: In these, the zero of `01` only keeps the folders in order. Elsewhere it marks a code.
_CALENDAR = ("month", "week", "day", "hour", "minute", "second", "mm", "dd", "hh")


class Pruned(NamedTuple):
    """The files to read."""

    files: Sequence[File]
    #: For each partition field, the forms of its values in all folders, skipped ones too.
    fields: Mapping[str, Forms]


def prune(files: Sequence[File], reader: Reader) -> Pruned:
    """The files whose folders allow a match. If none does, one stays to show the other fields."""
    values, where = [file.partition for file in files], reader.options.where
    names = dict.fromkeys(name for each in values for name in each)
    if not names:
        return Pruned(files, {})
    texts = {
        name: pl.Series(name, [each.get(name) for each in values], pl.String) for name in names
    }
    forms = {name: _forms(column, reader.options) for name, column in texts.items()}

    # Files may hold a partition field themselves, and then its type. So one of them is looked at.
    likely = list(files) if where is None else _likely(files, where, texts, forms)
    first = min(likely, key=lambda file: (not file.size, None in file.partition.values()))
    tested = () if where is None else Expression(where).fields
    probe = _Probe(first, reader, list(forms), tested)
    forms |= {n: forms_in(texts[n], ",", reader.options) for n in forms if probe.holds(n)}
    forms = {name: each for name, each in forms.items() if probe.agrees(name, each)}
    if where is None:
        return Pruned(files, forms)

    schema, known = {}, []
    is_unknown = np.zeros(len(files), np.bool_)
    for name in tested:
        if plan := probe.plan(name, forms.get(name)):
            schema[name] = plan.schema[name]
        if plan and name in forms:
            column, misfits = convert(texts[name], plan.columns[name])
            known.append(column)
            is_unknown[misfits] = True
            is_unknown |= [name not in each for each in values]
    may_hold = Condition(where, schema).may_hold_for(frame_of(known, len(files)))
    return Pruned(list(compress(files, may_hold | is_unknown)) or [first], forms)


def _forms(texts: pl.Series, options: Options) -> Forms:
    """The forms of a field that only the folders have."""
    is_padded = texts.name.lower() in _CALENDAR and texts.str.contains(r"^[0-9]{1,2}$").all()
    return forms_in(texts.cast(pl.UInt8).cast(pl.String) if is_padded else texts, ",", options)


def _likely(
    files: Sequence[File],
    where: str | pl.Expr,
    texts: dict[str, pl.Series],
    forms: dict[str, Forms],
) -> list[File]:
    """Files that seem to match, going by the names of their folders alone."""
    typed = [convert(column, _guess(name, forms[name]))[0] for name, column in texts.items()]
    likely = set(files)
    for values in (pl.DataFrame(typed), pl.DataFrame(texts)):
        may_hold = Condition(where, values.schema).may_hold_for(values)
        likely = likely.intersection(compress(files, may_hold)) or likely
    return sorted(likely)


def _guess(name: str, forms: Forms) -> Spelling:
    try:
        return choose(name, "", forms, ())
    except PatternError:
        return Spelling(pl.String())


class _Probe:
    """What the top of one file shows of some fields."""

    def __init__(
        self, file: File, reader: Reader, in_folders: Sequence[str], tested: Sequence[str]
    ) -> None:
        self._kind = type(reader)
        self._asked = [*(reader.options.fields or ()), *reader.options.types, *tested]
        names = [*in_folders, *tested]
        self._options = replace(reader.options, fields=names, where=None, rejects=True)
        stop = min(file.size, _PROBE_BYTES) if reader.can_split(file) else file.size
        self._split = Split(file, 0, stop)
        self._survey = self._kind(self._options).survey(self._split)

    def plan(self, name: str, in_folders: Forms | None) -> Plan | None:
        """The plan for one field, unless this file lacks it or leaves its type in doubt."""
        partitions = {} if in_folders is None else {name: in_folders}
        try:
            return planning.make_plan([(self._split, self._survey)], self._reader(name), partitions)
        except PatternError:
            return None

    def holds(self, name: str) -> bool:
        return name in self._survey.fields

    def agrees(self, name: str, in_folders: Forms) -> bool:
        """Whether the folders' field is one that the file lacks, or holds with that very value."""
        stored = self._survey.fields
        respelled = {other.casefold() for other in (*stored, *self._asked) if other != name}
        if self._kind.ignores_case and name.casefold() in respelled:
            return False
        if not self.holds(name):
            # Unasked, a field would alter what we wrote, spoil a line or pass for a weight.
            file = self._split.file
            is_plain = format_of(file.path, self._options.format) in (Format.TEXT, Format.EDGES)
            return name in self._asked or not (file.is_our_shard or is_plain)
        if (plan := self.plan(name, in_folders)) is None or plan.schema[name] == pl.Object:
            return False
        named = pl.Series([self._split.file.partition.get(name)], dtype=pl.String)
        for part in read_batch([self._split], self._reader(name), plan):
            if not isinstance(part, Reject) and part.rows:
                value = convert(named, plan.columns[name])[0]
                return part.load([name]).to_series().eq_missing(value).all()
        return True

    def _reader(self, name: str) -> Reader:
        types = {name: self._options.types[name]} if name in self._options.types else {}
        return self._kind(replace(self._options, fields=[name], types=types))
