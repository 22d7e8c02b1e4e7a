"""The distributed task execution pattern."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import apache_beam as beam

from beam_patterns._core.block import Objects
from beam_patterns._core.fingerprint import fingerprints
from beam_patterns._core.pattern import Pattern, Records
from beam_patterns._core.windows import is_global, require_plain_windows
from beam_patterns.counters import counter
from beam_patterns.errors import PatternError
from beam_patterns.meta.blame import blaming

Combine = beam.CombineFn | Callable[[list[Any]], Any]


class RunTasks(Pattern):
    """Spreads tasks over the workers, runs each, and combines their results.

    Takes a PCollection of task specifications, or the pipeline itself if `tasks` is given. Gives
    each task's result, or with `combine` one value for each window.

    The tasks are shuffled first, or a runner would leave them all to the worker that made them. A
    task may run again after a failure, and one that raises is named in the error. To combine them,
    one worker holds all results, in an order that is the same on every run: that of `tasks`, or
    else of a hash of the results. So even a sum of floats repeats exactly.

    Args:
        run: A function of one specification.
        tasks: The specifications, which may be any values that Beam can encode.
        combine: A function of the list of results, or a `beam.CombineFn`.

    >>> show([1, 2, 3], bp.RunTasks(lambda n: n**2, combine=sum))
    14

    For many quick calls, one for each record of a data set, use `FoldChain` or `beam.Map`.
    """

    def __init__(
        self,
        run: Callable[[Any], Any],
        tasks: Iterable[Any] | None = None,
        *,
        combine: Combine | None = None,
    ) -> None:
        super().__init__()
        if not callable(run):
            raise PatternError(f"run takes a function of one task, not {run!r:.100}")
        # Text and dicts would be taken apart, and a set has another order in every process.
        if isinstance(tasks, str | bytes | Mapping | set | frozenset) or not isinstance(
            tasks, Iterable | None
        ):
            raise PatternError(f"tasks takes a list of specifications, not {tasks!r:.100}")
        is_class = isinstance(combine, type) and issubclass(combine, beam.CombineFn)
        if is_class or not (isinstance(combine, beam.CombineFn | None) or callable(combine)):
            raise PatternError(
                f"combine takes a function or an instance of beam.CombineFn, not {combine!r:.100}"
            )
        self._run = run
        self._tasks = None if tasks is None else list(tasks)
        self._combine = combine

    def expand(self, source: Records) -> Records:
        if isinstance(source, beam.PCollection) == (self._tasks is not None):
            raise PatternError(
                "RunTasks takes its tasks from one place: pipeline | RunTasks(run, tasks), or "
                "tasks | RunTasks(run)"
            )
        if self._tasks is None:
            placed = source | "Place" >> beam.WithKeys(0)
        else:
            create = beam.Create(list(enumerate(self._tasks)), reshuffle=False)
            placed = source | "Tasks" >> create.with_output_types(tuple[int, Any])
        done = placed | "Spread" >> beam.Reshuffle() | "Run" >> beam.Map(_done, self._run)
        if self._combine is None:
            return done | "Results" >> beam.Values()
        require_plain_windows(done, "RunTasks with combine")
        gather = beam.combiners.ToList()
        gathered = done | "Gather" >> (gather if is_global(done) else gather.without_defaults())
        return gathered | "Combine" >> beam.Map(_combined, self._combine, self._tasks is not None)


def _done(placed: tuple[int, Any], run: Any) -> tuple[int, Any]:
    place, task = placed
    with blaming(f"the task {task!r:.200}"):
        result = run(task)
    counter("Tasks", "DONE").inc()
    return place, result


def _combined(done: Any, combine: Any, has_order: bool) -> Any:
    places = [place for place, _ in done]
    if done and not has_order:
        places = fingerprints(Objects([{"result": result} for _, result in done])).tolist()
    results = [done[at][1] for at in sorted(range(len(done)), key=places.__getitem__)]
    with blaming("combine"):
        if not isinstance(combine, beam.CombineFn):
            return combine(results)
        combine.setup()
        try:
            return combine.apply(results)
        finally:
            combine.teardown()
