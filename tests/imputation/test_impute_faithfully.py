"""Filled cells hold the user's own kind of value, and keep to the accepted ranges."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.impute import KNNImputer, SimpleImputer

from dqlab import DataQuality, rules

HOURS = pd.date_range("2024-01-01", periods=40, freq="h")


@pytest.mark.parametrize(
    "values", [pd.cut([1, np.nan, 8, 8], [0, 5, 10]), [b"\xff", None, b"b", b"b"]], ids=["bins", "bytes"]
)
def test_categories_are_the_frames_own_objects(values):
    frame = pd.DataFrame({"x": values})
    result = frame.dq.impute(method="last")
    pd.testing.assert_frame_equal(result.data, frame.ffill())
    assert result.apply(frame[1:2]).data["x"].tolist() == [values[3]]


def test_an_added_row_gets_its_groups_own_object():
    frame = pd.DataFrame({"at": HOURS, "band": pd.cut([1] * 40, [0, 5]), "x": np.arange(40.0)})
    result = DataQuality(frame.drop(7), by="band").impute("x", method="linear", add_rows=True)
    pd.testing.assert_frame_equal(result.data.reset_index(drop=True), frame)


@pytest.mark.parametrize(("dtype", "base"), [("Int64", 2**62), ("uint64[pyarrow]", 2**63), (object, 2**62)])
@pytest.mark.parametrize(
    ("method", "filled"), [("last", [1, 5]), ("linear", [2, 7]), (pd.Series.bfill, [3, 9])]
)
def test_long_integers_are_exact(dtype, base, method, filled):
    frame = pd.DataFrame({"x": pd.array([n and base + n for n in (1, None, 3, 5, None, 9)], dtype)})
    assert [int(v) - base for v in frame.dq.impute(method=method).data["x"].iloc[[1, 4]]] == filled


def test_a_copy_of_a_far_integer_is_exact():
    frame = pd.DataFrame({"x": pd.array([1, 2**62 + 1, None], "Int64")})
    assert frame.dq.impute(method="last").data["x"].tolist() == [1, 2**62 + 1, 2**62 + 1]


def test_decimals_keep_their_places():
    frame = pd.DataFrame({"x": [Decimal("1.10"), None, Decimal("2.20"), None, None, Decimal("3.20")]})
    found = frame.dq.impute(method="linear").data["x"]
    assert list(map(str, found)) == ["1.10", "1.65", "2.20", "2.53", "2.87", "3.20"]


def test_polars_enums_and_nested_text_survive_added_rows():
    frame = pl.DataFrame(
        {
            "at": HOURS.to_pydatetime().tolist(),
            "x": pl.Series(["a"] * 40, dtype=pl.Enum(["b", "a"])),
            "tags": [["p"]] * 40,
            "more": [{"name": "q"}] * 40,
        }
    )
    result = DataQuality(pl.concat([frame[:7], frame[8:]])).impute("x", method="last", add_rows=True)
    assert result.data.schema == frame.schema
    assert result.data.rows()[6:8] == [frame.row(6), (HOURS[7], "a", None, None)]
    assert result.apply(frame[-1:].with_columns(x=None)).data["x"].to_list() == ["a"]


@pytest.mark.parametrize("spelling", ["%Y/%m/%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S"])
def test_added_stamps_are_spelled_like_the_others(spelling):
    frame = pd.DataFrame({"at": HOURS.strftime(spelling), "x": np.arange(40.0)})
    result = DataQuality(frame.drop(7), time="at").impute(method="linear", add_rows=True)
    assert result.data["at"].tolist() == frame["at"].tolist()


def test_a_category_that_the_batch_cannot_hold_is_reported():
    result = pd.DataFrame({"x": pd.Categorical(["a", None, "a"])}).dq.impute(method="last")
    later = result.apply(pd.DataFrame({"x": pd.Categorical([None, "z"])}))
    assert later.quality.loc["x", "missing"] == 1
    assert "stays missing in 1 row, as its dtype lacks the estimated category" in later.notes[-1]


def test_a_conditional_range_holds_in_added_rows():
    frame = pd.DataFrame({"at": HOURS, "site": "a", "x": 50.0}).drop(7)
    dq = DataQuality(frame, by="site")
    dq.accept([rules.between("x", 0, 10, where="site == 'a'")])
    assert dq.impute("x", method="linear", add_rows=True).data["x"].iloc[7] == 10


@pytest.mark.parametrize(
    ("values", "low", "filled"),
    [
        ([2e-9, None, -4e-9], 0, pytest.approx(3e-15, rel=0.01, abs=0)),
        (pd.array([1, None, 3], "Int64"), 10**9, 10**9 + 1),
        ([Decimal("0.10"), None, Decimal("0.30")], 1, Decimal("1.01")),
        (pd.to_timedelta([1, None, 3], "s").as_unit("s"), pd.Timedelta("5s"), pd.Timedelta("6s")),
    ],
)
def test_an_open_range_moves_an_estimate_just_inside(values, low, filled):
    dq = DataQuality(pd.DataFrame({"x": values}))
    dq.accept([rules.between("x", low, inclusive="neither")])
    assert dq.impute(method="linear").data["x"][1] == filled


def test_a_negative_estimate_among_amounts_is_pointed_out():
    result = pd.DataFrame({"x": [9, 4, 0, None, 0, 4, 9]}).dq.impute(method="spline")
    assert result.data["x"][3] < 0
    assert "1 estimate below 0" in result.quality.loc["x", "note"]


def test_a_functions_answer_is_matched_by_its_labels():
    frame = pd.DataFrame({"at": HOURS[:5], "x": [1, None, 3, 4, 9]})
    assert frame.dq.impute(method=lambda x: x.interpolate()[::-1]).data["x"][1] == 2


def test_a_function_sees_the_new_categories_of_a_batch():
    result = pd.DataFrame({"x": [None, "a", "b"]}).dq.impute(method=lambda x: x.ffill().fillna("unknown"))
    assert result.data["x"].tolist() == ["unknown", "a", "b"]
    assert result.apply(pd.DataFrame({"x": ["y", None, "z", None]})).data["x"].tolist() == list("yyzz")


@pytest.mark.parametrize(
    ("imputer", "filled"),
    [
        (SimpleImputer(strategy="constant", fill_value="unknown"), "unknown"),
        (SimpleImputer(strategy="most_frequent"), "c"),
        (SimpleImputer(strategy="median"), "nothing"),
        (KNNImputer(), "nothing"),
    ],
)
def test_sklearn_imputers_get_categories_not_codes(imputer, filled):
    frame = pd.DataFrame({"x": ["a", None, "b", "c", "c", "d"]})
    assert frame.dq.impute(method=imputer).data["x"].fillna("nothing")[1] == filled
