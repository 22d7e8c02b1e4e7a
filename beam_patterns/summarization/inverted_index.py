"""The inverted index pattern."""

import dataclasses

import numpy as np
import polars as pl

from beam_patterns._core.block import Block, Columns
from beam_patterns._core.comparison import Indices, Sortable, sorting
from beam_patterns._core.equality import comparable
from beam_patterns._core.exchange import ExchangeByKey
from beam_patterns._core.handover import Known, Unpack
from beam_patterns._core.key import Key
from beam_patterns._core.lists import cut_into_lists, items_of
from beam_patterns._core.pattern import MapBlocks, Records
from beam_patterns._core.phases import KeyedPattern, KeyedPhases
from beam_patterns._core.selectors import Choice, selector
from beam_patterns._core.spill import Run
from beam_patterns._core.text import require_regex
from beam_patterns.counters import TaskCounters
from beam_patterns.summarization.word_count import WORD, Words


class InvertedIndex(KeyedPattern):
    """Lists, for each word, the documents in which it stands.

    Takes records with an id and a text; several may share an id. Gives dicts of `term` and `ids`,
    which are sorted and unique, with a null id last.

    The one shuffle moves about one id for each word of each document. A worker holds all the ids of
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
        words = Words(selector(text, "text"), document, pattern, lowercase)
        self._indexer = _Indexer(words, frequencies)
        self._fields = ["term", "ids", "frequencies"] if frequencies else ["term", "ids"]
        self._output_type = output_type
        self._buckets = buckets

    def phases(self, records: Records) -> KeyedPhases:
        indexer, size = self._indexer, Known.of(records).size
        # An id for each word takes more room than the text.
        size = size and 2 * size
        return KeyedPhases(
            indexer.words.reads,
            lambda blocks: blocks | "Find words" >> MapBlocks(indexer.index),
            ExchangeByKey(Key.of_fields(["term"]), indexer.merge, buckets=self._buckets, size=size),
            Unpack(output_type=self._output_type, known=Known(size, self._fields, columnar=True)),
        )


@dataclasses.dataclass(frozen=True)
class _Indexer:
    """Indexes each block alone, so that a term crosses the shuffle once with a list of ids."""

    words: Words
    frequencies: bool

    def index(self, block: Block) -> Block:
        """A term may stand in several records, and an id in several of its lists."""
        ids, texts = self.words.project(block).frame()
        # The records of a document get one number and lie together, so its repeats will too.
        same = comparable(ids.to_frame())[0].to_series()
        order = sorting([Sortable.of(same, descending=False)])
        documents = same.gather(order).rle_id()
        terms, lists = self._listed(pl.LazyFrame({"term": texts.gather(order), "in": documents}))
        found, offsets = items_of(lists)
        firsts = _firsts(found, offsets)
        TaskCounters.RECORDS_COMBINED.inc(len(found) - len(firsts))
        ids = ids.gather(order.filter(documents.diff().fill_null(1) > 0))
        columns = {"ids": ids.gather(found.gather(firsts))}
        if self.frequencies:
            columns["frequencies"] = pl.Series(np.diff(firsts, append=len(found)))
        return _in_lists(terms, columns, firsts.searchsorted(offsets))

    def _listed(self, texts: pl.LazyFrame) -> pl.DataFrame:
        """Each word, with the document of each of its occurrences."""
        term, words = pl.col("term"), self.words
        pieces = term.str.split(" ") if words.lie_between_spaces else words.found_in(term)
        listed = texts.with_columns(pieces).explode("term").group_by(term).agg("in")
        if words.lie_between_spaces:
            listed = listed.with_columns(words.found_in(term)).explode("term")
        return listed.collect(engine="streaming").filter(term != "")

    def merge(self, run: Run) -> list[Block]:
        parts = Block.concat(list(run)).frame()
        terms = parts["term"].unique()
        ids, offsets = items_of(parts["ids"])
        # Numbers for the terms sort faster than the terms.
        numbers = parts["term"].cast(pl.Enum(terms)).to_physical().to_numpy()
        numbers = np.repeat(numbers, np.diff(offsets))
        by = [Sortable(pl.Series(numbers)), Sortable.of(ids.alias("id"), descending=False)]
        same = comparable(ids.to_frame())[0].to_series()
        # Objects may tie in the order and yet differ, as a tuple and a list do.
        order = sorting([*by, Sortable(same)] if ids.dtype == pl.Object else by)
        offsets = np.append(0, np.bincount(numbers).cumsum())
        firsts = _firsts(same.gather(order), offsets)
        columns = {"ids": ids.gather(order.gather(firsts))}
        if self.frequencies:
            counts = items_of(parts["frequencies"])[0].gather(order).to_numpy()
            columns["frequencies"] = pl.Series(np.add.reduceat(counts, firsts))
        return [_in_lists(terms, columns, firsts.searchsorted(offsets))]


def _firsts(items: pl.Series, offsets: Indices) -> Indices:
    """Where a list, or a run of equal items within one, begins."""
    begins = np.ones(len(items), bool)
    begins[1:] = items[1:].ne_missing(items[:-1]).to_numpy()
    begins[offsets[:-1]] = True
    return np.flatnonzero(begins)


def _in_lists(terms: pl.Series, columns: dict[str, pl.Series], offsets: Indices) -> Block:
    lists = {name: cut_into_lists(items, offsets) for name, items in columns.items()}
    return Columns(pl.DataFrame({"term": terms, **lists}))
