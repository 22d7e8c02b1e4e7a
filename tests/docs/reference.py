"""Prints docs/reference.md, from the docstrings of the public names."""

import enum
import inspect
import re
import textwrap

import beam_patterns as bp

_TOP = """\
# API reference

`make reference` writes this page from the docstrings, which `help(bp.Join)` also shows. The
[index](index.md) helps to choose a transform, and says where the examples' `show` comes from.
"""
# Only the library itself calls these.
_INTERNAL = {"agg.Aggregate", "VertexProgram.identity", "VertexProgram.messages"}
_INTERNAL_CONSTRUCTORS = {"bp.Counters", "bp.gen.Field"}


def public_names():
    """Everything that `bp` offers, by its name after `bp.`."""
    found = {name: getattr(bp, name) for name in bp.__all__}
    modules = {name: found.pop(name) for name in bp.__all__ if inspect.ismodule(found[name])}
    for prefix, module in modules.items():
        found |= {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    return found


def reference():
    # The rest are annotated types, which the page on serialization lists.
    documented = {
        name: thing
        for name, thing in public_names().items()
        if (inspect.isclass(thing) or inspect.isfunction(thing)) and name not in _INTERNAL
    }
    links = ", ".join(f"[{name}](#{name.lower().replace('.', '')})" for name in documented)
    entries = [_entry(f"## {name}", f"bp.{name}", thing) for name, thing in documented.items()]
    return "\n".join([_TOP, textwrap.fill(links, 100) + "\n", *entries])


def _entry(heading, name, thing):
    assert thing.__doc__, f"{name} has no docstring"
    parts = [heading, *_usage(name, thing)]
    parts += map(_paragraph, inspect.cleandoc(thing.__doc__).split("\n\n"))
    for attribute, member in vars(thing).items() if inspect.isclass(thing) else ():
        is_method = isinstance(member, property | classmethod) or inspect.isfunction(member)
        title = f"{thing.__name__}.{attribute}"
        if is_method and member.__doc__ and attribute[0] != "_" and title not in _INTERNAL:
            parts.append(_entry(f"### {title}", title, getattr(thing, attribute)).rstrip())
    return "\n\n".join(parts) + "\n"


def _usage(name, thing):
    if isinstance(thing, enum.EnumType):
        return [f"Counters: {_listed(thing.__members__)}."] if len(thing) else []
    if inspect.isclass(thing):
        if issubclass(thing, Exception) or name in _INTERNAL_CONSTRUCTORS:
            return []
        if issubclass(thing, tuple):
            return [f"Fields: {_listed(thing._fields)}."]
        thing = thing.__init__
    if not (inspect.isfunction(thing) or inspect.ismethod(thing)):
        return []
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(thing).parameters.values()
        if each.name != "self"
    ]
    call = re.sub("<.*?>+", "...", f"{name}{inspect.Signature(parameters)}")  # as in <function f>
    return [f"```text\n{textwrap.fill(call, 96, subsequent_indent='    ')}\n```"]


def _listed(names):
    return ", ".join(f"`{name}`" for name in names)


def _paragraph(text):
    title, _, body = text.partition("\n")
    if title == "Example:":
        text = body
    elif title == "Returns:":
        text = f"{title} {body.strip()}"
    elif title in ("Args:", "Attributes:", "Raises:"):
        return re.sub(r"(?m)^(\S+):", r"- `\1`:", textwrap.dedent(body)).replace("\n    ", "\n  ")
    text = textwrap.dedent(text)
    return f"```pycon\n{text}\n```" if text.startswith(">>>") else text


if __name__ == "__main__":
    print(reference(), end="")
