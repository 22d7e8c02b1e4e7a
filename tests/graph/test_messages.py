import collections

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_patterns.graph.messages import Combiner

VALUES = [
    st.integers(-(2**63), 2**63 - 1),
    st.integers(-99, 99).map(lambda quarters: quarters / 4),
    st.builds(lambda a, b: {"a": a, "b": b}, st.integers(0, 2), st.integers(0, 9)),
]
MESSAGES = st.one_of(
    st.lists(st.tuples(st.sampled_from(vertices), values), min_size=1, max_size=20)
    for values in VALUES
    for vertices in ([5, 6, 7], [0, 10**6, 2**32 - 1])
)


@pytest.mark.parametrize("how", [min, max, sum])
@settings(max_examples=40)
@given(MESSAGES)
def test_combining_agrees_with_python(how, messages):
    def combined(values):
        if not isinstance(values[0], dict):
            return how(values)
        if how is sum:
            return {name: sum(value[name] for value in values) for name in "ab"}
        return how(values, key=lambda value: (value["a"], value["b"]))

    received = collections.defaultdict(list)
    for to, value in messages:
        received[to].append(value)
    to, values = map(list, zip(*messages, strict=True))
    table = pl.DataFrame({"to": pl.Series(to, dtype=pl.UInt32), "message": values})
    assert Combiner(how)(table).rows() == [(to, combined(received[to])) for to in sorted(received)]
