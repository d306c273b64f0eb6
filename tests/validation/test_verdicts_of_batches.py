"""Short batches, freshness, stored reports and the digits that a verdict shows."""

import json

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.validation.accepted import last_check
from dqlab.views.templates import ui

DAILY = {"time": "t", "window": "1D"}


def readings(hours, seed=0):
    """Ten an hour, colder at night."""
    stamps = pd.date_range("2024-01-01", periods=hours, freq="h").repeat(10)
    noise = np.random.default_rng(seed).normal(0, 0.5, len(stamps))
    return pd.DataFrame({"t": stamps, "x": 10 - np.cos(stamps.hour * np.pi / 12) + noise, "site": "a"})


BANDS = [
    rules.metric("mean", "x", low=9.7, high=10.3, per=DAILY),
    rules.metric("max", "x", low=11, high=14, per=DAILY),
    rules.metric("sum", "x", low=2300, high=2500, per=DAILY),
    rules.drift("x", readings(240, 1), max_distance=0.15, per=DAILY),
]


@pytest.mark.parametrize("hours", [2, 12, 20])
@pytest.mark.parametrize("rule", BANDS, ids=lambda rule: rule.name[:12])
def test_a_part_of_a_day_passes_if_it_is_good_and_fails_if_it_is_not(rule, hours):
    frame = readings(72 + hours)
    bad = frame.assign(x=frame["x"].where(frame["t"] < "2024-01-04", 1e6))
    report = dqlab.Suite([rule]).validate(frame)
    assert (report.passed, report.to_frame()["tested"][0]) == (True, 4)
    assert list(dqlab.Suite([rule]).validate(bad).segments()["start"]) == [pd.Timestamp("2024-01-04")]


@pytest.mark.parametrize("rule", BANDS, ids=lambda rule: rule.name[:12])
def test_a_small_batch_passes_if_it_is_good_and_fails_if_it_is_not(rule):
    suite = dqlab.Suite([rules.not_null("x"), rule.replace(per=DAILY | {"rows": 240})])
    for batch in (readings(2), readings(24)[::5]):
        assert suite.validate(batch).passed
        assert not suite.validate(batch.assign(x=batch["x"] * 100)).passed


def test_a_quiet_day_among_others_is_judged():
    frame = readings(72)
    frame = frame[(frame["t"].dt.day != 2) | (frame.index % 10 == 0)]
    suite = dqlab.Suite([rules.not_null("x"), BANDS[0].replace(per=DAILY | {"rows": 240})])
    assert suite.validate(frame).passed
    assert not suite.validate(frame.assign(x=frame["x"].where(frame["t"].dt.day != 2, frame["x"] * 2))).passed


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        (rules.row_count(200, 260, per=DAILY), "passed"),
        (rules.row_count(2000, per=DAILY), "failed"),
        (rules.expected_groups("site", ["a"], per=DAILY), "passed"),
        (rules.expected_groups("site", ["a", "b"], per=DAILY), "failed"),
    ],
)
def test_two_windows_that_are_both_cut_off_must_hold_as_much_as_one(rule, status):
    assert dqlab.Suite([rule]).validate(readings(42)[120:]).to_frame()["status"][0] == status


def test_a_whole_window_in_which_a_band_is_undefined_is_no_pass():
    frame = readings(74).assign(y=lambda f: f["x"] * 2)
    suite = dqlab.Suite([rules.correlation("x", "y", low=0.9, per=DAILY)])
    for day, status in ((2, "error"), (4, "passed")):
        stuck = frame.assign(y=frame["y"].where(frame["t"].dt.day != day, 0))
        assert suite.validate(stuck).to_frame()["status"][0] == status


def test_a_warning_that_cannot_be_judged_fails_no_check_and_makes_no_pass():
    rule = rules.no_leakage("x", severity="warning")
    assert dqlab.Suite([rule, rules.not_null("x")]).validate(readings(2)).passed
    assert not dqlab.Suite([rule]).validate(readings(2)).passed


@pytest.mark.parametrize(("zone", "is_fresh"), [("Asia/Tokyo", False), ("UTC", True), ("America/Lima", True)])
def test_freshness_reads_naive_stamps_in_the_zone_of_the_rule_or_of_the_data(zone, is_fresh):
    frame, now = readings(13), pd.Timestamp("2024-01-01 13:00", tz="UTC")
    saved = dqlab.Suite.from_yaml(dqlab.Suite([rules.freshness("t", "2h", tz=zone)]).to_yaml())
    dq, rule = dqlab.DataQuality(frame, time="t", tz=zone), rules.freshness("t", "2h")
    reports = (
        saved.validate(frame, now=now),
        dq.validate(rules=rule, now=now),
        dq.validate(frame, rules=rule, now=now),
    )
    assert [report.passed for report in reports] == [is_fresh] * 3


def test_a_stored_report_gives_the_same_answers_but_no_rows():
    frame = readings(72).assign(t=lambda f: f["t"].dt.tz_localize("Europe/Oslo"), site=["a", None] * 360)
    listed = [rules.metric("mean", "x", high=2, by="site", per=DAILY), rules.max_gap("t", "1min")]
    report = dqlab.Suite([*listed, rules.not_null("site"), rules.not_null("absent")]).validate(frame)
    whole, bare = (json.dumps(last_check.report_to_plain(report, values=values)) for values in (True, False))
    loaded = last_check.report_from_plain(json.loads(whole))
    assert loaded.to_json() == report.to_json()
    pd.testing.assert_frame_equal(loaded.segments(), report.segments())
    assert "2024" not in bare
    assert list(last_check.report_from_plain(json.loads(bare)).to_frame()["failing"]) == [1, 6, 1, 360, 0]
    with pytest.raises(dqlab.RowsUnavailable, match="without its rows"):
        loaded.failing_rows()


def test_a_value_just_beyond_a_bound_is_not_shown_as_the_bound():
    frame = pd.DataFrame({"x": [2000.04], "single": np.float32([0.1]), "word": ["a "]})
    suite = dqlab.Suite([rules.between("x", high=2000.01), rules.metric("max", "x", high=2000)])
    report = suite.validate(frame)
    assert report.rules[0].name == "x must be at most 2,000.01"
    assert report.to_frame()["message"][1] == "The max of x is 2,000.04."
    assert "<td>2,000.04</td><td>0.1</td><td>&#34;a &#34;</td>" in ui.sample(report.failing_rows())


def test_a_gap_just_beyond_its_limit_is_not_shown_as_the_limit():
    frame = pd.DataFrame({"t": pd.to_datetime(["2024-01-01 00:00:00.0", "2024-01-01 01:00:00.2"])})
    assert "1 hour 200 milliseconds" in repr(dqlab.Suite([rules.max_gap("t", "1h")]).validate(frame))
