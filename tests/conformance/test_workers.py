"""Workers that are processes of their own, with their own folder and their own packages."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import polars as pl
import pytest

from beam_patterns.deploy.defaults import with_worker_defaults
from tests.pipelines.conftest import cli, orders  # noqa: F401

LAUNCHER = Path(sysconfig.get_path("scripts"), "beam-patterns-worker")
OTHER_POLARS = """
import polars
original = polars.Series.hash
polars.__version__, polars.Series.hash = "9.9", lambda self: original(self, seed=9)
"""
OTHER_LIBRARY = """
from beam_patterns._core import hashing
hashing._float_bits = lambda floats: floats.view("uint64")
"""
# As in Beam's own image, whose launcher needs nothing of ours.
NO_LIBRARY = """
import sys
from apache_beam.runners.worker import sdk_worker_main
serve = sdk_worker_main.main
class Absent:
    def find_spec(name, *_):
        if name == "beam_patterns":
            raise ModuleNotFoundError(f"No module named {name!r}")
def serve_without_the_library(arguments):
    for name in [name for name in sys.modules if name.startswith("beam_patterns")]:
        del sys.modules[name]
    sys.meta_path.insert(0, Absent)
    serve(arguments)
sdk_worker_main.main = serve_without_the_library
"""
INSTALL_THE_LIBRARY = "the workers cannot import beam_patterns; install this version"


@pytest.fixture
def workers(request, runner_flags, tmp_path, monkeypatch):
    """Flags for separate workers, which first run the code that is given."""

    def flags(start_up="", launcher=LAUNCHER):
        site = tmp_path / "site"
        site.mkdir()
        (site / "sitecustomize.py").write_text(start_up)
        if request.config.getoption("runner") == "processes":
            monkeypatch.setenv("PYTHONPATH", str(site))
            return runner_flags
        own = [f"process_command={launcher}", f"process_variables=PYTHONPATH={site}"]
        kept = [flag for flag in runner_flags if not flag.startswith("--environment")]
        return with_worker_defaults([*kept, *(f"--environment_options={x}" for x in own)], None)

    return flags


def test_a_users_script(workers, tmp_path):
    (tmp_path / "sales.csv").write_text("shop,amount\n1,5\n2,7\n3,11\n1,0\n4,13\n")
    script = Path(__file__).with_name("users_script.py")
    subprocess.run([sys.executable, script, *workers()], cwd=tmp_path, check=True)
    assert sorted(pl.read_csv(tmp_path / "totals.csv").rows()) == [("Oslo", 16), ("Rome", 7)]


def test_a_workers_error_is_the_same_line(cli, flags, tmp_path):  # noqa: F811
    (tmp_path / "lines.csv").write_text("id,total\n1,5\n2,\"blå \\ 'x'\"\n")
    words = ["convert", "lines.csv", "--type", "total=int", "-o", "out/"]
    in_process = cli(*words).error
    assert in_process.startswith(f"{tmp_path}/lines.csv, line 3: ")
    assert cli(*words, *flags).error == in_process
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("start_up", [OTHER_POLARS, OTHER_LIBRARY], ids=["polars", "library"])
def test_a_worker_that_hashes_differently_is_refused(cli, orders, workers, start_up):  # noqa: F811
    error = cli("summarize", orders, "--by", "city", *workers(start_up)).error
    assert error.endswith(
        f"install polars=={pl.__version__} and the driver's version of beam-patterns "
        "on every worker"
    )


@pytest.mark.flink
def test_a_worker_without_the_library(cli, orders, workers):  # noqa: F811
    assert cli("summarize", orders, *workers(NO_LIBRARY)).error.startswith(INSTALL_THE_LIBRARY)


@pytest.mark.flink
def test_a_task_manager_without_the_launcher(cli, orders, workers, tmp_path):  # noqa: F811
    flags = workers(launcher=tmp_path / LAUNCHER.name)
    assert cli("summarize", orders, *flags).error.startswith(INSTALL_THE_LIBRARY)
