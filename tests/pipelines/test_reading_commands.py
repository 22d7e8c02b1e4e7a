"""Files as people have them, through the command line."""

import bz2
import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import zstandard

from tests.io.readers.support import saved


def counters(tmp_path):
    groups = json.loads((tmp_path / "counters.json").read_text())
    return groups["FileSystemCounters"] | groups["TaskCounters"]


def test_where_skips_folders_and_row_groups_and_counts_them(cli, tmp_path):
    for code in ("02134", "10001", "10002"):
        path = saved(tmp_path, f"in/zip={code}/a.parquet", "")
        pq.write_table(pa.table({"id": range(6)}), path, row_group_size=2)
    saved(tmp_path, "in/zip=02134/a.parquet", "never opened")
    where = "zip = '10001' AND id > 4"
    found = cli("filter", "in", "--where", where, "--counters", "counters.json").records
    assert found == [{"id": 5, "zip": "10001"}]
    wanted = {"FILES_READ": 1, "FILES_SKIPPED": 2, "ROW_GROUPS_SKIPPED": 2, "RECORDS_READ": 2}
    assert counters(tmp_path).items() >= wanted.items()


def test_our_own_partitions_are_compressed_escaped_and_skipped(cli, tmp_path):
    saved(tmp_path, "a.csv", "zip,note\n02134,a\n10001,=b\n,c\n")
    flags = "--output-format", "csv", "--compression", "gzip", "--escape-formulas"
    assert cli("partition", "a.csv", "--by", "zip", "-o", "out", *flags).status == 0
    found = cli("convert", "out", "--where", "zip > '1'", "--counters", "counters.json").records
    assert found == [{"zip": "10001", "note": "'=b"}]
    assert counters(tmp_path)["FILES_SKIPPED"] == 2


def test_each_record_of_each_format_is_in_the_output_or_the_rejects(cli, tmp_path):
    inputs = {
        "a.xml.zst": (
            zstandard.compress(b'<a><b><r n="1"/>\n<r n="x"/></b></a>'),
            "--record-tag=r",
        ),
        "a.json.bz2": (bz2.compress(b'[{"n": 1},\n{"n": "x"}]'), "--format=json"),
        "a.txt.gz": (gzip.compress(b"a1\nbx"), "--columns=n=1:"),
        "a.e.bz2": (bz2.compress(b"1\n2 3"), "--header=n"),
    }
    for name, (content, flag) in inputs.items():
        path = saved(tmp_path / "données [old] (1)", name, content)
        flags = "--type=n=int", "--rejects=bad.jsonl", "--counters=counters.json", "--overwrite"
        assert cli("convert", path, flag, *flags).records == [{"n": 1}]
        reject = json.loads((tmp_path / "bad.jsonl").read_text())
        assert (reject["file"], reject["line"]) == (str(path), 2)
        assert counters(tmp_path).items() >= {"RECORDS_READ": 1, "RECORDS_REJECTED": 1}.items()


def test_mistakes_are_one_line(cli, orders):
    assert "--columns: takes FIELD=START:STOP" in cli("convert", orders, "--columns", "a=3").error
    assert "xml is read but not written" in cli("convert", orders, "-o", "a.xml").error
    assert "did you mean 'total'" in cli("convert", orders, "--where", "totl > 1").error
