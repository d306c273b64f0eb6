"""Series that only columns tell apart are filled from their own values."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import dqlab

KEYS = {
    "one": {"site": ["A", "B", "C"]},
    "numbered": {"site": [1, 2, 3]},
    "two": {"site": ["A", "B"], "sensor": ["t", "h"]},
    "three": {"site": ["A", "B"], "floor": [1, 2], "is_outside": [True, False]},
}
SHAPES = {
    "with a time": lambda frame, keys: frame,
    "shuffled": lambda frame, keys: frame.sample(frac=1, random_state=0),
    "partly in the index": lambda frame, keys: frame.set_index([keys[0], "day"]),
    "each at its own second": lambda frame, keys: frame.assign(
        day=frame["day"] + pd.to_timedelta(frame.index // 30 * 7, unit="s")
    ),
    "in blocks": lambda frame, keys: frame.drop(columns="day"),
    "in turn": lambda frame, keys: frame.sort_values("day", kind="stable").drop(columns="day"),
    "by year": lambda frame, keys: frame.assign(day=frame["day"].dt.day + 1990).sort_values(["day", *keys]),
    "by a level of years": lambda frame, keys: (
        frame.assign(day=frame["day"].dt.day + 1990).set_index(["day", *keys]).sort_index()
    ),
}


def filled(frame, method="linear"):
    return frame.dq.impute("x", method=method, progress=False)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("keys", KEYS)
def test_each_series_is_filled_from_its_own_values(keys, shape):
    names = list(KEYS[keys])
    rows = itertools.product(*KEYS[keys].values(), pd.date_range("2024", periods=30))
    frame = pd.DataFrame(rows, columns=[*names, "day"])
    x = pd.Series(frame.index // 30 * 1000 + frame.index % 30 / 10)
    frame["x"] = x.mask(frame.index.isin([12, 28, 29, 30, 31, 67]))
    frame["due"] = frame.groupby(names)["x"].transform(lambda own: own.interpolate(limit_direction="both"))
    frame = SHAPES[shape](frame, names)
    due = frame.pop("due")
    assert filled(frame).data["x"].tolist() == pytest.approx(due.tolist())


def test_blocks_of_noise_at_far_levels_are_series():
    x = np.random.default_rng(0).normal(np.repeat([10, 1000], 40))
    x[38:42] = np.nan
    result = filled(pd.DataFrame({"site": np.repeat(["A", "B"], 40), "x": x}))
    assert result.data["x"][38:42].tolist() == [x[37], x[37], x[42], x[42]]


@pytest.mark.parametrize("levels", [[], ["year", "month"]])
def test_years_and_months_are_one_series(levels):
    frame = pd.DataFrame(itertools.product(range(2000, 2010), range(1, 13)), columns=["year", "month"])
    frame["x"] = frame.index.to_series().mask(frame.index.isin([11, 12, 40]))
    assert filled(frame.set_index(levels) if levels else frame).data["x"].tolist() == list(range(120))


def test_a_category_in_rows_of_no_order_is_no_series():
    random = np.random.default_rng(0)
    size = random.choice([1, 2, 3], 200)
    frame = pd.DataFrame({"size": size, "x": random.normal(100 * size)})
    frame.loc[::20, "x"] = np.nan
    assert filled(frame, "mean").data["x"][0] == pytest.approx(frame["x"].mean())


def test_sparse_events_are_no_series():
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024") + pd.to_timedelta(np.sort(random.integers(0, 100, 600)), unit="D")
    labels = {name: random.integers(0, 12, 600) for name in ("shop", "product")}
    frame = pd.DataFrame({"day": days, **labels, "x": random.normal(size=600)})
    frame.loc[::20, "x"] = np.nan
    assert filled(frame, "mean").data["x"][0] == pytest.approx(frame["x"].mean())


def test_a_target_does_not_name_the_series():
    x = np.random.default_rng(0).normal(np.repeat([10, 1000], 40))
    x[::9] = np.nan
    frame = pd.DataFrame({"label": np.repeat(["A", "B"], 40), "x": x})
    found = dqlab.DataQuality(frame).compare_imputers_for(
        LogisticRegression(), "label", methods=["mean"], progress=False
    )
    assert len(found.to_frame())
    assert not any("series" in note for note in found.notes)
