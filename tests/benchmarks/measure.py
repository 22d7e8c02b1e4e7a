"""Times engines as whole processes, and checks what they wrote."""

import json
import math
import os
import shlex
import shutil
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import requests

from tests.benchmarks.answers import Answer
from tests.benchmarks.data import peers

ROOT = Path(__file__).parents[2]
TIME_LIMIT = 900
RUNS, REPEAT_SECONDS = 3, 10  # A run is repeated if all of them fit in this time.
ONE_WORKER = ["--runner=FnApiRunner"]
TWO_WORKERS = [*ONE_WORKER, "--direct_num_workers=2", "--direct_running_mode=multi_processing"]


class Stopped(Exception):
    """The process was still running at its time limit."""


def family_bytes(process):
    return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])


def largest_worker_bytes(driver):
    """Of the Python processes that the cluster, which is this process's too, has started."""
    others = {*psutil.Process().children(recursive=True)} - {driver}
    return max((each.memory_info().rss for each in others if each.name() != "java"), default=0)


def run_process(command, scratch, limit, resident_bytes):
    """The seconds that `command` takes, and the peak of `resident_bytes(its process)`."""
    peak, ended = 0, threading.Event()

    def watch():
        nonlocal peak
        while not ended.wait(0.05) and time.perf_counter() - start < limit:
            with suppress(psutil.Error):
                peak = max(peak, resident_bytes(process))
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    variables = {"PYTHONPATH": str(ROOT), "TMPDIR": str(scratch), "NO_GCE_CHECK": "true"}
    variables |= {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_DIRS": str(scratch)}
    variables["PATH"] = os.pathsep.join([str(Path(command[0]).parent), *os.get_exec_path()])
    with (scratch / "log").open("w") as log:
        start = time.perf_counter()
        process = psutil.Popen(
            command,
            cwd=scratch,
            env=os.environ | variables,
            stdout=log,
            stderr=log,
            process_group=0,
        )
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        # Not psutil's wait, which polls.
        status = os.waitpid(process.pid, 0)[1]
        seconds = time.perf_counter() - start
    finally:
        ended.set()
        watcher.join()
    if status and seconds >= limit:
        raise Stopped(f"stopped after {limit:.0f} s")
    if status:
        last = (scratch / "log").read_text().strip().splitlines()[-1:]
        raise RuntimeError(f"exit status {os.waitstatus_to_exitcode(status)}: {''.join(last)}")
    return seconds, peak


class Bench:
    """Measures the engines of one job."""

    def __init__(self, group_name, group, job, data, scratch, cluster=None):
        self.group_name, self.group, self.job, self.cluster = group_name, group, job, cluster
        self.scratch, self.peers = scratch, peers(data.cache)
        self.tables = job.files(data)
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        sources = job.files(data, getattr(job, "answer_from", None))
        self.answer = Answer(job, sources, scratch / "answer.parquet")

    def measure(self, engine):
        """The engine's best run. Each form runs in turn, and is stopped once it is slower."""
        best, limit = {"seconds": math.inf}, TIME_LIMIT
        for form in self._forms(engine):
            try:
                run = self._run(engine, *form, limit)
            except Stopped:
                continue
            self.answer.check(self.scratch / engine / "output", engine)
            if run["seconds"] < best["seconds"]:
                # A shorter net time can come with a somewhat longer process.
                slack = 1.25 if self.group.setting == "objects" else 1
                best, best_form, limit = run, form, run["process_seconds"] * slack
        if "form" not in best:
            raise Stopped(f"stopped after {TIME_LIMIT} s")
        runs = max(1, min(RUNS, int(REPEAT_SECONDS / best["process_seconds"])))
        again = [self._run(engine, *best_form, TIME_LIMIT) for _ in range(runs - 1)]
        shutil.rmtree(self.scratch / engine)  # After a failure it stays, with the log.
        return min([best, *again], key=lambda run: run["seconds"]) | {"runs": runs}

    def warm_up(self, engines):
        for engine in engines:
            self._run(engine, *self._forms(engine)[0], TIME_LIMIT)

    def _forms(self, engine):
        """The ways to write the job and to run it, likely fastest first."""
        if self.cluster:
            runners = [self.cluster.flags("--number_of_execution_retries=0")]
        else:
            # Python objects keep any engine to one core in each process.
            bound_by_python = engine in ("beam", "dataframes") or self.group.setting == "objects"
            runners = [TWO_WORKERS, ONE_WORKER] if bound_by_python else [ONE_WORKER]
        return [(way, flags) for way in self.job.ways(engine) for flags in runners]

    def _run(self, engine, way, flags, limit):
        scratch = self.scratch / engine
        shutil.rmtree(scratch, ignore_errors=True)
        (output := scratch / "output").mkdir(parents=True)
        command = self._command(engine, way, flags, output)
        resident_bytes = largest_worker_bytes if self.cluster else family_bytes
        try:
            seconds, peak = run_process(command, scratch, limit, resident_bytes)
        finally:
            if self.cluster:
                cancel_jobs(self.cluster)
        form = way + (", 2 workers" if flags == TWO_WORKERS else "")
        if (launches := scratch / "launches").exists():
            form += f", {launches.read_text()} pipelines"
        run = {"seconds": seconds, "process_seconds": seconds, "peak_bytes": peak, "form": form}
        if self.group.setting == "objects":
            run["seconds"] = float((scratch / "net_seconds").read_text())
        return run

    def _command(self, engine, way, flags, output):
        if engine == "cli":
            words = [word.format(**self.tables) for word in shlex.split(self.job.cli)]
            program = Path(sys.executable).with_name("beam-patterns")
            return [program, *words, "-o", f"{output}/{self.job.cli_output}"]
        if engine in ("duckdb", "spark"):
            tables = [f"{table}={files}" for table, files in self.tables.items()]
            script = ["-m", "tests.benchmarks.sql_engines", engine, getattr(self.job, engine)]
            return [self.peers / "python", *script, output, *tables]
        python = self.peers / "python" if engine == "dataframes" else sys.executable
        arguments = {"group": self.group_name, "job": self.job.name, "engine": engine, "way": way}
        arguments |= {"tables": self.tables, "answer": self.answer.path, "output": output}
        request = json.dumps(arguments | {"flags": flags}, default=str)
        return [python, "-m", "tests.benchmarks.beam_engines", request]


def cancel_jobs(cluster):
    """A job outlives its stopped driver, and would slow the next one."""
    while live := [job for job in cluster.rest("jobs/overview")["jobs"] if job["end-time"] < 0]:
        for job in live:
            requests.patch(f"http://{cluster.address}/v1/jobs/{job['jid']}", timeout=30)
        time.sleep(1)
