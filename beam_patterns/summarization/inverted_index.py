"""The inverted index pattern."""

import functools

import polars as pl

from beam_patterns._core.block import Block, Columns, take
from beam_patterns._core.comparison import Sortable, sorting
from beam_patterns._core.exchange import ExchangeByKey
from beam_patterns._core.grouping import NativeFold, fold_groups
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.key import Key
from beam_patterns._core.lists import cut_into_lists
from beam_patterns._core.pattern import MapBlocks, Records
from beam_patterns._core.phases import KeyedPattern, KeyedPhases
from beam_patterns._core.selectors import Choice, selector
from beam_patterns._core.spill import Run
from beam_patterns._core.text import require_regex
from beam_patterns.summarization.word_count import WORD, Words


class InvertedIndex(KeyedPattern):
    """Lists, for each word, the documents in which it stands.

    Takes records with an id and a text; several may share an id. Gives dicts of `term` and `ids`,
    which are sorted and unique, with a null id last.

    The one shuffle moves about a row for each word of each document. A worker holds all the ids of
    a term, since they are one record.

    Args:
        id: The document's id: a field, a position, an expression or a function.
        text: The text, chosen likewise.
        frequencies: Whether to add `frequencies`: how often the term stands in each of `ids`.
        pattern: A regular expression for a word, in the syntax of Rust's `regex`.
        lowercase: Whether to put the text in lower case first.
        output_type: A NamedTuple or dataclass to give in place of dicts.
        buckets: The number of buckets to shuffle into; by default it follows the data.

    >>> show([(2, "to be"), (1, "be be")], bp.InvertedIndex(0, 1, frequencies=True))
    {'term': 'be', 'ids': [1, 2], 'frequencies': [2, 1]}
    {'term': 'to', 'ids': [2], 'frequencies': [1]}

    For a record of each word in each document, use `WordCount(per=...)`.
    """

    def __init__(
        self,
        id: Choice,
        text: Choice,
        *,
        frequencies: bool = False,
        pattern: str = WORD,
        lowercase: bool = False,
        output_type: type | None = None,
        buckets: int | None = None,
    ) -> None:
        super().__init__()
        require_regex(pattern)
        document = Key([selector(id, "id")], ["id"])
        self._words = Words(selector(text, "text"), document, pattern, lowercase)
        self._fields = ["term", "ids", "frequencies"] if frequencies else ["term", "ids"]
        self._output_type = output_type
        self._buckets = buckets

    def phases(self, records: Records) -> KeyedPhases:
        words, size = self._words, Known.of(records).size
        # A row for each word takes several times the room of the text.
        size = size and 4 * size
        index = functools.partial(_index, self._fields)
        return KeyedPhases(
            words.reads,
            lambda blocks: blocks | "Find words" >> MapBlocks(words.count),
            ExchangeByKey(Key.of_fields(["word"]), index, buckets=self._buckets, size=size),
            Unpack(output_type=self._output_type, known=Known(size, self._fields, columnar=True)),
        )


def _index(fields: list[str], run: Run) -> list[Block]:
    found = Block.concat(list(run)).frame()
    pairs, (counts,) = fold_groups(found["word", "id"], [NativeFold(found["count"], pl.Expr.sum)])
    # Numbers for the words sort faster than the words.
    terms = pairs["word"].unique()
    numbers = pairs["word"].cast(pl.Enum(terms)).to_physical()
    order = sorting([Sortable(numbers), Sortable.of(pairs["id"], descending=False)])
    numbers = numbers.gather(order)
    postings = take(pl.DataFrame([pairs["id"], counts][: len(fields) - 1]), order)
    lists = [cut_into_lists(column, numbers, len(terms)) for column in postings]
    return [Columns(pl.DataFrame(dict(zip(fields, [terms, *lists], strict=True))))]
