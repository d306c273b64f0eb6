"""The levels of an index place the rows as columns would."""

import numpy as np
import pandas as pd
import pytest
import sklearn

import dqlab

DAYS = pd.date_range("2024-01-01", periods=30)


def panel(steps=DAYS):
    """Two straight lines, far apart, with gaps where they meet and in the middle."""
    frame = pd.DataFrame({"site": np.repeat(["A", "B"], 30), "step": [*steps, *steps]})
    frame["x"] = np.r_[10 + np.arange(30.0), 1000 + np.arange(30.0)]
    return frame.assign(x=frame["x"].mask(frame.index.isin([12, 28, 29, 30, 31, 45])))


def by_pandas(frame):
    return frame.groupby("site")["x"].transform(lambda x: x.interpolate(limit_direction="both"))


def filled(frame, **options):
    return frame.dq.impute("x", method="linear", progress=False, **options)


@pytest.mark.parametrize("levels", [["site", "step"], ["step", "site"], ["site"]])
@pytest.mark.parametrize("steps", [DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.to_period(), DAYS.date])
def test_each_series_is_filled_from_its_own_values_in_any_order(levels, steps):
    frame = panel(steps)
    shuffled = frame.sample(frac=1, random_state=0)
    indexed = shuffled.set_index(levels)
    result = filled(indexed)
    assert result.data.index.equals(indexed.index)
    assert result.data["x"].tolist() == by_pandas(frame)[shuffled.index].tolist()
    assert "a series for each site" in result.notes[0]


@pytest.mark.parametrize("levels", [["site", "step"], ["step", "site"], ["site"]])
def test_years_run_along_each_series(levels):
    frame = panel(range(1990, 2020))
    interleaved = frame.sort_values("step", kind="stable")
    result = filled(interleaved.set_index(levels))
    assert result.data["x"].tolist() == by_pandas(frame)[interleaved.index].tolist()


def test_the_keys_of_a_concat_need_no_name():
    frame = panel()
    result = filled(frame.set_index(["site", "step"]).rename_axis([None, None]))
    assert result.data["x"].tolist() == by_pandas(frame).tolist()


def test_an_index_of_ids_makes_no_groups():
    frame = pd.DataFrame({"x": [1.0, None, 3, 4, None, 6]}, index=pd.Index(list("abcdef"), name="id"))
    assert filled(frame).data["x"].tolist() == [1, 2, 3, 4, 5, 6]


def test_an_added_row_gets_its_levels():
    whole = panel().set_index(["site", "step"])
    result = filled(whole.drop([("B", DAYS[20])]), add_rows=True)
    assert result.data.index.equals(whole.index)
    assert result.data.loc[("B", DAYS[20]), "x"] == 1020


def test_a_later_batch_goes_on_from_its_own_series():
    result = panel().set_index(["site", "step"]).dq.impute("x", method="last", progress=False)
    batch = pd.DataFrame({"site": ["B", "A"], "step": pd.Timestamp("2024-01-31"), "x": np.nan})
    assert result.apply(batch.set_index(["site", "step"])).data["x"].tolist() == [1029, 37]
    with pytest.raises(dqlab.Error, match="index levels"):
        result.apply(batch)


@pytest.mark.parametrize("method", ["chained", "knn", "boosting"])
@pytest.mark.parametrize("output", ["pandas", "polars"])
def test_scikit_learns_choice_of_output_changes_nothing(method, output):
    y = np.random.default_rng(0).normal(size=100)
    frame = pd.DataFrame({"x": np.where(np.arange(100) % 20 == 5, np.nan, 2 * y), "y": y})
    usual = frame.copy().dq.impute("x", method=method, progress=False).data
    with sklearn.config_context(transform_output=output):
        pd.testing.assert_frame_equal(frame.copy().dq.impute("x", method=method, progress=False).data, usual)
    assert usual["x"].notna().all()
