"""Jobs that are built and validated for Dataflow, or refused, with nothing submitted."""

import hashlib
from pathlib import Path

import pytest
from apache_beam.runners.dataflow import dataflow_runner

from beam_patterns.io import files, read
from beam_patterns.pipelines import template
from beam_patterns.pipelines.job import Job
from beam_patterns.pipelines.parsing import parse
from tests.dataflow.cases import COMMANDS, upload_inputs, words_for
from tests.dataflow.service import IMAGE, cloud_flags
from tests.pipelines.gs import names_under, upload

A_TENTH_OF_THE_LIMIT = 1_000_000


def dry_run(folder):
    return [*cloud_flags(folder), "--dry_run=True", f"--sdk_container_image={IMAGE}"]


def prepare_inputs(name, cli, folder):
    upload_inputs(folder)
    if name == "bloom filter":
        cli(*words_for("bloom build", folder))


def graph_of(words, folder):
    """The graph that Dataflow would be sent by a template launch of this command line."""
    flags = [f"--{name}={value}" for name, value in template.parameters(words).items()]
    invocation = parse(template.command_line([*flags, *dry_run(folder)]), list(COMMANDS.values()))
    return Job(invocation).build().run().job.proto_pipeline


@pytest.mark.dataflow
@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_builds_a_small_job_and_writes_nothing(name, cli, gcs):
    prepare_inputs(name, cli, gcs)
    before = names_under(gcs)
    assert graph_of(words_for(name, gcs), gcs).ByteSize() < A_TENTH_OF_THE_LIMIT
    assert names_under(gcs) == before


@pytest.mark.dataflow
@pytest.mark.parametrize("strategy", ["reduce-side", "replicated", "bloom", "skewed"])
def test_every_join_strategy_builds_a_small_job(strategy, gcs):
    upload_inputs(gcs)
    graph = graph_of([*words_for("join", gcs), "--strategy", strategy], gcs)
    assert graph.ByteSize() < A_TENTH_OF_THE_LIMIT


@pytest.mark.dataflow
def test_thousands_of_files_make_a_small_job(gcs, monkeypatch):
    names = (hashlib.sha256(str(n).encode()).hexdigest() for n in range(5000))
    listing = [files.File(f"{gcs}/in/{name}.jsonl", 10 << 20) for name in names]
    upload(listing[0].path, '{"id": 1}\n')
    monkeypatch.setattr(read, "match", lambda paths: listing)  # the emulator would take a minute
    graph = graph_of(["sort", f"{gcs}/in/", "--by", "id", "-o", f"{gcs}/out/"], gcs)
    assert 5000 * 32 < graph.ByteSize() < A_TENTH_OF_THE_LIMIT


@pytest.mark.dataflow
@pytest.mark.parametrize("name", COMMANDS)
def test_each_local_path_is_refused(name, cli, gcs):
    prepare_inputs(name, cli, gcs)
    words = words_for(name, gcs)
    for at, word in enumerate(words):
        if word.startswith(gcs):
            local = word.replace(gcs, "here")
            error = cli(*words[:at], local, *words[at + 1 :], *dry_run(gcs)).error
            path, _, cause = error.partition(": ")
            assert Path(path).absolute().is_relative_to(Path(local).absolute())
            assert cause == "Dataflow's workers cannot reach this disk; use gs://"


def test_results_on_stdout_are_refused(cli, gcs):
    assert "give -o a path" in cli("wordcount", f"{gcs}/a.txt", *dry_run(gcs)).error


def test_workers_without_the_library_are_refused(cli, gcs):
    error = cli(*words_for("sort", gcs), *cloud_flags(gcs), "--dry_run=True").error
    assert "--sdk_container_image" in error


def test_a_missing_extra_is_named(cli, gcs, monkeypatch):
    monkeypatch.setattr(dataflow_runner, "dataflow_api", None)
    assert "'.[dataflow]'" in cli(*words_for("sort", gcs), *dry_run(gcs)).error


@pytest.mark.dataflow
def test_beam_validates_the_options(cli, gcs):
    error = cli(*words_for("sort", gcs), *dry_run(gcs), "--job_name=Not_Allowed").error
    assert "Invalid job_name" in error
