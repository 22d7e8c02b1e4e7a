"""How a command describes itself: plain data, from which its parser and help are made."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

import beam_patterns as bp

if TYPE_CHECKING:
    from beam_patterns.pipelines.job import Job


@dataclasses.dataclass(frozen=True)
class Option:
    """A flag such as `--by`, or a positional argument such as `pattern`.

    A flag without a `metavar` is a switch. `parse` may raise `PatternError`. A `repeatable` flag
    gives a list, and so does a repeatable positional argument, which takes one or more values.
    """

    name: str
    metavar: str | None
    help: str
    parse: Callable[[str], Any] = str
    default: Any = None
    choices: Sequence[str] | None = None
    required: bool = False
    repeatable: bool = False
    short: str | None = None

    @property
    def key(self) -> str:
        """Its name among the parsed arguments, and among a template's parameters."""
        return self.name.lstrip("-").replace("-", "_")


INPUTS = Option(
    "inputs", "INPUT", "a file, folder or glob, local or gs://, or a database URL", repeatable=True
)
SIDES = (
    Option("left", "LEFT", "the left input: a file, folder or quoted glob"),
    Option("right", "RIGHT", "the right input"),
)
WORK_DIR = Option("--work-dir", "PATH", "where to keep checkpoints; else hidden beside the output")


@dataclasses.dataclass(frozen=True)
class Command:
    """One command of `beam-patterns`.

    Attributes:
        name: One word, or two as in `bloom build`.
        summary: What it does, in one line.
        build: Applies its transforms to `job.pipeline`, which it does not run.
        examples: What follows the command's name in each example, as typed in a shell.
        options: Its own flags.
        arguments: Its positional arguments.
        reads: Whether it takes the flags of `job.read`.
        output: `records` go through `job.write`, to `-o` or stdout. With `folder` or `file`, `-o`
            is required and the command writes there with a transform of its own.
        report: A line to show after the job, from its counters.
        drives: Whether `build` runs pipelines of its own first, which a template cannot do.
    """

    name: str
    summary: str
    build: Callable[["Job"], None]
    examples: Sequence[str]
    options: Sequence[Option] = ()
    arguments: Sequence[Option] = (INPUTS,)
    reads: bool = True
    output: Literal["records", "folder", "file"] | None = "records"
    report: Callable[["bp.Counters"], str] | None = None
    drives: bool = False


def names(text: str) -> list[str]:
    """For `Option.parse`: the names in a list such as `city, year`."""
    listed = [name.strip() for name in text.split(",")]
    if not all(listed):
        raise bp.PatternError(f"takes names with commas between them; got {text!r}")
    return listed


def pair(text: str) -> tuple[str, str]:
    """For `Option.parse`: the two sides of `NAME=VALUE`."""
    name, _, value = text.partition("=")
    if not (name and value):
        raise bp.PatternError(f"takes NAME=VALUE; got {text!r}")
    return name, value


def key_pairs(text: str) -> tuple[list[str], list[str]]:
    """For `Option.parse`: the left and the right fields of a key such as `day,user=id`."""
    pairs = [pair(name) if "=" in name else (name, name) for name in names(text)]
    return [left for left, _ in pairs], [right for _, right in pairs]
