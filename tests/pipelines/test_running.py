"""What every command does with its output, its counters and a failure."""

import json
import sys

import polars as pl
import pytest

import beam_patterns as bp
from beam_patterns.pipelines import cli as cli_module
from beam_patterns.pipelines.command import Command
from beam_patterns.pipelines.failures import explain
from beam_patterns.pipelines.job import Job
from beam_patterns.pipelines.parsing import parse
from beam_patterns.pipelines.runners import Runner


@pytest.fixture
def ragged(tmp_path):
    (tmp_path / "ragged.csv").write_text("id,total\n1,5\n2,6,7\n3,8\n")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["convert", "absent.csv"], "absent.csv: no such file"),
        (
            ["summarize", "orders.csv", "--by", "citty"],
            "unknown field 'citty'; did you mean 'city'",
        ),
        (["summarize", "ragged.csv", "--by", "id"], "ragged.csv, line 3: "),
        (["convert", "orders.csv", "--ovrewrite"], "unknown flag '--ovrewrite'"),
        (["convert", "orders.csv", "--runner=Flank"], "unknown runner 'Flank'"),
        (["convert", "orders.csv", "--runner=flink"], "FlinkRunner needs --flink_master"),
        (["convert", "orders.csv", "--direct_num_workers=two"], "invalid int value: 'two'"),
        (["convert", "orders.csv", "--template_location=t"], "without a --runner"),
        (["convert", "orders.csv", "--counters", "ragged.csv"], "ragged.csv: already exists"),
        (["convert", "orders.csv", "--counters", "ragged.csv/c"], "ragged.csv/c: cannot be"),
        (["convert", "orders.csv", "--counters", "out"], "this job already writes there"),
        (["convert", "o*.csv", "--counters", "./orders.csv", "--overwrite"], "this job's input"),
        (["convert", "\x1b[2J.csv"], r"\x1b[2J.csv: no such file"),
    ],
)
def test_a_failure_is_one_line_and_leaves_nothing(cli, orders, ragged, tmp_path, words, message):
    error = cli(*words, "-o", "out/").error
    assert message in error
    assert "while running" not in error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["orders.csv", "ragged.csv"]


def test_results_and_counters_come_back_from_every_runner(cli, orders, tmp_path, runner_flags):
    finished = cli("summarize", orders, "--counters", "new/counters.json", *runner_flags)
    assert finished.records == [{"count": 4}]
    counters = json.loads((tmp_path / "new/counters.json").read_text())
    assert counters["TaskCounters"]["RECORDS_READ"] == 4
    assert counters["JobCounters"]["PIPELINES_LAUNCHED"] == 1
    assert finished.err == f"{bp.Counters.of(counters)}\n"


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (
            RuntimeError(
                "Pipeline job-1 failed in state FAILED: Traceback (most recent call last):\n"
                "beam_patterns.errors.PatternError: inner\n\nDuring handling...\n"
                "    raise PatternError(text)\n"
                "beam_patterns.errors.PatternError: a.csv, line 3: bad [while running 'Read']\n"
            ),
            "a.csv, line 3: bad",
        ),
        (
            RuntimeError("Traceback...\nModuleNotFoundError: No module named 'beam_patterns'\n"),
            "the workers cannot import beam_patterns; install",
        ),
        (KeyError("x"), "KeyError: 'x' (--verbose shows more)"),
    ],
)
def test_wrapped_errors_are_unwrapped(error, line):
    assert explain(error).startswith(line)


def test_verbose_adds_the_traceback(cli):
    assert "Traceback" in cli("convert", "absent.csv", "--verbose").err


def test_rejects_are_kept_and_counted(cli, ragged, tmp_path):
    finished = cli("summarize", "ragged.csv", "--agg", "sum:total", "--rejects", "bad.txt")
    assert finished.records == [{"sum_total": 13}]
    assert pl.read_ndjson(tmp_path / "bad.txt").select("line", "record").rows() == [(3, "2,6,7")]
    assert "RECORDS_REJECTED 1" in " ".join(finished.err.split())


def test_output_is_replaced_only_on_request(cli, orders, tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("precious")
    assert "--overwrite" in cli("summarize", orders, "-o", out).error
    assert out.read_text() == "precious"
    assert cli("summarize", orders, "-o", out, "--overwrite", "-q").err == ""
    assert out.read_text() == "count\n4\n"


def test_a_folder_of_shards_and_counters_per_step(cli, orders, tmp_path):
    finished = cli("convert", orders, "-o", "out/", "--output-format", "csv", "--per-step")
    assert (tmp_path / "out/_SUCCESS").exists()
    assert pl.read_csv(tmp_path / "out/*.csv").sort("id").equals(pl.read_csv(orders))
    headings = [line for line in finished.err.splitlines() if line.startswith("[")]
    assert headings == ["[Read]", "[Write]", "[All steps]"]


def test_a_terminal_gets_a_table_in_which_text_stays_text(cli, tmp_path, monkeypatch):
    texts = ["\x1b[2J[bold]x[/bold] :smile:\n"] * 2 + [f"w{n:02}" for n in range(45)]
    pl.DataFrame({"[red]t": texts}).write_ndjson(tmp_path / "texts.jsonl")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    lines = cli("summarize", "texts.jsonl", "--by", "[red]t").out.splitlines()
    assert lines[0].split() == ["[red]t", "count"]
    assert lines[2].split() == [r"\x1b[2J[bold]x[/bold]", r":smile:\n", "2"]
    assert [line.split() for line in lines[3:42]] == [[f"w{n:02}", "1"] for n in range(39)]
    assert lines[42].startswith("... and 6 more records;")


def test_a_command_orders_stdout_and_reports_from_its_counters(cli, orders, monkeypatch):
    command = Command(
        "rank",
        "Rank.",
        lambda job: job.write(job.read() | bp.Select("total"), order_by="total:desc"),
        ["orders.csv"],
        report=lambda counters: f"Ranked {counters[bp.TaskCounters.RECORDS_READ]}.",
    )
    monkeypatch.setattr(cli_module, "commands", lambda: [command])
    finished = cli("rank", orders)
    assert [record["total"] for record in finished.records] == [250, 110, 40, 7]
    assert finished.err.endswith("\nRanked 4.\n")


@pytest.mark.parametrize(
    ("flags", "name", "shares_our_disk"),
    [
        ("", "FnApiRunner", True),
        ("--runner=DirectRunner", "FnApiRunner", True),
        ("--runner=prism", "PrismRunner", True),
        ("--runner=PortableRunner --job_endpoint=localhost:1", "PortableRunner", True),
        ("--runner=PortableRunner --job_endpoint=jobs.invalid:1", "PortableRunner", False),
        ("--runner=PrismRunner --environment_type=DOCKER", "PrismRunner", False),
        ("--runner=dataflow", "DataflowRunner", False),
    ],
)
def test_the_choice_of_runner(flags, name, shares_our_disk):
    runner = Runner(flags.split())
    assert (runner.name, runner.shares_our_disk) == (name, shares_our_disk)


def test_building_runs_nothing_and_distant_workers_need_an_output(orders, tmp_path):
    def build(*words):
        invocation = parse(["convert", str(orders), *words], cli_module.commands())
        return Job(invocation, f"{tmp_path}/spool/").build()

    assert build("-o", f"{tmp_path}/out.csv").to_runner_api().components.transforms
    assert list(tmp_path.iterdir()) == [orders]
    with pytest.raises(bp.PatternError, match="give -o a path"):
        build("--runner=DataflowRunner")
