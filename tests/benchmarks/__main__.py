"""Times beam-patterns beside its peers. See docs/benchmarks.md."""

import argparse
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path

from beam_patterns.deploy import cluster as flink
from beam_patterns.deploy.isolate import exec_isolated, is_isolated
from tests.benchmarks import report
from tests.benchmarks.data import Data, peers
from tests.benchmarks.job import GROUPS, group_named
from tests.benchmarks.measure import ROOT, Bench

WARM_UP_SCALE = 0.02


def parse():
    jobs = [f"{name}/{job.name}" for name in GROUPS for job in group_named(name).jobs]
    parser = argparse.ArgumentParser(
        "python -m tests.benchmarks", description=__doc__, epilog=f"Jobs: {', '.join(jobs)}."
    )
    add = parser.add_argument
    add("--scale", type=float, default=1, help="the TPC-H scale; 1 is 6M rows and 150 MB of text")
    add("--only", nargs="+", choices=GROUPS + jobs, default=GROUPS, metavar="GROUP[/JOB]")
    add("--engines", nargs="+", choices=report.LABELS, default=list(report.LABELS))
    add("--resume", action="store_true", help="skip what has been measured without failure")
    add("--prepare", action="store_true", help="only make the data and the peers' environment")
    add("--report", action="store_true", help="only print the results so far")
    add("--docs", action="store_true", help="also write the tables into docs/benchmarks.md")
    add("--cache", type=Path, default=ROOT / ".cache/benchmarks", help="for data and results")
    return parser.parse_args()


def chosen(options):
    """The names and groups to run, in the order given, each with its chosen jobs."""
    for name in dict.fromkeys(each.partition("/")[0] for each in options.only):
        group = group_named(name)
        jobs = [job for job in group.jobs if {name, f"{name}/{job.name}"} & {*options.only}]
        yield name, group, jobs


def prepare(options):
    peers(options.cache)
    for _, group, jobs in chosen(options):
        for job in jobs:
            job.files(Data(options.cache, options.scale * group.share))
        if group.setting == "flink":
            flink.prepare()


def measure(name, group, jobs, options, results):
    """Measure a group's jobs, and yield a line for each failure."""
    data, scratch = Data(options.cache, options.scale * group.share), options.cache / "runs"
    wanted = [engine for engine in group.engines if engine in options.engines]

    def engines_left(job):
        done = results.jobs.get(f"{name}/{job.name}", {}) if options.resume else {}
        return [each for each in wanted if job.ways(each) and "seconds" not in done.get(each, {})]

    todo = {job: engines for job in jobs if (engines := engines_left(job))}
    on_flink = group.setting == "flink" and todo
    with (
        group.services(data) if todo else nullcontext(),
        flink.FlinkCluster(python_path=[ROOT]) if on_flink else nullcontext() as cluster,
    ):
        if cluster:
            small = Data(options.cache, WARM_UP_SCALE)
            Bench(name, group, jobs[0], small, scratch / "warm-up", cluster).warm_up(wanted)
        for job, engines in todo.items():
            key, failed = f"{name}/{job.name}", False
            bench = Bench(name, group, job, data, scratch / key, cluster)
            for engine in engines:
                try:
                    result = bench.measure(engine)
                    progress = f"{result['seconds']:.2f} s ({result['form']})"
                except Exception as error:
                    progress = f"{type(error).__name__}: {error}; see {scratch / key / engine}"
                    result, failed = {"error": progress}, True
                    yield f"{key} on {engine}: {progress}"
                results.record(key, engine, result)
                print(f"{key} on {engine}: {progress}", file=sys.stderr)
            if not failed:
                shutil.rmtree(scratch / key)
    for what, result in group.extras(data).items():
        results.record(f"{name}/extras", what, result)


def main():
    options = parse()
    options.cache = options.cache.absolute()
    results, failures = report.results_at(options.cache, options.scale), []
    if not options.report:
        if not is_isolated():
            prepare(options)
            if options.prepare:
                return
            # Flink and Beam's worker processes listen on every interface: leave only loopback.
            exec_isolated([sys.executable, *sys.orig_argv[1:]])
        for name, group, jobs in chosen(options):
            try:
                for failure in measure(name, group, jobs, options, results):
                    failures.append(failure)
            except Exception as error:
                failures.append(f"{name}: {type(error).__name__}: {error}")
                print(failures[-1], file=sys.stderr)
    print(report.markdown(results))
    if options.docs:
        report.replace_between(ROOT / "docs/benchmarks.md", "results", report.markdown(results))
    if failures:
        sys.exit("\n".join(["Failed:", *failures]))


if __name__ == "__main__":
    main()
