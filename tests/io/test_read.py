import gzip
import io
import json
import random
from typing import NamedTuple

import apache_beam as beam
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from apache_beam.io.filesystems import FileSystems
from google.cloud.storage import Blob

import beam_patterns as bp
from beam_patterns.counters import FileSystemCounters, TaskCounters
from beam_patterns.io import read
from beam_patterns.io.readers import planning
from tests.io.readers.support import saved
from tests.support import bag, execute, run

RECORDS = [{"id": n, "note": f"line\nbreak, {n}"} for n in range(60)]


class Note(NamedTuple):
    note: str
    id: int


def parquet_of(records, **options):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), sink, **options)
    return sink.getvalue()


def contents():
    csv = "id,note\n" + "".join(f'{r["id"]},"{r["note"]}"\n' for r in RECORDS)
    return {
        "a.csv": csv.encode(),
        "a.csv.gz": gzip.compress(csv.encode()),
        "a.jsonl": "\n".join(map(json.dumps, RECORDS)).encode(),
        "a.parquet": parquet_of(RECORDS, row_group_size=7),
    }


def upload(path, content):
    with FileSystems.create(path, compression_type="uncompressed") as file:
        file.write(content)


@pytest.fixture(params=["driver", "job"])
def small_splits(request, monkeypatch):
    """Splits of a few records, surveyed while the pipeline is built or else within it."""
    monkeypatch.setattr(planning, "SPLIT_BYTES", 500)
    if request.param == "job":
        monkeypatch.setattr(read, "_DRIVER_SPLITS", 0)


def test_every_format_in_splits_with_exact_counters(tmp_path, small_splits):
    paths = [saved(tmp_path, name, content) for name, content in contents().items()]
    outcome = execute(lambda p: tuple(p | path.name >> bp.Read(path) for path in paths))
    assert [bag(records) for records in outcome.output] == [bag(RECORDS)] * 4
    assert outcome.counters[FileSystemCounters.FILES_READ] == 4
    assert outcome.counters[FileSystemCounters.BYTES_READ] == sum(p.stat().st_size for p in paths)
    assert outcome.counters[TaskCounters.RECORDS_READ] == 4 * 60


def test_each_record_is_in_the_output_or_the_rejects_on_two_workers(tmp_path, small_splits):
    path = saved(tmp_path, "a.csv", contents()["a.csv"] + b"60\nx,y\n")
    outcome = execute(
        lambda p: p | bp.Read(path, types={"id": int}, rejects=True, output_type=Note),
        "--direct_num_workers=2",
        "--direct_running_mode=multi_threading",
    )
    records, rejects = outcome.output
    assert bag(records) == bag(Note(**record) for record in RECORDS)
    assert bag(rejects) == bag(
        {"file": str(path), "line": line, "reason": reason, "record": record}
        for line, reason, record in [
            (122, "has 1 cell where the header has 2", "60"),
            (123, "field 'id' is 'x', which does not fit Int64", "x,y"),
        ]
    )
    assert outcome.counters[TaskCounters.RECORDS_READ] == 60
    assert outcome.counters[TaskCounters.RECORDS_REJECTED] == 2


def test_a_malformed_row_fails_the_job(tmp_path, small_splits):
    path = saved(tmp_path, "a.csv", contents()["a.csv"] + b"60\n")
    with pytest.raises(Exception, match=r"a.csv, line 122: has 1 cell where the header has 2"):
        run(lambda p: p | bp.Read(path))


def test_many_small_files_and_empty_ones(tmp_path):
    for n in range(300):
        saved(tmp_path, f"many/{n}.csv", f"n\n{n}\n" if n else "")
    header_only, nothing = saved(tmp_path, "a.csv", "n\n"), saved(tmp_path, "a.jsonl", "")

    def count(p, path):
        total = bp.Summarize(rows=bp.agg.count(), top=bp.agg.max("n"))
        return p | f"Read {path.name}" >> bp.Read(path) | f"Count {path.name}" >> total

    counts = run(lambda p: tuple(count(p, x) for x in (tmp_path / "many", header_only, nothing)))
    assert counts == ([{"rows": 299, "top": 299}], *[[{"rows": 0, "top": None}]] * 2)


def test_cloud_storage_files_globs_and_folders(gcs, monkeypatch):
    monkeypatch.setattr(planning, "SPLIT_BYTES", 1000)
    for name, content in contents().items():
        upload(f"{gcs}/{name}", content)
    upload(f"{gcs}/logs/a.txt", b"one\ntwo")
    upload(f"{gcs}/logs/_SUCCESS", b"")
    upload(f"{gcs}/logs2/b.txt", b"not in logs")
    paths = ["a.csv", "*.gz", "a.jsonl", "a.parquet", "logs"]
    *tables, logs = run(lambda p: tuple(p | x >> bp.Read(f"{gcs}/{x}") for x in paths))
    assert [bag(records) for records in tables] == [bag(RECORDS)] * 4
    assert bag(logs) == bag([{"line": "one"}, {"line": "two"}])
    with pytest.raises(bp.PatternError, match="no such file"):
        beam.Pipeline("FnApiRunner") | bp.Read(f"{gcs}/missing.csv")


def test_only_the_parquet_fields_in_use_are_fetched(gcs, monkeypatch):
    noise = random.Random(0).randbytes
    upload(f"{gcs}/a.parquet", parquet_of([{"n": n, "big": noise(40_000)} for n in range(100)]))
    fetched, download = [], Blob.download_as_bytes

    def counting(*args, **kwargs):
        fetched.append(download(*args, **kwargs))
        return fetched[-1]

    monkeypatch.setattr(Blob, "download_as_bytes", counting)
    totals = run(lambda p: p | bp.Read(f"{gcs}/a.parquet") | bp.Summarize(total=bp.agg.sum("n")))
    assert totals == [{"total": 4950}]
    assert 0 < sum(map(len, fetched)) < 1_000_000


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["missing.csv"], {}, "missing.csv: no such file"),
        (["a.dat"], {}, "format= / --format"),
        (["a.csv", "a.txt"], {}, "a.csv is csv but .*a.txt is text"),
        (["a.csv"], {"format": "cvs"}, "did you mean 'csv'"),
        (["a.csv"], {"fields": ["nme"]}, "unknown field 'nme'; did you mean 'name'"),
        (["a.csv"], {"fields": ["name", "name"]}, "each once"),
        (["a.csv"], {"types": {"nme": int}}, "unknown field 'nme'"),
        (["a.csv"], {"types": {"name": "innt"}}, "unknown type 'innt'"),
        (["a.csv"], {"types": {"name": 3}}, "types= takes"),
        (["a.csv"], {"encoding": "hex"}, "--encoding"),
        (["a.csv"], {"delimiter": "::"}, "--delimiter"),
        (["a.csv"], {"quote": "''"}, "--quote"),
        (["a.csv"], {"decimal": ";"}, "--decimal"),
        (["a.csv"], {"date_format": "DD/MM/YYYY"}, "--date-format"),
        (["a.csv"], {"date_format": "%Q"}, "--date-format"),
        (["a.csv"], {"skip_lines": -1}, "--skip-lines"),
    ],
)
def test_mistakes_fail_while_the_pipeline_is_built(tmp_path, names, options, message):
    for name in ("a.csv", "a.txt", "a.dat"):
        saved(tmp_path, name, "name\nx\n")
    with pytest.raises(bp.PatternError, match=message):
        beam.Pipeline("FnApiRunner") | bp.Read([tmp_path / name for name in names], **options)


def test_the_smallest_and_largest_floats_are_numbers(tmp_path):
    (tmp_path / "p.csv").write_text("p\n5e-324\n1.5e-300\n1.7976931348623157e+308\n")
    records = run(lambda p: p | bp.Read(tmp_path / "p.csv"))
    assert records == [{"p": 5e-324}, {"p": 1.5e-300}, {"p": 1.7976931348623157e308}]


@pytest.mark.parametrize("spelling", ["", "*/*.csv", "k=1", "k=1/*.csv"])
def test_a_folder_in_the_middle_of_a_commit_is_refused(tmp_path, spelling):
    (tmp_path / "k=1").mkdir()
    (tmp_path / "k=1/old.csv").write_text("a\n1\n")
    (tmp_path / "_UNFINISHED").write_text("{}")
    with pytest.raises(bp.PatternError, match="may hold old and new records together"):
        run(lambda p: p | bp.Read(tmp_path / spelling))


def test_where_filters_rows_by_any_condition(tmp_path, small_splits):
    for half in (0, 1):
        saved(tmp_path, f"half={half}/a.parquet", parquet_of(RECORDS[half::2], row_group_size=7))
    reads = {
        "unselected": {
            "where": "half = 1 AND id < 4",
            "fields": ["note", "id"],
            "output_type": Note,
        },
        "function": {"where": lambda record: record["id"] == 2},
        "nothing": {"where": "half = 2"},
    }
    found = run(lambda p: {name: p | bp.Read(tmp_path, **given) for name, given in reads.items()})
    assert bag(found["unselected"]) == bag(Note(**RECORDS[n]) for n in (1, 3))
    assert found["function"] == [RECORDS[2] | {"half": 0}]
    assert found["nothing"] == []
