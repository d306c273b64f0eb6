"""One replay equals feeding piece by piece, nothing uses the future, and the state stays bounded."""

import copy
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from monitor_helpers import assert_alike, at, during, noisy, steady, traffic, watching

import dqlab

FULL = {
    "by": "feed",
    "arrival": "arrival",
    "values": ["size", "name"],
    "status": "status",
    "intervals": ["1h", "6h"],
    "histories": ["3D", "7D"],
    "delays": ["5min", "2h"],
}
CASES = {
    "full": (10, 600, FULL),
    "auto": (4, 600, {"by": "feed", "arrival": "arrival", "values": "size"}),
    "no arrival": (6, 600, {"time": "arrival", "by": ["feed", "status"], "values": "size"}),
    "decayed": (6, 600, FULL | {"model": "decayed", "intervals": "2h", "tz": "Asia/Kolkata"}),
    "priors": (
        3,
        600,
        FULL | {"intervals": "1h", "priors": [{"expected": 8}, {"group": "z", "expected": 40}]},
    ),
    "hourly": (0.5, 12_000, FULL | {"intervals": "10min", "histories": ["2h", "4h"], "delays": [0, "20min"]}),
}


@pytest.mark.parametrize("case", CASES)
def test_pieces_equal_one_replay(case):
    days, daily, options = CASES[case]
    events, random = traffic(days, daily), np.random.default_rng(len(case))
    cuts = sorted({0, 1, 9, *random.integers(0, len(events), 5), len(events)})
    pieces = dqlab.Monitor(**options)
    for turn, (start, stop) in enumerate(itertools.pairwise(cuts)):
        if turn % 3 == 2:
            pieces.advance(events["arrival"][start]).observe(events[:0])
        pieces.observe(events[start:stop])
        if turn % 2:
            pieces = dqlab.Monitor.load(pieces.to_bytes())
    whole = dqlab.Monitor(**options).observe(events)
    assert len(whole.alerts())
    assert_alike(whole, pieces)


def test_events_with_equal_stamps_may_be_cut_apart():
    events = pd.concat([noisy(3, "30min", seed).assign(feed=seed) for seed in range(3)])
    events = events.sort_values("timestamp", kind="stable")
    whole, pieces = (dqlab.Monitor(by="feed", values="value") for _ in range(2))
    for start, stop in itertools.pairwise([0, 1, 46, 47, 145, 146, 290, len(events)]):
        pieces.observe(events[start:stop])
    assert_alike(whole.observe(events), pieces)


def test_a_column_that_starts_empty_is_taken_alike_in_pieces():
    events = noisy(3, "10min").assign(name="ab_12")
    events.loc[:200, ["value", "name"]] = None
    pieces = watching(events[:180], values=["value", "name"]).observe(events[180:])
    assert_alike(watching(events, values=["value", "name"]), pieces)


def test_the_order_of_rows_within_a_call_is_free():
    events = traffic(2).drop_duplicates("arrival")
    options = FULL | {"intervals": "1h"}
    assert_alike(watching(events, **options), watching(events.sample(frac=1, random_state=0), **options))


def test_later_events_change_no_earlier_result():
    events, options = traffic(6), FULL | {"intervals": "1h"}
    whole, early = (watching(own, **options) for own in (events, events[events["arrival"] < at(5, 7)]))
    for name in ("aggregates", "models", "outliers"):
        later = getattr(whole, name)()
        later = later[later["judged_at"] <= early.now].reset_index(drop=True)
        assert len(later)
        pd.testing.assert_frame_equal(getattr(early, name)(), later, rtol=1e-5)
    raised = whole.alerts().query("raised_at <= @early.now")
    pd.testing.assert_frame_equal(*(own[["id", "raised_at", "group"]] for own in (early.alerts(), raised)))


def test_a_baseline_does_not_contain_the_window_that_it_judges():
    events = noisy(4)
    spiked = events.assign(value=events["value"].mask(during(events, at(3, 10), at(3, 11)), 1e6))
    one, other = (
        watching(own, values="value").models(measure="value.mean", start=at(3, 10), end=at(3, 11))
        for own in (events, spiked)
    )
    pd.testing.assert_frame_equal(*(own[["expected", "low", "high"]] for own in (one, other)))
    assert (one["outlier"].item(), other["outlier"].item()) == (False, True)


def test_feedback_survives_saving(tmp_path):
    events = steady(6, "2min")
    events = events[~during(events, at(3, 9), at(3, 12)) & ~during(events, at(5, 9), at(5, 12))]
    monitor = watching(events[~during(events, at(3, 18))]).feedback(1, "expected")
    monitor.save(tmp_path / "orders.monitor")
    loaded = dqlab.Monitor.load(tmp_path / "orders.monitor")
    assert_alike(*(own.observe(events[during(events, at(3, 18))]) for own in (monitor, loaded)))


def test_the_sample_of_version_1_opens_and_goes_on():
    # Saved after the first 8 days of this traffic, with the outage of "b" called real.
    monitor, events = (
        dqlab.Monitor.load(Path(__file__).parents[1] / "samples" / "monitor-v1.dqm"),
        traffic(10),
    )
    assert (set(monitor.groups), monitor.delays) == ({"a", "b", "c"}, ("5min", "2h"))
    assert monitor.alerts().query("feedback == 'real'")["group"].tolist() == ["b"]
    found = monitor.aggregates(group="a", interval="6h", delay="2h", start=at(6), end=at(6, 6)).iloc[0]
    own = events[during(events, at(6), at(6, 6)) & (events["arrival"] < at(6, 8)) & (events["feed"] == "a")]
    assert [found["count"], found["size.median"]] == [len(own), own["size"].median()]
    later = monitor.observe(events[events["arrival"] >= at(8)]).alerts(group="a", severity="major")
    assert later.query("measure == 'size.mean'")["start"].between(at(8, 6), at(8, 13)).any()


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_unit_of_a_value_changes_no_alert(unit):
    events = noisy(5)
    events.loc[during(events, at(4, 3), at(4, 5)), "value"] *= 2
    plain, scaled = (watching(events.assign(value=events["value"] * k), values="value") for k in (1, unit))
    assert plain.alerts()["start"].tolist() == scaled.alerts()["start"].tolist() == [at(4, 3)]


def test_a_value_that_was_always_zero_gets_a_finite_score():
    events = steady(4, value=0.0)
    events.loc[during(events, at(3, 5), at(3, 6)), "value"] = 1e15
    scores = watching(events, values="value").outliers()["score"]
    assert len(scores)
    assert np.isfinite(scores).all()


def test_a_copy_goes_its_own_way():
    monitor = watching(steady(2, "10min"))
    before = monitor.to_bytes()
    assert len(copy.deepcopy(monitor).advance(at(3)).alerts()) == 1
    assert monitor.to_bytes() == before


@pytest.mark.parametrize("damage", [lambda own: own[:-9], lambda own: b"", lambda own: own[:-1] + b"?"])
def test_a_damaged_file_is_refused(damage):
    with pytest.raises(dqlab.Error):
        dqlab.Monitor.load(damage(watching(steady(1, "1h")).to_bytes()))


def test_the_state_stops_growing_after_the_longest_history():
    events, sizes = noisy(30, "10min"), []
    monitor = watching(events[:0], values="value", histories=["4D"])
    for day in (0, 10, 20):
        sizes.append(len(monitor.observe(events[during(events, at(day), at(day + 10))]).to_bytes()))
    assert max(sizes) < 1.1 * sizes[0]
    assert at(24) <= monitor.aggregates()["start"].min() <= at(26)


def test_the_clock_never_goes_back():
    monitor = watching(steady(1, "1h")).advance(at(1, 2))
    assert monitor.advance(at(0, 5)).now == at(1, 2)


@pytest.mark.parametrize(
    ("every", "intervals", "histories"),
    [
        ("1min", ("5min", "30min", "3h", "1D"), ("7D", "28D")),
        ("1h", ("1h", "6h", "1D"), ("7D", "28D")),
        ("2D", ("1D",), ("14D", "112D")),
    ],
)
def test_auto_scales_follow_the_pace_of_the_first_events(every, intervals, histories):
    events = pd.DataFrame({"timestamp": pd.date_range(at(), periods=16, freq=every)})
    monitor = dqlab.Monitor().observe(events[:2])
    assert monitor.intervals == ()
    assert "waits for more events" in repr(monitor)
    monitor.observe(events[2:])
    assert (monitor.intervals, monitor.histories, monitor.delays) == (intervals, histories, ("0s",))
