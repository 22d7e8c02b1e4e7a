"""The loop that Beam lacks: pipelines of several steps each, until the data has settled."""

import dataclasses
import logging
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import apache_beam as beam

from beam_patterns._core.pattern import Sides, flattened
from beam_patterns._core.selectors import Choice
from beam_patterns.counters import Counters, JobCounters
from beam_patterns.errors import PatternError
from beam_patterns.graph.checkpoint import (
    Checkpoint,
    ReadResult,
    Report,
    Resume,
    read_report,
    write_report,
)
from beam_patterns.graph.loading import Load, partition_count
from beam_patterns.graph.program import VERTEX, VertexProgram
from beam_patterns.graph.steps import Stepper, Steps, require_steps
from beam_patterns.graph.tables import Tables, reading_defaults
from beam_patterns.io.files import AnyPath, require_reachable
from beam_patterns.io.output import storage
from beam_patterns.io.output.claims import paths_written, require_inputs_kept
from beam_patterns.io.read import Read
from beam_patterns.io.write import Write
from beam_patterns.meta.launcher import Launcher, Options, unused
from beam_patterns.meta.work_folder import WorkFolder

Input = AnyPath | Sequence[AnyPath] | beam.PTransform[Any, Any]

# Most graphs settle early, and a step after that still costs a stage.
_STEPS_BY_ROUND = (16, 32, 64)
_STEPS_ALONE = 1024
_LOG = logging.getLogger(__name__)


class NotSettledError(PatternError):
    """The program was still sending messages after the last round allowed."""


class Round(NamedTuple):
    """A finished round, with the number of vertices that changed in each of its steps."""

    number: int
    step: int
    frontiers: Sequence[int]
    settled: bool
    resumed: bool

    def __str__(self) -> str:
        frontier, largest = (self.frontiers or [0])[-1], max(self.frontiers, default=0)
        return (
            f"{'Resuming after round' if self.resumed else 'Round'} {self.number}: "
            f"{'settled after' if self.settled else 'at'} step {self.step:,}, "
            f"frontier {frontier:,} (largest {largest:,})"
        )


def run(
    program: VertexProgram,
    edges: Input,
    output: AnyPath | beam.PTransform[Any, Any],
    *,
    work_dir: AnyPath,
    vertices: Input | None = None,
    undirected: bool = False,
    source: Choice | None = None,
    target: Choice | None = None,
    weight: Choice | None = None,
    partitions: int | None = None,
    steps_per_round: int | None = None,
    max_rounds: int = 100,
    options: Options = None,
    progress: Callable[[Round], object] = _LOG.info,
) -> Counters:
    """Runs a vertex program until it settles, and writes `vertex` and its state for each vertex.

    Each round is one pipeline, and one more writes the result. The first partitions the edges into
    files, which later steps read. A checkpoint follows each round. Called again after a kill or a
    failure, `run` reads the input once to see that it is the same, and goes on from there.

    Args:
        program: Such as `BreadthFirstSearch(1)`, or a `VertexProgram` of one's own.
        edges: The paths of tables or edge lists, or a transform that starts from the pipeline.
        output: A path, or a transform of the vertices such as `Write(path, overwrite=True)`.
        work_dir: A folder, local or on `gs://`, that the workers share. It is emptied at the end.
        vertices: Like `edges`, for vertices that have no edge or that have fields.
        undirected: As for `MessagePassing`, and so are `source`, `target`, `weight`, `partitions`.
        steps_per_round: From 1 to 128. By default 16, then 32, then 64; and 1,024 for a graph of
            one partition, whose steps need no shuffle.
        max_rounds: Past this many, `NotSettledError` is raised, and the checkpoint stays.
        options: Pipeline options or flags. Without a runner, the pipelines run in this process.
        progress: Called after each round; by default it logs the round.

    Returns:
        The counters of all the pipelines.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "hops.csv")
        ...     _ = bp.graph.run(
        ...         bp.graph.BreadthFirstSearch(1),
        ...         beam.Create([(1, 2), (2, 3)]),
        ...         path,
        ...         work_dir=folder,
        ...         progress=print,
        ...     )
        ...     print(path.read_text(), end="")
        Round 1: settled after step 2, frontier 1 (largest 1)
        vertex,distance
        1,0
        2,1
        3,2

    For a known number of steps within a larger pipeline, use `MessagePassing`.
    """
    if steps_per_round is not None:
        require_steps("steps_per_round", steps_per_round)
    if max_rounds < 1:
        raise PatternError(f"max_rounds takes 1 or more; got {max_rounds!r}")
    tables = Tables(program, undirected, source, target, weight)
    inputs = {"Edges": _reader(edges, None)}
    if vertices is not None:
        inputs["Vertices"] = _reader(vertices, [VERTEX])

    with Launcher(options) as launcher, WorkFolder(work_dir, "graph") as folder:
        # Built first, so that a fault in the output shows before the long part.
        last = launcher.pipeline("result")
        require_reachable(last, work_dir)
        write = output if isinstance(output, beam.PTransform) else Write(output)
        # Not the checkpoint, which another job in the same folder may have replaced by then.
        listing = folder.new_path("result")
        last | "Result" >> ReadResult(listing, program) | "Write" >> unused(write)

        loop = _Loop(tables, inputs, last, launcher, folder, partitions, steps_per_round)
        saved = loop.resumable()
        if saved:
            progress(_round_of(saved, resumed=True))
        while not (saved and saved.settled):
            if saved and saved.round >= max_rounds:
                raise NotSettledError(
                    f"{program!r} has not settled after {saved.round} round(s), at step "
                    f"{saved.step:,}; to go on from there, raise max_rounds= / --max-rounds"
                )
            saved = loop.next_round(saved)
            progress(_round_of(saved, resumed=False))
        write_report(listing, [f"{folder.path}/{name}" for name in saved.vertices])
        counters = Counters.of(saved.counters) + launcher.run(last)
        folder.forget()
        folder.keep_only([])
    return counters


def _reader(given: Input, header: list[str] | None) -> beam.PTransform[Any, Any]:
    if isinstance(given, beam.PTransform):
        return given
    paths = [given] if isinstance(given, str | os.PathLike) else list(given)
    return Read(paths, **reading_defaults(paths, header))


def _round_of(saved: Checkpoint, resumed: bool) -> Round:
    # The first frontier is that before the round's first step.
    return Round(saved.round, saved.step, saved.frontiers[1:], saved.settled, resumed)


@dataclasses.dataclass
class _Loop:
    tables: Tables
    inputs: dict[str, beam.PTransform[Any, Any]]
    last: beam.Pipeline
    launcher: Launcher
    folder: WorkFolder
    partitions: int | None
    steps_per_round: int | None

    def __post_init__(self) -> None:
        self._identity = self.tables.program.identity()

    def resumable(self) -> Checkpoint | None:
        """The folder's checkpoint, if it came from this program and these very records."""
        record = self.folder.load()
        if record is None or (saved := Checkpoint.of(record)).program != self._identity:
            return None
        pipeline = self.launcher.pipeline("check")
        path = self.folder.new_path("check")
        digests = [
            blocks | f"Digest {at}" >> beam.FlatMap(_digest, read)
            for at, (blocks, read) in enumerate(
                zip(*self.tables.blocks_and_readers(self._read(pipeline)), strict=True)
            )
        ]
        report = beam.Map(
            lambda _, each: write_report(path, f"{sum(map(int, each)) % 2**64:016x}"),
            beam.pvalue.AsIter(flattened(digests)),
        )
        pipeline | beam.Impulse() | "Report" >> report
        self.launcher.run(pipeline)
        launch = Counters.of({JobCounters.__name__: {JobCounters.PIPELINES_LAUNCHED.name: 1}})
        counted = dataclasses.replace(saved, counters=dict(Counters.of(saved.counters) + launch))
        return counted if read_report(path) == saved.input else None

    def next_round(self, saved: Checkpoint | None) -> Checkpoint:
        done, step = (saved.round, saved.step) if saved else (0, 0)
        steps = self.steps_per_round or _STEPS_BY_ROUND[min(done, len(_STEPS_BY_ROUND) - 1)]
        home = self.folder.new_path(f"round-{done + 1}")
        alone = self.steps_per_round or _STEPS_ALONE
        stepper = Stepper(self.tables.program, step + steps, step + alone, home)

        pipeline = self.launcher.pipeline(f"round-{done + 1}")
        partitions: int | None
        if saved:
            partitions, mail = len(saved.sizes), pipeline | Resume(self.folder.path, saved, stepper)
        else:
            sides = self._read(pipeline)
            partitions = partition_count(sides, self.tables, self.partitions)
            mail = sides | Load(self.tables, stepper, partitions)
        mail | Steps(stepper, steps, partitions) | Report(self.folder.path, f"{home}/report.json")
        try:
            counters = Counters.of(saved.counters if saved else {}) + self.launcher.run(pipeline)
        except BaseException:
            storage.remove_folders(home)
            raise

        record = read_report(f"{home}/report.json")
        record |= {"program": self._identity, "round": done + 1, "counters": dict(counters)}
        self.folder.save(record)
        saved = Checkpoint.of(record)
        self.folder.keep_only([*saved.vertices, *saved.edges])
        return saved

    def _read(self, pipeline: beam.Pipeline) -> Sides:
        sides = tuple(pipeline | label >> unused(read) for label, read in self.inputs.items())
        require_inputs_kept(pipeline, self.last)
        for path in {*paths_written(pipeline)} & {*paths_written(self.last)}:
            raise PatternError(f"{path}: this job already writes there; choose another path")
        return sides


def _digest(block: Any, read: Any) -> list[str]:
    return [str(read(block).digest())] if len(block) else []  # Beam's integers stop at 63 bits
