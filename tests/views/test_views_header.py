"""The explorer's header with no browser: the options that it changes, and the score."""

import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from helpers import until
from test_views import AWKWARD, HOSTILE
from test_views_steps import repair
from view_helpers import drawn, open_tab, send, settle

import dqlab
from dqlab.common import display
from dqlab.views import libraries
from dqlab.views.explorer import header
from dqlab.views.gate import Gate
from dqlab.views.served.guest import Guest


@pytest.fixture
def trips():
    pickup = pd.date_range("2024-03-01", periods=960, freq="h")
    fare = np.random.default_rng(0).normal(20, 2, 960).round(2)
    frame = pd.DataFrame({"pickup": pickup, "dropoff": pickup + pd.Timedelta("9min"), "fare": fare})
    return frame.assign(fare=frame["fare"].mask(frame.index % 10 == 0), colour=["green", "yellow"] * 480)


def offered(page, action):
    [select] = re.findall(rf'<select data-action="{action}".*?</select>', page.parts["options"])
    options = re.findall(r'<option value="(.*?)".*?>(.*?)</option>', select)
    return {unescape(text): unescape(value) for value, text in options}


def pick(page, action, text):
    send(page, action, offered(page, action)[text])
    assert "dq-failure" not in page.parts["options"]


def undo(page):
    [key] = re.findall(r'data-key="(\d+)"', page.parts["options"])
    send(page, "undo_option", key=key)
    return key


def test_only_text_that_can_be_the_time_column_is_offered(trips):
    forms = {"iso": "%Y-%m-%d %H:%M", "american": "%m/%d/%Y %H:%M", "clock": "%I:%M %p"}
    page = drawn(pd.DataFrame({name: trips["pickup"].dt.strftime(form) for name, form in forms.items()}).dq)
    assert list(offered(page, "time"))[1:] == ["iso", "none"]
    pick(page, "time", "iso")


def test_each_choice_reaches_python_and_is_undone_exactly(trips):
    page, seen = drawn(dq := dqlab.DataQuality(trips)), []
    assert list(offered(page, "time")) == ["none (auto)", "pickup", "dropoff", "none"]
    send(page, "column", offered(page, "column")["fare"])
    for action, text, name, value in [
        ("window", "100 rows", "window_rows", 100),
        ("time", "dropoff", "time", "dropoff"),
        ("window", "1 week", "window", "7D"),
        ("by", "colour", "by", ("colour",)),
        ("structure", "events", "structure", "events"),
        ("meaning", "code", "meanings", {"fare": "code"}),
        ("time", "none", "window", None),
    ]:
        seen.append(dq.options)
        pick(page, action, text)
        assert getattr(dq.options, name) == value
    assert ">code<" in page.tabs["Overview"].parts["table"]
    page = drawn(dq)  # The cell is run again.
    for before in reversed(seen):
        undo(page)
        assert dq.options == before
    assert "undo_option" not in page.parts["options"]


def test_an_undo_that_arrives_twice_undoes_one_choice(trips):
    page = drawn(dq := dqlab.DataQuality(trips))
    pick(page, "time", "pickup")
    pick(page, "by", "colour")
    send(page, "undo_option", key=undo(page))
    assert (dq.options.time, dq.options.by) == ("pickup", ())


def test_a_choice_made_under_windows_is_undone_in_the_header(trips):
    page = drawn(dq := dqlab.DataQuality(trips))
    send(open_tab(page, "Windows"), "window_rows", 50)
    until(lambda: "Window: 50 rows" in page.parts["options"])
    undo(page)
    assert dq.options.window_rows is None


def test_a_choice_that_fails_says_why_and_changes_nothing(trips):
    dq = dqlab.DataQuality(trips, time="pickup", keep_for="100D")
    page, before = drawn(dq), dq.options
    send(page, "time", "None")
    assert "needs a time column" in page.parts["options"]
    assert dq.options == before


def test_a_visitors_choice_is_their_own(trips):
    dq = dqlab.DataQuality(trips)
    pick(drawn(guest := Guest(Gate(dq, is_open=False))), "time", "pickup")
    assert (guest.options.time, dq.options.time) == ("pickup", None)


def test_without_rows_only_what_can_change_is_offered(trips):
    page = drawn(dq := dqlab.load(dqlab.DataQuality(trips, time="pickup").to_bytes()))
    assert re.findall(r'<select data-action="(\w+)"', page.parts["options"]) == ["structure", "column"]
    pick(page, "structure", "entities")
    assert dq.structure().kind == "entities"


@pytest.mark.parametrize("name", [name for name, frame in AWKWARD.items() if frame.size])
def test_every_offered_time_and_group_works_on_an_awkward_frame(name):
    page = drawn(dq := dqlab.DataQuality(AWKWARD[name]))
    for action in ("time", "by"):
        for text in offered(page, action):
            pick(page, action, text if text in offered(page, action) else "automatic")
    assert dqlab.load(dq.to_bytes()).options.by == dq.options.by


def test_the_score_follows_the_live_page_and_the_data(trips, monkeypatch):
    monkeypatch.setattr(header, "SHORTEST_REST", 0.01)
    libraries.load_altair()
    page = drawn(dq := dqlab.DataQuality(trips.rename(columns={"fare": HOSTILE})), replies := [])
    assert "It follows once the data rests" in str(replies[: [one["kind"] for one in replies].index("live")])
    until(lambda: ">97.5%<" in page.parts["score"])
    send(page, "causes")
    assert f"<li>{dq.score().causes[0]}" in unescape(page.parts["score"])
    assert "<img" not in page.parts["score"]
    dq.append(trips[["colour"]])
    until(lambda: f">{display.percent(dq.score().value)}<" in page.parts["score"])


def test_the_score_of_no_rows_does_not_stand_for_those_that_came_later(trips, monkeypatch):
    monkeypatch.setattr(header, "SHORTEST_REST", 0.01)
    libraries.load_altair()
    scored, score = [], dqlab.DataQuality.score
    monkeypatch.setattr(dqlab.DataQuality, "score", lambda dq: scored.append(dq) or score(dq))
    page = drawn(dq := dqlab.DataQuality(trips.head(0)), replies := [])
    until(lambda: scored)
    settle()
    dq.append(trips)
    until(lambda: ">97.5%<" in page.parts["score"])
    assert "Nothing lowers it" not in str(replies)


def test_a_score_that_fails_says_so(trips, monkeypatch):
    monkeypatch.setattr(header, "SHORTEST_REST", 0.01)
    monkeypatch.setattr(dqlab.DataQuality, "score", lambda _: 1 / 0)
    page = drawn(trips.dq)
    until(lambda: "There is none. division by zero" in page.parts["score"])


def test_a_choice_after_a_step_reaches_both_frames_and_is_undone(trips):
    repair(dq := dqlab.DataQuality(trips), {"fix": "blank", "column": "fare", "high": 22})
    page = settle(drawn(dq))
    until(lambda: page.workspace.dq is not dq)
    pick(page, "time", "pickup")
    until(lambda: dq.options.time == page.workspace.dq.options.time == "pickup")
    undo(page)
    until(lambda: dq.options.time is page.workspace.dq.options.time is None)
    assert page.workspace.dq.metric("max", "fare") <= 22
