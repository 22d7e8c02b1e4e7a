import pickle

import numpy as np
import polars as pl
import pytest

import beam_patterns as bp
from beam_patterns._core.bloom import SEGMENTS, BloomFilter, segment_of
from beam_patterns._core.hashing import hash_keys

HASHES = hash_keys(pl.DataFrame({"id": range(400_000)}), stable=True)
MEMBERS, STRANGERS = HASHES[:100_000], HASHES[100_000:]


def filled(hashes, keys, error_rate=0.01):
    bloom = BloomFilter.sized_for(keys, error_rate)
    bloom.add(hashes)
    return bloom


def in_each_segment(hashes):
    return np.bincount(segment_of(hashes), minlength=SEGMENTS)


@pytest.mark.parametrize("count", [len, in_each_segment])
@pytest.mark.parametrize("error_rate", [0.5, 0.01, 0.001])
@pytest.mark.parametrize("keys", [0, 1, 300, 1000, 5000, 100_000])
def test_no_false_negatives_and_no_more_false_positives_than_stated(keys, error_rate, count):
    bloom = filled(MEMBERS[:keys], count(MEMBERS[:keys]), error_rate)
    assert bloom.contains(MEMBERS[:keys]).all()
    assert bloom.contains(STRANGERS).mean() <= error_rate


@pytest.mark.parametrize("error_rate", [0.01, 0.001, 1e-6])
def test_size_is_near_the_least_for_any_bloom_filter(error_rate):
    least_bits = -(10**6) * np.log2(error_rate) / np.log(2)
    assert 8 * BloomFilter.sized_for(10**6, error_rate).words.nbytes < 1.2 * least_bits


def test_merging_equals_adding_and_survives_pickling():
    merged = filled(MEMBERS[:600], 1000) | filled(MEMBERS[400:1000], 1000)
    assert np.array_equal(
        pickle.loads(pickle.dumps(merged)).words, filled(MEMBERS[:1000], 1000).words
    )
    with pytest.raises(bp.PatternError, match="one size"):
        merged | BloomFilter.sized_for(10**5, 0.01)


def test_segments_built_apart_equal_those_built_together():
    shares = [MEMBERS[segment_of(MEMBERS) % 3 == part] for part in range(3)]
    stitched = BloomFilter.stitched([filled(share, in_each_segment(share)) for share in shares])
    assert np.array_equal(stitched.words, filled(MEMBERS, in_each_segment(MEMBERS)).words)


def test_a_filter_past_the_limit_is_refused():
    with pytest.raises(bp.PatternError, match="limited to 512 MiB"):
        BloomFilter.sized_for(10**9, 0.01)


@pytest.mark.parametrize("error_rate", [0.0, 1, 0.9, "1%", float("nan")])
def test_an_impossible_error_rate_is_refused(error_rate):
    with pytest.raises(bp.PatternError, match="error_rate takes"):
        BloomFilter.sized_for(10, error_rate)
