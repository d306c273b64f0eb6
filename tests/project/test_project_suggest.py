"""`dqlab suggest` in a project."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dqlab
from dqlab.cli import main

RULES = Path("rules/orders.yaml")


def orders(night, rows=200):
    rng = np.random.default_rng(night)
    qty, price = rng.integers(1, 6, rows), rng.uniform(1, 90, rows).round(2)
    columns = {"id": night * rows + np.arange(rows), "channel": rng.choice(["web", "app"], rows)}
    return pd.DataFrame(columns | {"qty": qty, "price": price, "total": (qty * price).round(2)})


def deliver(night, frame):
    frame.to_csv(f"orders/part-{night}.csv", index=False)


def changes(project):
    found = project.suggest().to_frame()
    return {action: " | ".join(own) for action, own in found.groupby("change")["rule"]}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("orders").mkdir()
    for night in range(3):
        deliver(night, orders(night))
    started = dqlab.Project.init()
    assert started.check().passed
    return started


def test_a_failed_load_teaches_nothing_until_it_is_approved(project):
    discounted = orders(3)
    discounted.loc[::10, "total"] -= 0.5
    deliver(3, discounted)
    assert not project.check().passed
    assert changes(project) == {}
    project.approve("orders")
    before = RULES.read_text()
    shown = CliRunner().invoke(main, ["suggest"]).output
    assert "loosen  total == qty * price" in shown.replace("`", "")
    assert RULES.read_text() == before
    assert CliRunner().invoke(main, ["suggest", "--write"]).exit_code == 0
    assert changes(project) == {}
    discounted = orders(4)
    discounted.loc[::10, "total"] -= 0.5
    deliver(4, discounted)
    assert project.check().passed


def test_the_cautious_rules_of_the_first_nights_are_tightened_once(project):
    for night in range(3, 14):
        deliver(night, orders(night))
    project.check()
    found = changes(project)
    assert "channel must be" in found["tighten"]
    assert "qty must be between" in found["tighten"]
    project.suggest(write=True)
    assert changes(project) == {}
    deliver(14, orders(14).assign(channel="fax"))
    assert not project.check().passed


def test_edits_comments_order_and_deletions_stay(project):
    held = list(dqlab.Suite.load(RULES))
    deleted = next(rule for rule in held if rule.kind == "one_of")
    mine = dqlab.rules.between("qty", 1, 5)
    kept = [mine, *(rule for rule in reversed(held) if rule != deleted)]
    dqlab.Suite(kept).save(RULES)
    RULES.write_text(RULES.read_text().replace("high: 5\n", "high: 5  # by contract\n"))
    deliver(3, orders(3).drop(columns="total").assign(qty=7))
    project.check()
    project.approve("orders")
    revision = project.suggest(write=True)
    assert "your rule 'qty must be between 1 and 5' stays" in revision.notes[0]
    now = list(dqlab.Suite.load(RULES))
    staying = [rule for rule in kept if "total" not in rule.columns]
    assert now[: len(staying)] == staying
    assert not [rule for rule in now if rule.kind == "one_of" and rule.columns == deleted.columns]
    assert not [rule for rule in now if "total" in rule.columns]
    assert "high: 5  # by contract\n" in RULES.read_text()


@pytest.mark.parametrize(
    "entry", [" orders  # all", " {source: orders}  # all", "\n    source: orders  # all"]
)
def test_an_unguarded_table_gets_a_rule_file(project, entry):
    RULES.unlink()
    Path("dqlab.yaml").write_text(f"version: 1\ntables:\n  orders:{entry}\n")
    project = dqlab.Project.load()
    project.suggest(write=True)
    assert project.config.tables["orders"].rules == "rules/orders.yaml"
    assert "# all" in Path("dqlab.yaml").read_text()
    deliver(3, orders(3).assign(total=50))
    assert not project.check().passed


def test_loads_whose_rows_are_gone_still_teach(project):
    refunds = orders(3)
    refunds.loc[::10, ["price", "total"]] *= -1
    project.check("orders", refunds, batch_id="refunds")
    project.approve("orders")
    for file in Path("orders").iterdir():
        file.unlink()
    assert "price" in changes(project)["loosen"]
    project.suggest(write=True)
    assert project.check("orders", refunds.assign(id=refunds["id"] + 1000), batch_id="more").passed


def test_a_file_that_was_edited_meanwhile_is_not_overwritten(project):
    RULES.write_text("version: 1\nrules:\n- {rule: unique, columns: id}\n")
    revision = project.suggest()
    assert not revision.to_frame()["rule"].str.match("id ").any()
    RULES.write_text(mine := "version: 1\nrules: []\n")
    with pytest.raises(dqlab.Error, match="has changed since"):
        revision.write()
    assert RULES.read_text() == mine


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--time", "at"], "--time is for a FILE"),
        (["--only", "order"], "orders"),
        (["a.csv", "--write"], "-o"),
    ],
)
def test_options_that_do_not_fit_are_refused(project, arguments, words):
    result = CliRunner().invoke(main, ["suggest", *arguments])
    assert (result.exit_code, words in result.output) == (2, True)


def test_two_wrong_totals_fail_from_the_start_and_one_once_there_are_enough_loads(project):
    def status_with(night, rows):
        wrong = orders(night)
        wrong.loc[rows, "total"] += 10
        deliver(night, wrong)
        project.check()
        found = project.results().query("kind == 'holds'")["status"].iloc[-1]
        deliver(night, orders(night))
        assert project.check().passed
        return found

    assert [status_with(3, [7, 8]), status_with(4, [7])] == ["failed", "warned"]
    for night in range(5, 15):
        deliver(night, orders(night))
    project.check()
    project.suggest(write=True)
    assert status_with(15, [7]) == "failed"
