"""The commands as one Dataflow Flex Template, whose parameters are single, named strings.

Run as a module, this prints the template's metadata.
"""

import collections
import contextlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from beam_patterns.errors import PatternError, unknown_name
from beam_patterns.io.database.address import without_passwords
from beam_patterns.pipelines import cli
from beam_patterns.pipelines.command import Command, Option
from beam_patterns.pipelines.failures import explain
from beam_patterns.pipelines.options import options_of
from beam_patterns.pipelines.parsing import PROGRAM, parse
from beam_patterns.pipelines.runners import beam_flags

_NEED_A_DRIVER = ("counters", "per_step", "quiet")


def launch(flags: Sequence[str]) -> int:
    """Build the job that Dataflow's launcher asks for, and return an exit status."""
    try:
        words = command_line(flags)
    except PatternError as error:
        print(f"{PROGRAM}: error: {without_passwords(explain(error), flags)}", file=sys.stderr)
        return 2
    return cli.main(words)


def command_line(flags: Sequence[str]) -> list[str]:
    """The command line that the launcher's `--name=value` flags stand for.

    >>> command_line(["--command=summarize", "--inputs=gs://b/in", '--agg=["count", "max:x"]'])
    ['summarize', '--agg=count', '--agg=max:x', '--', 'gs://b/in']
    """
    given = [flag.removeprefix("--").partition("=") for flag in flags]
    values = {name: value for name, _, value in given}
    commands = {command.name: command for command in cli.commands()}
    if (wanted := values.get("command", "")) not in commands:
        raise unknown_name("command", wanted, list(commands))
    command = commands[wanted]
    own = _options(command)
    switches = _switches(commands.values(), own)

    words = command.name.split()
    for flag, (name, equals, value) in zip(flags, given, strict=True):
        if name in switches:
            words += [switches[name]] * (not equals or _is_true(name, value))
        elif name not in own:
            words += [flag] * (name != "command")
        elif own[name] not in command.arguments:
            words += [f"{own[name].name}={each}" for each in _items(own[name], value)]
    if missing := [each.key for each in command.arguments if each.key not in values]:
        raise PatternError(f"{command.name} needs the parameter {missing[0]}")
    arguments = [word for each in command.arguments for word in _items(each, values[each.key])]
    return [*words, "--", *arguments] if arguments else words


def parameters(words: Sequence[str]) -> dict[str, str]:
    """The parameters that stand for a command line, which is checked as far as it can be here.

    >>> parameters(["join", "gs://b/l", "gs://b/r", "--on", "id", "-o", "gs://b/out/"])["right"]
    'gs://b/r'
    """
    parse(words, cli.commands())
    command, args, flags = parse(words, cli.commands(), as_typed=True)
    found = {"command": command.name}
    for name, option in _options(command).items():
        value = vars(args)[name]
        if value not in (None, False, [], option.default):
            is_plain = option.repeatable and len(value) == 1 and not _is_list(value[0])
            value = value[0] if is_plain else value
            found[name] = value if isinstance(value, str) else json.dumps(value)
    for name, equals, value in (flag[2:].partition("=") for flag in flags):
        if name in found:
            raise PatternError(f"a template takes --{name} only once")
        found[name] = value if equals else "true"
    return found


def metadata(commands: Sequence[Command]) -> str:
    """A `TemplateMetadata` as JSON, with a line for each parameter."""
    commands = [command for command in commands if not command.drives]
    uses: dict[str, dict[str, Option]] = collections.defaultdict(dict)
    for command in commands:
        for name, option in _options(command).items():
            if name not in _NEED_A_DRIVER:
                uses[name][command.name] = option
    choice = {
        "name": "command",
        "label": "Command",
        "helpText": "What to run. Each other parameter says which commands take it.",
        "paramType": "ENUM",
        "enumOptions": [{"value": command.name} for command in commands],
    }
    described = [choice, *(_describe(name, each, len(commands)) for name, each in uses.items())]
    lines = ",\n".join(f"    {json.dumps(each)}" for each in described)
    return (
        f'{{\n  "name": "{PROGRAM}",\n  "description": "MapReduce patterns on files in gs://",\n'
        f'  "parameters": [\n{lines}\n  ]\n}}'
    )


def _describe(name: str, uses: Mapping[str, Option], commands: int) -> dict[str, Any]:
    takers = collections.defaultdict(list)
    for command, option in uses.items():
        takers[" ".join(_help(option))].append(command)
    sentences = [
        f"{'Most commands' if len(names) > commands / 2 else ', '.join(names)}: {help}."
        for help, names in takers.items()
    ]
    is_switch = all(option.metavar is None for option in uses.values())
    return {
        "name": name,
        "label": name.replace("_", " ").capitalize(),
        "helpText": " ".join(sentences),
        "isOptional": True,
        "paramType": "BOOLEAN" if is_switch else "TEXT",
    }


def _help(option: Option) -> Iterator[str]:
    yield from option.help.replace("local or ", "on ").removesuffix("; else stdout").split()
    if option.choices:
        yield f"({', '.join(option.choices)})"
    if option.default is not None:
        yield f"(default: {option.default})"
    if option.repeatable:
        yield "(one, or a JSON list)"


def _options(command: Command) -> dict[str, Option]:
    return {option.key: option for group in options_of(command).values() for option in group}


def _switches(commands: Iterable[Command], own: Mapping[str, Option]) -> dict[str, str]:
    """The flag of each switch. A form may send `false` for those of other commands too."""
    beams = [Option(flag, None, "") for flag, nargs in beam_flags().items() if nargs == 0]
    known = {option.key: option for option in beams}
    for command in commands:
        known |= {name: each for name, each in _options(command).items() if each.metavar is None}
    return {name: each.name for name, each in {**known, **own}.items() if each.metavar is None}


def _is_true(name: str, value: str) -> bool:
    if value.lower() not in ("true", "false"):
        raise PatternError(f"{name} takes true or false; got {value!r}")
    return value.lower() == "true"


def _is_list(value: str) -> bool:
    return value.lstrip().startswith("[")


def _items(option: Option, value: str) -> list[str]:
    if not (option.repeatable and _is_list(value)):
        return [value]
    with contextlib.suppress(ValueError):
        items: list[str] = json.loads(value)
        if all(isinstance(item, str) for item in items):
            return items
    raise PatternError(f'{option.key} takes one value or a list like ["a", "b"]; got {value!r}')


if __name__ == "__main__":
    print(metadata(cli.commands()))
