import collections
import os
import subprocess
import sys
import threading
from typing import NamedTuple

import apache_beam as beam
import polars as pl
import pytest
from apache_beam.options.pipeline_options import PipelineOptions

import beam_patterns as bp
from beam_patterns.meta.handoff import ReadHandoff, WriteHandoff
from beam_patterns.meta.signature import signature
from tests.kill import run_with_kills
from tests.pipelines.conftest import cli  # noqa: F401
from tests.support import IN_PROCESS, as_objects, bag, run

SALES = "city,total\nOslo,1\nRome,2\nOslo,4\n"
BOTH_STARTED = threading.Barrier(2)


class Sale(NamedTuple):
    city: str
    total: int


def read_avro(folder):
    return pl.concat(pl.read_avro(f"{folder}/{name}") for name in os.listdir(folder) if "." in name)


def test_jobs_pass_records_on_and_their_counters_add_up(tmp_path, runner_flags):
    (sales := tmp_path / "sales.csv").write_text(SALES)
    chain = bp.JobChain(tmp_path / "work", runner_flags)
    totals = chain.add("totals", bp.Read(sales) | bp.Summarize(by="city", sum=bp.agg.sum("total")))
    rows = chain.add("rows", lambda p: p | bp.Read(sales), output_type=Sale)
    chain.add("shares", bp.Join(on="city"), rows, totals)
    result = chain.run()
    assert bag(read_avro(result.outputs["shares"]).rows()) == bag(
        [("Oslo", 1, 5), ("Rome", 2, 2), ("Oslo", 4, 5)]
    )
    assert result.counters[bp.JobCounters.PIPELINES_LAUNCHED] == 3
    assert result.counters[bp.TaskCounters.RECORDS_READ] == 3 + 3 + 5
    assert (
        len(list((tmp_path / "work/_beam-patterns-chain").glob("[!.]*")))
        == len(result.outputs)
        == 1
    )


def test_records_arrive_as_they_left(tmp_path):
    kinds = {
        "pairs": [("a", 1), ("b", None)],
        "words": ["to", "be"],
        "dicts": [{"unit price": 1.5, "tags": ["x"]}],
        "typed": [Sale("Oslo", 1)],
        "nothing": [],
    }
    types = {name: Sale if name == "typed" else None for name in kinds}

    def write(p):
        for name, records in kinds.items():
            handoff = WriteHandoff(f"{tmp_path}/{name}/", types[name])
            as_objects(p, records, f"Make {name}") | name >> handoff

    run(write)
    arrived = run(lambda p: {n: p | n >> ReadHandoff(f"{tmp_path}/{n}/", types[n]) for n in kinds})
    for name, records in kinds.items():
        assert sorted(map(repr, arrived[name])) == sorted(map(repr, records))


def meet(_):
    return [BOTH_STARTED.wait(timeout=60)]


def test_independent_jobs_run_at_the_same_time(tmp_path):
    chain = bp.JobChain(tmp_path, IN_PROCESS)
    for name in "ab":
        chain.add(name, lambda p: [p | beam.Impulse() | beam.FlatMap(meet)])
    assert sorted(chain.run().ran) == ["a", "b"]


def unless_broken(record, flag):
    if os.path.exists(flag):
        raise ValueError("out of order")
    return record


def test_a_failure_stops_only_its_dependants_and_a_later_run_skips_what_still_holds(tmp_path):
    def attempt(least=0):
        chain = bp.JobChain(tmp_path / "work")
        read = chain.add("read", bp.Read(tmp_path / "in"))
        large = chain.add("large", bp.Filter(lambda sale: sale["total"] > least), read)
        fragile = chain.add("fragile", beam.Map(unless_broken, str(broken)), large)
        chain.add("last", bp.Write(tmp_path / "last.csv"), fragile)
        chain.add("aside", beam.Create([1], reshuffle=False) | bp.Write(aside, overwrite=True))
        return chain.run()

    def fails(**settings):
        with pytest.raises(
            bp.ChainFailedError, match=r"'fragile' failed \(not started: last\): ValueError: out of"
        ) as e:
            attempt(**settings)
        return sorted(e.value.result.ran), e.value.result.skipped

    aside = tmp_path / "aside.csv"
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.csv").write_text(SALES)
    (broken := tmp_path / "broken").touch()
    assert fails() == (["aside", "large", "read"], [])
    (tmp_path / "in/b.csv").write_text("city,total\nBern,9\n")
    assert fails() == (["large", "read"], ["aside"])
    aside.write_text("from another job")
    assert fails(least=1) == (["aside", "large"], ["read"])
    broken.unlink()
    result = attempt(least=1)
    assert (result.ran, result.skipped) == (["fragile", "last"], ["read", "large", "aside"])
    assert result.counters[bp.JobCounters.PIPELINES_LAUNCHED] == 5
    assert bag(pl.read_csv(tmp_path / "last.csv").rows()) == bag(
        [("Rome", 2), ("Oslo", 4), ("Bern", 9)]
    )


class _Limits(PipelineOptions):
    @classmethod
    def _add_argparse_args(cls, parser):
        parser.add_argument("--least_of_a_chain")


def test_own_options_and_the_current_folder_are_part_of_a_job(tmp_path, monkeypatch):
    def skipped(*flags):
        chain = bp.JobChain(tmp_path, flags)
        chain.add("first", lambda p: [p | beam.Impulse()])
        chain.add("second", lambda p: 1 / 0, after="first")
        with pytest.raises(bp.ChainFailedError, match="failed: ZeroDivisionError") as raised:
            chain.run()
        return raised.value.result.skipped

    assert [skipped(), skipped("--job_name=again")] == [[], ["first"]]
    assert skipped("--least_of_a_chain=1") == []
    monkeypatch.chdir(tmp_path)
    assert skipped("--least_of_a_chain=1") == []


def test_a_killed_chain_gives_what_an_unbroken_one_does(tmp_path):
    users = [number * number % 17 % 7 for number in range(200)]
    pl.DataFrame({"user": users}).write_csv(posts := tmp_path / "posts.csv")
    record = tmp_path / ".out.work/_beam-patterns-chain/checkpoint.json"
    words = ["chain", posts, "--by", "user", "-o", tmp_path / "out", "--overwrite", "-q"]
    assert run_with_kills(words, record, seed=1, kills=2) > 0
    counts = collections.Counter(users)
    mean = len(users) / len(counts)
    for name, is_above in {"above": True, "below": False}.items():
        assert bag(pl.read_parquet(tmp_path / f"out/{name}/*.parquet").rows()) == bag(
            (user, count, mean) for user, count in counts.items() if (count > mean) == is_above
        )
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "posts.csv"]


def test_faults_in_a_chain_are_named(tmp_path):
    chain = bp.JobChain(tmp_path)
    chain.add("sales", beam.Create([Sale("Oslo", 1)]))
    with pytest.raises(bp.PatternError, match="already has a job named 'sales'"):
        chain.add("sales", bp.Distinct())
    with pytest.raises(bp.PatternError, match="unknown job 'sale'; did you mean 'sales'"):
        chain.add("next", bp.Distinct(), "sale")
    with pytest.raises(bp.ChainFailedError, match="add the job with output_type="):
        chain.run()


_PROGRAM = """
import dataclasses, functools
LIMIT, WORDS = {limit}, {{"a", "b", "c", "d"}}
@dataclasses.dataclass
class Rule:
    least: int = {least}
    _most = {most}
    def holds(self, x): return self._most > x {sign} self.least
@functools.cache
def helper(x): return x in WORDS or Rule().holds(x) and x < LIMIT
def job(xs): return [x for x in xs if helper(x)]
"""
_SETTINGS = {"limit": 9, "least": 1, "most": 5, "sign": ">"}


def job_of(**changes):
    scope = {"__name__": "__main__"}
    exec(_PROGRAM.format(**_SETTINGS | changes), scope)
    return scope["job"]


def test_a_signature_follows_code_and_values_but_not_the_process():
    variants = [{}, {"limit": 8}, {"least": 2}, {"most": 6}, {"sign": ">="}]
    assert len({signature(job_of(**changes)) for changes in [{}, *variants]}) == len(variants)
    program = _PROGRAM.format(**_SETTINGS)
    program += "from beam_patterns.meta.signature import signature; print(signature(job))"
    elsewhere = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert elsewhere.stdout.strip() == signature(job_of())
    lock = threading.Lock()
    assert signature(lock) != signature(lock)


@pytest.mark.parametrize(
    "program",
    [
        "import own.limits\ndef job(): return own.limits.MOST",
        "def job():\n from own.limits import MOST\n return MOST",
        "def job():\n import own.limits as limits\n return limits.MOST",
    ],
)
def test_a_signature_follows_the_users_modules(tmp_path, monkeypatch, program):
    (folder := tmp_path / "my-packages/own").mkdir(parents=True)
    (folder / "__init__.py").touch()
    (folder / "limits.py").write_text("MOST = 1")
    monkeypatch.syspath_prepend(folder.parent)
    for name in ("own", "own.limits"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    exec(program, scope := {"__name__": "__main__"})
    before = signature(scope["job"])
    assert signature(scope["job"]) == before
    sys.modules["own.limits"].MOST = 2
    assert signature(scope["job"]) != before


def test_the_command_refuses_a_key_named_as_its_mean(cli, tmp_path):  # noqa: F811
    (tmp_path / "a.csv").write_text("mean\n1\n")
    assert "two fields named 'mean'" in cli("chain", "a.csv", "--by", "mean", "-o", "out").error
    assert cli("chain", "a.csv", "--by", "men", "-o", "out", "-q").error == (
        "the job 'counts' failed: unknown field 'men'; did you mean 'mean'?"
    )
