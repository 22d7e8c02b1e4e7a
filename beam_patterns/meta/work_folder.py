"""Where a job of many pipelines keeps what it has finished, so that it can resume."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterable
from typing import Any, Self

import fasteners

from beam_patterns.errors import PatternError
from beam_patterns.io.files import AnyPath, absolute, is_local
from beam_patterns.io.output import storage

VERSION = 1
_RECORD, _LOCK = "checkpoint.json", ".lock"


class WorkFolder:
    """A folder of ours within the user's: data under names used once, and one record of it.

    Replacing the record is the only step that changes what the folder means, so a job may be
    killed at any moment. The format is in docs/stored-formats.md.
    """

    def __init__(self, work_dir: AnyPath, kind: str) -> None:
        if not os.fspath(work_dir):
            raise PatternError("work_dir= / --work-dir is empty")
        # Readers and writers skip such a name, so it may lie within the job's input or output.
        self.path = f"{absolute(work_dir).rstrip('/')}/_beam-patterns-{kind}"
        self._format = f"beam-patterns {kind} checkpoint"
        self._held = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if is_local(self.path):
            lock = fasteners.InterProcessLock(f"{self.path}/{_LOCK}")
            with storage.failures_named(self.path):
                if not lock.acquire(blocking=False):
                    raise PatternError(f"{self.path}: another job is using this work folder")
            self._held.callback(lock.release)
        return self

    def __exit__(self, *_: object) -> None:
        with self._held:
            if is_local(self.path) and list(storage.names_under(self.path)) == [_LOCK]:
                storage.remove(self.path, [_LOCK])
                with contextlib.suppress(OSError):
                    os.rmdir(self.path)

    def new_name(self, purpose: str) -> str:
        """A name within the folder that no other attempt has, even one that outlived its driver."""
        return f"{purpose}-{uuid.uuid4().hex[:12]}"

    def new_path(self, purpose: str) -> str:
        return f"{self.path}/{self.new_name(purpose)}"

    def load(self) -> dict[str, Any] | None:
        """The last record that was saved, if any."""
        path = f"{self.path}/{_RECORD}"
        if not storage.exists(path):
            return None
        try:
            record: dict[str, Any] = json.loads(storage.read(path))
            version = record["version"]
        except (ValueError, KeyError, TypeError):
            raise PatternError(f"{path}: is damaged; delete its folder to start again") from None
        if version != VERSION:
            raise PatternError(
                f"{path}: has version {version}, and this release reads up to {VERSION}; "
                "upgrade beam-patterns, or choose another work folder"
            )
        return record

    def save(self, record: dict[str, Any]) -> None:
        draft = self.new_path("record")
        whole = {"format": self._format, "version": VERSION, **record}
        with storage.failures_named(self.path):
            with storage.create(draft) as file:
                file.write(json.dumps(whole, indent=1).encode())
            storage.move({draft: f"{self.path}/{_RECORD}"})

    def keep_only(self, names: Iterable[str]) -> None:
        """Delete all but the record and these files and folders."""
        kept = {_RECORD, _LOCK, *names}
        with storage.failures_named(self.path):
            found = list(storage.names_under(self.path))
            unused = [name for name in found if kept.isdisjoint([name, name.partition("/")[0]])]
            storage.remove(self.path, unused)

    def forget(self) -> None:
        """Delete the record, so that the next job starts afresh."""
        with storage.failures_named(self.path):
            if storage.exists(f"{self.path}/{_RECORD}"):
                storage.remove(self.path, [_RECORD])
