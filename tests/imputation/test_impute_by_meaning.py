"""Imputers read what the table is, and what its columns mean."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.imputation.pool import POOL


def cars(rows=500, *, dated):
    """The price follows from the power. The dearest cars lack it, and so do half of the others."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"power": random.uniform(50, 300, rows), "shade": random.random(rows)})
    truth = 100 * frame["power"] + random.normal(0, 500, rows)
    if dated:
        days = pd.to_timedelta(random.integers(0, 20_000, rows), unit="D")
        frame["released"] = (pd.Timestamp("1960-01-01") + days).where(np.arange(rows) % 25 > 0)
    return frame.assign(price=truth.mask(random.random(rows) < 0.5)), truth


@pytest.mark.parametrize("dated", [True, False])
@pytest.mark.parametrize("method", ["auto", "lookup", "knn", "trees"])
@pytest.mark.filterwarnings("ignore:Whether price is missing")
def test_separate_things_are_all_filled_from_their_other_columns(method, dated):
    frame, truth = cars(dated=dated)
    frame.loc[100:300, "price"] = np.nan
    result = frame.dq.impute("price", method=method, progress=False)
    assert np.sqrt(np.mean((result.data["price"] - truth).to_numpy() ** 2)) < 1500  # The spread is 7,200.
    assert not POOL[result.quality["method"].iloc[0].partition("(")[0]].uses_order
    names = {"dq": frame.dq}
    exec(result.code.replace("seed=", "progress=False, seed="), names)
    pd.testing.assert_frame_equal(names["result"].data, result.data)


def test_the_user_can_say_that_the_rows_are_a_series():
    frame, _ = cars(80, dated=False)
    compared = [
        set(
            dqlab.DataQuality(frame, structure=word)
            .compare_imputers("price", budget=0.5, progress=False)
            .to_frame()["method"]
        )
        for word in ("auto", "series")
    ]
    assert ["linear" in methods for methods in compared] == [False, True]


@pytest.mark.parametrize(("step", "rows", "longest"), [("MS", 2400, 12), ("W", 3000, 60), ("D", 5000, 300)])
def test_a_gap_is_filled_if_one_as_long_can_be_verified(step, rows, longest):
    values = pd.Series(np.sin(np.arange(rows) / 20), pd.date_range("1800-01-01", periods=rows, freq=step))
    values.iloc[500 : 500 + longest] = values.iloc[1500 : 1500 + longest] = np.nan
    result = values.to_frame("level").dq.impute(method="linear", progress=False)
    pd.testing.assert_series_equal(result.data["level"], values.interpolate("time"), check_names=False)


def test_estimates_are_values_that_the_column_can_have():
    random, rows = np.random.default_rng(0), 400
    town = random.integers(0, 4, rows)
    frame = pd.DataFrame(
        {
            "size": town + random.normal(0, 0.3, rows),
            "zip": np.take([10115.0, 80331, 20095, 50667], town),
            "children": random.poisson(0.2 + town).astype(float),
            "is_owner": (random.random(rows) < 0.2 + town / 5).astype(float),
        }
    )
    for label in ("zip", "children", "is_owner"):
        frame.loc[random.random(rows) < 0.1, label] = np.nan
    filled = frame.dq.impute(budget=3, progress=False).data
    assert filled.notna().all().all()
    assert filled.dtypes.equals(frame.dtypes)
    assert set(filled["zip"]) == set(frame["zip"].dropna())
    assert set(filled["is_owner"]) == {0, 1}
    assert (filled["children"] % 1 == 0).all()


def test_a_share_stays_within_its_bounds():
    share = pd.Series(np.tile([0.01, 0.5, 0.99, np.nan, np.nan, np.nan, 0.99, 0.5], 20))
    free, bound = (
        dqlab.DataQuality(share.to_frame("x"), meanings={"x": word}).impute(method="spline", progress=False)
        for word in ("amount", "fraction")
    )
    assert free.data["x"].max() > 1
    pd.testing.assert_frame_equal(bound.data, free.data.clip(0, 1))


def test_a_tick_box_is_left_blank():
    random = np.random.default_rng(0)
    poll = pd.DataFrame(
        {"age": random.normal(40, 9, 200), "Serves gravy": np.where(random.random(200) < 0.6, "Gravy", None)}
    )
    result = poll.dq.impute(progress=False)
    assert not result.filled.any().any()
    assert "is a tick box" in result.notes[0]


@pytest.mark.parametrize("is_series", [True, False])
def test_a_sorted_table_is_no_series_but_one_that_wanders_is(is_series):
    random, species = np.random.default_rng(0), np.repeat([0, 1, 2], 100)
    noise = random.normal(size=300)
    frame = pd.DataFrame({"kind": np.take(["a", "b", "c"], species), "wing": random.normal(size=300)})
    frame["mass"] = 3 * species + (noise.cumsum() if is_series else noise)
    frame.loc[[5, 150, 222], "mass"] = np.nan
    compared = frame.dq.compare_imputers("mass", budget=0.5, progress=False).to_frame()
    assert ("linear" in set(compared["method"])) == is_series


def test_an_accepted_range_bounds_the_estimates_without_the_time_column_of_its_windows():
    dq = dqlab.DataQuality(pd.DataFrame({"x": [1.0, None, 9.0]}))
    dq.accept(dqlab.rules.between("x", 0, 2, per={"time": "at", "window": "1D"}))
    assert dq.impute(method="linear", progress=False).data["x"].tolist() == [1, 2, 9]
