"""The `beam-patterns` command."""

import gc
import importlib
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from typing import TextIO

from beam_patterns.io.database.address import without_passwords
from beam_patterns.pipelines.command import Command
from beam_patterns.pipelines.failures import explain
from beam_patterns.pipelines.noise import with_beams_log, without_beams_log
from beam_patterns.pipelines.parsing import PROGRAM, parse

# Each module has a COMMAND. Help lists them in this order.
_MODULES = [
    "wordcount",
    "summarize",
    "index",
    "filter",
    "grep",
    "sample",
    "distinct",
    "bloom_build",
    "bloom_filter",
    "convert",
    "generate",
    "join",
    "bucket",
    "cross",
    "count",
    "weather",
    "top",
    "collate",
    "nest",
    "partition",
    "bin",
    "sort",
    "shuffle",
    "bfs",
    "shortest_paths",
    "components",
    "pagerank",
    "chain",
    "merge",
    "pi",
]
_FAILED, _MISUSED, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141


def commands() -> list[Command]:
    return [importlib.import_module(f"{__package__}.{name}").COMMAND for name in _MODULES]


def launch() -> int:
    """`main`, as the whole of a process."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    # Imports make objects that live for ever, which the collector would search again and again.
    gc.set_threshold(100_000)
    status = main()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Beam's threads complain as they are torn down
    gc.freeze()  # spares a last search as Python exits
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    is_verbose = not {"-v", "--verbose"}.isdisjoint(argv)
    with with_beams_log() if is_verbose else without_beams_log() as stderr:
        return _status_of(argv, stderr)


def _status_of(argv: Sequence[str], stderr: TextIO) -> int:
    invocation = None
    try:
        invocation = parse(argv, commands())
        from beam_patterns.pipelines.running import run  # loads Beam, which help does not

        run(invocation, stderr)
    except BrokenPipeError:
        # Python flushes stdout as it exits, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (Exception, KeyboardInterrupt) as error:
        if _is_interrupt(error):
            print(f"{PROGRAM}: interrupted", file=stderr)
            return _INTERRUPTED
        if invocation and invocation.args.verbose:
            stderr.write(without_passwords(traceback.format_exc(), argv))
        print(f"{PROGRAM}: error: {without_passwords(explain(error), argv)}", file=stderr)
        return _FAILED if invocation else _MISUSED
    return 0


def _is_interrupt(error: BaseException | None) -> bool:
    # One that lands inside a step comes out of Beam wrapped in a RuntimeError.
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None
