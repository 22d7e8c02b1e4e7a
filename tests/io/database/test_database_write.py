import datetime
import math
from decimal import Decimal

import apache_beam as beam
import polars as pl
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner, fn_runner

import beam_patterns as bp
from beam_patterns._core.block import Objects
from beam_patterns.io.database.address import Address
from beam_patterns.io.database.base import Part, driver, quoted
from beam_patterns.io.database.columns import storable
from beam_patterns.io.database.write import commit
from tests.support import TINY, as_columns, as_objects, bag, execute, run

HOSTILE = "x\"; DROP TABLE other; -- %s ? :a $1 'é"


def sink_for(database, table="t", append=False, overwrite=False):
    address = Address.of(database.url)
    sink = driver(beam.Pipeline("FnApiRunner"), address, "Sink")(address, table, append, overwrite)
    if append:
        sink.open()
    return sink


def staged(sink, *batches):
    frames = [storable(Objects(batch), sink, sink.appended_to) for batch in batches]
    parts = [Part(frame.schema, frame.height, at) for at, frame in enumerate(frames)]
    for part, frame in zip(parts, frames, strict=True):
        sink.stage(part, frame)
    return parts


def write(database, *batches, **how):
    """What the transform does, without a runner."""
    sink = sink_for(database, **how)
    try:
        commit(sink, staged(sink, *batches), pl.Schema(), False)
    finally:
        sink.remove(sink.run)


def test_values_and_hostile_names_come_back_unchanged(database):
    database.sql("CREATE TABLE other (n integer)")
    utc = datetime.datetime(2024, 1, 31, 12, tzinfo=datetime.UTC)
    fields = {
        HOSTILE: [HOSTILE, "", '\ufeff"a",\r\n\\.\n', "NA"],
        "*": [2**63 - 1, -(2**63) + 1, 0, None],
        "^row$": [math.nan, math.inf, 0.1 + 0.2, 5e-324],
        "part": [True, False, None, True],
        "bytes": [b"", b"\0\xff", None, b"\\x"],
        "price": [Decimal("19.99"), Decimal("-0.01"), None, Decimal("1234567890123.45")],
        "long": [Decimal("12345678901234567890.123456789"), None, None, Decimal("1e-9")],
        "huge": [10**30 + 1, None, 2**64, -1],
        "day": [datetime.date.min, datetime.date.max, None, None],
        "time": [datetime.time(1, 2, 3, 4), datetime.time(0), None, None],
        "local": [datetime.datetime(1, 1, 1), datetime.datetime.max, None, None],
        "instant": [
            utc,
            None,
            None,
            utc.astimezone(datetime.timezone(datetime.timedelta(hours=2))),
        ],
        "nothing": [None] * 4,
        "nested": [[1, "a"], {"x": math.nan}, None, []],
    }
    records = [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
    outcome = execute(
        lambda p: as_objects(p, records * 2) | bp.WriteToDatabase(database.url, HOSTILE)
    )
    assert outcome.output == [outcome.counters[bp.TaskCounters.RECORDS_WRITTEN]] == [8]
    assert database.contents() == ["other", HOSTILE]
    assert bag(database.sql(f'SELECT "*" FROM {quoted(HOSTILE)}')) == bag(zip(fields["*"] * 2))

    write(database, records, table=HOSTILE, append=True)
    as_json = ['[1,"a"]', '{"x":NaN}', None, "[]"]
    expected = [record | {"nested": text} for record, text in zip(records, as_json, strict=True)]
    assert bag(run(lambda p: p | bp.ReadFromDatabase(database.url, HOSTILE))) == bag(expected * 3)


def test_batches_of_different_shapes_get_one_type_for_each_field(database):
    write(database, [{"a": 1, "b": None}], [{"a": 2.5, "c": "x"}], [{"b": 7}])
    rows = [(1.0, None, None), (2.5, None, "x"), (None, 7, None)]
    assert bag(database.sql("SELECT a, b, c FROM t")) == bag(rows)
    naive = datetime.datetime(2024, 1, 1)
    for first, second in [(2**53 + 1, 0.5), (1, "1"), (naive, naive.replace(tzinfo=datetime.UTC))]:
        with pytest.raises(bp.PatternError, match="field 'a'"):
            write(database, [{"a": first}], [{"a": second}], overwrite=True)
    assert (database.contents(), bag(database.sql("SELECT * FROM t"))) == (["t"], bag(rows))


def test_appending_fits_the_table_or_changes_nothing(database):
    columns = "n integer UNIQUE, price numeric(30,2), day date, note text DEFAULT 'none'"
    database.sql(f"CREATE TABLE t ({columns})")
    write(database, [{"day": "2024-01-31", "n": 1.0}], [{"price": 2}], append=True)
    refused = [
        ({"n": 1.5}, "field 'n' is 1.5"),
        ({"price": 0.125}, "field 'price' is 0.125"),
        ({"day": datetime.datetime(2024, 1, 1, 12)}, "field 'day'"),
        ({"nn": 1}, "unknown column 'nn'"),
        ({"n": 1}, "(?i)unique"),
        ({"price": Decimal("1234567890123456789.01")}, "round")
        if database.folder
        else ({"note": "\0"}, "NUL"),
    ]
    for record, message in refused:
        with pytest.raises(bp.PatternError, match=message):
            write(database, [{"n": 2}], [record], append=True)
    found = database.sql("SELECT n, price, CAST(day AS text), note FROM t")
    assert bag(found) == bag([(1, None, "2024-01-31", "none"), (None, 2, None, "none")])
    assert database.contents() == ["t"]


def test_sqlite_does_not_turn_appended_text_into_a_number(sqlite):
    sqlite.sql("CREATE TABLE t (zip STRING, anything)")
    write(sqlite, [{"zip": "N1 9GU", "anything": "02134"}], append=True)
    with pytest.raises(bp.PatternError, match="the text '02134'"):
        write(sqlite, [{"zip": "02134"}], append=True)
    assert sqlite.sql("SELECT * FROM t") == [("N1 9GU", "02134")]


def test_postgresql_parses_text_for_its_own_types_and_never_cuts_it(postgresql):
    postgresql.sql("CREATE DOMAIN code AS varchar(2); CREATE TABLE t (j jsonb, c code, x numeric)")
    ((schema,),) = postgresql.sql("SELECT current_schema()")
    write(
        postgresql, [{"j": {"a": [1]}, "c": "NO", "x": 0.1 + 0.2}], table=f"{schema}.t", append=True
    )
    with pytest.raises(bp.PatternError, match="too long"):
        write(postgresql, [{"c": "NOR"}], append=True)
    with pytest.raises(bp.PatternError, match="would cut the name"):
        write(postgresql, [{"c" * 64: 1}], table="u")
    assert postgresql.sql("SELECT * FROM t") == [({"a": [1]}, "NO", Decimal(str(0.1 + 0.2)))]


def test_a_retry_that_is_cut_differently_and_a_repeated_commit_write_no_row_twice(database):
    database.sql("CREATE TABLE t AS SELECT 0 AS n")
    records, sink = [{"n": n} for n in (1, 1, 2, 2, 2)], sink_for(database, append=True)
    staged(sink, records[:2], records[2:4])
    parts = staged(sink, records[:3], records[3:])
    for _ in range(2):
        commit(sink, parts, pl.Schema(), False)
    sink.remove(sink.run)
    with pytest.raises(bp.PatternError, match="staging is gone"):
        commit(sink, parts, pl.Schema(), False)
    with pytest.raises(bp.PatternError, match="has run before"):  # the whole job is restarted
        staged(sink, records)
    assert database.contents() == ["t"]
    assert database.sql("SELECT n FROM t ORDER BY n") == [(0,), (1,), (1,), (2,), (2,), (2,)]


def test_a_runner_that_retries_every_bundle_writes_no_row_twice(database, monkeypatch, tmp_path):
    """Each bundle runs twice. The first attempt at staging dies, after batches of another size."""
    database.sql("CREATE TABLE t AS SELECT 0 AS n, '' AS pad")
    attempts, numbers = tmp_path / "attempts", [n // 2 + 1 for n in range(24)]

    def flaky(_):
        is_first = not attempts.exists()
        attempts.touch()
        yield from ({"n": n, "pad": "x" * (300 if is_first else 1)} for n in numbers)
        if is_first:
            raise ConnectionError("the worker died")

    process_bundle, left_by_failure = fn_runner.BundleManager.process_bundle, []

    def twice(manager, *arguments, **settings):
        try:
            process_bundle(manager, *arguments, **settings | {"dry_run": True})
        except Exception:
            left_by_failure.extend(database.contents())
        return process_bundle(manager, *arguments, **settings)

    monkeypatch.setattr(fn_runner.BundleManager, "process_bundle", twice)
    append = bp.WriteToDatabase(database.url, "t", append=True)
    counts = run(lambda p: p | beam.Impulse() | beam.FlatMap(flaky) | append, *TINY)
    assert counts == [24, 24]  # the step that collects them runs twice too
    assert len([name for name in left_by_failure if not name.endswith("_open")]) == 2
    assert database.sql("SELECT n FROM t ORDER BY n") == list(zip([0, *numbers]))
    assert database.contents() == ["t"]


def test_two_worker_processes_write_each_row_once(postgresql, sqlite):
    def build(pipeline):
        numbers = pipeline | bp.Generate(2000, {"n": bp.gen.sequence()})
        numbers | bp.WriteToDatabase(postgresql.url, "t", append=True)
        numbers | bp.WriteToDatabase(sqlite.url, "t")

    run(build, *TINY, "--direct_running_mode=multi_processing", "--direct_num_workers=2")
    for database in (postgresql, sqlite):
        assert database.sql("SELECT n FROM t ORDER BY n") == list(zip(range(1, 2001)))
        assert database.contents() == ["t"]


def test_a_failed_audit_leaves_the_table_as_it_was(database):
    database.sql("CREATE TABLE t AS SELECT 1 AS n")
    pipeline = beam.Pipeline(FnApiRunner())
    records = as_objects(pipeline, [{"n": 2}])
    records | bp.Filter("misspelt > 1")
    records | bp.WriteToDatabase(database.url, "t", overwrite=True)
    with pytest.raises(Exception, match="unknown field 'misspelt'"):
        pipeline.run()
    assert len(database.contents()) == 2
    bp.discard_unfinished(pipeline)
    assert (database.contents(), database.sql("SELECT * FROM t")) == (["t"], [(1,)])


def test_overwriting_in_order_and_with_no_records(database):
    database.sql("CREATE TABLE t AS SELECT 'old' AS old")
    staged(sink_for(database), [{"of": "a killed run"}])

    def build(pipeline):
        numbers = as_columns(pipeline, pl.DataFrame({"n": [n * 37 % 150 for n in range(150)]}))
        numbers | bp.WriteToDatabase(database.url, "t", overwrite=True, order_by="n:desc")
        as_objects(pipeline, []) | bp.WriteToDatabase(database.url, "none", schema={"a": int})

    run(build, *TINY)
    assert database.sql("SELECT * FROM t") == list(zip(range(149, -1, -1)))
    assert (database.contents(), database.sql("SELECT a FROM none")) == (["none", "t"], [])


def test_sqlite_takes_names_in_any_letter_case_for_one_table(tmp_path):
    path = tmp_path / "shop.db"
    with beam.Pipeline("FnApiRunner") as p:
        p | beam.Create([{"n": 1}]) | bp.WriteToDatabase(path, "Orders")
    records = beam.Pipeline("FnApiRunner") | bp.ReadFromDatabase(path, "Orders")
    with pytest.raises(bp.PatternError, match="is this job's input"):
        records | bp.WriteToDatabase(path, "orders", overwrite=True)
    records | bp.WriteToDatabase(path, "Copy")
    with pytest.raises(bp.PatternError, match="already writes there"):
        records | bp.WriteToDatabase(path, "copy")


def test_a_table_is_changed_only_when_that_is_asked_for(database):
    database.sql("CREATE TABLE t AS SELECT 1 AS n")
    records = beam.Pipeline("FnApiRunner") | bp.ReadFromDatabase(database.url, "t")
    with pytest.raises(bp.PatternError, match="already exists"):
        records | "Plain" >> bp.WriteToDatabase(database.url, "t")
    with pytest.raises(bp.PatternError, match="is this job's input"):
        records | "Over" >> bp.WriteToDatabase(database.url, "t", overwrite=True)
    sink = sink_for(database, "late")
    database.sql("CREATE TABLE late AS SELECT 1 AS n")
    with pytest.raises(bp.PatternError, match="already exists"):
        commit(sink, staged(sink, [{"n": 2}]), pl.Schema(), False)
    assert database.sql("SELECT * FROM late") == [(1,)]
