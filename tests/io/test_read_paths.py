import os

import pytest

from beam_patterns import PatternError
from beam_patterns.io.files import match
from tests.io.readers.support import saved

ROOT = "données [old] (1)"
NAMES = ["a.csv", "b[1].csv", "c.txt", "sub/d.csv", "_SUCCESS", ".e.csv", "_staging/f.csv"]


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ([""], ["a.csv", "b[1].csv", "c.txt", "sub/d.csv"]),
        (["b[1].csv"], ["b[1].csv"]),
        (["*.csv"], ["a.csv", "b[1].csv"]),
        (["*"], ["a.csv", "b[1].csv", "c.txt"]),
        (["**/*.csv"], ["a.csv", "b[1].csv", "sub/d.csv"]),
        (["s*"], ["sub/d.csv"]),
        (["_staging"], ["_staging/f.csv"]),
        (["_S*"], ["_SUCCESS"]),
        (["c.txt", "?.*", "./a.csv"], ["c.txt", "a.csv"]),
    ],
)
def test_relative_files_folders_and_globs(tmp_path, monkeypatch, paths, expected):
    for name in NAMES:
        saved(tmp_path / ROOT, name, "x")
    monkeypatch.chdir(tmp_path)
    found = match([f"{ROOT}/{path}" for path in paths])
    assert [file[:2] for file in found] == [(str(tmp_path / ROOT / name), 1) for name in expected]


@pytest.mark.parametrize("name", ["missing.csv", "*.csv", "empty", "missing/*"])
def test_a_path_that_names_no_file_is_an_error(tmp_path, name):
    saved(tmp_path, "empty/_SUCCESS", "")
    with pytest.raises(PatternError, match="no such file") as raised:
        match(tmp_path / name)
    assert name in str(raised.value)


def test_a_pipe_is_not_taken_for_an_empty_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(PatternError, match="is a pipe"):
        match(tmp_path / "pipe")
