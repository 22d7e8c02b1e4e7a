"""Fixed-width text."""

from collections.abc import Iterator

import polars as pl

from beam_patterns._core import spans
from beam_patterns.errors import PatternError
from beam_patterns.io.files import File
from beam_patterns.io.readers.base import Options, Plan, Reject, Split, Survey
from beam_patterns.io.readers.inferring import InferringReader
from beam_patterns.io.readers.lines import Body
from beam_patterns.io.readers.spellings import Forms

_LINE = pl.col("line")


class FixedWidthReader(InferringReader):
    """A record on each line, with its fields where `columns=` says. A blank field is null."""

    def __init__(self, options: Options) -> None:
        super().__init__(options)
        if not options.columns:
            raise PatternError("fixed-width text needs the fields' places in columns= / --columns")
        self._names = list(options.columns)
        self._cut, self._length = spans.cut(_LINE, options.columns)

    def survey(self, split: Split) -> Survey:
        fields: dict[str, Forms] = {name: {} for name in self._names}

        def study(records: pl.Series) -> bool:
            self.learn(fields, self._sift(records)[1])
            return False

        notes = self.take_notes(split, self._body(split.file), study)
        return Survey(fields, self.size_in_memory(split), notes)

    def read(self, split: Split, plan: Plan) -> Iterator[pl.DataFrame | Reject]:
        body, aliases = self._body(split.file), plan.aliases.get(split.file.path, {})
        for chunk in self.chunks(split, body):
            rows, cells, reasons = self._sift(chunk.records)
            frame, misfits = plan.sift(cells.rename(dict(aliases)))
            reasons |= {rows[index]: reason for index, reason in misfits.items()}
            yield from self.rejects(reasons, chunk, split, body, plan)
            yield frame

    def _body(self, file: File) -> Body:
        skip = self.options.skip_lines or 0
        top = self.top(file, skip + 1)
        line = pl.Series(top.lines[skip:], dtype=pl.String).str.pad_end(self._length)
        _, first, _ = self._sift(line)
        is_header = len(first) and all(c[0] and c[0].lower() == c.name.lower() for c in first)
        if is_header or (len(top.lines) <= skip and top.is_cut_off):
            raise PatternError(
                f"{file.path}: the records do not begin on line {skip + 1}; "
                "set skip_lines= / --skip-lines to the number of lines above them"
            )
        return top.body_after(skip)

    def _sift(self, records: pl.Series) -> tuple[pl.Series, pl.DataFrame, dict[int, str]]:
        """The indexes of the good lines, their cells, and why each malformed line is so."""
        lines = records.str.strip_chars_end("\r\n")
        is_filled, fits = lines.str.contains(r"\S"), lines.str.len_chars() >= self._length
        reason = f"is shorter than {self._length} characters; leave the last field's end open"
        cells = lines.filter(is_filled & fits).to_frame("line").select(self._cut)
        cells = pl.DataFrame(
            [column.alias("").replace("", None).alias(column.name) for column in cells]
        )
        short = (is_filled & ~fits).arg_true()
        return (is_filled & fits).arg_true(), cells, dict.fromkeys(short, reason)
