"""Rules from one frame: they pass on it and on more of its kind, and refuse what its meaning rules out."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import dqlab
from dqlab.cli.suggest import suggest


def shops(rows, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "line": seed * rows + np.arange(1, rows + 1),
            "zip": random.integers(10_000, 99_999, rows),
            "latitude": random.uniform(-55, 85, rows),
            "rating": random.uniform(1.4, 9.2, rows).round(1),
            "weight": random.lognormal(5, 1, rows),
            "sales": random.pareto(1, rows),
            "visits": random.gamma(3, 20, rows).round(1),
            "colour": random.choice(["green", "yellow"], rows),
            "damage": random.choice(["None", "Minor", "Medium"], rows),
            "town": random.choice([f"Town of {a}{b}" for a in "abcdefghij" for b in "xyzuvw"], rows),
        }
    )


@pytest.fixture(scope="module")
def suite():
    return shops(1500, 0).dq.suggest()


@pytest.mark.parametrize("rows", [150, 1200])
def test_they_pass_on_other_samples(rows):
    learned = shops(rows, 0).dq.suggest()
    assert [seed for seed in range(1, 9) if not learned.validate(shops(rows, seed)).passed] == []


@pytest.mark.parametrize("seed", range(4))
def test_they_pass_on_their_own_dirt_and_learn_none_of_it(seed):
    frame = shops(1500, seed)
    frame.loc[[3, 4], "damage"], frame.loc[5, "visits"], frame.loc[6, "weight"] = ["C", "B"], -999, 0
    frame.loc[7, "line"], frame.loc[9, "latitude"] = frame.loc[8, "line"], 95
    learned = frame.dq.suggest()
    assert learned.validate(frame).passed
    exceptions = {row for rule in learned for row in rule.exceptions["row"].dropna()}
    assert exceptions >= {3, 4, 5, 6, 9}
    assert not learned.validate(frame[:20]).passed


@pytest.mark.parametrize(
    ("column", "value"), [("latitude", 91), ("rating", -1), ("rating", 11), ("weight", 0), ("colour", "red")]
)
def test_one_impossible_value_fails(suite, column, value):
    frame = shops(1500, 1)
    frame.loc[7, column] = value
    assert not suite.validate(frame).passed


@pytest.mark.parametrize(
    ("column", "fault"),
    [("visits", lambda v: v * 0), ("sales", lambda v: v * 1e4), ("town", lambda v: v.str.swapcase())],
)
def test_a_fault_in_a_twentieth_of_the_rows_fails(suite, column, fault):
    frame = shops(1500, 1)
    frame.loc[::20, column] = fault(frame.loc[::20, column])
    assert not suite.validate(frame).passed


def test_codes_get_no_ceiling_and_no_mean(suite):
    for rule in suite:
        if rule.columns in (("line",), ("zip",)) and rule.kind == "between":
            assert rule.parameters["high"] is None
    assert not {"mean", "distinct", "correlation", "length"} & {rule.short_name for rule in suite}
    drifting = {rule.columns[0] for rule in suite if rule.kind == "drift"}
    assert "sales" in drifting
    assert "zip" not in drifting


def test_the_command_line_writes_one_group(tmp_path):
    shops(300, 0).to_csv(path := tmp_path / "shops.csv", index=False)
    for group, is_band in (("constraints", False), ("bands", True)):
        CliRunner().invoke(suggest, [str(path), "--only", group, "-o", str(tmp_path / f"{group}.yaml")])
        assert {rule.is_band for rule in dqlab.Suite.load(tmp_path / f"{group}.yaml")} == {is_band}
