"""What the outputs of one pipeline must know of each other, and of its input."""

from collections.abc import Iterator

import apache_beam as beam
from apache_beam.io.filebasedsource import FileBasedSource

from beam_patterns._core.pattern import Pattern, transforms_in
from beam_patterns.errors import PatternError
from beam_patterns.io.database.base import sinks
from beam_patterns.io.files import AnyPath, absolute, match, require_reachable, resolved
from beam_patterns.io.output import storage
from beam_patterns.io.output.destination import Destination
from beam_patterns.io.output.folder import is_hidden


def claim(pipeline: beam.Pipeline, destination: Destination) -> None:
    """Refuse, before the job runs, an output that would replace what it may not."""
    require_reachable(pipeline, destination.path)
    for other in _destinations(pipeline):
        outer, inner = sorted([other.path, destination.path], key=len)
        if f"{inner}/".startswith(f"{outer}/") and not is_hidden(inner[len(outer) :]):
            raise PatternError(f"{inner}: this job already writes to {outer}; choose another path")
    _require_not_read(pipeline, destination)
    _destinations(pipeline).append(destination)


def require_inputs_kept(reader: beam.Pipeline, writer: beam.Pipeline) -> None:
    """For a job of several pipelines: refuse one that would replace the input of another."""
    for destination in _destinations(writer):
        _require_not_read(reader, destination)


def paths_read(pipeline: beam.Pipeline) -> list[str]:
    """The files, folders and globs that the patterns, and Beam's own file sources, read."""
    return [absolute(path) for path in _inputs(pipeline)]


def paths_written(pipeline: beam.Pipeline) -> list[str]:
    return [each.path for each in _destinations(pipeline)]


def discard_unfinished(pipeline: beam.Pipeline) -> None:
    """Remove what a failed or interrupted pipeline has staged, once it has stopped running.

    Output that was committed stays. Without this call, staged files stay hidden until the next
    successful write to the same path removes them.
    """
    for destination in _destinations(pipeline):
        with storage.failures_named(destination.path):
            destination.discard()
    for sink in sinks(pipeline):
        sink.remove(sink.run)


def _destinations(pipeline: beam.Pipeline) -> list[Destination]:
    return vars(pipeline).setdefault("_beam_patterns_destinations", [])  # type: ignore[no-any-return]


def _require_not_read(pipeline: beam.Pipeline, destination: Destination) -> None:
    with storage.failures_named(destination.path):
        replaced = set(destination.replaced())
    if replaced and (paths := paths_read(pipeline)):
        files = (resolved(file.path) for file in match(paths))
        if read := replaced.intersection(files):
            raise PatternError(f"{min(read)}: is this job's input, so it will not be replaced")


def _inputs(pipeline: beam.Pipeline) -> Iterator[AnyPath]:
    for transform in transforms_in(pipeline):
        source = getattr(transform, "source", None)
        if isinstance(transform, Pattern):
            yield from transform.paths_read()
        elif isinstance(source, FileBasedSource) and source._pattern.is_accessible():
            yield source._pattern.get()
