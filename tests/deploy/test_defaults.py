import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from apache_beam.options.pipeline_options import (
    FlinkRunnerOptions,
    PipelineOptions,
    PortableOptions,
)
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
from apache_beam.runners.portability.flink_runner import FlinkRunner
from apache_beam.transforms.environments import Environment

from beam_patterns.deploy import flink_defaults
from beam_patterns.errors import PatternError


def manager(slots, free, cores):
    return {"slotsNumber": slots, "freeSlots": free, "hardware": {"cpuCores": cores}}


@pytest.fixture
def answers():
    return {
        "/v1/config": {"flink-version": "1.19.3"},
        "/v1/taskmanagers": {"taskmanagers": [manager(4, 4, 16), manager(2, 1, 6)]},
    }


@pytest.fixture
def master(answers):
    """The --flink_master flag of a mock job manager."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in answers else 404)
            self.end_headers()
            self.wfile.write(json.dumps(answers.get(self.path)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"--flink_master=127.0.0.1:{server.server_port}"
        server.shutdown()


def as_beam_sees(flags):
    options = PipelineOptions(flink_defaults(flags))
    flink, portable = options.view_as(FlinkRunnerOptions), options.view_as(PortableOptions)
    assert portable.validate(PipelineOptionsValidator(options, FlinkRunner())) == []
    environment = Environment.from_options(portable)
    return {
        "version": flink.flink_version,
        "one jar": flink.flink_submit_uber_jar,
        "parallelism": flink.parallelism,
        "workers": int(portable.sdk_worker_parallelism),
        "environment": type(environment).__name__,
        "command": getattr(environment, "command", None),
        "variables": getattr(environment, "env", None),
    }


HEAP = {"MALLOC_ARENA_MAX": "1"}
DEFAULTS = {
    "version": "1.19",
    "one jar": True,
    "parallelism": 5,
    "workers": 4,
    "environment": "ProcessEnvironment",
    "command": "beam-patterns-worker",
    "variables": HEAP | {"POLARS_MAX_THREADS": "3"},
}


@pytest.mark.parametrize(
    ("flags", "changes"),
    [
        ([], {}),
        (["--parallelism", "1", "--sdk_worker_parallelism=2"], {"parallelism": 1, "workers": 2}),
        (["--flink_version=1.20"], {"version": "1.20"}),
        (["--job_port=0"], {"one jar": False}),
        (
            ["--environment_option=process_variables=A=1,POLARS_MAX_THREADS=9"],
            {"variables": HEAP | {"A": "1", "POLARS_MAX_THREADS": "9"}},
        ),
        (["--environment_options=process_command=mine"], {"command": "mine", "variables": {}}),
        (['--environment_config={"command": "mine"}'], {"command": "mine", "variables": {}}),
        (
            ["--environment_type=EXTERNAL", "--environment_config=localhost:1"],
            {"environment": "ExternalEnvironment", "command": None, "variables": None},
        ),
    ],
)
def test_defaults_fit_the_cluster_and_yield_to_the_users_flags(master, flags, changes):
    assert as_beam_sees([master, *flags]) == DEFAULTS | changes


@pytest.mark.parametrize(
    ("managers", "changes"),
    [
        ([manager(4, 0, 2)], {"parallelism": 4, "variables": HEAP | {"POLARS_MAX_THREADS": "1"}}),
        ([], {"parallelism": -1, "workers": 1, "variables": HEAP}),
    ],
    ids=["busy", "starts task managers on demand"],
)
def test_cluster_without_a_free_slot(master, answers, managers, changes):
    answers["/v1/taskmanagers"]["taskmanagers"] = managers
    assert as_beam_sees([master]) == DEFAULTS | changes


def test_no_master_is_refused():
    with pytest.raises(PatternError, match="needs --flink_master=HOST:PORT"):
        flink_defaults(["--runner=FlinkRunner"])


def test_flag_without_its_value_is_refused():
    with pytest.raises(PatternError, match="--flink_master: expected one argument"):
        flink_defaults(["--flink_master"])


def test_server_that_is_not_flink_is_refused(master, answers):
    answers.clear()
    with pytest.raises(PatternError, match=r"no Flink job manager answers at http://127\.0\.0\.1"):
        flink_defaults([master])


def test_version_that_beam_lacks_is_refused(master, answers):
    answers["/v1/config"]["flink-version"] = "1.16.0"
    with pytest.raises(PatternError, match=r"runs Flink 1\.16; Beam supports 1\.19, 1\.20"):
        flink_defaults([master])


def test_packages_that_would_not_be_installed_are_refused(master):
    with pytest.raises(PatternError, match="--requirements_file would be ignored"):
        flink_defaults([master, "--requirements_file=requirements.txt"])
