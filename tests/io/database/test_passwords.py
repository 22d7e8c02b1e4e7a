import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import pytest
from apache_beam.transforms.display import DisplayData

import beam_patterns as bp
from beam_patterns.io.database.address import Address
from tests.postgres import PASSWORD


@pytest.mark.parametrize(
    ("url", "password"),
    [
        ("postgresql://ann:s3cret@db/shop", "s3cret"),
        ("postgres://ann:s3@c/r#e:t?@db/shop?table=t", "s3@c/r#e:t?"),
        ("postgresql+psycopg2://ann:s3%26%3F@db/shop?query=SELECT 'a@b' & 1", "s3&?"),
        ("postgresql://ann@db/shop?sslmode=require&password=s3@cret", "s3@cret"),
    ],
)
def test_a_password_is_set_apart(url, password):
    address = Address.of(url)
    assert (repr(address), address.password) == ("postgresql://ann@db/shop", password)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:s3cret?x=s3cret@db/shop",
        "postgresql://db/shop?password=a&s3cret",
        "postgresql://ann:s3cret/shop",
        "mysql://ann:s3cret@db/shop",
        "host=db password=s3cret",
        "sqlite://ann:s3cret@db",
    ],
)
def test_a_malformed_url_is_not_shown(url):
    with pytest.raises(bp.PatternError) as refused:
        Address.of(url)
    assert "s3cret" not in str(refused.value)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:s3cret@127.0.0.1/shop",
        "jdbc:postgresql://127.0.0.1/shop?user=ann&password=s3cret",
        Path("postgresql://ann:s3cret@127.0.0.1/shop"),
    ],
)
def test_a_url_in_place_of_a_path_is_refused_before_it_names_a_step(url):
    for make in (bp.Read, bp.Write, lambda u: bp.Read(["a.csv", u]), lambda u: bp.Bucket(u, "k")):
        with pytest.raises(bp.PatternError, match=r"^a database is no file; use \w+ or \w+$"):
            make(url)
    with pytest.raises(bp.PatternError) as refused:
        bp.ReadFromDatabase(Path(url), "t")
    assert "s3cret" not in str(refused.value)
    assert bp.Read("hdfs://host:8020/a@b.csv").paths_read() == ["hdfs://host:8020/a@b.csv"]


def test_step_names_and_display_data_have_no_password(postgresql, monkeypatch):
    postgresql.sql("CREATE TABLE t (n integer)")
    bare, pipeline = postgresql.url.replace(f":{PASSWORD}", ""), beam.Pipeline("FnApiRunner")
    records = pipeline | bp.ReadFromDatabase(postgresql.url, "t")
    records | bp.WriteToDatabase(bare, "u", password=PASSWORD)
    records | bp.WriteToDatabase(bare, "v", password=lambda: PASSWORD)
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    records | bp.WriteToDatabase(bare, "w")
    steps = list(pipeline.transforms_stack[0].parts)
    for step in steps:
        steps += step.parts
        shown = [step.full_label, step.transform, *DisplayData.create_from(step.transform).items]
        assert PASSWORD not in repr(shown)
    with pytest.raises(bp.PatternError, match="password authentication failed") as refused:
        records | bp.WriteToDatabase(bare, "x", password="s3cret")
    assert "s3cret" not in str(refused.value)


def test_the_commands_log_has_no_password(postgresql):
    postgresql.sql("CREATE TABLE t AS SELECT 1.5 AS n; CREATE TABLE u (n integer)")
    program = "from beam_patterns.pipelines.cli import main; main()"
    words = ["convert", f"{postgresql.url}&table=t", "-o", f"{postgresql.url}&table=u", "--append"]
    log = subprocess.run([sys.executable, "-c", program, *words, "-v"], capture_output=True).stderr
    assert b"Traceback" in log
    assert b"does not fit Int32" in log
    assert PASSWORD.encode() not in log


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    for name in ("postgres", "postgres_source"):
        monkeypatch.delitem(sys.modules, f"beam_patterns.io.database.{name}", raising=False)
    with pytest.raises(bp.PatternError, match=r"pip install 'beam-patterns\[postgresql\]'"):
        beam.Pipeline("FnApiRunner") | bp.ReadFromDatabase("postgresql://127.0.0.1/shop", "t")
