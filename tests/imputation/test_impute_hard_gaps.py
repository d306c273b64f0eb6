"""Gaps at a series' ends, among scattered values and in outages, and the error that is reported for them."""

import re

import numpy as np
import pandas as pd
import pytest

from dqlab import DataQuality


def ramp(missing, rows=300):
    frame = pd.DataFrame({"at": pd.date_range("2024", periods=rows, freq="h"), "x": np.arange(float(rows))})
    frame.loc[missing, "x"] = np.nan
    return frame


@pytest.mark.parametrize(("missing", "blind"), [([297, 298, 299], "next"), ([0, 1, 2], "last")])
def test_a_gap_at_an_end_is_verified_as_one(missing, blind):
    result = ramp(missing).dq.impute(method=[blind, "linear"])
    assert result.quality.loc["x", ["method", "missing"]].tolist() == ["linear", 0]
    # Beyond the last known value the line is level, so it misses by 1, 2 and 3.
    assert result.quality.loc["x", "rmse"] == pytest.approx(np.sqrt(14 / 3))


def test_a_named_method_is_judged_on_the_gaps_that_it_fills():
    result = ramp([0, 1, 2, 100]).dq.impute(method="last")
    assert result.quality.loc["x", ["filled", "missing", "rmse"]].tolist() == [1, 3, pytest.approx(1)]
    assert ramp([0, 1, 2]).dq.impute(method="last").quality.loc["x", "filled"] == 0


def test_online_methods_are_compared_without_the_first_gap():
    result = ramp([0, 1, 2, 100]).dq.impute(method=["last", "running_mean"], online=True)
    assert result.quality.loc["x", ["method", "filled", "rmse"]].tolist() == ["last", 1, pytest.approx(1)]
    assert "x stays missing in 3 rows with no earlier value." in result.notes


def test_every_other_value_missing():
    result = ramp(range(1, 300, 2), rows=301).dq.impute(method=["mean", "linear"])
    assert result.data["x"].tolist() == list(range(301))
    assert "too scattered" in result.quality.loc["x", "note"]


def test_groups_of_two_rows():
    frame = pd.DataFrame({"pair": np.arange(200) // 2, "x": np.arange(200) // 2 * 1.0})
    gappy = frame.assign(x=frame["x"].mask(frame.index % 7 == 0))
    result = DataQuality(gappy, by="pair").impute(method=["last", "mean"])
    pd.testing.assert_frame_equal(result.data, frame)


def test_a_row_in_an_outage_among_irregular_stamps_stays_missing():
    minutes = np.cumsum(np.random.default_rng(0).integers(1, 120, 300))
    minutes += 150 * 1440 * np.clip(np.arange(300) - 149, 0, 2)
    frame = ramp([20, 150]).assign(at=pd.Timestamp("2024") + pd.to_timedelta(minutes, "min"))
    assert frame.dq.impute(method="linear").data["x"].isna().to_numpy().nonzero()[0].tolist() == [150]
    assert frame.dq.impute(method="linear", max_gap=1).data["x"].notna().all()


def test_a_duration_limits_gaps_among_irregular_stamps():
    seconds = np.cumsum(np.random.default_rng(0).uniform(1, 120, 300))
    seconds += 3600 * np.clip(np.arange(300) - 149, 0, 2)
    frame = ramp([20, 150]).assign(at=pd.Timestamp("2024") + pd.to_timedelta(seconds, "s"))
    found = frame.dq.impute(method="linear", max_gap="30min").data["x"]
    assert found.index[found.isna()].tolist() == [150]


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_choice_does_not_depend_on_the_scale(scale):
    frame = ramp([50, 100, 150])
    table = frame.assign(x=frame["x"] * scale).dq.compare_imputers("x", methods=["last", "linear"]).to_frame()
    assert table[["method", "tied"]].to_numpy().tolist() == [["linear", True], ["last", False]]
    assert table["rmse"][1] / scale == pytest.approx(1)


def test_a_users_function_that_wins_can_be_passed_on():
    def straight(values):
        return values.interpolate()

    dq = ramp([50]).dq
    best = dq.compare_imputers("x", methods=["mean", straight]).best
    assert dq.impute(method=best).data["x"][50] == 50


def test_categories_that_cannot_be_guessed_are_filled_only_if_named():
    plates = pd.Series(np.random.default_rng(0).integers(100, size=600)).map("N{}".format)
    dq = DataQuality(plates.mask(plates.index % 20 == 5).to_frame("plate"))
    assert dq.impute(method=["mode", "last"]).quality.loc["plate", "filled"] == 0
    assert dq.impute("plate", method=["mode", "last"]).quality.loc["plate", "filled"] == 30


def test_the_gaps_say_how_much_of_each_is_to_fill():
    comparison = ramp([20, *range(100, 220)]).dq.compare_imputers("x", methods=["linear"])
    assert comparison.gaps[["length", "to_fill"]].to_numpy().tolist() == [[1, 1], [120, 0]]


def test_online_boosting_reads_no_later_row_of_another_group():
    random = np.random.default_rng(0)
    frame = pd.concat([ramp(range(5, 128, 6), 128).assign(site=site) for site in "ab"], ignore_index=True)
    frame["x"] = frame["x"] * 0 + random.normal(size=256)
    is_late = frame["at"] > frame["at"][100]
    altered = frame.assign(x=frame["x"].mask(is_late, 1e15))
    first, second = (
        DataQuality(own, by="site").impute(method="boosting_online(trees=3)", budget=0.01).data[~is_late]
        for own in (frame, altered)
    )
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_a_method_that_had_no_time_is_named():
    result = ramp([50]).dq.impute(method=["mean", "boosting(trees=5000)"], budget=0.3)
    assert re.search("Too slow for the budget: .*boosting", result.quality.loc["x", "note"])
