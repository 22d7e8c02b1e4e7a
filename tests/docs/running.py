"""Running a page's examples in the current folder, one after another, as a reader would."""

import contextlib
import doctest
import io
import os
import shlex
import subprocess
import sys
import traceback
import types
from pathlib import Path

import pytest

from beam_patterns.pipelines import cli
from beam_patterns.pipelines.parsing import parse
from examples import show
from tests.docs.pages import examples

_ORDERED_COMMANDS = {"sort", "shuffle", "top"}
_TRACEBACK = "Traceback (most recent call last):\n"


def mismatches(page):
    """The examples that print something other than the page shows, each with what it printed."""
    main = types.ModuleType("__main__")  # where pickle looks for the classes that examples define
    vars(main).update({name: getattr(show, name) for name in show.__all__})
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", main)
        for example in examples(page):
            try:
                printed = _run(example, vars(main)) if example.runs else _check_syntax(example)
            except Exception as error:
                error.add_note(f"in the example at {page.name}:{example.line}")
                raise
            if example.runs and example.output is not None and not _is_shown(example, printed):
                yield example, printed


def _run(example, names):
    if example.language in ("python", "pycon"):
        return _python(example, names)
    status, printed = _shell(example.source)
    assert bool(status) == ("beam-patterns: error:" in (example.output or "")), printed
    return printed


def _python(example, names):
    code = compile(example.source, "<example>", "single" if example.language == "pycon" else "exec")
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, names)
    except Exception as error:
        if not (example.output or "").startswith(_TRACEBACK):
            raise
        return _TRACEBACK + "".join(traceback.format_exception_only(error))
    return printed.getvalue()


def _shell(line):
    command, _, rest = line.partition(" | ")
    if (arguments := _our_arguments(command.removesuffix(" 2>&1"))) is None:
        return _bash(line)
    # In this process, since each new one would spend seconds importing Beam.
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
        try:
            status = cli.main(arguments)
        except SystemExit as after_help:
            status = after_help.code
    printed = stream.buffer.getvalue().decode()
    return _bash(rest, printed) if rest and not status else (status, printed)


def _bash(line, stdin=""):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "LC_ALL": "C"}
    done = subprocess.run(
        ["bash", "-c", line], input=stdin, env=environment, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def _our_arguments(command):
    words = shlex.split(command.replace("\\\n", ""), comments=True)
    return words[1:] if words[:1] == ["beam-patterns"] else None


def _check_syntax(example):
    if example.language in ("python", "pycon"):
        compile(example.source, "<example>", "exec")
    elif arguments := _our_arguments(example.source):
        parse(arguments, cli.commands())


def _is_shown(example, printed):
    is_whole_command = example.language == "console" and " | " not in example.source
    arguments = _our_arguments(example.source) if is_whole_command else None
    if arguments and arguments[0] not in _ORDERED_COMMANDS and printed.startswith("{"):
        return sorted(printed.splitlines()) == sorted(example.output.splitlines())
    return doctest.OutputChecker().check_output(example.output, printed, doctest.ELLIPSIS)
