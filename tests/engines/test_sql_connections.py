"""What dqlab does, and does not do, to a connection: transactions, snapshots, interrupts and failures."""

import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import uuid

import duckdb
import pandas as pd
import psycopg
import pyarrow as pa
import pytest
import sqlalchemy
from adbc_driver_postgresql import dbapi as adbc
from click.testing import CliRunner

import dqlab
from dqlab.cli import main
from dqlab.engines.sql.session import DatabaseSession

only_postgres = pytest.mark.parametrize("sandbox", ["postgres"], indirect=True)
ORDERS = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=8, freq="D"), "net": [1.0, 3.0] * 4})


@pytest.fixture
def ctrl_c():
    """Presses it soon. A shell's background job starts with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, before)


def open_transactions(sandbox):
    query = "select count(*) from pg_stat_activity where state <> 'idle' and pid <> pg_backend_pid()"
    return sandbox.connection.execute(f"{query} and backend_type = 'client backend'").fetchone()[0]


def test_the_users_transaction_goes_on(sandbox):
    table = sandbox.load("orders", ORDERS)
    sandbox.execute("begin", "delete from orders where net = 1")
    assert table.dq.series("mean", "net").max() == table.dq.metric("min", "net") == 3
    with pytest.raises(dqlab.Error, match="Cannot read"):
        sandbox.db.query("select * from absent").count()
    sandbox.execute("delete from orders", "rollback", "begin", "commit")
    assert table.count() == 8


@only_postgres
@pytest.mark.parametrize("driver", ["psycopg", "adbc", "adbc autocommit", "engine", "sqlalchemy"])
def test_each_driver_is_left_idle(sandbox, driver):
    sandbox.load("orders", ORDERS)
    sandbox.execute(
        "alter table orders add primary key (at), add tax numeric default 0.5, add r real default 0.1"
    )
    engine = sqlalchemy.create_engine(sandbox.url)
    opening = {
        "psycopg": lambda: psycopg.connect(sandbox.url, row_factory=psycopg.rows.dict_row),
        "adbc": lambda: adbc.connect(sandbox.url),
        "adbc autocommit": lambda: adbc.connect(sandbox.url, autocommit=True),
        "engine": lambda: contextlib.nullcontext(engine),
        "sqlalchemy": engine.connect,
    }
    with opening[driver]() as connection:
        for _ in range(2):  # Closing dqlab's database leaves the connection open.
            with dqlab.connect(connection) as db:
                dq = db["orders"].dq.configure(keep_rows=0)
                assert (dq.series("sum", "net").sum(), dq.metric("sum", "tax")) == (16, 4)
                assert dqlab.load(dq.to_bytes()).metric("max", "r") == pytest.approx(0.1)
                assert db["orders"].primary_key == ("at",)
                with pytest.raises(dqlab.Error, match="division by zero"):
                    db.query("select 1 / 0 as n").dq.profile()
                assert open_transactions(sandbox) == 0
    engine.dispose()


@only_postgres
@pytest.mark.parametrize("connect", [psycopg.connect, adbc.connect])
def test_uncommitted_work_survives_a_failed_query(sandbox, connect):
    sandbox.load("orders", ORDERS)
    with connect(sandbox.url) as connection, connection.cursor() as cursor:
        cursor.execute("delete from orders where net = 1")
        db = dqlab.connect(connection)
        assert db["orders"].dq.metric("rows") == 4
        with pytest.raises(dqlab.Error, match="absent"):
            db.query("select * from absent").count()
        with pytest.raises(dqlab.Error, match="division by zero"):
            db.query("select 1 / (net - 3) as n from orders").to_frame()
        assert sandbox.db["orders"].count() == 8
        cursor.execute("insert into orders select * from orders")
        connection.commit()
    assert sandbox.db["orders"].dq.metric("sum", "net") == 24


@only_postgres
def test_a_function_cannot_write(sandbox):
    table = sandbox.load("orders", ORDERS)
    sandbox.execute("create function clear() returns int language sql as 'delete from orders; select 1'")
    with pytest.raises(dqlab.Error, match="read-only"):
        sandbox.db.query("select clear()").to_frame()
    assert table.count() == 8


def test_a_rollback_is_a_change(sandbox):
    dq = sandbox.load("orders", ORDERS).dq
    sandbox.execute("begin", "update orders set net = 5")
    assert dq.configure(keep_rows=0).metric("sum", "net") == 40
    sandbox.execute("rollback")
    assert dq.series("sum", "net").sum() == dq.metric("sum", "net") == 16


def test_figures_of_two_versions_never_mix(sandbox):
    table = sandbox.load("orders", ORDERS)
    dq = table.dq.configure(keep_rows=0)
    assert dq.metric("sum", "net") == 16
    sandbox.execute("update orders set net = net * 2")
    assert dq.metric("sum", "net") == 16
    assert dq.series("sum", "net").sum() == dq.metric("sum", "net") == 32
    sandbox.execute("alter table orders add tax int", "update orders set tax = 1")
    assert table.refresh().dq.metric("sum", "tax") == 8


@only_postgres
@pytest.mark.parametrize("connect", [psycopg.connect, adbc.connect])
@pytest.mark.parametrize("autocommit", [True, False])
def test_one_call_sees_one_snapshot(sandbox, monkeypatch, connect, autocommit):
    sandbox.load("orders", ORDERS)
    sql, writes = DatabaseSession.sql, []

    def writing_meanwhile(self, query):
        writes.append(sandbox.execute("insert into orders values ('2024-01-02', 2)"))
        return sql(self, query)

    with connect(sandbox.url, autocommit=autocommit) as connection:
        dq = dqlab.connect(connection)["orders"].dq.configure(keep_rows=0)
        monkeypatch.setattr(DatabaseSession, "sql", writing_meanwhile)
        rows = dq.series("rows").sum()
        assert 8 < rows == dq.metric("rows") < 8 + len(writes)


def test_ctrl_c_cancels_the_query(sandbox, ctrl_c):
    last = 3_000_000 if sandbox.dialect == "duckdb" else 200_000_000  # About a minute.
    steps = f"with recursive n(i) as (select 1 union all select i + 1 from n where i < {last})"
    started = time.monotonic()
    ctrl_c()
    with pytest.raises(KeyboardInterrupt):
        sandbox.db.query(f"{steps} select max(i) as i from n").dq.profile()
    assert time.monotonic() - started < 10
    sandbox.execute("begin", "commit")
    assert sandbox.load("orders", ORDERS).count() == 8


@only_postgres
def test_a_missing_right_and_a_lost_connection(sandbox):
    sandbox.load("orders", ORDERS)
    [schema], role = sandbox.connection.execute("select current_schema()").fetchone(), f"r{uuid.uuid4().hex}"
    sandbox.execute(f"create role {role} login", f"grant usage on schema {schema} to {role}")
    with dqlab.connect(sandbox.url.replace("ann@", f"{role}:hunter2@")) as db:
        dq = db["orders"].dq
        with pytest.raises(dqlab.Error, match="permission denied for table orders") as denied:
            dq.profile()
        sandbox.execute(f"grant select on orders to {role}")
        revision = dq.revision
        sandbox.execute(
            f"select pg_terminate_backend(pid, 5000) from pg_stat_activity where usename = '{role}'"
        )
        sandbox.execute(f"alter role {role} nologin")
        for _ in range(2):
            with pytest.raises(dqlab.Error, match="Cannot read from postgresql://127") as lost:
                dq.findings()
        assert (dq.revision, dq.metric("sum", "net")) == (revision, 16)
        assert "hunter2" not in f"{denied.value} {lost.value} {db!r} {lost.value.__cause__}"
    with pytest.raises(dqlab.Error, match="Cannot connect") as refused:
        dqlab.connect(sandbox.url.replace("ann@", "nobody:hunter2@"))
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("connect", [sqlite3.connect, duckdb.connect])
def test_a_file_by_its_path(tmp_path, connect):
    with contextlib.closing(connect(str(path := tmp_path / "the shop's.db"))) as own:
        own.execute("create table orders as select 7 as net")
    before = path.read_bytes()
    with dqlab.connect(path) as db:
        assert db["orders"].dq.metric("max", "net") == 7
        if db.dialect == "duckdb":
            assert db.query("select current_setting('threads') as n").dq.metric("max", "n") == pa.cpu_count()
    with pytest.raises(dqlab.Error, match="closed"):
        db["orders"]
    assert ([*tmp_path.iterdir()], path.read_bytes()) == ([path], before)


@pytest.mark.parametrize("name", ["{}/absent.db", "sqlite:///{}/absent.db", "duckdb:///{}/absent.db", "{}"])
def test_no_file_is_made(tmp_path, name):
    with pytest.raises(dqlab.Error, match="Cannot"):
        dqlab.connect(name.format(tmp_path))
    assert not [*tmp_path.iterdir()]


def test_texts_too_long_for_the_small_memory_of_a_scan(tmp_path, monkeypatch):
    monkeypatch.setattr("dqlab.io.databases.duckdb_memory._BYTES", 2**20)
    with duckdb.connect(path := tmp_path / "shop.duckdb") as own:
        own.execute("create table notes as select range n, repeat(md5(n::text), 400) note from range(1000)")
    with dqlab.connect(path) as db:
        assert db["notes"].dq.metric("distinct", "note") == 1000
    with dqlab.connect(path) as db, (table := db["notes"]).scanning():
        assert table.to_frame()["n"].tolist() == list(range(1000))


def test_duckdb_through_adbc():
    import adbc_driver_duckdb.dbapi

    with adbc_driver_duckdb.dbapi.connect() as connection, connection.cursor() as cursor:
        cursor.execute("create table orders as select 7 as net")
        assert dqlab.connect(connection)["orders"].dq.metric("max", "net") == 7
        connection.rollback()
        assert dqlab.connect(connection).tables == []


def test_without_the_extra():
    code = """
import sqlite3, sys
sys.modules["sqlglot"] = None
import dqlab
print(dqlab.read("select 7 as n", connection=(shop := sqlite3.connect(":memory:"))).dq.metric("max", "n"))
try:
    dqlab.connect(shop)
except dqlab.Error as error:
    print(error)
"""
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert said == "7\nWorking inside a database needs SQLGlot: pip install 'dqlab[sql]'.\n"


@pytest.mark.parametrize("missing", ["psycopg", "sqlalchemy"])
def test_a_missing_driver_is_named(monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    with pytest.raises(dqlab.Error, match=r"^This database needs .* pip install 'dqlab\[postgres\]'$"):
        dqlab.connect("postgres://ann:hunter2@/shop")


@pytest.mark.parametrize("driver", ["duckdb", "duckdb through adbc", "psycopg", "adbc"])
def test_uncommitted_work_survives_ctrl_c(request, driver, ctrl_c):
    import adbc_driver_duckdb.dbapi

    slow = "select sum(hash(a.n + b.n)) as n from numbers a, numbers b where b.n < 40"
    if "duckdb" in driver:
        connection = duckdb.connect() if driver == "duckdb" else adbc_driver_duckdb.dbapi.connect()
    else:
        url = f"postgresql://{request.getfixturevalue('postgres_server')}"
        connection, slow = (adbc if driver == "adbc" else psycopg).connect(url), "select pg_sleep(60)::text"
    with connection, contextlib.ExitStack() as stack:
        own = connection.execute("begin") if driver == "duckdb" else stack.enter_context(connection.cursor())
        own.execute("create temp table numbers as select n from generate_series(1, 300000) g(n)")
        table = dqlab.connect(connection).query(slow)
        assert table.columns
        end = time.monotonic() + 30
        ctrl_c()
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            while time.monotonic() < end:
                table.to_frame()
        assert own.execute("select count(*) from numbers").fetchall() == [(300000,)]


def test_duckdb_prints_no_progress_bar():
    with duckdb.connect() as connection:
        setting = "select current_setting('enable_progress_bar') as shown"
        connection.execute("set enable_progress_bar = true")
        assert dqlab.connect(connection).query(setting).to_frame()["shown"].tolist() == [False]
        assert connection.execute(setting).fetchall() == [(True,)]


@only_postgres
def test_a_session_that_spells_times_in_its_own_way(sandbox):
    sandbox.execute("set datestyle = German; set intervalstyle = iso_8601; set timezone = 'Asia/Tokyo'")
    table = sandbox.db.query("select timestamptz '02.03.2024 10:00' as at, interval '1 day' as took")
    assert table.to_frame().iloc[0].tolist() == [pd.Timestamp("2024-03-02 01:00Z"), pd.Timedelta(days=1)]
    assert sandbox.connection.execute("show datestyle").fetchall() == [("German, DMY",)]


@only_postgres
def test_an_engine_connects_anew_without_a_logged_failure(sandbox, caplog):
    sandbox.load("orders", ORDERS)
    engine = sqlalchemy.create_engine(sandbox.url, connect_args={"application_name": "lost"})
    table = dqlab.connect(engine)["orders"]
    sandbox.execute(
        "select pg_terminate_backend(pid, 5000) from pg_stat_activity where application_name = 'lost'"
    )
    with pytest.raises(dqlab.Error, match="Cannot read"):
        table.count()
    assert (table.count(), caplog.messages) == (8, [])
    engine.dispose()


@only_postgres
def test_a_command_cannot_write(sandbox):
    table = sandbox.load("orders", ORDERS)
    query = "delete from orders; commit; select 1"
    result = CliRunner().invoke(main, ["report", query, "--connection", sandbox.url])
    assert ("read-only" in result.output, table.count()) == (True, 8)
