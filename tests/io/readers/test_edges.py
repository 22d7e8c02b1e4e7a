import pytest

from beam_patterns.errors import PatternError
from tests.io.readers.support import read, read_all, saved, small_chunks

EDGES = [{"source": 1, "target": 2}, {"source": 2, "target": 30}, {"source": 30, "target": 1}]
UNTIDY = "\ufeff# a graph\r\n% of 3\r\n\r\n  1   2\r\n# more\r\n2\t \t30 # why\r\n\r\n30 1  "


@pytest.mark.parametrize(
    "text", ["1 2\n2 30\n30 1\n", "# From\tTo\n1\t2\n2 30\n30\t1", "1 2\r2 30\r30 1\r", UNTIDY]
)
def test_any_spacing_gives_the_same_edges(tmp_path, text):
    assert read(saved(tmp_path, "g.E", text)) == EDGES


def test_splitting_at_any_byte_changes_nothing(tmp_path):
    path = saved(tmp_path, "g.edges", UNTIDY)
    with small_chunks(7):
        for cut in range(len(UNTIDY)):
            assert read(path, cuts=[cut]) == EDGES


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("1 2 3\n2 1 0.5\n", {}, [(1, 2, 3.0), (2, 1, 0.5)]),
        ("1 2\n2 x\n", {}, [("1", "2"), ("2", "x")]),
        ("1.1 1.10\n007 NA\n", {}, [("1.1", "1.10"), ("007", "NA")]),
        ('ann #beam\n#bob ann\n"a b\n', {}, [("ann", "#beam"), ('"a', "b")]),
        ("# ids\n7\n 8\n", {"header": ["vertex"]}, [(7,), (8,)]),
        ("from to\n1 2\n", {"skip_lines": 1}, [(1, 2)]),
        ("hub 2\n1 2\n", {"skip_lines": 0}, [("hub", "2"), ("1", "2")]),
        ("# nothing\n", {}, []),
    ],
)
def test_values(tmp_path, text, options, rows):
    records = read(saved(tmp_path, "g.txt", text), format="edges", **options)
    assert repr([tuple(record.values()) for record in records]) == repr(rows)


@pytest.mark.parametrize(
    "text",
    ["#\nfrom to\n1 2\n", "#\nSource Target\na b\n", "%%MatrixMarket matrix\n2 2 1\n1 2 5\n"],
)
def test_a_header_is_no_edge(tmp_path, text):
    with pytest.raises(PatternError, match=r"line 2: looks like a header.*--skip-lines to 2"):
        read(saved(tmp_path, "g.e", text))


def test_a_line_of_another_width_is_rejected_as_it_was_written(tmp_path):
    records, rejects = read_all(saved(tmp_path, "g.e", "# g\n1 2\n3\n4  5 6\n"), rejects=True)
    assert records == EDGES[:1]
    assert [reject[1:] for reject in rejects] == [
        (3, "has 1 cell between spaces or tabs, not 2 (source, target)", "3"),
        (4, "has 3 cells between spaces or tabs, not 2 (source, target)", "4  5 6"),
    ]
