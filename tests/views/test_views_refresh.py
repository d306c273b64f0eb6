"""The Refresh tab with no browser: what it draws, what each action does, and when its threads stop."""

import gc
import itertools
import json
import math
import re
import threading
import time
import tracemalloc
import weakref

import numpy as np
import pandas as pd
import panel as pn
import pytest
from helpers import is_freed, until
from markupsafe import escape
from test_views import AWKWARD, HOSTILE, drawn, rows_of
from test_views_constraints import text_of

import dqlab
from dqlab.views import bridge, page, pulse
from dqlab.views.refresh import RefreshTab, model
from dqlab.views.refresh.model import MOST_REFRESHES
from dqlab.views.refresh.tab import PARTS

SERIALS = itertools.count()
PATIENCE = 60
BATCH = pd.DataFrame({"a": [1.0, None, 4], "b": list("xyy")})


def threads():
    return [thread for thread in threading.enumerate() if thread.name in ("dqlab-poll", "dqlab-tab")]


@pytest.fixture(autouse=True)
def quick_pulse(monkeypatch):
    """Polls come fast, and no test leaves a thread behind."""
    monkeypatch.setattr(pulse, "PAUSE", 0.01)
    monkeypatch.setattr(pulse, "REST_PER_DRAW", 1)
    monkeypatch.setattr(pulse, "ASK_EVERY", math.inf)
    yield
    until(lambda: not threads())


@pytest.fixture
def open_tab(quick_pulse):
    tabs = []

    def open_one(dq):
        tabs.append(RefreshTab(dq))
        tabs[-1].refresh()
        return tabs[-1]

    yield open_one
    for tab in tabs:
        tab.close()


@pytest.fixture
def dq():
    return dqlab.DataQuality(BATCH).track("mean", "a").track("distinct", "b")


def rows(tab):
    return {
        text_of(row.split("</td>")[0]): row for row in re.findall("<tr data-key.*?</tr>", tab.board.table)
    }


def cells(tab, name):
    return [text_of(cell).strip() for cell in rows(tab)[name].split("</td>")]


def box(tab, name):
    return re.search('<input[^>]* value="(.*?)"', rows(tab)[name])[1]


def act(tab, name="search", value="", on=None):
    """With no arguments, it only has the tab drawn."""
    key = re.search('data-key="(.*?)"', rows(tab)[on])[1] if on else ""
    tab.board.action = json.dumps({"name": name, "value": str(value), "key": key, "id": next(SERIALS)})


def html_of(tab):
    return "".join(getattr(tab.board, part) for part in PARTS if part != "chart")


def count_refreshes(dq):
    return dq.refreshes()["refresh"].nunique()


def show(shown, title):
    shown.layout.select(pn.Tabs)[0].active = list(page.TABS).index(title)
    return shown.tabs[list(page.TABS).index(title)]


@pytest.mark.parametrize("name", AWKWARD)
def test_one_click_tracks_the_usual_metrics_of_an_awkward_frame(open_tab, name):
    dq = dqlab.DataQuality(AWKWARD[name])
    tab = open_tab(dq)
    assert "Nothing is tracked yet" in tab.board.lead
    assert ("Track the usual metrics" in tab.board.lead) == bool(dq.columns)
    if dq.columns:
        act(tab, "usual")
        until(lambda: tab.board.chart)
        assert len(rows(tab)) > len(dq.columns)
        assert all(map(rows_of, json.loads(tab.board.chart)["hconcat"]))
    assert "dq-failure" not in html_of(tab)


def test_the_lead_and_the_table_follow_python(open_tab, dq):
    tab = open_tab(dq)
    assert "2 metrics are tracked, and none has run yet" in tab.board.lead
    dq.refresh()
    until(lambda: "All 2 metrics are current" in tab.board.lead and "with no limit" in tab.board.lead)
    act(tab)  # The poll may still be setting the other parts.
    assert cells(tab, "mean(a)")[1:3] == ["2.5", "current"]
    dq.append(BATCH).track("mean", "a", importance=7)
    dq.budget, dq.policy = 0.042, "rank"
    until(lambda: '"rank" selected' in tab.board.settings)
    act(tab)
    assert re.search("0 of 2 metrics are current.* The stalest, .*, is 3 rows behind", tab.board.lead)
    assert (cells(tab, "mean(a)")[2], cells(tab, "mean(a)")[4], box(tab, "mean(a)")) == ("stale", "3", "7")
    assert 'data-text="42 ms"' in tab.board.settings


def test_the_budget_and_the_policy_are_set(open_tab, dq):
    def by_cost(stale):
        return -stale["cost"]

    dq.policy = by_cost
    tab = open_tab(dq)
    assert "selected>Your function by_cost" in tab.board.settings
    for text, seconds in [("1.5 ms", 0.0015), ("10 s", 10), ("no limit", math.inf)]:
        act(tab, "budget", text)
        assert dq.budget == seconds
    for choice, policy in [("round_robin", "round_robin"), ("own", by_cost)]:
        act(tab, "policy", choice)
        assert dq.policy == policy


def test_what_is_typed_stays_until_python_sets_another_importance(open_tab, dq):
    tab = open_tab(dq)
    act(tab, "importance", "2.", on="mean(a)")
    for bad in ("", "nan", "x", "-1"):
        act(tab, "importance", bad, on="distinct(b)")
        assert "importance must be a number" in tab.board.reasons
    dq.append(BATCH).refresh()
    act(tab)
    assert (box(tab, "mean(a)"), box(tab, "distinct(b)")) == ("2.", "-1")
    assert dq.tracked()["importance"].tolist() == [2, 1]
    dq.track("distinct", "b", importance=3)
    act(tab, "untrack", on="mean(a)")
    assert (list(rows(tab)), box(tab, "distinct(b)"), tab.board.reasons) == (["distinct(b)"], "3", "")


def test_the_form_tracks_a_metric_and_the_accepted_rules(open_tab):
    dq = dqlab.DataQuality(BATCH.assign(c=[2, 3, 9])).accept(dqlab.rules.not_null("a"))
    tab = open_tab(dq)
    for action in [("column", 0), ("metric", "correlation"), ("partner", 2), ("rules",), ("track",)]:
        act(tab, *action)
        until(lambda: all(thread.name == "dqlab-poll" for thread in threads()))
    rule, correlation = rows(tab)
    assert (cells(tab, rule)[1], correlation) == ("33.3% failed", "correlation(a, c)")
    dq.sync(BATCH[["b"]])
    act(tab)
    assert "selected>(whole table)" in tab.board.form


def test_an_estimate_is_marked(open_tab):
    frame = pd.DataFrame({"x": np.arange(240_000)})
    dq = dqlab.DataQuality(frame[::2]).merge(dqlab.DataQuality(frame[1::2])).track("distinct", "x")
    dq.refresh()
    assert cells(open_tab(dq), "distinct(x)")[1].startswith("≈2")


def test_errors_show_and_users_text_stays_text(open_tab):
    def fail(_):
        raise ValueError(HOSTILE)

    def source():
        yield HOSTILE
        fail(None)

    fail.__name__ = HOSTILE
    dq = dqlab.DataQuality(pd.DataFrame({HOSTILE: [HOSTILE]}))
    dq.track("mode", HOSTILE).track("mean", HOSTILE).track(fail, HOSTILE).track(
        dqlab.rules.one_of(HOSTILE, [""])
    )
    dq.policy = fail
    dq.follow(source()).wait()
    tab = open_tab(dq)
    assert "1 gave an error and 1 could not be evaluated" in tab.board.lead
    assert "The policy failed" in tab.board.problem
    assert re.search("failed.*Its source failed.*1 set aside.*Batch 0", tab.board.streams)
    for part in ("settings", "problem", "streams", "table", "reasons", "form"):
        assert escape(HOSTILE) in getattr(tab.board, part)
    act(tab, "importance", f'">{HOSTILE}', on=f"mode({HOSTILE})")
    act(tab, "search", HOSTILE)
    assert "<img" not in html_of(tab)


def test_a_failing_read_or_refresh_is_shown_and_passes(open_tab, dq, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(dqlab.DataQuality, "tracked", lambda _: 1 / 0)
        tab = open_tab(dq)
        assert "ZeroDivisionError" in tab.board.lead
    until(lambda: tab.board.table)
    monkeypatch.setattr(dqlab.DataQuality, "refresh", lambda _: 1 / 0)
    act(tab, "refresh")
    until(lambda: "ZeroDivisionError" in tab.board.problem)


def test_a_run_on_saved_up_time_is_marked(open_tab):
    dq = dqlab.DataQuality(BATCH).track(lambda _: time.sleep(0.01) or 1, "a")
    dq.refresh()
    dq.budget = 0.004
    until(lambda: dq.append(BATCH).refresh().to_frame()["saved_up"].any())
    tab = open_tab(dq)
    assert "4 ms budget and saved-up time" in tab.board.lead
    assert f'class="dq-saved" d="M{MOST_REFRESHES - 1}.5 0v1"' in tab.board.table
    spending, costs = map(rows_of, json.loads(tab.board.chart)["hconcat"])
    assert spending[-1]["plain"] < spending[-1]["seconds"] - 0.009
    assert (spending[-1]["limit"], costs[0]["saved"]) == (0.004, True)


def test_a_slow_refresh_leaves_the_tab_and_the_caller_free(open_tab):
    gate, where = threading.Event(), []
    dq = dqlab.DataQuality(BATCH).track(
        lambda _: where.append(threading.current_thread()) or gate.wait(60), "a"
    )
    tab = open_tab(dq)
    act(tab, "refresh")
    until(lambda: where)
    act(tab, "budget", "1 s")
    assert (dq.budget, "Refreshing…" in tab.board.settings) == (1, True)
    gate.set()
    until(lambda: "Refresh now" in tab.board.settings)
    assert where != [threading.current_thread()]


def test_the_switch_refreshes_what_is_stale_unless_a_stream_does(open_tab, dq):
    def endless():
        while True:
            time.sleep(0.01)
            yield BATCH

    tab = open_tab(dq)
    time.sleep(0.1)
    assert count_refreshes(dq) == 0
    act(tab, "repeat", "on")
    until(lambda: "All 2" in tab.board.lead)
    time.sleep(0.1)
    assert count_refreshes(dq) == 1

    stream = dq.follow(endless(), every="1h")
    until(lambda: stream.batches > 10 and "recent" in tab.board.table)
    assert count_refreshes(dq) == 1
    for action, status in [("pause", "paused"), ("resume", "running"), ("stop", "stopped")]:
        act(tab, action, re.search(f'"{action}" data-value="(.*?)"', tab.board.streams)[1])
        assert stream.status == status
        assert status in tab.board.streams
    until(lambda: count_refreshes(dq) > 1)


def test_many_metrics_are_found_and_sorted_once(open_tab, monkeypatch):
    monkeypatch.setattr(model, "MOST_ROWS", 3)
    dq = dqlab.DataQuality(BATCH)
    for step in range(5):
        dq.track("quantile", "a", q=step / 10, importance=step)
    tab = open_tab(dq)
    act(tab, "sort", "importance")
    act(tab, "importance", 0, on="quantile(a, q=0.4)")
    assert list(rows(tab)) == [f"quantile(a, q=0.{step})" for step in (4, 3, 2)]
    act(tab, "search", "Q=0.1")
    assert (list(rows(tab)), "1 of 5" in tab.board.toolbar) == (["quantile(a, q=0.1)"], True)


@pytest.mark.parametrize("leave", [lambda shown: show(shown, "Overview"), page.ExplorerPage.close])
def test_it_has_no_thread_while_hidden_or_closed(dq, leave):
    shown = drawn(dq)
    assert not threads()
    act(tab := show(shown, "Refresh"), "repeat", "on")
    until(lambda: count_refreshes(dq))
    leave(shown)
    until(lambda: not threads())
    dq.append(BATCH)
    shown.refresh()
    tab.board.pong = "late"
    assert not threads()


def test_a_closed_tab_frees_the_data():
    shown = drawn(dqlab.DataQuality(BATCH).track("rows"))
    freed = weakref.ref(shown._dq)
    act(show(shown, "Refresh"), "refresh")
    shown.close()
    until(lambda: not threads())
    del shown
    assert is_freed(freed)


def test_it_rests_when_no_browser_answers(open_tab, dq, monkeypatch):
    monkeypatch.setattr(pulse, "ASK_EVERY", 0)
    monkeypatch.setattr(pulse, "PATIENCE", 0)
    tab = open_tab(dq)
    until(lambda: not threads())
    tab.refresh()  # As after an append.
    assert (threads(), "resting" in tab.board.problem) == ([], True)
    tab.board.param.watch(lambda event: setattr(tab.board, "pong", str(event.new)), "ping")
    tab.board.pong = "back"
    until(lambda: tab.board.ping > 5)
    assert threads()
    assert tab.board.problem == ""


def test_it_does_not_grow(open_tab, dq, monkeypatch):
    monkeypatch.setattr(pulse, "PAUSE", PATIENCE)
    tab = open_tab(dq)
    link = bridge.Bridge(tab.layout, lambda patch: None)
    link.document()

    def sizes_after(refreshes):
        for _ in range(refreshes):
            dq.sync(BATCH.assign(a=next(SERIALS))).refresh()
            act(tab)
        gc.collect()
        filters = [
            tracemalloc.Filter(True, f"*/{folder}/*") for folder in ("views", "panel", "bokeh", "param")
        ]
        held = sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces(filters).traces)
        return len(link._document.models), held

    monkeypatch.setattr(tab._view, "refreshes", type(tab._view.refreshes)(maxlen=4))
    monkeypatch.setattr("dqlab.views.refresh.charts._costs", lambda _: {})  # Its cache fills by chance.
    tracemalloc.start()
    try:
        (models, held), (models_later, held_later) = sizes_after(6), sizes_after(20)
    finally:
        tracemalloc.stop()
        link.close()
    assert models_later == models
    assert held_later - held < 20 * len(html_of(tab)) / 2


def test_only_the_latest_refreshes_are_kept(open_tab, dq):
    tab = open_tab(dq)
    for _ in range(MOST_REFRESHES + 5):
        dq.refresh()
    act(tab)
    spending = rows_of(json.loads(tab.board.chart)["hconcat"][0])
    assert [row["refresh"] for row in spending] == list(range(6, MOST_REFRESHES + 6))
