import numpy as np
import pandas as pd
import pytest
from helpers import reloaded
from scipy import stats
from scipy.spatial.distance import jensenshannon

import dqlab
from dqlab import DataQuality

SCORES = ["ks", "wasserstein", "chi_square", "psi", "jensen_shannon", "p_value", "missing_change"]


def test_numbers_match_scipy(weather):
    winter, summer = (weather[weather.time_hour.dt.month == month] for month in (1, 7))
    ranges = {
        "start": "2013-07-01",
        "end": "2013-08-01",
        "reference_start": "2013-01-01",
        "reference_end": "2013-02-01",
    }
    for table in (summer.dq.drift(winter), weather.dq.drift(**ranges), reloaded(weather.dq).drift(**ranges)):
        for label in ("temp", "wind_dir", "pressure"):
            a, b = summer[label].dropna(), winter[label].dropna()
            assert table.loc[label, "ks"] == pytest.approx(stats.ks_2samp(a, b).statistic)
            assert table.loc[label, "wasserstein"] == pytest.approx(stats.wasserstein_distance(a, b))
        assert table.loc[["temp", "hour", "origin"], "drifted"].tolist() == [True, False, False]
        assert table.loc["time_hour", "status"] == "not evaluated"


@pytest.mark.parametrize("values", [list("abc"), [1, 2, 3]])
def test_categories_match_scipy_and_a_worked_example(values):
    ours, theirs = np.array([500, 300, 200]), np.array([100, 150, 250])
    row = (
        pd.DataFrame({"x": np.repeat(values, ours)})
        .dq.drift(pd.DataFrame({"x": np.repeat(values, theirs)}))
        .loc["x"]
    )
    assert row["chi_square"] == pytest.approx(stats.chi2_contingency([ours, theirs]).statistic)
    assert row["jensen_shannon"] == pytest.approx(jensenshannon(ours, theirs, base=2))
    assert row["psi"] == pytest.approx(2 * 0.3 * np.log(2.5))
    assert (row["ks"], row["drifted"]) == (pytest.approx(0.3), True)


def test_size_alone_is_no_drift_and_chance_is_none_either():
    random = np.random.default_rng(0)

    def sample(rows, shift):
        ids = pd.Series(random.integers(0, 10**12, rows)).astype(str)
        return DataQuality(pd.DataFrame({"x": random.normal(shift, 1, rows), "id": ids}))

    reference = sample(300_000, 0)
    slight = sample(300_000, 0.03).drift(reference)
    assert slight.loc["x", "p_value"] < 1e-6
    assert (slight.loc["x", "status"], slight["drifted"].any()) == ("approximate", False)
    assert sample(300_000, 0.5).drift(reference).loc["x", "drifted"]
    assert not sample(12, 0).drift(reference)["drifted"].any()


def test_awkward_columns():
    ours = pd.DataFrame(
        {"same": 5, "text": "a", "none": np.nan, "lost": np.nan, "kind": "1", "new": 1}, range(50)
    )
    theirs = pd.DataFrame({"same": 5.0, "text": "a", "none": np.nan, "lost": 1, "kind": 1}, range(60))
    table = ours.dq.drift(theirs)
    assert table.loc[["same", "text"], SCORES].to_numpy().tolist() == [[0, 0, 0, 0, 0, 1, 0]] * 2
    assert set(table.loc[["none", "lost", "new"], "status"]) == {"not evaluated"}
    assert table.loc[["lost", "kind", "new"], "drifted"].all()


def test_a_range_is_compared_with_the_rest_by_default(weather):
    dq = DataQuality(weather, by="origin")
    jfk = weather[weather.origin == "JFK"]
    inside = jfk.time_hour >= "2013-10-01"
    for state in (dq, reloaded(dq)):
        found = state.drift(start="2013-10-01", group="JFK").loc["temp", "ks"]
        assert found == pytest.approx(stats.ks_2samp(jfk.temp[inside], jfk.temp[~inside]).statistic)
    with pytest.raises(dqlab.Error, match="something to compare"):
        dq.drift()


def test_values_that_are_all_replaced_are_drift_however_rare_each_is():
    def drifted(ours, theirs):
        return pd.DataFrame({"x": ours}).dq.drift(pd.DataFrame({"x": theirs})).loc["x", "drifted"]

    random = np.random.default_rng(0)
    codes, numbers = [random.integers(0, 500, 1000).astype(str) for _ in "ab"], random.normal(size=1000)
    assert not drifted(*codes)
    assert drifted(codes[0], np.char.add("new", codes[1]))
    assert drifted(numbers, numbers.astype(str))
    assert drifted(numbers, np.where(np.arange(1000) % 2, numbers, np.inf))
    assert drifted(numbers.astype(str), (numbers + 1).astype(str)) is pd.NA


def shop(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "price": random.lognormal(2, 0.6, rows).round(2),
            "country": random.choice(["NO", "SE", "DK"], rows),
            "sku": [f"sku{number}" for number in random.integers(0, 2000, rows)],
        }
    )


@pytest.mark.parametrize(
    ("column", "change", "every", "reason"),
    [
        ("price", lambda values: values * 100, 25, "far outside"),
        ("price", lambda values: values / 100, 25, "far outside"),
        ("price", lambda values: values * 0 - 999, 25, "far outside"),
        ("price", lambda values: np.nan, 25, "missing"),
        ("country", lambda values: None, 25, "missing"),
        ("sku", lambda values: None, 25, "missing"),
        ("country", lambda values: values.str.lower(), 25, "far commoner"),
        ("sku", lambda values: values.str.upper(), 3, "the other lacks"),
    ],
)
def test_a_fault_in_a_few_rows_is_drift_whichever_side_has_it(column, change, every, reason):
    old, new = shop(5000, 0), shop(5000, 1)
    new.loc[::every, column] = change(new.loc[::every, column])
    for table in (new.dq.drift(old), old.dq.drift(new)):
        assert list(table.index[table["drifted"]]) == [column]
        assert reason in table.loc[column, "reason"]


@pytest.mark.parametrize("rows", [200, 1000, 6000])
def test_samples_of_one_table_have_not_drifted(flights, rows):
    shuffled = flights.drop(columns="time_hour").sample(frac=1, random_state=rows)
    assert not shuffled[:rows].dq.drift(shuffled[-5000:])["drifted"].any()


def test_a_drift_rule_tells_new_categories_from_those_that_it_does_not_list():
    suite = dqlab.Suite.from_yaml(dqlab.Suite([dqlab.rules.drift("sku", shop(6000, 0))]).to_yaml())
    for rows in (100, 1000, 10_000):
        like = shop(rows, rows)
        assert suite.validate(like).passed
        assert not suite.validate(like.assign(sku=like["sku"].str.upper())).passed
    half = like.assign(sku=like["sku"].where(like["sku"].str[-1] < "5", like["sku"].str.upper()))
    assert suite.validate(half).to_frame()["observed"][0] == pytest.approx(0.5, abs=0.1)
