"""The Repair tab with no browser, and the Overview's way to it."""

import re
import threading
import time
import weakref

import pandas as pd
import pyarrow as pa
import pytest
from helpers import is_freed, until
from markupsafe import escape
from repair_helpers import clinics, spoiled
from test_views import AWKWARD, HOSTILE
from test_views_constraints import text_of
from view_helpers import drawn, mounted, open_tab, refresh, send, settle

import dqlab
from dqlab.views import snapshot
from dqlab.views.overview import tab as overview
from dqlab.views.repair import model
from dqlab.views.repair.tab import HTML, RepairTab

MAP = {"fix": "map", "column": "city", "mapping": {"Bostn": "Boston", "Rom": "Rome"}}
TRIM = {"fix": "trim", "column": "city"}
BLANK = {"fix": "blank", "column": "n", "high": 50, "question": "Is 99 wrong?"}
COLLAPSE = {"fix": "collapse", "key": ["id"], "choices": {"n": "mean"}}


def towns():
    return pd.DataFrame({"id": [1, 1, 2, 3], "city": ["Oslo ", "Oslo", "Bostn", "Rom"], "n": [1.0, 3, 99, 4]})


def opened(dq):
    return settle(mounted(RepairTab, dq))


def act(tab, name, value="", fix=None, entry=None):
    key = "" if fix is None else re.findall(r'class="dq-fix" data-key="(.*?)"', tab.parts["cards"])[fix]
    key += "" if entry is None else f"/{entry}"
    send(tab, name, value, key)
    settle(tab)


def undo(tab):
    tab.workspace.steps.undo()
    tab.workspace.follow_steps()
    refresh(tab)
    settle()


def html_of(tab):
    return "".join(tab.parts[part] for part in tab.PARTS)


@pytest.fixture
def offered(monkeypatch):
    """Stands in for the proposing, so that these tests hold whatever is proposed."""
    fixes = [TRIM, MAP, BLANK, COLLAPSE]
    monkeypatch.setattr(dqlab.DataQuality, "suggest_fixes", lambda _dq: dqlab.Fixes(fixes))
    return fixes


@pytest.fixture
def dq():
    return dqlab.DataQuality(towns())


@pytest.fixture
def tab(dq, offered):
    return opened(dq)


def test_a_question_is_applied_only_when_its_own_box_is_ticked(dq, tab):
    assert "3 fixes are proposed, and 1 question is open" in text_of(tab.parts["lead"])
    act(tab, "tick_all")
    act(tab, "tick_all", "on")
    act(tab, "apply")
    assert dq.explore().cleaning.data["n"].tolist() == [2, 99, 4]
    undo(tab)
    assert dq.explore().cleaning is None
    act(tab, "preview")
    act(tab, "tick", "on", fix=2)
    assert "The ticks or edits have changed" in tab.parts["verdict"]
    act(tab, "apply")
    assert dq.explore().cleaning.data["n"].isna().tolist() == [False, True, False]


def test_edits_reach_the_frame_the_code_and_the_file(dq, tab):
    for fix in range(4):
        act(tab, "open", fix=fix)
    act(tab, "target", "007", fix=1, entry=0)
    act(tab, "drop", fix=1, entry=1)
    act(tab, "tick", "on", fix=2)
    act(tab, "edit:high", "3.5", fix=2)
    act(tab, "target", "max", fix=3, entry=0)
    edits = [{}, {"mapping": {"Bostn": "007"}}, {"high": 3.5, "question": None}, {"choices": {"n": "max"}}]
    wanted = dqlab.Fixes(map(dict.__or__, [TRIM, MAP, BLANK, COLLAPSE], edits))
    act(tab, "download")
    assert tab.parts["parcel"] == wanted.to_yaml()
    act(tab, "copy")
    assert tab.parts["parcel"] == wanted.to_code()
    act(tab, "apply")
    pd.testing.assert_frame_equal(dq.explore().cleaning.data, dq.clean(wanted).data)
    act(tab, "download", "applied")
    assert tab.parts["parcel"] == wanted.to_yaml()


@pytest.mark.parametrize(("target", "why"), [(" ", "or drop that entry"), ("Rom", "Give the final value")])
def test_a_bad_edit_stops_everything_until_it_is_undone(dq, tab, target, why):
    act(tab, "target", target, fix=1, entry=0)
    assert why in tab.parts["cards"]
    for name in ("apply", "download"):
        act(tab, name)
        assert why in tab.parts["status"]
    assert (dq.explore().cleaning, tab.parts["parcel"]) == (None, "")
    act(tab, "reset", fix=1)
    assert why not in html_of(tab)


@pytest.mark.parametrize("container", [pd.DataFrame, pa.table])
def test_a_preview_shows_changes_in_their_rows_and_applies_nothing(offered, container):
    offered.append({"fix": "trim", "column": "gone"})
    dq = dqlab.DataQuality(container(towns()))
    act(tab := opened(dq), "preview")
    assert dq.explore().cleaning is None
    assert re.search(
        r"change 4 cells and drop 1 row\. The score .* Not applied", text_of(tab.parts["verdict"])
    )
    assert "city" in tab.parts["moved"]
    act(tab, "show", 1)
    rows = [
        re.sub("<.*?>", "", row.replace("</td>", "|")) for row in tab.parts["changes"].split("<tr title")[1:]
    ]
    assert [row.split(">")[1] for row in rows] == [
        "0|city|Oslo␣|Oslo|1|Oslo|2|",
        "2|city|Bostn|Boston|2|Boston|99|",
        "3|city|Rom|Rome|3|Rome|4|",
    ]


def test_a_change_of_the_data_outdates_all_and_keeps_the_edits(dq, tab):
    act(tab, "target", "Roma", fix=1, entry=1)
    act(tab, "tick", "", fix=3)
    act(tab, "preview")
    dq.append(towns())
    refresh(tab)
    assert all("settings have changed" in tab.parts[part] for part in ("lead", "verdict"))
    act(tab, "suggest")
    act(tab, "apply")
    assert "dq-stale" not in html_of(tab)
    assert dq.explore().cleaning.data["city"].tolist() == ["Oslo", "Oslo", "Boston", "Roma"] * 2


def test_a_second_click_on_apply_does_not_apply_the_next_proposals(dq, tab):
    key = re.search(r'data-key="(list-\d+)"', tab.parts["toolbar"])[1]
    for _ in range(2):
        send(tab, "apply", key=key)
        settle()
    assert len(tab.workspace.steps.done) == 1


def test_an_undo_brings_the_edits_back(dq, tab, offered):
    act(tab, "target", "Roma", fix=1, entry=1)
    proposed, offered[:] = list(offered), []
    act(tab, "apply")
    assert "nothing more to repair" in tab.parts["lead"]
    offered[:] = proposed
    undo(tab)
    act(tab, "apply")
    assert dq.explore().data["city"].tolist() == ["Oslo", "Boston", "Roma"]


def test_many_fixes_come_in_pages(dq, offered, monkeypatch):
    monkeypatch.setattr(model, "PAGE", 3)
    act(tab := opened(dq), "page", 1)
    assert tab.parts["cards"].count('class="dq-fix"') == 1


def test_the_empty_busy_and_error_states(dq, monkeypatch):
    assert "no rows yet" in html_of(opened(dqlab.DataQuality()))
    assert "nothing to repair" in opened(dqlab.DataQuality(clinics()[["visits"]][:9])).parts["lead"]
    assert "needs the rows" in opened(dqlab.load(dq.to_bytes())).parts["lead"]
    gate = threading.Event()
    monkeypatch.setattr(dqlab.DataQuality, "suggest_fixes", lambda _dq: gate.wait(60) / 0)
    tab = mounted(RepairTab, dq)
    assert "Looking for fixes" in tab.parts["lead"]
    gate.set()
    assert re.search(r"ZeroDivisionError.*Try again", html_of(settle(tab)))


@pytest.mark.parametrize("name", ["repeated labels", "tuple labels", "row MultiIndex", "lists", "mixed"])
def test_an_awkward_frame_is_previewed(offered, name):
    offered[:] = [{"fix": "drop_duplicates"}]
    act(tab := opened(dqlab.DataQuality(pd.concat([AWKWARD[name]] * 2))), "preview")
    assert "dropped" in tab.parts["changes"]
    assert "dq-failure" not in html_of(tab)


def test_users_text_stays_text_and_the_data_is_let_go():
    frame = pd.DataFrame({HOSTILE: [HOSTILE] * 30 + [HOSTILE.upper(), f" {HOSTILE}"], "n": range(32)})
    tab = opened(dq := dqlab.DataQuality(frame))
    act(tab, "open", fix=-1)
    act(tab, "preview")
    act(tab, "copy")
    assert all(escape(HOSTILE) in tab.parts[part] for part in ("cards", "moved", "changes", "notice"))
    assert "<img" not in html_of(tab).lower()
    act(tab, "apply")
    freed = weakref.ref(dq)
    del dq, tab
    assert is_freed(freed)


def test_a_difference_can_be_seen():
    assert [text_of(HTML.value(value)).strip() for value in ("  ", "", None, "a\tb", 35233, 1048.36)] == [
        *("␣␣", "empty text", "missing", r"a\tb", "35233", "1048.36")
    ]
    texts = "a" * 90 + "x" + "b" * 90, "a" * 90 + "y" + "b" * 90
    old, new = map(HTML.value, texts, texts[::-1])
    assert "a<mark>x</mark>b" in old
    assert "a<mark>y</mark>b" in new


@pytest.fixture
def live(monkeypatch):
    monkeypatch.setattr(overview, "SHORTEST_REST", 0.01)
    frame = spoiled(clinics(), "city", {3: "Birminghxm"}).assign(share=[f"{n}%" for n in range(240)])
    return dqlab.DataQuality(frame)


def test_cell_findings_come_later_and_lead_to_their_fixes(live):
    shown = drawn(live, replies := [])
    browser = shown.tabs["Overview"]
    first = replies[: [reply["kind"] for reply in replies].index("live")]
    assert "once the data rests" in str(first)
    assert "Birminghxm" not in str(first[1]["components"][1]["parts"]["findings"]) + snapshot.as_html(live)
    until(lambda: "Birminghxm" in browser.parts["findings"])
    links = dict(
        re.findall(r'data-position="(\d+)"(?:(?!<tr).)*data-finding="(\w+)"', browser.parts["findings"])
    )
    assert links["4"] == "numbers_as_text"
    for position, words in (("1", "city"), ("4", "Parse share")):
        open_tab(shown, "Overview")
        send(browser, "fix", f"{position} {links[position]}")
        assert 'data-open="Repair"' in shown.parts["tabs"]
        marked = settle(shown.tabs["Repair"]).parts["cards"].split('aria-current="true"')[1:]
        assert marked
        assert all(words in card.split("</label>")[0] for card in marked)


def test_cells_are_not_searched_while_a_stream_is_going(live):
    dq, gate = live, threading.Event()
    stream = dq.follow((clinics() for _ in range(1) if not gate.wait(60)), every="1ms")
    browser = drawn(dq).tabs["Overview"]
    time.sleep(0.3)
    assert "once the data rests" in browser.parts["findings"]
    gate.set()
    stream.wait()
    until(lambda: "Birminghxm" in browser.parts["findings"])


def test_find_narrows_the_list_and_what_untick_all_reaches(offered):
    tab = opened(towns().dq)
    act(tab, "search", " CITY")
    assert tab.parts["cards"].count('class="dq-fix"') == 2
    act(tab, "tick_all")
    assert [one.base.kind for one in tab._view.ticked] == ["collapse"]
    assert "Find hides 1 ticked fix, which is applied" in text_of(tab.parts["toolbar"])
    act(tab, "search", HOSTILE)
    assert "No fix matches" in tab.parts["cards"]
    assert HOSTILE not in tab.parts["cards"]


def test_one_control_ticks_the_questions_of_a_confidence(dq, offered):
    offered[:] = [BLANK | {"confidence": 0.8}, MAP | {"question": "Slips?", "confidence": 0.9}]
    tab = opened(dq)
    assert "Tick 1 question" in tab.parts["toolbar"]
    act(tab, "accept")
    assert [one.base.kind for one in tab._view.ticked] == ["map"]
    act(tab, "confidence", 0.8)
    act(tab, "accept")
    act(tab, "download")
    assert tab.parts["parcel"] == dqlab.Fixes(offered).accept(confidence=0.8).to_yaml()


def test_cancelled_work_is_never_shown_and_can_be_tried_again(dq, monkeypatch):
    gate, offers = threading.Event(), [[TRIM], [MAP, BLANK]]
    monkeypatch.setattr(
        dqlab.DataQuality, "suggest_fixes", lambda _: gate.wait(60) and dqlab.Fixes(offers.pop())
    )
    send(tab := mounted(RepairTab, dq), "cancel")
    assert re.search("It was cancelled.*Try again", html_of(tab))
    gate.set()
    assert settle(tab).parts["cards"] == ""
    act(tab, "suggest")
    assert tab.parts["cards"].count('class="dq-fix"') == 1
