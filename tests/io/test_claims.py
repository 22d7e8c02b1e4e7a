from pathlib import Path

import apache_beam as beam

import beam_patterns as bp
from beam_patterns.io.output.claims import paths_read

TESTS = Path(__file__).parents[1]


def test_every_pattern_that_opens_files_says_which():
    bucketed, bloom = TESTS / "joins/bucketed-v1", TESTS / "filtering/version_1.bloom"
    pipeline = beam.Pipeline("FnApiRunner")
    pipeline | bp.CompositeJoin(bucketed, bucketed)
    pipeline | bp.Read(__file__, format="text") | bp.FilterByBloom("line", bloom)
    assert paths_read(pipeline) == [str(bucketed), str(bucketed), __file__, str(bloom)]
