"""Each metric against pandas, NumPy or SciPy."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from helpers import appended, assert_same_value, reloaded
from scipy import stats

import dqlab
from dqlab import DataQuality

ANY_KIND = {
    "rows": len,
    "missing_count": lambda s: s.isna().sum(),
    "missing_rate": lambda s: s.isna().mean(),
    "distinct": lambda s: s.nunique(),
    "unique": lambda s: (s.value_counts() == 1).sum(),
    "mode": lambda s: s.mode()[0],
    "entropy": lambda s: stats.entropy(s.value_counts()),
}
ORDERED = {name: getattr(pd.Series, name) for name in ("min", "max", "median")}
NUMERIC = {name: getattr(pd.Series, name) for name in ("sum", "mean", "std")} | {
    "variance": pd.Series.var,
    "zeros": lambda s: (s == 0).sum(),
    "negatives": lambda s: (s < 0).sum(),
    "skewness": lambda s: s.skew() if s.nunique() > 1 else np.nan,
    "kurtosis": lambda s: s.kurt() if s.nunique() > 1 else np.nan,
}
WAYS = {
    "whole": DataQuality,
    "appended": lambda frame: appended(frame, 9000, keep_rows=10_000, summaries="columns"),
    "loaded": lambda frame: reloaded(DataQuality(frame, summaries="columns")),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_the_profile_of_all_flights_matches_pandas(all_flights, way):
    profile = way(all_flights).profile().to_frame()
    assert list(profile.index) == list(all_flights.columns)
    assert not profile["approximate"].any()
    for label, values in all_flights.items():
        oracles = ANY_KIND | {"i": ORDERED | NUMERIC, "f": ORDERED | NUMERIC, "M": ORDERED}.get(
            values.dtype.kind, {}
        )
        for name, oracle in oracles.items():
            assert_same_value(profile.loc[label, name], oracle(values), (label, name))


@pytest.mark.parametrize("q", [0, 0.001, 0.25, 0.5, 0.9, 1])
def test_quantiles(weather, q):
    for label in ("temp", "hour", "time_hour"):
        assert_same_value(weather.dq.metric("quantile", label, q=q), weather[label].quantile(q))


def test_times_and_durations_have_a_mean_and_a_spread(weather):
    frame = weather.assign(age=weather.time_hour - weather.time_hour[100])
    for label in ("time_hour", "age"):
        for name in ("mean", "std"):
            assert_same_value(frame.dq.metric(name, label), getattr(frame[label], name)())
    assert frame.dq.metric("negatives", "age") == (frame.age < pd.Timedelta(0)).sum()


def test_moments_keep_their_digits_far_from_zero():
    small = np.random.default_rng(0).integers(0, 1000, 5000) / 8
    dq = appended(pd.DataFrame({"x": small + 1e12, "y": small**2 + 1e12}), 700, keep_rows=0)
    assert dq.metric("variance", "x") == pytest.approx(small.var(ddof=1), rel=1e-9)
    assert dq.metric("kurtosis", "x") == pytest.approx(stats.kurtosis(small, bias=False), rel=1e-9)
    assert dq.metric("correlation", "x", "y") == pytest.approx(np.corrcoef(small, small**2)[0, 1], rel=1e-9)


@pytest.mark.parametrize("label", ["temp", "hour", "year", "precip"])
def test_histogram(weather, label):
    table = weather.dq.metric("histogram", label, bins=12)
    expected, _ = np.histogram(weather[label].dropna(), [*table["left"], table["right"].iloc[-1]])
    assert table["count"].tolist() == expected.tolist()
    assert table["count"].sum() == weather[label].count()
    assert len(table) <= 12
    assert not table["error"].any()


def test_most_frequent_values_break_ties_by_the_smaller(flights):
    for label in ("tailnum", "dep_delay"):
        expected = (
            flights[label].value_counts().sort_index().sort_values(ascending=False, kind="stable").head(40)
        )
        table = flights.dq.metric("top_values", label, k=40)
        assert list(zip(table["value"], table["count"], strict=True)) == list(expected.items())


@pytest.mark.parametrize(
    "choices",
    [
        ["a", "b"],
        ["é", "ab", "a\0"],
        ["abc", "ab", "abcd"],
        ["abcd", "b€"],
        [0.5, -0.0, 0.0, 1e9],
        [-3, 2**40],
    ],
)
def test_the_quick_ways_of_counting_many_rows(choices):
    values = pd.Series(choices).sample(20_000, replace=True, random_state=0)
    table = values.to_frame("x").dq.metric("top_values", "x")
    assert dict(zip(table["value"], table["count"], strict=True)) == Counter(values)


def test_the_share_of_a_value(flights):
    for label, value in (
        ("tailnum", "N725MQ"),
        ("dep_delay", 0),
        ("hour", 8.0),
        ("dest", "nowhere"),
        ("hour", "8"),
    ):
        assert flights.dq.metric("share", label, value=value) == (flights[label].dropna() == value).mean()


def test_lengths_and_shapes(flights):
    tails = flights.tailnum.dropna()
    assert dict(flights.dq.metric("lengths", "tailnum").to_numpy()) == dict(tails.str.len().value_counts())
    for name in ("min", "mean", "max"):
        assert flights.dq.metric(f"{name}_length", "tailnum") == pytest.approx(tails.str.len().agg(name))
    expected = tails.str.replace("[A-Z]", "A", regex=True).str.replace(r"\d", "9", regex=True).value_counts()
    shapes = flights.dq.metric("shapes", "tailnum", k=100)
    assert dict(zip(shapes["shape"], shapes["count"], strict=True)) == dict(expected)


@pytest.mark.parametrize(
    ("metric", "yes", "no"),
    [
        ("number_rate", ["1", " -2.5 ", "1e9", ".5", "+7."], ["", "1,5", "12 oz", "0x1f", "1-2", "nan", "."]),
        (
            "date_rate",
            [
                "2024-02-29",
                "2024-01-05T10:00:00+01:00",
                "31/12/1999",
                "12/31/99 1:05 PM",
                "5 Jan 2020",
                "May 5, 2020",
            ],
            [
                "2023-02-29",
                "2024-13-01",
                "31/31/2020",
                "2024-01-05 25:00",
                "1.2.3",
                "555-12-3456",
                "2024",
                "now",
            ],
        ),
        ("boolean_rate", ["true", "No", " Y", "F"], ["maybe", "2", ""]),
    ],
)
def test_the_share_of_text_that_parses(metric, yes, no):
    for text in yes + no:
        assert pd.DataFrame({"s": [text, None]}).dq.metric(metric, "s") == (text in yes), text
    assert pd.DataFrame({"s": yes + no}).dq.metric(metric, "s") == len(yes) / len(yes + no)


def test_the_mix_of_types():
    table = pd.DataFrame({"x": ["a", "b", "c", 1, np.inf, True, None]}).dq.metric("types", "x")
    assert table.to_numpy().tolist() == [["text", 3], ["number", 2], ["boolean", 1]]


def test_duplicate_rows(flights):
    frame = pd.concat([flights, flights.sample(300, random_state=0)])
    assert frame.dq.metric("duplicate_rows") == frame.duplicated().sum() == 300
    assert (
        frame.dq.metric("duplicate_rows", "tailnum", "dep_time")
        == frame.duplicated(["tailnum", "dep_time"]).sum()
    )
    assert pd.DataFrame({"a": [1, 2, None, 1], "b": [2, 1, 1, None]}).dq.metric("duplicate_rows") == 0


def test_duplicate_columns(flights):
    frame = flights.assign(copy=flights.distance.astype(float), nearly=flights.distance)
    frame.loc[len(frame) - 1, "nearly"] = 0
    assert frame.dq.metric("duplicate_columns").to_numpy().tolist() == [["copy", "distance"]]


def test_missing_values_per_row_and_together(flights):
    dq, missing = appended(flights, 7000, keep_rows=0, summaries="columns"), flights.isna()
    assert dict(dq.metric("missing_per_row").to_numpy()) == dict(missing.sum(axis=1).value_counts())
    together = dq.metric("missing_together")
    assert len(together) == 15
    assert together.iloc[0].tolist() == ["arr_delay", "air_time", missing.air_time.sum(), 1.0]
    for a, b, rows, overlap in together.itertuples(index=False):
        assert rows == (missing[a] & missing[b]).sum()
        assert overlap == pytest.approx(rows / (missing[a] | missing[b]).sum())


@pytest.mark.parametrize(
    ("a", "b"), [("dep_delay", "arr_delay"), ("arr_delay", "dep_delay"), ("hour", "day")]
)
def test_pairs_of_numbers(flights, a, b):
    dq = appended(flights[[a, b]], 9000, keep_rows=0)
    x, y = (values for _, values in flights[[a, b]].dropna().items())
    line = stats.linregress(x, y)
    expected = {
        "correlation": x.corr(y),
        "covariance": x.cov(y),
        "slope": line.slope,
        "intercept": line.intercept,
        "r_squared": line.rvalue**2,
        "less_rate": (x < y).mean(),
        "equal_rate": (x == y).mean(),
        "same_sign_rate": (np.sign(x) == np.sign(y)).mean(),
    }
    assert {name: dq.metric(name, a, b) for name in expected} == pytest.approx(expected, rel=1e-9)


def test_mutual_information(flights):
    def expected(a, b):
        both = flights[[a, b]].dropna()
        entropies = [stats.entropy(both.value_counts(columns)) for columns in ([a], [b], [a, b])]
        return pytest.approx(entropies[0] + entropies[1] - entropies[2])

    without_rows = reloaded(flights.dq)
    assert without_rows.metric("mutual_information", "dest", "carrier") == expected("dest", "carrier")
    assert flights.dq.metric("mutual_information", "tailnum", "hour") == expected("tailnum", "hour")
    with pytest.raises(dqlab.RowsUnavailable):
        without_rows.metric("mutual_information", "tailnum", "hour")
    ids = flights.assign(id=range(len(flights))).dq.measure("mutual_information", "id", "hour")
    assert ids.status == "not evaluated"


def test_the_cap_on_pairs_can_be_set_and_is_reported(weather):
    pairs = weather.dq.pairs(metrics=["correlation"])
    assert (len(pairs), pairs.possible, pairs.capped) == (105, 105, False)
    expected = weather.corr(numeric_only=True)
    for row in pairs.to_frame().dropna(subset="correlation").itertuples():
        assert row.correlation == pytest.approx(expected.loc[row.a, row.b], abs=1e-9)
    capped = weather.dq.configure(max_pairs=6).pairs()
    assert (len(capped), capped.capped) == (6, True)
    assert "6 of 105 pairs" in repr(capped)
    assert weather.dq.metric("correlation", "temp", "dewp") == pytest.approx(expected.loc["temp", "dewp"])


@pytest.mark.parametrize(
    ("call", "builtin", "message"),
    [
        (lambda dq: dq.metric("mean", "tmep"), KeyError, "Did you mean 'temp'"),
        (lambda dq: dq.metric("meen", "temp"), KeyError, "Did you mean 'mean'"),
        (lambda dq: dq.profile(metrics=["medain"]), KeyError, "Did you mean 'median'"),
        (lambda dq: dq.metric("mean"), TypeError, "takes one column"),
        (lambda dq: dq.metric("mean", ["temp"]), TypeError, "one label"),
        (lambda dq: dq.metric("quantile", "temp"), TypeError, "needs q="),
        (lambda dq: dq.metric("quantile", "temp", q=90), ValueError, "from 0 to 1"),
        (lambda dq: dq.metric("mean", "temp", grop="JFK"), TypeError, "Did you mean 'group'"),
        (lambda dq: dq.configure(windw="1D"), TypeError, "Did you mean 'window'"),
        (lambda dq: dq.configure(tz="America/NewYork"), KeyError, "Did you mean 'America/New_York'"),
        (lambda dq: dq.configure(window="soon"), ValueError, "not a length of time"),
        (lambda dq: dq.configure(time="temp"), TypeError, "time_hour"),
        (lambda dq: dq.configure(keep_rows=-1), ValueError, "whole number"),
        (lambda dq: dq.append({"temp": [1]}), TypeError, "pandas.DataFrame"),
        (
            lambda dq: dq.append(pd.DataFrame({"temp": ["warm"]})),
            TypeError,
            "'temp' holds numbers.*to_numeric",
        ),
        (lambda dq: dq.merge(pd.DataFrame()), TypeError, "use append"),
    ],
)
def test_bad_input_names_the_cause_and_the_nearest_choice(weather, call, builtin, message):
    with pytest.raises(dqlab.Error, match=message) as raised:
        call(weather.dq)
    assert isinstance(raised.value, builtin)


def test_false_equals_zero_beside_text_too():
    frame = pd.DataFrame({"a": ["x", False, True, 2], "b": [1, -0.0, 3, 2]})
    assert frame.dq.metric("equal_rate", "a", "b") == 0.5


@pytest.mark.parametrize("column", ["carrier", "dep_delay", "tailnum"])
def test_the_share_of_the_commonest_value(flights, column):
    expected = flights[column].value_counts(normalize=True).max()
    assert DataQuality(flights).metric("mode_rate", column) == pytest.approx(expected)
