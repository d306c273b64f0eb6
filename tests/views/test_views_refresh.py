"""The Refresh tab with no browser: what it draws, what each action does, and when its threads stop."""

import gc
import json
import math
import re
import threading
import time
import tracemalloc
import weakref
from functools import partial

import numpy as np
import pandas as pd
import pytest
from helpers import is_freed, until
from markupsafe import escape
from test_views import AWKWARD, HOSTILE, rows_of
from test_views_constraints import text_of
from view_helpers import (
    SERIALS,
    SESSIONS,
    drawn,
    mounted,
    refresh,
    send,
    session_of,
    settle,
    threads,
)

import dqlab
from dqlab.views import scheduler, session
from dqlab.views.refresh import model
from dqlab.views.refresh.model import MOST_REFRESHES
from dqlab.views.refresh.tab import RefreshTab

PATIENCE = 60
BATCH = pd.DataFrame({"a": [1.0, None, 4], "b": list("xyy")})


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    """Polls come fast, and no test leaves a thread behind."""
    monkeypatch.setattr(session, "POLL_PAUSE", 0.01)
    monkeypatch.setattr(session, "ASK_EVERY", math.inf)
    monkeypatch.setattr(scheduler, "SHORTEST_REST", 0.01)
    monkeypatch.setattr(scheduler, "REST_PER_REDRAW", 1)
    yield
    for one in list(SESSIONS):
        one.close()
    until(lambda: not threads())


@pytest.fixture
def open_tab():
    return partial(mounted, RefreshTab)


@pytest.fixture
def dq():
    return dqlab.DataQuality(BATCH).track("mean", "a").track("distinct", "b")


def rows(tab):
    return {
        text_of(row.split("</td>")[0]): row for row in re.findall("<tr data-key.*?</tr>", tab.parts["table"])
    }


def cells(tab, name):
    return [text_of(cell).strip() for cell in rows(tab)[name].split("</td>")]


def box(tab, name):
    return re.search('<input[^>]* value="(.*?)"', rows(tab)[name])[1]


def act(tab, name="search", value="", on=None):
    """With no arguments, it only has the tab drawn."""
    key = re.search('data-key="(.*?)"', rows(tab)[on])[1] if on else ""
    send(tab, name, value, key)


def html_of(tab):
    return "".join(tab.parts[part] for part in tab.PARTS if part != "chart")


def count_refreshes(dq):
    return dq.refreshes()["refresh"].nunique()


def show(shown, title):
    send(shown, "tab", title)
    return shown.tabs[title]


@pytest.mark.parametrize("name", AWKWARD)
def test_one_click_tracks_the_usual_metrics_of_an_awkward_frame(open_tab, name):
    dq = dqlab.DataQuality(AWKWARD[name])
    tab = open_tab(dq)
    assert "Nothing is tracked yet" in tab.parts["lead"]
    assert ("Track the usual metrics" in tab.parts["lead"]) == bool(dq.columns)
    if dq.columns:
        act(tab, "usual")
        until(lambda: tab.parts["chart"])
        assert len(rows(tab)) > len(dq.columns)
        assert all(map(rows_of, json.loads(tab.parts["chart"])["hconcat"]))
    assert "dq-failure" not in html_of(tab)


def test_the_lead_and_the_table_follow_python(open_tab, dq):
    tab = open_tab(dq)
    assert "2 metrics are tracked, and none has run yet" in tab.parts["lead"]
    dq.refresh()
    until(lambda: "All 2 metrics are current" in tab.parts["lead"] and "with no limit" in tab.parts["lead"])
    act(tab)  # The poll may still be setting the other parts.
    assert cells(tab, "mean(a)")[1:3] == ["2.5", "current"]
    dq.append(BATCH).track("mean", "a", importance=7)
    dq.budget, dq.policy = 0.042, "rank"
    until(lambda: '"rank" selected' in tab.parts["settings"])
    act(tab)
    assert re.search("0 of 2 metrics are current.* The stalest, .*, is 3 rows behind", tab.parts["lead"])
    assert (cells(tab, "mean(a)")[2], cells(tab, "mean(a)")[4], box(tab, "mean(a)")) == ("stale", "3", "7")
    assert 'data-text="42 ms"' in tab.parts["settings"]


def test_the_budget_and_the_policy_are_set(open_tab, dq):
    def by_cost(stale):
        return -stale["cost"]

    dq.policy = by_cost
    tab = open_tab(dq)
    assert "selected>Your function by_cost" in tab.parts["settings"]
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
        assert "importance must be a number" in tab.parts["reasons"]
    dq.append(BATCH).refresh()
    act(tab)
    assert (box(tab, "mean(a)"), box(tab, "distinct(b)")) == ("2.", "-1")
    assert dq.tracked()["importance"].tolist() == [2, 1]
    dq.track("distinct", "b", importance=3)
    act(tab, "untrack", on="mean(a)")
    assert (list(rows(tab)), box(tab, "distinct(b)"), tab.parts["reasons"]) == (["distinct(b)"], "3", "")


def test_the_form_tracks_a_metric_and_the_accepted_rules(open_tab):
    dq = dqlab.DataQuality(BATCH.assign(c=[2, 3, 9])).accept(dqlab.rules.not_null("a"))
    tab = open_tab(dq)
    for action in [("column", 0), ("metric", "correlation"), ("partner", 2), ("rules",), ("track",)]:
        act(tab, *action)
        settle()
    rule, correlation = rows(tab)
    assert (cells(tab, rule)[1], correlation) == ("33.3% failed", "correlation(a, c)")
    dq.sync(BATCH[["b"]])
    act(tab)
    assert "selected>(whole table)" in tab.parts["form"]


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
    assert "1 gave an error and 1 could not be evaluated" in tab.parts["lead"]
    assert "The policy failed" in tab.parts["problem"]
    assert re.search("failed.*Its source failed.*1 set aside.*Batch 0", tab.parts["streams"])
    for part in ("settings", "problem", "streams", "table", "reasons", "form"):
        assert escape(HOSTILE) in tab.parts[part]
    act(tab, "importance", f'">{HOSTILE}', on=f"mode({HOSTILE})")
    act(tab, "search", HOSTILE)
    assert "<img" not in html_of(tab)


def test_a_failing_read_or_refresh_is_shown_and_passes(open_tab, dq, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(dqlab.DataQuality, "tracked", lambda _: 1 / 0)
        tab = open_tab(dq)
        assert "ZeroDivisionError" in tab.parts["lead"]
    until(lambda: tab.parts["table"])
    monkeypatch.setattr(dqlab.DataQuality, "refresh", lambda _: 1 / 0)
    act(tab, "refresh")
    until(lambda: "ZeroDivisionError" in tab.parts["problem"])


def test_a_run_on_saved_up_time_is_marked(open_tab):
    dq = dqlab.DataQuality(BATCH).track(lambda _: time.sleep(0.01) or 1, "a")
    dq.refresh()
    dq.budget = 0.004
    until(lambda: dq.append(BATCH).refresh().to_frame()["saved_up"].any())
    tab = open_tab(dq)
    assert "4 ms budget and saved-up time" in tab.parts["lead"]
    assert f'class="dq-saved" d="M{MOST_REFRESHES - 1}.5 0v1"' in tab.parts["table"]
    spending, costs = map(rows_of, json.loads(tab.parts["chart"])["hconcat"])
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
    assert (dq.budget, "Refreshing…" in tab.parts["settings"]) == (1, True)
    gate.set()
    until(lambda: "Refresh now" in tab.parts["settings"])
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
    until(lambda: "All 2" in tab.parts["lead"])
    time.sleep(0.1)
    assert count_refreshes(dq) == 1

    stream = dq.follow(endless(), every="1h")
    until(lambda: stream.batches > 10 and "recent" in tab.parts["table"])
    assert count_refreshes(dq) == 1
    for action, status in [("pause", "paused"), ("resume", "running"), ("stop", "stopped")]:
        act(tab, action, re.search(f'"{action}" data-value="(.*?)"', tab.parts["streams"])[1])
        assert stream.status == status
        assert status in tab.parts["streams"]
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
    assert (list(rows(tab)), "1 of 5" in tab.parts["toolbar"]) == (["quantile(a, q=0.1)"], True)


@pytest.mark.parametrize(
    "leave", [lambda shown: show(shown, "Impute"), lambda shown: session_of(shown).close()]
)
def test_it_has_no_thread_while_hidden_or_closed(dq, leave):
    shown = drawn(dq)
    until(lambda: not threads())
    act(show(shown, "Refresh"), "repeat", "on")
    until(lambda: count_refreshes(dq))
    leave(shown)
    until(lambda: not threads())
    dq.append(BATCH)
    session_of(shown).receive({"kind": "pong"})
    until(lambda: not threads())
    assert count_refreshes(dq) == 1


def test_a_closed_tab_frees_the_data():
    shown = drawn(dqlab.DataQuality(BATCH).track("rows"))
    freed = weakref.ref(shown.workspace.dq)
    act(show(shown, "Refresh"), "refresh")
    session_of(shown).close()
    until(lambda: not threads())
    del shown
    assert is_freed(freed)


def test_it_rests_when_no_browser_answers(open_tab, dq, monkeypatch):
    monkeypatch.setattr(session, "ASK_EVERY", 0)
    monkeypatch.setattr(session, "PATIENCE", 0)
    tab = open_tab(dq, replies := [])
    until(lambda: not threads())
    refresh(tab)  # As after an append.
    assert (threads(), "resting" in tab.parts["problem"]) == ([], True)
    monkeypatch.setattr(session, "PATIENCE", PATIENCE)
    for asked in range(1, 6):
        until(lambda asked=asked: replies.count({"kind": "ping"}) == asked)
        session_of(tab).receive({"kind": "pong"})
    assert threads()
    assert tab.parts["problem"] == ""


def test_it_does_not_grow(open_tab, dq, monkeypatch):
    monkeypatch.setattr(session, "POLL_PAUSE", PATIENCE)
    tab = open_tab(dq)

    def sizes_after(refreshes):
        for _ in range(refreshes):
            dq.sync(BATCH.assign(a=next(SERIALS))).refresh()
            act(tab)
        gc.collect()
        filters = [tracemalloc.Filter(True, "*/views/*")]
        held = sum(trace.size for trace in tracemalloc.take_snapshot().filter_traces(filters).traces)
        return len(tab.parts), held

    monkeypatch.setattr(tab._view, "refreshes", type(tab._view.refreshes)(maxlen=4))
    monkeypatch.setattr("dqlab.views.refresh.charts._costs", lambda _: {})  # Its cache fills by chance.
    tracemalloc.start()
    try:
        (parts, held), (parts_later, held_later) = sizes_after(6), sizes_after(20)
    finally:
        tracemalloc.stop()
    assert parts_later == parts
    assert held_later - held < 20 * len(html_of(tab)) / 2


def test_only_the_latest_refreshes_are_kept(open_tab, dq):
    tab = open_tab(dq)
    for _ in range(MOST_REFRESHES + 5):
        dq.refresh()
    act(tab)
    spending = rows_of(json.loads(tab.parts["chart"])["hconcat"][0])
    assert [row["refresh"] for row in spending] == list(range(6, MOST_REFRESHES + 6))


def test_untracking_is_undone_with_the_function_the_importance_and_the_place(open_tab):
    def spread(values):
        return values.max() - values.min()

    dq = dqlab.DataQuality(BATCH).track(spread, "a", importance=3).track("quantile", "a", q=1).track("rows")
    tab = open_tab(dq)
    keys = re.findall('<tr data-key="(.*?)"', tab.parts["table"])
    for key in keys:
        send(tab, "untrack", "", key)
    assert dq.tracked().empty
    for key in reversed(keys):
        assert f'data-key="{key}"' in tab.parts["untracked"]
        send(tab, "undo", "", key)
        settle()
    assert dq.tracked()[["value", "importance"]].to_numpy().tolist() == [[3, 1], [4, 1], [3, 3]]
    assert re.findall('<tr data-key="(.*?)"', tab.parts["table"]) == keys
    assert tab.parts["untracked"] == ""
