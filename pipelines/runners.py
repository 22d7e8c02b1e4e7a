"""Beam's flags, and the choice of a runner."""

import urllib.parse
from collections.abc import Sequence
from typing import Any, NoReturn

import apache_beam as beam
from apache_beam.options import pipeline_options
from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions

import beam_patterns._core.limits  # noqa: F401  declares our own pipeline options
from beam_patterns.errors import PatternError, unknown_name
from beam_patterns.meta.launcher import IN_PROCESS, only_submits

# Options of the Flink runner that only its Java side declares.
_FLINK_FLAGS = """
    allow_non_restored_state attached_mode auto_balance_write_files_sharding_enabled
    auto_watermark_interval checkpoint_timeout_millis checkpointing_interval checkpointing_mode
    disable_metrics execution_mode_for_batch execution_retry_delay
    externalized_checkpoints_enabled fail_on_checkpointing_errors faster_copy
    finish_bundle_before_checkpointing flink_conf_dir force_slot_sharing_group
    latency_tracking_interval max_bundle_size max_bundle_time_mills
    min_pause_between_checkpoints num_concurrent_checkpoints number_of_execution_retries
    object_reuse operator_chaining retain_externalized_checkpoints_on_cancellation savepoint_path
    shutdown_sources_after_idle_ms state_backend state_backend_storage_path
    enable_stable_input_drain file_input_split_max_size_m_b force_unaligned_checkpoint_enabled
    job_check_interval_in_secs re_iterable_group_by_key_result report_checkpoint_duration
    source_static_split_threshold_mb unaligned_checkpoint_enabled
"""


class _BeamParser(pipeline_options._BeamArgumentParser):
    def __init__(self) -> None:
        super().__init__(allow_abbrev=False, add_help=False, conflict_handler="resolve")
        for options in PipelineOptions.__subclasses__():
            options._add_argparse_args(self)

    def error(self, message: str) -> NoReturn:
        raise PatternError(message)


def beam_flags() -> dict[str, Any]:
    """Every flag that Beam knows, with argparse's `nargs` for it."""
    declared = _BeamParser()._option_string_actions
    flink: dict[str, Any] = {f"--{name}": "?" for name in _FLINK_FLAGS.split()}
    return flink | {flag: action.nargs for flag, action in declared.items()}


class Runner:
    """The runner that Beam's flags ask for, with our defaults for it."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._given = _BeamParser().parse_known_args(flags)[0]
        self.name = _runner_named(self._given.runner or IN_PROCESS)
        if self.name == IN_PROCESS and self.only_submits:
            raise PatternError(
                "a job cannot be saved or left running without a --runner to take it"
            )
        self._flags = [*flags, f"--runner={self.name}"]
        if self.name == "FlinkRunner":
            from beam_patterns.deploy import flink_defaults

            self._flags = flink_defaults(self._flags)

    def options(self) -> PipelineOptions:
        """Options for one pipeline. Runners change theirs, so each call gives new ones."""
        return PipelineOptions(self._flags)

    def new_pipeline(self) -> beam.Pipeline:
        try:
            return beam.Pipeline(options=self.options())
        except ValueError as error:  # Beam lists what is wrong with the options, a line each
            raise PatternError(" ".join(str(error).split())) from error

    @property
    def is_dataflow(self) -> bool:
        return "Dataflow" in self.name

    @property
    def only_submits(self) -> bool:
        """Whether the job will run after this program has gone, if at all."""
        return only_submits(vars(self._given))

    @property
    def shares_our_disk(self) -> bool:
        given = self._given
        environment = (given.environment_type or "").upper()
        if self.name == IN_PROCESS or environment == "LOOPBACK":
            return True
        if self.is_dataflow or environment == "DOCKER":
            return False
        address = given.job_endpoint or given.flink_master
        if address.startswith("["):  # Flink's [auto] and [local]
            return True
        host = urllib.parse.urlsplit(address if "//" in address else f"//{address}").hostname
        return host in ("localhost", "127.0.0.1", "::1")


def _runner_named(name: str) -> str:
    if "." in name:
        return name
    paths = StandardOptions.ALL_KNOWN_RUNNERS
    known = [path.rpartition(".")[2] for path in paths]
    for runner in known:
        if runner.lower() in (name.lower(), f"{name.lower()}runner"):
            # Beam's DirectRunner would try to download Prism first.
            return IN_PROCESS if runner in ("DirectRunner", "SwitchingDirectRunner") else runner
    raise unknown_name("runner", name, known)
