import pytest

from beam_patterns.errors import PatternError
from tests.io.readers.support import read, read_all, saved, small_chunks

COLUMNS = {"zip": (0, 5), "n": (5, 9), "town": (9, None)}
TEXT = "\ufeffzip     ntown\r\n02134  12Århus \r\n\r\n1234\r\n10001    \r\n99999 0.5a b"


def test_splitting_at_any_byte_gives_the_same_records_and_rejects(tmp_path):
    path = saved(tmp_path, "a.fwf", TEXT)
    for cut in range(16, len(TEXT)):
        with small_chunks(30):
            records, rejects = read_all(path, [cut], columns=COLUMNS, skip_lines=1, rejects=True)
        assert records == [
            {"zip": "02134", "n": 12.0, "town": "Århus"},
            {"zip": "10001", "n": None, "town": None},
            {"zip": "99999", "n": 0.5, "town": "a b"},
        ]
        assert [(reject.line, reject.record) for reject in rejects] == [(4, "1234")]


def test_a_header_or_a_lack_of_columns_names_its_flag(tmp_path):
    path = saved(tmp_path, "a.fwf", TEXT)
    with pytest.raises(PatternError, match="--skip-lines"):
        read(path, columns=COLUMNS)
    with pytest.raises(PatternError, match="--columns"):
        read(path)
