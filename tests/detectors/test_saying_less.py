"""One finding for each fact, and none for blanks that are no fault."""

import numpy as np
import pandas as pd
import pytest
from helpers import appended, kinds_found, reloaded

from dqlab import DataQuality

ROWS = 600


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def parcels(random):
    sizes = {name: random.uniform(1, 50, ROWS).round(2) for name in ("width", "height", "depth", "mass")}
    shop, year = random.choice(["north", "south", "east", "west"], ROWS), random.integers(2000, 2020, ROWS)
    return pd.DataFrame({"id": range(ROWS), "shop": shop, "year": year, **sizes})


def messages(frame, **options):
    return [found.message for found in DataQuality(frame, **options).findings()]


def test_columns_that_lack_the_same_rows_are_one_finding_however_the_table_came(parcels):
    parcels.loc[::10, ["width", "height"]] = np.nan
    parcels.loc[1::10, "mass"] = np.nan
    due = ["width and height are missing in the same 60 rows (10%).", "mass is missing in 60 rows (10%)."]
    for dq in (parcels.dq, parcels[::-1].dq, reloaded(appended(parcels, 70, keep_rows=0))):
        assert [found.message for found in dq.findings()] == due
    assert parcels.dq.findings().by_column().to_frame()["column"].tolist() == ["width", "height", "mass"]


def test_columns_that_lack_nearly_the_same_rows_keep_their_counts(parcels):
    parcels.loc[::10, ["width", "height"]] = np.nan
    parcels.loc[1, "height"] = np.nan
    [found] = parcels.dq.findings()
    assert "nearly the same rows, 60 to 61 each" in found.message
    assert [part.rows for part in found.parts] == [60, 61]


@pytest.mark.parametrize(
    ("rows", "place"),
    [
        ("year < 2004", "In all of them, year is before 2004."),
        ("year >= 2017", "In all of them, year is 2017 or later."),
        ("shop == 'east'", 'They are the rows where shop is "east".'),
        ("shop == 'east' and id % 2 == 0", 'In all of them, shop is "east".'),
        ("id % 7 == 0", "%)."),
    ],
)
def test_a_finding_says_where_values_are_missing(parcels, rows, place):
    parcels.loc[parcels.eval(rows), "mass"] = np.nan
    [message] = messages(parcels)
    assert message.endswith(place)


def test_empty_rows_are_one_finding(parcels):
    parcels.iloc[[5, 9, 70], 1:] = np.nan
    assert messages(parcels) == ["3 rows (0.5%) are empty but for id."]


def test_boxes_skipped_questions_and_optional_parts_are_no_findings(parcels, random):
    smokes = random.random(ROWS) < 0.4
    poll = parcels.assign(
        gift=np.where(random.random(ROWS) < 0.2, "x", None),
        smokes=np.where(smokes, "Yes", "No"),
        packs=np.where(smokes, random.integers(1, 9, ROWS), np.nan),
        middle_name=random.choice(np.array(["Ann", "Lee", "Joseph", None]), ROWS),
        address_line_2=random.choice(np.array(["Rear", "Basement", None]), ROWS),
    )
    assert messages(poll) == []
    assert not len(reloaded(poll.dq).findings())
    poll.loc[poll.index[smokes][:5], "packs"] = np.nan
    assert messages(poll) == []
    poll.loc[poll.index[smokes][:150], "packs"] = np.nan
    assert kinds_found(poll) == {("packs", "missing_values")}


def test_a_slip_in_many_columns_is_one_finding_with_all_its_cells(random):
    frame = pd.DataFrame({name: random.choice(["north", "south"], ROWS) for name in "abcde"})
    for at, name in enumerate(frame):
        frame.loc[at, name] = "NORTH"
    findings = frame.assign(id=range(ROWS)).dq.findings()
    assert [found.kind for found in findings] == ["spellings"]
    assert findings.cells()[["row", "column"]].to_numpy().tolist() == list(map(list, enumerate("abcde")))
    assert len(findings.by_column()) == 5


def test_many_columns_with_gaps_of_their_own_are_listed_together(random):
    shares = {f"c{at}": 0.1 + at / 20 for at in range(9)}
    frame = pd.DataFrame(random.random((ROWS, 9)), columns=list(shares)).assign(a=range(ROWS))
    frame = frame.assign(**{name: random.random(ROWS) for name in "xyz"})
    for name, share in shares.items():
        frame.loc[random.random(ROWS) < share, name] = np.nan
    findings = frame.dq.findings()
    assert len(findings) == 4
    counts = findings.by_column().to_frame().set_index("column")["rows"]
    assert counts.to_dict() == frame[list(shares)].isna().sum().to_dict()


def test_a_rare_yes_or_amount_is_not_nearly_constant(parcels):
    is_rare = parcels["id"] < 2
    assert messages(parcels.assign(late=np.where(is_rare, "Yes", "No"), refund=is_rare * 12.5)) == []


def test_equal_rows_are_a_question_unless_something_names_them(parcels):
    for frame, is_asked in ((parcels, False), (parcels.drop(columns="id"), True)):
        doubled = pd.concat([frame, frame[:7]], ignore_index=True)
        [found], [fix] = doubled.dq.findings(), doubled.dq.suggest_fixes()
        assert (found.kind, found.rows, bool(found.question)) == ("duplicate_rows", 7, is_asked)
        assert (fix.finding, fix.count, fix.reason) == (found.kind, 7, found.message)


def test_a_show_with_breaks_has_no_gaps(random):
    days = pd.date_range("2010-01-04", periods=1400)
    aired = days[(days.day_of_week < 4) & (np.arange(1400) // 7 % 5 != 4)]
    aired = aired.append(aired[::40]).sort_values()
    guests = ["".join(random.choice(list("abcdefghilmnop"), 9)) for _ in aired]
    shows = pd.DataFrame({"aired": aired, "guest": guests})
    assert messages(shows) == []
    assert not len(shows.dq.suggest_fixes())
    assert ("aired", "absent_times") in kinds_found(shows, structure="series")


def test_what_follows_from_a_wrong_cell_joins_its_finding(random):
    count, price = random.integers(1, 9, ROWS), random.uniform(5, 50, ROWS).round(2)
    orders = pd.DataFrame({"total": (count * price).round(2), "quantity": count, "price": price})
    orders.loc[7, "price"] = 90_000
    findings = orders.assign(id=range(ROWS)).dq.findings()
    assert [(found.column.label, found.kind) for found in findings] == [("price", "extreme_values")]
    assert set(findings.cells()["row"]) == {7}


def test_flags_excuse_no_blanks_that_they_do_not_cause(parcels, random):
    flags = {name: random.choice(["Yes", "No"], ROWS, p=[0.9, 0.1]) for name in ("Paid?", "Sent?", "Signed?")}
    frame = pd.concat([pd.DataFrame(flags), parcels], axis=1)
    frame.loc[::3, "mass"] = np.nan
    assert kinds_found(frame.assign(weighed=frame["mass"].notna())) == {("mass", "missing_values")}


def test_a_lone_column_of_one_word_is_no_tick_box(parcels):
    assert messages(parcels.assign(currency=np.where(parcels["id"] % 3, "USD", None))) == [
        "currency is missing in 200 rows (33.3%)."
    ]


def test_a_dry_day_is_no_anomaly_where_it_rained_on_that_date_in_other_years():
    random, days = np.random.default_rng(0), pd.date_range("2012-01-01", "2015-12-31")
    rain = (random.exponential(8, len(days)) * (random.random(len(days)) < 0.45)).round(1)
    found = DataQuality(pd.DataFrame({"day": days, "rain": rain})).anomalies()
    assert (found["observed"] > found["expected"]).all()


def test_a_series_of_working_days_has_holidays_but_no_long_outage():
    days = pd.bdate_range("2020-01-01", "2021-12-31")
    frame = pd.DataFrame({"day": days, "close": np.random.default_rng(0).normal(50, 1, len(days))})
    frame = frame[frame.index % 28 != 9]
    assert "rows" not in DataQuality(frame).anomalies()["metric"].tolist()
    outage = frame[~frame["day"].between("2021-03-01", "2021-03-20")]
    assert "rows" in DataQuality(outage).anomalies()["metric"].tolist()


def test_amounts_in_text_repeat_by_chance_as_numbers_do():
    prices = pd.DataFrame({"price": np.random.default_rng(0).lognormal(3, 0.7, 2000).round(2)})
    for frame in (prices, prices.astype(str)):
        assert "duplicate_rows" not in [one.kind for one in DataQuality(frame).findings()]


def test_zeros_in_many_columns_are_one_finding():
    frame = pd.DataFrame(np.random.default_rng(0).normal(100, 5, (ROWS, 5)).round(1), columns=list("abcde"))
    frame.loc[7] = 0.0
    [found] = DataQuality(frame).findings()
    assert (found.kind, [part.column.label for part in found.parts]) == ("implausible_zeros", list("abcde"))


def test_a_column_with_an_empty_label_is_still_the_subject():
    [found] = DataQuality(pd.DataFrame({"": [1, 2, "three"]})).findings()
    assert found.message.startswith("The column with no name has mixed types")
