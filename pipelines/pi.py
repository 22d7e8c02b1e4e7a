"""The `pi` command: an example of `RunTasks`."""

import functools
import itertools
import math

import beam_patterns as bp
from beam_patterns.pipelines.command import Command, Option
from beam_patterns.pipelines.job import Job

POINTS_AT_ONCE = 2**15


def hits(seed: int, points: range) -> int:
    """How many of these points of the seed's one sequence fall within the unit circle."""
    import numpy as np

    random, inside = np.random.Generator(np.random.PCG64(seed).advance(2 * points.start)), 0
    for start in points[::POINTS_AT_ONCE]:
        x, y = random.random((min(POINTS_AT_ONCE, points.stop - start), 2)).T
        inside += int(np.count_nonzero(x * x + y * y < 1))
    return inside


def estimate(samples: int, counts: list[int]) -> dict[str, float]:
    share = sum(counts) / samples
    error = 4 * math.sqrt(share * (1 - share) / samples)
    return {"pi": 4 * share, "standard_error": error, "samples": samples}


def build(job: Job) -> None:
    samples, tasks, seed = job.args.samples, job.args.tasks, job.args.seed
    if samples < 1 or not 1 <= tasks <= 10_000 or seed < 0:
        raise bp.PatternError("--samples takes 1 or more, --tasks 1 to 10000, --seed 0 or more")
    bounds = (samples * task // tasks for task in range(tasks + 1))
    ranges = itertools.starmap(range, itertools.pairwise(bounds))
    run, combine = functools.partial(hits, seed), functools.partial(estimate, samples)
    job.write(job.pipeline | "Throw darts" >> bp.RunTasks(run, ranges, combine=combine))


COMMAND = Command(
    "pi",
    "Estimate pi from random points, with the same answer on any number of workers.",
    build,
    options=[
        Option("--samples", "N", "how many points to draw; else 10000000", int, default=10**7),
        Option("--tasks", "N", "how many tasks share the points; else 64", int, default=64),
        Option("--seed", "N", "chooses the points; else 0", int, default=0),
    ],
    arguments=(),
    reads=False,
    examples=["--samples 1000000000 --seed 7"],
)
