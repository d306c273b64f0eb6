"""The Windows tab with no browser: what it draws, and what each action does."""

import json

import numpy as np
import pandas as pd
import pytest
from markupsafe import escape
from test_views import AWKWARD, FORMS, HOSTILE, rows_of
from view_helpers import drawn, mounted, refresh, send, settle

import dqlab
from dqlab.state import users
from dqlab.views import wording
from dqlab.views.windows import charts
from dqlab.views.windows.tab import WindowsTab


def readings(days=60, zone="America/New_York", freq="h"):
    """The level is missing on 20 March, which is day 19."""
    times = pd.date_range("2024-03-01", periods=24 * days, freq=freq, tz=zone)
    level, other = np.random.default_rng(0).normal(50, 1, (2, len(times)))
    frame = pd.DataFrame({"time": times, "level": level, "other": other})
    return frame.assign(level=frame["level"].mask((times.day_of_year == 80) & (times.year == 2024)))


def opened(dq):
    return settle(mounted(WindowsTab, dq))


def act(tab, name, value=""):
    send(tab, name, value)
    assert "dq-failure" not in html_of(tab)


def html_of(tab):
    return "".join(tab.parts[part] for part in tab.PARTS if part not in tab.CHARTS)


def line_of(tab):
    return json.loads(tab.parts["chart"])["vconcat"][0]


def marks(tab, kind="point"):
    return [row for row in rows_of(line_of(tab)) if row["kind"] == kind]


def by_hand(dq):
    return dq.weights.to_frame()["by_hand"].dropna()


@pytest.fixture
def dq():
    return dqlab.DataQuality(readings(), window="1D")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", AWKWARD)
def test_it_shows_for_an_awkward_frame(name, form):
    dq = FORMS[form](dqlab.DataQuality(AWKWARD[name]))
    tab = opened(dq)
    assert "dq-failure" not in html_of(tab)
    act(tab, "select", "0 1")
    for position in range(len(dq.columns)):
        act(tab, "column", position)


@pytest.mark.parametrize("form", FORMS)
def test_every_offered_metric_shows(form):
    frame = readings(30)
    frame = frame.assign(
        wait=pd.to_timedelta(frame["other"], unit="s"), high=frame["other"] > 50, word=["a", "b"] * 360
    )
    dq = FORMS[form](dqlab.DataQuality(frame, window="1D"))
    tab = opened(dq)
    for position, column in enumerate(dq.columns):
        act(tab, "column", position)
        for metric in set(wording.metrics_for(dq, (column,))) - set(users.DEFINED):
            act(tab, "metric", metric)
            is_withheld = form == "no values" and metric in ("median", "min", "max", "entropy")
            assert (not tab.parts["chart"], "values=False" in tab.parts["caption"]) == (
                is_withheld,
                is_withheld,
            )


def test_the_overview_does_not_pay_for_it(dq, monkeypatch):
    calls = []
    for call in ("anomalies", "anomaly_map", "baseline", "score"):
        monkeypatch.setattr(dqlab.DataQuality, call, lambda *_, call=call, **__: calls.append(call))
    assert "Windows" not in drawn(dq).tabs
    assert calls == []


def test_it_opens_on_the_top_region_and_changes_nothing(dq):
    dq.weights.anomalous = 0.33
    revision = dq.revision
    tab = opened(dq)
    assert "2024-03-20" in tab.parts["lead"]
    assert line_of(tab)["title"]["text"] == "Missing rate of level"
    assert {"kind": "region", "left": 19, "right": 20} in marks(tab, "region")
    assert [row["when"] for row in marks(tab) if row["outside"]] == ["2024-03-20"]
    act(tab, "region", 19)
    assert "missing rate of level was 100%" in tab.parts["explanation"]
    assert dq.revision == revision


@pytest.mark.parametrize("zone", [None, "UTC", "America/New_York", "Asia/Kolkata"])
def test_a_brushed_day_is_that_day_in_the_datas_zone(zone):
    dq = dqlab.DataQuality(readings(zone=zone), window="1D")
    tab = opened(dq)
    act(tab, "select", "9 10")  # New York's clocks change on this day.
    act(tab, "weight", 0.5)
    assert by_hand(dq).to_dict() == {pd.Timestamp("2024-03-10", tz=zone): 0.5}


def test_a_weight_on_the_last_window_does_not_reach_later_ones():
    frame = readings(zone=None)
    dq = dqlab.DataQuality(frame[:-48], window="1D")
    tab = opened(dq)
    act(tab, "select", "57 58")
    act(tab, "weight", 0)
    dq.append(frame[-48:])
    refresh(tab)
    assert len(by_hand(dq)) == 1
    assert marks(tab, "selected") == [{"kind": "selected", "left": 57, "right": 58}]
    dq.weights.set("2024-03-02", "2024-03-04", 2)
    act(tab, "clear", "57 58")
    assert by_hand(dq).tolist() == [2, 2]
    act(tab, "clear_all")
    assert by_hand(dq).empty


def test_with_no_time_column_it_counts_rows_and_windows():
    dq = dqlab.DataQuality(readings().drop(columns="time"))
    tab = opened(dq)
    assert 'data-value="14">Make a window of every 14 rows' in tab.parts["lead"]
    act(tab, "window_rows", 14)
    starts = dq.weights.to_series().index
    assert starts[:3].tolist() == [0, 14, 28]
    act(tab, "select", "1 3")
    act(tab, "weight", 0)
    act(tab, "half_life", 5)
    assert by_hand(dq).index.tolist() == starts[1:3].tolist()
    assert f"rows {starts[1]} to {starts[3] - 1} × 0" in tab.parts["weights"]
    assert dq.weights.half_life == 5


def test_another_kind_of_decay_is_not_called_off(dq):
    dq.weights.decay(linear="90D")
    assert "another kind of decay" in opened(dq).parts["weights"]


def test_9000_windows_and_a_stray_stamp_are_summarised_and_keep_their_anomaly():
    frame = readings(375)
    frame.loc[5000, "other"] = 500
    frame.loc[0, "time"] = pd.Timestamp("1900-01-01", tz="UTC")
    tab = opened(dqlab.DataQuality(frame, window="1h"))
    act(tab, "column", 2)
    act(tab, "metric", "mean")
    assert len(marks(tab)) <= charts.MOST_POINTS
    assert 500 in [row["outside"] for row in marks(tab)]
    assert len(tab.parts["chart"]) < 200_000
    assert "1 window of stray stamps" in tab.parts["caption"]
    assert "1900" not in marks(tab)[0]["when"]
    act(tab, "region", 4999)
    assert {row["right"] - row["left"] for row in marks(tab)} == {1}
    act(tab, "zoom_out")
    assert marks(tab)[-1]["right"] == 8999


def test_500_columns_give_a_small_map():
    values = np.random.default_rng(0).normal(size=(600, 500))
    values[300:320, 321] += 50
    times = pd.date_range("2024-01-01", periods=30).repeat(20)
    tab = opened(dqlab.DataQuality(pd.DataFrame(values, index=times), window="1D", max_pairs=0))
    cells = rows_of(json.loads(tab.parts["columns-by-time"])["hconcat"][0])
    assert (cells[0]["column"], len(cells)) == ("321", 20 * 30)
    act(tab, "region", 15)
    assert "20 of 500 columns" in tab.parts["explanation"]
    assert "<th>321</th>" in tab.parts["explanation"]


@pytest.mark.parametrize("metric", ["correlation", "share", "outlier_rate"])
def test_every_kind_of_region_has_a_timeline(dq, monkeypatch, metric):
    options = {"share": {"value": 1}, "outlier_rate": {"high": 1}}
    column = ("level", "other") if metric == "correlation" else "level"
    found = dq.anomalies().head(1).assign(metric=metric, column=[column], options=[options.get(metric, {})])
    monkeypatch.setattr(dqlab.DataQuality, "anomalies", lambda _: found)
    tab = opened(dq)
    assert "dq-failure" not in html_of(tab)
    assert "of level" in line_of(tab)["title"]["text"]


def test_a_choice_outlives_its_column_and_its_windows(dq):
    tab = opened(dq)
    act(tab, "region", 19)
    dq.sync(readings(zone=None).drop(columns="level")).configure(time=None, window="auto")
    refresh(tab)
    assert "dq-failure" not in html_of(tab)
    assert line_of(tab)["title"]["text"] == "Mean of other"


def test_a_users_metric_is_offered_and_fails_alone(dq, monkeypatch):
    monkeypatch.setitem(users.DEFINED, "span", users.UsersMetric(lambda v: v.max() - v.min(), "span"))
    monkeypatch.setitem(users.DEFINED, "broken", users.UsersMetric(lambda v: 1 / 0, "broken"))
    frail = users.UsersMetric(lambda v: 1 / (len(v) == 24), "frail")  # The clocks change on one day.
    monkeypatch.setitem(users.DEFINED, "frail", frail)
    tab = opened(dq)
    act(tab, "metric", "span")
    assert line_of(tab)["title"]["text"] == "span of level"
    assert "broken" not in tab.parts["pickers"]
    act(tab, "column", -1)
    assert ">span<" not in tab.parts["pickers"]
    act(tab, "column", 2)
    send(tab, "metric", "frail")
    assert "ZeroDivisionError" in tab.parts["caption"]
    assert "Quality score" in tab.parts["weights"]
    assert "2024-03-20" in tab.parts["regions"]


def test_estimates_are_marked():
    values = np.random.default_rng(0).normal(size=1_200_000)
    frame = pd.DataFrame({"x": values}, index=pd.date_range("2024-01-01", periods=len(values), freq="10s"))
    halves = [dqlab.DataQuality(frame[first::2], window="1D") for first in (0, 1)]
    tab = opened(halves[0].merge(halves[1]))
    act(tab, "column", 0)
    act(tab, "metric", "median")
    assert "≈" in line_of(tab)["title"]["text"]
    assert marks(tab)[0]["observed"].startswith("≈")
    assert "<td>≈" in tab.parts["weights"]


def test_users_text_is_escaped():
    frame = readings().rename(columns={"level": HOSTILE, "time": HOSTILE + "t"})
    dq = dqlab.DataQuality(
        pd.concat([frame.assign(**{HOSTILE + "g": HOSTILE + g}) for g in "ab"]), window="1D"
    )
    tab = opened(dq)
    html = html_of(tab)
    act(tab, "by")
    act(tab, "region", 19)
    act(tab, "group", 0)
    html += html_of(tab)
    assert dq.options.by == (HOSTILE + "g",)
    assert escape(HOSTILE) in html
    assert "<img" not in html


def test_each_state_with_nothing_to_show_says_why(dq):
    assert "no values yet" in opened(dqlab.DataQuality()).parts["lead"]
    assert "too short" in opened(dqlab.DataQuality(readings(3), window="1D")).parts["lead"]
    steady = dqlab.DataQuality(readings(zone=None)[["time"]].assign(a=1), window="1D")
    assert "No window is anomalous" in opened(steady).parts["lead"]
    loaded = opened(dqlab.load(dq.to_bytes()))
    act(loaded, "region", 19)
    assert "need the rows" in loaded.parts["explanation"]
    act(loaded, "select", "0 61")
    assert "no other window" in loaded.parts["explanation"]
    bare = opened(dqlab.load(dqlab.DataQuality(readings(), summaries=["columns"]).to_bytes()))
    assert "dq-empty" in bare.parts["lead"]
    assert "dq-failure" not in html_of(bare)


def test_a_correlation_is_offered_only_between_columns_that_vary():
    frame = readings(30)
    frame.insert(1, "fixed", 7)
    tab = opened(dqlab.DataQuality(frame, window="1D"))
    act(tab, "column", 1)
    assert "correlation" not in tab.parts["pickers"]
    act(tab, "column", 2)
    act(tab, "metric", "correlation")
    assert line_of(tab)["title"]["text"] == "Correlation of level and other"
    assert tab.parts["pickers"].count(">fixed<") == 1  # As a column, and not as a partner.


def test_ranges_of_rows_start_on_a_column_and_do_not_offer_their_own_size():
    frame = readings().drop(columns="time")
    tab = opened(dqlab.DataQuality(frame[["other"]], window_rows=50))
    assert line_of(tab)["title"]["text"] == "Mean of other"
    assert "(whole table)" not in tab.parts["pickers"]
    assert line_of(opened(frame.dq))["title"]["text"] == "Missing rate of level"


def test_the_mean_row_count_of_sparse_windows_is_not_rounded_to_nothing():
    tab = opened(dqlab.DataQuality(readings().iloc[::96], window="1D"))
    act(tab, "column", -1)
    assert "<td>0.2632</td>" in tab.parts["weights"]  # 15 rows in 57 days.


def test_whole_numbers_that_no_float_holds_have_a_timeline():
    tab = opened(dqlab.DataQuality(readings()[["time"]].assign(big=2**62 + np.arange(1440)), window="1D"))
    act(tab, "column", 1)
    act(tab, "metric", "max")
    assert len(marks(tab)) == 61


def test_the_weighted_figures_name_every_weight(dq):
    tab = opened(dq)
    act(tab, "select", "40 42")
    act(tab, "weight", 0)
    others = int(dq.weights.to_series().eq(0.1).sum())
    assert f"0 for 2 days set by hand, 0.1 for {others} other anomalous day" in tab.parts["weights"]


def test_keys_move_and_stretch_the_selection(dq):
    tab = opened(dq)
    for name, by in [("step", 1), ("step", -1), ("step", 10), ("stretch", 1), ("step", 1)]:
        act(tab, name, by)
    assert marks(tab, "selected") == [{"kind": "selected", "left": 11, "right": 13}]


def test_a_constant_row_count_is_not_what_it_starts_on():
    frame = readings(30, zone=None)[["time", "other"]]
    assert line_of(opened(dqlab.DataQuality(frame, window="1D")))["title"]["text"] == "Mean of other"
