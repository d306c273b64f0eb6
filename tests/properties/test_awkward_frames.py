"""Frames that have crashed or misled other tools. Each is tried whole, split, merged and reloaded."""

import datetime as dt
import json
import math
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import appended, assert_same_metrics, assert_same_value, kinds_found, reloaded

import dqlab
from dqlab import DataQuality

BIG = 2**62
COLUMNS = {
    "no values": ([None, None, None], {"kind": "empty", "missing_rate": 1, "mean": math.nan, "distinct": 0}),
    "infinities": (
        [2, np.inf, -np.inf, np.nan, 4],
        {"missing_count": 1, "infinite": 2, "mean": 3, "distinct": 4},
    ),
    "only infinities": ([np.inf, np.inf], {"kind": "number", "mean": math.nan, "zeros": 0, "mode": np.inf}),
    "decimals": ([Decimal("1.10"), Decimal("2.20"), Decimal("3.30")], {"kind": "number", "mean": 2.2}),
    "lists": ([["a", "b"], [], None, ["a", "b"]], {"kind": "nested", "missing_count": 1, "distinct": 2}),
    "dicts": ([{"a": 1, "b": 2}, {"b": 2.0, "a": 1}, {}], {"kind": "nested", "distinct": 2}),
    "mixed": (["K7", 7, "7", "K7", None], {"kind": "mixed", "missing_count": 1, "distinct": 3, "mode": "K7"}),
    "one and one": (pd.Series([1, 1.0, Decimal(1)], dtype=object), {"kind": "number", "distinct": 1}),
    "missing markers": (pd.Series([None, np.nan, pd.NaT, pd.NA, "x"]), {"kind": "text", "missing_count": 4}),
    "nullable": (pd.array([4, None, 10, None], dtype="Int64"), {"missing_count": 2, "mean": 7}),
    "category": (
        pd.Categorical([1, 1, 2, None], categories=[1, 2, 3]),
        {"kind": "category", "distinct": 2, "mean": math.nan},
    ),
    "big": (
        [BIG + 1, BIG + 2, BIG + 3],
        {"distinct": 3, "min": BIG + 1, "max": BIG + 3, "median": BIG + 2, "std": 1},
    ),
    "past int64": (pd.Series([10**30, 10**30 + 1, 5], dtype=object), {"distinct": 3, "max": 10**30 + 1}),
    "int64's ends": ([-(2**63), 2**63 - 1], {"min": -(2**63), "max": 2**63 - 1, "sum": -1}),
    "huge floats": ([1e308, 1.5e308, 1.7e308], {"max": 1.7e308, "median": 1.5e308}),
    "signed zero": ([0.0, -0.0], {"distinct": 1, "zeros": 2, "negatives": 0}),
    "one row": ([5], {"rows": 1, "mean": 5, "std": math.nan, "skewness": math.nan}),
    "booleans": ([True, False, True, None], {"kind": "boolean", "mean": 2 / 3, "mode": True}),
    "dates": ([dt.date(1, 1, 1), dt.date(9999, 12, 31)], {"kind": "timestamp", "distinct": 2}),
    "periods": (pd.period_range("2024-01", periods=3, freq="M"), {"min": pd.Timestamp("2024-01-01")}),
    "intervals": (pd.cut([1, 2, 9], 2), {"kind": "category", "distinct": 2}),
    "sparse": (pd.arrays.SparseArray([0, 0, 3]), {"zeros": 2, "mean": 1}),
    "half floats": (np.array([1, 2], dtype=np.float16), {"mean": 1.5}),
    "bytes": ([b"\xff", b"a", b"a"], {"distinct": 2}),
    "complex": ([1j, 1j, 2], {"distinct": 2, "mean": math.nan}),
    "surrogate": (pd.Series(["\ud800", "a"], dtype=object), {"kind": "text", "distinct": 2}),
    "nul": (["a", "a\0", "a\0\0", ""], {"distinct": 4, "missing_count": 0}),
}
FRAMES = {
    "repeated label": pd.DataFrame([[10, None, 7], [20, 0.5, 8]], columns=["qty", "qty", "day"]),
    "1 and '1'": pd.DataFrame({0: [1.0, 2.0], 1: [5.0, None], "1": ["p", "q"]}),
    "tuples": pd.DataFrame({"shop": list("aab"), "n": [1, 2, 3]}).groupby("shop").agg(["min", "max"]),
    "odd labels": pd.DataFrame(
        np.arange(16).reshape(2, 8),
        columns=["Unit Price", "a.b", "c[0]", "it's", "<b>x</b>", "ID", "id", "count"],
    ),
    "other labels": pd.DataFrame(
        [[1, 2, 3, 4, 5], [6, 7, 8, 9, 0]],
        columns=[None, np.nan, pd.Timestamp("2024-01-01", tz="UTC"), True, b"x"],
    ),
    "repeated index": pd.DataFrame({"x": [1, 2, 3]}, index=pd.MultiIndex.from_tuples([(0, 1)] * 3)),
    "no rows": pd.DataFrame({"x": pd.Series(dtype=float), "t": pd.Series(dtype="datetime64[ns]")}),
    "no columns": pd.DataFrame(index=range(3)),
    "nothing": pd.DataFrame(),
} | {name: pd.DataFrame({"x": values}) for name, (values, _) in COLUMNS.items()}


def every_way(frame):
    halves = [reloaded(DataQuality(half, time=None)) for half in (frame.iloc[:1], frame.iloc[1:])]
    yield from (frame.copy().dq, reloaded(DataQuality(frame)), halves[0].merge(halves[1]))
    yield from (DataQuality(frame).merge(DataQuality()), DataQuality().merge(DataQuality(frame)))
    if len(frame):
        yield appended(frame, 1, keep_rows=1)


@pytest.mark.parametrize("name", COLUMNS)
def test_the_right_answer(name):
    for dq in every_way(FRAMES[name]):
        row = dq.profile().to_frame().loc["x"]
        for metric, expected in COLUMNS[name][1].items():
            assert_same_value(dq.metric(metric, "x"), expected, metric)
            assert_same_value(row[metric], expected, metric)


@pytest.mark.parametrize("name", FRAMES)
def test_every_capability_copes(name):
    frame = FRAMES[name]
    for dq in every_way(frame):
        assert_same_metrics(dq, DataQuality(frame))
        assert dq.metric("rows") == len(frame)
        assert len(dq.profile().to_frame()) == dq.missing_map().shape[1] == frame.shape[1]
        assert not [note for note in dq.findings().skipped if "failed" in note]
        if name != "dates":  # Ten thousand years of days are past the limit.
            assert dq.series("rows").sum() <= len(frame)
            assert not dq.score() > 1
            assert dq.anomaly_map().shape[1] == frame.shape[1]
            assert not dq.drift(frame)["drifted"].any()
        for result in (dq.profile(), dq.findings(), dq.pairs(), reloaded(dq, values=False).profile()):
            assert repr(result)
            assert result._repr_html_()
            json.loads(result.to_frame().astype(str).reset_index(drop=True).to_json())


def test_repeated_labels_are_never_pooled():
    frame = FRAMES["repeated label"]
    dq = reloaded(DataQuality(frame))
    assert dq.profile().to_frame()["missing_count"].tolist() == [0, 1, 0]
    assert ("qty", "repeated_label") in kinds_found(frame)
    assert dq.metric("mean", dq.columns[1]) == 0.5
    with pytest.raises(dqlab.Error, match=r"2 columns are labelled 'qty'.*dq.columns\[1\]"):
        dq.metric("mean", "qty")


def test_labels_work_as_written_after_loading():
    for name in ("1 and '1'", "tuples", "odd labels"):
        frame = FRAMES[name]
        dq = reloaded(DataQuality(frame))
        pd.testing.assert_index_equal(dq.profile().to_frame().index, frame.columns)
        for label, values in frame.items():
            assert dq.metric("mode", label) == values.dropna().min()


def test_big_integers_are_shown_whole():
    frame = FRAMES["big"].assign(y=0.5)
    assert f"{BIG + 1:,}" in repr(frame.dq.profile())
    merged = DataQuality(frame).merge(DataQuality(pd.DataFrame({"x": [0.5]})))
    assert merged.profile().to_frame().loc["x", "max"] == BIG + 3
    assert merged.metric("distinct", "x") == 4


@pytest.mark.parametrize("keep_rows", [0, 100])
def test_batches_whose_dtypes_differ(keep_rows):
    dq = DataQuality(keep_rows=keep_rows)
    dq.append(pd.DataFrame({"s": [np.nan, np.nan], "n": [1, 2]}))
    dq.append(pd.DataFrame({"n": [2.0, 2.5], "s": ["a", "bb"]}))
    profile = dq.profile(metrics=["kind", "distinct", "missing_count"]).to_frame()
    assert profile.iloc[:, :3].to_numpy().tolist() == [["text", 2, 2], ["number", 3, 0]]
    assert dq.metric("max_length", "s") == 2


@pytest.mark.parametrize("keep_rows", [0, 100])
def test_a_column_that_appears_or_vanishes(keep_rows):
    batches = [pd.DataFrame({"a": [1, 2], "old": [1, 1]}), pd.DataFrame({"a": [3, 5, 4], "new": [1, 3, 2]})]
    dq = DataQuality(keep_rows=keep_rows).append(batches[0]).append(batches[1])
    assert_same_metrics(dq, DataQuality(pd.concat(batches)))
    assert dq.missing_map().to_numpy().tolist() == [[0, 0, 1], [0, 1, 0]]
    found = dq.findings().to_frame().query("kind == 'absent_column'")
    assert dict(zip(found["column"], found["rows"], strict=True)) == {"old": 3, "new": 2}


def test_the_same_text_in_any_storage():
    dtypes = [object, "str", "string[python]", pd.ArrowDtype(pa.large_string()), pd.ArrowDtype(pa.string())]
    states = [DataQuality(pd.DataFrame({"s": pd.Series(["x", "é", "x"], dtype=dtype)})) for dtype in dtypes]
    for state in states:
        assert_same_metrics(state, states[0])
        assert state.merge(states[0]).metric("top_values", "s")["count"].tolist() == [4, 2]
