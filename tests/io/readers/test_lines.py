import bz2
import gzip
import io

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_patterns import PatternError
from beam_patterns.io.readers import framing
from tests.io.readers.support import read, read_all, saved, small_chunks

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "zst": zstandard.compress}
SAMPLES = {
    "txt": "Zoë\n",
    "csv": "line\nZoë\n",
    "jsonl": '{"line": "Zoë"}\n',
    "json": '[{"line": "Zoë"}]',
}


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.text('aé😀 "\n\r', max_size=20), st.sets(st.integers(1, 30)), st.integers(1, 9))
def test_text_split_anywhere_has_pythons_lines(tmp_path_factory, text, cuts, chunk):
    path = saved(tmp_path_factory.getbasetemp(), "lines.txt", text)
    expected = [{"line": line.removesuffix("\n")} for line in io.StringIO(text, newline=None)]
    with small_chunks(chunk):
        assert read(path, cuts=cuts) == expected


@pytest.mark.parametrize("extension", PACKERS)
def test_compressed_files_are_streamed_to_their_last_member(tmp_path, extension):
    pack = PACKERS[extension]
    packed = pack(b'a,b\n1,"x\ny"\n') + pack(b"2,z\n")
    with small_chunks(4):
        records = read(saved(tmp_path, f"a.csv.{extension.upper()}", packed))
    assert records == [{"a": 1, "b": "x\ny"}, {"a": 2, "b": "z"}]


@pytest.mark.parametrize("extension", PACKERS)
@pytest.mark.parametrize("lost", [1, 9, 200])
def test_a_truncated_file_fails_by_name(tmp_path, extension, lost):
    packed = PACKERS[extension]("".join(f"{n * n}\n" for n in range(999)).encode())
    with pytest.raises(PatternError, match=f"cut.txt.{extension}: is truncated"):
        read(saved(tmp_path, f"cut.txt.{extension}", packed[:-lost]))


@pytest.mark.parametrize("extension", SAMPLES)
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_utf_16_needs_no_flag(tmp_path, extension, encoding):
    data = SAMPLES[extension].encode(encoding)
    assert read(saved(tmp_path, f"a.{extension}", data), cuts=[5]) == [{"line": "Zoë"}]
    assert read(saved(tmp_path, f"a.{extension}.gz", gzip.compress(data))) == [{"line": "Zoë"}]


@pytest.mark.parametrize("extension", SAMPLES)
def test_another_encoding_is_refused_until_it_is_named(tmp_path, extension):
    path = saved(tmp_path, f"a.{extension}", SAMPLES[extension].encode("cp1252"))
    with pytest.raises(PatternError, match="is not utf-8 text; set encoding= / --encoding"):
        read(path)
    assert read(path, encoding="cp1252") == [{"line": "Zoë"}]


@pytest.mark.parametrize("extension", SAMPLES)
def test_a_byte_order_mark_is_dropped(tmp_path, extension):
    path = saved(tmp_path, f"a.{extension}", "\ufeff" + SAMPLES[extension])
    assert read(path, cuts=range(9)) == [{"line": "Zoë"}]


def test_bytes_outside_a_named_encoding_are_refused(tmp_path):
    with pytest.raises(PatternError, match="is not cp1252 text"):
        read(saved(tmp_path, "a.txt", b"fine\n\x81\n"), encoding="cp1252")


@pytest.mark.parametrize("cuts", [(), range(0, 999, 7), range(0, 999, 150)])
def test_an_unclosed_quote_stops_at_the_record_limit(tmp_path, monkeypatch, cuts):
    monkeypatch.setattr(framing, "MAX_RECORD_BYTES", 50)
    path = saved(tmp_path, "a.csv", "a,b\n" + "1,x\n" * 40 + '2,"open\n' + "3,y\n" * 99)
    with small_chunks(16), pytest.raises(PatternError, match=r"line 42: .* limit; is a quote"):
        read_all(path, cuts=cuts, rejects=True)
