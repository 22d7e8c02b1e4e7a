import gzip

import pytest

from beam_patterns import PatternError
from tests.io.readers.support import read, read_all, saved, small_chunks

SALES = "id,total\n1,1200.5\n2,40\n"
RECORDS = [{"id": 1, "total": 1200.5}, {"id": 2, "total": 40.0}]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", SALES + "Total,1240.5"),
        ("a.csv", SALES + '"Grand total:","1,241"\r\n,\r\n\r\n'),
        ("a.csv", "id;total\n1;1.200,5\n2;40\nSUM;1.240,5\n".encode("utf-16")),
        ("a.csv.gz", gzip.compress(f"{SALES}Totals,1240.5\n".encode(), mtime=0)),
    ],
)
def test_a_last_row_of_totals_is_an_error_until_it_is_skipped_or_kept(tmp_path, name, content):
    path = saved(tmp_path, name, content)
    for options in ({}, {"cuts": range(0, 60, 7)}, {"types": {"id": str, "total": str}}):
        with small_chunks(16), pytest.raises(PatternError, match=r"line 4: holds the totals"):
            read(path, **options)
    assert read(path, totals="skip") == RECORDS
    with small_chunks(16):
        assert read(path, totals="skip", cuts=range(0, 60, 7)) == RECORDS
    assert len(read(path, totals="keep")) == 3


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("a.csv", "Shell,5\nBP,3\nTotal,9"),
        ("a.csv", "Shell,5\nBP,3\nEni,8"),
        ("a.csv", "Shell,5\nTotal,5"),
        ("a.csv", "Shell,0\nBP,0\nTotal,0"),
        ("a.csv", "Total,5\nBP,3\nTotal,8"),
        ("a.csv", "Shell,5\nBP,3\nTotal,8\nEni,1"),
        ("part-00000-1f0c2a9e.csv", "Shell,5\nBP,3\nTotal,8"),
    ],
)
def test_any_other_row_is_a_record(tmp_path, name, rows):
    path = saved(tmp_path, name, f"firm,n\n{rows}")
    for options in ({}, {"totals": "skip", "cuts": range(0, 60, 3)}):
        assert "\n".join(f"{each['firm']},{each['n']}" for each in read(path, **options)) == rows


def test_skipping_loses_no_malformed_line(tmp_path):
    path = saved(tmp_path, "a.csv", f"{SALES}Total,1240.5\nTotal rows: 2\n")
    for cuts in ((), range(60)):
        records, rejects = read_all(path, totals="skip", rejects=True, cuts=cuts)
        assert (len(records), [reject.line for reject in rejects]) == (3, [5])
