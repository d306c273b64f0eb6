"""Bands that know the hour, the weekday, the month and the trend, and loads that stop early."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipeline_helpers import run  # noqa: F401
from test_rule_conformance import assert_all_agree

import dqlab
from dqlab import DataQuality, Suite, rules
from dqlab.baselines.calendar import Calendar, in_season

DAILY = {"time": "at", "window": "1D"}


def shop(start, periods, rate, *, every="D", seed=0, price=lambda at: 20):
    """Orders that come at random, about `rate(start of the window)` in each window."""
    random, edges = np.random.default_rng(seed), pd.date_range(start, periods=periods + 1, freq=every)
    counts = random.poisson([rate(at) for at in edges[:-1]])
    starts, lengths = edges[:-1].repeat(counts), (edges[1:] - edges[:-1]).repeat(counts)
    levels = np.repeat([price(at) for at in edges[:-1]], counts)
    frame = pd.DataFrame({"at": starts + lengths * random.random(len(starts))})
    frame["price"] = (levels + random.normal(0, 3, len(frame))).round(2)
    frame["item"] = random.choice(list("abcd"), len(frame))
    return frame.sort_values("at", ignore_index=True)


def by_weekday(at):
    return 120 if at.weekday() > 4 else 400


def failed(suite, frame):
    found = suite.validate(frame).to_frame()
    return {
        rule.short_name
        for rule, status in zip(suite, found["status"], strict=True)
        if status in ("failed", "error")
    }


def learned_from(frame, window="1D"):
    return DataQuality(frame, time="at", window=window).suggest()


@pytest.fixture(scope="module")
def weekly():
    return learned_from(shop("2024-01-01", 56, by_weekday))


def test_each_day_is_held_to_its_own_weekday(weekly):
    saturday, monday = (shop(day, 1, by_weekday, seed=1) for day in ("2024-03-02", "2024-03-04"))
    assert failed(weekly, saturday) == failed(weekly, monday) == set()
    assert failed(weekly, saturday.assign(at=saturday["at"] + pd.Timedelta("2D"))) == {"row_count"}
    assert failed(weekly, monday.assign(at=monday["at"] - pd.Timedelta("2D"))) == {"row_count"}
    [rule] = (rule for rule in weekly if rule.kind == "row_count")
    assert list(rule.parameters["seasons"]) == ["Sat-Sun"]


@pytest.mark.parametrize("days", [1, 4, 6])
def test_a_load_that_stops_at_noon_fails(weekly, days):
    load = shop("2024-03-04", days, by_weekday, seed=2)
    noon = pd.Timestamp("2024-03-03 12:00") + pd.Timedelta(days=days)
    assert failed(weekly, load) == set()
    assert "reaches_end" in failed(weekly, load[load["at"] < noon])


def test_a_load_from_noon_to_noon_passes(weekly):
    load = shop("2024-03-04", 9, by_weekday, seed=3)
    for first, last in ("04", "12"), ("08", "09"):
        assert (
            failed(weekly, load[load["at"].between(f"2024-03-{first} 12:00", f"2024-03-{last} 12:00")])
            == set()
        )


def test_rows_that_came_twice_fail(weekly):
    load = shop("2024-03-04", 1, by_weekday, seed=4)
    assert failed(weekly, pd.concat([load, load[::12]]).sort_values("at")) & {"duplicate_rows", "primary_key"}


def test_local_days_with_stamps_in_utc():
    def loads(start, days, seed):
        frame = shop(start, days, lambda at: 600, seed=seed)
        frame = frame[frame["at"].dt.hour >= 7]
        return frame.assign(at=frame["at"] + pd.Timedelta("5h"))

    suite, day = learned_from(loads("2024-01-01", 30, 0)), loads("2024-02-05", 1, 1)
    assert failed(suite, day) == failed(suite, loads("2024-02-05", 3, 2)) == set()
    assert "reaches_end" in failed(suite, day[: int(0.88 * len(day))])


def test_a_shop_that_is_shut_at_weekends():
    def rate(at):
        return 200 * (at.weekday() < 5)

    suite = learned_from(shop("2024-01-01", 54, rate))
    assert failed(suite, shop("2024-03-04", 12, rate, seed=1)) == set()
    assert "row_count" in failed(suite, shop("2024-03-04", 1, rate)[::3])
    assert "row_count" in failed(suite, shop("2024-03-04", 1, rate)[:0])


def test_a_year_of_history_knows_its_winter():
    def rate(at):
        return 100 + 60 * np.cos(2 * np.pi * at.day_of_year / 365)

    def price(at):
        return 20 + 10 * np.cos(2 * np.pi * at.day_of_year / 365)

    suite = learned_from(shop("2022-07-01", 365, rate, price=price))
    winter, summer = (shop(day, 1, rate, price=price, seed=1) for day in ("2024-01-10", "2024-07-10"))
    assert failed(suite, winter) == failed(suite, summer) == set()
    assert failed(suite, summer.assign(at=summer["at"] - pd.Timedelta("182D"))) >= {"row_count", "mean"}


@pytest.mark.parametrize(
    "growth", [lambda days: 100 + 3 * days, lambda days: 100 * 1.012**days, lambda days: 600 * 0.99**days]
)
def test_a_table_does_not_fail_for_its_trend(growth):
    def rate(at):
        return growth((at - pd.Timestamp("2024-01-01")).days) * by_weekday(at) / 400

    history = shop("2024-01-01", 91, rate)
    suite, later = learned_from(history), shop("2024-04-01", 90, rate, seed=1)
    assert "row_count" not in failed(suite, history) | failed(suite, later)
    assert "row_count" in failed(suite, shop("2024-04-02", 1, rate, seed=2)[::3])


@pytest.mark.parametrize(
    ("every", "window", "periods", "rate", "busy", "quiet"),
    [
        (
            "h",
            "1h",
            14 * 24,
            lambda at: 150 if 9 <= at.hour < 17 else 25,
            "2020-02-04 11:00",
            "2020-02-04 03:00",
        ),
        ("7D", "7D", 104, lambda at: 500 if at.month in (11, 12) else 150, "2022-12-05", "2022-06-06"),
        ("MS", "1MS", 48, lambda at: 900 if at.month == 12 else 300, "2024-12-01", "2024-06-01"),
    ],
)
def test_windows_of_other_lengths(every, window, periods, rate, busy, quiet):
    suite = learned_from(shop("2020-01-06", periods, rate, every=every), window)
    for start in busy, quiet:
        assert failed(suite, shop(start, 1, rate, every=every, seed=1)) == set()
    assert "row_count" in failed(suite, shop(busy, 1, lambda _: rate(pd.Timestamp(quiet)), every=every))


def test_the_seasons_hold_in_a_file_that_was_edited_and_once_accepted(weekly):
    thin = shop("2024-03-04", 1, lambda at: 120, seed=1)
    assert Suite.from_yaml(weekly.to_yaml()) == weekly
    assert failed(Suite.from_yaml(weekly.to_yaml().replace("Sat-Sun", "Sat-Mon")), thin) == set()
    assert not DataQuality(shop("2024-01-01", 7, by_weekday), time="at").accept(weekly).validate(thin).passed


def test_the_sample_of_version_3_keeps_its_meaning():
    suite = Suite.load(Path(__file__).parents[1] / "samples" / "rules-v3.yaml")
    assert (
        failed(suite, shop("2024-03-01", 4, by_weekday, price=lambda at: 30 if at.weekday() > 4 else 20))
        == set()
    )
    assert failed(suite, shop("2024-03-02", 1, lambda at: 800)[:400]) == {"row_count", "mean", "reaches_end"}


def test_files_dask_and_jobs_agree(weekly, tmp_path, run):  # noqa: F811
    [rule] = (rule for rule in weekly if rule.kind == "row_count")
    for at, days in enumerate((1, 4)):
        thin = shop("2024-03-04", days, lambda at: 230)
        assert not Suite(rule).validate(thin).passed
        assert_all_agree(rule, thin, tmp_path / str(at), run)


def test_bounds_between_two_dates_of_a_trend_are_interpolated():
    rule = rules.row_count(100, 200, trend={"2024-01-01": 0.25, "2024-01-03": 1}, per=DAILY)
    days = (pd.DataFrame({"at": [pd.Timestamp("2024-01-02")] * rows}) for rows in (49, 51, 99, 101))
    assert [Suite(rule).validate(day).passed for day in days] == [False, True, True, False]


def test_seasons_are_read_on_the_wall_clock():
    starts = pd.date_range("1969-10-01", "1970-05-01", freq="h", tz="America/New_York")
    expected = (
        starts.month.isin([11, 12, 1]) & (starts.day_of_week > 4) & ((starts.hour >= 22) | (starts.hour < 6))
    )
    assert (in_season("Nov-Jan sat-sun 22:00-06:00", Calendar.of(starts)) == expected).all()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"seasons": {"Sat": [1, 2]}}, "must know when"),
        ({"seasons": {"Caturday": [1, 2]}, "per": DAILY}, "names no season"),
        ({"seasons": {"Sat": [2, 1]}, "per": DAILY}, "is above high"),
        ({"seasons": {"Sat": 3}, "per": DAILY}, "its low and high"),
        ({"trend": {"2024-01-01": 1}, "per": DAILY}, "two or more dates"),
        ({"trend": {"2024-01-01": 0, "2024-02-01": 1}, "per": DAILY}, "above 0"),
    ],
)
def test_bad_seasons_and_trends_are_refused(given, words):
    with pytest.raises(dqlab.Error, match=words):
        rules.row_count(1, 5, **given)


def test_a_value_that_is_only_missing_with_another():
    frame, random = shop("2024-01-01", 41, lambda at: 200), np.random.default_rng(0)
    is_lost = random.random(len(frame)) < random.uniform(0, 0.3, 42)[frame["at"].dt.day_of_year]
    frame = frame.assign(**{"unit price": frame["price"].mask(is_lost), "item": frame["item"].mask(is_lost)})
    suite, day = learned_from(frame[frame["at"] < "2024-02-10"]), frame[frame["at"] >= "2024-02-10"]
    assert failed(suite, day) == set()
    assert failed(suite, day.assign(item=day["item"].mask(day.index % 40 == 0))) == {"not_null"}


def test_opening_hours_do_not_excuse_a_thin_first_or_last_day():
    def office(start, days, rate):
        frame = shop(start, days, lambda at: 3 * rate(at))
        return frame[frame["at"].dt.hour.between(9, 16)]

    suite = learned_from(office("2024-01-01", 42, by_weekday))
    load = office("2024-03-04", 3, by_weekday)
    assert failed(suite, load) == failed(suite, load[200:-200]) == set()
    for day in 4, 6:
        assert "row_count" in failed(suite, load[(load["at"].dt.day != day) | (load.index % 3 == 0)])


def test_rows_with_other_times_in_the_index_are_no_repeats():
    frame = pd.DataFrame({"a": 1}, pd.date_range("2024-01-01", periods=72, freq="h", name="at"))
    suite = Suite(rules.metric("duplicate_rows", high=0, per=DAILY))
    assert suite.validate(frame).passed
    assert not suite.validate(pd.concat([frame, frame[30:31]])).passed


def test_shuffling_a_frame_with_no_time_changes_no_suggestion():
    frame = shop("2024-01-01", 10, by_weekday).drop(columns="at").sort_values("price", ignore_index=True)
    assert DataQuality(frame).suggest() == DataQuality(frame.sample(frac=1, random_state=0)).suggest()


def test_one_frame_tolerates_a_rare_gap_but_not_a_twentieth():
    frame = shop("2024-01-01", 1, by_weekday).drop(columns="at")
    suite = DataQuality(frame).suggest()
    assert failed(suite, frame.assign(price=frame["price"].mask(frame.index == 7))) == set()
    assert failed(suite, frame.assign(price=frame["price"].mask(frame.index % 20 == 0))) == {"not_null"}


@pytest.mark.parametrize(("busy", "due"), [((12,), 60), (range(7, 13), 150)])
def test_one_year_tells_a_peak_from_a_shift(busy, due):
    suite = learned_from(shop("2023-01-01", 365, lambda at: 150 if at.month in busy else 60))
    assert failed(suite, shop("2024-02-01", 1, lambda at: due)) == set()
    assert ("row_count" in failed(suite, shop("2024-12-10", 1, lambda at: 60))) == (due == 60)


def test_quiet_windows_do_not_blind_the_busy_ones_to_an_early_stop():
    def rate(at):
        return 6 if at.weekday() > 4 else 80

    suite = learned_from(shop("2024-01-01", 54, rate))
    monday = shop("2024-03-04", 1, rate, seed=1)
    assert failed(suite, shop("2024-03-04", 28, rate, seed=1)) == set()
    assert "reaches_end" in failed(suite, monday[monday["at"].dt.hour < 12])


def test_a_default_in_a_tenth_of_the_rows_fails(weekly):
    load = shop("2024-03-04", 1, by_weekday, seed=5)
    assert failed(weekly, load.assign(price=load["price"].mask(load.index % 7 == 0, 20.0))) == {"mode_rate"}


def test_a_slice_of_dawn_and_late_night_is_no_random_sample():
    load = shop("2024-03-04", 1, lambda at: 1000)
    load["hour"] = load["at"].dt.hour
    suite = Suite(rules.metric("mean", "hour", low=10, high=13, per=DAILY | {"rows": 1000}))
    assert suite.validate(pd.concat([load[:75], load[-205:]]).sample(frac=1, random_state=0)).passed
