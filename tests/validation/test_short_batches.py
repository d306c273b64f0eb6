"""Bands on batches that are far smaller than usual, and on windows that the data cuts off."""

import numpy as np
import pandas as pd
import pytest
from helpers import appended

import dqlab
from dqlab import rules

USUAL = {"rows": 1000}


def orders(rows, seed, day=None):
    random = np.random.default_rng(seed)
    price = random.lognormal(3, 0.5, rows)
    frame = pd.DataFrame(
        {
            "price": price,
            "tax": price * 0.2 + random.normal(0, 0.5, rows),
            "coupon": np.where(random.random(rows) < 0.1, None, random.integers(0, 200, rows).astype(str)),
            "shop": random.choice(list("abcd"), rows),
        }
    )
    if day is None:
        return frame
    return frame.assign(at=day + pd.to_timedelta(np.sort(random.uniform(0, 86_399, rows)), unit="s"))


def bands_of(dq):
    return dqlab.Suite(rule for rule in dq.suggest() if rule.kind in ("metric", "correlation", "drift"))


@pytest.fixture(scope="module")
def bands():
    return bands_of(appended(pd.concat([orders(1000, seed) for seed in range(12)], ignore_index=True), 1000))


FAULTS = {
    "level": lambda frame: frame.assign(price=frame["price"] + 20),
    "missing": lambda frame: frame.assign(coupon=frame["coupon"].mask(frame.index % 2 == 0)),
    "stuck text": lambda frame: frame.assign(shop="a"),
    "stuck code": lambda frame: frame.assign(coupon="7"),
    "misaligned": lambda frame: frame.assign(tax=frame["tax"].to_numpy()[::-1]),
}


@pytest.mark.parametrize("rows", [1, 2, 5, 20, 100, 290])
def test_good_short_batches_pass(bands, rows):
    assert [seed for seed in range(100, 115) if not bands.validate(orders(rows, seed)).passed] == []


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("rows", [60, 250])
def test_bad_short_batches_fail_in_memory_and_in_a_file(bands, fault, rows, tmp_path):
    bad = FAULTS[fault](orders(rows, 100))
    bad.to_parquet(tmp_path / "bad.parquet")
    in_memory, in_file = (
        bands.validate(data).to_frame()["status"] for data in (bad, tmp_path / "bad.parquet")
    )
    assert "failed" in set(in_memory)
    assert in_file.tolist() == in_memory.tolist()


def test_a_weekend_is_judged():
    days = pd.date_range("2024-01-01", periods=42)
    past = pd.concat([orders(80 if day.day_of_week > 4 else 600, at, day) for at, day in enumerate(days)])
    suite, saturday = bands_of(past.reset_index(drop=True).dq), orders(80, 99, pd.Timestamp("2024-02-17"))
    assert suite.validate(saturday).passed
    assert [name for name, fault in FAULTS.items() if suite.validate(fault(saturday)).passed] == []


def test_the_morning_of_a_last_day_may_differ_but_not_grossly():
    hours = pd.date_range("2024-01-01", periods=3 * 240 + 60, freq="6min")
    frame = pd.DataFrame({"at": hours, "load": 50 + hours.hour + np.arange(len(hours)) % 3})
    suite = dqlab.Suite(rules.metric("mean", "load", low=60, high=65, per={"time": "at", "window": "1D"}))
    assert suite.validate(frame).to_frame().loc[0, ["status", "tested"]].tolist() == ["passed", 4]
    frame.loc[720:, "load"] *= 100
    assert suite.validate(frame).segments()["start"].tolist() == [pd.Timestamp("2024-01-04")]


@pytest.mark.parametrize(
    ("metric", "low", "high", "good", "bad"),
    [
        ("sum", 9000, 11000, 10, 200),
        ("sum", 9000, 11000, 10, 1),
        ("max", 50, 100, 10, 101),
        ("min", 0, 5, 10, -1),
        ("median", 9, 11, 11.5, 30),
        ("zeros", 0, 50, 10, 0),
    ],
)
def test_each_metric_is_allowed_what_fewer_rows_explain(metric, low, high, good, bad):
    suite = dqlab.Suite(rules.metric(metric, "x", low=low, high=high, per=USUAL))
    assert [suite.validate(pd.DataFrame({"x": [value] * 100})).passed for value in (good, bad)] == [
        True,
        False,
    ]


def test_a_batch_of_a_usual_size_gets_no_allowance_and_a_short_one_says_so():
    suite = dqlab.Suite(rules.metric("mean", "x", low=9, high=11, per=USUAL))
    assert not suite.validate(pd.DataFrame({"x": [11.01] * 300})).passed
    message = suite.validate(pd.DataFrame({"x": [11.01] * 100})).to_frame().loc[0, "message"]
    assert "is 11.01, which is near enough for a short batch of 100 rows" in message


def test_durations_and_times_are_allowed_for_too():
    waits = pd.DataFrame({"x": pd.to_timedelta([61, 63, 62, 61] * 5, unit="min")})
    suite = dqlab.Suite(rules.metric("mean", "x", low="40min", high="60min", per=USUAL))
    assert [suite.validate(data).passed for data in (waits, waits * 60)] == [True, False]
    early = dqlab.Suite(rules.metric("max", "x", low="2024-02-01", high="2024-03-01", per=USUAL))
    stamps = (pd.DataFrame({"x": pd.to_datetime([day])}) for day in ("2024-01-01", "2024-04-01"))
    assert [early.validate(data).passed for data in stamps] == [True, False]


@pytest.mark.parametrize("hours", [1, 12, 20])
def test_a_cut_off_window_is_not_excused_by_its_own_wild_values(hours):
    stamps = pd.date_range("2024-01-01", periods=480 + 10 * hours, freq="6min")
    good = pd.DataFrame({"at": stamps, "x": np.random.default_rng(0).normal(1, 0.1, len(stamps))})
    is_last = good.index >= 480
    faults = {
        "mean": good["x"].mask(is_last & (good.index % 10 == 0), 1e6),
        "median": good["x"] + 2 * is_last,
    }
    for metric, bad in faults.items():
        suite = dqlab.Suite(rules.metric(metric, "x", high=2, per={"time": "at", "window": "1D"}))
        assert [suite.validate(data).passed for data in (good, good.assign(x=bad))] == [True, False]
