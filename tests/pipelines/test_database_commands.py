import sqlite3

import pytest

SITE = "sqlite:///site.db?"


def test_generated_tables_are_joined_into_a_third(cli, tmp_path):
    for table in ("users", "posts"):
        assert (
            cli("generate", "--table", table, "--rows", 30, "-o", f"{SITE}table={table}").status
            == 0
        )
    sides = (
        f"{SITE}table=posts&ranges=2",
        f"{SITE}query=SELECT user_id, name FROM users WHERE 1 & 1",
    )
    words = ["join", *sides, "--on", "user_id", "-o", f"{SITE}table=both"]
    assert cli(*words).status == 0
    assert "already exists" in cli(*words).error
    assert cli(*words, "--append").status == 0

    sql = sqlite3.connect(tmp_path / "site.db").execute
    expected = sql("SELECT * FROM posts JOIN (SELECT user_id, name FROM users) USING (user_id)")
    assert sorted(sql("SELECT * FROM both")) == sorted(list(expected) * 2)
    assert sql("SELECT count(*) FROM both").fetchall() == [(60,)]


def test_a_failed_job_makes_no_database(cli, tmp_path):
    (tmp_path / "cases.csv").write_text("a\n1\n")
    words = ["convert", "cases.csv", "-o", "sqlite:///new.db?table=sqlite_master"]
    assert "reserved" in cli(*words).error
    assert [path.name for path in tmp_path.iterdir()] == ["cases.csv"]


@pytest.mark.parametrize(
    "line",
    [
        "{url}",
        "join a b {url} --on k",
        "top a --by k -n {url}",
        "convert a {url}",
        "convert a --rejects {url}",
        "convert a --counters {url}",
        "partition a --by k -o {url}",
        "join {url} {url} --on k --strategy composite",
        "bloom filter a --by k --filter {url}",
        "convert mysql://ann:s3cret@127.0.0.1/shop",
    ],
)
def test_a_url_in_the_wrong_place_keeps_its_password(cli, line):
    words = line.format(url="postgresql://ann:s3cret@127.0.0.1/shop?table=t").split()
    assert "s3cret" not in cli(*words).error


def test_generating_fields_of_ones_own(cli):
    fields = ["id=sequence(5)", "tag=template('#{}', choice(['a=b']))", "no=text().or_null(1)"]
    records = cli("generate", "--rows", 2, *(f"--field={each}" for each in fields)).records
    assert records == [{"id": n, "tag": "#a=b", "no": None} for n in (5, 6)]
    assert "did you mean 'zipf'" in cli("generate", "--field", "a=zipff(3)").error
    assert "unknown specification" in cli("generate", "--field", "a=open('x')").error
    assert "takes a call such as" in cli("generate", "--field", "a=zipf(").error


def test_a_condition_applies_to_a_table_and_a_refused_append_leaves_nothing(cli, orders, tmp_path):
    url = f"{SITE}table=orders"
    assert cli("convert", orders, "-o", url).status == 0
    assert cli("filter", url, "--where", "total < 50", "--select", "id").records == [
        {"id": 2},
        {"id": 4},
    ]
    assert "exists" in cli("convert", orders, "-o", url, "--append", "--rejects", orders).error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["orders.csv", "site.db"]
