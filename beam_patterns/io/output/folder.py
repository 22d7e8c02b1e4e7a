"""A folder of shards, and the markers that say whose they are.

A new local folder appears in one rename. Any other commit writes its manifest as `_UNFINISHED`,
removes `_SUCCESS`, moves the new shards in, removes the old ones, and renames the manifest to
`_SUCCESS`. So at every moment either all old shards or all new ones are there.
"""

import hashlib
import json
import os
from collections.abc import Sequence
from typing import Any, NamedTuple

from beam_patterns.errors import PatternError
from beam_patterns.io.files import UNFINISHED, is_local
from beam_patterns.io.output import storage
from beam_patterns.io.output.destination import Destination, Shard

SUCCESS = "_SUCCESS"
_FORMAT, _VERSION = "beam-patterns output", 1


class Manifest(NamedTuple):
    """The content of a marker. File names are relative to the folder."""

    #: The name of the staging folder of the run that wrote it.
    run: str
    files: list[str]
    replaces: list[str]


def is_hidden(name: str) -> bool:
    """Whether readers of a folder skip the file with this relative name."""
    return any(part.startswith(("_", ".")) for part in name.split("/"))


def finished_files(folder: str) -> list[str] | None:
    """The names of a folder's shards, in order, if it is complete output of ours."""
    done = Folder(folder, overwrite=False, extension="")._manifest(SUCCESS)
    return None if done is None else done.files


class Folder(Destination):
    def __init__(self, path: str, overwrite: bool, extension: str) -> None:
        super().__init__(path, overwrite)
        self._extension = extension
        self._run = self.staging.rpartition("/")[2]

    def replaced(self) -> list[str]:
        done, begun = self._manifest(SUCCESS), self._manifest(UNFINISHED)
        earlier = [*(done.files if done else ()), *(begun.replaces if begun else ())]
        ours = {*earlier, *(begun.files if begun else ())}
        found = []
        for name in storage.names_under(self.path):
            if name in ours:
                found.append(f"{self.path}/{name}")
            elif not is_hidden(name):
                raise PatternError(
                    f"{self.path}: holds {name!r}, which is not output of beam-patterns and will "
                    "not be replaced; choose a new or empty folder"
                )
        if earlier and found:
            self._require_overwrite()
        return found

    def discard(self) -> None:
        begun = self._manifest(UNFINISHED)
        if begun and begun.run == self._run:
            self._recover(begun)
        super().discard()

    def _nearest_folder(self) -> str:
        return self.path

    def _commit(self, shards: Sequence[Shard]) -> list[str]:
        sources = self._named(shards)
        done, begun = self._manifest(SUCCESS), self._manifest(UNFINISHED)
        names = list(sources)
        if begun and begun.files == names:
            self._move_in(sources, self.path)
            self._finish(begun)
        elif not done or done.files != names:
            self.replaced()
            if begun:
                self._recover(begun)
            self._begin(sources)
        return [f"{self.path}/{name}" for name in names]

    def _named(self, shards: Sequence[Shard]) -> dict[str, str]:
        """Each shard's staged path, by its final name, which no other commit's shard has."""
        shards = sorted(shards, key=lambda shard: shard.number)
        token = hashlib.sha256(os.fsencode("".join(s.path for s in shards))).hexdigest()[:8]
        digits = max(5, len(str(len(shards))))
        return {
            f"{shard.folder}part-{shard.number:0{digits}}-{token}{self._extension}": shard.path
            for shard in shards
        }

    def _begin(self, sources: dict[str, str]) -> None:
        done = self._manifest(SUCCESS)
        manifest = Manifest(self._run, list(sources), done.files if done else [])
        if is_local(self.path) and not os.path.exists(self.path):
            self._move_in(sources, self._new_folder)
            self._mark(f"{self._new_folder}/{SUCCESS}", manifest)
            storage.move({self._new_folder: self.path})
            return
        self._to_move(sources, self.path)  # touch nothing unless all is there
        self._mark(f"{self.path}/{UNFINISHED}", manifest)
        self._move_in(sources, self.path)
        self._finish(manifest)

    @property
    def _new_folder(self) -> str:
        return f"{self.staging}/output"

    def _to_move(self, sources: dict[str, str], folder: str) -> dict[str, str]:
        staged = {f"{self.staging}/{name}" for name in storage.names_under(self.staging)}
        arrived, targets = set(storage.names_under(folder)), {}
        for name, source in sources.items():
            if name not in arrived:
                places = staged.intersection([source, f"{self._new_folder}/{name}"])
                if not places:
                    raise self._staging_lost()
                targets[places.pop()] = f"{folder}/{name}"
        return targets

    def _move_in(self, sources: dict[str, str], folder: str) -> None:
        targets = self._to_move(sources, folder)
        if targets:
            storage.remove(folder, [SUCCESS])
        storage.move(targets)

    def _finish(self, manifest: Manifest) -> None:
        self._remove(manifest.replaces)
        storage.move({f"{self.path}/{UNFINISHED}": f"{self.path}/{SUCCESS}"})

    def _recover(self, begun: Manifest) -> None:
        """Undo a commit that was cut short, or finish it if that is too late."""
        present = set(storage.names_under(self.path))
        is_intact = set(begun.replaces) <= present
        done = self._manifest(SUCCESS)
        is_whole = set(begun.files) <= present
        if is_whole and ((done and done.files == begun.files) or not is_intact):
            self._finish(begun)
            return
        self._remove(begun.files)
        if begun.replaces:
            self._mark(f"{self.path}/{SUCCESS}", Manifest(begun.run, begun.replaces, []))
        storage.remove(self.path, [UNFINISHED])

    def _remove(self, names: Sequence[str]) -> None:
        # `..` is hidden too, so no manifest can lead out of the folder.
        storage.remove(self.path, [name for name in names if not is_hidden(name)])

    def _mark(self, path: str, manifest: Manifest) -> None:
        staged = self.new_name()
        content = {"format": _FORMAT, "version": _VERSION, **manifest._asdict()}
        with storage.create(staged) as stream:
            stream.write(json.dumps(content, indent=1).encode() + b"\n")
        storage.move({staged: path})

    def _manifest(self, marker: str) -> Manifest | None:
        """What a marker says, unless it is absent or another program's."""
        path = f"{self.path}/{marker}"
        if not storage.exists(path):
            return None
        data = storage.read(path)
        try:
            content: Any = json.loads(data)
            if content["format"] != _FORMAT:
                return None
            if (version := content["version"]) == _VERSION:
                return Manifest(*(content[name] for name in Manifest._fields))
        except (ValueError, KeyError, TypeError):
            return None
        raise PatternError(
            f"{path}: has format version {version!r}, and this release knows only {_VERSION}; "
            "upgrade beam-patterns"
        )
