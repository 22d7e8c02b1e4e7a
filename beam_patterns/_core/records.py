"""The fields of a user's record, whatever its kind."""

import copyreg
import dataclasses
import functools
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam

ABSENT: Any = object()
_PICKLING = ("__reduce__", "__reduce_ex__", "__getstate__", "__setstate__")


def declared_fields(kind: Any) -> tuple[str, ...] | None:
    """The field names of a NamedTuple or dataclass type, and None for anything else."""
    if not isinstance(kind, type):
        return None
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return getattr(kind, "_fields", None) if issubclass(kind, tuple) else None


@dataclasses.dataclass(frozen=True)
class _Restore:
    """Makes an instance as unpickling does, without running its constructor again."""

    kind: type

    def __call__(self, /, **fields: Any) -> Any:
        record: Any = object.__new__(self.kind)
        object.__setattr__(record, "__dict__", fields)
        return record


def rebuilder(records: Sequence[Any]) -> Callable[..., Any] | None:
    """What makes records of one class again from their fields, if those are all that they hold."""
    kind = type(records[0])
    names = declared_fields(kind)
    # A class may say how it travels.
    has_own_way = kind in dict(beam.coders.registry.get_custom_type_coder_tuples()) and (
        not isinstance(beam.coders.registry.get_coder(kind), beam.coders.RowCoder)
    )
    if not names or has_own_way or kind in copyreg.dispatch_table or issubclass(kind, Mapping):
        return None
    if any(getattr(kind, hook, None) is not getattr(object, hook, None) for hook in _PICKLING):
        return None
    if kind.__bases__ == (tuple,) and "_make" in vars(kind):
        return kind
    if any("__new__" in vars(base) for base in kind.__mro__[:-1]):
        return None
    has_slots = any(getattr(base, "__slots__", ()) for base in kind.__mro__)
    return None if has_slots or set(map(tuple, map(vars, records))) != {names} else _Restore(kind)


def has_named_fields(kind: type) -> bool:
    return issubclass(kind, Mapping | beam.Row) or declared_fields(kind) is not None


@functools.lru_cache(maxsize=256)
def _fields_reader(kind: type) -> Callable[[Any], Mapping[Any, Any]]:
    if issubclass(kind, Mapping):
        return lambda record: record
    if issubclass(kind, beam.Row):
        return vars
    if names := declared_fields(kind):
        return lambda record: {name: getattr(record, name) for name in names}
    if issubclass(kind, tuple | list):
        return lambda record: {f"field_{index}": value for index, value in enumerate(record)}
    name = "line" if issubclass(kind, str) else "value"
    return lambda record: {name: record}


def fields_of(record: Any) -> Mapping[Any, Any]:
    """A record's fields by name. A tuple has `field_0`..., text `line`, and the rest `value`."""
    kind: type = type(record)
    return _fields_reader(kind)(record)


def look_up(record: Any, name: str, default: Any = None) -> Any:
    """The field `name`, or else the nested field that its dots lead to."""
    fields = fields_of(record)
    if name in fields:
        return fields[name]
    for outer, inner in nestings(name):
        if outer in fields:
            return None if fields[outer] is None else look_up(fields[outer], inner, default)
    return default


def nestings(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a dotted name as a field within a field."""
    return ((name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == ".")


def field_values(records: Sequence[Any], kinds: set[type], name: str) -> list[Any]:
    """One field of every record, with None where it is absent. `kinds` are the records' types."""
    if kinds == {str} and name == "line":
        return list(records)
    try:
        if kinds == {dict}:
            return list(map(operator.itemgetter(name), records))
        if all(kind is beam.Row or name in (declared_fields(kind) or ()) for kind in kinds):
            return list(map(operator.attrgetter(name), records))
    except (KeyError, AttributeError):
        pass
    return [look_up(record, name) for record in records]


def dict_builder(names: Sequence[str]) -> Callable[..., dict[str, Any]]:
    """A function from one value per name to a dict, three times as fast as `dict(zip(...))`."""
    return _dict_display(len(names))(*names)


@functools.lru_cache(maxsize=256)
def _dict_display(width: int) -> Callable[..., Callable[..., dict[str, Any]]]:
    # Only positions go into this source; the field names arrive as arguments.
    keys, values = (", ".join(f"{side}{index}" for index in range(width)) for side in "kv")
    items = ", ".join(f"k{index}: v{index}" for index in range(width))
    return eval(f"lambda {keys}: lambda {values}: {{{items}}}")  # type: ignore[no-any-return]


def mean_size(records: Sequence[Any], samples: int = 8, depth: int = 4) -> float:
    """The bytes of memory that one of the records takes, judged from a few."""
    sample = records[:: max(1, len(records) // samples)]
    return sum(_size(record, depth) for record in sample) / max(1, len(sample))


def _size(value: Any, depth: int) -> float:
    if isinstance(value, str | bytes | int | float) or not depth:
        return sys.getsizeof(value)
    if isinstance(value, tuple | list):
        parts = value
    elif isinstance(value, set | frozenset):
        parts = list(value)
    elif has_named_fields(type(value)):
        parts = list(fields_of(value).values())
    else:
        parts = list(getattr(value, "__dict__", {}).values())
    return sys.getsizeof(value) + len(parts) * mean_size(parts, 16, depth - 1)
