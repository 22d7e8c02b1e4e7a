"""Reading files with no runner."""

import itertools
from contextlib import contextmanager
from unittest import mock

from beam_patterns._core.casting import dtype_of
from beam_patterns.io.files import match
from beam_patterns.io.readers import framing, lines, planning
from beam_patterns.io.readers.base import Options, Reject, Split
from beam_patterns.io.readers.batches import read_batch
from beam_patterns.io.readers.partitions import prune


def read_all(paths, cuts=(), types=None, **options):
    """The records and the rejects of `paths`, with each file split at the bytes `cuts`.

    A `where` skips files and row groups, but filters no rows.
    """
    types = {name: dtype_of(wanted) for name, wanted in (types or {}).items()}
    files = match(paths)

    def new_reader():  # as on separate workers
        return planning.reader_for(files, Options(types=types, **options))

    kept, partitions = prune(files, new_reader())
    splits = []
    for file in kept:
        inner = {cut for cut in cuts if 0 < cut < file.size and new_reader().can_split(file)}
        splits += [
            Split(file, *ends) for ends in itertools.pairwise([0, *sorted(inner), file.size])
        ]
    surveys = [(split, new_reader().survey(split)) for split in reversed(splits)]
    plan = planning.make_plan(surveys, new_reader(), partitions)
    records, rejects = [], []
    for part in read_batch(splits, new_reader(), plan):
        if isinstance(part, Reject):
            rejects.append(part)
        elif part.rows:
            frame = part.load(plan.schema.names())
            assert frame.schema == plan.schema
            assert frame.height == part.rows
            records += frame.to_dicts()
    return records, rejects


def read(paths, **options):
    """The records of files that have no malformed ones."""
    records, rejects = read_all(paths, **options)
    assert rejects == []
    return records


def saved(folder, name, content):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@contextmanager
def small_chunks(size):
    """Makes chunks, and the first look around a cut, only `size` bytes."""
    with mock.patch.object(lines, "CHUNK_BYTES", size), mock.patch.object(framing, "_GLANCE", size):
        yield
