"""Edge lists, as SNAP publishes them: cells between spaces or tabs, comments and no header."""

import itertools
import re
from collections.abc import Sequence

import polars as pl

from beam_patterns._core.casting import Spelling
from beam_patterns.errors import PatternError
from beam_patterns.io.files import File
from beam_patterns.io.readers import spellings
from beam_patterns.io.readers.base import Found
from beam_patterns.io.readers.delimited import DelimitedReader
from beam_patterns.io.readers.layout import Layout
from beam_patterns.io.readers.lines import Top, matching
from beam_patterns.io.readers.rows import Rows, Types
from beam_patterns.io.readers.spellings import Forms

_NAMES = ("source", "target", "weight")
_SAMPLE_ROWS = 30
#: A whole line, or the rest of one after a `#` that stands alone and so is no hashtag.
_COMMENT = r"^[ \t]*[#%].*|[ \t]#[ \t].*"
_CELL = r"[^ \t\r\n]+"
#: Cells that begin no comment.
_FIRST_CELL, _LATER_CELL = r"[^#% \t\r\n][^ \t\r\n]*", rf"(?:#{_CELL}|[^# \t\r\n][^ \t\r\n]*)"


class EdgeListReader(DelimitedReader):
    """One edge on each line. The first tells how many cells they have."""

    def find_layout(self, top: Top, path: str) -> Layout:
        options, skip = self.options, self.options.skip_lines or 0
        numbered = itertools.islice(enumerate(top.lines), skip, None)
        rows = ((at, re.findall(_CELL, re.sub(_COMMENT, "", line))) for at, line in numbered)
        sample = list(itertools.islice((row for row in rows if row[1]), _SAMPLE_ROWS))
        first, cells = sample[0] if sample else (min(skip, len(top.lines)), [])
        if not sample and top.is_cut_off:
            raise PatternError(
                f"{path}: no edge is near the top of the file; "
                "set skip_lines= / --skip-lines to the number of lines above the first"
            )
        columns = (f"column_{place}" for place in range(len(_NAMES) + 1, len(cells) + 1))
        names = tuple(options.header or [*_NAMES[: max(2, len(cells))], *columns])
        if options.skip_lines is None and sample and _is_heading(top, [c for _, c in sample]):
            raise PatternError(
                f"{path}, line {first + 1}: looks like a header, not an edge; set skip_lines= / "
                f"--skip-lines to {first + 1} to skip it, or to 0 to keep it"
            )
        return Layout(names, frozenset(), "\t", "", False, top.body_after(first))

    def table(self, layout: Layout) -> Rows:
        return _Edges(layout)

    def _minds_totals(self, file: File) -> bool:
        return False

    def settle(self, name: str, found: Found) -> Spelling:
        # A vertex must be the same at either end, and `1.10` is another vertex than `1.1`.
        for ends in (_NAMES[:2], ("vertex",)):
            if name in ends:
                forms = [form for end in ends for _, each in found.get(end, ()) for form in each]
                return Spelling(pl.Int64() if spellings.are_integers(forms) else pl.String())
        return super().settle(name, found)


def _is_heading(top: Top, rows: list[list[str]]) -> bool:
    """Whether the first row has a word above numbers, our own names, or a matrix's size."""
    first, *rest = rows
    return (
        top.lines[0].startswith("%%MatrixMarket")
        or tuple(map(str.lower, first[:2])) == _NAMES[:2]
        or any(
            below and any(map(str.isalpha, cell)) and all(map(str.isdigit, below))
            for cell, *below in zip(first[:2], *rest, strict=False)
        )
    )


class _Edges(Rows):
    """A strict row has one space or tab between its cells. Others are tidied into such rows."""

    def is_strict(self, records: pl.Series) -> pl.Series:
        return self.has_forms(records, {})

    def is_filler(self, records: pl.Series) -> pl.Series:
        return records.is_null()  # no strict row is

    def has_forms(self, records: pl.Series, forms: dict[str, Forms]) -> pl.Series:
        cells = []
        for place, name in enumerate(self.layout.names):
            any_cell = _LATER_CELL if place else _FIRST_CELL
            known = [f.regex for f in forms.get(name, ()) if " " not in f.regex and f.spellings]
            cells.append(f"(?:{'|'.join(known) or '$.'})" if name in forms else any_cell)
        return matching(records, "^" + "[ \t]".join(cells) + r"(?:\r?\n)?$")

    def sift(
        self, records: pl.Series, names: Sequence[str]
    ) -> tuple[pl.Series, pl.DataFrame, dict[int, str]]:
        loose = (~self.is_strict(records)).arg_true()
        cells = records.gather(loose).str.replace(_COMMENT, "").str.extract_all(_CELL)
        tidy = records.clone().scatter(loose, cells.list.join("\t") + "\n")
        return super().sift(tidy.str.replace_all(" ", "\t", literal=True), names)

    def parse(
        self, data: bytes, names: Sequence[str], numbers: Types | None = None
    ) -> pl.DataFrame:
        return super().parse(data.replace(b" ", b"\t"), names, numbers)

    def _fault(self, record: str) -> str:
        cells, names = len(re.findall(_CELL, record)), self.layout.names
        return (
            f"has {cells} cell{'s' * (cells != 1)} between spaces or tabs, "
            f"not {len(names)} ({', '.join(names)})"
        )
