"""The design's promises, as properties. They run over every registered metric."""

import functools
import gc
import pickle
import weakref

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import assert_same_metrics, assert_same_value, reloaded
from hypothesis import given
from hypothesis import strategies as st

import dqlab
from dqlab import DataQuality

EPOCH = pd.Timestamp("2024-03-29", tz="Europe/Berlin")
TEXT = st.sampled_from(["a", "A", "a ", "", "N/A", "7", "é", "2024-02-30", "yes"]) | st.text(
    "ab1-", max_size=70
)
COLUMNS = {
    "float64": st.integers(-8000, 8000).map(lambda n: n / 8) | st.sampled_from([np.inf, -np.inf, -0.0, 0.1]),
    "Int64": st.integers(-5, 5) | st.integers(-(10**6), 10**6),
    "UInt64": st.integers(2**63 - 3, 2**63 + 3),
    "boolean": st.booleans(),
    "string": TEXT,
    "category": st.sampled_from(["x", "y", "z"]),
    "datetime64[ns, Europe/Berlin]": st.integers(0, 200).map(lambda hours: EPOCH + pd.Timedelta(hours=hours)),
    "timedelta64[ns]": st.integers(-100, 100).map(lambda seconds: pd.Timedelta(seconds=seconds)),
    "object": TEXT | st.integers(0, 3) | st.booleans() | st.lists(st.integers(0, 1), max_size=2),
}


@st.composite
def frames(draw, dtypes=tuple(COLUMNS)):
    rows = draw(st.integers(0, 24))
    chosen = draw(st.lists(st.sampled_from(dtypes), min_size=1, max_size=3))
    cells = [
        draw(st.lists(st.none() | COLUMNS[d] | COLUMNS[d], min_size=rows, max_size=rows)) for d in chosen
    ]
    return pd.DataFrame(
        {
            f"c{at}": pd.Series(values, dtype=dtype)
            for at, (values, dtype) in enumerate(zip(cells, chosen, strict=True))
        }
    )


def split(frame, data):
    owners = np.array(data.draw(st.lists(st.integers(0, 3), min_size=len(frame), max_size=len(frame))))
    return (
        [frame[owners == owner] for owner in data.draw(st.permutations(range(4)))] if len(frame) else [frame]
    )


@given(frames(), st.data())
def test_any_split_merged_in_any_order_equals_one_pass(frame, data):
    options = {"time": None, "summaries": ["columns", "pairs", "duplicates"]}
    parts = [DataQuality(part, **options) for part in split(frame, data)]
    parts = [reloaded(part) if data.draw(st.booleans()) else part for part in parts]
    merged, whole = functools.reduce(DataQuality.merge, parts), DataQuality(frame, time=None)
    assert_same_metrics(merged, whole)
    assert merged.metric("duplicate_rows") == whole.metric("duplicate_rows")
    pd.testing.assert_frame_equal(merged.findings().to_frame(), whole.findings(cells=False).to_frame())


@given(frames(), st.data())
def test_any_split_appended_equals_one_pass(frame, data):
    first, *rest = split(frame, data)
    dq = DataQuality(first, keep_rows=data.draw(st.sampled_from([0, 5, 1000])))
    for part in rest:
        dq.append(part)
        if data.draw(st.booleans()):
            dq.profile()
    assert_same_metrics(dq, DataQuality(frame))


@pytest.mark.parametrize("seed", range(2))
def test_any_split_of_sketched_values_in_windows_stays_within_the_stated_errors(seed):
    random, rows = np.random.default_rng(seed), 440_000
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 20 * 86_400, rows), unit="s")
    frame, owners = pd.DataFrame({"at": at, "x": random.lognormal(size=rows)}), random.integers(0, 4, rows)
    parts = [reloaded(DataQuality(frame[owners == owner], window="1D")) for owner in random.permutation(4)]
    merged = functools.reduce(DataQuality.merge, parts)
    by_day = frame.groupby(frame["at"].dt.floor("D"))["x"]
    for metric in ("mean", "min", "max"):
        assert merged.series(metric, "x").tolist() == pytest.approx(by_day.agg(metric).tolist())
    for metric, truth in (("distinct", frame["x"].nunique()), ("median", frame["x"].median())):
        found = merged.measure(metric, "x")
        assert found.error > 0
        assert abs(found.value - truth) <= found.error


ROWS = st.tuples(st.integers(0, 3), st.sampled_from("ab"), st.integers(0, 9), st.integers(0, 9))


@given(st.lists(st.tuples(st.lists(ROWS, min_size=1, max_size=3), st.booleans(), st.booleans()), min_size=1))
def test_windows_and_groups_stay_aligned_when_columns_come_late(steps):
    dq, batches = DataQuality(window="1D", by="g", keep_rows=2), []
    for rows, has_y, is_saved in steps:
        batch = pd.DataFrame(rows, columns=["t", "g", "x", "y"]).drop(columns=[] if has_y else "y")
        batches.append(batch.assign(t=pd.Timestamp("2024-01-01") + pd.to_timedelta(batch.t, unit="D")))
        dq = reloaded(dq.append(batches[-1])) if is_saved else dq.append(batches[-1])
    whole = DataQuality(pd.concat(batches), window="1D", by="g")
    for call in [("rows",), *([("sum", "y"), ("covariance", "y", "x")] if len(whole.columns) == 4 else [])]:
        for scope in ({}, *({"group": group} for group in whole.groups)):
            pd.testing.assert_series_equal(*(d.series(*call, **scope).astype(float) for d in (dq, whole)))
            assert_same_value(dq.metric(*call, **scope), whole.metric(*call, **scope))


@given(st.integers(0, 89), st.sampled_from([1e3, 1e6, -1e6]), st.integers(0, 5))
def test_a_baseline_never_contains_the_point_that_it_judges(day, value, seed):
    values = np.random.default_rng(seed).normal(20, 1, 90) + np.arange(90) % 7
    frame = pd.DataFrame({"x": values}, pd.date_range("2024-01-01", periods=90))
    before = frame.dq.baseline("mean", "x").iloc[day]
    frame.iloc[day] = value
    after = frame.dq.baseline("mean", "x").iloc[day]
    band = ["expected", "low", "high"]
    assert after[band].tolist() == pytest.approx(before[band].tolist(), abs=1e-9)
    assert not after["low"] <= value <= after["high"]


@given(frames(), frames())
def test_sync_equals_a_fresh_start(old, new):
    dq = DataQuality(old)
    dq.to_bytes()
    assert_same_metrics(dq.sync(new), DataQuality(new))


@given(frames(("float64", "Int64", "boolean", "string", "category", "datetime64[ns, Europe/Berlin]")))
def test_the_container_does_not_matter(frame):
    table = pa.Table.from_pandas(frame, preserve_index=False)
    for other in (table, table.to_reader(max_chunksize=5), pl.from_arrow(table)):
        assert_same_metrics(DataQuality(other), DataQuality(frame))
    assert_same_metrics(DataQuality(table.to_pandas(types_mapper=pd.ArrowDtype)), DataQuality(frame))


@given(frames(("float64", "Int64", "boolean", "string", "timedelta64[ns]")))
def test_labels_index_and_storage_do_not_matter(frame):
    expected = DataQuality(frame).profile().to_frame()
    other = frame.astype(object).set_axis([7] * frame.shape[1], axis=1).set_axis(["i"] * len(frame))
    assert_same_value(DataQuality(other).profile().to_frame(), expected)


@pytest.mark.filterwarnings("ignore:Setting an item")
@given(frames())
def test_the_callers_frame_is_never_changed(frame):
    @dqlab.define_metric
    def vandal(table):
        table.iloc[:1, 0] = table.iloc[-1:, 0].to_numpy()
        table.attrs["vandal"] = True

    frame.attrs["source"] = "test"
    before = pickle.dumps(frame)
    frame.dq.findings(), frame.dq.pairs(), frame.dq.to_bytes(), frame.dq.measure(vandal)
    frame.dq.append(frame)
    pd.testing.assert_frame_equal(frame, pickle.loads(before))
    assert frame.attrs == {"source": "test"}


EDITS = {
    "loc": "df.loc[1, 'x'] = 50.0",
    "iloc": "df.iloc[0, 0] = np.nan",
    "at": "df.at[2, 'n'] = 9",
    "text": "df.loc[0, 's'] = 'other'",
    "nullable": "df.loc[0, 'm'] = None",
    "category": "df.loc[0, 'c'] = 'q'",
    "timestamp": "df.loc[0, 't'] = pd.Timestamp('2030-01-01')",
    "new column": "df['y'] = df.x * 2",
    "replaced column": "df['x'] = df.x + 1",
    "in place sum": "df['n'] += 1",
    "deleted column": "del df['x']",
    "deleted time": "del df['t']",
    "new row": "df.loc[3] = df.loc[0]",
    "dropna": "df.dropna(inplace=True)",
    "fillna": "df.fillna({'x': 0}, inplace=True)",
    "mask": "df.loc[df.n > 1, 'n'] = 0",
    "rename": "df.rename(columns={'x': 'z'}, inplace=True)",
    "columns": "df.columns = list('uvwxyz')",
    "update": "df.update(pd.DataFrame({'x': [8.0]}))",
    "replace": "df.replace({'n': {1: 7}}, inplace=True)",
    "set_index": "df.set_index('t', inplace=True)",
}


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_the_accessor_follows_an_edit(edit):
    df = pd.DataFrame({"x": [1.0, 2.0, None], "n": [1, 2, 3], "s": ["a", "b", "b"]})
    df["m"], df["c"] = pd.array([1, 2, 3], dtype="Int64"), pd.Categorical(["p", "q", "q"])
    df["t"] = pd.date_range("2024-01-01", periods=3)
    dq = df.dq.configure(max_pairs=77)
    dq.to_bytes()
    exec(edit, {"df": df, "np": np, "pd": pd})
    assert df.dq is dq
    assert dq.options.max_pairs == 77
    assert_same_metrics(dq, DataQuality(df.copy()))
    df.iloc[0, 1] = df.iloc[1, 1]
    assert_same_metrics(dq, DataQuality(df.copy()))


def test_a_write_into_a_buffer_is_seen_after_sync():
    values = np.arange(4.0)
    df = pd.DataFrame({"x": values}, copy=False)
    assert df.dq.metric("max", "x") == 3
    values[0] = 10
    assert df.dq.sync(df).metric("max", "x") == 10
    df.loc[0, "x"] = 20
    assert df.dq.metric("max", "x") == 20


def test_the_state_is_freed_with_its_frame_and_not_inherited():
    df = pd.DataFrame({"x": [1, 2]})
    df.dq.append(df)
    assert [other.dq.metric("rows") for other in (df.copy(), pickle.loads(pickle.dumps(df)), df)] == [2, 2, 4]
    state = weakref.ref(df.dq)
    del df
    gc.collect()
    assert state() is None


class Unprintable:
    def __str__(self):
        raise RuntimeError("no text")


def test_an_awkward_column_or_a_failing_function_never_stops_a_report():
    dq = DataQuality(pd.DataFrame({"good": [1, 3], "bad": [Unprintable(), 1]}))
    profile = dq.profile(metrics=["mean", lambda values: 1 / 0])
    assert profile.measure("mean", "good").value == 2
    assert profile.measure("mean", "bad").status == "error"
    assert "ZeroDivisionError" in profile.measure("<lambda>", "good").reason
    assert "no text" in repr(profile)
    assert list(reloaded(dq).findings().to_frame()["kind"]) == ["unreadable"]


class InterruptedStream:
    def __arrow_c_stream__(self, requested_schema=None):
        raise KeyboardInterrupt


BAD_CALLS = {
    "not a table": lambda dq: dq.append([1, 2], batch_id="next"),
    "clashing kind": lambda dq: dq.append(pd.DataFrame({"new": [1], "x": ["text"]}), batch_id="next"),
    "interrupt": lambda dq: dq.append(InterruptedStream(), batch_id="next"),
    "sync": lambda dq: dq.sync("file.csv"),
    "configure": lambda dq: dq.configure(max_pairs=1, by="nothing"),
    "merge": lambda dq: dq.merge(DataQuality(pd.DataFrame({"x": ["text"]}))),
}


@pytest.mark.parametrize("call", BAD_CALLS.values(), ids=BAD_CALLS)
def test_a_failed_call_leaves_the_state_as_it_was(call):
    dq = DataQuality(pd.DataFrame({"x": [1, 2]})).append(pd.DataFrame({"x": [3]}))
    before = dq.to_bytes()
    with pytest.raises((dqlab.Error, KeyboardInterrupt)):
        call(dq)
    assert dq.to_bytes() == before
    assert dq.append(pd.DataFrame({"x": [4]}), batch_id="next").metric("sum", "x") == 10


def test_users_text_stays_text():
    attack = "<img src=x onerror=alert(1)>\x1b[2J"
    dq = DataQuality(pd.DataFrame({attack: [attack, attack], "b": [1, None]}))
    for result in (dq.profile(), dq.findings(), dq.pairs()):
        assert "<img" not in result._repr_html_()
        assert "&lt;img" in result._repr_html_()
        assert "\x1b" not in repr(result)
