"""A project's status, its live page with no browser, its file and its commands."""

import datetime as dt
import json
import os
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner
from status_helpers import CONFIG, load, night, small_project
from store_helpers import day, result, save
from view_helpers import refresh, send, settle, started

import dqlab
from dqlab.cli import main
from dqlab.views import libraries
from dqlab.views.gate import Gate
from dqlab.views.status import offline
from dqlab.views.status.page import StatusPage


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return small_project(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def project(made, tmp_path):
    return dqlab.Project.load(shutil.copytree(made.path.parent, tmp_path / "shop"))


@pytest.fixture
def blank(tmp_path):
    (tmp_path / "dqlab.yaml").write_text("{version: 1, tables: {orders: {rules: r.yaml}}}")
    return dqlab.Project.load(tmp_path)


def page_of(project, replies=None, *, is_open=True):
    libraries.load_altair()
    return started(lambda scheduler: StatusPage(Gate(project, is_open=is_open), scheduler), replies)


def outcomes(project):
    found = project.status().nights()
    return {(one.table, one.night.day): (one.outcome, one.is_open) for one in found.itertuples()}


def data_of(path):
    return json.loads(path.read_text().partition('id="data">')[2].partition("</script>")[0])


def test_every_kind_of_night_is_told_apart(made):
    assert outcomes(made) == {
        **{(table, 1): ("passed", False) for table in ("shops", "orders", "refunds")},
        ("clicks", 1): ("unguarded", False),
        ("orders", 2): ("corrected", False),
        ("orders", 3): ("approved", False),
        ("orders", 4): ("failed", False),
        ("orders", 5): ("warned", False),
        ("orders", 7): ("failed", True),
        ("refunds", 7): ("missing", True),
    }
    status = made.status()
    assert status.summary == "orders is failing; refunds is overdue."
    assert list(status.tables.values()) == ["failed", "missing", "passed", "unguarded"]
    assert [date.day for date in status.calendar] == [1, 2, 3, 4, 5, 6, 7]


def test_a_replaced_snapshot_keeps_its_outcome_and_a_late_load_is_no_correction(blank):
    store = blank.store
    first = save(store, "all", "failed")
    with store.writing("orders") as writer:
        writer.approve(first.id)
    second = save(store, "all", at=1, replaces=[first.id])
    save(store, "all", at=2, replaces=[second.id])
    save(store, "next", at=3, replaces=[save(store, "", "missing", at=3).id])
    assert [one for one, _ in outcomes(blank).values()] == ["approved", "passed", "passed", "missing"]
    assert blank.status().summary == "Nothing is failing."


def test_a_misdated_load_does_not_push_the_others_off_the_page(blank):
    for at in (0, 2, 9000):
        save(blank.store, str(at), at=at)
    assert blank.status().calendar == [day(at).date() for at in (0, 1, 2, 9000)]


@pytest.mark.parametrize(
    ("days", "hours"),
    [([0], 26), (range(9), 30), ([at for at in range(40) if at % 7 < 5], 90), ([*range(20), 40, 41], 30)],
    ids=["once", "nightly", "weekdays", "an outage"],
)
def test_the_next_run_is_due_by_the_usual_pause_and_a_killed_one_does_not_count(blank, days, hours):
    for at in days:
        blank.store.finish_run(blank.store.start_run(day(at)), 0)
    blank.store.start_run(day(days[-1] + 1))
    assert blank.status().due == day(days[-1]) + pd.Timedelta(hours=hours)
    assert "It has not ended" in page_of(blank).parts["lead"]


def test_a_new_project_says_what_to_do_and_a_fresh_run_is_not_old(blank, tmp_path):
    page = page_of(blank)
    assert "dqlab check" in page.parts["lead"]
    blank.export(tmp_path / "status.html")
    assert "No load has been checked yet." in data_of(tmp_path / "status.html")["start"]["lead"]
    blank.check()
    refresh(page)
    assert "orders is in error." in page.parts["lead"]
    assert "r.yaml" in page.parts["night"]
    assert not blank.status().is_old


def test_the_page_opens_at_the_failure_and_keeps_a_choice_through_new_runs(project):
    page = page_of(project)
    assert "-424242" in page.parts["rows"]
    send(page, "night", night(3), "orders")
    [number] = [one.id for one in project.store.loads("orders", batch=night(3))]
    send(page, "rule", f"{number}-1")
    load(project, "shops", 8, (1, -1))
    refresh(page)
    assert "shops and orders are failing" in page.parts["lead"]
    assert json.loads(page.parts["selected"]) == ["orders", night(3), f"{number}-1"]
    points = json.loads(json.loads(page.parts["chart"])["vconcat"][0]["data"]["values"])
    assert {one["observed"] for one in points} == {1.5, -2, -2.5, -3, 30.5, -212120.5}
    assert {"night": night(5), "observed": 30.5, "low": 0, "high": 1e7, "status": "passed"} in points


def open_load(project):
    return project.status().failing["orders"].load.id


def test_the_owner_approves_after_confirming_and_a_visitor_cannot(project):
    number, visitor, owner = open_load(project), page_of(project, is_open=False), page_of(project)
    assert "Approve" not in visitor.parts["night"]
    send(visitor, "approve", number, "load")
    assert "has not allowed visitors to approve loads" in visitor.parts["notice"]
    for page in (visitor, owner):
        send(page, "confirm", number, "load")
    assert open_load(settle(project)) == number
    send(owner, "approve", number, "load")
    send(owner, "confirm", number, "load")
    assert outcomes(settle(project))["orders", 7] == ("approved", False)
    assert "Approved 2026-01-07 of orders." in owner.parts["notice"]


def test_a_load_that_changed_since_it_was_shown_is_not_approved(project):
    number, page = open_load(project), page_of(project)
    send(page, "approve", number, "load")
    load(project, "orders", 7, (1, -1))
    send(page, "confirm", number, "load")
    assert "judged again since" in settle(page).parts["notice"]
    assert project.status().tables["orders"] == "failed"


def test_each_table_gets_an_explorer_of_its_own(project):
    page = page_of(project, replies := [])
    for table, rows in (("orders", 8), ("shops", 2)):
        send(page, "explore", key=table)
        [explorer] = settle(page).children
        assert f"{rows} rows" in explorer.parts["header"]
    assert any(one["kind"] == "remove" and "overview" in one["names"] for one in replies)
    load(project, "shops", 8)
    refresh(page)
    assert "Read it again" in page.parts["table"]


def test_the_page_follows_the_config_and_outlasts_a_bad_one(project):
    page = page_of(project)
    for at, (text, said) in enumerate([("tables: [", "Error."), (f"{CONFIG}  new: {{}}\n", "5 tables")]):
        project.path.write_text(text)
        os.utime(project.path, (at, at))
        refresh(page)
        assert said in page.parts["lead"]
    assert "-424242" in page.parts["rows"]


@pytest.mark.parametrize("values", [True, False])
def test_the_file_has_no_secret_and_values_only_if_wanted(made, tmp_path, values):
    made.export(tmp_path / "status.html", values=values)
    text = json.dumps(data_of(tmp_path / "status.html"))
    assert "hunter2" not in text
    assert str(made.path.parent) not in text
    found = [value in text.replace(",", "") for value in ("424242", "987654", "212120", "window.hit")]
    assert found == [values] * 4


@pytest.mark.parametrize(("value", "is_shown"), [("Oslo", True), ("postgres://ann:hunter2@db/shop", False)])
def test_a_summary_in_the_file_shows_values_but_no_password(tmp_path, value, is_shown):
    (tmp_path / "dqlab.yaml").write_text("{version: 1, tables: {links: {}}}")
    (project := dqlab.Project.load(tmp_path)).check("links", pd.DataFrame({"to": [value] * 50}))
    project.export(tmp_path / "status.html")
    assert (value in data_of(tmp_path / "status.html")["tables"][0][1]) == is_shown


def test_a_full_file_keeps_what_is_failing_now(blank, tmp_path, monkeypatch):
    monkeypatch.setattr(offline, "ALL_BYTES", 60_000)
    for at in range(90):
        save(blank.store, str(at), "passed" if at != 3 else "failed", at=at)
    blank.export(tmp_path / "status.html")
    data = data_of(tmp_path / "status.html")
    assert len(json.dumps(data)) < 62_000
    assert 2 < len(data["nights"]) < 90
    assert data["nights"][data["first"]]["first"] in data["rules"]
    assert data["first"] == f"{dt.date(2026, 1, 4)} orders"


def test_the_command_takes_the_project_here_a_folder_or_any_config(project, monkeypatch):
    monkeypatch.chdir(project.path.parent)
    shutil.copy("dqlab.yaml", "other.yml")
    run = CliRunner().invoke
    assert "orders is failing" in run(main, ["report"]).output
    assert "No load has been checked" in run(main, ["report", "other.yml"]).output
    assert run(main, ["report", ".", "-o", "status.html", "--no-values"]).exit_code == 0
    assert "holds no cell values" in project.path.with_name("status.html").read_text()
    project.store.path.write_bytes(b"not a store" * 100)
    assert "is damaged" in run(main, ["serve", "--port", "0"]).output
    monkeypatch.chdir("..")
    assert "no dqlab.yaml here" in run(main, ["serve"]).output


@pytest.mark.parametrize("most_in_full", [5, 300])
def test_every_open_failure_is_in_the_file_and_quiet_nights_give_way(
    blank, tmp_path, monkeypatch, most_in_full
):
    monkeypatch.setattr(offline, "HISTORY_BYTES", 10_000)
    monkeypatch.setattr(offline, "MOST_IN_FULL", most_in_full)
    for at in range(90):
        save(blank.store, str(at), "passed" if at % 5 else "failed", at=at)
    blank.export(tmp_path / "status.html")
    data = data_of(tmp_path / "status.html")
    for at in range(0, 90, 5):
        shown = data["nights"][f"{day(at).date()} orders"]
        assert "2 of 9 rows break it" in shown["night"]
        assert shown["first"] in data["rules"]
    assert f"{day(89).date()} orders" in data["nights"]
    assert len(data["nights"]) < 30


def test_nights_of_many_loads_do_not_crowd_out_a_failure(blank, tmp_path, monkeypatch):
    monkeypatch.setattr(offline, "ALL_BYTES", 60_000)
    monkeypatch.setattr(offline, "MOST_IN_FULL", 8)
    for number in range(8 * 20):
        save(blank.store, str(number), "failed", at=number // 20)
    blank.export(tmp_path / "status.html")
    nights = (data := data_of(tmp_path / "status.html"))["nights"].values()
    assert [one["first"] in data["rules"] and "of 20 loads" in one["night"] for one in nights] == [True] * 8


def test_a_night_in_one_line_keeps_text_as_text(blank, tmp_path, monkeypatch):
    monkeypatch.setattr(offline, "MOST_IN_FULL", 0)
    for batch in ("a", "<i>b"):
        save(blank.store, batch, "failed", results=[result("<u>")])
    blank.export(tmp_path / "status.html")
    [shown] = data_of(tmp_path / "status.html")["nights"].values()
    assert "&lt;i&gt;b (1 of 2 loads): &lt;u&gt;. 2 of 9 rows break it." in shown["night"]


def test_a_night_opens_at_a_rule_that_was_judged(blank, tmp_path):
    save(blank.store, "a", results=[result("skipped", "not evaluated"), result("judged", "passed")])
    blank.export(tmp_path / "status.html")
    data = data_of(tmp_path / "status.html")
    assert "judged" in data["rules"][data["nights"]["2026-01-01 orders"]["first"]]["rule"]
