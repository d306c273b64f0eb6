"""The Impute tab with no browser: what it draws, and what each action does."""

import json
import re
import threading
import weakref
from html import unescape

import numpy as np
import pandas as pd
import pytest
from helpers import is_freed, until
from markupsafe import escape
from test_views import AWKWARD, HOSTILE, rows_of
from test_views_constraints import text_of
from view_helpers import drawn, mounted, open_tab, refresh, send, session_of, settle

import dqlab
from dqlab.views.impute.tab import ImputeTab

CHARTS = ("pattern", "tradeoff", "zoom")
PATIENCE = 60


def readings():
    """A slow wave. `level` has gaps of 6, 2 and 1 values, `state` shares the first, and an hour is absent."""
    hours = np.arange(200)
    frame = pd.DataFrame(
        {
            "time": pd.date_range("2024-03-01", periods=200, freq="h"),
            "whole": hours % 7,
            "state": np.where(hours // 25 % 2, "on", "off"),
            "level": np.sin(hours / 15),
        }
    )
    frame.loc[[*range(40, 46), 90, 91, 150], "level"] = np.nan
    frame.loc[40:45, "state"] = None
    return frame.drop(index=120)


@pytest.fixture(autouse=True)
def pool(monkeypatch):
    """A few quick methods, so that these tests hold whatever joins the real pool."""
    methods, compare = ["linear", "last", "mode"], dqlab.DataQuality.compare_imputers
    monkeypatch.setattr(
        dqlab.DataQuality,
        "compare_imputers",
        lambda dq, column, **options: compare(
            dq, column, methods=["last"] if options["online"] else methods, **options
        ),
    )
    return methods


@pytest.fixture
def stuck(pool):
    """An imputer that does not come back until the test is over, and the event of its start."""
    began, over = threading.Event(), threading.Event()

    def stuck(values):
        began.set()
        over.wait(PATIENCE)
        return values

    pool.append(stuck)
    yield began
    over.set()


@pytest.fixture
def dq():
    return dqlab.DataQuality(readings(), window="1D")


@pytest.fixture
def tab(dq):
    return opened(dq)


def opened(dq):
    return settle(mounted(ImputeTab, dq))


def html_of(tab):
    return "".join(tab.parts[part] for part in tab.PARTS if part not in CHARTS)


def begin(tab, name, value=""):
    send(tab, name, value)


def act(tab, name, value=""):
    begin(tab, name, value)
    settle()
    assert "dq-failure" not in html_of(tab)


def leaders(tab):
    return [
        unescape(name) for name in re.findall('data-action="pick" data-value="(.*?)"', tab.parts["leaders"])
    ]


def lines_of(tab):
    rows = pd.DataFrame(rows_of(json.loads(tab.parts["zoom"])["vconcat"][0]))
    return {name: own[own["value"] != ""]["y"].tolist() for name, own in rows.groupby("method", sort=False)}


def test_columns_with_gaps_come_first_and_the_gaps_are_described(tab):
    listed = re.findall("<option.*?>(.*?)<", tab.parts["columns"])
    assert listed == ["level (9 missing)", "state (6 missing)", "whole", "time"]
    assert text_of(tab.parts["lead"]).startswith(
        "level lacks 9 values (4.5% of the rows). 1 timestamp has no row at all. That makes 4 gaps"
    )
    assert "also lack state" in tab.parts["lead"]
    where, lengths, together = map(rows_of, json.loads(tab.parts["pattern"])["hconcat"])
    days = {bar["label"]: bar["size"] for bar in where if bar["size"]}
    assert days == {"2024-03-02": 6, "2024-03-04": 2, "2024-03-06": 1, "2024-03-07": 1}
    assert {bar["label"]: bar["size"] for bar in lengths} == {"1 value": 2, "2 values": 1, "6 values": 1}
    assert [(bar["label"], bar["rows"]) for bar in together] == [("state", "66.7%")]


def test_a_gap_over_midnight_counts_on_both_days():
    frame = readings().head(100).assign(level=lambda own: own["whole"].mask(own.index.isin(range(22, 29))))
    where = rows_of(json.loads(opened(dqlab.DataQuality(frame, window="1D")).parts["pattern"])["hconcat"][0])
    assert [bar["size"] for bar in where] == [2, 5, 0, 0, 0]


def test_the_leaderboard_and_the_zoom_show_the_comparison(dq, tab):
    act(tab, "compare")
    comparison = dq.compare_imputers("level", online=False)
    assert leaders(tab) == comparison.to_frame()["method"].tolist()
    assert text_of(tab.parts["verdict"]).startswith("linear did best, with an RMSE of 0.0")
    assert [row["method"] for row in rows_of(json.loads(tab.parts["tradeoff"])["vconcat"][0])] == leaders(tab)
    assert "6 values from 2024-03-02 16:00" in re.search("selected>(.*?)<", tab.parts["gap"])[1]
    assert "1 of 3 to fill" in tab.parts["gap"]  # The absent hour is not to be filled.

    act(tab, "pick", "last")
    act(tab, "gap", 1)
    wanted = comparison.preview(1, methods=["last", "linear", "mode"])
    assert list(lines_of(tab).items()) == [(name, own.dropna().tolist()) for name, own in wanted.items()]


def test_a_gap_that_stays_missing_is_not_drawn_as_filled():
    frame = pd.concat([readings().assign(site=site) for site in "ab"], ignore_index=True)
    frame.loc[20:110, "level"] = np.nan  # It spans the time of the other site's gaps.
    tab = opened(dqlab.DataQuality(frame, by="site"))
    act(tab, "compare")
    assert "6 values from 2024-03-02 16:00, b" in re.search("selected>(.*?)<", tab.parts["gap"])[1]
    assert "1 of 4 to fill" in tab.parts["gap"]


def test_ties_and_failures_are_told(tab, pool):
    def twin(values):
        return values.interpolate(limit_direction="both")

    def broken(values):
        raise ValueError(HOSTILE)

    pool += map(dqlab.define_imputer, [twin, broken])
    act(tab, "compare")
    assert re.search("cannot be told apart from (twin|linear)", tab.parts["verdict"])
    assert ">tied<" in tab.parts["leaders"]
    assert "broken" not in leaders(tab)
    assert f"broken: ValueError: {escape(HOSTILE)}" in tab.parts["absences"]


def test_the_new_frame_is_what_the_shown_code_gives(dq, tab):
    revision = dq.revision
    assert dq.explore().imputation is None
    act(tab, "add_rows", "on")
    act(tab, "compare")
    act(tab, "pick", "last")
    act(tab, "fill")
    assert "Filled 10 values and added 1 row" in tab.parts["result"]
    names = {"df": readings()}
    exec(dq.explore().code, names)
    made = dq.explore().imputation
    pd.testing.assert_frame_equal(made.data, names["cleaned"])
    assert made.quality["method"].tolist() == ["last"]
    assert dq.revision == revision
    tab.workspace.steps.undo()
    refresh(tab)
    assert (dq.explore().imputation, tab.parts["result"]) == (None, "")


def test_categories_are_filled_into_the_same_frame_also_if_the_options_differ(dq, tab):
    act(tab, "compare")
    act(tab, "fill")
    assert "dq-stale" not in html_of(tab)
    assert "Go on to state" in tab.parts["lead"]
    act(tab, "column", 2)
    assert tab.parts["leaders"] == ""
    act(tab, "compare")
    assert "with an accuracy of" in tab.parts["verdict"]
    assert "Not applicable" in tab.parts["absences"]
    assert tab.parts["zoom"] == ""
    assert "2024-03-02 16:00missingon" in text_of(tab.parts["cells"])
    act(tab, "fill")
    assert dq.explore().imputation.data.notna().all(axis=None)
    assert dq.explore().imputation.quality["filled"].to_dict() == {"level": 9, "state": 6}

    tab.workspace.steps.undo()
    tab.workspace.follow_steps()
    act(tab, "compare")
    act(tab, "online", "on")
    assert "other options" in tab.parts["verdict"]
    act(tab, "compare")
    act(tab, "fill")
    assert '{"state": "last"}, seed=0, online=True, by_meaning=True' in dq.explore().imputation.code
    assert dq.explore().data.notna().all(axis=None)


def things():
    """Separate things, whose `price` follows from their `size`. `noise` tells nothing."""
    random = np.random.default_rng(0)
    size = random.normal(50, 10, 120)
    frame = pd.DataFrame({"size": size, "twice": 2 * size + random.normal(size=120), "price": 3 * size})
    frame["kind"] = np.where(size > 50, "large", "small")
    frame.loc[::6, "size"], frame.loc[1::12, "kind"] = np.nan, None
    return frame


def picks(tab):
    return re.findall('data-action="pick" data-value="(.*?)"', tab.parts["verdict"])


def test_the_look_up_table_answers_with_no_button_and_fills(dq, tab):
    act(tab, "way", "lookup")
    for priority in ("accuracy", "speed"):
        act(tab, "priority", priority)
        wanted = dq.recommend_imputer("level", priority=priority)
        assert picks(tab) == wanted.to_frame()["method"].tolist()
        assert f"For {priority}, fill level with {wanted.best}." in tab.parts["verdict"]
    act(tab, "pick", "linear")
    act(tab, "fill")
    pd.testing.assert_frame_equal(
        dq.explore().data, dq.impute("level", method="linear", by_meaning=True).data
    )
    act(tab, "column", 2)
    assert "rule of thumb" in tab.parts["verdict"]


@pytest.mark.parametrize(("target", "model", "measure"), [(2, "linear", "R²"), (3, "trees", "accuracy")])
def test_a_model_chooses_and_the_fill_does_not_see_its_target(monkeypatch, target, model, measure):
    compare = dqlab.DataQuality.compare_imputers_for
    monkeypatch.setattr(
        dqlab.DataQuality,
        "compare_imputers_for",
        lambda *given, **options: compare(*given, methods=["mean", "knn"], folds=2, **options),
    )
    tab = opened(dq := dqlab.DataQuality(frame := things()))
    act(tab, "way", "task")
    assert "disabled>Compare" in tab.parts["options"]
    act(tab, "target", target)
    act(tab, "model", model)
    act(tab, "compare")
    assert sorted(picks(tab)) == ["knn", "mean"]
    assert f"predicting {frame.columns[target]}, with a cross-validated {measure}" in text_of(
        tab.parts["verdict"]
    )
    act(tab, "pick", "knn")
    act(tab, "fill")
    blind = frame.drop(columns=frame.columns[target]).dq.impute("size", method="knn", by_meaning=True).data
    exec(dq.explore().code, names := {"df": frame})
    assert dq.explore().data["size"].tolist() == blind["size"].tolist() == names["cleaned"]["size"].tolist()


def test_a_target_is_neither_filled_nor_among_the_columns():
    dq = things().dq
    assert dq.impute(method="mode", exclude=["kind"]).quality.index.tolist() == ["size"]
    with pytest.raises(dqlab.Error, match="is excluded"):
        dq.impute("kind", exclude="kind")


def test_separate_things_get_distributions_and_no_time_axis(pool):
    pool[:] = ["median", "mode"]
    tab = opened(dqlab.DataQuality(frame := things()))
    assert "gap" not in text_of(tab.parts["lead"])
    assert "earlier rows" not in tab.parts["options"]
    act(tab, "compare")
    act(tab, "pick", "median")
    observed, filled = map(rows_of, json.loads(tab.parts["zoom"])["hconcat"])
    assert sum(bar["size"] for bar in observed) == 100
    [bar] = [bar for bar in filled if bar["size"]]
    assert (bar["size"], bar["left"] <= frame["size"].median() < bar["right"]) == (20, True)
    act(tab, "column", 3)
    act(tab, "compare")
    observed, filled = map(rows_of, json.loads(tab.parts["zoom"])["hconcat"])
    assert {bar["label"]: bar["size"] for bar in observed} == frame["kind"].value_counts(
        normalize=True
    ).to_dict()
    assert sorted(bar["size"] for bar in filled) == [0, 1]


def test_a_warning_is_a_note_and_is_not_printed():
    cause = np.random.default_rng(0).normal(size=300)
    tab = opened(dqlab.DataQuality(pd.DataFrame({"a": cause, "b": np.where(cause > 1, np.nan, cause)})))
    act(tab, "compare")
    act(tab, "fill")  # pytest turns dqlab's warnings into errors.
    assert "may flatter" in tab.parts["result"]


def test_a_comparison_shows_progress_and_a_cancelled_one_keeps_what_it_has(tab, stuck):
    begin(tab, "compare")
    until(lambda: "Comparing imputers on level: stuck" in text_of(tab.parts["comparing"]))
    assert "<fieldset disabled>" in tab.parts["options"]
    begin(tab, "column", 2)
    act(tab, "cancel")
    assert tab.parts["comparing"] == ""
    assert "linear led when the comparison was stopped" in tab.parts["verdict"]
    assert "Not reached, or too slow stuck" in text_of(tab.parts["absences"])


def test_a_comparison_cancelled_with_nothing_leaves_the_one_before(tab, pool, request):
    act(tab, "compare")
    pool.clear()
    began = request.getfixturevalue("stuck")
    begin(tab, "compare")
    assert began.wait(PATIENCE)
    act(tab, "cancel")
    assert "cancelled before any method" in tab.parts["comparing"]
    assert "linear did best" in tab.parts["verdict"]


def test_a_cancelled_comparison_leaves_the_finished_one(tab, request):
    act(tab, "compare")
    finished, began = tab.parts["leaders"], request.getfixturevalue("stuck")
    begin(tab, "compare")
    assert began.wait(PATIENCE)
    act(tab, "cancel")
    assert "The earlier one stays" in tab.parts["comparing"]
    assert tab.parts["leaders"] == finished


def test_closing_the_page_stops_the_work_and_the_drawing(dq, stuck):
    shown = drawn(dq)
    begin(tab := open_tab(shown, "Impute"), "compare")
    assert stuck.wait(PATIENCE)
    session_of(shown).close()
    settle()
    assert tab.parts["leaders"] == ""


def test_results_say_when_the_data_has_changed():
    frame = readings()
    tab = opened(frame.dq)
    act(tab, "compare")
    assert "dq-stale" not in html_of(tab)
    frame.loc[0, "level"] = np.nan
    refresh(tab)
    assert "lacks 10 values" in tab.parts["lead"]
    assert "have changed" in tab.parts["verdict"]
    act(tab, "compare")
    assert "have changed" not in tab.parts["verdict"]
    act(tab, "fill")
    assert "level: 10 filled" in tab.parts["result"]
    del frame["level"]
    tab.workspace.follow_steps()
    act(tab, "column", 2)
    refresh(tab)
    assert "state lacks" in tab.parts["lead"]
    assert tab.parts["result"] == ""


def test_a_change_during_the_comparison_outdates_it(dq, tab, stuck):
    begin(tab, "compare")
    assert stuck.wait(PATIENCE)
    dq.append(readings().tail(1))
    act(tab, "cancel")
    assert "have changed" in tab.parts["verdict"]


def test_the_result_is_freed_with_the_data():
    frame = readings()
    tab = opened(frame.dq)
    act(tab, "compare")
    act(tab, "fill")
    freed = weakref.ref(frame.dq.explore().imputation)
    del tab, frame
    assert is_freed(freed)


def test_a_failure_shows_and_the_tab_goes_on(tab, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(dqlab.DataQuality, "compare_imputers", lambda *_, **__: 1 / 0)
        begin(tab, "compare")
        settle()
    assert "That could not be done. ZeroDivisionError" in tab.parts["comparing"]
    act(tab, "compare")
    assert leaders(tab)


def test_empty_states(dq):
    assert "no values yet" in opened(dqlab.DataQuality()).parts["lead"]
    assert "No value is missing" in opened(dqlab.DataQuality(readings().head(40))).parts["lead"]
    loaded = opened(dqlab.load(dq.to_bytes()))
    assert 'class="dq-empty"' in loaded.parts["lead"]
    assert loaded.parts["options"] == ""
    tab = opened(dq)
    act(tab, "column", 1)
    assert "unless the absent rows are added" in tab.parts["verdict"]
    assert "disabled>Compare" in tab.parts["options"]
    act(tab, "add_rows", "on")
    assert "disabled" not in tab.parts["options"]


def test_users_text_stays_text():
    frame = readings().rename(columns={"level": HOSTILE, "state": f"{HOSTILE}2"}).replace("on", HOSTILE)
    tab = opened(dqlab.DataQuality(frame.assign(site=HOSTILE), by="site"))
    for column in (3, 2):
        act(tab, "column", column)
        with tab.scheduler.lock:  # The job cannot end, so that its progress shows.
            begin(tab, "compare")
            assert escape(HOSTILE) in tab.parts["comparing"]
        settle()
        assert escape(HOSTILE) in tab.parts["gap"]
        assert column == 3 or escape(HOSTILE) in tab.parts["cells"]
        assert "<img" not in html_of(tab)
        act(tab, "fill")
        assert escape(HOSTILE) in tab.parts["result"]


SHAPES = {
    "no time": lambda frame: frame.drop(columns="time"),
    "time in the index, with a zone": lambda frame: frame.set_index("time").tz_localize("Asia/Tokyo"),
    "repeated stamps": lambda frame: frame.assign(time=frame["time"].dt.floor("D")),
    "durations": lambda frame: frame.assign(level=pd.to_timedelta(frame["level"], "h")),
    "booleans": lambda frame: frame.assign(level=frame["level"].convert_dtypes() > 0),
    "constant": lambda frame: frame.assign(level=frame["level"] * 0),
    "infinities": lambda frame: frame.assign(level=frame["level"].mask(frame.index == 39, np.inf)),
    "gaps at the ends": lambda frame: frame.iloc[40:91],
    "repeated labels": lambda frame: frame.rename(columns={"state": "level"}),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_it_compares_and_fills_data_of_any_shape(shape):
    tab = opened(dqlab.DataQuality(SHAPES[shape](readings())))
    act(tab, "compare")
    assert tab.parts["cells"] or "Filled by" in tab.parts["zoom"] or len(lines_of(tab)) > 1
    act(tab, "fill")
    assert re.search("Filled [1-9]", tab.parts["result"])


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_frame_gets_a_plain_answer(name):
    tab = opened(dq := dqlab.DataQuality(AWKWARD[name]))
    for position in range(len(dq.columns) if tab.parts["columns"] else 0):
        act(tab, "column", position)
        act(tab, "compare")
        assert "dq-empty" in tab.parts["verdict"]
    assert "dq-failure" not in html_of(tab)


def test_the_browser_is_told_of_every_part(dq):
    tab = mounted(ImputeTab, dq, replies := [])
    [sent] = replies[1]["components"]
    assert sent["layout"] == {"name": "impute", "parts": list(tab.PARTS), "charts": list(CHARTS)}
    assert set(sent["parts"]) == {*tab.PARTS, "edition"}
