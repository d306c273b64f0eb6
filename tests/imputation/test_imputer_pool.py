"""One suite over every imputer in the pool, and each family against an oracle."""

import importlib.util
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate

import dqlab
from dqlab.imputation.methods import built_in
from dqlab.imputation.pool import POOL
from dqlab.imputation.task import Abandoned, Task

HAS_TORCH = importlib.util.find_spec("torch") is not None
needs_torch = pytest.mark.skipif(not HAS_TORCH, reason="needs the deep extra")
QUICK = {
    "gru": "gru(steps=15)",
    "boosting": "boosting(trees=9)",
    "boosting_online": "boosting_online(trees=9)",
}
ROWS = 150


def members(keep=lambda cls: True):
    return [
        pytest.param(built_in(QUICK.get(name, name)), id=name, marks=[needs_torch] * (name == "gru"))
        for name, cls in POOL.items()
        if keep(cls)
    ]


def two_stations(classes=0):
    """Two groups with a cycle of 6, another column that follows them, and gaps inside and at both ends."""
    random, steps = np.random.default_rng(0), np.tile(np.arange(ROWS), 2)
    truth = np.repeat([10, 50], ROWS) + 3 * np.sin(steps * np.pi / 3) + random.normal(0, 0.3, 2 * ROWS)
    others = np.column_stack([2 * truth + random.normal(0, 0.3, 2 * ROWS), steps % 3])
    others[::17, 0] = np.nan
    truth = (steps % 3).astype(float) if classes else truth
    values = np.where(random.random(2 * ROWS) < 0.1, np.nan, truth)
    values[[0, 100, 101, 102, ROWS - 1, ROWS, -1]] = np.nan
    bounds = np.array([0, ROWS, 2 * ROWS])
    return Task(values, np.isnan(values), steps.astype(float), bounds, others, (0, 3), classes), truth


def filled(imputer, task, seed=0):
    with np.errstate(all="ignore"):
        return imputer.fit(task, seed)(task)[task.wanted]


@pytest.mark.parametrize("imputer", members())
def test_it_fills_each_group_from_its_own_and_changes_nothing(imputer):
    task, truth = two_stations()
    for part in (task.values, task.wanted, task.times, task.others):
        part.flags.writeable = False
    assert not imputer.obstacle(task)
    found = filled(imputer, task)
    is_inside = ((task.previous >= 0) & (task.following >= 0))[task.wanted]
    assert np.abs(found - truth[task.wanted])[is_inside].max() < 12  # The groups are 40 apart.
    np.testing.assert_array_equal(filled(imputer, task), found)


@pytest.mark.parametrize("imputer", members(lambda cls: cls.categories))
def test_a_category_is_filled_with_a_category(imputer):
    task, truth = two_stations(classes=3)
    found = filled(imputer, task)
    assert set(found[~np.isnan(found)]) <= {0, 1, 2}
    assert np.isnan(found).sum() <= 3
    if imputer.name in ("knn", "chained", "boosting"):
        assert np.mean(found == truth[task.wanted]) > 0.9


@pytest.mark.parametrize("imputer", members())
def test_it_is_online_exactly_if_it_says_so(imputer):
    task, _ = two_stations()
    is_later, random = task.times > 101, np.random.default_rng(1)
    values = np.where(is_later, random.normal(99, 9, len(task)).round(-1), task.values)
    values[is_later & (random.random(len(task)) < 0.3)] = np.nan
    others = np.where(is_later[:, None], task.others[random.permutation(len(task))], task.others)
    futures = [replace(task, values=values, wanted=np.isnan(values), others=others), task.take(~is_later)]
    before = filled(imputer, task)[~is_later[task.wanted]]
    same = [
        np.allclose(filled(imputer, other)[other.times[other.wanted] <= 101], before, 0, 1e-9, equal_nan=True)
        for other in futures
    ]
    assert all(same) == imputer.online


@pytest.mark.parametrize("imputer", members())
def test_a_fit_serves_later_rows_and_a_new_group(imputer):
    task, truth = two_stations()
    filler = imputer.fit(
        replace(task.take((task.group == 0) & (task.times < 125)), bounds=np.array([0, 125])), 0
    )
    found, is_late = filler(task), task.wanted & (task.times >= 125) & (task.following >= 0)
    assert np.isfinite(found[is_late]).all()
    assert np.abs(found - truth)[is_late & (task.group == 0)].max() < 12


@pytest.mark.parametrize("imputer", members())
@pytest.mark.parametrize("size", [3, 130])
def test_a_constant_stays_constant_or_the_method_says_why_not(imputer, size):
    values = np.where(np.arange(size) % 9 == 1, np.nan, 7.5)
    task = replace(Task.of_series(values), others=np.ones((size, 1)), other_classes=(0,))
    if reason := imputer.obstacle(task):
        assert reason.startswith(("It takes", "No period"))
    else:
        np.testing.assert_allclose(filled(imputer, task), 7.5, atol=1e-3)


@pytest.mark.parametrize("name", ["kalman", "arima", "seasonal_decomposition", "knn", "chained", "boosting"])
def test_a_slow_one_stops_when_told_to(name):
    task, _ = two_stations()
    task.stop.set()
    with pytest.raises(Abandoned):
        filled(built_in(name), task)


def by(method, frame, column="x"):
    return frame.dq.impute(column, method=method, budget=0.01, progress=False).data[column]


def test_the_simple_ones_agree_with_pandas_and_scipy():
    random = np.random.default_rng(0)
    stamps = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.cumsum(random.integers(1, 9999, 60)), "s")
    x = pd.Series(random.integers(0, 9, 60).astype(float), stamps).mask(
        np.isin(np.arange(60) % 11, [2, 3, 8])
    )
    seconds = (stamps - stamps[0]).total_seconds()
    spline = interpolate.CubicSpline(seconds[x.notna()], x.dropna())(seconds)
    expected = {
        "mean": x.fillna(x.mean()),
        "median": x.fillna(x.median()),
        "mode": x.fillna(x.mode()[0]),
        "running_mean": x.fillna(x.expanding().mean()),
        "last": x.ffill(),
        "next": x.bfill(),
        "linear": x.interpolate("time"),
        "pchip": x.interpolate("pchip"),
        "spline": spline,
        "trailing_average(window=3)": x.fillna(x.dropna().rolling(3, 1).mean().reindex(stamps).ffill()),
    }
    for method, values in expected.items():
        np.testing.assert_allclose(by(method, x.to_frame("x")), values, atol=1e-4, err_msg=method)


def test_the_moving_averages_on_a_worked_example():
    frame = pd.DataFrame({"x": [100, 2, 4, None, 6, 20, 100]})
    assert by("moving_average(window=2)", frame)[3] == 8
    assert by("linear_average(window=2)", frame)[3] == pytest.approx((10 / 2 + 22 / 3) / (2 / 2 + 2 / 3))
    assert by("exponential_average(window=2)", frame)[3] == pytest.approx((10 + 22 / 2) / 3)


def test_arima_is_the_conditional_mean_of_an_autoregression():
    random, x = np.random.default_rng(0), np.zeros(900)
    for at in range(1, len(x)):
        x[at] = -0.7 * x[at - 1] + random.normal()
    rows = np.arange(5, 895, 10)
    task = Task.of_series(np.where(np.isin(np.arange(900), rows), np.nan, x + 50))
    task.__dict__["periods"] = ()
    expected = 50 - 0.7 / (1 + 0.7**2) * (x[rows - 1] + x[rows + 1])
    np.testing.assert_allclose(filled(built_in("arima(p=1, d=0, q=0)"), task), expected, atol=0.25)


@pytest.mark.parametrize(
    "method",
    [
        "kalman",
        "kalman_filter",
        "arima",
        "seasonal_split",
        "seasonal_decomposition",
        "seasonal_decomposition(rest='kalman', log=True)",
        "boosting",
        pytest.param("gru(steps=150)", marks=needs_torch),
    ],
)
def test_a_season_is_found_and_carried_through_a_gap(method):
    steps = np.arange(400)
    truth = 20 + 0.01 * steps + np.array([0, 5, 9, 4, -6, -8, 1])[steps % 7]
    values = truth + np.random.default_rng(0).normal(0, 0.1, 400)
    values[300:305] = values[350:354] = np.nan
    task = Task.of_series(values)
    assert np.abs(task.interpolated - truth).max() > 5
    assert np.abs(filled(built_in(method), task) - truth[task.wanted]).max() < 1.5


@pytest.mark.parametrize(
    ("cycles", "expected"), [([24], (24,)), ([11], (11,)), ([12, 84], (12, 84)), ([], ())]
)
def test_periods_are_found_and_not_invented(cycles, expected):
    random, steps = np.random.default_rng(0), np.arange(2000)
    values = np.cumsum(random.normal(0, 0.1, 2000)) + random.normal(0, 0.3, 2000)
    values += sum(random.normal(0, 2 / (n + 1), period)[steps % period] for n, period in enumerate(cycles))
    assert Task.of_series(values).periods == expected


@pytest.mark.parametrize("name", ["kalman", "kalman_filter"])
def test_blocks_of_a_long_series_join_without_a_seam(name, monkeypatch):
    random = np.random.default_rng(0)
    task = Task.of_series(np.where(random.random(1800) < 0.3, np.nan, np.cumsum(random.normal(size=1800))))
    filler = built_in(name).fit(task, 0)
    whole = filler(task)[task.wanted]
    monkeypatch.setattr("dqlab.imputation.pool.state_space._BLOCK_ROWS", 450)
    np.testing.assert_allclose(filler(task)[task.wanted], whole, atol=0.15)  # A step is 1.


def related(rows=400):
    random = np.random.default_rng(0)
    a, noise = random.normal(size=(2, rows))
    truth = 3 * a + random.normal(0, 0.5, rows)
    return pd.DataFrame(
        {"a": a, "noise": 1e6 * noise, "x": np.where(np.arange(rows) % 4, truth, np.nan)}
    ), truth


@pytest.mark.parametrize("method", ["knn", "chained"])
def test_the_other_columns_are_read_whatever_their_unit(method):
    frame, truth = related()
    assert np.std((by(method, frame) - truth)[frame["x"].isna()]) < 0.7


def test_chained_draws_spread_as_the_residuals_do():
    frame, _ = related()
    draws = frame.dq.impute("x", method="chained(draws=12)", budget=0.01, progress=False).draws()
    assert np.mean(np.std([draw["x"][::4] for draw in draws], axis=0, ddof=1)) == pytest.approx(0.5, rel=0.2)


@needs_torch
def test_the_network_leaves_the_global_generator_alone():
    import torch

    before = torch.get_rng_state()
    filled(built_in("gru(steps=2)"), two_stations()[0])
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.skipif(HAS_TORCH, reason="the deep extra is installed")
def test_a_missing_extra_is_named():
    with pytest.raises(dqlab.Error, match="`deep` extra"):
        by("gru", related()[0])
