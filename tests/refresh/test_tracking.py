"""Tracked metrics on real data: their values, staleness, versions and saved form."""

import copy
import functools
import gc
import pickle
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import DataQuality, rules

SAMPLE = Path(__file__).parents[1] / "samples/state-v2-tracked.dq"


def spread(values):
    return values.max() - values.min()


def shown(dq, column="value"):
    return dq.tracked().set_index("name")[column].to_dict()


def test_values_lag_honestly_and_then_agree_with_pandas(weather):
    dq = DataQuality(weather[:9000], by="origin")
    dq.track("mean", "temp", importance=2).track("quantile", "humid", q=0.9).track(spread, "temp")
    dq.track("correlation", "temp", "dewp").track("max", "temp", group="JFK").track("rows")
    dq.track(rules.not_null("pressure")).track("top_values", "origin", k=1)
    assert set(shown(dq, "status").values()) == {"pending"}
    assert len(dq.refresh().to_frame()) == 8
    before = shown(dq)["mean(temp)"]

    dq.append(weather[9000:10_000]).append(weather[10_000:])
    assert (shown(dq)["mean(temp)"], set(shown(dq, "stale_rows").values())) == (before, {len(weather) - 9000})
    assert dq.metric("mean", "temp") == pytest.approx(weather["temp"].mean())
    dq.refresh()
    found = shown(dq)
    assert found.pop("top_values(origin, k=1)")["count"][0] == weather["origin"].value_counts().max()
    assert found == pytest.approx(
        {
            "mean(temp)": weather["temp"].mean(),
            "quantile(humid, q=0.9)": weather["humid"].quantile(0.9),
            "spread(temp)": spread(weather["temp"]),
            "correlation(temp, dewp)": weather["temp"].corr(weather["dewp"]),
            'max(temp, group="JFK")': weather.query("origin == 'JFK'")["temp"].max(),
            "rows()": len(weather),
            "pressure must not be missing": weather["pressure"].isna().mean(),
        }
    )
    assert shown(dq, "status")["pressure must not be missing"] == "failed"
    assert set(shown(dq, "stale_rows").values()) == {0}
    assert dq.refresh().to_frame().empty, "nothing is stale"
    means = dq.versions().query("metric == 'mean'")
    assert means[["version", "rows"]].to_numpy().tolist() == [[1, 9000], [3, len(weather)]]
    assert means["value"].tolist() == pytest.approx([before, weather["temp"].mean()])


def test_an_edit_a_sync_and_an_expiry_make_values_stale():
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=10), "x": np.arange(10.0)})
    dq = frame.dq.track("sum", "x")
    changes = [
        (lambda: frame.loc.__setitem__((0, "x"), 5), 10, 50),
        (lambda: dq.sync(frame[:8]), 10, 33),
        (lambda: dq.expire("2024-01-04"), 3, 25),
        (lambda: dq.append(frame[:0]).configure(max_pairs=3), 0, 25),
    ]
    for change, stale, total in changes:
        dq.refresh()
        change()
        assert shown(dq, "stale_rows") == {"sum(x)": stale}
        dq.refresh()
        assert shown(dq) == {"sum(x)": total}


def test_tracking_again_sets_the_importance_and_like_names_stay_apart():
    def above(limit):
        def count(values):
            return (values > limit).sum()

        return count

    def mean(values):
        return -1

    dq = DataQuality(pd.DataFrame({"x": [1, 2, 3]}))
    dq.track("mean", "x", importance=4).track("mean", "x").track(mean, "x").track(above(1), "x").track(
        above(2), "x"
    )
    dq.track(functools.partial(np.quantile, q=0), "x").track(functools.partial(np.quantile, q=1), "x")
    dq.track("count(x) 2", importance=7).refresh()
    assert list(shown(dq).values()) == [2, -1, 2, 1, 1, 3]
    assert list(shown(dq, "importance").values()) == [4, 1, 1, 7, 1, 1]
    assert list(shown(dq.untrack("mean", "x").untrack(mean, "x").untrack("partial(x) 2"))) == [
        "count(x)",
        "count(x) 2",
        "partial(x)",
    ]


def test_a_function_that_is_defined_anew_takes_the_old_ones_place():
    dq = DataQuality(pd.DataFrame({"x": [1, 2]}))
    for factor in (1, 10):
        scope = {}
        exec(f"def scaled(values): return values.sum() * {factor}", scope)
        dqlab.define_metric(lambda values, factor=factor: factor, name="named")
        dq.track(scope["scaled"], "x").track("named", "x").refresh()
        assert shown(dq) == {"scaled(x)": 3 * factor, "named(x)": factor}


def test_columns_may_come_later_or_go():
    dq = DataQuality().track("mean", "x").track("mean", "y").track(rules.not_null("y"))
    assert dq.refresh().to_frame().empty
    dq.append(pd.DataFrame({"x": [1, 3]})).refresh()
    assert list(shown(dq, "status").values()) == ["exact", "not evaluated", "failed"]
    dq.sync(pd.DataFrame({"x": ["a"], "y": [4]})).refresh()
    assert list(shown(dq, "status").values()) == ["not evaluated", "exact", "passed"]


def test_tracked_summaries_outlive_the_rows(weather):
    total = dqlab.define_metric(lambda values: values.sum(), name="total", merge=lambda a, b: a + b)
    dq = DataQuality(keep_rows=100, summaries=[])
    dq.track("correlation", "temp", "humid").track("duplicate_rows", "time_hour").track(total, "precip")
    dq.track(spread, "temp").track("correlation", "temp", "origin")
    for start in range(0, 9000, 3000):
        dq.append(weather[start : start + 3000])
    dq = dqlab.load(dq.to_bytes()).track(spread, "temp").append(weather[9000:])
    dq.refresh()
    expected = [
        weather["temp"].corr(weather["humid"]),
        weather["time_hour"].duplicated().sum(),
        weather["precip"].sum(),
    ]
    assert list(shown(dq).values())[:3] == pytest.approx(expected)
    assert "needs the rows" in shown(dq, "reason")["spread(temp)"]


def sample_state():
    """What samples/state-v2-tracked.dq was saved from. It may never change."""
    frame = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=6), "g": list("ababab"), 7: range(6)})
    dq = DataQuality(frame[:4], by="g").track("quantile", 7, q=0.5, importance=2).track("max", "at")
    dq.track("sum", 7, group="a").track(spread, 7).track(rules.between(7, 0, 4)).track("top_values", "g", k=1)
    dq.refresh()
    dq.append(frame[4:]).refresh()
    dq.budget, dq.policy = 0.25, "rank"
    return dq.append(frame[5:])


@pytest.mark.parametrize(
    "reopened",
    [
        lambda: dqlab.load(SAMPLE),
        lambda: pickle.loads(pickle.dumps(sample_state())),
        lambda: copy.copy(sample_state()),
        lambda: sample_state().merge(DataQuality()),
    ],
)
def test_tracking_is_saved_and_copied_whole(reopened):
    dq, original = reopened(), sample_state()
    assert (dq.budget, dq.policy) == (0.25, "rank")
    kept = ["name", "column", "status", "stale_rows", "refreshes", "importance"]
    assert dq.tracked()[kept].equals(original.tracked()[kept])
    assert list(shown(dq).values())[:5] == [2.5, pd.Timestamp("2024-01-06"), 6, 5, pytest.approx(1 / 6)]
    assert shown(dq)["top_values(g, k=1)"]["count"].tolist() == [3]
    assert dq.versions().query("metric == 'sum'")[["version", "value"]].to_numpy().tolist() == [
        [1, 2],
        [2, 6],
    ]
    dq.refresh()
    assert dq.versions().query("metric == 'quantile'")[["version", "value"]].iloc[-1].tolist() == [3, 3]


def test_a_copy_goes_its_own_way_and_values_can_be_left_out():
    dq = sample_state()
    copy.copy(dq).untrack("max", "at").refresh()
    assert list(shown(dq, "refreshes").values()) == [2] * 6
    with pytest.warns(UserWarning, match="not saved, as they may name values"):
        assert dqlab.load(dq.to_bytes(values=False)).versions().empty
    with pytest.warns(UserWarning, match="<lambda>.* is left out"):
        assert len(dqlab.load(dq.track(lambda values: 1, 7).to_bytes()).tracked()) == 6


def test_what_is_kept_of_versions_and_refreshes_is_bounded(monkeypatch):
    monkeypatch.setattr("dqlab.refresh.entry._MOST_SCALARS", 10)
    dq, row = DataQuality().track("rows"), pd.DataFrame({"x": [1]})
    for _ in range(310):
        dq.append(row).refresh()
    versions = dq.versions()
    assert len(versions) <= 10
    assert versions["value"].tolist() == versions["version"].tolist()
    assert versions["version"].iloc[[0, -2, -1]].tolist() == [1, 309, 310]
    assert dq.refreshes()["refresh"].tolist() == list(range(11, 311))


def test_a_failure_does_not_keep_the_frame_alive():
    frame = pd.DataFrame({"x": [1]})
    frame.dq.track(lambda values: 1 / 0, "x").refresh()
    alive = weakref.ref(frame.dq._state.store)
    dq = frame.dq.sync(pd.DataFrame({"x": [2]}))
    gc.collect()
    assert (alive(), shown(dq, "status")) == (None, {"<lambda>(x)": "error"})


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda dq: setattr(dq, "budget", -1), "0 or more"),
        (lambda dq: setattr(dq, "budget", np.nan), "seconds"),
        (lambda dq: setattr(dq, "budget", "50ms"), "number of seconds"),
        (lambda dq: setattr(dq, "policy", "rnak"), "Did you mean 'rank'"),
        (lambda dq: setattr(dq, "rating", 3), "function of overhead"),
        (lambda dq: dq.track("mean", "x", importance=-1), "importance must be a number from 0"),
        (lambda dq: dq.track("maen", "x"), "Did you mean 'mean'"),
        (lambda dq: dq.track("mean", "y"), "no column 'y'"),
        (lambda dq: dq.track("mean", ["x"]), "one label"),
        (lambda dq: dq.track("quantile", "x"), "needs q="),
        (lambda dq: dq.track("mean", "x", group="a"), "needs groups"),
        (lambda dq: dq.track(rules.not_null("x"), "x"), "names its own columns"),
        (lambda dq: dq.untrack("max", "x"), "no tracked metric"),
    ],
)
def test_bad_input_changes_nothing(call, words):
    dq = DataQuality(pd.DataFrame({"x": [1]})).track("mean", "x")
    with pytest.raises(dqlab.Error, match=words):
        call(dq)
    assert (shown(dq, "importance"), dq.budget, dq.policy) == ({"mean(x)": 1}, np.inf, "value")


def test_a_function_cannot_refresh_and_an_interrupt_loses_nothing():
    def interrupted(_values):
        raise KeyboardInterrupt

    dq = DataQuality(pd.DataFrame({"x": [1]}))
    dq.track(lambda values: dq.refresh(), "x").refresh()
    assert "cannot be called from a tracked function" in shown(dq, "reason")["<lambda>(x)"]
    with pytest.raises(KeyboardInterrupt):
        dq.track(interrupted, "x").refresh()
    assert "Refreshed 1 metric" in repr(
        dq.untrack(interrupted, "x").untrack("<lambda>(x)").track("rows").refresh()
    )
    assert dq.refreshes()["note"].tolist() == ["", "It was interrupted.", ""]


def grouped_anew():
    dq = DataQuality(pd.DataFrame({"x": [1, 2, 4], "g": list("aab"), "h": list("bba")}), by="g")
    dq.track("sum", "x", group="a").refresh()
    return dq.configure(by="h")


def defined_anew():
    dqlab.define_metric(lambda values: 3, name="anew")
    dq = DataQuality(pd.DataFrame({"x": [1, 2, 4]})).track("anew", "x")
    dq.refresh()
    dqlab.define_metric(lambda values: 4, name="anew")
    return dq


@pytest.mark.parametrize("outdated", [grouped_anew, defined_anew])
@pytest.mark.parametrize("passed_on", [lambda dq: dq, copy.copy, lambda dq: dqlab.load(dq.to_bytes())])
def test_a_value_can_go_stale_with_no_new_row(outdated, passed_on):
    dq = passed_on(outdated())
    assert dq._tracker.has_work
    assert dq.tracked()[["value", "stale_rows"]].to_numpy().tolist() == [[3, 3]]
    dq.refresh()
    row = dq.tracked().iloc[0]
    assert (row["stale_rows"], row["value"] == 4 or "needs the rows" in row["reason"]) == (0, True)
    assert not dq._tracker.has_work


def test_columns_that_come_with_no_rows_and_data_that_goes_altogether():
    dq = DataQuality().track("missing_count", "y").track("rows").append(pd.DataFrame({"x": [1, 2]}))
    dq.refresh()
    dq.append(pd.DataFrame({"x": [], "y": []})).refresh()
    assert list(shown(dq).values()) == [2, 2]
    dq.sync(pd.DataFrame()).refresh()
    assert (shown(dq)["rows()"], shown(dq, "status")["missing_count(y)"]) == (0, "not evaluated")


def test_freshness_is_checked_while_no_row_comes():
    dq = DataQuality(pd.DataFrame({"at": pd.date_range("2024-01-01", periods=3)}))
    dq.track(rules.freshness("at", "1h")).track("rows").refresh()
    assert dq._tracker.has_work
    assert dq.refresh().to_frame()["status"].tolist() == ["failed"]


def test_options_that_only_print_alike_stay_apart():
    def total(_values, of):
        return of.sum()

    dq, zeros, one = DataQuality(pd.DataFrame({"x": [1]})), np.zeros(5000), np.eye(1, 5000, 2000)[0]
    for of in (zeros, one, one.copy(), pd.Series(zeros), pd.Series(one), pd.Series(one)):
        dq.track(total, "x", of=of).refresh()
    assert list(shown(dq).values()) == [0, 1, 0, 1]


def test_a_result_is_kept_as_it_was_and_few_large_ones_are(monkeypatch):
    monkeypatch.setattr("dqlab.refresh.entry._MOST_CELLS", 100)
    seen, dq = {"sizes": []}, DataQuality()
    dq.track(lambda values: seen["sizes"].append(len(values)) or seen, "x").track(np.sort, "x")
    for _ in range(8):
        dq.append(pd.DataFrame({"x": range(100)})).refresh()
    dq.tracked()["value"][0]["sizes"].clear()
    kept = dq.versions().groupby("metric")["value"]
    assert [len(value["sizes"]) for value in kept.get_group("<lambda>")] == list(range(1, 9))
    assert [len(value) for value in kept.get_group("sort")] == [100, 700, 800]


def test_a_function_that_exits_is_an_error_and_one_that_is_async_is_refused():
    async def later(_values): ...

    def leave(_values):
        raise SystemExit(3)

    dq = DataQuality(pd.DataFrame({"x": [1]})).track(leave, "x").track("rows")
    dq.track(dqlab.define_metric(leave, name="leaving", merge=max), "x").refresh()
    assert list(shown(dq, "status").values()) == ["error", "exact", "error"]
    with pytest.raises(dqlab.Error, match="later is async"):
        dq.track(later, "x")
