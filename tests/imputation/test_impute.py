"""What impute gives back: the frame, the mask, the limits and the notes."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import appended, reloaded
from test_awkward_frames import COLUMNS, FRAMES

import dqlab
from dqlab import DataQuality, rules
from dqlab.imputation.relations import Ranks


def wave(rows=400, missing=0.1, seed=0, start="2024-01-01"):
    random = np.random.default_rng(seed)
    truth = 10 + 3 * np.sin(np.arange(rows) * 2 * np.pi / 24) + random.normal(0, 0.3, rows)
    at = pd.date_range(start, periods=rows, freq="h")
    return pd.DataFrame({"at": at, "x": np.where(random.random(rows) < missing, np.nan, truth)}), truth


def test_each_group_is_filled_by_time_whatever_the_row_order():
    random = np.random.default_rng(1)
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.permutation(9000)[:300], "min")
    frame = pd.DataFrame({"at": at, "site": random.choice(["a", "b"], 300), "x": random.normal(size=300)})
    frame.loc[random.random(300) < 0.2, "x"] = np.nan
    frame.index = pd.Index(random.integers(0, 50, 300), name="repeats")
    before = frame.copy()
    result = DataQuality(frame, by="site").impute("x", method="linear")
    expected = pd.concat(
        own.set_index("at")["x"].sort_index().interpolate("time", limit_direction="both")
        for _, own in frame.groupby("site")
    )
    pd.testing.assert_frame_equal(result.data, frame.assign(x=expected[frame["at"]].to_numpy()))
    pd.testing.assert_frame_equal(result.filled, frame.isna())
    pd.testing.assert_frame_equal(frame, before)
    assert result.quality.loc["x", ["method", "filled", "missing", "uses_future"]].tolist() == [
        "linear",
        frame["x"].isna().sum(),
        0,
        True,
    ]
    assert "Later rows were used to fill x" in " ".join(result.notes)


@pytest.mark.parametrize(
    ("values", "method", "filled"),
    [
        (pd.array([1, None, 4, 2**62 + 1], "Int64"), "linear", 2),
        (pd.array([1, None, 5, 5], "uint8[pyarrow]"), "linear", 3),
        (np.array([0.1, np.nan, 0.5, 1], np.float32), "linear", np.float32(0.3)),
        (pd.Series([Decimal("1.0"), None, Decimal("2.0"), Decimal(7)]), "linear", Decimal("1.5")),
        (pd.Series([1, None, 2, 2], dtype=object), "linear", 1.5),
        (pd.arrays.SparseArray([1, np.nan, 3, 4]), "linear", 2),
        (pd.to_timedelta([1, None, 2, 9], "min").as_unit("s"), "linear", pd.Timedelta(seconds=90)),
        (np.array([1, np.nan, np.inf, 4]), "linear", 2),
        (pd.array([True, None, False, True], "boolean"), "mode", True),
        (pd.Categorical([3, None, 1, 1], [1, 2, 3], ordered=True), "last", 3),
        (pd.Series(["b", None, "a", "a"], dtype=object), "mode", "a"),
        (pd.array(["b", None, "a", "a"], "string"), "next", "a"),
    ],
)
def test_dtypes_and_observed_values_stay(values, method, filled):
    frame = pd.DataFrame({"x": values})
    found = frame.dq.impute(method=method).data["x"]
    assert found[1] == filled
    pd.testing.assert_series_equal(found.drop(1), frame["x"].drop(1))


def test_polars_and_arrow_come_back_as_they_were():
    frame = pl.DataFrame(
        {
            "n": [1, None, 5],
            "tag": pl.Series(["a", None, "a"], dtype=pl.Categorical),
            "s": ["x", "y", "z"],
            "big": [2**62 + 1, None, 3],
        }
    )
    methods = {"n": "linear", "tag": "mode"}
    expected = frame.with_columns(pl.col("n").fill_null(3), pl.col("tag").fill_null("a"))
    found = DataQuality(frame).impute(method=methods).data
    assert found.equals(expected)
    assert found.schema == frame.schema
    arrow = pa.table(
        {"n": pa.array([1, None, 5], pa.int16()), "day": [dt.date(2024, 1, d) for d in (1, 2, 5)]}
    )
    assert DataQuality(arrow).impute(method="linear").data == arrow.set_column(
        0, "n", pa.array([1, 2, 5], pa.int16())
    )


def test_appended_batches_are_filled_as_one_frame():
    frame, _ = wave()
    found = appended(frame, 70).impute(method="linear").data
    pd.testing.assert_frame_equal(found, frame.assign(x=frame["x"].interpolate(limit_direction="both")))
    with pytest.raises(dqlab.RowsUnavailable):
        reloaded(frame.dq).impute()


def test_a_hole_too_long_to_verify_stays_missing():
    frame, _ = wave(1000)
    frame.loc[150:949, "x"] = np.nan
    frame.loc[[149, 950], "x"] = 10.0
    result = frame.dq.impute(method="linear")
    assert result.data.index[result.data["x"].isna()].tolist() == list(range(150, 950))
    assert "stays missing in 1 gap" in result.quality.loc["x", "note"]
    for limit in (800, "800h", float("inf")):
        forced = frame.dq.impute(method="linear", max_gap=limit)
        assert forced.data["x"].notna().all()
        assert "verified on gaps of up to" in " ".join(forced.notes)
    for limit in (799, dt.timedelta(hours=799)):
        assert frame.dq.impute(method="linear", max_gap=limit).data["x"].isna().sum() == 800


def test_a_value_in_the_middle_of_an_outage_stays_missing():
    frame, _ = wave(1000, missing=0)
    frame.loc[500, "x"] = np.nan
    frame = frame.loc[[*range(100), 500, *range(900, 1000)]]
    assert frame.dq.impute(method="linear").data["x"].isna().sum() == 1


@pytest.mark.parametrize(
    ("values", "words"),
    [([np.nan] * 30, "no observed values"), ([1] + [np.nan] * 29, "too few"), ([1, 2, np.nan, 3], "too few")],
)
def test_too_little_observed_stays_missing(values, words):
    frame = pd.DataFrame({"x": values})
    result = frame.dq.impute(["x"])
    pd.testing.assert_frame_equal(result.data, frame)
    assert words in result.quality.loc["x", "note"]
    assert frame.dq.compare_imputers("x").best is None


def test_a_group_with_nothing_observed_borrows_nothing():
    frame = pd.DataFrame({"site": list("aaaabb"), "x": [1, None, 2, 6, None, None]})
    result = DataQuality(frame, by="site").impute(method="mean")
    assert result.data["x"].tolist()[:4] == [1, 3, 2, 6]
    assert result.data["x"][4:].isna().all()
    assert "1 group with no observed value" in " ".join(result.notes)


@pytest.mark.parametrize("freq", ["h", "D", "MS", "ME", "B"])
def test_rows_are_added_for_absent_stamps(freq):
    at = pd.date_range("2024-02-01", periods=90, freq=freq, tz="Europe/Berlin")
    whole = pd.DataFrame({"n": np.arange(90) * 2, "other": np.arange(90)}, index=at.rename("at"))
    absent = np.isin(np.arange(90), [5, 59, 60])
    result = whole[~absent].dq.impute(["n"], method="last", add_rows=True)
    expected = whole.astype({"other": "Int64"}).assign(n=whole["n"].mask(absent).ffill().astype(int))
    expected.loc[absent, "other"] = None
    pd.testing.assert_frame_equal(result.data, expected, check_freq=False)
    assert result.added.tolist() == result.filled["n"].tolist() == absent.tolist()


def test_added_rows_get_their_group_and_the_stamps_spelling():
    frame = pd.DataFrame(
        {
            "day": [f"2024-01-{d:02}" for d in range(20, 0, -1)] * 2,
            "site": ["a"] * 20 + ["b"] * 20,
            "x": np.arange(40.0),
        }
    )
    result = DataQuality(frame.drop([3, 25]), time="day", by="site").impute(method="linear", add_rows=True)
    pd.testing.assert_frame_equal(result.data.reset_index(drop=True), frame)
    assert result.data.index[~result.added.to_numpy()].tolist() == frame.drop([3, 25]).index.tolist()


def test_accepted_ranges_hold_the_estimates_and_their_intervals():
    frame = pd.DataFrame({"x": [0, 5, 9, np.nan, 9, 5, 0.0] * 6, "site": ["a"] * 21 + ["b"] * 21})
    assert frame.dq.impute(method="spline").data["x"].max() > 10
    dq = DataQuality(frame).accept(
        [rules.between("x", 0, 10, inclusive="left"), rules.between("x", high=9, where="site == 'b'")]
    )
    result = dq.impute(method="spline")
    assert dq.validate(result.data).passed
    assert result.data["x"][3] == pytest.approx(10, abs=1e-4)
    assert result.intervals()["high"].max() < 10


def test_the_reported_error_and_intervals_match_the_truth():
    frame, truth = wave(6000)
    for start in range(100, 6000, 200):
        frame.loc[start : start + 7, "x"] = np.nan
    result, lacking = frame.dq.impute(method="linear"), frame["x"].isna()
    misses = (result.data["x"] - truth)[lacking]
    assert result.quality.loc["x", "rmse"] == pytest.approx(np.sqrt(np.mean(misses**2)), rel=0.15)
    assert result.quality.loc["x", "mae"] == pytest.approx(misses.abs().mean(), rel=0.15)
    bounds = result.intervals(0.9).set_index("row")
    assert pd.Series(truth)[lacking].between(bounds["low"], bounds["high"]).mean() == pytest.approx(
        0.9, abs=0.04
    )
    widths = bounds["high"] - bounds["low"]
    assert widths[103] > 1.5 * widths.min()


def test_auto_finds_the_season_and_its_code_gives_the_same_values():
    frame, truth = wave(700, missing=0)
    for start in range(30, 690, 60):
        frame.loc[start : start + 11, "x"] = np.nan
    dq = frame.dq
    result = dq.impute(seed=3, budget=3)
    assert np.sqrt(np.mean((result.data["x"] - truth)[frame["x"].isna()] ** 2)) < 0.5
    again = {"dq": dq}
    exec(result.code, again)
    pd.testing.assert_frame_equal(again["result"].data, result.data, check_exact=True)


def test_online_reads_no_later_row():
    frame, _ = wave(200)
    frame.loc[0, "x"] = np.nan
    result = frame.dq.impute(online=True, budget=1)
    method = result.quality.loc["x", "method"]
    assert not result.quality.loc["x", "uses_future"]
    assert np.isnan(result.data["x"][0])
    pd.testing.assert_frame_equal(frame[:120].dq.impute(method=method, online=True).data, result.data[:120])
    with pytest.raises(dqlab.Error, match="reads later values"):
        frame.dq.impute(method="linear", online=True)


def test_a_fitted_choice_fills_later_batches():
    past = pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01", periods=4),
            "x": [1, 2, None, 6],
            "y": [1, None, 3, 4.0],
            "tag": ["a", "b", "b", None],
        }
    )
    result = past.dq.impute(method={"x": "mean", "y": "linear", "tag": "last"})
    batch = pd.DataFrame(
        {"at": pd.date_range("2024-01-05", periods=2), "x": [None, 100.0], "y": [None, 8.0], "tag": np.nan},
        index=[7, 9],
    )
    later = result.apply(batch)
    assert later.data.index.tolist() == [7, 9]
    assert later.data[["x", "y", "tag"]].to_numpy().tolist() == [[3, 6, "b"], [100, 8, "b"]]
    last = later.apply(pd.DataFrame({"at": pd.date_range("2024-01-07", periods=1), "y": np.nan}))
    assert last.data["y"].tolist() == [8]
    assert "no column x" in " ".join(last.notes)


def test_it_warns_when_missingness_depends_on_another_column():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": random.normal(40, 10, 600), "noise": random.normal(size=600), "pay": 1.0 + random.random(600)}
    )
    biased = frame.assign(pay=frame["pay"].mask((frame["age"] > 48) & (random.random(600) < 0.6)))
    with pytest.warns(UserWarning, match=r"depends on age\. .*flatter"):
        biased.dq.impute(method="mean")
    fair = frame.assign(pay=frame["pay"].mask(random.random(600) < 0.15))
    assert "depends" not in " ".join(fair.dq.impute(method="mean").notes)


def test_several_draws_differ_only_in_the_filled_cells():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": (a := random.normal(size=200)), "b": 2 * a + random.normal(0, 0.1, 200)})
    frame.loc[::10, "b"] = np.nan
    draws = frame.dq.impute(method="chained(draws=3)").draws()
    assert len(draws) == 3
    pd.testing.assert_frame_equal(draws[0] != draws[1], frame.isna())
    assert np.abs(draws[2]["b"] - 2 * a).max() < 0.6


def test_users_functions_and_sklearn_imputers_plug_in():
    from sklearn.impute import KNNImputer

    frame, _ = wave(60)
    frame["twice"], frame["tag"] = np.arange(60.0), ["a", None, "b"] * 20

    def from_others(values, others):
        assert values.index.tolist() == frame["at"].tolist()
        return values.fillna(others["twice"])

    assert frame.dq.impute("x", method=from_others).data["x"].equals(frame["x"].fillna(frame["twice"]))
    assert (
        frame.dq.impute("tag", method=lambda tags: tags.fillna("?"))
        .data["tag"]
        .equals(frame["tag"].fillna("?"))
    )
    numbers = frame[["x", "twice"]]
    expected = KNNImputer(n_neighbors=2).fit_transform(numbers)
    np.testing.assert_allclose(numbers.dq.impute(method=KNNImputer(n_neighbors=2)).data, expected)
    broken = frame.dq.impute(method={"x": lambda values: 1 / 0, "tag": "mode"})
    assert broken.quality["filled"].tolist() == [0, 20]
    assert "ZeroDivisionError" in broken.quality.loc["x", "note"]


@pytest.mark.parametrize("name", [*FRAMES, *COLUMNS])
def test_awkward_frames_keep_what_they_hold(name):
    frame = FRAMES[name] if name in FRAMES else pd.DataFrame({"x": COLUMNS[name][0]})
    result = frame.dq.impute(method="mode")
    assert result.data.dtypes.tolist() == frame.dtypes.tolist()
    assert result.data.index.equals(frame.index)
    was_there = frame.notna().to_numpy(bool)
    assert result.data.to_numpy(object)[was_there].tolist() == frame.to_numpy(object)[was_there].tolist()
    assert (result.filled.to_numpy(bool) == (result.data.notna().to_numpy(bool) & ~was_there)).all()
    assert repr(result) + repr(frame.dq.missing_pattern())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "lineer"}, "Did you mean 'linear'"),
        ({"method": "moving_average(window=0)"}, "window must be"),
        ({"method": "moving_average(size=__import__('os'))"}, "cannot be read"),
        ({"method": 3}, "A method is a name"),
        ({"columns": "nope"}, "no column"),
        ({"columns": "tag", "method": "linear"}, "does not fill categories"),
        ({"max_gap": 0}, "max_gap"),
        ({"max_gap": "1h"}, "needs a time column"),
        ({"add_rows": True}, "needs a time column"),
        ({"budget": -1}, "budget"),
        ({"seed": None}, "seed"),
    ],
)
def test_bad_arguments_are_refused(options, words):
    with pytest.raises(dqlab.Error, match=words):
        pd.DataFrame({"x": [1, None, 2], "tag": ["a", None, "a"]}).dq.impute(**options)


@pytest.mark.parametrize("freq", ["h", "D"])
def test_a_ten_month_hole_stays_missing_however_long_the_series(freq):
    stamps = pd.date_range("2012-01-01", "2019-12-31", freq=freq)
    is_hole = (stamps >= "2014-08-08") & (stamps < "2015-06-11")
    frame = pd.DataFrame({"at": stamps, "x": np.where(is_hole | (stamps.day == 1), np.nan, 1.0)})
    options = {"method": "linear", "budget": 0.01, "progress": False}
    assert frame.dq.impute(**options).data["x"].isna().tolist() == is_hole.tolist()
    assert frame.dq.impute(max_gap="400D", **options).data["x"].notna().all()


def test_the_closeness_of_columns_is_that_of_pandas():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(300, 6)).cumsum(axis=1).round(1)).assign(flat=1.0, none=np.nan)
    table = table.mask(random.random(table.shape) < 0.2)
    found = Ranks(list(table.to_numpy().T)).closeness(2)
    np.testing.assert_allclose(found, table.rank().corr()[2].abs().fillna(0))
