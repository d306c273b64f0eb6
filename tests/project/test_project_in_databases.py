"""A project's tables in all three databases, with the same loads as files for the oracle."""

import json
from uuid import uuid4

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.engines.sql import tuning
from dqlab.engines.sql.session import DatabaseSession
from dqlab.io.databases import reader

CONFIG = """version: 1
tables:
  users: {{{users}, rules: users.yaml}}
  shops: {{source: shops.csv}}
  orders: {{{orders}, time: at, rules: orders.yaml}}
"""
IN_DATABASE = 'connection: "${SHOP_URL}"'


def night(number, rows=60):
    random = np.random.default_rng(number)
    start = pd.Timestamp("2026-01-05") + pd.Timedelta(days=number)
    return pd.DataFrame(
        {
            "id": number * 1000 + np.arange(rows),
            "at": start + pd.to_timedelta(np.arange(rows) * 86_000 // rows, "s"),
            "user": random.integers(0, 40, rows),
            "shop": random.choice(["a", "b"], rows),
            "amount": random.normal(50, 5, rows).round(2),
        }
    )


def project_in(folder, users=IN_DATABASE, orders=IN_DATABASE):
    (folder / "orders").mkdir(parents=True)
    (folder / "dqlab.yaml").write_text(CONFIG.format(users=users, orders=orders))
    (folder / "shops.csv").write_text("shop,size\na,1\nb,2\n")
    dqlab.Suite(rules.unique("id")).save(folder / "users.yaml")
    links = [rules.foreign_key("user", "users", "id"), rules.foreign_key("shop", "shops")]
    dqlab.Suite([rules.primary_key("id"), rules.between("amount", 0, 100), *links]).save(
        folder / "orders.yaml"
    )
    return dqlab.Project.load(folder)


class Shop:
    def __init__(self, sandbox, folder):
        self.sandbox, self.project = sandbox, project_in(folder)
        self.users = sandbox.load("users", pd.DataFrame({"id": np.arange(40)})).to_frame()
        sandbox.load("orders", night(0)[:0].astype({"shop": "string"}))

    def add(self, rows):
        self.sandbox.load("staged", rows)
        self.sandbox.execute("insert into orders select * from staged")
        return self.project.check()

    @property
    def ids(self):
        dq = self.project["orders"]
        return dq.metric("rows"), dq.metric("sum", "id")


@pytest.fixture(params=["held", "large"])
def shop(request, sandbox, tmp_path, monkeypatch):
    if request.param == "large":
        monkeypatch.setattr(tuning, "MOST_FETCHED_ROWS", 30)
        monkeypatch.setattr(reader, "_ROWS", 25)
    monkeypatch.setenv("SHOP_URL", sandbox.url)
    return Shop(sandbox, tmp_path / "database")


def verdicts(run):
    found = run.to_frame().query("is_new and kind != 'new_rows'")
    return found[["table", "kind", "status", "tested", "failing"]].to_numpy().tolist()


def test_the_verdicts_are_those_of_files(shop, tmp_path):
    files = project_in(tmp_path / "files", "source: users.parquet", "source: orders/*.parquet")
    shop.users.to_parquet(tmp_path / "files" / "users.parquet")
    nights = [pd.concat(map(night, range(9)), ignore_index=True), night(9), night(10), night(11)]
    nights[2].loc[[1, 2, 3], "id"], nights[2].loc[[7, 50], "user"] = [5, 5, 10_009], 77
    nights[2].loc[30, ["shop", "amount"]] = "z", 500
    nights[3]["amount"] /= 100
    failed = set()
    for number, rows in enumerate(nights):
        rows.to_parquet(tmp_path / "files" / "orders" / f"part{number}.parquet")
        run, expected = shop.add(rows), files.check()
        # Files have no sizes yet by which to judge the second load.
        assert [one for one in verdicts(run) if one[1] != "usual_size"] == [
            one for one in verdicts(expected) if one[1] != "usual_size"
        ]
        assert run.passed == expected.passed == (number < 2)
        failed |= {one[1] for one in verdicts(run) if one[2] == "failed"}
    assert failed >= {"primary_key", "foreign_key", "between"}
    assert "77" in repr(run)
    for name in ("rows", "mean"):
        given = ["amount"] * (name == "mean")
        ours, theirs = (one["orders"].series(name, *given) for one in (shop.project, files))
        pd.testing.assert_series_equal(ours, theirs)


def test_late_rows_and_rows_with_no_time_count_once(shop):
    first, second, late = night(0), night(1), night(0, 3).assign(id=[901, 902, 903])
    shop.add(first)
    late.loc[2, "at"] = pd.NaT
    shop.sandbox.execute("update orders set amount = 1 where id = 0")
    shop.add(pd.concat([second, late]))
    # The purge hides the late row from the table's count.
    shop.sandbox.execute("delete from orders where id = 5")
    shop.add(second[:1].assign(id=904))
    for batch in shop.project.results().query("status == 'failed'")["batch"].unique():
        shop.project.approve("orders", batch)
    assert shop.ids == (124, first["id"].sum() + second["id"].sum() + 901 + 902 + 903 + 904)
    assert shop.project.check().tables["orders"] == "nothing new"


@pytest.mark.parametrize("deleted", ["amount = 500", "id >= 12000"])
def test_rows_deleted_from_a_failed_load_hide_no_late_row(shop, deleted):
    shop.add(night(0))
    assert not shop.add(night(12).assign(amount=lambda rows: rows["amount"].mask(rows.index < 3, 500))).passed
    shop.sandbox.execute(f"delete from orders where {deleted}")
    run = shop.add(pd.concat([night(13), night(0, 1).assign(id=901, amount=-1.0)]))
    assert run.to_frame().query("is_new and kind == 'between'")["failing"].sum() == 1


def test_a_late_row_in_a_failed_load_starts_no_search_of_old_rows(shop, monkeypatch):
    shop.add(night(0, 900))
    assert not shop.add(night(1, 5).assign(amount=500)).passed
    sizes, batches = [], DatabaseSession.batches
    monkeypatch.setattr(
        DatabaseSession, "batches", lambda *given: (sizes.append(len(b)) or b for b in batches(*given))
    )
    shop.add(pd.concat([night(1, 1).assign(id=1900), night(2, 5)]))
    assert sum(sizes) < 100


def test_a_run_reads_no_row_that_it_has_had(shop, monkeypatch):
    shop.add(night(0, 200))
    sizes, batches = [], DatabaseSession.batches
    monkeypatch.setattr(
        DatabaseSession, "batches", lambda *given: (sizes.append(len(b)) or b for b in batches(*given))
    )
    assert (set(shop.project.check().tables.values()), sizes) == ({"nothing new", "unguarded"}, [])
    shop.add(night(1, 7))
    # SQLite cannot tell that the table with no time column is the same.
    assert sum(sizes) == 2 * 7 + 40 * (shop.sandbox.dialect == "sqlite")
    shop.sandbox.execute("update users set id = 1 where id = 2")
    assert shop.project.check().tables["users"] == "failed"


@pytest.mark.parametrize("sandbox", ["postgres"], indirect=True)
def test_an_endless_stamp_is_read_once_and_hides_no_later_row(shop):
    shop.add(night(0))
    shop.sandbox.execute("insert into orders values (900, 'infinity', 1, 'a', 5)")
    shop.add(night(1))
    shop.add(night(2))
    loads = shop.project.results().query("table == 'orders' and kind == 'between'")
    assert loads.drop_duplicates("batch")["tested"].sum() == 181


@pytest.mark.parametrize("sandbox", ["postgres"], indirect=True)
def test_a_lost_connection_is_an_error_of_that_table_and_loses_no_row(shop, monkeypatch):
    shop.add(night(0))
    batches = DatabaseSession.batches

    def cut_off(session, query):
        shop.sandbox.execute(
            "select pg_terminate_backend(pid, 5000) from pg_stat_activity "
            "where datname = current_database() and pid <> pg_backend_pid()"
        )
        return batches(session, query)

    with monkeypatch.context() as patch:
        patch.setattr(DatabaseSession, "batches", cut_off)
        run = shop.add(night(1))
    assert (run.exit_status, run.tables["orders"], run.tables["users"]) == (2, "error", "nothing new")
    assert (shop.project.check().passed, shop.ids[0]) == (True, 120)


@pytest.mark.parametrize("sandbox", ["postgres"], indirect=True)
def test_a_missing_right_is_an_error_of_that_table(shop, monkeypatch):
    [schema], role = shop.sandbox.connection.execute("select current_schema()").fetchone(), f"r{uuid4().hex}"
    shop.sandbox.execute(f"create role {role} login", f"grant usage on schema {schema} to {role}")
    shop.sandbox.execute(f"grant select on users to {role}")
    monkeypatch.setenv("SHOP_URL", shop.sandbox.url.replace("ann@", f"{role}:hunter2@"))
    run = shop.add(night(0))
    assert (run.tables["users"], run.tables["orders"]) == ("passed", "error")
    assert ("permission denied" in repr(run), "hunter2" in run.to_json()) == (True, False)
    shop.sandbox.execute(f"grant select on orders to {role}")
    assert (shop.project.check().passed, shop.ids[0]) == (True, 60)


@pytest.mark.parametrize(
    ("declared", "told", "keys"),
    [("primary key", "Values: -2. Rows: id = 20", [{"id": "20"}]), ("", "Values: -2.", [])],
)
def test_failing_rows_are_named_by_key_and_never_by_position(
    sandbox, tmp_path, monkeypatch, declared, told, keys
):
    monkeypatch.setenv("SHOP_URL", sandbox.url)
    sandbox.execute(
        f"create table sales (id int {declared}, qty int)", "insert into sales values (10, 1), (20, -2)"
    )
    dqlab.Suite([rules.between("qty", 0, 9)]).save(tmp_path / "sales.yaml")
    (tmp_path / "dqlab.yaml").write_text(
        f"version: 1\ntables:\n  sales: {{{IN_DATABASE}, rules: sales.yaml}}\n"
    )
    run = dqlab.Project.load(tmp_path / "dqlab.yaml").check()
    assert any(line.endswith(told) for line in repr(run).splitlines())
    [load] = json.loads(run.to_json())["tables"][0]["loads"]
    [failed] = [rule for rule in load["rules"] if rule["status"] == "failed"]
    assert (failed["positions"], failed["keys"]) == ([], keys)
