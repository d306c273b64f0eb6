"""One working frame: the list of steps, what the tabs show, and `view.data` and `view.code`."""

import datetime
import sys
from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from markupsafe import escape
from test_views import HOSTILE
from test_views_constraints import text_of
from view_helpers import drawn, open_tab, refresh, send, settle

import dqlab
from dqlab.quality.steps.step import FillStep, RepairStep
from dqlab.table.labels import ColumnKey
from dqlab.views import applied
from dqlab.views.gate import Gate, gate_of
from dqlab.views.served.guest import Guest

BLANK = {"fix": "blank", "column": "wind", "high": 100}


def winds():
    """A steady rise, with one impossible value and a gap in each column."""
    frame = pd.DataFrame({"time": pd.date_range("2024-03-01", periods=60, freq="h")})
    frame = frame.assign(wind=np.arange(60) / 2, gust=np.arange(60) * 1.5)
    frame.loc[10, "wind"], frame.loc[20, "wind"], frame.loc[30, "gust"] = 1048, np.nan, np.nan
    return frame


def repair(dq, *fixes):
    steps = applied.steps_of(dq)
    steps.commit(steps.draft().then(RepairStep(dqlab.Fixes(fixes))))


def fill(dq, column, method="linear", **terms):
    steps = applied.steps_of(dq)
    key = column if isinstance(column, ColumnKey) else ColumnKey(column)
    steps.commit(steps.draft().then(steps.as_next(FillStep(key, method, **terms))))


def press(page, name, value=""):
    send(page.step_list, name, value)
    settle()
    refresh(page)


def pasted(dq, **names):
    exec(dq.explore().code, names)
    return names["cleaned"]


def test_a_fill_reads_the_repaired_rows_and_her_frame_stays():
    dq = (frame := winds()).dq
    repair(dq, BLANK)
    fill(dq, "wind")
    fill(frame.dq, "gust")
    wanted = winds().assign(wind=np.arange(60) / 2, gust=np.arange(60) * 1.5)
    pd.testing.assert_frame_equal(dq.explore().data, wanted)
    pd.testing.assert_frame_equal(pasted(dq, df=frame), wanted)
    pd.testing.assert_frame_equal(frame, winds())
    assert dq.metric("max", "wind") == 1048


def test_editing_the_result_changes_nothing_else():
    dq = (frame := winds()).dq
    for _ in range(2):
        data = dq.explore().data
        data.loc[0, "wind"] = -1
        assert (dq.explore().data.loc[0, "wind"], frame.loc[0, "wind"]) == (0, 0)
        repair(dq, BLANK)


def test_undo_redo_and_before_turn_every_tab():
    repair(dq := dqlab.DataQuality(winds()), BLANK)
    page = drawn(dq)
    assert "Blank wind where it is above 100 · 1 cell changed" in text_of(page.step_list.parts["list"])
    for action, missing in ((("undo",), 1), (("redo",), 2), (("show", "before"), 1), (("show", "after"), 2)):
        press(page, *action)
        assert f"wind lacks {missing} value" in open_tab(page, "Impute").parts["lead"]
        assert ('data-number="1048' in open_tab(page, "Overview").parts["table"]) == (missing == 1)


def test_no_step_is_made_on_the_data_before_and_a_new_one_ends_redo():
    repair(dq := dqlab.DataQuality(winds()), BLANK)
    press(page := drawn(dq), "show", "before")
    assert dq.explore().data["wind"].max() == 29.5
    with pytest.raises(dqlab.Error, match="after them first"):
        page.workspace.draft()
    press(page, "undo")
    fill(dq, "gust")
    assert not page.workspace.steps.undone


def test_a_step_that_an_undo_overtook_is_refused():
    repair(dq := dqlab.DataQuality(winds()), BLANK)
    steps = applied.steps_of(dq)
    draft = steps.draft().then(FillStep(ColumnKey("wind"), "linear"))
    steps.undo()
    with pytest.raises(dqlab.Error, match="steps changed"):
        steps.commit(draft)


def test_stale_steps_are_not_applied_until_she_says_so():
    repair(dq := (frame := winds()).dq, BLANK)
    fill(dq, "wind")
    page = drawn(dq)
    frame.loc[40, "wind"] = 999
    refresh(page)
    assert "The data has changed since these steps" in page.step_list.parts["list"]
    assert page.workspace.dq is dq
    for use in (lambda: dq.explore().data, page.workspace.draft):
        with pytest.raises(dqlab.Error, match="has changed since"):
            use()
    press(page, "again")
    assert dq.explore().data["wind"].tolist() == (np.arange(60) / 2).tolist()
    dq.append(winds().tail(1))
    refresh(page)
    press(page, "discard")
    assert len(dq.explore().data) == 61


def test_a_fix_that_no_longer_fits_is_told():
    repair(dq := (frame := winds()).dq, BLANK)
    del frame["wind"]
    press(page := drawn(dq), "again")
    assert "1 fix could not be applied" in page.step_list.parts["list"]


def test_a_cell_that_makes_its_table_anew_offers_its_earlier_steps(monkeypatch):
    shell = SimpleNamespace(kernel=None, get_parent=lambda: {"metadata": {"cellId": "that cell"}})
    monkeypatch.setattr(applied, "get_ipython", lambda: shell)
    applied.note_cell(first := dqlab.DataQuality(winds()))
    repair(first, BLANK)
    assert drawn(dqlab.DataQuality(winds())).step_list.parts["list"] == ""
    applied.note_cell(dq := dqlab.DataQuality(winds()))
    page = drawn(dq)
    assert "earlier run of this cell" in page.step_list.parts["list"]
    assert dq.explore().data["wind"].max() == 1048
    press(page, "again")
    assert dq.explore().data["wind"].max() == 29.5


def test_rules_weights_and_options_are_one_set():
    repair(dq := winds().dq.configure(window="6h"), BLANK)
    after, rule = applied.steps_of(dq).after(), dqlab.rules.between("wind", 0, 50)
    after.accept(rule).configure(meanings={"gust": "amount"}).track("mean", "wind")
    after.weights.set("2024-03-01", "2024-03-02", 0)
    dq.configure(window="12h").weights.sensitivity = 2
    for one in (dq, after):
        assert (list(one.constraints), one.options.window) == ([rule], "12h")
        assert (dict(one.options.meanings), one.weights.sensitivity) == ({"gust": "amount"}, 2)
        assert one.weights.to_frame()["weight"].iloc[0] == 0
        assert len(one.tracked()) == 1
    assert after.validate().passed
    assert dq.last_report is None
    assert not dq.validate().passed
    assert not applied.steps_of(dq).is_stale


def test_a_time_column_that_a_step_parsed_can_be_chosen():
    frame = winds().assign(time=lambda own: own["time"].dt.strftime("%d %b %Y %H:%M"))
    repair(frame.dq, *frame.dq.suggest_fixes().accept(confidence=0))
    applied.steps_of(frame.dq).after().configure(time="time", window="6h")
    fill(frame.dq, "gust")
    assert applied.steps_of(frame.dq).after().options.window == "6h"
    pd.testing.assert_frame_equal(pasted(frame.dq, df=frame), frame.dq.explore().data)


def test_the_code_keeps_the_rules_and_options_that_a_fill_was_made_under():
    frame = pd.concat([winds().assign(site=site) for site in "ab"], ignore_index=True)
    dq = frame.dq.configure(by="site").accept(rule := dqlab.rules.between("gust", 0, 40))
    fill(dq, "gust")
    dq.reject(rule).configure(by=None)
    assert dq.explore().data.loc[30, "gust"] == 40
    pd.testing.assert_frame_equal(pasted(dq, df=frame), dq.explore().data)


def test_the_code_takes_awkward_labels_and_values():
    day = datetime.date(2024, 3, 1)
    frame = winds().assign(day=day, cost=Decimal("1.5"), **{f"{HOSTILE}\n'": " a"})
    frame = frame.rename(columns={"gust": "wind"})
    dq = frame.dq
    repair(
        dq,
        BLANK | {"column": dq.columns[2], "high": 80},
        {"fix": "trim", "column": f"{HOSTILE}\n'"},
        {"fix": "map", "column": "day", "mapping": {day: datetime.date(2025, 1, 1)}},
        {"fix": "map", "column": "cost", "mapping": {Decimal("1.5"): Decimal("2.5")}},
    )
    fill(dq, dq.columns[2])
    pd.testing.assert_frame_equal(pasted(dq, df=frame), dq.explore().data)
    press(page := drawn(dq), "copy")
    assert escape(HOSTILE) in page.step_list.parts["list"]
    assert "<img" not in page.step_list.parts["list"] + page.step_list.parts["code"]


def test_the_code_goes_by_her_names_and_takes_none_of_them(monkeypatch):
    main = sys.modules["__main__"]
    monkeypatch.setattr(main, "cleaned", frame := winds(), raising=False)
    monkeypatch.setattr(main, "held", dq := dqlab.DataQuality(pa.table(winds())), raising=False)
    repair(frame.dq, BLANK)
    exec(frame.dq.explore().code, names := {"cleaned": frame, "dq": 1, "data": 2})
    assert (names["cleaned"] is frame, names["dq"], names["data"]) == (True, 1, 2)
    pd.testing.assert_frame_equal(names["cleaned_again"], frame.dq.explore().data)
    repair(dq.append(pa.table(winds())), BLANK)
    assert pasted(dq, held=dq).equals(dq.explore().data)
    assert len(dq.explore().data) == 120


def test_a_visitor_has_their_own_steps_and_stays_behind_the_gate():
    gate = Gate(dq := dqlab.DataQuality(winds()), is_open=False)
    repair(guest := Guest(gate), BLANK)
    after = drawn(guest).workspace.dq
    assert (gate_of(after), after.metric("max", "wind")) == (gate, 29.5)
    with pytest.raises(dqlab.Error, match="not allowed"):
        after.accept(dqlab.rules.not_null("wind"))
    after.configure(window="6h").weights.sensitivity = 2
    assert (guest.weights.sensitivity, dq.weights.sensitivity) == (2, 1)
    assert (guest.options.window, dq.options.window == "6h") == ("6h", False)
    assert drawn(Guest(gate)).workspace.dq.metric("max", "wind") == 1048
    assert dq.explore().cleaning is None
