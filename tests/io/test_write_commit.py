"""The commit, cut short at every step, repeated and raced, without a runner."""

import itertools
import json
import os
from pathlib import Path

import pytest

from beam_patterns import PatternError
from beam_patterns.io.output import storage
from beam_patterns.io.output.destination import OneFile, Shard
from beam_patterns.io.output.folder import Folder, is_hidden


class Killed(BaseException):
    pass


def folder(path, overwrite=True):
    return Folder(str(path), overwrite, ".txt")


def staged(destination, *texts):
    shards = []
    for number, text in enumerate(texts):
        path = destination.new_name()
        with storage.create(path) as stream:
            stream.write(text.encode())
        shards.append(Shard(path, f"k={number}/", number, 1, len(text), storage.stamp(path)))
    return shards


def commit(destination, *texts):
    return destination.commit(staged(destination, *texts))


def state(path):
    """The contents of the visible files, and the names of the hidden ones."""
    names = sorted(storage.names_under(str(path)))
    texts = sorted(storage.read(f"{path}/{name}").decode() for name in names if not is_hidden(name))
    return texts, [name for name in names if is_hidden(name)]


def killed_at(step, action):
    """Whether `action` was stopped, before its `step`th change to the file system."""
    changes = itertools.count()

    def fatal(change):
        def attempt(*args, **kwargs):
            if next(changes) >= step:
                raise Killed
            return change(*args, **kwargs)

        return attempt

    with pytest.MonkeyPatch.context() as patch:
        for name in ("replace", "unlink", "rmdir"):
            patch.setattr(os, name, fatal(getattr(os, name)))
        try:
            action()
        except Killed:
            return True
    return False


@pytest.mark.parametrize("then", ["retry", "discard", "another run"])
@pytest.mark.parametrize("before", ["nothing", "an empty folder", "output"])
def test_a_killed_commit_loses_nothing(tmp_path, before, then):
    new, old = ["new 1", "new 2"], ["old 1", "old 2", "old 3"] * (before == "output")
    for step in itertools.count():
        (home := tmp_path / str(step)).mkdir()
        out = home / "out"
        if old:
            commit(folder(out), *old)
        elif before == "an empty folder":
            out.mkdir()
        run = folder(out)
        shards = staged(run, *new)
        if not killed_at(step, lambda: run.commit(shards)):  # noqa: B023
            break
        texts, hidden = state(out)
        assert set(old) <= set(texts) or set(new) <= set(texts)
        assert texts in (old, new) if "_SUCCESS" in hidden else not texts or "_UNFINISHED" in hidden

        if then == "retry":
            run.commit(shards)
            assert state(out) == (new, ["_SUCCESS"])
        elif then == "discard":
            run.discard()
            assert state(out) in [(old, ["_SUCCESS"] * bool(old)), (new, ["_SUCCESS"])]
        else:
            commit(folder(out, overwrite=bool(old) or "_SUCCESS" in hidden), "later")
            assert state(out) == (["later"], ["_SUCCESS"])
            assert sorted(os.listdir(out)) == ["_SUCCESS", "k=0"]
        assert os.listdir(home) == ["out"] * out.exists()
    assert step >= 4


@pytest.fixture(params=["local", "gs"])
def home(request, tmp_path):
    return f"{tmp_path if request.param == 'local' else request.getfixturevalue('gcs')}/a [b] é"


def test_a_repeated_commit_changes_nothing(home):
    for run, texts in [
        (folder(f"{home}/out", overwrite=False), ["a", "b"]),
        (OneFile(f"{home}/x.txt", overwrite=False), ["c"]),
    ]:
        shards = staged(run, *texts)
        staged(run, "from an attempt that failed")
        assert run.commit(shards) == run.commit(shards)
    assert state(home) == (["a", "b", "c"], ["out/_SUCCESS"])


@pytest.mark.parametrize("kind", [folder, OneFile])
@pytest.mark.parametrize(("overwrite", "cause"), [(False, "already exists"), (True, "is gone")])
def test_the_loser_of_a_race_fails_and_harms_nothing(home, kind, overwrite, cause):
    loser, winner = kind(f"{home}/out", overwrite), kind(f"{home}/out", overwrite)
    shards = staged(loser, "lost")
    commit(winner, "best")
    with pytest.raises(PatternError, match=cause):
        loser.commit(shards)
    loser.discard()
    assert state(home) == (["best"], ["out/_SUCCESS"] * (kind is folder))


def test_only_our_own_files_are_replaced(tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside.txt"
    commit(folder(out), "old")
    outside.write_text("kept")
    (out / ".notes").write_text("kept")
    manifest = json.loads((out / "_SUCCESS").read_text())
    manifest["files"].append("../outside.txt")
    (out / "_SUCCESS").write_text(json.dumps(manifest))
    commit(folder(out), "new")
    assert state(tmp_path) == (["kept", "new"], ["out/.notes", "out/_SUCCESS"])

    run = folder(out)
    (out / "part-00000.txt").write_text("theirs")
    with pytest.raises(PatternError, match=r"holds 'part-00000\.txt', which is not output"):
        commit(run, "newer")
    assert state(out)[0] == ["new", "theirs"]


def test_output_of_a_later_release_is_refused_as_such(tmp_path):
    commit(folder(tmp_path), "old")
    marker = tmp_path / "_SUCCESS"
    marker.write_text(json.dumps(json.loads(marker.read_text()) | {"version": 2}))
    with pytest.raises(PatternError, match=r"_SUCCESS: has format version 2.*upgrade"):
        commit(folder(tmp_path), "new")
    assert state(tmp_path)[0] == ["old"]


def test_a_replaced_file_keeps_its_mode_and_links(tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "link.txt"
    real.touch(0o600)
    link.symlink_to(real)
    commit(OneFile(str(link), overwrite=True), "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o600,
    )


def test_staging_creates_no_folder_of_the_output(tmp_path):
    run = folder(tmp_path / "a" / "b")
    staged(run, "x")
    assert list(tmp_path.iterdir()) == [Path(run.staging)]
    run.discard()
    assert not list(tmp_path.iterdir())
