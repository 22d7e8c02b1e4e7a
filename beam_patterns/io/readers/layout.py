"""The top of a delimited file: its delimiter, its header and any title above that."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beam_patterns.errors import PatternError
from beam_patterns.io.formats import Format, format_of
from beam_patterns.io.readers.base import Options
from beam_patterns.io.readers.framing import Quoting
from beam_patterns.io.readers.lines import Body, Top

DELIMITERS = ",\t;|"
HEADER_HINT = (
    "set skip_lines= / --skip-lines to the number of lines above the header, "
    "or name the columns with header= / --header"
)

_SAMPLE_ROWS = 30
_NUMBER_OR_DATE = re.compile(r"[+-]?\d[\d.,:/ T-]*")
_YEAR = re.compile(r"(19|20)\d\d")


class Layout(NamedTuple):
    """How to read a file's records."""

    names: tuple[str, ...]
    #: The names that were made up for columns whose header cell is empty.
    unnamed: frozenset[str]
    delimiter: str
    #: The text of the header line, or "" if the names were given.
    header: str
    #: Whether a space follows each delimiter, going by the header.
    padded: bool
    body: Body


class _Row(NamedTuple):
    cells: list[str]
    #: The lines that the row takes, as a slice.
    start: int
    stop: int


def find_layout(top: Top, path: str, options: Options) -> Layout:
    """The layout of the file that begins with `top`."""
    lines, skip = top.lines, options.skip_lines or 0
    candidates = options.delimiter or DELIMITERS
    if lines and (declared := re.fullmatch(r"sep=([ -~\t])[\r\n]+", lines[0])):  # Excel's hint
        candidates, skip = options.delimiter or declared[1], max(skip, 1)
    tables = {mark: _table(lines, skip, mark, options) for mark in candidates}
    delimiter = _best_delimiter(tables, path, options)
    rows = tables[delimiter]

    cells, start, stop = list(options.header or ()), skip, skip
    if not options.header:
        cells, start, stop = rows[0] if rows else ([], len(lines), len(lines))
    header = "".join(lines[start:stop]).rstrip("\r\n")
    body = top.body_after(stop, Quoting(delimiter, options.quote) if options.quote else None)
    if stop >= len(lines) and top.is_cut_off:
        raise PatternError(f"{path}: no header ends near the top of the file; {HEADER_HINT}")
    names = tuple(cell or f"column_{place}" for place, cell in enumerate(cells, start=1))
    if header and (fault := _header_fault(rows, names, options)):
        raise PatternError(f"{path}, line {start + 1}: {fault}; {HEADER_HINT}")
    padded = header.count(delimiter + " ") == header.count(delimiter) == len(names) - 1 > 0
    return Layout(names, frozenset(names) - set(cells), delimiter, header, padded, body)


def _table(lines: Sequence[str], skip: int, delimiter: str, options: Options) -> list[_Row]:
    """The first rows as `delimiter` divides them, from the header on."""
    rows = list(itertools.islice(_rows(lines, skip, delimiter, options.quote), _SAMPLE_ROWS))
    if options.header or options.skip_lines is not None:
        return rows
    # Rows with a single cell are a title only if what follows them is unmistakably a header:
    # distinct words, with numbers or dates below them.
    below = list(itertools.dropwhile(lambda row: not any(row.cells[1:]), rows))
    if len(below) < 2 or len(below) == len(rows):
        return rows
    names = below[0].cells
    is_header = len(set(names)) == len(names) == len(below[1].cells) and not _values(names)
    return below if is_header and any(_values(row.cells) for row in below[1:]) else rows


def _rows(lines: Sequence[str], skip: int, delimiter: str, quote: str) -> Iterator[_Row]:
    reader = csv.reader(
        lines[skip:],
        delimiter=delimiter,
        quotechar=quote or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=delimiter != " ",
        strict=True,
    )
    start = skip
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield _Row(cells, start, skip + reader.line_num)
            start = skip + reader.line_num
    except csv.Error:
        yield _Row([], start, start + 1)  # misquoted or huge: the sample ends here


def _values(cells: Sequence[str]) -> int:
    return sum(bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in cells)


def _best_delimiter(tables: dict[str, list[_Row]], path: str, options: Options) -> str:
    """The delimiter under which the most rows are as wide as a header of several cells."""

    def agreement(rows: list[_Row]) -> float:
        width = len(options.header or (rows[0].cells if rows else ()))
        return sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 and rows else 0

    scores = {mark: agreement(rows) for mark, rows in tables.items()}
    best = [mark for mark, score in scores.items() if score == max(scores.values())]
    usual = "\t" if format_of(path, options.format) is Format.TSV else ","
    if len(best) == 1:
        return best[0]
    if not scores[best[0]] or (usual in best and (usual == "\t" or ";" not in best)):
        return usual
    raise PatternError(
        f"{path}: the delimiter could be {' or '.join(map(repr, best))}; "
        "set delimiter= / --delimiter"
    )


def _header_fault(rows: list[_Row], names: tuple[str, ...], options: Options) -> str | None:
    cells, following = rows[0].cells, rows[1].cells if len(rows) > 1 else []
    if not cells:
        return "the header has a quote that does not close at its cell's end"
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        return f"the header has {name!r} {count} times"
    if options.skip_lines is not None:
        return None
    values = [cell for cell in cells if _NUMBER_OR_DATE.fullmatch(cell)]
    are_labels = len(values) > 1 and (
        all(map(_YEAR.fullmatch, values)) or values == [str(n) for n in range(len(cells))]
    )
    if values and len(values) >= _values(following) and not are_labels:
        return "looks like a record, not a header"
    # A spreadsheet pads a title with empty cells, and the true header then fills them.
    if following and not cells[-1] and all(following) and not _values(following):
        return "may be a title or a header with gaps"
    return None
