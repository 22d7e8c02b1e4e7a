"""The distributed grep pattern."""

import functools

from beam_patterns._core.block import Block
from beam_patterns._core.handover import Unpack
from beam_patterns._core.pattern import Records
from beam_patterns._core.phases import MapPattern, MapPhase
from beam_patterns._core.selectors import Choice, Selector, selector
from beam_patterns._core.text import require_regex, text_column
from beam_patterns.errors import PatternError


class Grep(MapPattern):
    """Keeps the records whose text matches a regular expression anywhere.

    Takes strings, or records with a text field, and gives those very records, each with its
    timestamp, window and pane. Null text matches nothing. Nothing is shuffled.

    Args:
        pattern: A regular expression in the syntax of Rust's `regex`, which runs in linear time.
        field: The text. By default it is `line`: a string itself, or a line from `Read`.
        ignore_case: Whether upper and lower case match each other.
        invert: Whether to keep the records that do not match instead.

    >>> show(["ERROR disk full", "ok"], bp.Grep("^error", ignore_case=True))
    'ERROR disk full'

    To turn the parts of a match into fields, use `Parse`.
    """

    def __init__(
        self,
        pattern: str,
        field: Choice = "line",
        *,
        ignore_case: bool = False,
        invert: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(pattern, str):
            raise PatternError(f"pattern takes a regular expression as text, not {pattern!r}")
        require_regex(pattern)
        self._text = selector(field, "field")
        flagged = f"(?i){pattern}" if ignore_case else pattern
        self._keep = functools.partial(_matching, self._text, flagged, invert)

    def phase(self, records: Records) -> MapPhase:
        return MapPhase([self._text], self._keep, Unpack(like=records))


def _matching(text: Selector, pattern: str, invert: bool, block: Block) -> Block:
    matches = text_column(text, block).str.contains(pattern).fill_null(False)
    return block.take(~matches if invert else matches)
