"""append, sync, merge, keeping rows, and users' metrics."""

import copy
import pickle
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import appended, assert_same_value, reloaded

import dqlab
from dqlab import DataQuality
from dqlab.summaries import column


def frame_of(*values):
    return pd.DataFrame({"x": list(values)})


@pytest.fixture
def total():
    """A mergeable metric that notes how many rows it is shown."""

    @dqlab.define_metric(merge=lambda a, b: a + b)
    def total(values):
        total.seen += len(values)
        return values.sum()

    total.seen = 0
    return total


def test_many_metrics_share_one_scan(weather, monkeypatch):
    scanned, count_part = [], column.count_part
    monkeypatch.setattr(
        column, "count_part", lambda part, **how: scanned.append(len(part.data)) or count_part(part, **how)
    )
    dq = DataQuality(weather)
    assert not scanned
    dq.profile(), dq.findings(), dq.metric("quantile", "temp", q=0.1), dq.metric("histogram", "temp")
    assert sum(scanned) == weather.size
    dq.append(weather[:100]).profile()
    assert sum(scanned) <= weather.size + weather[:100].size


def test_append_copies_its_batch_and_ignores_a_known_id():
    values = np.array([1.0, 2.0])
    dq = DataQuality().append(pd.DataFrame({"x": values}, copy=False), batch_id=("day", 1))
    dq.append(pa.table({"x": values}), batch_id=0)
    values[:] = 100
    for state in (dq, reloaded(dq), dq.merge(DataQuality())):
        state.append(frame_of(2, 1), batch_id=("day", 1)).append(frame_of(1, 2), batch_id=0)
        with pytest.raises(dqlab.Error, match="used before, for other rows"):
            state.append(frame_of(5), batch_id=0)
        assert state.metric("sum", "x") == 6


def test_a_snapshot_does_not_follow_and_sync_stops_following():
    frame = frame_of(1, 2)
    snapshot, followed = DataQuality(frame), frame.dq.append(frame_of(10))
    frame.loc[0, "x"] = 5
    assert (snapshot.metric("sum", "x"), followed.metric("sum", "x")) == (3, 17)
    followed.sync(frame_of(7))
    frame.loc[0, "x"] = 6
    assert frame.dq.metric("sum", "x") == 7


def test_an_edit_keeps_appended_rows_that_were_let_go():
    frame = frame_of(1, 2)
    frame.dq.configure(keep_rows=0).append(frame_of(10))
    frame["y"] = [3, 4]
    frame.loc[0, "x"] = 5
    assert frame.dq.profile(metrics=["sum", "missing_count"]).to_frame().iloc[:, :2].to_numpy().tolist() == [
        [17, 0],
        [7, 1],
    ]


CHANGES = {
    "nothing": (lambda f: f, 0),
    "another column": (lambda f: f.assign(hour=0), 0),
    "an update": (lambda f: f.assign(distance=f.distance.mask(f.index == 200_000, 1)), 1),
    "two deletes": (lambda f: f.drop([30_000, 30_001, 250_000]), 2),
    "the head deleted": (lambda f: f[1000:], 1),
    "rows added": (lambda f: pd.concat([f[:100_000], f[:5], f[100_000:], f[:10]]), 2),
}


@pytest.mark.parametrize(("change", "blocks"), CHANGES.values(), ids=CHANGES)
def test_sync_rescans_only_the_blocks_that_changed(all_flights, total, change, blocks):
    frame = all_flights[["time_hour", "hour", "distance"]]
    dq, new = DataQuality(frame), change(frame.copy())
    dq.metric(total, "distance"), dq.missing_map(), dq.profile()
    total.seen = 0
    assert dq.sync(new).metric(total, "distance") == new.distance.sum()
    assert total.seen <= blocks * (len(frame) / 16 + 20)
    fresh = DataQuality(new)
    pd.testing.assert_frame_equal(dq.profile().to_frame(), fresh.profile().to_frame())
    pd.testing.assert_frame_equal(dq.missing_map(), fresh.missing_map())
    for start, end in (("2013-01-01", "2013-01-03"), ("2013-05-01", "2013-11-01")):
        inside = new[(new.time_hour >= start) & (new.time_hour < end)]
        assert reloaded(dq).metric("sum", "distance", start=start, end=end) == inside.distance.sum()


def test_a_sync_of_the_same_rows_leaves_the_saved_state_as_a_first_scan_would(flights):
    frame = flights[["time_hour", "hour", "distance"]]
    scanned, unread = DataQuality(frame), DataQuality(frame)
    scanned.missing_map()
    saved = [dq.sync(frame.copy()).to_bytes(values=False) for dq in (scanned, unread)]
    assert saved[0] == saved[1]


def test_past_keep_rows_an_answer_is_whole_or_refused(total):
    dq = DataQuality(keep_rows=4).append(frame_of(1, 1, 2))
    assert (dq.metric("duplicate_rows"), dq.metric(total, "x")) == (1, 4)
    dq.append(frame_of(2, 3)).append(frame_of(4, 4))
    assert (dq.metric("distinct", "x"), dq.metric(total, "x"), total.seen) == (4, 17, 7)
    for metric in (["duplicate_rows"], [lambda values: values.max(), "x"]):
        with pytest.raises(dqlab.RowsUnavailable, match="3 of 7 were let go"):
            dq.metric(*metric)
    assert "Duplicate rows were not checked" in repr(dq.findings())
    assert dq.sync(frame_of(1, 1)).metric("duplicate_rows") == 1


def test_key_sets_are_opt_in(flights):
    doubled = pd.concat([flights[:900], flights[:50]])
    key = ["carrier", "flight", "time_hour"]
    dq = reloaded(appended(doubled, 200, keep_rows=0, key=key, summaries=["columns", "duplicates"]))
    assert dq.metric("duplicate_rows") == dq.metric("duplicate_rows", *key) == 50
    with pytest.raises(dqlab.RowsUnavailable):
        dq.metric("correlation", "hour", "day")


def test_merge_leaves_both_sides_alone_and_does_not_deduplicate():
    left, right = DataQuality(frame_of(1, 2), max_pairs=3), DataQuality(frame_of(2))
    merged = left.merge(right).append(frame_of(5))
    assert [dq.metric("rows") for dq in (left, right, merged, left.merge(left))] == [2, 1, 4, 4]
    assert (merged.options.max_pairs, left.metric("duplicate_rows")) == (3, 0)


def test_copies_are_independent():
    dq = DataQuality(frame_of(1, 2))
    for other in (copy.copy(dq), copy.deepcopy(dq), pickle.loads(pickle.dumps(dq))):
        assert (other.append(frame_of(3)).metric("sum", "x"), dq.metric("sum", "x")) == (6, 3)


def test_appends_and_reads_on_several_threads():
    dq = DataQuality(frame_of(0), keep_rows=30)

    def work(number):
        row = dq.append(frame_of(1, 1)).profile().to_frame().loc["x"]
        return row["sum"] == row["rows"] - 1

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(120)))
    assert dq.metric("sum", "x") == 240


def test_subscribers_hear_of_changes_and_cannot_fail_them():
    dq, heard = DataQuality(), []
    dq.subscribe(lambda: 1 / 0)
    stop = dq.subscribe(lambda: heard.append(dq.metric("rows")))
    dq.append(frame_of(1), batch_id=1).append(frame_of(1), batch_id=1).sync(frame_of(1, 2))
    stop()
    dq.append(frame_of(3))
    assert (heard, dq.revision) == ([1, 2], 3)


def test_a_users_metric_of_a_column_a_pair_or_the_frame(weather):
    @dqlab.define_metric
    def spread(values, scale=1):
        return scale * (values.max() - values.min())

    dq = DataQuality(weather[:500], by="origin").append(weather[500:])
    assert dq.metric(spread, "temp") == dq.metric("spread", "temp") == spread(weather.temp)
    assert dq.metric(spread, "temp", scale=2, group="JFK") == 2 * spread(
        weather.temp[weather.origin == "JFK"]
    )
    assert dq.metric(lambda a, b: (a - b).max(), "temp", "dewp") == (weather.temp - weather.dewp).max()
    pd.testing.assert_frame_equal(dq.metric(lambda frame: frame), weather)
    with pytest.raises(dqlab.Error, match="spread failed: TypeError"):
        dq.metric(spread, "origin")
    assert dq.measure(spread, "origin").status == "error"


def test_a_mergeable_metric_survives_saving_and_merging(weather):
    def add(a, b):
        a.update(b)  # In place, which must not reach the stored state.
        return a

    @dqlab.define_metric(merge=add, finish=lambda counts: counts["JFK"])
    def at_jfk(values):
        return Counter(values)

    left, right = DataQuality(weather[:9000], window="1D"), DataQuality(weather[9000:], window="1D")
    left.metric(at_jfk, "origin")
    dq = reloaded(reloaded(left).merge(right)).configure(keep_rows=0).append(weather)
    for _ in range(2):
        assert_same_value(reloaded(dq).metric("at_jfk", "origin"), 2 * (weather.origin == "JFK").sum())


def test_a_mergeable_metric_is_known_by_its_name_and_options():
    @dqlab.define_metric(merge=lambda a, b: a + b)
    def among(values, allowed):
        return int(values.isin(allowed).sum())

    many, fewer = np.arange(2000), np.where(np.arange(2000) == 1000, -1, np.arange(2000))
    dq = DataQuality(frame_of(5, 1000), keep_rows=0)
    assert [dq.metric(among, "x", allowed=allowed) for allowed in (many, fewer)] == [2, 1]
    dq = reloaded(reloaded(dq).append(frame_of(1000)))
    assert [dq.metric(among, "x", allowed=allowed) for allowed in (many, fewer)] == [3, 1]
    with pytest.raises(dqlab.Error, match="Give name="):
        dqlab.define_metric(lambda values: 1, merge=max)


def test_a_users_function_sees_every_column_of_a_batch_that_lacks_some():
    @dqlab.define_metric(merge=lambda a, b: a + b)
    def letters(frame):
        return int(frame["s"].str.len().sum())

    dq = DataQuality(pd.DataFrame({"s": ["ab"], "x": [1]}))
    for batch in (frame_of(2), pd.DataFrame({"s": [np.nan]})):
        assert dq.append(batch).metric(letters) == 2


def test_a_time_column_is_found_once_there_is_one():
    frame = pd.DataFrame({"t": ["2024-01-01", "2024-01-09"]})
    assert frame.dq.options.time is None
    frame["t"] = pd.to_datetime(frame.t)
    assert (frame.dq.options.time, frame.dq.options.window) == ("t", "1D")
    with pytest.raises(AttributeError):
        frame.dq.keep_rows = 5


def test_a_redefined_metric_is_computed_again():
    dq = DataQuality(frame_of(1, 2))
    for factor in (1, 10):
        dqlab.define_metric(
            lambda values, k=factor: k * values.sum(), name="scaled", merge=lambda a, b: a + b
        )
        assert dq.metric("scaled", "x") == reloaded(dq).metric("scaled", "x") == 3 * factor
    with pytest.raises(dqlab.Error, match="built-in"):
        dqlab.define_metric(len, name="mean")


def test_importing_and_profiling_load_no_heavy_library():
    program = (
        "import sys, dqlab, pandas; pandas.DataFrame({'x': [1]}).dq.findings();"
        "print({'panel', 'altair', 'bokeh', 'ipywidgets', 'scipy', 'sklearn', 'click'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_a_profile_imports_no_repairs_imputers_or_suggestions():
    script = "import sys, pandas, dqlab; pandas.DataFrame({'a': [1]}).dq.profile(); print(*sys.modules)"
    found = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    modules = set(found.stdout.split())
    assert "dqlab.metrics" in modules
    assert not modules & {"dqlab.repair", "dqlab.imputation", "dqlab.browsing", "dqlab.validation.suggesting"}
