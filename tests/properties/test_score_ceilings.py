"""Leaving calm series unjudged changes no answer."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.anomalies import scores
from dqlab.baselines.retrospective import judge, score_ceilings
from dqlab.baselines.seasonality import Seasons
from dqlab.baselines.spread import Noise


def troubled(random, size):
    steps = np.arange(size)
    values = [random.normal(size=size), random.standard_t(4, size), random.poisson(1, size) * 1.0]
    start = random.integers(size)
    faults = [steps == start, steps >= start, abs(steps - start) < 9, steps / size, steps % 7 == 0]
    series = values[random.integers(3)] + random.uniform(-6, 6) * faults[random.integers(5)]
    return np.where(random.random(size) < random.choice([0, 0.1]), np.nan, series)


@pytest.mark.parametrize(("size", "step"), [(120, "D"), (365, "D"), (130, "h"), (200, "MS")])
def test_no_high_score_is_above_its_ceiling(size, step):
    random, starts = np.random.default_rng(size), pd.date_range("2000", periods=size, freq=step)
    seasons = Seasons.of(starts, (starts[1] - starts[0]) // pd.Timedelta(microseconds=1))
    series = [troubled(random, size) for _ in range(60)]
    noises = [Noise(np.full(size, random.uniform(0, 2)), 0.02, *random.random(2) < 0.5) for _ in series]
    usable = random.random(size) > 0.02
    ceilings = np.array(score_ceilings(series, noises, seasons, usable))
    highest = np.array([abs(one.scores).max() for one in judge(series, noises, seasons, usable)])
    assert np.isfinite(ceilings).sum() > 40
    assert np.all(highest <= np.maximum(ceilings, 3))


@pytest.mark.parametrize("sensitivity", [1, 1.6])
def test_anomalies_are_the_same_whether_or_not_every_series_was_judged(monkeypatch, sensitivity):
    random, hours = np.random.default_rng(0), pd.date_range("2024", periods=150 * 24, freq="h")
    frame = pd.DataFrame(random.normal(size=(len(hours), 8)), hours).add_prefix("x")
    frame.loc["2024-02-03", "x1"] += 1.5
    frame.loc["2024-04-01":, "x2"] += 2
    lazy, eager = (dqlab.DataQuality(frame.copy(), window="1D") for _ in range(2))
    lazy.weights.sensitivity = eager.weights.sensitivity = sensitivity
    judged = []
    monkeypatch.setattr(scores, "judge", lambda series, *rest: judged.extend(series) or judge(series, *rest))
    found, suspects = lazy.anomalies(), len(judged)
    eager.anomaly_map()
    assert {"x1", "x2"} <= set(found["column"])
    assert suspects < len(judged[suspects:]) * (0.25 if sensitivity == 1 else 1)
    pd.testing.assert_frame_equal(found, eager.anomalies())
