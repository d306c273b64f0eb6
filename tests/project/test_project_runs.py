"""Loads from files and frames, from run to run."""

import json
import os
import shutil
import threading
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

import dqlab
from dqlab import rules
from dqlab.cli import main
from dqlab.io import whole
from dqlab.project import summaries

CONFIG = """version: 1
tables:
  orders: {source: orders/*.csv, time: at, rules: orders.yaml}
  customers: {source: customers.csv, rules: customers.yaml}
"""
ORDERS = [
    rules.primary_key("id"),
    rules.between("qty", 1, 9),
    rules.foreign_key("customer", "customers", "id"),
]


def night(number, rows=40, **changes):
    start = pd.Timestamp("2026-01-05") + pd.Timedelta(days=number)
    place = np.arange(rows)
    at = start + pd.to_timedelta(place * 86_000 // max(rows, 1), "s")
    frame = pd.DataFrame({"id": number * 1000 + place, "at": at, "customer": place % 5, "qty": place % 9 + 1})
    return frame.assign(**changes)


class Shop:
    def __init__(self, folder, config=CONFIG):
        self.folder = folder
        (folder / "orders").mkdir(parents=True)
        (folder / "dqlab.yaml").write_text(config)
        self.set_rules("orders", ORDERS)
        self.set_rules("customers", rules.primary_key("id"))
        self.set_customers(range(5))
        self.project = dqlab.Project.load(folder)

    def set_rules(self, table, own):
        dqlab.Suite(own).save(self.folder / f"{table}.yaml")

    def set_customers(self, ids):
        pd.DataFrame({"id": ids, "city": "Oslo"}).to_csv(self.folder / "customers.csv", index=False)

    def send(self, number, frame=None, name=None):
        path = self.folder / "orders" / f"{name or f'n{number}'}.csv"
        (night(number) if frame is None else frame).to_csv(path, index=False)
        return path

    def check(self, **options):
        return self.project.check(**options)

    @property
    def rows(self):
        return self.project["orders"].metric("rows")


@pytest.fixture
def shop(tmp_path):
    made = Shop(tmp_path / "shop [1]")
    made.send(0)
    assert made.check().tables == {"orders": "passed", "customers": "passed"}
    return made


def broken(run, status="failed"):
    frame = run.to_frame()
    return sorted(frame.loc[frame["status"] == status, ["batch", "kind"]].itertuples(index=False, name=None))


@pytest.fixture
def reads(monkeypatch):
    found, load = [], whole.load
    monkeypatch.setattr(
        whole, "load", lambda opened, **more: found.append(opened.name) or load(opened, **more)
    )
    return found


def test_a_failed_load_teaches_nothing_and_stays_failed_until_it_is_corrected(shop):
    shop.send(1, night(1, qty=[77, *[1] * 39]))
    run = shop.check()
    assert (run.exit_status, broken(run), shop.rows) == (1, [("n1.csv", "between")], 40)
    assert "Values: 77. Rows: 0" in repr(run)
    assert "Values: 77" in run._repr_html_()
    shop.send(2)
    assert (broken(shop.check()), shop.rows) == ([("n1.csv", "between")], 80)
    assert shop.project["orders"].weights.to_series().tolist() == [1, 0, 1]
    shop.send(1)
    assert (shop.check().passed, shop.rows) == (True, 120)
    assert shop.project["orders"].weights.to_series().tolist() == [1, 1, 1]
    history = shop.project.results("orders").query("batch == 'n1.csv' and kind == 'between'")
    assert history["status"].tolist() == ["failed", "passed"]


@pytest.mark.parametrize("fault", [{"qty": 0}, {"at": night(-365)["at"]}])
def test_a_discarded_night_is_not_an_empty_one(shop, fault):
    shop.send(1, night(1, **fault), name="n1 2026-01-06")
    shop.send(2)
    assert not shop.check()
    shop.project.discard("orders")
    for number in range(3, 20):
        shop.send(number)
    shop.check()
    assert shop.project["orders"].weights.to_series().tolist() == [1, 0, *[1] * 18]
    assert shop.project["orders"].anomalies(metrics="rows").empty


@pytest.mark.parametrize("has_key", [True, False])
def test_a_new_file_corrects_a_failed_one(shop, has_key):
    shop.set_rules("orders", ORDERS if has_key else ORDERS[1:])
    shop.send(1)
    shop.send(2, night(2, qty=0))
    assert not shop.check()
    shop.send(2, name="n2 again")
    assert (shop.check().passed, shop.rows) == (True, 120)
    assert shop.check().tables["orders"] == "nothing new"


def test_a_load_is_approved_though_its_file_has_gone(shop):
    shop.send(1, night(1, qty=10))
    assert not shop.check()
    shop.send(1).unlink()
    assert not shop.check()
    assert shop.project.approve("orders", "n1") == "n1.csv"
    assert (shop.check().passed, shop.rows) == (True, 80)
    shop.send(2, night(2, id=night(1)["id"]))
    assert broken(shop.check()) == [("n2.csv", "primary_key")]
    with pytest.raises(dqlab.Error, match="Did you mean 'n2"):
        shop.project.approve("orders", "n3.csv")


def test_a_discarded_load_is_forgotten(shop):
    shop.send(1, night(1, qty=10))
    shop.check()
    shop.project.discard("orders")
    assert (shop.check().passed, shop.rows) == (True, 40)


def test_the_same_rows_under_another_name_are_noticed(shop):
    shop.set_rules("orders", ORDERS[1:])
    copy = shop.send(0, night(0)[::-1], "copy")
    run = shop.check()
    assert (broken(run), shop.rows) == ([("copy.csv", "resent")], 40)
    assert "same rows as n0.csv" in repr(run)
    copy.unlink()
    assert shop.check().passed
    shop.send(0, night(0)[::-1], "copy")
    assert not shop.check().passed


def test_with_nothing_new_no_rows_are_read_even_after_a_move_or_a_touch(shop, tmp_path, reads):
    shop.send(1, night(1, customer=99))
    shop.check()
    reads.clear()
    assert broken(shop.check()) == [("n1.csv", "foreign_key")]
    moved = shutil.copytree(shop.folder, tmp_path / "moved", copy_function=shutil.copy)
    os.utime(moved / "orders" / "n0.csv", (1, 1))
    run = dqlab.Project.load(moved / "dqlab.yaml").check()
    assert (reads, run.to_frame()["is_new"].any(), broken(run)) == ([], False, [("n1.csv", "foreign_key")])


def test_a_file_that_had_passed_and_grew_counts_once(shop):
    shop.send(0, night(0, 60))
    assert (shop.check().passed, shop.rows) == (True, 60)


def test_a_file_that_is_being_written_waits(shop, monkeypatch):
    path, load = shop.send(1), whole.load

    def growing(*given, **more):
        found = load(*given, **more)
        shop.send(1, night(1, 50))
        return found

    with monkeypatch.context() as patch:
        patch.setattr(whole, "load", growing)
        assert shop.check().tables["orders"] == "nothing new"
    assert (path.exists(), shop.check().passed, shop.rows) == (True, True, 90)


def test_settle_leaves_young_files_and_uploads_alone(tmp_path):
    shop = Shop(tmp_path, CONFIG.replace("orders/*.csv", "orders/*, settle: 1h"))
    os.utime(shop.send(0), (1e9, 1e9))
    os.utime(shop.send(2).rename(tmp_path / "orders" / "n2.csv.part"), (1e9, 1e9))
    shop.send(1)
    assert set(shop.check().to_frame().query("table == 'orders'")["batch"]) == {"n0.csv"}


def test_a_child_of_a_failed_parent_is_warned_and_one_of_a_late_parent_is_judged_again(shop):
    shop.set_customers([0, 1, 2, 3, 4, 5, 5])
    shop.send(1, night(1, customer=5))
    shop.send(2, night(2, customer=6))
    run = shop.check()
    assert broken(run) == [("customers.csv", "primary_key"), ("n2.csv", "foreign_key")]
    assert broken(run, "warned") == [("n1.csv", "foreign_key")]
    assert shop.project["customers"].metric("rows") == 5
    shop.set_customers(range(7))
    assert (shop.check().passed, shop.rows, shop.project["customers"].metric("rows")) == (True, 120, 7)
    shop.set_customers(range(1, 7))
    shop.send(3)
    assert broken(shop.check()) == [("n3.csv", "foreign_key")]


def test_a_snapshot_that_is_put_back_clears_its_failure(shop):
    shop.set_customers([1, 1])
    assert not shop.check()
    shop.set_customers(range(5))
    assert shop.check().tables["customers"] == "nothing new"


def test_edited_rules_judge_failed_loads_again_and_new_keys_reach_back(tmp_path):
    shop = Shop(tmp_path)
    shop.set_rules("orders", ORDERS[1])
    shop.send(0)
    shop.send(1, night(1, qty=10))
    assert not shop.check()
    shop.set_rules("orders", [ORDERS[0], rules.between("qty", 1, 10), ORDERS[2]])
    shop.send(2, night(2, id=night(0)["id"]))
    assert (broken(shop.check()), shop.rows) == ([("n2.csv", "primary_key")], 80)


def test_a_table_may_refer_to_itself(tmp_path):
    (tmp_path / "dqlab.yaml").write_text("{version: 1, tables: {staff: {rules: r.yaml}}}")
    dqlab.Suite(rules.foreign_key("boss", "staff", "id")).save(tmp_path / "r.yaml")
    project = dqlab.Project.load(tmp_path)
    loads = [{"id": [1, 2], "boss": [None, 1]}, {"id": [3, 4], "boss": [2, 3]}, {"id": [5], "boss": [9]}]
    assert [project.check("staff", pd.DataFrame(one)).passed for one in loads] == [True, True, False]


def test_frames_are_loads_and_a_retry_is_harmless(shop):
    day = pd.Timestamp("2026-01-06")
    assert not shop.project.check("orders", night(1, qty=0), batch_id=day)
    assert not shop.project.check("orders", night(1, qty=0), batch_id=day)
    for _ in range(2):
        assert shop.project.check("orders", night(1), batch_id="2026-01-06").passed
    assert shop.rows == 80
    with pytest.raises(dqlab.Error, match="Did you mean 'orders'"):
        shop.project.check("order", night(1))


@pytest.mark.parametrize("container", [pl.DataFrame, lambda data: pa.table(pl.DataFrame(data)).to_reader()])
def test_other_containers_show_their_failing_values(shop, container):
    run = shop.project.check("customers", container({"id": [7, 7], "city": ["Oslo", "Rome"]}))
    assert "Values: 7. Rows: 1" in repr(run)


def test_a_backlog_in_any_order_gives_the_state_of_all_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(summaries, "MERGED_AT_ONCE", 3)
    shop, order = Shop(tmp_path), np.random.default_rng(0).permutation(20)
    for place, number in enumerate(order):
        shop.send(number, name=f"part-{place}")
    assert shop.check().passed
    expected, dq = pd.concat(map(night, order)), shop.project["orders"]
    assert len(shop.project.store.summaries("orders")) == 10
    assert (dq.metric("rows"), dq.metric("sum", "id")) == (len(expected), expected["id"].sum())
    assert dq.series("rows").tolist() == [40] * 20


def test_two_runs_at_once_count_each_load_once(shop):
    for number in range(1, 5):
        shop.send(number)
    runs = []
    threads = [
        threading.Thread(target=lambda: runs.append(dqlab.Project.load(shop.folder).check())) for _ in "ab"
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert ([run.passed for run in runs], shop.rows) == ([True, True], 200)
    assert len(shop.project.results("orders").query("kind == 'between'")) == 5


def test_a_load_that_never_comes_fails_by_max_age(tmp_path):
    shop = Shop(tmp_path, CONFIG.replace("time: at", "time: at, max_age: 26h"))
    shop.send(0)
    assert shop.check(now="2026-01-06 03:00").passed
    assert shop.check(now="2026-01-07 01:00").passed
    run = shop.check(now="2026-01-07 03:00")
    assert (run.exit_status, run.tables["orders"], broken(run)) == (1, "missing", [("", "max_age")])
    shop.send(2)
    assert shop.check(now="2026-01-08 03:00").passed


def test_the_values_of_several_columns_are_named_in_their_order(tmp_path):
    shop = Shop(tmp_path)
    shop.set_rules("orders", rules.holds("qty < customer + 9"))
    shop.send(0, night(0, 3, customer=[4, 1, 2], qty=[1, 30, 1]))
    assert "Values of customer, qty: 1, 30. Rows: 1" in repr(shop.check())


@pytest.mark.parametrize(("parent", "chosen"), [("customers", ""), ("dim_c", ""), ("people", "#Customers")])
def test_a_contract_s_parent_is_found_under_the_project_s_name(tmp_path, parent, chosen):
    config = CONFIG.replace("customers:", f"{parent}:").replace("customers.yaml", f"'c.yaml{chosen}'")
    shop = Shop(tmp_path, config.replace("orders.yaml", "c.yaml"))
    (tmp_path / "c.yaml").write_text(
        "apiVersion: v3.1.0\nschema:\n"
        "- {name: Orders, properties: [{name: customer, relationships: [{to: Customers.id}]}]}\n"
        "- {name: Customers, physicalName: dim_c, properties: [{name: id, primaryKey: true}]}\n"
    )
    shop.send(0)
    shop.send(1, night(1, customer=77))
    run = shop.check()
    assert (broken(run), broken(run, "error")) == ([("n1.csv", "foreign_key")], [])


def test_no_load_is_awaited_on_a_day_off(tmp_path):
    shop = Shop(tmp_path, CONFIG.replace("time: at", "time: at, max_age: 20h, days_off: [Sun, Mon]"))

    def is_missed(day):
        return shop.check(now=f"2026-01-{day:02} 04:00").tables["orders"] == "missing"

    # The load of Friday 9 comes on Saturday, and Monday's on Tuesday.
    os.utime(shop.send(4), (pd.Timestamp("2026-01-10 03:00").to_pydatetime().timestamp(),) * 2)
    assert [is_missed(day) for day in (10, 11, 12, 13)] == [False, False, False, True]


def test_in_a_backlog_only_the_last_load_must_be_fresh(tmp_path):
    shop = Shop(tmp_path)
    shop.set_rules("orders", [*ORDERS, rules.freshness("at", "1D")])
    for number in range(4):
        shop.send(number)
    shop.check(now="2026-01-09 03:00").raise_for_failure()
    shop.send(4)
    assert broken(shop.check(now="2026-02-01")) == [("n4.csv", "freshness")]


def test_a_table_with_no_rules_is_unguarded_and_counts_no_copy(tmp_path):
    shop = Shop(tmp_path, CONFIG.replace(", rules: orders.yaml", ""))
    shop.send(0)
    shop.send(0, name="n0 copy")
    shop.send(1, night(1).drop(columns="qty"))
    run = shop.check()
    assert (run.passed, run.tables["orders"], shop.rows) == (True, "unguarded", 80)
    assert [kind for _, kind in broken(run, "warned")] == ["resent", "usual_columns"]


def test_an_empty_load_does_not_pass(shop):
    shop.send(1, night(1)[:0])
    assert broken(shop.check()) == [("n1.csv", "has_rows")]


def test_a_pattern_sees_a_number_as_it_was_written(shop):
    shop.set_rules("orders", [rules.matches("price", r"\d\.\d\d"), rules.between("price", 1, 2)])
    shop.send(1, night(1, price="1.50"))
    assert shop.check().passed


def test_one_unreadable_file_or_rule_file_stops_nothing_else(shop):
    bad = shop.folder / "orders" / "n1.csv"
    bad.write_bytes(b"\x1f\x8b broken")
    shop.send(2)
    run = shop.check()
    assert (run.exit_status, broken(run, "error"), shop.rows) == (2, [("n1.csv", "readable")], 80)
    with pytest.raises(dqlab.Error, match="could not be read"):
        shop.project.approve("orders")
    bad.unlink()
    (shop.folder / "customers.yaml").write_text("version: 1\nrules:\n  - rule: nonsense\n")
    shop.send(3)
    run = shop.check()
    assert run.tables == {"orders": "passed", "customers": "error"}
    assert "customers.yaml, line 3" in repr(run)


def test_a_folder_whose_files_were_moved_on_is_not_missing(shop):
    shop.send(0).unlink()
    assert shop.check().passed
    (shop.folder / "orders").rmdir()
    assert shop.check().exit_status == 2


def test_the_command_writes_its_reports_though_a_source_is_missing(shop, monkeypatch):
    def run(*words):
        return CliRunner().invoke(main, words)

    monkeypatch.chdir(shop.folder)
    shop.send(1, night(1, qty=0))
    failed = run("check")
    assert (failed.exit_code, "dqlab approve TABLE LOAD" in failed.output) == (1, True)
    assert run("approve", "orders", "n1.csv").output == "Approved n1.csv of orders.\n"
    assert [run(*words).exit_code for words in (["check", "dqlab.yaml"], ["approve", "orders"])] == [0, 2]
    Path("customers.csv").unlink()
    shop.send(2)
    assert run("check", "--json", "r.json", "--junit", "r.xml").exit_code == 2
    tables = json.loads(Path("r.json").read_text())["tables"]
    assert [(one["table"], one["status"]) for one in tables] == [("orders", "passed"), ("customers", "error")]
    assert ElementTree.parse("r.xml").find(".//testcase[error]").get("classname") == "dqlab.customers"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("b: {sorce: x.csv}", "Did you mean 'source'"),
        ("b: {source: x.csv, max_age: soon}", "max_age"),
        ("b: {source: x.csv, connection: 'sqlite:///x'}", "not both"),
        ("b: {source: x.csv, table: t}", "only for a table that has a 'connection:'"),
        ("b: {connection: 'postgresql://ann:hunter2@db/shop'}", "A password does not belong"),
        ("b: {source: x.csv, read: {decimal: x}}", "decimal"),
        ("b: {source: x.csv, history: no}", "history"),
        ("b: {source: x.csv, max_age: 1D, days_off: [Sunday]}", "Sun"),
        ("b: {source: x.csv, days_off: Sun}", "only for a table that has a 'max_age:'"),
        ("b:", "no value"),
    ],
)
def test_a_bad_config_names_its_line(tmp_path, line, words):
    (tmp_path / "dqlab.yaml").write_text(f"version: 1\ntables:\n  a: a.csv\n  {line}\n")
    with pytest.raises(dqlab.Error, match=f"line 4: .*{words}") as caught:
        dqlab.Project.load(tmp_path)
    assert "hunter2" not in str(caught.value)


def test_partitions_are_columns_and_other_files_are_no_loads(tmp_path):
    shop = Shop(tmp_path, CONFIG.replace("orders/*.csv", "orders"))
    for name in ("_SUCCESS", "README.md", "notes.txt"):
        (tmp_path / "orders" / name).write_text("Hello.")
    for number, part in enumerate(["north", "south"]):
        (tmp_path / "orders" / f"shop={part}").mkdir()
        shop.send(number, name=f"shop={part}/data")
        assert shop.check().passed
    assert shop.check().tables["orders"] == "nothing new"
    assert (shop.rows, shop.project["orders"].metric("distinct", "shop")) == (80, 2)
    for file in tmp_path.glob("orders/*/data.csv"):
        file.unlink()
    assert shop.check().tables["orders"] == "nothing new"


def test_dated_snapshots_replace_each_other_in_the_order_of_their_dates(tmp_path):
    shop = Shop(tmp_path, CONFIG.replace("time: at", "snapshot: true"))
    for rows, day in ((40, 5), (44, 7), (42, 6)):
        shop.send(0, night(0, rows), f"2026-01-0{day}")
        assert shop.check().passed
    assert shop.rows == 44


def test_a_path_from_the_environment_is_not_shown(tmp_path, monkeypatch):
    shop = Shop(tmp_path, CONFIG.replace("customers.csv", '"${CUSTOMERS}"'))
    monkeypatch.setenv("CUSTOMERS", str(file := tmp_path / "opensesame.csv"))
    shown = [repr(shop.check())]
    file.write_bytes(b"\x1f\x8b broken")
    shown.append(repr(shop.check()))
    file.write_text("id\n1\n")
    assert shop.check().tables["customers"] == "passed"
    assert "opensesame" not in "".join(shown)
    assert not any(b"opensesame" in path.read_bytes() for path in tmp_path.glob("dqlab.db*"))


def test_one_file_may_be_overwritten_with_each_night_s_rows(tmp_path):
    shop = Shop(tmp_path, CONFIG.replace("orders/*.csv", "orders/latest.csv, snapshot: false"))
    verdicts = []
    for frame in (night(0), night(1, qty=0), night(1), night(2), night(0)):
        shop.send(0, frame, "latest")
        verdicts.append(shop.check().passed)
    assert (verdicts, shop.rows) == ([True, False, True, True, False], 120)
