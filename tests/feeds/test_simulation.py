"""The simulator: its traffic has the properties that it claims, and each story is in the files."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.feeds.simulation import simulate


@pytest.fixture(scope="module")
def told():
    return simulate()


@pytest.fixture(scope="module")
def quiet():
    return simulate(stories=False)


def during(simulation, story):
    files = simulation.files
    return files[(files["feed"] == story.feed) & (files["time"] >= story.start) & (files["time"] < story.end)]


def hourly(simulation, feed):
    return simulation.files[simulation.files["feed"] == feed].resample("1h", on="time").size()


def test_a_seed_fixes_the_files_and_more_feeds_change_none_of_the_first():
    few, many = simulate(days=3, seed=4), simulate(days=3, seed=4, feeds=23)
    first = many.files[many.files["feed"].isin([*few.patterns, "unmatched"])]
    pd.testing.assert_frame_equal(first.reset_index(drop=True), few.files)
    assert len(many.patterns) == 23
    assert not few.files.equals(simulate(days=3, seed=5).files)


def test_files_come_in_order_of_arrival_minutes_after_their_stamps(quiet):
    files = quiet.files
    assert list(files) == ["name", "feed", "size", "time", "arrival", "status"]
    assert files["arrival"].is_monotonic_increasing
    assert files["name"].is_unique
    lag = (files["arrival"] - files["time"]).dt.total_seconds()
    assert lag.min() > 0
    assert 60 < lag.median() < 300
    assert (files["status"] == 204).mean() > 0.95
    assert quiet.stories.empty


def test_a_name_holds_its_feed_and_stamp(quiet):
    for file in quiet.files.groupby("feed").tail(2).itertuples():
        part = file.name.split("_")[-1].split(".")[0]
        assert quiet.patterns[file.feed].format(time=file.time, part=part) == file.name


def test_the_feeds_differ_in_kind(quiet):
    assert hourly(quiet, "sensors").iloc[:-1].eq(12).all()
    assert hourly(quiet, "inventory").between(8, 9).all()
    assert hourly(quiet, "ledger").resample("1D").sum().tolist() == [1] * 35
    office = hourly(quiet, "invoices")[lambda counts: counts > 0].index
    assert (office.hour.min(), office.hour.max(), office.day_of_week.max()) == (8, 17, 4)
    logs = hourly(quiet, "logs")
    alike = logs.groupby([logs.index.day_of_week >= 5, logs.index.hour])
    assert alike.var().mean() > 1.5 * alike.mean().mean()  # Poisson counts would have the two equal.
    orders = hourly(quiet, "orders")
    assert orders.at_time("14:00").mean() > 2 * orders.at_time("02:00").mean()


def test_each_story_happens_when_it_says_and_nothing_else_changes(told, quiet):
    stories = told.stories[told.stories["feed"] != "unmatched"]
    assert stories["feed"].is_unique
    assert (stories["start"] > told.files["arrival"].max() - pd.Timedelta(days=14)).all()
    assert stories["story"].value_counts().tolist() == [3, 1, 1, 1, 1]
    for story in stories.itertuples():
        seen, usual = during(told, story), during(quiet, story)
        share, growth = len(seen) / len(usual), seen["size"].median() / usual["size"].median()
        if story.story == "outage":
            assert share < 0.2
            assert set(seen["status"]) <= {503}
        elif story.story == "late files":
            assert set(seen["name"]) == set(usual["name"])
            assert seen["arrival"].min() >= story.end
        elif story.story == "renamed file":
            assert share == 0
            assert (told.files["feed"] == "unmatched").sum() == len(usual)
        else:
            wanted = (1, 8) if story.story == "changed unit" else (0.25, 4)
            np.testing.assert_allclose((share, growth), wanted, rtol=0.1)
    touched = {name for story in stories.itertuples() for name in during(quiet, story)["name"]}
    untouched = quiet.files[~quiet.files["name"].isin(touched)]
    assert len(untouched.merge(told.files)) == len(untouched)


@pytest.mark.parametrize(
    "bad", [{"days": 0}, {"days": 1.5}, {"seed": -1}, {"feeds": True}, {"stories": "no"}]
)
def test_a_bad_option_is_named(bad):
    with pytest.raises(dqlab.Error, match=f"^{next(iter(bad))}( must|= is)"):
        simulate(**bad)
