"""A digest of a user's code and parameters, which tells whether saved work came from them."""

import contextlib
import dis
import functools
import hashlib
import importlib.util
import io
import pickle
import re
import sys
import types
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

_FUNCTION_HOLDERS = (staticmethod, classmethod, type(functools.cache(id)))
_ADDED_TO_A_CLASS = re.compile(r"_.*_|_(abc|beam)_.*")


def signature(value: Any) -> str:
    """Equal in every run of one program, and different once its code or its values differ.

    Installed packages count by name alone. A value that cannot be pickled never matches.
    """
    buffer = io.BytesIO()
    try:
        _Describer(buffer).dump(value)
    except Exception:  # pickling runs the value's own code, which may raise anything
        return uuid.uuid4().hex
    return hashlib.sha256(buffer.getvalue()).hexdigest()


class _Describer(pickle.Pickler):
    """Pickle names a function, and so misses an edit. This takes in what the function uses."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=5)
        self.fast = True  # or else equal values would differ by which objects they share
        self._seen: dict[Any, int] = {}

    def reducer_override(self, value: Any) -> Any:
        if value is _described:
            return NotImplemented
        parts = self._parts(value)
        return NotImplemented if parts is None else (_described, parts)

    def persistent_id(self, value: Any) -> Any:
        # The order of a set differs from one process to the next.
        return sorted(map(signature, value)) if type(value) in (set, frozenset) else None

    def _parts(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, types.ModuleType):
            return (value.__name__,)
        if isinstance(value, types.CodeType):
            return value.co_code, value.co_consts, value.co_names, value.co_varnames
        if isinstance(value, pl.Expr):
            return (value.meta.serialize(),)
        if isinstance(value, _FUNCTION_HOLDERS):
            return (value.__wrapped__,)
        if isinstance(value, property):
            return (value.fget,)
        if not isinstance(value, types.FunctionType | type):
            return None
        name = f"{value.__module__}.{value.__qualname__}"
        if value in self._seen or (_is_installed(value.__module__) and "<" not in name):
            return name, self._seen.get(value)
        self._seen[value] = len(self._seen)
        if isinstance(value, type):
            return name, value.__bases__, _members(value)
        used = list(_closed_over(value))
        if not _is_installed(value.__module__):
            used = [vars(value), *_named_by(value, used)]
        return value.__code__, value.__defaults__, value.__kwdefaults__, used


def _described(*parts: Any) -> None:
    """Stands in a pickle for the function that would rebuild a value."""


def _is_installed(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package in sys.stdlib_module_names or package == "beam_patterns":
        return True
    if package in sys.modules:
        path = getattr(sys.modules[package], "__file__", None)
    else:
        path = getattr(package and importlib.util.find_spec(package), "origin", None)
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path or "").parts)


def _members(kind: type) -> list[tuple[str, Any]]:
    """A class's code and constants, without what Python and its libraries add to it."""
    code = (types.FunctionType, property, *_FUNCTION_HOLDERS)
    return [
        (name, member)
        for name, member in vars(kind).items()
        if isinstance(member, code) or not _ADDED_TO_A_CLASS.fullmatch(name)
    ]


def _closed_over(function: types.FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # a variable that has no value yet
            yield cell.cell_contents


def _named_by(function: types.FunctionType, closed_over: list[Any]) -> list[Any]:
    """What a function closes over, the globals that it names, and what it names in modules."""
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, types.CodeType)]
    names = sorted({name for code in codes for name in code.co_names})
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    found += closed_over
    found += [module for code in codes for module in _imported(code, function.__globals__)]
    searched = set()
    for each in found:  # as in `project.settings.LIMIT`
        is_users = isinstance(each, types.ModuleType) and not _is_installed(each.__name__)
        if is_users and each not in searched:
            searched.add(each)
            found += [vars(each)[name] for name in names if name in vars(each)]
    return found


def _imported(code: types.CodeType, scope: dict[str, Any]) -> Iterator[types.ModuleType]:
    """The user's modules that this code imports as it runs."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME" and (level.argval or not _is_installed(step.argval)):
            with contextlib.suppress(ImportError):  # only the workers may have it
                yield __import__(step.argval, scope, None, names.argval or (), level.argval)
