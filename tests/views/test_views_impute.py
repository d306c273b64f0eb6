"""The Impute tab with no browser: what it draws, and what each action does."""

import itertools
import json
import re
import threading
import weakref
from html import unescape

import numpy as np
import pandas as pd
import panel as pn
import pytest
from helpers import is_freed, until
from markupsafe import escape
from test_views import AWKWARD, HOSTILE, drawn, rows_of
from test_views_constraints import text_of

import dqlab
from dqlab.views.impute import ImputeTab
from dqlab.views.impute.tab import PARTS

SERIALS = itertools.count()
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
    tab = ImputeTab(dq)
    tab.refresh()
    return tab


def html_of(tab):
    return "".join(getattr(tab.board, part) for part in PARTS if part not in CHARTS)


def settle():
    until(lambda: all(thread.name != "dqlab-tab" for thread in threading.enumerate()))


def begin(tab, name, value=""):
    tab.board.action = json.dumps({"name": name, "value": str(value), "id": next(SERIALS)})
    assert tab.board.answered == tab.board.action


def act(tab, name, value=""):
    begin(tab, name, value)
    settle()
    assert "dq-failure" not in html_of(tab)


def leaders(tab):
    return [unescape(name) for name in re.findall('data-action="pick" data-value="(.*?)"', tab.board.leaders)]


def lines_of(tab):
    rows = pd.DataFrame(rows_of(json.loads(tab.board.zoom)["vconcat"][0]))
    return {name: own[own["value"] != ""]["y"].tolist() for name, own in rows.groupby("method", sort=False)}


def test_columns_with_gaps_come_first_and_the_gaps_are_described(tab):
    listed = re.findall("<option.*?>(.*?)<", tab.board.columns)
    assert listed == ["level (9 missing)", "state (6 missing)", "whole", "time"]
    assert text_of(tab.board.lead).startswith(
        "level lacks 9 values (4.5% of the rows). 1 timestamp has no row at all. That makes 4 gaps"
    )
    assert "also lack state" in tab.board.lead
    where, lengths, together = map(rows_of, json.loads(tab.board.pattern)["hconcat"])
    days = {bar["label"]: bar["size"] for bar in where if bar["size"]}
    assert days == {"2024-03-02": 6, "2024-03-04": 2, "2024-03-06": 1, "2024-03-07": 1}
    assert {bar["label"]: bar["size"] for bar in lengths} == {"1 value": 2, "2 values": 1, "6 values": 1}
    assert [(bar["label"], bar["rows"]) for bar in together] == [("state", "66.7%")]


def test_a_gap_over_midnight_counts_on_both_days():
    frame = readings().head(100).assign(level=lambda own: own["whole"].mask(own.index.isin(range(22, 29))))
    where = rows_of(json.loads(opened(dqlab.DataQuality(frame, window="1D")).board.pattern)["hconcat"][0])
    assert [bar["size"] for bar in where] == [2, 5, 0, 0, 0]


def test_the_leaderboard_and_the_zoom_show_the_comparison(dq, tab):
    act(tab, "compare")
    comparison = dq.compare_imputers("level", online=False)
    assert leaders(tab) == comparison.to_frame()["method"].tolist()
    assert text_of(tab.board.verdict).startswith("linear did best, with an RMSE of 0.0")
    assert [row["method"] for row in rows_of(json.loads(tab.board.tradeoff)["vconcat"][0])] == leaders(tab)
    assert "6 values from 2024-03-02 16:00" in re.search("selected>(.*?)<", tab.board.gap)[1]
    assert "1 of 3 to fill" in tab.board.gap  # The absent hour is not to be filled.

    act(tab, "pick", "last")
    act(tab, "gap", 1)
    wanted = comparison.preview(1, methods=["last", "linear", "mode"])
    assert list(lines_of(tab).items()) == [(name, own.dropna().tolist()) for name, own in wanted.items()]


def test_a_gap_that_stays_missing_is_not_drawn_as_filled():
    frame = pd.concat([readings().assign(site=site) for site in "ab"], ignore_index=True)
    frame.loc[20:110, "level"] = np.nan  # It spans the time of the other site's gaps.
    tab = opened(dqlab.DataQuality(frame, by="site"))
    act(tab, "compare")
    assert "6 values from 2024-03-02 16:00, b" in re.search("selected>(.*?)<", tab.board.gap)[1]
    assert "1 of 4 to fill" in tab.board.gap


def test_ties_and_failures_are_told(tab, pool):
    def twin(values):
        return values.interpolate(limit_direction="both")

    def broken(values):
        raise ValueError(HOSTILE)

    pool += map(dqlab.define_imputer, [twin, broken])
    act(tab, "compare")
    assert re.search("cannot be told apart from (twin|linear)", tab.board.verdict)
    assert ">tied<" in tab.board.leaders
    assert "broken" not in leaders(tab)
    assert f"broken: ValueError: {escape(HOSTILE)}" in tab.board.absences


def test_the_new_frame_is_what_the_shown_code_gives(dq, tab):
    revision = dq.revision
    assert dq.explore().imputation is None
    act(tab, "add_rows", "on")
    act(tab, "compare")
    act(tab, "pick", "last")
    act(tab, "fill")
    assert "Filled 10 values and added 1 row" in tab.board.result
    names = {"dq": dq}
    exec(unescape(re.search("<pre.*?>(.*)</pre>", tab.board.result)[1]), names)
    made = dq.explore().imputation
    pd.testing.assert_frame_equal(made.data, names["result"].data)
    assert made.quality["method"].tolist() == ["last"]
    assert dq.revision == revision
    act(tab, "discard")
    assert (dq.explore().imputation, tab.board.result) == (None, "")


def test_categories_are_filled_into_the_same_frame_unless_the_options_differ(dq, tab):
    act(tab, "compare")
    act(tab, "fill")
    act(tab, "column", 2)
    assert tab.board.leaders == ""
    act(tab, "compare")
    assert "with an accuracy of" in tab.board.verdict
    assert "Not applicable" in tab.board.absences
    assert tab.board.zoom == ""
    assert "2024-03-02 16:00missingon" in text_of(tab.board.cells)
    act(tab, "fill")
    assert dq.explore().imputation.data.notna().all(axis=None)

    act(tab, "online", "on")
    assert "other options" in tab.board.verdict
    act(tab, "compare")
    act(tab, "fill")
    assert dq.explore().imputation.code == 'result = dq.impute(method={"state": "last"}, seed=0, online=True)'
    assert "Left out, as the options or columns differ: level." in tab.board.result


def test_a_warning_is_a_note_and_is_not_printed():
    cause = np.random.default_rng(0).normal(size=300)
    tab = opened(dqlab.DataQuality(pd.DataFrame({"a": cause, "b": np.where(cause > 1, np.nan, cause)})))
    act(tab, "compare")
    act(tab, "fill")  # pytest turns dqlab's warnings into errors.
    assert "may flatter" in tab.board.result


def test_a_comparison_shows_progress_and_a_cancelled_one_keeps_what_it_has(tab, stuck):
    begin(tab, "compare")
    until(lambda: "Comparing imputers on level: stuck" in text_of(tab.board.comparing))
    assert "<fieldset disabled>" in tab.board.options
    begin(tab, "column", 2)
    act(tab, "cancel")
    assert tab.board.comparing == ""
    assert "linear led when the comparison was stopped" in tab.board.verdict
    assert "Not reached, or too slow stuck" in text_of(tab.board.absences)


def test_a_comparison_cancelled_with_nothing_leaves_the_one_before(tab, pool, request):
    act(tab, "compare")
    pool.clear()
    began = request.getfixturevalue("stuck")
    begin(tab, "compare")
    assert began.wait(PATIENCE)
    act(tab, "cancel")
    assert "cancelled before any method" in tab.board.comparing
    assert "linear did best" in tab.board.verdict


def test_closing_the_page_stops_the_work_and_the_drawing(dq, stuck):
    shown = drawn(dq)
    shown.layout.select(pn.Tabs)[0].active = 4
    begin(shown.tabs[4], "compare")
    assert stuck.wait(PATIENCE)
    shown.close()
    settle()
    assert shown.tabs[4].board.leaders == ""


def test_results_say_when_the_data_has_changed():
    frame = readings()
    tab = opened(frame.dq)
    act(tab, "compare")
    act(tab, "fill")
    assert "dq-stale" not in html_of(tab)
    frame.loc[0, "level"] = np.nan
    tab.refresh()
    assert "lacks 10 values" in tab.board.lead
    assert "have changed" in tab.board.verdict
    assert "have changed" in tab.board.result
    act(tab, "compare")
    assert "have changed" not in tab.board.verdict
    del frame["level"]
    tab.refresh()
    assert "state lacks" in tab.board.lead
    assert "level: 9 filled" in tab.board.result


def test_a_change_during_the_comparison_outdates_it(dq, tab, stuck):
    begin(tab, "compare")
    assert stuck.wait(PATIENCE)
    dq.append(readings().tail(1))
    act(tab, "cancel")
    assert "have changed" in tab.board.verdict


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
    assert "That could not be done. ZeroDivisionError" in tab.board.comparing
    act(tab, "compare")
    assert leaders(tab)


def test_empty_states(dq):
    assert "no values yet" in opened(dqlab.DataQuality()).board.lead
    assert "No value is missing" in opened(dqlab.DataQuality(readings().head(40))).board.lead
    loaded = opened(dqlab.load(dq.to_bytes()))
    assert 'class="dq-empty"' in loaded.board.lead
    assert loaded.board.options == ""
    tab = opened(dq)
    act(tab, "column", 1)
    assert "unless the absent rows are added" in tab.board.verdict
    assert "disabled>Compare" in tab.board.options
    act(tab, "add_rows", "on")
    assert "disabled" not in tab.board.options


def test_users_text_stays_text():
    frame = readings().rename(columns={"level": HOSTILE, "state": f"{HOSTILE}2"}).replace("on", HOSTILE)
    tab = opened(dqlab.DataQuality(frame.assign(site=HOSTILE), by="site"))
    for column in (3, 2):
        act(tab, "column", column)
        with tab._worker.lock:  # The job cannot end, so that its progress shows.
            begin(tab, "compare")
            assert escape(HOSTILE) in tab.board.comparing
        settle()
        act(tab, "fill")
        assert escape(HOSTILE) in tab.board.gap
        assert "<img" not in html_of(tab)
    assert escape(HOSTILE) in tab.board.cells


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
    assert tab.board.cells or len(lines_of(tab)) > 1
    act(tab, "fill")
    assert re.search("Filled [1-9]", tab.board.result)


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_frame_gets_a_plain_answer(name):
    tab = opened(dq := dqlab.DataQuality(AWKWARD[name]))
    for position in range(len(dq.columns) if tab.board.columns else 0):
        act(tab, "column", position)
        act(tab, "compare")
        assert "dq-empty" in tab.board.verdict
    assert "dq-failure" not in html_of(tab)


def test_the_script_lays_out_every_part(tab):
    script = tab.board._esm
    assert tuple(json.loads(re.match("const PARTS = (.*);", script)[1])) == PARTS
    assert "board(model, PARTS" in script
