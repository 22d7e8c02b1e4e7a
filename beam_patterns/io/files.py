"""Finding and opening files, local or remote, through Beam's FileSystems."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast
from urllib.parse import unquote

from apache_beam.io.filesystem import BeamIOError, CompressionTypes
from apache_beam.io.filesystems import FileSystems
from apache_beam.pipeline import Pipeline

from beam_patterns.errors import PatternError
from beam_patterns.io.database.address import is_database_url

AnyPath = str | os.PathLike[str]

UNFINISHED = "_UNFINISHED"
"""The marker in a folder whose shards are being replaced."""
HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"

_WILDCARD = re.compile(r"[*?[]")
_OUR_SHARD = re.compile(r"/part-[0-9]{5,}-[0-9a-f]{8}\.[^/]+$")
_HIDDEN = ("_", ".")
_READ_AHEAD = 256 << 10


class File(NamedTuple):
    """A file that exists: its absolute path and its size in bytes."""

    path: str
    size: int
    #: The folders between the one that the user named and the file.
    folders: tuple[str, ...] = ()

    @property
    def is_our_shard(self) -> bool:
        """Whether this library wrote it, so that it holds whole records and nothing else."""
        return bool(_OUR_SHARD.search(self.path))

    @property
    def partition(self) -> dict[str, str | None]:
        """The fields and values that its `FIELD=VALUE` folders name."""
        return {
            unquote(field): None if value == HIVE_NULL else unquote(value)
            for field, equals, value in (folder.partition("=") for folder in self.folders)
            if field and equals
        }


def is_local(path: str) -> bool:
    """Whether `path` has no scheme such as `gs://`."""
    return FileSystems.get_scheme(path) is None


def absolute(path: AnyPath) -> str:
    """`path` as it must be spelled to mean the same on a worker. A last slash is kept."""
    require_files(path)
    path = os.fspath(path)
    if not is_local(path):
        return path
    whole = os.path.abspath(os.path.expanduser(path))
    return os.path.join(whole, "") if path.endswith(("/", os.sep)) else whole


def resolved(path: str) -> str:
    """`path` without links, so that two spellings of one file are equal."""
    return os.path.realpath(path) if is_local(path) else path


def require_files(paths: AnyPath | Iterable[AnyPath]) -> None:
    """Refuse a database's URL, before a message or a step's name can show its password."""
    if any(map(is_database_url, _listed(paths))):
        raise PatternError("a database is no file; use ReadFromDatabase or WriteToDatabase")


def require_reachable(pipeline: Pipeline, paths: AnyPath | Iterable[AnyPath]) -> None:
    """Refuse a local path on Dataflow, where a job would succeed with its output lost."""
    if "Dataflow" in type(pipeline.runner).__name__:
        for path in _listed(paths):
            if is_local(os.fspath(path)):
                raise PatternError(f"{path}: Dataflow's workers cannot reach this disk; use gs://")


def _listed(paths: AnyPath | Iterable[AnyPath]) -> Iterable[AnyPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else paths


def match(paths: AnyPath | Iterable[AnyPath]) -> list[File]:
    """The files that `paths` name, each once. A path is a file, a folder or a glob.

    A name that exists is never taken for a glob, so `data [old]/a.csv` needs no escaping.
    Folders are searched to any depth. Folders and wildcards skip names that start with `_` or
    `.`, which hold markers and unfinished output. A path that names no file is an error.
    """
    files: dict[str, File] = {}
    for path in _listed(paths):
        if not os.fspath(path):
            raise PatternError("an input path is empty")
        root, listed = _match_one(absolute(path))
        _require_finished(listed)
        found = _visible(listed, root, pattern=absolute(path)[len(root) :])
        if not found:
            raise PatternError(f"{os.fspath(path)}: no such file, and no files in or matching it")
        for file in sorted(found):
            files.setdefault(file.path, file)
    if not files:
        raise PatternError("no input paths were given")
    return list(files.values())


def files_under(folder: str) -> list[File]:
    """Every file in `folder`, at any depth and hidden ones too; none if it does not exist."""
    return _glob(glob.escape(folder.rstrip("/")) + "/**")


@contextmanager
def open_file(path: str) -> Iterator[BinaryIO]:
    """The stored bytes of a file, seekable. A remote file fetches only the ranges that are read."""
    try:
        if FileSystems.get_scheme(path) == "gs":
            # FileSystems.open would fetch 16 MiB for every header or column that is read.
            client = FileSystems.get_filesystem(path)._gcsIO()  # type: ignore[attr-defined]
            stream = client.open(path, "rb", read_buffer_size=_READ_AHEAD)
        else:
            stream = FileSystems.open(path, compression_type=CompressionTypes.UNCOMPRESSED)
    except OSError as error:
        raise PatternError(f"{path}: cannot be opened: {error.strerror or error}") from error
    with stream:
        yield cast(BinaryIO, stream)


def _match_one(path: str) -> tuple[str, list[File]]:
    """The part of `path` that is no pattern, and the files that it names, hidden ones too."""
    if is_local(path) and os.path.exists(path) and not os.path.isdir(path):
        if not os.path.isfile(path):
            raise PatternError(f"{path}: is a pipe or a device; save its content to a file first")
        return path, [File(path, os.path.getsize(path))]
    if not is_local(path) and not path.endswith("/") and (exact := _glob(glob.escape(path))):
        return path, exact
    path = path.rstrip("/")
    if (inside := files_under(path)) or not _WILDCARD.search(path):
        return path, inside
    return _match_glob(path)


def _match_glob(pattern: str) -> tuple[str, list[File]]:
    # Leading folders that exist are literal, whatever brackets their names hold.
    root = pattern.rpartition("/")[0]
    while _WILDCARD.search(root) and not (is_local(root) and os.path.isdir(root)):
        root = root.rpartition("/")[0]
    rest = pattern[len(root) :]
    # Beam's `**/` needs at least one folder; a shell's also matches none.
    spellings = {glob.escape(root) + tail for tail in (rest, rest.replace("/**/", "/"))}
    found = {file for spelling in spellings for file in _glob(spelling) or _glob(spelling + "/**")}
    return root, [*found, *_glob(f"{glob.escape(root)}/{UNFINISHED}")]


def _require_finished(listed: list[File]) -> None:
    """Refuse a commit's marker among these files or, for local ones, in a folder around them."""
    holders = {Path(file.path).parent for file in listed if is_local(file.path)}
    around = {above / UNFINISHED for holder in holders for above in (holder, *holder.parents)}
    for path in [*(file.path for file in listed), *map(str, filter(os.path.exists, around))]:
        folder, _, name = path.rpartition("/")
        if name == UNFINISHED:
            raise PatternError(
                f"{folder}: is being written, or its writer was killed, and may hold old and new "
                "records together; write it again"
            )


def _visible(files: Iterable[File], root: str, pattern: str) -> list[File]:
    """Those not hidden below `root`, unless `pattern` asks for such, with their folders."""
    hidden = tuple(mark for mark in _HIDDEN if f"/{mark}" not in pattern)
    return [
        file._replace(folders=tuple(names[1:-1]))
        for file in files
        for names in [file.path[len(root) :].split("/")]
        if not any(name.startswith(hidden) for name in names)
    ]


def _glob(pattern: str) -> list[File]:
    try:
        (result,) = FileSystems.match([pattern])
    except (BeamIOError, ValueError) as error:
        raise PatternError(
            f"{pattern}: cannot be listed: {' '.join(str(error).split())}"
        ) from error
    # Object stores mark a folder with an empty object whose name ends in a slash.
    return [
        File(found.path, found.size_in_bytes)
        for found in result.metadata_list
        if not found.path.endswith("/")
    ]
