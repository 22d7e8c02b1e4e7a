import numpy as np
import polars as pl
import pytest

from beam_patterns._core.batching import where_keys_repeat
from beam_patterns._core.block import Columns
from beam_patterns._core.key import Key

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
