"""The chain folding pattern."""

from beam_patterns._core.handover import Known, Pack, Unpack
from beam_patterns._core.pattern import Pattern, Records
from beam_patterns.errors import PatternError
from beam_patterns.meta.steps import Step, fold, links, numbered_steps


class FoldChain(Pattern):
    """Runs map, filter and select steps as one stage.

    Takes any records. Gives those of the last step, each with the timestamp, window and pane of its
    source.

    Nothing is shuffled. Records are packed into blocks once, and columns stay columns until a
    function needs objects. Each step has a number and a name, which starts its errors, and under
    which the counter group `Steps` has its records in and out.

    Args:
        *steps: Each a `Filter`, `Grep` or `Select`, or a function of a record, which returns one
            record or yields any number of them.
        **named: Further steps, under these names.

    >>> def words(line):
    ...     for word in line.split():
    ...         yield {"word": word, "letters": len(word)}
    >>> chain = bp.FoldChain(bp.Grep("^[^#]"), words, long=bp.Filter("letters > 2"))
    >>> show(["to be or not", "# a note"], chain)
    {'word': 'not', 'letters': 3}

    Patterns that follow each other directly pass blocks on anyway, so fold where functions stand
    between them. To share a shuffle, use `MergeJobs`.
    """

    def __init__(self, *steps: Step, **named: Step) -> None:
        super().__init__()
        given = [*((None, step) for step in steps), *named.items()]
        if not given:
            raise PatternError('FoldChain needs a step, such as bp.Filter("total > 100")')
        self.links = [link for name, step in given for link in links(step, name)]
        self._steps = numbered_steps(self.links)

    def expand(self, records: Records) -> Records:
        blocks, results = fold(self._steps, records | Pack(timestamps=True), records)
        return blocks | Unpack(like=results, known=Known.of(results))
