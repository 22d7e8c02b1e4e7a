import numpy as np
import polars as pl
import pytest

import beam_patterns as bp
from beam_patterns._core.batching import where_keys_repeat
from beam_patterns._core.block import Columns
from beam_patterns._core.key import Key
from tests.support import as_columns, execute

ROWS = np.arange(120_000)


@pytest.mark.parametrize(
    ("keys", "is_combined"),
    [(ROWS, False), (ROWS // 2, True), (np.where(ROWS % 5, ROWS, 0), True), (ROWS[:100], True)],
    ids=["unique", "pairs", "one hot key", "small"],
)
def test_a_combiner_is_skipped_only_where_it_could_not_help(keys, is_combined):
    block, combined = Columns(pl.DataFrame({"key": keys, "same": 0})), object()
    combine = where_keys_repeat(Key.of_fields(["same", "key"]), lambda _: combined)
    assert combine(block) is (combined if is_combined else block)


@pytest.mark.parametrize(
    ("keys", "rows", "is_held"), [(1500, 1000, True), (2000, 5000, True), (20_000, 1000, False)]
)
def test_states_wait_for_their_keys_to_repeat_while_they_fit_in_memory(keys, rows, is_held):
    frame = pl.DataFrame({"key": np.random.default_rng(0).integers(keys, size=60_000)})
    count = bp.Summarize("key", n=bp.agg.count())
    blocks = list(frame.iter_slices(rows))
    outcome = execute(lambda p: as_columns(p, blocks) | count, "--patterns_memory_mb=0.1")
    assert sorted(tuple(r.values()) for r in outcome.output) == sorted(
        frame["key"].value_counts().rows()
    )
    shuffled = outcome.counters[bp.TaskCounters.RECORDS_SHUFFLED]
    assert (shuffled == len(outcome.output)) == is_held
