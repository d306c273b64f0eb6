import numpy as np
import pandas as pd
import pytest
from helpers import appended, kinds_found, reloaded

import dqlab
from dqlab import DataQuality

CLEAN = {
    "normal": lambda r, n: r.normal(50, 10, n),
    "lognormal": lambda r, n: r.lognormal(0, 1.5, n),
    "exponential": lambda r, n: r.exponential(1, n).round(1),
    "student": lambda r, n: r.standard_t(3, n),
    "pareto": lambda r, n: r.pareto(1.5, n),
    "poisson": lambda r, n: r.poisson(0.7, n),
    "counts": lambda r, n: r.negative_binomial(1, 0.1, n),
    "rain": lambda r, n: np.where(r.random(n) < 0.8, 0, r.gamma(0.6, 4, n).round(1)),
    "rating": lambda r, n: r.integers(1, 6, n),
    "sign": lambda r, n: r.integers(-1, 2, n),
    "percent": lambda r, n: r.integers(0, 100, n),
    "prices": lambda r, n: r.choice([9, 19, 29, 49, 79, 99], n),
    "catalogue": lambda r, n: r.choice([199, 299, 399, 499, 999], n),
    "discount": lambda r, n: r.choice([0, 5, 10, 15, 20, 50], n, p=[0.4, 0.2, 0.2, 0.1, 0.09, 0.01]),
    "offset": lambda r, n: r.poisson(8, n) - 1,
    "two peaks": lambda r, n: r.normal(size=n) + 1000 * (r.random(n) < 0.3),
    "zip": lambda r, n: [f"{code:05}" for code in [501, *r.integers(0, 99999, n - 1)]],
    "country": lambda r, n: r.choice(["NA", "US", "DE"], n),
    "holiday": lambda r, n: r.choice(["None", "None", "Christmas", "Labor Day"], n),
    "flag": lambda r, n: r.random(n) < 0.4,
    "time": lambda r, n: pd.date_range("2024-01-01", periods=n, freq="h"),
}


@pytest.mark.parametrize("rows", [60, 1000, 150_000])
def test_clean_data_stays_quiet(rows):
    for seed in range(1 if rows > 1000 else 10):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame({name: draw(random, rows) for name, draw in CLEAN.items()})
        assert frame.dq.findings().to_frame()["message"].tolist() == []


def test_the_weather_leads_to_the_wind(weather):
    for dq in (weather.dq, reloaded(appended(weather, 5000, keep_rows=0))):
        found = dq.findings(cells=False).to_frame()
        assert found.iloc[0].tolist()[:3] == ["error", "wind_speed", "extreme_values"]
        assert "1,048" in found["message"][0]
        assert list(found["kind"]).count("extreme_values") == 1
        assert "precip" not in set(found["column"])
        assert "20,778 rows (79.6%)" in found["message"][1]


def planted(name, *values, rows=2000):
    clean = pd.Series(CLEAN[name](np.random.default_rng(0), rows))
    return pd.concat([clean, pd.Series(values)], ignore_index=True)


FAULTS = [
    (planted("normal", 250), "extreme_values", 1, "250"),
    (planted("normal", -400, -410), "extreme_values", 2, "next lowest"),
    (planted("normal", *np.linspace(40_000, 60_000, 30)), "wrong_unit", 30, "60,000"),
    (planted("normal", *np.linspace(14_000, 16_000, 30)), "extreme_values", 30, "16,000"),
    (planted("normal", 5000, rows=150_000), "extreme_values", 1, "5000"),
    (planted("normal", 5000, rows=12), "extreme_values", 1, "5000"),
    (pd.Series([10, 11, 10, 11, 10, 90_000]), "extreme_values", 1, "90,000"),
    (pd.Series([10, 12, 11, 1_000_000]), "extreme_values", 1, "1,000,000"),
    (pd.Series([25, 31, 47, 400, 38, 29, 33, 41, 52, 36]), "extreme_values", 1, "400"),
    (planted("normal", *[-8888] * 200), "extreme_values", 200, "-8888 (200 times)"),
    (pd.Series(["$1.50", "1,200", "3,400.10", "900"]), "numbers_as_text", 4, "every value"),
    (pd.Series([*map(str, range(1000)), "007"]), "numbers_as_text", 1001, "every value"),
    (pd.Series([*range(-5000, 5000, 7), *[-999] * 300]), "disguised_missing", 300, "-999"),
    (pd.Series([5] * 200 + [1e9]), "near_constant", 200, "1,000,000,000"),
    (planted("rain", 4000), "extreme_values", 1, "4000"),
    (planted("rating", 55), "extreme_values", 1, "55"),
    (planted("time", pd.Timestamp("2204-01-05")), "extreme_values", 1, "2204-01-05"),
    (planted("normal", *[-999] * 300), "disguised_missing", 300, "-999 (300 times)"),
    (planted("normal", -999, -9999, 9999), "disguised_missing", 3, "9999"),
    (planted("lognormal", -999), "disguised_missing", 1, "-999"),
    (planted("exponential", *[-1] * 90), "disguised_missing", 90, "-1"),
    (planted("rating", *[99] * 40), "disguised_missing", 40, "run from 1 to 5"),
    (planted("time", *[pd.Timestamp(0)] * 5), "disguised_missing", 5, "1970-01-01"),
    (planted("holiday", "N/A", "N/A", " ", ""), "disguised_missing", 4, 'blank text (2) and "N/A" (2)'),
    (planted("holiday", "NA"), "disguised_missing", 1, '"NA"'),
    (planted("normal", np.inf), "infinite_values", 1, "1 infinite value"),
    (planted("rating", "five"), "mixed_types", 1, '1 text value (such as "five")'),
    (planted("rating", "12 oz").astype(str), "numbers_as_text", 1, '"12 oz"'),
    (planted("time", pd.Timestamp("2024-02-01")).astype(str), "dates_as_text", 2001, "every value"),
    (planted("country", "us", "US ", "de"), "spellings", 3, '"US " (1)'),
    (planted("country", " FR"), "spellings", 1, "padded"),
    (pd.Series([3] * 5), "constant", 5, "every value is 3"),
    (pd.Series(["a"] * 999 + ["b"]), "near_constant", 999, '99.9% is "a"'),
    (pd.Series([1, 2, 3, None]), "missing_values", 1, "1 row (25%)"),
    (pd.Series([None, None]), "empty_column", 2, "no values"),
]


@pytest.mark.parametrize(("values", "kind", "rows", "evidence"), FAULTS, ids=[fault[1] for fault in FAULTS])
def test_a_fault_gives_one_finding_with_its_evidence(values, kind, rows, evidence):
    found = pd.DataFrame({"id": range(len(values)), "x": values}).dq.findings().to_frame()
    assert found[["column", "kind", "rows"]].to_numpy().tolist() == [["x", kind, rows]]
    assert evidence in found["message"][0]


def test_a_doubtful_placeholder_counts_among_numbers():
    frame = pd.DataFrame({"x": ["1", "2.5", "None", "4", "-"]})
    assert kinds_found(frame) == {("x", "disguised_missing"), ("x", "numbers_as_text")}


def test_one_fault_does_not_hide_another(weather):
    weather.loc[5::20, "wind_speed"] = 999
    assert {("wind_speed", "disguised_missing"), ("wind_speed", "extreme_values")} <= kinds_found(weather)
    mixed = pd.DataFrame({"x": planted("normal", "N/A", 1e9)})
    assert {kind for _, kind in kinds_found(mixed)} == {"mixed_types", "disguised_missing", "extreme_values"}


def test_repeated_identifiers_are_duplicates_and_repeated_readings_are_not():
    for ids in ([f"u{n}@example.org" for n in range(500)], range(500)):
        assert kinds_found(pd.DataFrame({"id": [*ids, *ids]})) == {(None, "duplicate_rows")}
    readings = pd.DataFrame({"x": [*range(50), 49]}, pd.date_range("2024-01-01", periods=51))
    assert not kinds_found(readings)


def test_duplicates(weather):
    frame = pd.concat([weather, weather[:3]]).assign(heat=lambda f: f.temp)
    found = kinds_found(frame, key=["origin", "time_hour"])
    assert {(None, "duplicate_rows"), (None, "duplicate_keys"), ("heat", "duplicate_columns")} <= found
    assert (None, "duplicate_keys") not in kinds_found(weather, key=["origin", "time_hour"])
    assert (None, "duplicate_rows") in kinds_found(pd.DataFrame({"a": [1, 1, 2], "b": ["x", "x", "y"]}))
    assert not kinds_found(weather[["origin", "month"]]), "rows of coarse columns are bound to repeat"


def test_checks_that_cannot_be_made_are_listed(weather):
    findings = reloaded(weather.dq, values=False).findings()
    assert any("Extreme values" in note and "values=False" in note for note in findings.skipped)
    assert "missing_values" in set(findings.to_frame()["kind"])
    assert DataQuality().findings().skipped
    assert not dqlab.datasets.load("airlines").dq.findings().skipped


def test_values_that_differ_in_their_last_bit_hide_no_extreme():
    values = [*np.linspace(-1000, -900, 300), *np.linspace(0, 1, 150), np.nextafter(1, 2), 9e4]
    assert "1 extreme value: 90,000" in repr(pd.DataFrame({"x": values}).dq.findings())
