import collections
from typing import NamedTuple

import apache_beam as beam
import polars as pl
import pytest
from apache_beam.transforms.window import Sessions

import beam_patterns as bp
from tests.conformance.case import groups
from tests.conformance.inputs import ORDERS
from tests.support import TINY, as_cases, as_objects, bag, execute, run, with_case

Task = bp.TaskCounters


class Count(NamedTuple):
    city: str | None
    n: int


def city_of_each_word(order):
    return [(word, order["city"]) for word in order["line"].split()]


def commonest(word, cities):
    yield word, max(collections.Counter(cities).values())


def analyses():
    return {
        "cities": bp.Summarize(by="city", n=bp.agg.count(), output_type=Count),
        "all": bp.Summarize(n=bp.agg.count(), total=bp.agg.sum("total")),
        "best": bp.TopN(2, by="total", per="user", buckets=3),
        "users": bp.Distinct(by=lambda order: order["user"]),
        "words": bp.WordCount(),
        "index": bp.InvertedIndex("id", "line"),
        "visits": bp.Filter("total > 900") | bp.Collate("city", order_by="id"),
    }


def group_by_keys(pipeline):
    steps = pipeline.to_runner_api().components.transforms.values()
    return [s.unique_name for s in steps if s.spec.urn == "beam:transform:group_by_key:v1"]


@pytest.fixture
def orders(tmp_path):
    pl.DataFrame(ORDERS).write_parquet(tmp_path / "orders.parquet")
    return tmp_path / "orders.parquet"


def test_a_merged_job_scans_and_exchanges_once(orders):
    def build(p):
        records = p | "Read" >> bp.Read(orders)
        before = group_by_keys(p)
        merged = records | "Merged" >> bp.MergeJobs(**analyses())
        assert set(group_by_keys(p)) - set(before) == {"Merged/ExchangeTogether/GroupByKey"}
        assert merged["cities"].element_type is Count
        alone = {f"{name} alone": records | name >> each for name, each in analyses().items()}
        return merged | alone

    outcome = execute(build)
    for name in analyses():
        assert bag(outcome.output[name]) == bag(outcome.output[f"{name} alone"]) != bag([])
    steps = outcome.counters.by_step()
    assert outcome.counters[Task.RECORDS_READ] == steps["Merged"][Task.RECORDS_IN] == len(ORDERS)
    apart = sum(steps[name][Task.RECORDS_SHUFFLED] for name in analyses())
    assert steps["Merged"][Task.RECORDS_SHUFFLED] == apart > 0


def test_windows_objects_and_spilling_give_what_plain_python_does():
    cases = [ORDERS[:90], pl.DataFrame(ORDERS[90:150]), []]
    merged = bp.MergeJobs(
        cities=bp.Summarize(by="city", n=bp.agg.count()),
        best=bp.FoldChain(dict, bp.Select("id", "total")) | bp.TopN(1, by="total"),
        listed=bp.Collate("user", order_by="id", buckets=1),
        own=(city_of_each_word, commonest),
    )

    def build(p):
        results = as_cases(p, cases, block_rows=40) | "Merged" >> merged
        return {name: each | name >> beam.Map(with_case) for name, each in results.items()}

    outcome, expected = execute(build, *TINY), collections.defaultdict(list)
    for case, rows in enumerate([ORDERS[:90], ORDERS[90:150]]):
        best = max(rows, key=lambda order: order["total"])
        pairs = collections.Counter(pair for row in rows for pair in city_of_each_word(row))
        answers = {
            "cities": [{"city": k, "n": len(v)} for k, v in groups(rows, "city").items()],
            "best": [{"id": best["id"], "total": best["total"]}],
            "listed": [{"user": k, "items": v} for k, v in groups(rows, "user").items()],
            "own": {(w, max(n for (v, _), n in pairs.items() if v == w)) for w, _ in pairs},
        }
        for name, answer in answers.items():
            expected[name] += [(case, record) for record in answer]
    assert {k: bag(v) for k, v in outcome.output.items()} == {
        k: bag(v) for k, v in expected.items()
    }
    assert outcome.counters[Task.RECORDS_SPILLED] > 0


@pytest.mark.parametrize("records", [[], ORDERS[:3]])
def test_input_of_unknown_size_takes_one_survey(records):
    def build(p):
        source = as_objects(p, records) | beam.Reshuffle()
        before = group_by_keys(p)
        results = source | bp.MergeJobs(
            all=bp.Summarize(n=bp.agg.count()), ids=bp.Distinct("id"), whole=bp.Distinct()
        )
        added = set(group_by_keys(p)) - set(before)
        assert sorted("TakeSurvey" in label for label in added) == [False, True]
        return results

    output = run(build)
    assert output["all"] == [{"n": len(records)}]
    assert bag(output["ids"]) == bag(output["whole"]) == bag(records)


@pytest.mark.parametrize(
    ("analysis", "reason"),
    [
        (bp.Summarize(mid=bp.agg.median("total")), "'mid' takes a shuffle of its own"),
        (bp.Summarize(n=bp.agg.count_distinct("user")), "'n' takes a shuffle of its own"),
        (bp.TotalOrderSort("id"), "TotalOrderSort is not one reduction by a key"),
        (bp.Filter("id > 1"), "Filter is not one reduction by a key"),
        (len, "len is not one reduction by a key"),
        (bp.Distinct() | bp.TopN(1, "id"), "step '1 Distinct' cannot be folded"),
        (bp.TopN(1, "totl"), "unknown field 'totl'"),
        (bp.Select("id") | bp.TopN(1, "total"), "unknown field 'total'"),
    ],
)
def test_what_cannot_be_merged_is_refused_with_the_reason(orders, analysis, reason):
    records = beam.Pipeline("FnApiRunner") | bp.Read(orders)
    with pytest.raises(bp.PatternError, match=f"cannot merge 'odd': .*{reason}"):
        records | bp.MergeJobs(fine=bp.Distinct(), odd=analysis)


def test_sessions_and_no_analyses_are_refused():
    sessions = as_objects(beam.Pipeline("FnApiRunner"), []) | beam.WindowInto(Sessions(1))
    with pytest.raises(bp.PatternError, match="MergeJobs cannot work on merging windows"):
        sessions | bp.MergeJobs(once=bp.Distinct())
    with pytest.raises(bp.PatternError, match="needs named analyses"):
        bp.MergeJobs()


@pytest.mark.parametrize(
    ("analysis", "message"),
    [
        ((lambda order: ("a", 1), commonest), "step 'own 1 map': map must yield its results"),
        ((lambda order: ["ab"], commonest), "map must give \\(key, value\\) tuples, not 'ab'"),
        ((city_of_each_word, lambda *pair: pair), "reduce must yield its results.*Reduce own"),
        (bp.Filter("id >= 0") | bp.Distinct("usr"), "unknown field 'usr'.*Map own"),
    ],
)
def test_a_fault_names_its_analysis(analysis, message):
    with pytest.raises(Exception, match=message):
        run(lambda p: as_objects(p, ORDERS[:2]) | bp.MergeJobs(own=analysis))
