"""`dqlab.connect`: tables, keys and the values of columns."""

import datetime as dt
import uuid

import pandas as pd
import pyarrow as pa
import pytest

import dqlab
from dqlab.engines.sql.catalogue import DeclaredForeignKey


def test_tables_and_keys(sandbox):
    sandbox.execute(
        'create table "Odd ""one"".x" (b int, a int, primary key (a, b))',
        'create table orders (id int, x int, y int, foreign key (y, x) references "Odd ""one"".x")',
        "create view recent as select * from orders",
    )
    with dqlab.connect(sandbox.url) as db:
        assert {'Odd "one".x', "orders", "recent"} <= set(db.tables)
        assert db['Odd "one".x'].primary_key == ("a", "b")
        assert db["ORDERS"].foreign_keys == (DeclaredForeignKey(("y", "x"), 'Odd "one".x', ("a", "b")),)
        assert (db["recent"].primary_key, db["recent"].count()) == ((), 0)
        assert list(db["recent"].to_frame()) == ["id", "x", "y"]
        with pytest.raises(dqlab.Error, match="Did you mean 'orders'"):
            db["order"]


def test_values_are_those_of_memory(sandbox):
    when = dt.datetime(2024, 3, 31, 1, 2, 3, 999_999)
    rows = {
        "a'{b}%s": [1.5, float("nan"), float("inf")],
        "at": [when, None, when.replace(microsecond=0)],
        "zoned": pa.array([when, None, when], pa.timestamp("us", "Europe/Rome")),
        "text": ["a\\", "", None],
    }
    table = sandbox.load("t", pa.table(rows))
    assert [one.type for one in table.columns.values()] == ["float", "timestamp", "instant", "text"]
    found = table.to_frame()
    for name, expected in pa.table(rows).to_pandas().items():
        assert found[name].isna().equals(expected.isna())
        assert found[name].dropna().tolist() == expected.dropna().tolist()
    assert table.where(table.column("a'{b}%s").value.is_(None)).count() == 1
    assert table.where(table.column("text").value.eq("a\\")).where("1 = 1 or 2 = 2 -- all").count() == 1


@pytest.mark.parametrize(
    "sql",
    [
        "delete from t",
        "select 1; delete from t",
        "with gone as (delete from t returning *) select * from gone",
        "select * into copy from t",
        "select nextval('ids')",
    ],
)
def test_a_query_that_writes_is_refused(sandbox, sql):
    table = sandbox.load("t", pd.DataFrame({"n": [1, 2]}))
    with pytest.raises(dqlab.Error, match="only reads"):
        sandbox.db.query(sql)
    assert table.count() == sandbox.db.query("select * from t; -- all").count() == 2


def test_other_schemas_and_temporary_tables(sandbox):
    schema = f"Sales {uuid.uuid4().hex}"
    making = (
        f"attach ':memory:' as \"{schema}\"" if sandbox.dialect == "sqlite" else f'create schema "{schema}"'
    )
    sandbox.execute(
        making,
        f'create table "{schema}".orders as select 1 as n',
        "create table orders as select 2 as n",
        "create temporary table draft as select 3 as n",
    )
    names = [f"{schema}.orders", (schema, "orders"), "orders", "draft"]
    assert [sandbox.db[name].dq.metric("max", "n") for name in names] == [1, 1, 2, 3]
    assert names[0] in sandbox.db.tables
    sandbox.execute(f'drop table "{schema}".orders')


def test_ranges_of_rows_follow_the_primary_key(sandbox):
    sandbox.execute("create table log (id int primary key)", "insert into log values (3), (1), (4), (2)")
    dq = dqlab.scan(sandbox.db["log"], window_rows=2, keep_rows=0)
    assert dq.series("max", "id").tolist() == [2, 4]


def test_a_users_metric_that_merges_is_streamed(sandbox):
    dq = dqlab.scan(sandbox.load("t", pd.DataFrame({"n": [1, 2, 3]})), keep_rows=0)
    squares = dqlab.define_metric(lambda n: (n**2).sum(), name="squares", merge=lambda a, b: a + b)
    assert dq.metric(squares, "n") == 14
    with pytest.raises(dqlab.RowsUnavailable, match="stay in the database"):
        dq.suggest_fixes()


@pytest.mark.parametrize("address", ["host=db password=hunter2", "ann:hunter2@db/shop"])
def test_what_is_no_url_shows_no_password(address):
    with pytest.raises(dqlab.Error, match="Give a URL") as refused:
        dqlab.connect(address)
    assert "hunter2" not in str(refused.value)
