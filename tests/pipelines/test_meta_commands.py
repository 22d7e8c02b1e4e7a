import json
import math

import numpy as np
import polars as pl
import pytest

from tests.support import bag


@pytest.mark.parametrize(("tasks", "workers"), [(1, 1), (7, 2), (64, 3)])
def test_pi_depends_on_the_seed_alone(cli, tasks, workers):
    points = np.random.Generator(np.random.PCG64(5)).random((100_003, 2))
    inside = np.count_nonzero((points**2).sum(axis=1) < 1)
    flags = ["--tasks", tasks, f"--direct_num_workers={workers}"]
    (result,) = cli("pi", "--samples", 100_003, "--seed", 5, *flags).records
    assert (result["pi"], result["samples"]) == (4 * (inside / 100_003), 100_003)
    assert result["standard_error"] == pytest.approx(0.0052, abs=1e-4)
    assert abs(result["pi"] - math.pi) < 3 * result["standard_error"]


def test_pi_needs_a_sample(cli):
    assert "--samples takes 1 or more" in cli("pi", "--samples", 0).error


def test_merge_writes_each_analysis_from_one_read(cli, orders, tmp_path):
    words = ["--by", "city", "--value", "total", "-n", 1, "-o", "out", "--counters", "n.json"]
    assert cli("merge", orders, *words).status == 0
    found = {
        folder.name: bag(pl.read_parquet(folder / "*.parquet").rows())
        for folder in (tmp_path / "out").iterdir()
    }
    assert found == {
        "totals": bag([("Oslo", 2, 360), ("Rome", 1, 40), (None, 1, 7)]),
        "top": bag([(1, "Oslo", 250)]),
        "histogram": bag([(250, 1), (40, 1), (110, 1), (7, 1)]),
    }
    assert json.loads((tmp_path / "n.json").read_text())["TaskCounters"]["RECORDS_READ"] == 4
