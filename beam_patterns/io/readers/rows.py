"""The rows of a delimited file: which records are well formed, and their cells."""

import codecs
import re
from collections.abc import Mapping, Sequence

import polars as pl
import pyarrow as pa

from beam_patterns.io.readers.layout import DELIMITERS, HEADER_HINT, Layout
from beam_patterns.io.readers.lines import matching
from beam_patterns.io.readers.spellings import Forms

#: Past this, one regular expression for a whole row is slower than one for each column.
_MAX_ROW_REGEX = 20_000
#: Polars would drop a byte-order mark that begins a chunk, and try to unpack zlib's.
_TAKEN_FOR_MARKS = (codecs.BOM_UTF8, b"x\x01", b"x^", b"x\xda")

Types = Mapping[str, pl.DataType]


class Rows:
    """The grammar of one file's rows, as regular expressions over whole records."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._quote = layout.body.quoting.quote if layout.body.quoting else ""
        self._d = d = rf"\x{ord(layout.delimiter):02x}"
        self._q = q = rf"\x{ord(self._quote):02x}" if self._quote else ""
        quoted = f"{q}(?:[^{q}]|{q}{q})*{q}|" if q else ""
        self._strict_cell = rf"(?:{quoted}[^{d}{q}\r\n]*)"
        self._cell = rf"(?:{quoted}[^{d}{q}\r\n][^{d}\r\n]*|)"  # allows the quote of `5" pipe`

    def is_strict(self, records: pl.Series) -> pl.Series:
        """Which records are rows that any parser reads alike."""
        return records.str.contains(self._row(self._strict_cell, r"(?:\r?\n)?"))

    def is_filler(self, records: pl.Series) -> pl.Series:
        """Which records are blank, all empty cells, or the header again."""
        return self._is_blank(records) | self._is_header(records)

    def has_forms(self, records: pl.Series, forms: dict[str, Forms]) -> pl.Series:
        """Which records are strict rows whose values, in these fields, all have these forms."""
        cells = [
            self._cell_of(forms[name]) if name in forms else self._strict_cell
            for name in self.layout.names
        ]
        row = rf"^{self._d.join(cells)}(?:\r?\n)?$"
        if self.layout.delimiter in DELIMITERS and len(row) < _MAX_ROW_REGEX:
            return matching(records, row)
        return records.is_null()

    def sift(
        self, records: pl.Series, names: Sequence[str]
    ) -> tuple[pl.Series, pl.DataFrame, dict[int, str]]:
        """The indexes of the good rows, their cells, and why each malformed record is so."""
        strict = self.is_strict(records)
        good = strict if strict.all() else records.str.contains(self._row(self._cell, r"[\r\n]*"))
        blank = self._is_blank(records)
        good = good & ~blank & ~self._is_header(records)
        bad = (~good & ~blank).arg_true()
        reasons = dict(zip(bad, map(self._fault, records.gather(bad)), strict=True))
        data = records.filter(good).str.join("").cast(pl.Binary).item()
        parse = self.parse if (strict | ~good).all() else self._parse_leniently
        return good.arg_true(), parse(data, names), reasons

    def parse(
        self, data: bytes, names: Sequence[str], numbers: Types | None = None
    ) -> pl.DataFrame:
        """The cells of strict rows: at least one column, and those of `names`.

        They are text, though fields known to hold plain `numbers` may have those types already.
        """
        columns = self._present(names)
        if not data:
            return pl.DataFrame(schema=dict.fromkeys(columns, pl.String))
        if data.startswith(_TAKEN_FOR_MARKS):
            return self._parse_leniently(data, names)
        places = [place for place, name in enumerate(self.layout.names) if name in columns]
        dtypes = [(numbers or {}).get(name, pl.String()) for name in self.layout.names]
        try:
            cells = pl.read_csv(
                data,
                has_header=False,
                schema={str(place): dtype for place, dtype in enumerate(dtypes)},
                columns=places,
                separator=self.layout.delimiter,
                quote_char=self._quote or None,
            )
        except pl.exceptions.ComputeError:
            if not numbers:
                raise
            return self.parse(data, names)  # one is missing, and spelled like `NA`
        return self._named(cells, columns)

    def _parse_leniently(self, data: bytes, names: Sequence[str]) -> pl.DataFrame:
        """Like `parse` at half the speed, for rows with stray quotes or CR line ends."""
        from pyarrow import csv

        columns = self._present(names)
        table = csv.read_csv(
            pa.BufferReader(b"\n" + data),
            csv.ReadOptions(column_names=self.layout.names, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=self.layout.delimiter,
                quote_char=self._quote or False,
                newlines_in_values=True,
            ),
            csv.ConvertOptions(
                include_columns=columns,
                column_types=dict.fromkeys(columns, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
        return self._named(pl.DataFrame(table), columns)

    def _named(self, cells: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        return pl.DataFrame(dict(zip(names, map(self._unpadded, cells), strict=True)))

    def _unpadded(self, cells: pl.Series) -> pl.Series:
        if not self.layout.padded or cells.dtype != pl.String:
            return cells
        texts = cells.alias("").str.strip_chars(" ").replace("", None)
        return texts.str.replace(f"^{self._q}(.*){self._q}$", "${1}")

    def _present(self, names: Sequence[str]) -> list[str]:
        wanted = set(names)
        return [name for name in self.layout.names if name in wanted] or [*self.layout.names[:1]]

    def _row(self, cell: str, end: str) -> str:
        return f"^{cell}(?:{self._d}{cell}){{{max(len(self.layout.names) - 1, 0)}}}{end}$"

    def _cell_of(self, forms: Forms) -> str:
        any_form = "|".join(form.regex for form in forms)
        bare = "|".join(
            f.regex for f in forms if self.layout.delimiter != "," or "[,]" not in f.regex
        )
        return f"(?:{bare}|{self._q}(?:{any_form}|){self._q}|)" if self._q else f"(?:{bare}|)"

    def _is_blank(self, records: pl.Series) -> pl.Series:
        return records.str.contains(rf"^[{self._d} \t\r\n]*$")

    def _is_header(self, records: pl.Series) -> pl.Series:
        header = self.layout.header
        if not header or len(self.layout.names) < 2:
            return records.is_null()
        return (records == f"{header}\n") | (records == f"{header}\r\n") | (records == header)

    def _fault(self, record: str) -> str:
        record = record.rstrip("\r\n")
        if record == self.layout.header:
            return "repeats the header"
        cell, cells, at = re.compile(f"{self._cell}(?:{self._d}|(\\Z))"), 0, 0
        while found := cell.match(record, at):
            cells, at = cells + 1, found.end()
            if found[1] is not None:
                width = len(self.layout.names)
                hint = f"; if the header is wrong, {HEADER_HINT}" if cells > width else ""
                return f"has {cells} cell{'s' * (cells != 1)} where the header has {width}{hint}"
        return (
            f"cell {cells + 1} opens a quote that does not close at the cell's end; "
            "if quotes are ordinary text here, set quote='' / --quote ''"
        )
