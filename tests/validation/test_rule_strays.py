"""One stray cell never changes what a column's other cells mean in a rule."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules

ROWS, STRAY = 60, 7
AMOUNTS = pd.Series(np.random.default_rng(0).permutation(ROWS) * 150.5)
DAYS = pd.Series(pd.date_range("2024-01-01", periods=ROWS))
CLEAN = pd.DataFrame(
    {
        "x": AMOUNTS,
        "y": AMOUNTS.where(AMOUNTS > 2000, 900.0),
        "day": DAYS,
        "flag": np.arange(ROWS) % 3 == 0,
        "long": 2**60 + np.arange(ROWS),
        "gap": None,
    }
)
SPELLINGS = {
    "plain": (str, "%Y-%m-%d"),
    "grouped": ("{:,.2f}".format, "%d %b %Y"),
    "european": (lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,")), "%d/%m/%Y"),
}
RULES = [
    rules.between("x", 200, 5000),
    rules.between("day", "2024-01-05", "2024-02-10"),
    rules.between("long", high=2**60 + 50),
    rules.one_of("x", list(AMOUNTS[:40])),
    rules.one_of("flag", [True]),
    rules.one_of("day", ["2024-01-02", "2024-02-01"]),
    rules.not_null("gap", where="day == '2024-02-01'"),
    rules.compare("x", "<=", "y"),
    rules.compare("x", "==", "y"),
    rules.increasing("x"),
    rules.increasing("day", strict=True),
    rules.not_null("gap", where="x > 1000"),
    rules.not_null("gap", where="x < y"),
    rules.not_null("gap", where="day >= '2024-02-03'"),
    rules.not_null("gap", where="flag"),
]


def as_text(spelling, stray):
    number, day = SPELLINGS[spelling]
    frame = CLEAN.assign(
        x=CLEAN["x"].map(number), y=CLEAN["y"].map("{:.3f}".format), day=DAYS.dt.strftime(day)
    )
    frame = frame.astype({"flag": str, "long": str})
    frame.loc[STRAY, ["x", "y", "day", "flag", "long"]] = stray
    return frame


@pytest.mark.parametrize(("spelling", "stray"), [("plain", "?"), ("grouped", "abc"), ("european", "k.A.")])
def test_the_other_rows_fail_as_they_would_without_it(spelling, stray, tmp_path):
    dirty, suite = as_text(spelling, stray), dqlab.Suite(RULES)
    dirty.to_csv(tmp_path / "a.csv", index=False)
    dd = pytest.importorskip("dask.dataframe")
    expected = suite.validate(CLEAN.drop(STRAY))
    for data in (dirty, tmp_path / "a.csv", dd.from_pandas(dirty, npartitions=6)):
        report = suite.validate(data)
        for rule in RULES:
            found = set(report.failing_rows(rule).index)
            assert found - {STRAY} == set(expected.failing_rows(rule).index), rule
            assert STRAY not in found or not rule.parameters["where"], rule


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_rules_of_batches_take_it_for_a_missing_value(spelling, tmp_path):
    dirty, clean = as_text(spelling, "abc"), CLEAN.drop(STRAY)
    suite = dqlab.Suite(
        [
            rules.metric("mean", "x", low=0),
            rules.metric("max", "day", low="2024-01-01"),
            rules.metric("mean", "flag", low=0),
            rules.correlation("x", "y", low=0),
            rules.max_gap("day", "1D"),
            rules.drift("x", clean),
            rules.drift("x", dirty),
            rules.row_count(20, per={"time": "day", "window": "1MS"}),
        ]
    )
    dirty.to_parquet(tmp_path / "a.parquet")
    figures = ["status", "tested", "observed"]
    for data in (dirty, tmp_path / "a.parquet"):
        found, expected = (suite.validate(one).to_frame()[figures] for one in (data, clean))
        pd.testing.assert_frame_equal(found, expected)


def test_codes_and_versions_stay_text():
    frame = pd.DataFrame({"a": ["007", "010", "011", "?"], "b": ["7", "10", "11", "?"]})
    assert len(dqlab.Suite([rules.compare("a", "==", "b")]).validate(frame).failing_rows()) == 3
    frame = pd.DataFrame({"a": ["1.10", "2.5", "3.5"], "b": ["1.1", "2.5", "3.5"]})
    assert len(dqlab.Suite([rules.compare("a", "==", "b")]).validate(frame).failing_rows()) == 1


@pytest.mark.parametrize(
    ("where", "tested"),
    [
        ("zip == '10001'", 2),
        ("zip == 'N1'", 0),
        ("zip != 'N1'", 3),
        ("flag == 1", 1),
        ("bit", 2),
        ("zip > '10001'", 1),
    ],
)
def test_a_filter_is_not_emptied_by_how_its_value_is_written(where, tested):
    frame = pd.DataFrame({"zip": [10001, 10001, 10002], "flag": [True, False, False], "bit": [1, 1, 0]})
    assert dqlab.Suite([rules.not_null("zip", where=where)]).validate(frame).to_frame()["tested"][0] == tested
