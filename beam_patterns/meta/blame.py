"""Naming the part of a job that failed."""

import contextlib
from collections.abc import Iterator

from beam_patterns.errors import PatternError


@contextlib.contextmanager
def blaming(part: str) -> Iterator[None]:
    """Turn any error into one line that starts with `part`, and keep it as the cause."""
    try:
        yield
    except PatternError as error:
        raise PatternError(f"{part}: {error}") from error
    except Exception as error:
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise PatternError(f"{part} raised {cause}") from error
