"""The flags that commands share."""

import argparse
import re
from collections.abc import Sequence
from typing import Any

import beam_patterns as bp
from beam_patterns.pipelines.command import Command, Option, names, pair


def _spans(text: str) -> dict[str, tuple[int, int | None]]:
    spans = {}
    for name, span in map(pair, names(text)):
        if not (ends := re.fullmatch("([0-9]+):([0-9]*)", span)) or name in spans:
            raise bp.PatternError(f"takes FIELD=START:STOP, once for each field; got {text!r}")
        spans[name] = int(ends[1]), int(ends[2]) if ends[2] else None
    return spans


READ_SETTINGS = (
    Option("--format", "FORMAT", "such as csv, json, xml, parquet or edges; else by the extension"),
    Option("--encoding", "NAME", "the encoding of text, such as cp1252; else UTF-8"),
    Option("--delimiter", "CHAR", "what separates cells; else a comma, tab, semicolon or pipe"),
    Option("--quote", "CHAR", "what surrounds cells, or '' for nothing"),
    Option("--header", "A,B", "the names of the columns, if the files have no header", names),
    Option("--skip-lines", "N", "how many lines are above the header", int),
    Option("--totals", "WHAT", "skip or keep a last row that holds the totals of the others"),
    Option("--decimal", "MARK", "the decimal mark, a point or a comma"),
    Option("--date-format", "FORMAT", "how dates are written, such as %d/%m/%Y"),
    Option("--columns", "A=0:4,B=4:", "the fields of fixed-width text, counted from 0", _spans),
    Option("--record-tag", "NAME", "the XML elements that are records; else the root's children"),
)
"""Each is the argument of `Read` that has the same name."""

_READING = (
    *READ_SETTINGS,
    Option(
        "--type",
        "FIELD=TYPE",
        "a field's type, such as zip=str;\nof two inputs, right:zip=str is for RIGHT alone",
        pair,
        repeatable=True,
    ),
    Option("--rejects", "PATH", "keep malformed records here instead of failing"),
)
TEXT_OUTPUT = (
    Option("--compression", "NAME", "gzip, bz2 or zstd, for a folder of text, CSV or JSON"),
    Option("--escape-formulas", None, "put ' before CSV text that a spreadsheet would run"),
)
_OUTPUT_FORMAT = Option("--output-format", "FORMAT", "the format in a folder; else parquet")
_OVERWRITE = Option("--overwrite", None, "replace output that exists")
_RUNNING = (
    Option("--counters", "FILE", "also write the counters here, as JSON"),
    Option("--per-step", None, "show the counters of each step too"),
    Option("--quiet", None, "show no progress and no counters", short="-q"),
    Option("--verbose", None, "show Beam's log, and the traceback of an error", short="-v"),
)


def _output(help: str, required: bool = True) -> Option:
    return Option("--output", "PATH", help, required=required, short="-o")


_WRITING = {
    "records": (
        _output("one file such as out.csv, or a folder of shards such as out/; else stdout", False),
        _OUTPUT_FORMAT,
        Option("--append", None, "add to the table, where -o is like 'sqlite:///my.db?table=t'"),
        *TEXT_OUTPUT,
    ),
    "folder": (_output("the folder to write"), _OUTPUT_FORMAT),
    "file": (_output("the file to write"),),
    None: (),
}


def writing(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of a writing pattern that the flags ask for, `TEXT_OUTPUT` among them."""
    given = {option.key: vars(args)[option.key] for option in (*TEXT_OUTPUT, _OVERWRITE)}
    return given | {"format": args.output_format}


def options_of(command: Command) -> dict[str, Sequence[Option]]:
    """Everything that a command takes, Beam's flags aside, under the headings of its help."""
    return {
        "arguments": command.arguments,
        "options": command.options,
        "output": (*_WRITING[command.output], _OVERWRITE),
        "input": _READING if command.reads else (),
        "running": _RUNNING,
    }
