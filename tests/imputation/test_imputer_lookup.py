import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.imputation import lookup
from dqlab.imputation.pool import POOL
from dqlab.imputation.task import Task

ROWS = np.arange(720)
NOISE = np.random.default_rng(0).normal(size=len(ROWS))
WAVE = 10 * np.sin(ROWS * 2 * np.pi / 24) + NOISE
GAPS = (ROWS % 200 >= 100) & (ROWS % 200 < 130)
HOUR = 3600 * 10**6


def hourly(values, gaps=GAPS):
    times = pd.date_range("2024-01-01", periods=len(values), freq="h")
    return pd.DataFrame({"t": times, "x": pd.Series(values).mask(gaps)})


def test_long_gaps_in_a_cycle_get_a_method_that_beats_a_line():
    frame = hourly(WAVE)
    result = frame.dq.impute("x", method="lookup", budget=0.1, progress=False)
    assert result.quality.loc["x", "method"] == frame.dq.recommend_imputer("x").best
    assert (result.data["x"] - WAVE).abs().sum() < 0.4 * (frame["x"].interpolate() - WAVE).abs().sum()


def test_speed_is_still_reasonable_and_nothing_is_run(monkeypatch):
    for imputer in POOL.values():
        monkeypatch.setattr(imputer, "fit", None)
    result = hourly(NOISE.cumsum(), ROWS % 10 == 3).dq.recommend_imputer("x", priority="speed")
    assert result.best in ("linear", "pchip", "spline", "exponential_average")
    assert result.similar["distance"].is_monotonic_increasing
    assert result.similar["series"][0] in repr(result)
    assert result.best in result._repr_html_()


@pytest.mark.parametrize(
    ("priority", "expected"), [("accuracy", "exact"), ("speed", "quick"), ("persistence", "steady")]
)
def test_a_priority_chooses_among_the_good_enough(priority, expected):
    figures = {
        "exact": (2, 1, 0.5),
        "steady": (2.2, 1, 0.2),
        "quick": (2.8, 0.1, 0.1),
        "bad": (9, 0.001, 0.01),
    }
    own = dict.fromkeys(lookup.SCALES, 0.0)
    cases = pd.DataFrame([{"series": "s", "pattern": "p", **own}])
    table = lookup.Benchmarks(cases, list(figures), np.array([list(figures.values())], dtype=float))
    ranked = lookup.looked_up(table, own, list(figures), priority).ranked
    assert ranked["method"][0] == expected
    assert ranked.set_index("method").loc["quick"].tolist() == pytest.approx([1.4, 0.1, 0.1])


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize("step", [0, HOUR])
@pytest.mark.parametrize(
    "values",
    [[], [np.nan], [1, np.nan, 2], [5, 5, np.nan] * 20, WAVE * 1e30, np.where(ROWS % 2, WAVE, np.nan)],
)
def test_the_method_always_applies(values, step, online):
    task = Task.of_series(np.array(values, dtype=float), step)
    imputer = POOL[lookup.recommended(task, "accuracy", online=online)]()
    assert not imputer.obstacle(task)
    assert imputer.online or not online


@pytest.mark.parametrize(
    ("frame", "expected", "uncovered"),
    [
        (hourly(np.where(ROWS // 90 % 2, "on", "off")), "last", "categories"),
        (hourly(np.where(ROWS % 3, "on", "off")), "mode", "categories"),
        (hourly(NOISE)[["x"]], "mean", "tables with no time"),
        (hourly(NOISE)[["x"]].assign(other=NOISE * 2), "trees", "tables of separate things"),
    ],
)
def test_what_the_table_does_not_cover(frame, expected, uncovered):
    result = frame.dq.recommend_imputer("x")
    assert result.best == expected
    assert f"does not cover {uncovered}" in repr(result)


def test_nothing_to_fill_from_and_a_bad_priority():
    dq = hourly(WAVE, ROWS >= 0).dq
    assert dq.recommend_imputer("x").best is None
    assert "no observed values" in repr(dq.recommend_imputer("x"))
    with pytest.raises(dqlab.Error, match="Did you mean 'speed'"):
        dq.recommend_imputer("x", priority="sped")


def test_the_shipped_table_fits_the_pool():
    table = lookup.shipped()
    assert set(table.methods) <= set(POOL)
    assert table.cases["series"].nunique() >= 9
    with pytest.raises(dqlab.Error, match="another version"):
        lookup.Benchmarks.of({"format": lookup.FORMAT + 1})
