"""What suggest() proposes, and that it keeps its word on data that it has not seen."""

import numpy as np
import pandas as pd
import pytest
from helpers import appended, reloaded
from test_awkward_frames import COLUMNS, FRAMES

import dqlab
from dqlab import DataQuality, rules


def orders(days, rows=200, first=0, seed=0):
    """Independent rows from fixed distributions, with columns that must move."""
    random = np.random.default_rng([seed, first])
    day = np.repeat(np.arange(first, first + days), random.poisson(rows, days))
    n = len(day)
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(
        np.sort(day * 86_400 + random.integers(0, 86_400, n)), "s"
    )
    zips, price = random.integers(0, 40, n), random.lognormal(3, 0.6, n).round(2)
    change = random.normal(size=n)
    return pd.DataFrame(
        {
            "at": at,
            "m": at.month,
            "number": first * 10 * rows + np.arange(n) + 5000,
            "shop": random.choice(["north", "south", "west"], n, p=[0.5, 0.3, 0.2]),
            "customer": [f"C-{k:05d}" for k in random.integers(0, 100 * (day + 2))],
            "zip": [f"0{1000 + k}" for k in zips],
            "city": [f"Town {chr(65 + k // 4)}" for k in zips],
            "price": price,
            "paid": (price * random.uniform(0.6, 1, n)).round(2),
            "rating": np.where(random.random(n) < 0.1, np.nan, random.normal(size=n)),
            "change": change,
            "effect": change * random.lognormal(size=n),
        }
    )


def of(suite, column, kind=None):
    return [rule for rule in suite if column in rule.columns and kind in (None, rule.kind)]


def failed(report):
    frame = report.to_frame()
    return frame["rule"][frame["status"].isin(["failed", "error"])].tolist()


def assert_only_listed_exceptions(suite, data):
    report = suite.validate(data)
    assert "error" not in set(report.to_frame()["status"]), report
    segments = report.segments()
    for rule, status in zip(report.rules, report.to_frame()["status"], strict=True):
        listed = rule.exceptions
        rows = data.index.get_indexer(report.failing_rows(rule).index)
        assert set(rows) == set(listed["row"].dropna()), rule
        assert set(segments["start"][segments["rule"] == rule.name].dropna()) <= set(listed["start"]), rule
        assert status in ("passed", "not evaluated") or len(listed), rule


@pytest.fixture(scope="module")
def past():
    return orders(60)


@pytest.fixture(scope="module")
def learned(past):
    return past.dq.suggest()


def test_later_clean_batches_pass(learned):
    alarms = [failed(learned.validate(orders(1, first=day))) for day in range(60, 460, 8)]
    assert sum(map(bool, alarms)) <= 2, alarms


FAULTS = {
    "nulls": lambda b: b.assign(rating=b["rating"].mask(b.index % 5 < 2)),
    "unit": lambda b: b.assign(price=b["price"] * 60, paid=b["paid"] * 60),
    "stand-in": lambda b: b.assign(rating=b["rating"].mask(b.index == 7, -999)),
    "stuck number": lambda b: b.assign(rating=0.1),
    "stuck text": lambda b: b.assign(customer="C-00001"),
    "swap": lambda b: b.assign(price=b["paid"], paid=b["price"]),
    "case": lambda b: b.assign(customer=b["customer"].str.lower()),
    "padding": lambda b: b.assign(shop=b["shop"].mask(b.index == 3, "west ")),
    "short": lambda b: b[::4],
    "doubled": lambda b: pd.concat([b, b]),
    "dropped": lambda b: b.drop(columns="paid"),
    "silent shop": lambda b: b[b["shop"] != "west"],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_batch_fails(learned, fault):
    batch = orders(1, first=100)
    assert learned.validate(batch).passed
    assert not learned.validate(FAULTS[fault](batch)).passed


def test_one_bad_day_among_many_is_named(learned):
    later = orders(20, first=70)
    assert learned.validate(later).passed
    later.loc[later["at"].dt.date.astype(str) == "2024-03-15", "rating"] = np.nan
    assert learned.validate(later).segments()["start"].tolist() == [pd.Timestamp("2024-03-15")]


def test_what_must_move_is_not_frozen(learned):
    assert of(learned, "m", "between") == [rules.between("m", 1, 12)]
    assert of(learned, "number", "between") == [rules.between("number", low=0)]
    assert not of(learned, "at", "between") + of(learned, "customer", "one_of")
    assert of(learned, "customer", "matches") == [rules.matches("customer", "[A-Z]-[0-9]{5}")]


def test_the_relations_that_were_put_in_are_found(learned):
    expected = [
        rules.primary_key("number"),
        rules.compare("paid", "<=", "price"),
        rules.same_sign("change", "effect"),
        rules.determines("zip", "city"),
        rules.increasing("at", severity="warning"),
        rules.one_of("shop", ["north", "south", "west"]),
    ]
    assert [rule for rule in expected if rule not in learned] == []
    assert {"schema", "row_count", "expected_groups", "drift", "correlation", "max_gap"} <= {
        r.kind for r in learned
    }
    assert len([rule for rule in learned if rule.kind in ("compare", "determines", "same_sign")]) == 3
    assert rules.not_null("number") not in learned, "the primary key implies it"
    assert len(learned) <= 5 * 12


def test_each_suggestion_explains_itself(learned, past):
    for rule in learned:
        assert rule.reason
        assert rule.evidence
        assert eval(rule.code, {"rules": rules, "pd": pd}) == rule
        assert len(rule.record) == 60
    assert_only_listed_exceptions(learned, past)
    assert dqlab.Suite.from_yaml(learned.to_yaml()) == learned


def test_the_record_is_of_windows_left_out_of_the_fit(past):
    frame = past.copy()
    frame.loc[frame["at"].dt.date.astype(str) == "2024-01-05", "shop"] = np.resize(
        ["north", "south", "west", "pop-up"], (frame["at"].dt.date.astype(str) == "2024-01-05").sum()
    )
    [rule] = of(frame.dq.suggest(false_alarms=0.05), "shop", "one_of")
    assert "pop-up" in rule.parameters["values"]
    assert rule.record["start"][~rule.record["held"]].tolist() == [pd.Timestamp("2024-01-05")]


def test_dirt_sets_no_bound_and_is_listed(weather):
    for dq in (weather.dq, reloaded(weather.dq)):
        [rule] = of(dq.suggest(), "wind_speed", "between")
        assert weather["wind_speed"].nlargest(2).iloc[1] <= rule.parameters["high"] < 100
        assert rule.severity == "error"
    suite = weather.dq.suggest()
    assert of(suite, "wind_speed", "between")[0].exceptions["row"].tolist() == [
        weather["wind_speed"].idxmax()
    ]
    assert rules.primary_key("origin", "time_hour") in suite
    assert_only_listed_exceptions(suite, weather)


def test_wrong_text_and_repeated_keys_are_exceptions(past):
    frame = past.copy()
    frame.loc[[5, 6, 7], "shop"] = ["NORTH", "n/a", "soutth"]
    frame.loc[9, "number"], frame.loc[20:25, "price"] = frame.loc[8, "number"], -999
    suite = frame.dq.suggest()
    assert of(suite, "shop", "one_of")[0].exceptions["row"].tolist() == [5, 6, 7]
    assert of(suite, "number", "primary_key")[0].exceptions["row"].tolist() == [9]
    assert of(suite, "price", "between")[0].parameters["low"] == 0
    assert_only_listed_exceptions(suite, frame)


def test_a_window_of_weight_zero_teaches_nothing(past):
    frame = past[["at", "change"]].copy()
    frame.loc[frame["at"] < "2024-01-11", "change"] += 50
    dq = DataQuality(frame)
    dq.weights.set("2024-01-01", "2024-01-11", 0)
    [rule] = of(dq.suggest(), "change", "between")
    assert rule.parameters["high"] < 30
    assert len(rule.exceptions) == (frame["at"] < "2024-01-11").sum()


def test_one_batch_gets_bounds_from_sampling_error():
    def batch(rows, seed, shift=0):
        return pd.DataFrame({"x": np.random.default_rng(seed).normal(shift, 1, rows)})

    def width(suite):
        [band] = of(suite, "x", "drift")
        return band.parameters["max_distance"]

    small, large = batch(150, 0).dq.suggest(), batch(1500, 0).dq.suggest()
    # Smirnov's limit at one in a hundred, for two samples.
    assert width(small) > 1.63 * np.sqrt(2 / 150) > width(large) - 0.1
    assert sum(not small.validate(batch(150, seed)).passed for seed in range(1, 41)) <= 1
    assert not large.validate(batch(1500, 1, shift=0.5)).passed
    assert "far smaller than the 1,500" in repr(large.validate(batch(5, 1)))


def test_a_tighter_budget_gives_wider_bounds(past):
    def high(budget):
        suite = DataQuality(past[["at", "rating"]]).suggest(false_alarms=budget)
        return next(
            rule.parameters["high"] for rule in suite if rule.parameters.get("metric") == "missing_rate"
        )

    assert high(0.0001) > high(0.02) > high(0.5) > 0.1


def test_bands_expect_the_batches_that_came():
    frame = orders(70, rows=40)
    weekly = DataQuality()
    for _, week in frame.groupby(frame["at"].dt.isocalendar().week):
        weekly.append(week)
    [count] = [rule for rule in weekly.suggest() if rule.kind == "row_count"]
    assert (count.parameters["per"]["window"], count.parameters["per"]["rows"]) == (
        "7D",
        pytest.approx(280, abs=20),
    )
    timeless = appended(frame[["shop", "price"]][:2500], 250).suggest()
    assert timeless.validate(frame[["shop", "price"]][2500:2750]).passed
    assert not timeless.validate(frame[["shop", "price"]][:60]).passed


def test_freshness_is_only_for_data_that_is_current(past, learned):
    current = past[["at", "price"]].assign(at=past["at"] + (pd.Timestamp.now() - past["at"].max()))
    [rule] = of(current.dq.suggest(), "at", "freshness")
    assert not dqlab.Suite(rule).validate(current[:200]).passed
    assert not of(learned, "at", "freshness")


def test_a_saved_state_gives_the_same_bands(past, learned):
    suite = reloaded(past.dq).suggest()
    bands = [rule for rule in learned if rule.kind in ("metric", "row_count", "not_null", "one_of")]
    # Repeated rows, like keys, can only be looked for in the rows.
    assert [rule.short_name for rule in bands if rule not in suite] == ["duplicate_rows"]
    assert "rows were let go" in suite.notes[-1]
    assert rules.not_null("shop") in reloaded(past.dq, values=False).suggest()


def test_foreign_keys_are_found_by_name_and_by_value(flights):
    tables = {name: dqlab.datasets.load(name) for name in ("planes", "airlines", "airports", "weather")}
    suite = flights[["carrier", "tailnum", "origin", "dest", "time_hour", "year"]].dq.suggest(tables=tables)
    found = {(rule.columns, rule.parameters["table"]): rule for rule in suite if rule.kind == "foreign_key"}
    assert set(found) == {
        (("carrier",), "airlines"),
        (("tailnum",), "planes"),
        (("origin",), "airports"),
        (("dest",), "airports"),
        (("origin", "time_hour"), "weather"),
    }
    orphans = flights.index[~flights["dest"].isin(tables["airports"]["faa"])]
    assert found[("dest",), "airports"].exceptions["row"].tolist() == orphans.tolist()
    assert suite.validate(flights[:140]).to_frame().query("status == 'error'").empty


def test_a_target_adds_the_rules_of_training():
    random = np.random.default_rng(0)
    x = random.normal(size=3000).round(3)
    y = np.where(x + random.normal(size=3000) > 2, "yes", "no")
    frame = pd.DataFrame({"x": x, "z": random.normal(size=3000), "refund": (y == "yes") * 5.0, "y": y})
    frame.loc[1] = [*frame.loc[0, ["x", "z", "refund"]], "yes" if y[0] == "no" else "no"]
    frame.loc[2, "y"] = None
    suite = frame.dq.suggest(target="y")
    assert of(suite, "y", "not_null")[0].exceptions["row"].tolist() == [2]
    assert "Drop refund," in of(suite, "y", "no_leakage")[0].reason
    [conflicts] = [rule for rule in of(suite, "y", "determines") if rule.columns == ("x", "z", "y")]
    assert conflicts.exceptions["row"].tolist() == [1]
    [balance] = [rule for rule in of(suite, "y") if rule.parameters.get("metric") == "share"]
    assert balance.parameters["low"] < np.mean(y == "yes") < balance.parameters["high"] < 0.2
    honest = frame.drop(columns="refund").dq.suggest(target="y")
    assert not dqlab.Suite(of(honest, "y", "no_leakage")).validate(frame).passed


def test_a_rejected_rule_stays_away_when_its_bounds_change(past):
    dq = DataQuality(past[["at", "price"]])
    dq.reject(of(dq.suggest(), "price", "between"))
    assert not of(reloaded(dq.append(orders(5, first=60)[["at", "price"]])).suggest(), "price", "between")


@pytest.mark.parametrize("name", [*FRAMES, *COLUMNS])
def test_awkward_frames_pass_their_own_rules(name):
    frame = FRAMES[name] if name in FRAMES else pd.DataFrame({"x": COLUMNS[name][0]})
    for data in (frame, pd.concat([frame] * 20)):
        data = data.reset_index(drop=True)
        suite = data.dq.suggest()
        assert not [note for note in suite.notes if note.startswith("Not learned")]
        assert_only_listed_exceptions(suite, data)
        assert reloaded(data.dq.accept(suite)).constraints == suite


@pytest.mark.parametrize(
    "options", [{"false_alarms": 2}, {"false_alarms": 0}, {"target": "nope"}, {"tables": [1]}]
)
def test_bad_arguments_are_refused(past, options):
    with pytest.raises(dqlab.Error):
        past.dq.suggest(**options)


@pytest.mark.parametrize("as_text", [False, True])
def test_a_column_that_is_filled_only_for_a_rare_class_is_leakage(as_text):
    random = np.random.default_rng(0)
    label, amount = random.random(2000) < 0.05, pd.Series(random.random(2000))
    refund = amount.astype(str).where(label) if as_text else amount.where(label, 0)
    frame = pd.DataFrame({"y": label, "refund": refund, "name": amount.astype(str)})
    [rule] = of(DataQuality(frame).suggest(target="y"), "y", "no_leakage")
    assert "Drop refund," in rule.reason


@pytest.mark.parametrize(
    ("common", "rare", "is_typo"),
    [
        ("Fixed wing multi engine", "Fixed wing single engine", False),
        ("active", "inactive", False),
        ("Class A", "Class B", False),
        ("shipped", "shiped", True),
        ("heart failure", "heart fialure", True),
    ],
)
def test_a_rare_value_with_another_meaning_is_no_typo(common, rare, is_typo):
    frame = pd.DataFrame({"a": [common, "other"] * 900 + [rare] * 6, "b": 0, "c": 0})
    [rule] = of(DataQuality(frame).suggest(), "a", "one_of")
    assert (rare not in rule.parameters["values"]) == is_typo


def test_labels_of_the_day_are_not_frozen_when_there_is_no_time_column():
    def loaded(days, first):
        at = orders(days, rows=400, first=first)["at"]
        labels = {"name": at.dt.month_name(), "file": at.dt.strftime("f%j"), "rest": at.dt.day_of_week > 4}
        return pd.DataFrame({"at": at, "until": at + pd.Timedelta("1h"), **labels})

    suite = DataQuality(loaded(24, 21)).suggest()
    assert "these hold times: at and until." in suite.notes[-1]
    assert [failed(suite.validate(loaded(1, day))) for day in (61, 63)] == [[], []]


def test_a_mean_that_wanders_has_room_for_the_next_season():
    random = np.random.default_rng(0)
    level = np.repeat(10 * np.cos(np.arange(-30, 90) / 20) + random.normal(size=120), 24)
    hours = pd.date_range("2024-01-01", periods=len(level), freq="h")
    frame = pd.DataFrame({"temp": level + random.normal(size=len(level))}, hours)
    suite = DataQuality(frame[: 60 * 24], window="1D").suggest()
    assert failed(suite.validate(frame[60 * 24 :])) == []
    assert failed(suite.validate(frame[: 24 * 5] * 1.8 + 32))


def test_a_route_that_is_flown_every_day_is_no_dirt(all_flights):
    [rule] = of(all_flights.loc[all_flights["month"] < 7, ["distance"]].dq.suggest(), "distance", "between")
    assert rule.parameters["high"] > 4983
    assert rule.exceptions.empty


def test_a_few_days_do_not_fix_a_level_or_the_names_of_servers(past):
    frame = past[past["at"] < "2024-01-04"][["at", "price"]]
    frame = frame.assign(
        host=np.resize(["pod-1", "pod-2"], len(frame)), share=np.linspace(0, 40, len(frame)) % 1
    )
    suite = frame.dq.suggest()
    assert suite.validate(frame[:200].assign(price=frame["price"] + 30, host=["pod-3", "pod-4"] * 100)).passed
    assert of(suite, "share", "between")[0].parameters["high"] == 1


def test_constraints_come_before_the_bands_and_keep_their_group(learned):
    assert learned == learned.constraints + learned.bands
    assert {"metric", "drift", "row_count"} <= {rule.kind for rule in learned.bands}
    assert not any(rule.marks_rows or rule.kind == "schema" for rule in learned.bands)
    groups = ["constraint"] * len(learned.constraints) + ["band"] * len(learned.bands)
    assert dqlab.Suite.from_yaml(learned.to_yaml()).to_frame()["group"].tolist() == groups
    assert repr(learned).splitlines()[len(learned.constraints) + 1].startswith("Bands")
