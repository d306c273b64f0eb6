"""What the retrospective, online and fixed baselines share."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.anomalies import signal
from dqlab.anomalies.watched import watched
from dqlab.baselines import limits, seasonality
from dqlab.baselines.band import Band, score
from dqlab.baselines.retrospective import judge
from dqlab.baselines.spread import Noise
from dqlab.baselines.tails import TailFit
from dqlab.validation.data.segments import Per, spans_in


def test_the_edges_of_a_band_score_their_limit_for_every_baseline():
    values, noise = np.random.default_rng(0).gamma(3, size=90), Noise(np.zeros(90), 0.01)
    [scored] = judge([values], [noise], seasonality.Seasons.none(90), np.ones(90, bool))
    assert scored.scores == pytest.approx(score(values - scored.expected, scored.down, scored.up))
    for band in (scored, limits.band(values, noise, 0.001)):
        assert isinstance(band, Band)
        for edge, expected in zip(band.edges(3), (-3, 3), strict=True):
            assert score(edge - band.expected, band.down, band.up) == pytest.approx(expected)


def test_a_monitor_scores_the_share_of_the_way_to_the_edge():
    stamps = pd.date_range("2024-01-01", "2024-01-05", freq="2min", inclusive="left")
    events = pd.DataFrame({"timestamp": stamps, "x": np.random.default_rng(0).normal(5, 1, len(stamps))})
    tests = dqlab.Monitor(values="x", intervals="1h").observe(events).models(measure="x.std")
    tests = tests[tests["low"] > 0]
    residuals, down, up = (
        (tests[a] - tests[b]).to_numpy()
        for a, b in (("observed", "expected"), ("expected", "low"), ("high", "expected"))
    )
    assert len(tests) > 50
    assert tests["score"].to_numpy() == pytest.approx(score(residuals, down, up), abs=1e-4)


def test_the_tail_index_is_that_of_hill():
    distances = np.sort(np.random.default_rng(0).pareto(2, 5000) + 1)[::-1][:500]
    found = TailFit.of(distances, np.ones(500)).tail_index()
    assert found == pytest.approx(np.log(distances[:-1] / distances[-1]).mean())
    assert found == pytest.approx(1 / 2, abs=0.05)


def test_tied_values_fit_as_their_rows_do():
    distances, rows = np.array([9.0, 5, 3, 2]), np.array([1, 3, 4, 1])
    one_by_one = TailFit.of(np.repeat(distances, rows), np.ones(rows.sum()))
    assert TailFit.of(distances, rows).tail_index() == pytest.approx(one_by_one.tail_index())


@pytest.mark.parametrize(("step", "period"), [("1D", 7), ("1h", 24), ("15min", 96)])
def test_the_calendar_and_the_spectrum_find_the_same_period(step, period):
    starts, micros = pd.date_range("2024", periods=12 * period, freq=step), pd.Timedelta(step).value // 1000
    values = np.sin(2 * np.pi * np.arange(len(starts)) / period)
    values += np.random.default_rng(0).normal(0, 0.2, len(starts))
    assert seasonality.Seasons.of(starts, micros).period == period
    assert seasonality.periods_of(values, micros) == (period,)


def test_an_anomaly_names_a_metric_that_can_be_asked_for():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=4800)}, pd.date_range("2024", periods=4800, freq="15min"))
    frame["b"] = frame["a"] + random.normal(0, 0.2, 4800)
    frame.loc["2024-01-20", "b"] = frame.loc["2024-01-20", "b"].to_numpy()[::-1]
    dq = dqlab.DataQuality(frame, window="1D")
    found = dq.anomalies(metrics="correlation")
    worst = found.iloc[0]
    assert dq.series(worst["metric"], *worst["column"])[worst["start"]] == pytest.approx(worst["observed"])
    pd.testing.assert_frame_equal(dq.anomalies(metrics="related"), found)


def test_the_error_of_a_mean_grows_with_skew_and_in_small_windows():
    sizes = np.array([4, 400])
    assert signal.errors_of_means(3, sizes, sizes * 9.0, sizes * 0.0) == pytest.approx([2.25, 0.15075])
    assert signal.errors_of_means(3, sizes, sizes * 9.0, sizes * 54.0) == pytest.approx([3.6, 0.171])


@pytest.mark.parametrize(
    ("first", "last", "partial"), [(0, 0, []), (1, 1, []), (6, 0, [0]), (0, 6, [29]), (12, 23, [0, 29])]
)
def test_anomalies_and_rules_agree_on_partly_covered_windows(first, last, partial):
    stamps = pd.date_range("2024-01-01", periods=30 * 24, freq="1h")[first : 30 * 24 - last]
    state = dqlab.DataQuality(pd.DataFrame({"t": stamps, "x": 1.0}), time="t", window="1D")._holder.current()
    spans = spans_in(state.store.rows().column(state.layout.time), Per("t", "1D"))
    assert np.flatnonzero(watched(state).covered < 1).tolist() == partial
    assert np.flatnonzero(spans.partial).tolist() == partial


def test_an_outage_on_the_first_day_is_no_partly_covered_window():
    stamps = pd.date_range("2024-01-01", periods=60 * 24, freq="1h").delete(slice(6, 24))
    found = dqlab.DataQuality(pd.DataFrame({"t": stamps, "x": 1.0}), time="t", window="1D").anomalies()
    assert found[["start", "metric"]].to_numpy().tolist() == [[stamps[0], "rows"]]
