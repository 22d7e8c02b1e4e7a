"""The numerical summarization pattern."""

from beam_patterns._core.handover import Known
from beam_patterns._core.key import Key
from beam_patterns._core.pattern import Records
from beam_patterns._core.phases import KeyedPattern, KeyedPhases
from beam_patterns._core.selectors import Choices
from beam_patterns.errors import PatternError
from beam_patterns.summarization.agg import Aggregate
from beam_patterns.summarization.combining import Summarization, Summarizer


class Summarize(KeyedPattern):
    """Groups records by a key and computes aggregates of each group, all in one pass.

    Takes any records. Gives one dict for each key in each window: the key's fields, then the
    aggregates. Null keys form one group.

    Records are combined before the one shuffle, so it moves about one row for each key from each
    worker, and a hot key costs nothing.

    Args:
        by: The key: a field, a position, an expression, a function, or a list of those. Without
            one, all records are one group.
        output_type: A NamedTuple or dataclass to give in place of dicts.
        buckets: The number of buckets to shuffle into; by default it follows the data.
        **aggregates: The result's fields, each an aggregate from `bp.agg`.

    >>> sales = [{"city": "Oslo", "total": 5}, {"city": "Oslo", "total": 8}, {"city": "Rome"}]
    >>> show(sales, bp.Summarize(by="city", orders=bp.agg.count(), mean=bp.agg.mean("total")))
    {'city': 'Oslo', 'orders': 2, 'mean': 6.5}
    {'city': 'Rome', 'orders': 1, 'mean': None}

    To count a few values without a shuffle, use `CountWithCounters`.
    """

    def __init__(
        self,
        by: Choices | None = None,
        *,
        output_type: type | None = None,
        buckets: int | None = None,
        **aggregates: Aggregate,
    ) -> None:
        super().__init__()
        if not aggregates:
            raise PatternError("Summarize needs an aggregate, such as n=bp.agg.count()")
        for name, aggregate in aggregates.items():
            if not isinstance(aggregate, Aggregate):
                raise PatternError(
                    f"{name} takes an aggregate such as bp.agg.sum('total'), not {aggregate!r}"
                )
        self._summarizer = Summarizer(Key.chosen(by, "by"), aggregates)
        self._output_type = output_type
        self._buckets = buckets

    def phases(self, records: Records) -> KeyedPhases:
        steps = Summarization(self._summarizer, self._buckets, Known.of(records).size)
        return KeyedPhases(
            self._summarizer.reads,
            steps.states,
            steps.exchange(),
            steps.unpack(self._output_type),
            self._summarizer.staged_fields,
        )
