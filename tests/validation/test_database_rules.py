"""Rules on a database's table through the public calls: queries, the failing rows, and what goes wrong."""

import contextlib
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.common import errors
from dqlab.engines.sql import tuning
from dqlab.engines.sql.session import DatabaseSession
from dqlab.pipelines import steps
from dqlab.validation.data import context
from dqlab.validation.sql import counting

ROW_RULES = [
    rules.not_null("shop"),
    rules.between("net", 0, 10, where="shop == 'north'"),
    rules.matches("shop", "[a-z]+", by="net", max_count=1),
    rules.holds("net * 2 < 100", by="shop"),
    rules.has_type("net", "integer"),
]


@pytest.fixture
def orders(sandbox):
    sandbox.execute(
        "create table shops (name text primary key)",
        "insert into shops values ('north'), ('south')",
        "create table orders (id integer primary key, shop text, net float8)",
        "insert into orders values (40, 'north', 99), (10, 'north', 1), (30, 'west', 2.5), (20, null, 1)",
    )
    return sandbox.db["orders"]


@pytest.fixture
def sent(monkeypatch):
    """The queries that count rows or read some of them, and not those that only ask for types."""
    found = []

    def noting(call):
        def run(self, query):
            text = self.sql(query)
            if "COUNT(" in text or ('AS "net"' in text and "LIMIT 0" not in text):
                found.append(text)
            return call(self, query)

        return run

    for name in ("fetch", "batches"):
        monkeypatch.setattr(DatabaseSession, name, noting(getattr(DatabaseSession, name)))
    return found


def test_rules_of_rows_share_one_query_and_each_key_has_its_own(orders, sent):
    suite = dqlab.Suite(ROW_RULES)
    plan = suite.plan(orders)
    assert sent == []
    report = suite.validate(orders)
    assert sent == plan.queries == report.plan.queries
    assert len(sent) == 1
    assert report.to_frame()["failing"].tolist() == [1, 1, 0, 1, 1]
    keys = [rules.unique("net"), rules.determines("shop", "net"), rules.foreign_key("shop", "shops", "name")]
    report = (suite + keys).validate(orders, tables=orders.database)
    assert len(sent) == 1 + 4
    assert report.to_frame()["failing"].tolist()[-3:] == [1, 1, 1]


def test_many_rules_take_several_queries(orders):
    many = [rules.between("id", 0, high, where=f"net > {-high}") for high in range(counting.MOST_RULES + 20)]
    report = dqlab.Suite(many).validate(orders)
    assert len(report.plan.queries) == 2
    assert report.to_frame()["failing"].sum() == 10 + 20 + 30 + 40


def test_failing_rows_come_by_key(orders):
    others = [rules.unique("net"), rules.holds("round(net) != 1"), rules.increasing("net")]
    report = dqlab.Suite([ROW_RULES, others]).validate(orders)
    assert report.failing_rows().index.tolist() == [10, 20, 30, 40]
    assert report.failing_rows(limit=2)["id"].tolist() == [10, 20]
    assert report.failing_rows(ROW_RULES[1], limit=5).to_dict("index") == {
        40: {"id": 40, "shop": "north", "net": 99, "reasons": ROW_RULES[1].name}
    }
    assert report.failing_rows(others[0]).index.tolist() == [20]
    assert report.failing_rows(ROW_RULES[2]).empty
    good, bad = dqlab.Suite(ROW_RULES).validate(orders).split()
    assert (good.index.tolist(), bad.index.tolist()) == ([10], [20, 30, 40])


def test_a_query_has_no_key(orders):
    query = orders.database.query("select net * 2 as twice from orders")
    report = dqlab.Suite(rules.between("twice", 0, 10)).validate(query)
    assert report.failing_rows()["twice"].to_dict() == {0: 198}


def test_a_parent_may_be_anywhere(orders):
    shops, frame = orders.database["shops"], orders.to_frame()
    with dqlab.connect(other := sqlite3.connect(":memory:")) as elsewhere:
        other.executescript("create table shops (name); insert into shops values ('north'), ('north')")
        by_name = dqlab.Suite(rules.foreign_key("shop", "shops", "name"))
        for tables, method in [
            (orders.database, "sql"),
            (elsewhere, "streamed"),
            ({"shops": pd.DataFrame({"name": ["north"]})}, "streamed"),
        ]:
            report = by_name.validate(orders, tables=tables)
            assert report.plan.to_frame()["method"].tolist() == [method]
            assert report.failing_rows().index.tolist() == [30]
            assert by_name.validate(frame, tables=tables).failing_rows()["id"].tolist() == [30]
    other.close()
    bound = dqlab.Suite(rules.foreign_key("shop", shops, "name"))
    assert bound.validate(orders).failing_rows()["id"].tolist() == [30]
    assert bound.validate(frame).failing_rows()["id"].tolist() == [30]
    assert "was not given" in by_name.validate(orders).to_frame()["message"][0]


def test_the_accessor_checks_accepted_rules(sandbox, orders):
    dq = orders.dq.accept(rules.foreign_key("shop", "shops", "name"), tables=orders.database)
    assert dq.validate().failing_rows().index.tolist() == [30]
    sandbox.execute("insert into shops values ('west')")
    assert dq.validate().passed
    assert dq.validate(rules=rules.metric("max", "net", high=99)).passed


@pytest.mark.parametrize("sandbox", ["postgres"], indirect=True)
def test_a_rule_whose_sql_fails_is_streamed_and_the_others_go_on(sandbox, orders):
    chosen = [*ROW_RULES, rules.holds("net * 1e308 > 0")]
    for report in (dqlab.Suite(chosen).validate(orders), orders.dq.validate(rules=chosen)):
        assert report.to_frame()["failing"].tolist() == [1, 1, 0, 1, 1, 0]
        assert report.plan.to_frame()["method"].tolist() == ["sql"] * 5 + ["streamed"]


@pytest.mark.parametrize("sandbox", ["postgres"], indirect=True)
def test_all_queries_see_the_same_rows_also_after_one_has_failed(sandbox, orders, monkeypatch):
    sandbox.execute("update orders set net = 1e308 where id = 10")
    fetch = DatabaseSession.fetch

    def then_write(session, query):
        found = fetch(session, query)
        sandbox.execute("insert into orders select max(id) + 1, 'north', 1 from orders")
        return found

    suite = dqlab.Suite([rules.not_null("id"), rules.holds("net * net > 0"), rules.unique("id")])
    with dqlab.connect(sandbox.url) as db:
        table = db["orders"]
        monkeypatch.setattr(DatabaseSession, "fetch", then_write)
        report = (suite + rules.increasing("id") + rules.not_flat("id", 2)).validate(table)
    assert report.to_frame()["tested"].nunique() == 1
    assert report.plan.to_frame()["method"].tolist() == ["sql", "streamed", "sql", "streamed", "gathered"]


def test_a_table_that_is_gone_is_one_error(sandbox, orders):
    sandbox.execute("drop table orders")
    with pytest.raises(errors.DatabaseProblem):
        dqlab.Suite(ROW_RULES).validate(orders)


def test_names_and_values_stay_names_and_values(sandbox):
    name, value = 'a"; drop table t; --{x}%s', "'); drop table t; --\\ %s ? {x}"
    table = sandbox.load("t", pd.DataFrame({name: [value, "b", "b"], "n0": 1, "k0": 2, "a0": 3, "2013": 4}))
    chosen = [rules.one_of(name, [value], by="n0"), rules.unique(name, by="k0"), rules.between(2013, 4)]
    report = dqlab.Suite(chosen).validate(table)
    assert set(report.plan.to_frame()["method"]) == {"sql"}
    assert report.to_frame()["failing"].tolist() == [2, 1, 0]
    assert report.failing_rows()[name].tolist() == ["b", "b"]


@pytest.mark.parametrize("sandbox", ["sqlite"], indirect=True)
def test_a_stray_cell_in_sqlite_is_seen(sandbox, orders):
    suite = dqlab.Suite([rules.between("net", 0), rules.not_null("net"), rules.schema({"net": "number"})])
    assert suite.validate(orders).passed
    sandbox.execute("insert into orders values (50, 'north', 'much')")
    report = suite.validate(orders)
    assert report.to_frame()["failing"].tolist() == [1, 0, 1]
    assert report.failing_rows().index.tolist() == [50]


def test_rows_that_have_changed_are_not_guessed(sandbox, orders):
    report = dqlab.Suite(rules.increasing("net", strict=True)).validate(orders)
    sandbox.execute("delete from orders where id = 10")
    with pytest.raises(errors.RowsUnavailable, match="changed"):
        report.failing_rows()


def test_an_index_does_not_sort_the_rows(sandbox):
    table = sandbox.load("t", pd.DataFrame({"n": [1, 3, 2], "words": "many " * 200}))
    sandbox.execute("create index by_n on t (n)")
    assert dqlab.Suite(rules.increasing("n")).validate(table).failing_rows()["n"].tolist() == [2]


def test_the_filter_of_a_statistic_is_applied_in_the_database(orders):
    chosen = [rules.metric("mean", "net", high=9, where=f"shop == '{shop}'") for shop in ("north", "west")]
    report = dqlab.Suite(chosen).validate(orders)
    assert report.to_frame()["observed"].tolist() == [50, 2.5]
    assert set(report.plan.to_frame()["method"]) == {"summaries"}


@pytest.mark.parametrize("terms", [15, 95])
def test_a_long_statement_is_checked(orders, terms):
    report = dqlab.Suite(rules.holds(" + ".join(["net"] * terms) + f" <= {2 * terms}")).validate(orders)
    assert report.failing_rows().index.tolist() == [30, 40]


def test_a_databases_tables_serve_suggestions_files_and_pipelines(orders, tmp_path):
    db, frame = orders.database, pd.DataFrame({"shop": ["north", "south"] * 100})
    [found] = (rule for rule in frame.dq.suggest(tables=db) if rule.kind == "foreign_key")
    suite = dqlab.Suite(found.replace(max_share=None))
    assert suite.validate(orders).plan.to_frame()["method"].tolist() == ["sql"]
    orders.to_frame().to_parquet(path := tmp_path / "orders.parquet")
    bound = dqlab.Suite(rules.foreign_key("shop", db["shops"], "name"))
    for report in (bound.validate(path), suite.validate(path, tables=db)):
        assert report.failing_rows()["id"].tolist() == [30]
    job = dqlab.Pipeline([steps.validate(bound)], max_quarantine_share=1).run(path, output=tmp_path / "out")
    assert job.checks()["failing"].tolist() == [1]


def links_in(suite):
    chosen = (rule for rule in suite if rule.kind in ("primary_key", "foreign_key", "determines", "holds"))
    return {(rule.kind, *rule.columns): rule.severity for rule in chosen}


def test_a_large_table_gets_the_relations_that_all_of_its_rows_keep(sandbox, monkeypatch):
    monkeypatch.setattr(tuning, "SAMPLE_ROWS", 1_000)
    monkeypatch.setattr(context, "_MOST_SEARCHED_CELLS", 100)
    draw = np.random.default_rng(0)
    rows = pd.DataFrame({"sale_id": range(6_000), "user_id": draw.integers(0, 500, 6_000)})
    rows["shop"] = draw.choice(list("abcdef"), 6_000)
    rows["land"], rows["ticket_id"] = rows["shop"].isin(["a", "b"]).map(str), rows["sale_id"] % 5_700
    rows["net"], rows["tax"] = draw.integers(1, 10_000, (2, 6_000)) / 100
    rows["gross"], rows.loc[4_321, "user_id"] = (rows["net"] + rows["tax"]).round(2), 777
    sandbox.load("users", pd.DataFrame({"id": range(500)}))
    sandbox.load("shops", pd.DataFrame({"shop": list("abcdef")}))
    table = sandbox.load("sales", rows)
    suite = dqlab.DataQuality(table, keep_rows=0).suggest(tables=sandbox.db)
    assert links_in(suite) == {
        ("primary_key", "sale_id"): "error",
        ("foreign_key", "shop"): "error",
        ("foreign_key", "user_id"): "warning",
        ("determines", "shop", "land"): "error",
        ("holds", "gross", "net", "tax"): "error",
    }
    assert suite.validate(table).passed
    assert "users is too large to search" in repr(suite)
    assert ("foreign_key", "user_id") in links_in(rows.dq.suggest(tables={"users": sandbox.db["users"]}))


@pytest.mark.parametrize("keep_rows", [0, None])
def test_declared_keys_are_suggested_and_no_table_refers_to_its_own_key(sandbox, keep_rows):
    sandbox.execute(
        "create table staff (code text primary key, boss text references staff (code))",
        "insert into staff values ('a', null)",
        "insert into staff values ('b', 'a'), ('c', 'a')",
    )
    options = {} if keep_rows is None else {"keep_rows": keep_rows}
    suite = dqlab.DataQuality(sandbox.db["staff"], **options).suggest(tables=sandbox.db)
    assert set(links_in(suite)) == {("primary_key", "code"), ("foreign_key", "boss")}


@pytest.mark.parametrize("sandbox", ["duckdb"], indirect=True)
def test_a_count_merged_from_thinned_groups_sets_no_bound_that_the_rows_break(sandbox):
    table = sandbox.db.query(
        "select timestamp '2025-01-01' + to_minutes(a.range) as ts, 's' || b.range as station "
        "from range(100000) a, range(10) b"
    )
    suite = dqlab.DataQuality(table, by="station").suggest()
    [rule] = [rule for rule in suite if rule.parameters.get("metric") == "distinct"]
    assert rule.parameters["low"] <= 1_440 / 4


def test_accepted_rules_are_saved_with_their_report(orders, tmp_path):
    dq = orders.dq.accept([*ROW_RULES, rules.foreign_key("shop", orders.database["shops"], "name")])
    assert not dq.validate().passed
    dq.save(path := tmp_path / "orders.dq")
    assert dqlab.load(path).constraints == dq.constraints


def test_plan_takes_only_a_databases_table():
    with pytest.raises(dqlab.Error, match="DataFrame"):
        dqlab.Suite(ROW_RULES).plan(pd.DataFrame())


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_rules_on_the_clock_are_tried_on_the_history_without_the_rows(sandbox, zone):
    at = pd.Series(pd.date_range("2024-01-01", periods=100 * 24, freq="h", tz=zone))
    at = at[~(at.dt.day_of_year.isin([20, 45, 70]) & at.dt.hour.between(3, 5))]
    rows = pd.DataFrame({"at": at, "x": np.random.default_rng(0).normal(size=len(at))})
    large = dqlab.DataQuality(sandbox.load("t", rows), keep_rows=0)
    found, expected = (
        [(one, one.reason, one.evidence) for one in dq.suggest() if one.kind in ("max_gap", "frequency")]
        for dq in (large, rows.dq)
    )
    assert found == expected
    assert len(found) == 2


@pytest.mark.parametrize("name", [None, "at"])
def test_a_rule_on_the_clock_of_an_index_is_tried_after_its_rows_are_let_go(name):
    at = pd.date_range("2024-01-01", periods=100 * 24, freq="h", name=name).delete([500, 501, 502])
    rows = pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(at))}, index=at)
    fed = dqlab.DataQuality(rows[:1_200], keep_rows=0, window="1D").append(rows[1_200:])
    found, expected = (
        [(one, one.reason, one.evidence) for one in dq.suggest() if one.kind == "max_gap"]
        for dq in (fed, dqlab.DataQuality(rows, window="1D"))
    )
    assert found == expected
    assert "It has exceptions" in found[0][1]


def test_a_key_is_counted_under_a_memory_limit_in_a_duckdb_file(tmp_path, monkeypatch):
    with duckdb.connect(tmp_path / "shop.duckdb") as connection:
        connection.execute("create table t as select md5((range % 299990)::text) as k from range(300000)")
    # So little that it has to spill, or to be given more.
    monkeypatch.setattr(tuning, "COLUMNS_OF_A_SPILLING_QUERY", 1)
    with contextlib.closing(dqlab.connect(tmp_path / "shop.duckdb")) as db:
        report = dqlab.Suite([rules.unique("k"), rules.foreign_key("k", db["t"], "k")]).validate(db["t"])
    assert report.to_frame()["failing"].tolist() == [10, 0]
    assert set(report.plan.to_frame()["method"]) == {"sql"}
