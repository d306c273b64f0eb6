import sqlite3

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules

SALES = pd.DataFrame(
    {
        "qty": [3, 2, 1, 0, 4],
        "price": [0.1, 5.0, 10.0, 2.0, 1.0],
        "total": [0.3, 12.0, 10.01, 0.0, np.nan],
        "unit": ["kg", "kg", "box", None, "box"],
    }
)
CASES = [
    (rules.holds("total == qty * price"), [1, 2]),
    (rules.holds("total == qty * price", tolerance=0.01), [1]),
    (rules.holds("total != qty * price", tolerance=0.01), [0, 2, 3]),
    (rules.holds("total <= qty * price", tolerance=0.01), [1]),
    (rules.holds("qty > 0 and total >= qty * price", tolerance=0.01), [3]),
    (rules.holds("coalesce(total, 0) == qty * price", tolerance=2), [4]),
    (rules.holds("unit != 'box' or total is not None"), [4]),
    (rules.holds("unit not in ['kg']"), [0, 1]),
]


def failing(rule, frame):
    return dqlab.Suite(rule).validate(frame).failing_rows().index.tolist()


@pytest.mark.parametrize(("rule", "rows"), CASES)
def test_the_rows_that_break_a_statement(rule, rows):
    assert failing(rule, SALES) == rows
    assert failing(rule, SALES.astype({"qty": "uint8"})) == rows
    assert failing(rule, SALES.astype({"qty": str, "price": str})) == rows


@pytest.mark.parametrize(("rule", "rows"), CASES)
def test_sqlite_refuses_the_same_rows(rule, rows):
    export, refused = dqlab.Suite(rule).to_sql("sales", dialect="sqlite"), []
    assert not export.skipped
    database = sqlite3.connect(":memory:")
    database.executescript(export.text)
    names = [row[1] for row in database.execute("PRAGMA table_info(sales)")]
    for row, *values in SALES[names].itertuples():
        try:
            database.execute(f"INSERT INTO sales VALUES ({', '.join('?' * len(names))})", values)
        except sqlite3.IntegrityError:
            refused.append(row)
    database.close()
    assert refused == rows


def test_times_are_compared_exactly_and_their_seconds_within_the_tolerance():
    start = pd.to_datetime(["2024-01-01 10:00:00"] * 2)
    trips = pd.DataFrame(
        {"start": start, "end": start + pd.to_timedelta([620, 900], unit="s"), "minutes": 10}
    )
    assert failing(
        rules.holds("end >= start and minutes == seconds(end - start) / 60", tolerance=1), trips
    ) == [1]


@pytest.mark.parametrize(
    "given",
    [("a * b", None), ("a ==", None), ({"a": 1}, None), ("a == b", -1), ("a == b", "1"), ("1 == 1", 0)],
)
def test_what_is_no_statement_or_no_tolerance_is_refused(given):
    with pytest.raises(dqlab.Error):
        rules.holds(given[0], tolerance=given[1])


def test_an_order_that_only_the_units_give_is_not_suggested():
    random = np.random.default_rng(0)
    distance = random.lognormal(0.5, 0.9, 2000).round(2)
    trips = pd.DataFrame(
        {"distance": distance, "fare": (2.5 + distance * random.uniform(2, 4, 2000)).round(2)}
    )
    assert "compare" not in {rule.kind for rule in dqlab.DataQuality(trips).suggest()}


@pytest.mark.parametrize("stored", [float, str])
def test_a_formula_is_suggested_and_stops_a_batch_that_breaks_it(stored):
    random = np.random.default_rng(0)
    sales = pd.DataFrame(
        {"qty": random.integers(1, 9, 800), "unit price": random.uniform(5, 50, 800).round(2)}
    )
    sales["total"] = (sales.qty * sales["unit price"]).round(2)
    suite = dqlab.DataQuality(sales.astype(stored)).suggest()
    [rule] = [one for one in suite if one.kind == "holds"]
    assert (rule.parameters["statement"], rule.parameters["tolerance"]) == (
        "total == qty * `unit price`",
        0.01,
    )
    sales.loc[:15, "total"] += 1
    assert not suite.validate(sales.astype(stored)).passed
