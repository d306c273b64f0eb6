import numpy as np
import pandas as pd
import pytest
from helpers import appended, kinds_found, reloaded

import dqlab
from dqlab import DataQuality

HOURS = pd.date_range("2024-01-01", periods=2000, freq="h")


def table(stamps):
    return pd.DataFrame({"t": stamps, "x": np.random.default_rng(0).normal(size=len(stamps))})


def test_every_count():
    stamps = HOURS.delete([*range(100, 130), 500]).strftime("%Y-%m-%d %H:%M").tolist()
    stamps[7], stamps[8] = stamps[8], stamps[7]
    stamps += [stamps[-1], None, "soon", "03/01/2024", "2024-03-24 07:20", "2200-01-01"]
    whole = DataQuality(table(stamps), time="t")
    for dq in (whole, reloaded(appended(table(stamps), 8, time="t", window="1D"))):
        report = dq.timestamps()
        counts = {"missing": 1, "unparseable": 2, "duplicates": 1, "out_of_order": 1, "future": 1}
        counts |= {"strays": 1, "absent": 31, "uneven": 1}
        assert {name: getattr(report, name) for name in counts} == counts
        assert report.frequency == pd.Timedelta(hours=1)
        assert report.gaps.iloc[:, :3].to_numpy().tolist() == [
            [HOURS[100], HOURS[130], 30],
            [HOURS[500], HOURS[501], 1],
        ]
    found = whole.findings()
    assert {"unparseable_times", "absent_times"} <= {one.kind for one in found}
    # The stray is an extreme value, in text as among timestamps, and is reported once.
    assert [(one.kind, one.severity) for one in found if "2200-01-01" in one.message] == [
        ("extreme_values", "error")
    ]


def test_several_series_are_named_and_then_checked_one_by_one(weather):
    assert weather.dq.timestamps().suggested_by == "origin"
    assert "configure(by='origin')" in repr(weather.dq.findings())
    report = weather.dq.configure(by="origin").timestamps()
    assert (report.duplicates, report.out_of_order, report.suggested_by) == (0, 0, None)
    hours = weather.groupby("origin").time_hour.agg(
        lambda t: len(pd.date_range(t.min(), t.max(), freq="h")) - len(t)
    )
    assert report.to_frame().set_index("group")["absent"].to_dict() == hours.to_dict()
    assert weather.dq.timestamps(group="EWR").absent == hours["EWR"]


def test_events_that_share_stamps_are_no_fault(all_flights):
    report = DataQuality(all_flights).timestamps()
    assert (report.suggested_by, report.coverage) == (None, 1)
    assert report.duplicates == all_flights.time_hour.duplicated().sum()


@pytest.mark.parametrize(
    "lacking",
    [np.arange(2000) % 5 == 3, np.random.default_rng(0).random(2000) < 0.2, (np.arange(2000) // 400) == 2],
)
def test_a_series_that_lacks_a_fifth_does_not_look_complete(lacking):
    dq = DataQuality(table(HOURS[~lacking]))
    assert dq.timestamps().coverage == pytest.approx(0.8, abs=0.02)
    assert dq.findings().to_frame().iloc[0].tolist()[:3] == ["warning", "t", "absent_times"]
    assert dq.score().parts["coverage"] == pytest.approx(0.8, abs=0.02)
    assert dq.score() < 0.82 < 0.98 < DataQuality(table(HOURS)).score()


@pytest.mark.parametrize(
    ("stamps", "frequency"),
    [
        (pd.date_range("2024-01-01", periods=400, tz="Europe/Berlin"), pd.Timedelta(days=1)),
        (pd.date_range("2024-03-01", periods=2000, freq="h", tz="Europe/Berlin"), pd.Timedelta(hours=1)),
        (pd.date_range("2015-01-31", periods=60, freq="ME"), pd.DateOffset(months=1)),
        (pd.date_range("2015-01-01", periods=30, freq="QS"), pd.DateOffset(months=3)),
        (pd.bdate_range("2024-01-01", periods=200), pd.Timedelta(days=1)),
        (pd.date_range("2024-01-01 09:00", periods=800, freq="bh"), pd.Timedelta(hours=1)),
    ],
)
def test_calendars_are_no_gaps(stamps, frequency):
    report = DataQuality(table(stamps)).timestamps()
    assert (report.frequency, report.coverage, report.uneven, len(report.gaps)) == (frequency, 1, 0, 0)
    assert not kinds_found(table(stamps))


def test_jitter_and_random_arrivals():
    random = np.random.default_rng(0)
    jittered = (HOURS + pd.to_timedelta(random.normal(0, 20, 2000), unit="s")).delete([50, 51])
    report = DataQuality(table(jittered)).timestamps()
    assert (report.absent, report.uneven, report.frequency.round("min")) == (2, 0, pd.Timedelta(hours=1))
    waits = random.exponential(60, 5000)
    waits[2000] = 7200
    report = DataQuality(table(HOURS[0] + pd.to_timedelta(waits.cumsum(), unit="s"))).timestamps()
    assert (report.absent, len(report.gaps)) == (0, 1)
    assert np.isnan(report.coverage)


def test_the_hour_that_repeats_is_no_duplicate_and_no_gap():
    report = DataQuality(table(["2024-10-27T02:30+02:00", "2024-10-27T02:30+01:00"]), time="t").timestamps()
    assert (report.duplicates, report.absent, report.out_of_order, report.frequency) == (
        0,
        0,
        0,
        pd.Timedelta(hours=1),
    )


def test_it_needs_a_time_column():
    with pytest.raises(dqlab.Error, match="no time column"):
        pd.DataFrame({"x": [1]}).dq.timestamps()


@pytest.mark.parametrize(
    "kept",
    [
        np.random.default_rng(0).random(2000) > 0.7,
        (np.arange(2000) < 1000) | (HOURS.hour % 2 == 0),
        (np.arange(2000) < 1400) | (HOURS.hour < 12),
    ],
)
def test_heavy_and_patterned_loss_lowers_the_coverage(kept):
    assert DataQuality(table(HOURS[kept])).timestamps().coverage == pytest.approx(kept.mean(), abs=0.01)


def test_a_group_that_goes_silent_has_a_gap():
    frame = pd.concat(
        [table(HOURS[:size]).assign(g=name) for name, size in {"a": 2000, "b": 2000, "c": 500}.items()]
    )
    dq = DataQuality(frame, by="g")
    assert dq.timestamps().gaps.to_numpy().tolist() == [
        [HOURS[500], HOURS[-1] + pd.Timedelta(hours=1), 1500, "c"]
    ]
    assert 'in group "c"' in repr(dq.findings())


def test_a_stand_in_date_is_a_stray_however_often_it_occurs():
    dq = DataQuality(table(HOURS.append(pd.DatetimeIndex(["1970-01-01"] * 200))))
    assert (len(dq.series("rows")), dq.timestamps().coverage, dq.timestamps().strays) == (85, 1, 200)
    assert DataQuality(table(HOURS[:216:24].append(pd.DatetimeIndex(["1900"])))).options.window == "1D"


@pytest.mark.parametrize("sandbox", ["duckdb"], indirect=True)
def test_several_series_are_told_apart_in_a_database_whose_rows_are_not_fetched(sandbox):
    stamps = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=200, freq="h")})
    frame = stamps.merge(pd.DataFrame({"site": ["north", "south", "east"]}), how="cross")
    findings = sandbox.load("readings", frame).dq.configure(keep_rows=0).findings()
    [found] = [one for one in findings if one.kind == "several_series"]
    assert "site" in found.message
