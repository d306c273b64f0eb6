"""`dq.chart`: the explorer's charts as Altair charts."""

import altair as alt
import numpy as np
import pandas as pd
import pytest
from test_views import AWKWARD
from test_views_windows import readings

import dqlab


def points(chart):
    rows = pd.DataFrame(chart.to_dict()["vconcat"][0]["data"]["values"])
    return rows[rows["kind"] == "point"]


@pytest.fixture(autouse=True)
def rows_in_place():
    with alt.data_transformers.enable(consolidate_datasets=False):
        yield


def test_a_columns_chart_counts_its_values():
    frame = readings()
    bins = pd.DataFrame(frame.dq.chart("level").to_dict()["data"]["values"])
    edges = [*bins["left"], bins["right"].iloc[-1]]
    assert bins["size"].tolist() == np.histogram(frame["level"].dropna(), edges)[0].tolist()


def test_a_metrics_chart_has_its_value_in_each_window_within_a_band():
    frame = readings().assign(site=["a", "b"] * 720)
    dq = dqlab.DataQuality(frame, window="1D", by="site")
    days = frame[frame["site"] == "b"].resample("1D", on="time")["other"]
    drawn = points(dq.chart("mean", "other", group="b"))
    assert drawn["least"].tolist() == pytest.approx(days.mean().tolist())
    assert (drawn["low"] < drawn["high"]).all()
    assert points(dq.chart(np.ptp, "other", group="b"))["least"].tolist() == pytest.approx(
        (days.max() - days.min()).tolist()
    )
    assert points(dq.chart("rows"))["least"].sum() == len(frame)


@pytest.mark.parametrize(
    "name", [name for name in AWKWARD if name not in ("no values", "no rows", "no columns")]
)
def test_every_column_of_an_awkward_frame_has_a_valid_chart(name):
    dq = AWKWARD[name].dq
    assert all(dq.chart(key).to_dict(validate=True)["hconcat"] for key in dq.columns[:3])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["levle"], "level"),
        (["blank"], "nothing to chart"),
        (["mean", "blank"], "No window"),
        (["maen", "level"], "mean"),
    ],
)
def test_what_cannot_be_charted_gets_a_clear_error(arguments, words):
    with pytest.raises(dqlab.Error, match=words):
        readings().assign(blank=np.nan).dq.chart(*arguments)
