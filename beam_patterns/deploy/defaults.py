"""Pipeline options that suit Flink, for whatever the user left unsaid."""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import requests
from apache_beam.options.pipeline_options import FlinkRunnerOptions
from apache_beam.runners.portability.flink_runner import MAGIC_HOST_NAMES, FlinkRunner

from beam_patterns.deploy.cache import FLINK_VERSION
from beam_patterns.errors import PatternError

_LAUNCHER = "beam-patterns-worker"
# Otherwise glibc keeps, for each of gRPC's threads, the most memory that it ever held.
_ONE_HEAP = "MALLOC_ARENA_MAX=1"


@dataclass(frozen=True)
class Capacity:
    """How many slots a job may use, and how to share a task manager between them."""

    slots: int
    workers_per_task_manager: int
    threads_per_worker: int


def flink_defaults(flags: Sequence[str]) -> list[str]:
    """Return pipeline flags for `--runner=FlinkRunner`: good defaults, then `flags` themselves.

    The cluster at `--flink_master` is asked once for its version and size. The job gets every
    free slot, each slot a Python worker of its own, and each worker its share of the cores. It is
    uploaded as one jar, so no job server is left listening on this machine. A flag in `flags`
    always overrides its default.

    Args:
        flags: The command line's pipeline flags, with `--flink_master` or `--job_endpoint`.

    >>> from apache_beam.options.pipeline_options import PortableOptions
    >>> flags = flink_defaults(["--job_endpoint=localhost:8099", "--environment_cache_millis=0"])
    >>> PortableOptions(flags).environment_type, PortableOptions(flags).environment_cache_millis
    ('PROCESS', '0')

    To start a cluster on this machine instead, use `beam-patterns-flink` or `FlinkCluster`.
    """
    if flag_values(flags, "job_endpoint"):
        return with_worker_defaults(flags, None)
    master = ["", *flag_values(flags, "flink_master")][-1]
    if not master:
        raise PatternError(
            "FlinkRunner needs --flink_master=HOST:PORT; for a cluster on this machine, drop "
            "--runner and put beam-patterns-flink before the command"
        )
    if master in MAGIC_HOST_NAMES:
        return with_worker_defaults([f"--flink_version={FLINK_VERSION}", *flags], None)

    version, capacity = _inspect(FlinkRunner.add_http_scheme(master).rstrip("/"))
    defaults = [f"--flink_version={version}"]
    if not flag_values(flags, "job_port"):
        defaults.append("--flink_submit_uber_jar")
    return with_worker_defaults([*defaults, *flags], capacity)


def with_worker_defaults(flags: Sequence[str], capacity: Capacity | None) -> list[str]:
    """Defaults that start and size workers, then `flags`: Beam takes an option's last value."""
    defaults = [
        "--environment_cache_millis=10000",
        # Saves running `pip freeze` for every pipeline.
        "--experiments=disable_logging_submission_environment",
    ]
    if capacity:
        defaults += [
            f"--parallelism={capacity.slots}",
            f"--sdk_worker_parallelism={capacity.workers_per_task_manager}",
        ]
    return [*defaults, *_environment_flags(flags, capacity), *flags]


def flag_values(flags: Sequence[str], *names: str) -> list[str]:
    """The values that `flags` give an option that goes by `names`.

    >>> flag_values(["--runner=A", "input.csv", "--runner", "B", "--help"], "runner")
    ['A', 'B']
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument(*(f"--{name}" for name in names), dest="values", action="append")
    try:
        return parser.parse_known_args(flags)[0].values or []
    except argparse.ArgumentError as error:
        raise PatternError(str(error)) from error


def _environment_flags(flags: Sequence[str], capacity: Capacity | None) -> list[str]:
    if any(kind.upper() != "PROCESS" for kind in flag_values(flags, "environment_type")):
        return []
    options = flag_values(flags, "environment_option", "environment_options")
    given = dict(option.partition("=")[::2] for option in options)
    if "process_command" in given or flag_values(flags, "environment_config"):
        return ["--environment_type=PROCESS"]
    for name in ("requirements_file", "setup_file", "extra_package", "extra_packages"):
        if flag_values(flags, name):
            raise PatternError(
                f"--{name} would be ignored, because {_LAUNCHER} installs nothing; "
                "pip install those packages where the task managers run"
            )
    defaults = ["--environment_type=PROCESS", f"--environment_options=process_command={_LAUNCHER}"]
    threads = f"POLARS_MAX_THREADS={capacity.threads_per_worker}" if capacity else ""
    # Beam reads only the first process_variables, so ours repeats the user's.
    variables = filter(None, [_ONE_HEAP, threads, given.get("process_variables")])
    return [*defaults, f"--environment_options=process_variables={','.join(variables)}"]


def _inspect(url: str) -> tuple[str, Capacity | None]:
    """A cluster's minor version, and its capacity unless it starts task managers on demand."""
    try:
        version = ".".join(ask_flink(url, "config")["flink-version"].split(".")[:2])
        managers = ask_flink(url, "taskmanagers")["taskmanagers"]
    except (requests.RequestException, KeyError) as error:
        raise PatternError(
            f"no Flink job manager answers at {url} ({type(error).__name__}); "
            "--flink_master is the address of its REST port, usually 8081"
        ) from error
    if version not in FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS:
        supported = ", ".join(FlinkRunnerOptions.PUBLISHED_FLINK_VERSIONS)
        raise PatternError(f"the cluster at {url} runs Flink {version}; Beam supports {supported}")
    if not managers:
        return version, None
    free, total = (sum(each[key] for each in managers) for key in ("freeSlots", "slotsNumber"))
    threads = min(each["hardware"]["cpuCores"] // each["slotsNumber"] for each in managers)
    workers = max(each["slotsNumber"] for each in managers)
    return version, Capacity(free or total, workers, max(1, threads))


def ask_flink(url: str, path: str) -> Any:
    """The answer of the REST API at `url`."""
    response = requests.get(f"{url}/v1/{path}", timeout=30)
    response.raise_for_status()
    return response.json()
