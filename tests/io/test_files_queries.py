"""Queries through SQLite, DuckDB and a PostgreSQL server of the tests' own."""

import contextlib
import datetime as dt
import sqlite3
from decimal import Decimal

import duckdb
import pandas as pd
import pytest
import sqlalchemy
from click.testing import CliRunner
from file_helpers import columns_of, through_a_job

import dqlab
from dqlab import rules
from dqlab.cli import main
from dqlab.common import errors
from dqlab.io import open_input
from dqlab.io.databases import reader
from dqlab.io.databases import reader as query_reader

END = dt.datetime(9999, 12, 31)


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(reader, "_ROWS", 4)
    monkeypatch.setattr(query_reader, "_MOST_IN_MEMORY", 100)


@pytest.fixture
def shop():
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        yield connection


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        (10, 9.99, [10, 9.99]),
        (None, 2**60 + 1, [None, 2**60 + 1]),
        (None, "2024-01-02", [None, dt.datetime(2024, 1, 2)]),
        ("", 2.5, [None, 2.5]),
        (2.5, "", [2.5, None]),
    ],
)
def test_late_rows_of_a_query_widen_its_types(shop, tmp_path, first, last, expected):
    shop.execute("create table t (id integer, v)")
    shop.executemany("insert into t values (1, ?)", [(first,)] * 9 + [(last,)] * 2)
    shop.set_trace_callback((ran := []).append)
    values, query = [expected[0]] * 9 + [expected[1]] * 2, "select * from t"
    assert columns_of(dqlab.read(query, connection=shop))["v"] == values
    assert through_a_job(query, tmp_path, connection=shop)["v"] == values
    for keep_rows in (0, 100):
        scanned = dqlab.scan(query, connection=shop, keep_rows=keep_rows)
        assert scanned.metric("max", "v") == max(filter(None, values))
    assert len(ran) == 4


def test_duckdb_types(tmp_path):
    query = """select interval '1 month 2 days 3 seconds' as wait, 'infinity'::date as day,
        'infinity'::timestamptz as "until", 1.5::decimal(9, 2) as net, (2::hugeint << 100) as sum,
        18446744073709551615::ubigint as id, '10:00:00+02'::timetz as opens, union_value(n := 2) as either,
        {'waits': [interval 1 day, null]} as nested"""
    expected = {
        "wait": [dt.timedelta(32, 3)],
        "day": [END.date()],
        "until": [END.replace(tzinfo=dt.UTC)],
        "net": [Decimal("1.50")],
        "sum": [2**101],
        "id": [2**64 - 1],
        "opens": ["10:00:00+02"],
        "either": [2],
    }
    with duckdb.connect() as connection:
        frame = dqlab.read(query, connection=connection).drop(columns="nested")
        assert columns_of(frame) == expected | {"day": [END]}
        nested = {"nested": [{"waits": [dt.timedelta(1), None]}]}
        assert through_a_job(query, tmp_path, connection=connection) == expected | nested
        assert dqlab.scan(query, connection=connection, keep_rows=0).metric("max", "day") == END


def test_sqlalchemy_keeps_its_transaction_or_its_lack_of_one():
    engine = sqlalchemy.create_engine("sqlite://")
    with engine.connect() as connection:
        dqlab.read("select 1", connection=connection)
        with connection.begin():
            connection.exec_driver_sql("create table t (n)")
            connection.exec_driver_sql("insert into t values (7)")
            assert dqlab.read("select * from t", connection=connection)["n"].tolist() == [7]
            assert connection.in_transaction()
    engine.dispose()


@pytest.mark.parametrize("name", ["shop.csv", "shop.csv-wal"])
def test_an_output_is_never_the_database(tmp_path, name):
    sqlite3.connect(path := tmp_path / "shop.csv").close()
    words = ["select 1", "--connection", f"sqlite:///{path}", "-o", str(tmp_path / name)]
    result = CliRunner().invoke(main, ["impute", *words])
    assert (result.exit_code, "would overwrite" in result.stderr, path.read_bytes()) == (2, True, b"")


@pytest.fixture(params=["psycopg", "sqlalchemy", "adbc"])
def connect(request, postgres_server):
    """Gives a connection, and a function that runs a statement on it."""
    driver = pytest.importorskip("adbc_driver_postgresql.dbapi" if request.param == "adbc" else "psycopg")

    def opened(autocommit=False):
        if request.param != "sqlalchemy":
            connection = driver.connect(f"postgresql://{postgres_server}", autocommit=autocommit)
            stack.callback(connection.close)
            return connection, stack.enter_context(connection.cursor()).execute
        level = "AUTOCOMMIT" if autocommit else None
        engine = sqlalchemy.create_engine(f"postgresql+psycopg://{postgres_server}", isolation_level=level)
        stack.callback(engine.dispose)
        connection = stack.enter_context(engine.connect())
        return connection, connection.exec_driver_sql

    with contextlib.ExitStack() as stack:
        yield opened


def open_transactions(connect):
    query = "select count(*) as n from pg_stat_activity where state like 'idle in transaction%'"
    return dqlab.read(query, connection=connect(True)[0])["n"][0]


@pytest.mark.parametrize("autocommit", [False, True])
def test_postgresql_is_left_idle(connect, autocommit):
    connection, _ = connect(autocommit)
    query = "select n from generate_series(1, 30) n;"
    assert dqlab.read(query, connection=connection)["n"].tolist() == list(range(1, 31))
    assert open_input(query, connection=connection).schema.names == ["n"]
    assert len(dqlab.read("select 1 where false", connection=connection)) == 0
    for faulty in ("select * from absent", "select 1 / (n - 9) from generate_series(1, 30) n"):
        with pytest.raises(errors.BadValue, match=r"absent|division by zero"):
            dqlab.read(faulty, connection=connection)
    assert open_transactions(connect) == 0


def test_the_users_transaction_outlives_a_query_even_one_that_fails(connect):
    connection, execute = connect()
    execute("create table draft as select 7 as n")
    if not hasattr(connection, "adbc_connection"):  # ADBC cannot go back to a savepoint.
        with pytest.raises(errors.BadValue, match="absent"):
            dqlab.read("select * from absent", connection=connection)
    assert dqlab.read("select * from draft", connection=connection)["n"].tolist() == [7]
    assert open_transactions(connect) == 1
    connection.rollback()
    with pytest.raises(errors.BadValue, match="draft"):
        dqlab.read("select * from draft", connection=connection)


def test_what_a_query_writes_is_left_for_the_user_to_commit(connect):
    connection, execute = connect()
    execute("create temporary table log (n integer)")
    connection.commit()
    for end, rows in ((connection.rollback, 0), (connection.commit, 1)):
        assert len(dqlab.read("insert into log values (1) returning n", connection=connection)) == 1
        end()
        assert len(dqlab.read("select * from log", connection=connection)) == rows


def test_psycopg_fetches_from_a_cursor_on_the_server(postgres_server):
    with pytest.importorskip("psycopg").connect(f"postgresql://{postgres_server}") as connection:
        rows = reader.batches(connection, "select 1 / (n - 9) from generate_series(1, 30) n")
        assert len(next(rows)) == 4  # The ninth row, which fails, has not been computed.
        rows.close()
        assert connection.info.transaction_status == 0
        assert dqlab.read("show client_encoding", connection=connection).iloc[0, 0] == "UTF8"


def test_postgresql_types(connect, tmp_path):
    query = """select (n * n * 12.5)::numeric(12, 2) as net, case when n > 8 then 1.0 / 3 else n end as free,
        case when n > 1 then 1 else 'NaN'::numeric end as gap, n * interval '1 hour' as wait,
        'infinity'::timestamp as "until", '-infinity'::date as since, lpad('7', 32, '0')::uuid as id,
        case when n > 8 then '{"a": 1, "late": 2}' else '{"a": 1}' end::jsonb as facts, null::bigint as unset
        from generate_series(1, 9) n"""
    connection, _ = connect()
    frame = dqlab.read(query, connection=connection)
    for columns in (columns_of(frame), through_a_job(query, tmp_path, connection=connection)):
        last = {name: values[-1] for name, values in columns.items()}
        assert "late" in last.pop("facts")
        assert (pd.Timestamp(last.pop("since")).year, columns["gap"][0]) == (1, None)
        assert last == {
            "net": Decimal("1012.50"),
            "free": Decimal("0." + "3" * 20),
            "gap": 1,
            "wait": dt.timedelta(hours=9),
            "until": END,
            "id": "00000000-0000-0000-0000-000000000007",
            "unset": None,
        }
    assert str(open_input(query, connection=connection).schema.field("net").type) == "decimal128(12, 2)"
    assert dqlab.Suite([rules.between("net", 0, 2000)]).validate(query, connection=connection).passed


def test_money_through_adbc_is_an_amount(postgres_server):
    with pytest.importorskip("adbc_driver_postgresql.dbapi").connect(
        f"postgresql://{postgres_server}"
    ) as connection:
        query = "select unnest(array['1234.5', '-0.07', null]::money[]) as net"
        assert dqlab.read(query, connection=connection)["net"].tolist() == [
            Decimal("1234.5"),
            Decimal("-0.07"),
            None,
        ]
