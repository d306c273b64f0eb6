"""The Constraints tab's groups, filters, seasons, foreign keys, undo and way to the rows."""

import re
from types import SimpleNamespace

import pandas as pd
import pytest
from test_views_constraints import (  # noqa: F401 (fixtures)
    PER_DAY,
    PRESENT,
    RANGE,
    SITES,
    act,
    card,
    dq,
    fill,
    html_of,
    offered,
    opened,
    readings,
    tab,
    text_of,
)
from view_helpers import drawn, open_tab, send, settle

import dqlab
from dqlab import rules
from dqlab.views.constraints import other_table
from dqlab.views.gate import Gate
from dqlab.views.served.guest import Guest

# ruff: noqa: F811
SEASONAL = rules.metric(
    "mean", "level", low=0.1 + 0.2, high=9, seasons={"Sat-Sun": [1 / 3, 8], "Mon": [None, 7]}, per=PER_DAY
)


def undo(tab):
    [key] = re.findall(r'data-key="(undo-\d+)"', html_of(tab))
    send(tab, "undo", "", key)
    settle()
    return key


def decided(dq):
    return {rule.code for rule in dq.constraints}, {rule.code for rule in dq.rejected}


@pytest.fixture
def variables(monkeypatch):
    shell = SimpleNamespace(user_ns={"_": pd.DataFrame(), "number": 1})
    monkeypatch.setattr(other_table, "get_ipython", lambda: shell)
    return shell.user_ns


def test_the_short_list_comes_first_and_is_ticked_alone(dq, offered):
    offered.rules = [SEASONAL, SITES, RANGE]
    tab = opened(dq)
    text = text_of(tab.parts["body"])
    order = ["The short list (2)", "level must be", "site must", "Statistical bands (1)", "the mean of level"]
    assert sorted(order, key=text.index) == order
    act(tab, "tick_group")
    act(tab, "accept_ticked")
    assert set(dq.constraints) == {SITES, RANGE}


def test_one_bound_of_a_season_is_edited_and_the_others_keep_every_digit(dq, offered):
    tab = opened(dq.accept(SEASONAL))
    act(tab, "section", "accepted")
    act(tab, "edit:season-1-from", "70", on="the mean")
    assert "Not applied." in card(tab, "the mean")
    act(tab, "edit:season-1-from", "2.5", on="the mean")
    act(tab, "save", on="the mean")
    assert list(dq.constraints) == [SEASONAL.replace(seasons={"Sat-Sun": [1 / 3, 8], "Mon": [2.5, 7]})]


def test_a_filter_is_added_edited_and_taken_away(dq, offered):
    tab = opened(dq.accept(RANGE.replace(where={"site": ["a", "b"]})))
    act(tab, "section", "accepted")
    assert "site in [&#39;a&#39;, &#39;b&#39;]" in card(tab, "level must be")
    for text, wanted in (("site in ['a']", "site in ['a']"), (" ", None), ("level > 2", "level > 2")):
        act(tab, "edit:where", text, on="level must be")
        act(tab, "save", on="level must be")
        assert list(dq.constraints) == [RANGE.replace(where=wanted)]


def test_a_suggestion_whose_condition_was_edited_leaves_the_list_when_accepted(dq, offered):
    offered.rules = [rules.holds("level <= 10", tolerance=1 / 3, where="site == 'a'")]
    tab = opened(dq)
    act(tab, "edit:statement", "level <= 20", on="level <= 10")
    act(tab, "accept", on="level <= 20")
    assert list(dq.constraints) == [offered.rules[0].replace(statement="level <= 20")]
    assert "No suggestion is waiting" in tab.parts["body"]


def test_a_key_stops_holding_across_batches_only_when_that_is_unticked(dq, offered):
    tab = opened(dq.accept(rules.unique("time", across_batches="once accepted")))
    before = decided(dq)
    act(tab, "section", "accepted")
    act(tab, "edit:where", "level > 1", on="time must")
    assert "Not applied." in card(tab, "time must")
    act(tab, "reset", on="time must")
    act(tab, "edit:across_batches", "", on="time must")
    act(tab, "save", on="time must")
    assert decided(dq) == ({'rules.unique("time")'}, set())
    undo(tab)
    assert decided(dq) == before


def test_every_decision_is_undone_in_turn_and_once(dq, tab):
    states = []

    def decide(*action, **place):
        states.append(decided(dq))
        act(tab, *action, **place)
        assert decided(dq) != states[-1]

    act(tab, "edit:high", "77", on="level must be")
    act(tab, "tick", "on", on="level must be")
    decide("accept_ticked")
    decide("reject", on="site must")
    decide("accept", on="level must not")
    act(tab, "section", "accepted")
    act(tab, "edit:low", "1", on="level must be")
    decide("save", on="level must be")
    decide("reject", on="level must not")
    act(tab, "section", "rejected")
    decide("accept", on="site must")
    fill(tab, column=0)
    decide("add")
    for state in reversed(states):
        key = undo(tab)
        assert decided(dq) == state
        shown = tab.parts["notice"]
        send(tab, "undo", "", key)
        assert (decided(dq), tab.parts["notice"]) == (state, shown)
    act(tab, "section", "suggested")
    assert "checked" in card(tab, "level must be between 0 and 77")
    assert "Suggested (3)" in tab.parts["lead"]


def test_an_undo_leaves_what_a_cell_did_meanwhile(dq, tab):
    act(tab, "accept", on="site must")
    dq.accept(PRESENT)
    undo(tab)
    assert list(dq.constraints) == [PRESENT]


def test_a_foreign_key_refers_to_a_frame_of_the_notebook(dq, tab, variables):
    variables["sites"] = pd.DataFrame({"name": ["a", "c"], "size": 1}).set_index("name")
    fill(tab, kind="foreign_key", columns=2, table="sites")
    assert re.findall(r">(\w+) \(\d+ rows\)<", tab.parts["body"]) == ["sites"]
    assert "Choose the other table's column for site." in text_of(tab.parts["body"])
    act(tab, "pair:2", "0")
    act(tab, "add")
    assert list(dq.constraints) == [rules.foreign_key("site", "sites", "name")]
    assert dq.validate().failing_rows()["site"].tolist() == ["b"] * 20


def test_a_foreign_key_refers_to_a_file(dq, tab, tmp_path):
    fill(tab, kind="foreign_key", columns=3, table=other_table.FILE, path=tmp_path / "codes.csv")
    act(tab, "read_file")
    assert "codes.csv" in text_of(re.search('role="alert">.*?</p>', tab.parts["body"])[0])
    (tmp_path / "codes.csv").write_text("code,name\n007,x\n008,y\n")
    act(tab, "read_file")
    assert "Held in 10 of 10" in tab.parts["body"]
    act(tab, "add")
    assert list(dq.constraints) == [rules.foreign_key("code", "codes")]
    assert dq.validate().passed


def test_a_visitor_reaches_no_file_and_no_variable(dq, offered, variables, monkeypatch):
    variables["salaries"], read = pd.DataFrame({"site": ["a"]}), []
    monkeypatch.setattr(other_table, "read", read.append)
    tab = opened(Guest(Gate(dq)))
    fill(tab, kind="foreign_key", columns=2, table=other_table.FILE, path="sites.csv")
    act(tab, "read_file")
    assert read == []
    assert not re.search("salaries|foreign_key", html_of(tab))


def test_a_failing_rule_leads_to_its_rows(dq, tab):
    asked = []
    tab.workspace.open = lambda title, request: asked.append((title, request.subject))
    assert "See the rows" not in card(tab, "level must be")
    act(tab, "edit:high", "8", on="level must be")
    assert "See the rows" in card(tab, "level must be")
    act(tab, "show_rows", on="level must be")
    dq.accept(RANGE.replace(high=5)).validate()
    act(tab, "section", "checked")
    assert "See the rows" in card(tab, "level must be")
    act(tab, "show_rows", on="level must be")
    assert asked == [("Rows", RANGE.replace(high=8)), ("Rows", RANGE.replace(high=5))]


def test_ticks_and_edits_outlast_a_swap_of_the_data(dq, offered):
    page = drawn(dq)
    tab = settle(open_tab(page, "Constraints"))
    act(tab, "edit:high", "10", on="level must be")
    act(tab, "tick", "on", on="level must be")
    page.workspace.swap(dqlab.DataQuality(readings(days=12), window="1D"))
    settle()
    tab = settle(open_tab(page, "Constraints"))
    assert len(offered.calls) == 2
    assert "Held in 10 of 12" in card(tab, "level must be between 0 and 10")
    assert "Accept 1 ticked" in tab.parts["toolbar"]


def test_a_loaded_foreign_key_gets_its_table_by_being_added_again(dq, offered, variables):
    variables["sites"] = pd.DataFrame({"site": ["a", "b"]})
    loaded = dqlab.load(dq.accept(rules.foreign_key("site", {"sites": variables["sites"]})).to_bytes())
    assert not loaded.validate(readings()).passed
    tab = opened(loaded)
    fill(tab, kind="foreign_key", columns=2, table="sites")
    act(tab, "add")
    assert len(loaded.constraints) == 1
    assert loaded.validate(readings()).passed
