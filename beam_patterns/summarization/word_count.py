"""The word count pattern."""

import dataclasses

import polars as pl

from beam_patterns._core.batching import Batch
from beam_patterns._core.block import Block, Columns
from beam_patterns._core.handover import Known
from beam_patterns._core.key import Key
from beam_patterns._core.pattern import Blocks, MapBlocks, Records
from beam_patterns._core.phases import KeyedPattern, KeyedPhases
from beam_patterns._core.selectors import Choice, Choices, Selector, require_distinct, selector
from beam_patterns._core.text import require_regex, text_column
from beam_patterns.counters import TaskCounters
from beam_patterns.summarization import agg
from beam_patterns.summarization.combining import Summarization, Summarizer
from beam_patterns.summarization.runs import count_runs

WORD = r"[\w']+"


class WordCount(KeyedPattern):
    """Counts the words of a text.

    Takes strings, or records with a text field. Gives dicts of `word` and `count`, after the
    fields of `per`.

    Words are counted in each block and combined again before the one shuffle, so it moves about
    one row for each word from each worker.

    Args:
        field: The text. By default it is `line`: a string itself, or a line from `Read`.
        per: A key, such as a document's id, within which to count.
        pattern: A regular expression for a word, in the syntax of Rust's `regex`.
        lowercase: Whether to put the text in lower case first.
        output_type: A NamedTuple or dataclass to give in place of dicts.
        buckets: The number of buckets to shuffle into; by default it follows the data.

    >>> show(["to be or", "not To be"], bp.WordCount(lowercase=True))
    {'word': 'be', 'count': 2}
    {'word': 'not', 'count': 1}
    {'word': 'or', 'count': 1}
    {'word': 'to', 'count': 2}

    To find the documents in which each word stands, use `InvertedIndex`.
    """

    def __init__(
        self,
        field: Choice = "line",
        *,
        per: Choices | None = None,
        pattern: str = WORD,
        lowercase: bool = False,
        output_type: type | None = None,
        buckets: int | None = None,
    ) -> None:
        super().__init__()
        require_regex(pattern)
        self._words = Words(selector(field, "field"), Key.chosen(per, "per"), pattern, lowercase)
        self._output_type = output_type
        self._buckets = buckets

    def phases(self, records: Records) -> KeyedPhases:
        words = self._words
        total = Summarizer(Key.of_fields([*words.per.names, "word"]), {"count": agg.sum("count")})
        steps = Summarization(total, self._buckets, Known.of(records).size)

        def count(blocks: Blocks) -> Blocks:
            texts = blocks | "Take text" >> MapBlocks(words.project) | "Batch text" >> Batch()
            return steps.states(texts | "Count in blocks" >> MapBlocks(words.tally))

        return KeyedPhases(words.reads, count, steps.exchange(), steps.unpack(self._output_type))


@dataclasses.dataclass(frozen=True)
class Words:
    """How to find the words of a record, and the key within which they are counted."""

    text: Selector
    per: Key
    pattern: str
    lowercase: bool

    def __post_init__(self) -> None:
        require_distinct([*self.per.names, "word", "count"])

    @property
    def reads(self) -> list[Selector]:
        return [self.text, *self.per.parts]

    @property
    def lie_between_spaces(self) -> bool:
        """If so, the slow regular expression need only see each distinct run between spaces."""
        return self.pattern == WORD

    def found_in(self, text: pl.Expr) -> pl.Expr:
        return (text.str.to_lowercase() if self.lowercase else text).str.extract_all(self.pattern)

    def project(self, block: Block) -> Block:
        """The key's fields, and the text as `word`."""
        return Columns(self.per.columns(block).with_columns(word=text_column(self.text, block)))

    def tally(self, projected: Block) -> Block:
        """Dicts of the key's fields, `word` and `count`. A word may stand in several of them."""
        table, word = projected.frame(), pl.col("word")
        if self.lie_between_spaces:
            table = _runs_between_spaces(table)
        else:
            table = table.with_columns(count=pl.lit(1, pl.Int64))
        counts = table.with_columns(self.found_in(word)).explode("word").filter(word != "")
        TaskCounters.RECORDS_COMBINED.inc(int(counts["count"].sum()) - counts.height)
        return Columns(counts)


def _runs_between_spaces(table: pl.DataFrame) -> pl.DataFrame:
    if table.width == 1:
        return count_runs(table["word"])
    runs = table.lazy().with_columns(pl.col("word").str.split(" ")).explode("word")
    if pl.Object in table.dtypes:
        # Only `fold_groups` knows when such keys are equal, and it will meet them all later.
        return runs.with_columns(count=pl.lit(1, pl.Int64)).collect(engine="in-memory")
    return runs.group_by(pl.all()).agg(count=pl.len().cast(pl.Int64)).collect(engine="streaming")
