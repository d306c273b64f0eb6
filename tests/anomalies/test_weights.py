"""Weights, weighted metrics and the score."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same_value, reloaded

import dqlab
from dqlab import DataQuality
from dqlab.summaries import by_cell


@pytest.fixture
def frame(weather):
    return weather[["time_hour", "origin", "temp", "dewp", "pressure"]].copy()


@pytest.fixture
def dq(frame):
    dq = DataQuality(frame, by="origin")
    dq.weights.decay(half_life="90D")
    dq.weights.set("2013-07-01", "2013-08-01", 0)
    dq.weights.set("2013-07-20", "2013-07-22", 3)
    return dq


def row_weights(dq, frame):
    return dq.weights.to_series()[frame.time_hour.dt.floor("D")].to_numpy()


def test_a_weight_is_decay_times_the_anomaly_weight_unless_set_by_hand(dq):
    weights = dq.weights.to_series()
    expected = pd.Series(0.5 ** ((weights.index[-1] - weights.index).days / 90), weights.index)
    assert len(dq.anomalies())
    for region in dq.anomalies().itertuples():
        expected[(expected.index >= region.start) & (expected.index < region.end)] *= 0.1
    expected["2013-07-01":"2013-07-31"] = 0
    expected["2013-07-20":"2013-07-21"] = 3
    np.testing.assert_allclose(weights, expected)
    for other in (reloaded(dq), dq.merge(DataQuality())):
        pd.testing.assert_series_equal(other.weights.to_series(), weights)
    dq.weights.clear("2013-07-10 12:00", None)
    assert dq.weights.to_frame()["by_hand"].count() == 9


@pytest.mark.parametrize(
    ("decay", "expected"),
    [
        ({"linear": "4D"}, [0, 0, 0.25, 0.5, 0.75, 1]),
        ({"steps": {"4D": 0, "2D": 0.5}}, [0, 0, 0.5, 0.5, 1, 1]),
        ({"function": lambda age: 1 / (1 + age.days)}, [1 / 6, 1 / 5, 1 / 4, 1 / 3, 1 / 2, 1]),
        ({}, [1] * 6),
    ],
)
def test_kinds_of_decay_are_saved(decay, expected):
    dq = DataQuality(pd.DataFrame({"x": 1}, pd.date_range("2024-01-01", periods=6)))
    dq.weights.decay(half_life="1D")
    dq.weights.decay(**decay)
    assert dq.weights.to_series().tolist() == reloaded(dq).weights.to_series().tolist() == expected


def test_with_no_time_column_ranges_are_rows_and_ages_are_windows():
    dq = DataQuality()
    for value in (1, 2, 4):
        dq.append(pd.DataFrame({"x": [value] * 2}))
    dq.weights.decay(half_life=1)
    dq.weights.set(0, 2, 0)
    assert dq.metric("mean", "x", weighted="rows") == pytest.approx((2 * 0.5 + 4) / 1.5)


def test_weighted_rows_match_numpy(dq, frame):
    frame["w"] = row_weights(dq, frame)
    for state, scope, rows in (
        (reloaded(dq), {}, frame),
        (
            reloaded(dq),
            {"group": "JFK", "start": "2013-06-01"},
            frame.query("origin == 'JFK' and time_hour >= '2013-06-01 00:00Z'"),
        ),
        (dq, {"end": "2013-09-01 06:00"}, frame.query("time_hour < '2013-09-01 06:00Z'")),
    ):
        both = rows.dropna(subset=["temp", "dewp"])
        covariance = np.cov(both.temp, both.dewp, aweights=both.w)
        expected = {
            ("rows",): rows.w.sum(),
            ("missing_rate", "pressure"): np.average(rows.pressure.isna(), weights=rows.w),
            ("sum", "temp"): both.temp @ both.w,
            ("mean", "temp"): np.average(both.temp, weights=both.w),
            ("variance", "temp"): covariance[0, 0],
            ("median", "temp"): np.quantile(both.temp, 0.5, weights=both.w, method="inverted_cdf"),
            ("max", "temp"): both.temp[both.w > 0].max(),
            ("mode", "temp"): both.groupby("temp").w.sum().idxmax(),
            ("correlation", "dewp", "temp"): covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1]),
        }
        for call, value in expected.items():
            assert_same_value(state.metric(*call, weighted="rows", **scope), value, call)
        assert state.metric("histogram", "temp", weighted="rows", **scope)["count"].sum() == pytest.approx(
            both.w.sum()
        )


def test_a_weighted_sum_of_durations():
    dq = DataQuality(pd.DataFrame({"d": pd.to_timedelta([8, 2], unit="h")}, pd.date_range("2024", periods=2)))
    dq.weights.decay(half_life="1D")
    assert_same_value(dq.metric("sum", "d", weighted="rows"), pd.Timedelta(hours=6))


def test_weighted_windows_are_the_weighted_mean_of_the_series(dq, frame):
    daily = frame.resample("1D", on="time_hour").temp
    for metric, values in (("median", daily.median()), (lambda temp: temp.max(), daily.max())):
        expected = np.average(values, weights=dq.weights.to_series())
        assert dq.metric(metric, "temp", weighted="windows") == pytest.approx(expected)


def test_weight_zero_is_the_same_as_leaving_the_rows_out(frame):
    dq, rest = frame.dq, DataQuality(frame[frame.time_hour.dt.month != 7])
    dq.weights.anomalous = 1
    dq.weights.set("2013-07-01", "2013-08-01", 0)
    for metric in ("rows", "std", "median", "skewness", "distinct", lambda values: values.sum()):
        assert_same_value(dq.metric(metric, "temp", weighted="rows"), rest.metric(metric, "temp"), metric)
    dq.weights.set(None, None, 0)
    assert np.isnan([dq.metric("mean", "temp", weighted=way) for way in ("rows", "windows")]).all()


def test_a_hand_set_zero_keeps_windows_out_of_baselines():
    values = np.random.default_rng(0).normal(size=60) + 100 * (np.arange(60) % 3 > 0)
    dq = DataQuality(pd.DataFrame({"x": values}, pd.date_range("2024-01-01", periods=60)))
    assert dq.baseline("mean", "x")["expected"].median() > 90
    for start in dq.series("rows").index[::3]:
        dq.weights.set(start + pd.Timedelta(days=1), start + pd.Timedelta(days=3), 0)
    assert dq.baseline("mean", "x")["expected"].abs().max() < 3


def test_a_change_of_weights_rescans_nothing(dq, monkeypatch):
    before = dq.score(), dq.metric("median", "temp", weighted="rows")
    monkeypatch.setattr(by_cell, "summarise_cells", None)
    dq.weights.set("2013-01-01", "2013-03-01", 0)
    dq.weights.anomalous, dq.weights.sensitivity = 0.5, 2
    dq.weights.decay(linear="100D")
    assert dq.score() != before[0]
    assert dq.metric("median", "temp", weighted="rows") < before[1]


def test_the_score_is_the_product_of_its_parts():
    index = pd.date_range("2024-01-01", periods=1000, freq="h")
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=1000), "s": "ok"}, index).drop(
        index[500:510]
    )
    frame.iloc[:24, 0], frame.iloc[48:51, 0], frame.iloc[72, 1] = np.nan, [-999, 1e6, np.inf], "N/A"
    score = frame.dq.score(weighted=False)
    expected = {"completeness": 1 - 24 / 1980, "validity": 1 - 4 / 1956, "coverage": 0.99}
    expected["stability"] = 1 - frame.dq.anomalies()["windows"].sum() / 42
    assert score.parts == pytest.approx(expected)
    assert score == score.value == pytest.approx(score.to_frame()["value"].prod())
    assert pickle.loads(pickle.dumps(score)).parts == reloaded(frame.dq).score(weighted=False).parts
    frame.dq.weights.set(None, "2024-01-05", 0)
    assert (frame.dq.score().parts["completeness"], frame.dq.score().parts["validity"]) == (1, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dq: dq.weights.set("2013-02-01", "2013-03-01", -1), "not negative"),
        (lambda dq: dq.weights.set("2013-02-01", "2013-03-01", np.nan), "finite"),
        (lambda dq: dq.weights.set("2013-03-01", "2013-02-01", 1), "before it starts"),
        (lambda dq: dq.weights.set("2013-03-01", "2013-03-01", 1), "end is not included"),
        (lambda dq: setattr(dq.weights, "anomalous", -0.1), "not negative"),
        (lambda dq: dq.weights.decay(half_life="-3D"), "not a length of time"),
        (lambda dq: dq.weights.decay(half_life="3D", linear="3D"), "one kind"),
        (lambda dq: dq.weights.decay(function=lambda age: -1), "not negative"),
        (lambda dq: dq.metric("mean", "temp", weighted=True), "'rows' or 'windows'"),
        (lambda dq: dq.metric("mean_length", "origin", weighted="rows"), "weighted='windows'"),
    ],
)
def test_bad_weights_change_nothing(dq, call, message):
    before = dq.revision
    with pytest.raises(dqlab.Error, match=message):
        call(dq)
    assert dq.revision == before
