"""A graph between two pipelines. The format is in docs/stored-formats.md."""

import dataclasses
import json
from typing import Any

import apache_beam as beam

from beam_patterns._core.handover import Unpack
from beam_patterns._core.pattern import FlatMapBlocks, Records
from beam_patterns.errors import PatternError
from beam_patterns.graph.partition import Partition
from beam_patterns.graph.post import Answer, Letters, Mail, Post
from beam_patterns.graph.program import VertexProgram
from beam_patterns.graph.shelf import Shelved
from beam_patterns.graph.steps import Stepper, Stopped, result_of
from beam_patterns.io.output import storage


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """The state after a whole round. Files are named from the work folder, which may be moved."""

    input: str
    step: int
    settled: bool
    frontiers: list[int]
    sizes: list[int]
    vertices: list[str]
    edges: list[str]
    program: str = ""
    round: int = 0
    counters: dict[str, dict[str, int]] = dataclasses.field(default_factory=dict)

    @staticmethod
    def of(record: dict[str, Any]) -> "Checkpoint":
        names = [field.name for field in dataclasses.fields(Checkpoint)]
        return Checkpoint(**{name: record[name] for name in names})


def write_report(path: str, value: Any) -> None:
    """How a pipeline and its driver tell each other what only the data could say."""
    with storage.failures_named(path), storage.create(path) as file:
        file.write(json.dumps(value).encode())


def read_report(path: str) -> Any:
    if not storage.exists(path):
        raise PatternError(f"{path}: the workers do not share this folder; choose one that they do")
    return json.loads(storage.read(path))


class Report(beam.PTransform[Mail, Any]):
    """Describes the stopped partitions, as a checkpoint, in the file `path`."""

    def __init__(self, folder: str, path: str) -> None:
        super().__init__()
        self._folder = folder
        self._path = path

    def expand(self, stopped: Mail) -> Any:
        folder, path = self._folder, self._path

        def named(table: Shelved) -> str:
            return str(table.content).removeprefix(f"{folder}/")

        def describe(_: int, letters: list[Stopped]) -> Letters:
            letters.sort(key=lambda each: each.partition.number)
            first = letters[0].partition
            checkpoint = Checkpoint(
                f"{first.digest:016x}",
                first.step,
                letters[0].settled,
                list(first.frontiers),
                list(first.sizes),
                [named(each.vertices) for each in letters],
                [named(each.partition.edges) for each in letters],
            )
            write_report(path, dataclasses.asdict(checkpoint))
            return ()

        gather = beam.Map(lambda letter: (0, letter[1])).with_output_types(tuple[int, bytes])
        return stopped | "Gather" >> gather | "Describe" >> Answer(describe)


class Resume(beam.PTransform[Any, Mail]):
    """The letters that lead to the step after a checkpoint."""

    def __init__(self, folder: str, checkpoint: Checkpoint, stepper: Stepper) -> None:
        super().__init__()
        self._folder = folder
        self._checkpoint = checkpoint
        self._stepper = stepper

    def expand(self, begin: Any) -> Mail:
        folder, saved, stepper = self._folder, self._checkpoint, self._stepper

        def opened(number: int, _: list[None]) -> Letters:
            vertices = Shelved(f"{folder}/{saved.vertices[number]}").table
            edges, digest = Shelved(f"{folder}/{saved.edges[number]}"), int(saved.input, 16)
            return stepper.begin(
                Partition(number, saved.sizes, vertices, edges, digest, saved.step)
            )

        wake = Post(lambda _: [(number, None) for number in range(len(saved.sizes))])
        return begin | beam.Impulse() | "Wake" >> wake | "Open" >> Answer(opened)


class ReadResult(beam.PTransform[Any, Records]):
    """The vertices in the files that the report `listing` names when the pipeline runs."""

    def __init__(self, listing: str, program: VertexProgram) -> None:
        super().__init__()
        self._listing = listing
        self._program = program

    def expand(self, begin: Any) -> Records:
        listing, program = self._listing, self._program
        return (
            begin
            | beam.Impulse()
            | "List" >> beam.FlatMap(lambda _: read_report(listing))
            | "Spread" >> beam.Reshuffle()
            | "Open" >> FlatMapBlocks(lambda path: [result_of(Shelved(path), program)])
            | Unpack()
        )
