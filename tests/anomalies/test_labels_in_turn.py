"""A label that changes with the calendar is no anomaly, and one that changes seldom is."""

import numpy as np
import pandas as pd
import pytest

import dqlab


def test_a_new_version_is_an_anomaly_and_a_new_quarter_is_not():
    days = pd.date_range("2020", periods=1000).repeat(30)
    versions = pd.DataFrame({"at": days, "label": np.array(list("abcde"))[np.arange(len(days)) // 6000]})
    assert len(dqlab.DataQuality(versions, window="1D").anomalies())
    quarters = versions.assign(label=days.to_period("Q").astype(str))[:18_000]
    assert not len(dqlab.DataQuality(quarters, window="1D").anomalies())


def in_ranges(values):
    return dqlab.DataQuality(pd.DataFrame({"place": values}), window_rows=200)


@pytest.mark.parametrize("size", [3, 5, 50, 400])
@pytest.mark.parametrize("order", ["rising", "falling", "ignoring case"])
def test_text_by_which_the_rows_are_sorted_is_no_anomaly(size, order):
    random = np.random.default_rng(size)
    names = ["".join(random.choice(list("abcDEF"), random.integers(6, 12))) for _ in range(size)]
    shares = random.dirichlet(np.full(size, 9 if order == "ignoring case" else 1))
    key = str.lower if order == "ignoring case" else None
    values = sorted(random.choice(names, 8000, p=shares).tolist(), key=key, reverse=order == "falling")
    assert in_ranges(values).anomalies().empty


@pytest.mark.parametrize(
    "values",
    [
        ["ok"] * 5000 + ["wrong"] * 3000,
        ["ok"] * 7800 + ["x", "y"] * 100,
        ["ok"] * 3000 + ["x"] * 200 + ["y"] * 200 + ["ok"] * 4600,
    ],
)
def test_a_value_that_gives_way_in_a_log_is_still_an_anomaly(values):
    assert set(in_ranges(values).anomalies()["metric"]) == {"share"}


def test_a_sorted_column_is_still_watched_for_missing_values():
    values = pd.Series(np.repeat(list("abcde"), [5000, 300, 1700, 500, 500]), dtype=object)
    values[2000:2100] = None
    assert in_ranges(values).anomalies()[["start", "metric"]].to_numpy().tolist() == [[2000, "missing_rate"]]
