"""What may be real, or would be lost, waits for an answer. And lists of two rounds can be added."""

import numpy as np
import pandas as pd
import pytest
from repair_helpers import cleaned, listed

from dqlab import Fixes


def after(values, confidence=None, label="x"):
    return listed(cleaned(pd.DataFrame({label: values}), confidence).data[label])


@pytest.mark.parametrize(
    "values",
    [
        ["5 kg", "7 kg"] * 20,
        ["5 m", "70 m"] * 20,
        ["+44", "+49", "+1"] * 20,
        ["pos", "-", "neg"] * 20,
        ["the", "cat", ".", "sat", "?", ":"] * 20,
        [*range(0, 2400, 10), 9999],
        [*range(-100, 3000, 10), -999],
    ],
)
def test_what_may_have_a_meaning_stays(values):
    assert after(values) == values


@pytest.mark.parametrize(
    ("values", "marker"),
    [
        (range(980, 1040), 9999),
        (range(-40, 120), -999),
        (range(0, 5000, 20), -999),
        (["yes", "no"] * 30, "?"),
    ],
)
def test_a_marker_that_cannot_be_real_is_blanked(values, marker):
    assert after([*values, marker, marker]) == [*values, None, None]


def test_a_unit_goes_once_that_is_accepted_or_if_the_label_keeps_it():
    weights = ["5 kg", "7 kg"] * 20
    assert (
        after(weights, 0.9) == after(weights, label="weight (kg)") == after(["$5", "$7"] * 20) == [5, 7] * 20
    )


def test_rows_of_two_stations_are_no_copies():
    index = pd.MultiIndex.from_product([["A", "B"], range(100)], names=["station", "step"])
    values = np.random.default_rng(0).normal(size=(100, 3))
    assert len(cleaned(pd.DataFrame(np.r_[values, values], index), 0).data) == 200


def test_two_rounds_can_be_added_saved_and_replayed(tmp_path):
    frame = pd.DataFrame({"size": [f"{n % 40 + 10}k" for n in range(200)] + ["90000k"]})
    first = frame.dq.suggest_fixes().accept(confidence=0.7)
    between = first.apply(frame).data
    second = between.dq.suggest_fixes().accept(confidence=0.8)
    due = [(n % 40 + 10) * 1000 for n in range(200)] + [None]
    assert listed(second.apply(between).data["size"]) == due
    first.save(tmp_path / "first.yaml")
    second.save(tmp_path / "second.yaml")
    (first + second).save(tmp_path / "both.yaml")
    loaded = [Fixes.load(tmp_path / f"{name}.yaml") for name in ("first", "second", "both")]
    for both in (first + second, loaded[0] + loaded[1], loaded[2]):
        assert listed(both.apply(frame).data["size"]) == due
    assert first + second - second == first


def test_parts_of_one_proposal_stay_independent():
    fixes = pd.DataFrame({"a": [" x", "y"], "b": ["1", "2"]}).dq.suggest_fixes()
    assert len(fixes) == 2
    assert fixes[:1] + fixes[1:] == fixes


def stations():
    at = pd.Timestamp("2024") + pd.to_timedelta([h * 3600 + s for h in range(60) for s in (0, 7)], unit="s")
    x = pd.Series([level + hour / 10 for hour in range(60) for level in (10, 1000)])
    return pd.DataFrame({"at": at, "site": ["A", "B"] * 60, "x": x.mask(x.index == 40)})


def test_a_proposed_filling_keeps_to_its_series():
    assert cleaned(stations(), 0.5).data["x"][40] == pytest.approx(12)


@pytest.mark.parametrize("levels", [[], ["site"], ["site", "at"]])
@pytest.mark.parametrize("method", ["median", "linear", "last"])
def test_code_fills_as_dqlab_does(levels, method):
    frame = stations().set_index(levels) if levels else stations()
    fixes, names = Fixes([{"fix": "impute", "column": "x", "method": method}]), {}
    exec(fixes.to_code(), names)
    pd.testing.assert_frame_equal(names["clean"](frame), fixes.apply(frame).data)


def test_a_plain_marker_does_not_wait_on_a_correction():
    frame = pd.DataFrame({"zone": [f"zone {n % 9}" for n in range(120)], "x": np.arange(120) % 9})
    due = [None, *frame["x"][1:]]
    frame.loc[0, "x"] = -999
    assert listed(cleaned(frame).data["x"]) == due


def test_a_short_year_beside_an_early_one_is_asked_about():
    days = ["1/31/1925", "1/31/15"] * 5
    fixes = (frame := pd.DataFrame({"x": days})).dq.suggest_fixes()
    assert after(days) == days
    assert [fixes.accept(at).apply(frame).data["x"][1].year for at in (0, 1)] == [2015, 1915]


def test_the_accounting_format_of_zero():
    amounts = ["$1,234.50", "($35.10)", " $ -   ", "$5.00"] * 4
    assert after(amounts) == [amount.strip() for amount in amounts]
    assert after(amounts, 0.5) == [1234.5, -35.1, 0, 5] * 4
