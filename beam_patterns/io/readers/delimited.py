"""CSV and TSV."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from beam_patterns._core.casting import Spelling
from beam_patterns.errors import PatternError
from beam_patterns.io.files import File
from beam_patterns.io.readers import totals
from beam_patterns.io.readers.base import Options, Plan, Reject, Split, Survey, Unread
from beam_patterns.io.readers.inferring import InferringReader
from beam_patterns.io.readers.layout import Layout, find_layout
from beam_patterns.io.readers.lines import Body, Chunk, Top
from beam_patterns.io.readers.rows import Rows
from beam_patterns.io.readers.spellings import TEXT, Forms

#: The header must end within this many lines after any that are skipped.
_TOP_LINES = 300
_SAMPLE_ROWS = 256
_PLAIN_NUMBERS = (Spelling(pl.Int64()), Spelling(pl.Float64()))


class DelimitedReader(InferringReader):
    """Rows of cells under a header. Types are inferred from every value of the input."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        # The forms met so far, by delimiter and field. A row made of those needs no second look.
        self._forms: dict[tuple[str, str], Forms] = {}

    def layout(self, file: File) -> Layout:
        """What the top of `file` says about the rest."""
        top = self.top(file, (self.options.skip_lines or 0) + _TOP_LINES)
        return self.find_layout(top, file.path)

    def find_layout(self, top: Top, path: str) -> Layout:
        return find_layout(top, path, self.options)

    def table(self, layout: Layout) -> Rows:
        """The grammar of the rows."""
        return Rows(layout)

    def chunks(self, split: Split, body: Body) -> Iterator[Chunk]:
        file = split.file
        for chunk in super().chunks(split, body):
            if self._minds_totals(file) and totals.may_end(chunk):
                whole = super().chunks(Split(file, 0, file.size), body)
                row = totals.find(whole, self.table(self.layout(file)))
                if row and self.options.totals is None:
                    raise PatternError(
                        f"{file.path}, line {body.line + row.line + 1}: holds the totals of the "
                        "rows above it; set totals= / --totals to skip or keep"
                    )
                if row:
                    ends = chunk.record_ends[chunk.offset + chunk.record_ends <= row.offset]
                    data = chunk.data[: row.offset - chunk.offset]
                    chunk = replace(chunk, data=data, record_ends=ends)
            if chunk.data:
                yield chunk

    def _minds_totals(self, file: File) -> bool:
        return self.options.totals != "keep" and not file.is_our_shard

    def surveys_quickly(self, file: File) -> bool:
        return self._header_suffices(self.layout(file))

    def survey(self, split: Split) -> Survey:
        layout = self.layout(split.file)
        if self._header_suffices(layout):
            return Survey({name: {} for name in layout.names}, self.size_in_memory(split))
        notes = self.take_notes(split, layout.body, partial(self._learn, self.table(layout)))
        forms = {name: dict(self._known(layout, name)) for name in layout.names}
        # A delimiter at the end of every line makes a column with no name and no values.
        fields = {name: f for name, f in forms.items() if f or name not in layout.unnamed}
        return Survey(fields, self.size_in_memory(split), notes)

    def read(self, split: Split, plan: Plan) -> Iterator[pl.DataFrame | Unread | Reject]:
        layout, path = self.layout(split.file), split.file.path
        aliases = plan.aliases.get(path, {})
        table = self.table(layout._replace(names=tuple(aliases.get(n, n) for n in layout.names)))
        notes = plan.notes.get(split)
        if notes and notes.regular:
            yield from self.unread(split.file, notes, plan, partial(_parse, table, plan, path))
            return
        for chunk in self.chunks(split, layout.body):
            rows, texts, reasons = table.sift(chunk.records, plan.schema.names())
            frame, misfits = plan.sift(texts)
            reasons |= {rows[index]: reason for index, reason in misfits.items()}
            yield from self.rejects(reasons, chunk, split, layout.body, plan)
            yield frame

    def _header_suffices(self, layout: Layout) -> bool:
        wanted = self.options.fields or layout.names
        # Rejects need line numbers, which the survey counts.
        return set(wanted) <= set(self.options.types) and not self.options.rejects

    def _known(self, layout: Layout, name: str) -> Forms:
        return self._forms.setdefault((layout.delimiter, name), {})

    def _learn(self, table: Rows, records: pl.Series) -> bool:
        """Take in the forms of the values in `records`. Returns whether all rows are regular."""
        layout = table.layout

        def open_fields() -> dict[str, Forms]:
            known = {name: self._known(layout, name) for name in layout.names}
            return {name: found for name, found in known.items() if TEXT not in found}

        def study(rows: pl.Series) -> None:
            if len(rows) and (fields := open_fields()):
                self.learn(fields, table.sift(rows, list(fields))[1], layout.delimiter)

        if not any(self._known(layout, name) for name in layout.names):
            study(records.gather_every(len(records) // _SAMPLE_ROWS + 1))
        novel = records.filter(~table.has_forms(records, open_fields()))
        study(novel)
        return table.is_strict(novel).all() and not table.is_filler(records).any()


def _parse(table: Rows, plan: Plan, path: str, data: bytes, names: Sequence[str]) -> pl.DataFrame:
    numbers = {name: plan.schema[name] for name in names if plan.columns[name] in _PLAIN_NUMBERS}
    return plan.only(names).conform(table.parse(data, names, numbers), path)
