"""Wrong numbers and dates: each is found at its cells, however it is stored, and its lookalike is not."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.validation.rule import make

ROWS = 600
KINDS = {"implausible_zeros", "wrong_sign", "wrong_unit", "wrong_century", "out_of_bounds", "default_value"}
KINDS |= {"default_point", "extreme_values", "disguised_missing"}


def draw(name, *arguments, digits=2):
    return pd.Series(getattr(np.random.default_rng(0), name)(*arguments, ROWS).round(digits))


def days(first, last):
    span = (pd.Timestamp(last) - pd.Timestamp(first)).days
    return (pd.Timestamp(first) + pd.to_timedelta(draw("integers", 0, span), unit="D")).dt.as_unit("us")


def found_in(frame, **options):
    return [one for one in dqlab.DataQuality(frame, time=None).findings(**options) if one.kind in KINDS]


def spoiled(clean, count, change):
    rows = np.arange(count) * 7 + 3
    dirty = clean.copy()
    dirty[rows] = change(clean[rows])
    return dirty, rows.tolist()


def years(count):
    return lambda stamps: stamps + pd.DateOffset(years=count)


FAULTS = [
    ("implausible_zeros", "weight_g", draw("lognormal", 6, 1), 4, lambda v: 0),
    ("implausible_zeros", "domgross", draw("lognormal", 16, 2), 1, lambda v: 0),
    ("implausible_zeros", "passengers", draw("geometric", 0.6), 9, lambda v: 0),
    ("implausible_zeros", "x", draw("normal", 120, 15), 30, lambda v: 0),
    ("implausible_zeros", "lat", draw("uniform", 30, 48, digits=5), 30, lambda v: 0),
    ("wrong_sign", "x", draw("lognormal", 3, 1), 3, lambda v: -v),
    ("wrong_sign", "lon", draw("normal", -90, 9, digits=5), 4, lambda v: -v),
    ("wrong_unit", "x", draw("lognormal", 3, 0.3), 60, lambda v: v * 100),
    ("wrong_unit", "x", draw("normal", 7000, 900, digits=0), 20, lambda v: v / 1000),
    ("wrong_unit", "height", draw("normal", 1.7, 0.1), 40, lambda v: v * 3.28084),
    (
        "wrong_century",
        "born",
        days("1935-01-01", "2000-01-01").sort_values(ignore_index=True),
        40,
        years(100),
    ),
    ("wrong_unit", "x", draw("lognormal", 3, 0.6), 40, lambda v: v * 100),
    ("wrong_unit", "temp", draw("normal", 36.9, 0.5, digits=1), 40, lambda v: v * 1.8 + 32),
    ("wrong_unit", "tmax", draw("normal", 8, 6, digits=1), 40, lambda v: v + 273.15),
    ("wrong_unit", "Größe", draw("normal", 170, 9), 40, lambda v: v / 2.54),
    ("implausible_zeros", "Alter", draw("integers", 18, 90), 6, lambda v: 0),
    ("disguised_missing", "q7", draw("integers", 1, 6), 20, lambda v: 9),
    ("wrong_century", "opened", days("1940-01-01", "2000-01-01"), 12, years(100)),
    ("wrong_century", "paid", days("2015-01-01", "2024-01-01"), 3, years(-100)),
    ("wrong_century", "year", draw("integers", 1990, 2020), 2, lambda v: v + 100),
    ("out_of_bounds", "latitude", draw("uniform", -60, 80, digits=4), 2, lambda v: 105.5),
    ("out_of_bounds", "month", draw("integers", 1, 13), 2, lambda v: 13),
    ("out_of_bounds", "percent_done", draw("uniform", 0, 100), 2, lambda v: 140),
    (
        "default_value",
        "x",
        draw("normal", 57.3, 9),
        60,
        lambda v: round(draw("normal", 57.3, 9).drop(v.index).mean(), 2),
    ),
    ("default_value", "joined", days("1995-01-01", "2020-01-01"), 50, lambda v: pd.Timestamp("2000-01-01")),
    ("disguised_missing", "born", days("1940-01-01", "2000-01-01"), 8, lambda v: pd.Timestamp("1969-12-31")),
    ("disguised_missing", "ends", days("2010-01-01", "2020-01-01"), 8, lambda v: pd.Timestamp("9999-12-31")),
    ("disguised_missing", "birth_year", draw("integers", 1940, 2005), 9, lambda v: 1900),
    ("extreme_values", "released", draw("integers", 1960, 2010), 1, lambda v: 1071),
    ("extreme_values", "seen", days("2010-01-01", "2020-01-01"), 1, lambda v: pd.Timestamp("2204-01-05")),
]
each_fault = pytest.mark.parametrize(
    ("kind", "label", "clean", "count", "change"), FAULTS, ids=[f"{one[0]}-{one[1]}" for one in FAULTS]
)


@each_fault
def test_a_fault_is_found_at_its_cells_however_it_is_stored(kind, label, clean, count, change):
    assert not found_in(clean.to_frame(label))
    dirty, rows = spoiled(clean, count, change)
    with_a_word = dirty.astype(str).where(dirty.index != 0, "see website")
    for values in (dirty, dirty.astype(str), with_a_word):
        [found] = found_in(values.to_frame(label))
        assert (found.kind, found.rows, found.cells[0].rows.tolist()) == (kind, count, rows)
        [summarised] = found_in(values[::-1].to_frame(label), cells=False)
        assert summarised.message == found.message


@each_fault
def test_its_rule_and_its_fixes_touch_only_those_cells(kind, label, clean, count, change, tmp_path):
    dirty, rows = spoiled(clean, count, change)
    frame = dirty.to_frame(label)
    [found], dq = found_in(frame), dqlab.DataQuality(frame, time=None)
    if found.expectation:
        assert dqlab.Suite([make(*found.expectation)]).validate(frame).failing_rows().index.tolist() == rows
    fixes = dq.suggest_fixes()
    assert dq.clean(fixes).changes.empty
    fixes.accept(0).save(tmp_path / "fixes.yaml")
    result = dq.clean(type(fixes).load(tmp_path / "fixes.yaml"))
    assert sorted(result.changes["row"]) == rows
    if kind.startswith("wrong_"):
        pd.testing.assert_series_equal(result.data[label], clean, check_names=False, check_dtype=False)
        assert found.cells[0].expected.tolist() == result.data[label][rows].tolist()


@pytest.mark.parametrize(
    ("clean", "change", "held"),
    [
        (days("2015-01-01", "2024-01-01"), years(-100), lambda stamp: stamp.date()),
        (days("2015-01-01", "2024-01-01"), lambda v: pd.Timestamp(0), lambda stamp: stamp.date()),
        (draw("normal", 50, 5), lambda v: -v, lambda number: Decimal(str(number))),
        (draw("normal", 50, 5), lambda v: -0.0, float),
    ],
)
def test_a_saved_fix_finds_the_cells_as_they_are_held(clean, change, held, tmp_path):
    dirty, rows = spoiled(clean, 3, change)
    dq = dqlab.DataQuality(dirty.map(held).to_frame("x"), time=None)
    fixes = dq.suggest_fixes()
    fixes.accept(0).save(tmp_path / "fixes.yaml")
    result = dq.clean(type(fixes).load(tmp_path / "fixes.yaml"))
    assert sorted(result.changes["row"]) == rows
    assert set(map(type, result.data["x"].dropna())) == {type(held(clean[0]))}


def test_cents_are_found_among_prices_whose_tails_meet():
    price = pd.Series(np.random.default_rng(0).lognormal(3, 0.7, 5000).round(2))
    price[:400] *= 100
    [found] = found_in(price.to_frame("price"))
    assert found.kind == "wrong_unit"
    assert len(set(found.cells[0].rows) ^ set(range(400))) <= 8


def test_each_end_of_a_column_has_its_own_cells():
    values = draw("normal", 0, 1)
    values[:3] = [900, -700, -800]
    assert {one.side: one.cells[0].rows.tolist() for one in found_in(values.to_frame("x"))} == {
        "high": [0],
        "low": [1, 2],
    }


def often_zero(values, step):
    return values.where(values.index % step > 0, 0)


REAL = {
    "tip": often_zero(draw("lognormal", 1, 0.2), 20),
    "rainfall": often_zero(draw("exponential", 4), 2),
    "wind_speed": often_zero(draw("normal", 12, 2), 30),
    "years_at_school": often_zero(draw("integers", 1, 19), 100),
    "alt": pd.Series([*draw("lognormal", 6, 2, digits=0)[2:], -54, -42]),
    "temperature": draw("normal", 20, 8),
    "x": draw("normal", 2.3, 1),
    "population": draw("lognormal", 10, 2.5),
    "zip": pd.Series([*draw("integers", 10_001, 10_300)[3:], 94_105, 94_107, 501]),
    "longitude": pd.Series([*draw("normal", -90, 9, digits=4)[12:], *np.linspace(134.5, 171.2, 12)]),
    "Petal.Length": pd.concat([draw("normal", 1.5, 0.15)[:200], draw("normal", 4.9, 0.6)[200:]]),
    "price": draw("lognormal", 3, 0.5).where(lambda v: v.index % 10 > 0, 9.99),
    "founded": days("1930-01-01", "2020-01-01").map(lambda d: d.replace(month=1, day=1) if d.day < 20 else d),
    "surveyed": pd.concat([days("1950-01-01", "2005-01-01")[:580], days("2015-01-01", "2020-01-01")[580:]]),
    "census": pd.concat([days("1910-01-01", "1920-01-01")[:300], days("2010-01-01", "2020-01-01")[300:]]),
}


@pytest.mark.parametrize("label", REAL)
def test_real_values_that_look_alike_are_left_alone(label):
    assert [one.message for one in found_in(REAL[label].to_frame(label))] == []


def test_a_speed_of_zero_is_wrong_only_in_flight():
    phase = pd.Series(["parked", "taxi", "climb"] * (ROWS // 3))
    speed = draw("normal", 160, 15, digits=0).where(phase == "climb", draw("integers", 1, 30))
    speed[[0, 1, 3, 5, 8]] = 0
    [found] = found_in(pd.DataFrame({"phase": phase, "speed": speed}))
    assert found.cells[0].rows.tolist() == [5, 8]
    assert 'phase is "climb"' in found.message


def test_a_crowded_point_is_suspect_only_where_rows_have_their_own():
    places = pd.DataFrame({"lat": draw("uniform", 30, 48, digits=5), "lon": draw("normal", -90, 9, digits=5)})
    assert not found_in(places.iloc[np.arange(ROWS) % 12])
    places.loc[100:129] = [39.5, -98.35]
    [found] = found_in(places)
    assert [own.rows.tolist() for own in found.cells] == [list(range(100, 130))] * 2
    assert "30 are at 39.5, -98.35" in found.message


def test_yearly_figures_in_a_monthly_series_are_no_stuck_sensor():
    price = draw("normal", 0, 1).cumsum() + 100
    price[:120] = np.repeat(price[:10].to_numpy(), 12)
    frame = pd.DataFrame({"month": pd.date_range("1960-01-01", periods=ROWS, freq="MS"), "price": price})
    assert "flat_runs" not in set(frame.dq.findings().to_frame()["kind"])
    frame.loc[300:400, "price"] = price[300]
    assert "flat_runs" in set(frame.dq.findings().to_frame()["kind"])


def test_places_across_the_date_line_have_no_wrong_sign():
    longitudes = [*draw("uniform", -170, -65, digits=4), 144.8, 145.7]
    assert not found_in(pd.DataFrame({"longitude": longitudes}))
