"""Users' names and values as the names of folders, which stay inside the output and visible."""

import datetime
import decimal
import re
from typing import Any

from beam_patterns._core.values import plain
from beam_patterns.errors import PatternError
from beam_patterns.io.files import HIVE_NULL
from beam_patterns.io.writers.scalars import spelled

_MAX_NAME_BYTES = 255
# Hive's readers take the last two for null.
_UNSAFE_IN_VALUE = re.compile(rf"[^\w.\-]|\.(?=\.*\Z)|\A(?={HIVE_NULL}\Z|(?i:null)\Z).")
_UNSAFE_IN_NAME = re.compile(r"[^\w.\-]|\.\Z|\A[_.]")


def named_folder(name: str) -> str:
    """The folder `NAME/`, for a `Place`.

    >>> named_folder("small"), named_folder("../_up")
    ('small/', '%2E.%2F_up/')
    """
    if not name:
        raise PatternError("a folder's name cannot be empty")
    return _folder(_UNSAFE_IN_NAME.sub(_percent, name), name)


def hive_folder(field: str, value: Any) -> str:
    """The folder `FIELD=VALUE/`. Equal numbers share one, whatever their types.

    >>> [hive_folder("k", value) for value in ("a/b", "..", "", 2.0)]
    ['k=a%2Fb/', 'k=%2E%2E/', 'k=/', 'k=2/']
    """
    text = spelled(field, _canonical(plain(value)), "a folder's name")
    escaped = HIVE_NULL if text is None else _UNSAFE_IN_VALUE.sub(_percent, text)
    return _folder(f"{_UNSAFE_IN_NAME.sub(_percent, field)}={escaped}", field)


def _canonical(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**64:
        return int(value)
    if isinstance(value, decimal.Decimal) and value.is_finite():
        return value.normalize(decimal.Context(prec=decimal.MAX_PREC)) or 0
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return value.astimezone(datetime.UTC)
    return value


def _percent(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0].encode(errors="surrogatepass"))


def _folder(name: str, source: str) -> str:
    if len(name.encode()) > _MAX_NAME_BYTES:
        raise PatternError(
            f"{source!r:.60} gives a folder name of over {_MAX_NAME_BYTES} bytes: {name:.60}..."
        )
    return f"{name}/"
