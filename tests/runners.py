"""A pytest plugin that runs pipelines on the runner named by `--runner`.

Tests that take `runner_flags` are marked `runner`. Those marked `flink`, as all that take
`flink_cluster` are, run only with `--runner=flink`, and likewise for `prism`.
"""

import os
import sys

import pytest
from apache_beam.utils.subprocess_server import pick_port

from beam_patterns.deploy import cache
from beam_patterns.deploy.cluster import FlinkCluster, prepare
from beam_patterns.deploy.isolate import exec_isolated, is_isolated
from beam_patterns.errors import PatternError

FETCH = {"prism": cache.prism_binary, "flink": prepare}


def pytest_addoption(parser):
    parser.addoption(
        "--runner",
        choices=["fnapi", "processes", *FETCH],
        default="fnapi",
        help="the runner behind the runner_flags fixture; prism needs Go and flink needs Java",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "runner: runs on whichever runner --runner names")
    for name in FETCH:
        config.addinivalue_line("markers", f"{name}: runs only with --runner={name}")
    runner = config.getoption("runner")
    if runner in FETCH and not is_isolated():
        # Both listen on every interface, so fetch them and start again without a network.
        config.pluginmanager.getplugin("capturemanager").stop_global_capturing()
        try:
            FETCH[runner]()
        except PatternError as error:
            raise pytest.UsageError(error) from error
        exec_isolated([sys.executable, *sys.orig_argv[1:]])


@pytest.hookimpl(tryfirst=True)  # Before -m selects by these marks.
def pytest_collection_modifyitems(config, items):
    for item in items:
        for fixture, mark in [("runner_flags", "runner"), ("flink_cluster", "flink")]:
            if fixture in getattr(item, "fixturenames", ()):
                item.add_marker(mark)
    for other in FETCH.keys() - {config.getoption("runner")}:
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(other)])
        items[:] = [item for item in items if not item.get_closest_marker(other)]


@pytest.fixture(scope="session")
def flink_cluster(pytestconfig):
    """The warm cluster. Its workers can import test modules, and its jobs restart on failure."""
    with FlinkCluster(python_path=[pytestconfig.rootpath]) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def _prism():
    """The address of one Prism, which ends with the namespace: its workers outlast their jobs."""
    (port,) = pick_port(None)
    command = [cache.prism_binary(), f"--job_port={port}", "--serve_http=false", "--log_level=warn"]
    os.posix_spawn(command[0], command, os.environ)
    return f"localhost:{port}"


@pytest.fixture(scope="session")
def runner_flags(request):
    """Pipeline flags for the chosen runner."""
    match request.config.getoption("runner"):
        case "flink":
            return request.getfixturevalue("flink_cluster").flags()
        case "prism":
            return ["--runner=PrismRunner", f"--job_endpoint={request.getfixturevalue('_prism')}"]
        case "processes":
            two = ["--direct_running_mode=multi_processing", "--direct_num_workers=2"]
            return ["--runner=FnApiRunner", *two]
        case _:
            return ["--runner=FnApiRunner"]
