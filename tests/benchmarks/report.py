"""The results file, and its tables in Markdown."""

import json
import re
import statistics

from tests.benchmarks.job import GROUPS, group_named
from tests.benchmarks.joins import STRATEGIES

LABELS = {
    "cli": "Command",
    "library": "Library",
    "reduce_side": "ReduceSideJoin",
    "replicated": "ReplicatedJoin",
    "bloom": "BloomJoin",
    "skewed": "SkewedJoin",
    "branches": "As branches",
    "apart": "Run apart",
    "beam": "Plain Beam",
    "dataframes": "Beam DataFrames",
    "spark": "PySpark",
    "duckdb": "DuckDB",
}
_PEERS = {"beam": "plain Beam", "dataframes": "DataFrames", "fixed": "the best fixed strategy"}
_PEERS |= {"branches": "branches", "apart": "the parts run apart"}
_SCALES = {"1,200 rows": 0.0002, "600,000": 0.1, "6M": 1, "60M": 10}


class Results:
    """Measurements by job and engine, saved as each one arrives."""

    def __init__(self, path):
        self.path = path
        self.jobs = json.loads(self.path.read_text())["jobs"] if self.path.exists() else {}

    def record(self, job, engine, result):
        self.jobs.setdefault(job, {})[engine] = result
        partial = self.path.with_suffix(".partial")
        partial.write_text(json.dumps({"format": 1, "jobs": self.jobs}, indent=1))
        partial.replace(self.path)


def results_at(cache, scale):
    return Results(cache / f"results-{scale:g}.json")


def markdown(results):
    sections = [_section(name, results.jobs) for name in GROUPS]
    parts = [_goals(results.jobs), _chart(results.jobs), *sections, _sizes(results.path.parent)]
    return "\n\n".join(filter(None, parts))


def _goals(results):
    """The geometric mean and the worst of each kind of ratio that has a goal."""

    def of(groups, wanted=lambda job: True):
        return {
            f"{name}/{job.name}": results.get(f"{name}/{job.name}", {})
            for name in groups
            for job in group_named(name).jobs
            if wanted(job)
        }

    def shuffles(job):
        return job.targets.get("beam") == 10

    files, imports = ["core", "joins", "patterns"], results.get("core/extras")
    goals = [
        ("Plain Beam, patterns that shuffle", of(files, shuffles), "beam", 20, 10),
        (
            "Plain Beam, map-only patterns",
            of(files, lambda job: not shuffles(job)),
            "beam",
            None,
            5,
        ),
        ("Plain Beam, on dicts", of(["objects"]), "beam", 3, 1 / 1.1),
        ("Plain Beam, on Flink", of(["flink"]), "beam", 10, 5),
        ("Beam DataFrames", of(files), "dataframes", 2, None),
        ("PySpark", of(files), "spark", 2, None),
    ]
    if imports:
        net = {name: _less_imports(runs, imports) for name, runs in of(files).items()}
        goals.append(("DuckDB, net of imports", net, "duckdb", 1 / 3, None))
    rows = []
    for title, jobs, peer, mean, least in goals:
        if ratios := {name: ratio for name, runs in jobs.items() if (ratio := _ratio(runs, peer))}:
            worst = min(ratios, key=ratios.get)
            verdicts = _verdict(statistics.geometric_mean(ratios.values()), mean)
            rows.append(
                [title, str(len(ratios)), verdicts, f"{worst}: {_verdict(ratios[worst], least)}"]
            )
    return table(["Against", "Jobs", "Geometric mean", "Worst"], rows) if rows else None


def _less_imports(runs, imports):
    return {
        engine: {"seconds": runs[engine]["seconds"] - imports[engine]["seconds"]}
        for engine in ("library", "duckdb")
        if "seconds" in runs.get(engine, {})
    }


def _sizes(cache):
    """The library on each job that has been measured at several scales."""
    measured = {rows: results_at(cache, scale).jobs for rows, scale in _SCALES.items()}
    rows = []
    for name in GROUPS:
        group = group_named(name)
        for key in (f"{name}/{job.name}" for job in group.jobs):
            runs = [jobs.get(key, {}) for jobs in measured.values()]
            if sum("library" in each for each in runs) > 1:
                cells = [
                    (_cell(r.get("library"), group), _verdict(_ratio(r, "beam"))) for r in runs
                ]
                rows.append([key, *(", ".join(filter(None, cell)) for cell in cells)])
    heading = "### The library at each size, and against plain Beam"
    return f"{heading}\n\n{table(['Job', *_SCALES], rows)}" if rows else None


def _chart(results):
    """A Mermaid bar for each job that was timed from file to file beside plain Beam."""
    ratios = {
        f"{name}/{job.name}": ratio
        for name in GROUPS
        if (group := group_named(name)).setting == "files"
        for job in group.jobs
        if (ratio := _ratio(results.get(f"{name}/{job.name}", {}), "beam"))
    }
    names = sorted(ratios, key=ratios.get, reverse=True)
    lines = [
        "```mermaid",
        f"%%{{init: {json.dumps({'xyChart': {'height': 100 + 20 * len(names)}})}}}%%",
        "xychart-beta horizontal",
        '    title "Times as fast as plain Beam, file to file"',
        f"    x-axis {json.dumps(names)}",
        f"    y-axis 0 --> {max(ratios.values(), default=0) + 1:.0f}",
        f"    bar {[round(ratios[name], 1) for name in names]}",
        "```",
    ]
    return "\n".join(lines) if names else None


def replace_between(page, marker, tables):
    """Replace what stands between the page's two markers of this name."""
    start, end = f"<!-- {marker} -->", f"<!-- end of {marker} -->"
    between = re.compile(rf"(?<={start}\n).*(?={end})", re.DOTALL)
    text, found = between.subn(lambda _: f"\n{tables}\n\n", page.read_text())
    if not found:
        raise SystemExit(f"{page} lacks {start} and {end}")
    page.write_text(text)


def _section(name, results):
    group = group_named(name)
    measured = {job: runs for job in group.jobs if (runs := results.get(f"{name}/{job.name}"))}
    parts = [_jobs(group, measured)] if measured else []
    if name == "core" and (imports := results.get("core/extras")):
        times = (f"{LABELS[engine]} {run['seconds']:.2f} s" for engine, run in imports.items())
        parts.append(f"Imports alone: {', '.join(times)}.")
    if name == "avro" and (coders := results.get("avro/extras")):
        rows = [
            [coder, f"{run['bytes']:.0f}", *(f"{run[s] * 1e6:.2f}" for s in ("encode", "decode"))]
            for coder, run in coders.items()
        ]
        parts.append(table(["Coder", "Bytes a record", "Encode, µs", "Decode, µs"], rows))
    return "\n\n".join([f"### {group.title}", *parts]) if parts else None


def _jobs(group, measured):
    targets = {job: group.targets(job) for job in measured}
    peers = [peer for peer in _PEERS if any(peer in each for each in targets.values())] or ["beam"]
    rows = [
        [
            job.name,
            *(_cell(runs.get(engine), group) for engine in group.engines),
            *(_verdict(_ratio(runs, peer), targets[job].get(peer)) for peer in peers),
        ]
        for job, runs in measured.items()
    ]
    against = [f"Against {_PEERS[peer]}" for peer in peers]
    return table(["Job", *map(LABELS.get, group.engines), *against], rows)


def _cell(run, group):
    if not run:
        return ""
    if "error" in run:
        return "**failed**"
    notes = [f"{run['peak_bytes'] / 1e6:,.0f} MB"] if group.setting != "objects" else []
    notes += [note.replace("_", " ") for note in run["form"].split(", ") if note not in LABELS]
    seconds = f"{run['seconds']:.{1 if run['seconds'] >= 10 else 2}f} s"
    return f"{seconds} ({', '.join(notes)})" if notes else seconds


def _ratio(runs, peer):
    """A peer's time over ours, taking the slower of our command and our library."""

    def seconds(engines):
        return [runs[engine]["seconds"] for engine in engines if "seconds" in runs.get(engine, {})]

    ours, theirs = seconds(["cli", "library"]), seconds(STRATEGIES if peer == "fixed" else [peer])
    return min(theirs) / max(ours) if ours and theirs else None


def _verdict(ratio, target=None):
    if ratio is None:
        return ""
    speed = f"{ratio:.{1 if ratio >= 2 else 2}f}x"
    if target is None:
        return speed
    return f"{speed} ({target:.2g}x {'met' if ratio >= target else '**missed**'})"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
