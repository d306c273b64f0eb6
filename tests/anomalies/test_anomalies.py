"""anomalies, baselines, change points and explanations."""

import numpy as np
import pandas as pd
import pytest
from helpers import appended, reloaded

import dqlab
from dqlab import DataQuality

START = pd.Timestamp("2024-01-01")


def day(number):
    return START + pd.Timedelta(days=number)


def orders(days=120, per_day=300, seed=0):
    """With a weekly season in the rows and the amounts, and a trend."""
    random = np.random.default_rng(seed)
    number = np.repeat(np.arange(days), random.poisson(np.where(np.arange(days) % 7 >= 5, 0.4, 1) * per_day))
    rows = len(number)
    amount = random.normal(100 + number / 5 + 20 * (number % 7 == 4), 15)
    return pd.DataFrame(
        {
            "t": START + pd.to_timedelta(number + random.random(rows), unit="D"),
            "shop": random.choice(["north", "south", "east"], rows),
            "amount": amount,
            "tax": amount / 5 + random.normal(size=rows),
            "note": np.where(random.random(rows) < 0.3, np.nan, random.random(rows)),
        }
    )


FAULTS = {
    "rows": (lambda f: f.sample(frac=0.2, random_state=0), None),
    "missing_rate": (lambda f: f.assign(amount=f.amount.mask(f.index % 3 == 0)), "amount"),
    "missing_rate, too low": (lambda f: f.fillna({"note": 0.5}), "note"),
    "mean": (lambda f: f.assign(note=f.note + 0.4), "note"),
    "std": (lambda f: f.assign(note=0.5 + (f.note - 0.5) / 5), "note"),
    "share": (lambda f: f.assign(shop=f.shop.replace("north", "NORTH")), "shop"),
    "correlation": (lambda f: f.assign(tax=f.tax.to_numpy()[::-1]), ("amount", "tax")),
}


def with_fault(frame, fault, start=50, end=53):
    inside = frame.t.between(day(start), day(end), inclusive="left")
    return pd.concat([frame[~inside], fault(frame[inside])])


def test_the_blizzard_ranks_high_and_saturdays_do_not(all_flights):
    dq = DataQuality(all_flights)
    top, flagged = dq.anomalies().head(5), dq.weights.to_frame()["anomalous"]
    assert ((top["start"] <= "2013-02-09") & (top["end"] > "2013-02-09")).any()
    assert flagged.mean() <= 0.1
    saturdays = flagged[flagged & (flagged.index.day_of_week == 5)].index.strftime("%m-%d")
    assert set(saturdays) <= {"02-09", "11-30", "12-28"}, "the blizzard, Thanksgiving and Christmas"
    lead = dq.explain("2013-02-08", "2013-02-10").to_frame().iloc[0]
    assert lead["metric"] == "missing_rate"


@pytest.mark.parametrize("per_day", [8, 300])
def test_season_trend_and_small_windows_are_not_anomalous(per_day):
    flagged = [DataQuality(orders(200, per_day, seed)).weights.to_frame()["anomalous"] for seed in range(5)]
    assert pd.concat(flagged).mean() <= 0.01


def test_a_few_rows_may_have_any_mean():
    frame = with_fault(orders(), lambda f: f.nlargest(50, "note")[-2:], 50, 51)
    assert frame.dq.anomalies(metrics=["mean", "median", "missing_rate", "share", "std"]).empty


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_one_region_with_its_measure(name):
    fault, column = FAULTS[name]
    frame = with_fault(orders(), fault)
    for dq in (frame.dq, reloaded(appended(frame, 9000, window="1D"))):
        [region] = dq.anomalies().itertuples()
        assert (region.start, region.end, region.metric, region.column) == (
            day(50),
            day(53),
            name.split(",")[0],
            column,
        )


def test_a_region_leads_to_its_baseline():
    dq = with_fault(orders(), FAULTS["share"][0]).dq
    [region] = dq.anomalies().itertuples()
    band = dq.baseline(region.metric, region.column, **region.options)
    assert band["score"].max() == pytest.approx(region.score)


def test_parts_of_the_date_in_another_zone_are_not_watched(weather):
    dq = DataQuality(weather, window="1h")
    assert dq.anomalies(columns=["hour", "day", "month"]).empty
    assert dq.weights.to_frame()["anomalous"].mean() < 0.1


def test_a_fault_in_one_group_or_in_the_newest_window():
    frame = with_fault(orders(), lambda f: f[f.shop != "east"])
    [region] = DataQuality(frame, by="shop").anomalies(metrics="rows").itertuples()
    assert (region.group, region.observed) == ("east", 0)
    assert region.expected == pytest.approx(100, rel=0.2)
    [region] = with_fault(orders(), FAULTS["mean"][0], 119, 120).dq.anomalies().itertuples()
    assert region.start == day(119)
    assert orders().query("t < @day(119.3)").dq.anomalies().empty, "a day that is not over has few rows"


def test_outliers_by_a_range_or_a_function():
    frame = with_fault(orders(), lambda f: f.assign(note=f.note.mask(f.index % 12 == 0, 1.01)))
    assert frame.dq.anomalies(metrics="outlier_rate").empty
    for rule in ((0, 1), (None, 1), lambda values: values > 1):
        [region] = frame.dq.anomalies(outliers={"note": rule}, metrics="outlier_rate").itertuples()
        assert (region.start, region.end, region.column) == (day(50), day(53), "note")
    assert frame.dq.metric("outlier_rate", "note", high=1) == (frame.note.dropna() > 1).mean()


def test_hours_of_the_day_and_months_of_the_year_are_seasons():
    random = np.random.default_rng(0)
    hours, months = (
        pd.date_range(START, periods=24 * 35, freq="h"),
        pd.date_range("2010", periods=120, freq="MS"),
    )
    for index, season, window in (
        (hours, 50 * (hours.hour >= 9) * (hours.day_of_week < 5), "1h"),
        (months, 50 * (months.month == 12), "MS"),
    ):
        frame = pd.DataFrame({"x": season + random.normal(size=len(index))}, index)
        peak = index[np.flatnonzero(season)[4]]
        frame.loc[peak, "x"] = 0
        [region] = DataQuality(frame, window=window).anomalies().itertuples()
        assert region.start <= peak < region.end
        assert (region.observed, region.expected) == (0, pytest.approx(50, abs=3))


def test_a_constant_history_gives_a_finite_score():
    frame = pd.DataFrame({"x": 5.0, "zero": 0}, pd.date_range(START, periods=40))
    assert frame.dq.anomalies().empty
    frame.iloc[20] = [9.0, 1]
    [region] = frame.dq.anomalies().itertuples()
    assert (region.start, np.isfinite(region.score)) == (day(20), True)


def test_a_short_history_says_so():
    dq = DataQuality(orders(5), window="1D")
    with pytest.warns(UserWarning, match="too short.*5 windows"):
        found = dq.anomalies()
    assert (len(found), "too short" in found.attrs["notes"][0]) == (0, True)
    assert dq.baseline("rows")["expected"].isna().all()
    assert np.isnan(dq.score().parts["stability"])


def test_the_band_and_the_regions_agree_and_follow_the_sensitivity():
    dq = with_fault(orders(), FAULTS["mean"][0]).dq
    band = dq.baseline("mean", "note")
    assert band.index[~band["observed"].between(band["low"], band["high"])].tolist() == [
        day(50),
        day(51),
        day(52),
    ]
    assert (dq.anomaly_map(bins=120) > 1).sum().to_dict() == {
        "t": 0,
        "shop": 0,
        "amount": 0,
        "tax": 0,
        "note": 3,
    }
    assert dq.baseline(lambda values: values.min(), "note")["score"].idxmax() in (day(50), day(51), day(52))
    dq.weights.sensitivity = 0.05
    assert dq.anomalies().empty


@pytest.mark.parametrize("seed", range(4))
def test_a_lasting_shift_is_one_event(seed):
    dq = with_fault(orders(240, seed=seed), FAULTS["mean"][0], 130, 240).dq
    [change] = dq.change_points("mean", "note").itertuples()
    assert (change.start, change.before, change.after) == (
        day(130),
        pytest.approx(0.5, abs=0.02),
        pytest.approx(0.9, abs=0.02),
    )
    regions = dq.anomalies(columns="note")
    assert regions["start"][0] == day(130)
    assert regions["windows"].sum() <= 3
    assert dq.change_points("mean", "amount").empty, "a trend is no shift"
    assert dq.change_points("rows").empty


def test_a_long_fault_that_ends_is_one_region():
    dq = with_fault(orders(300), FAULTS["mean"][0], 100, 150).dq
    assert dq.anomalies().iloc[0].tolist()[:2] == [day(100), day(150)]
    assert dq.change_points("mean", "note")["start"].tolist() == [day(100), day(150)]


def test_noise_and_slow_cycles_have_no_change_points(weather):
    found = 0
    for seed in range(40):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame({"x": random.standard_t(4, 200)}, pd.date_range(START, periods=200))
        found += len(frame.dq.change_points("mean", "x"))
    assert found <= 2
    assert weather.dq.change_points("mean", "temp").empty


def test_explain_names_the_column_the_segment_and_rows():
    def lost(f):
        return f.assign(amount=f.amount.mask((f.shop == "east") & (f.index % 4 > 0) | (f.index % 20 == 0)))

    frame = with_fault(orders(), lost)
    inside = frame[frame.t.between(day(50), day(53))]
    explanation = frame.dq.explain(day(50), day(53))
    assert explanation.to_frame()[["metric", "column"]].to_numpy().tolist() == [["missing_rate", "amount"]]
    assert explanation.to_frame()["observed"][0] == pytest.approx(inside.amount.isna().mean())
    [segment] = explanation.segments.itertuples()
    share = (inside.shop[inside.amount.isna()] == "east").mean()
    assert (segment.segment, segment.value, segment.share) == ("shop", "east", pytest.approx(share))
    assert f"shop = east holds {share:.0%} of the extra missing values in amount" in repr(explanation)
    assert explanation.rows.amount.isna().all()
    pd.testing.assert_frame_equal(explanation.rows, frame.loc[explanation.rows.index])
    assert "need the rows" in repr(reloaded(frame.dq).explain(day(50), day(53)))


def test_explain_lost_rows_and_an_ordinary_range():
    dq = with_fault(orders(), lambda f: f[f.shop != "east"]).dq
    lost = dq.explain(day(50), day(53)).segments.query("metric == 'rows'").iloc[0]
    assert (lost["value"], lost["share"]) == ("east", pytest.approx(1, abs=0.2))
    assert "nothing stands out" in repr(dq.explain(day(80), day(83)))
    with pytest.raises(dqlab.Error, match=r"holds no window.*2024-01-01"):
        dq.explain("2030", "2031")


def hourly(values):
    return DataQuality(
        pd.DataFrame({"x": values}, pd.date_range(START, periods=len(values), freq="h")), window="1D"
    )


def daily(values):
    return DataQuality(pd.DataFrame({"x": values}, pd.date_range(START, periods=len(values))))


@pytest.mark.parametrize(("good", "bad"), [(12, 2), (20, 10), (31, 14), (65, 25), (200, 6)])
def test_a_fault_that_is_still_going_on_is_flagged_whole(good, bad):
    [region] = hourly([1.0] * 24 * good + [None] * 24 * bad).anomalies().itertuples()
    assert (region.start, region.windows) == (day(good), bad)


@pytest.mark.parametrize("days", [10, 20])
def test_a_plain_step_in_a_short_history(days):
    dq = daily([10] * days + [50] * days)
    assert dq.change_points("mean", "x").iloc[:, :3].to_numpy().tolist() == [
        [day(days), pytest.approx(10), pytest.approx(50)]
    ]
    assert dq.anomalies()[["start", "windows"]].to_numpy().tolist() == [[day(days), 1]]


def test_frequent_faults_do_not_hide_each_other():
    values, faulty = np.random.default_rng(0).normal(100, 1, 120), np.arange(3, 120, 10)
    values[faulty] *= 100
    assert np.flatnonzero(daily(values).weights.to_frame()["anomalous"]).tolist() == faulty.tolist()


def test_clean_trends_are_not_anomalous():
    meter = np.random.default_rng(0).poisson(5, 2400).cumsum()
    for dq in (
        daily(np.arange(100) * 0.5),
        daily(1.03 ** np.arange(100)),
        hourly(meter),
        hourly([0, *range(1439)]),
    ):
        assert dq.weights.to_frame()["anomalous"].mean() <= 0.01
        assert dq.change_points("mean", "x").empty


def test_infinities_stray_text_and_blank_ids_are_watched():
    def faulty(values, fault):
        values = pd.Series(values)
        return hourly(values.mask(values.index // 24 == 30, fault).tolist()).anomalies()["start"].tolist()

    numbers = np.random.default_rng(0).normal(100, 1, 1440)
    assert faulty(numbers, np.inf) == faulty([*numbers[1:], "err"], 10_000) == [day(30)]
    assert faulty([f"id{n}" for n in range(1440)], "") == [day(30)]
    assert "Only missing values" in hourly(pd.date_range(START, periods=1440)).anomalies().attrs["notes"][0]


def test_a_flag_is_not_taken_for_the_hour():
    at = pd.date_range("2024-01-01", periods=40 * 48, freq="30min")
    flag = np.random.default_rng(0).random(len(at)) < np.where(at.normalize() == "2024-01-21", 0.9, 0.03)
    found = pd.DataFrame({"at": at, "flag": flag.astype(int)}).dq.anomalies()
    assert found[["start", "column"]].iloc[0].tolist() == [pd.Timestamp("2024-01-21"), "flag"]


@pytest.mark.parametrize("names", [(1, 2, 3, 4), ("winter", "spring", "summer", "autumn")])
def test_the_turn_of_a_season_is_no_anomaly_but_a_change_that_does_not_return_is(names):
    at = pd.date_range("2021-01-01", "2022-12-31")
    season = np.take(names, (at - pd.Timedelta(days=20)).month % 12 // 3)
    found = pd.DataFrame({"at": at, "season": season}).dq.anomalies()
    assert found.empty
    assert "Only missing values are watched in season." in found.attrs["notes"]
    version = np.take(names, np.arange(len(at)) // 200)
    found = pd.DataFrame({"at": at, "version": version}).dq.anomalies()
    assert found.attrs["notes"] == []
    # One row a day shows a number's level, and nothing of a category's share.
    assert (at[200] in set(found["start"])) == isinstance(names[0], int)


def test_a_small_segment_is_not_rounded_to_no_rows():
    frame = pd.DataFrame({"at": pd.date_range(START, periods=40 * 1440, freq="1min"), "shop": "big"})
    frame["x"] = np.random.default_rng(0).normal(100, 1, len(frame))
    frame.loc[::360, "shop"] = "tiny"
    frame.loc[(frame["shop"] == "tiny") & (frame.index // 1440 == 30), "x"] += 500
    assert "and 0.3% of the rows" in repr(frame.dq.explain(day(30), day(31)))
