"""What `suggest` and the checks leave out for speed changes no result."""

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab import rules
from dqlab.baselines import limits
from dqlab.baselines.spread import Noise
from dqlab.detectors.formula_search import formulas
from dqlab.detectors.formulas import Quantity
from dqlab.table.labels import ColumnKey
from dqlab.validation import suggesting
from dqlab.validation.suggesting import bands
from dqlab.validation.suggesting.ranges import Range
from dqlab.validation.suggesting.training_history import TrainingHistory


def readings(seed, days=60, per_day=24):
    random, rows = np.random.default_rng(seed), days * per_day
    frame = pd.DataFrame(
        {
            "plain": random.normal(size=rows),
            "heavy": random.standard_t(2, size=rows),
            "rising": random.normal(size=rows) + np.linspace(0, 2, rows),
            "bursts": random.lognormal(size=rows) * np.repeat(random.choice([1, 1, 1, 4], days), per_day),
        },
        pd.date_range("2024-01-01", periods=rows, freq=pd.Timedelta(days=1) / per_day),
    )
    rates = np.repeat(random.choice([0.02, 0.6], (days, 4), p=[0.97, 0.03]), per_day, axis=0)
    return frame.mask(random.random(frame.shape) < rates)


def told(frame):
    suite = dqlab.DataQuality(frame, window="1D").suggest()
    return suite.notes, [(rule.code, rule.evidence, rule.record["held"].tolist()) for rule in suite]


@pytest.mark.parametrize("seed", range(6))
def test_the_folds_that_are_spared_would_have_held(seed, monkeypatch):
    frame = readings(seed, days=[12, 40, 90][seed % 3], per_day=[24, 96][seed % 2])
    spared = told(frame)
    monkeypatch.setattr(bands, "within_least_limits", lambda *_: None)
    monkeypatch.setattr(Range, "_surely_holds", lambda *_: False)
    assert told(frame) == spared


def test_a_steady_column_makes_no_rule_for_most_folds(monkeypatch):
    made, make = [], TrainingHistory.rule
    monkeypatch.setattr(
        TrainingHistory, "rule", lambda study, kind, **given: made.append(kind) or make(study, kind, **given)
    )
    values = np.random.default_rng(0).normal(size=(4800, 10))
    frame = pd.DataFrame(values, pd.date_range("2024-01-01", periods=4800, freq="h")).mask(values > 2)
    offered = len(frame.dq.suggest())
    assert offered <= len(made) < 2.5 * offered


def test_threads_give_the_same_suggestions_in_the_same_order(monkeypatch):
    frame = readings(0)
    alone = told(frame)
    monkeypatch.setattr(suggesting, "_ROWS_FOR_THREADS", 0)
    assert told(frame) == alone


@pytest.mark.parametrize("seed", range(40))
def test_no_band_is_narrower_than_the_least_width(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(2, 60))
    values = random.normal(size=count) * random.choice([0, 0.01, 1])
    noise = Noise(random.random(count), random.choice([0, 0.1]), bool(seed % 2), bool(seed % 3), 1 + seed % 4)
    band, least = limits.band(values, noise, 1e-4), limits.least_width(noise, np.ones(count, bool), 1e-4)
    assert min(band.down, band.up) >= least


@pytest.mark.parametrize("columns", [3, 12, 40])
def test_repeated_rows_in_windows_are_those_that_pandas_finds(columns):
    random = np.random.default_rng(columns)
    frame = pd.DataFrame((random.random((300, columns)) < 0.05).astype(float)).replace(1, np.nan)
    frame["day"] = pd.to_datetime("2024-01-01") + pd.to_timedelta(np.arange(300) // 100, "D")
    rule = rules.metric("duplicate_rows", high=0, per={"time": "day", "window": "1D"})
    found = dqlab.Suite(rule).validate(frame).segments()["observed"]
    assert found.tolist() == frame.duplicated().groupby(frame["day"]).sum().tolist()


def test_the_zeros_of_a_sketched_column_are_a_share_of_all_its_rows():
    random = np.random.default_rng(0)
    amounts = random.lognormal(size=150_000) * (random.random(150_000) > 0.05)
    [rule] = [rule for rule in pd.DataFrame({"x": amounts}).dq.suggest() if rule.short_name == "share"]
    assert rule.evidence == f"Seen in {np.sum(amounts == 0):,} of 150,000 rows."


def test_a_sum_is_found_beside_numbers_as_text_with_a_stray_cell():
    a, b, c = np.random.default_rng(0).integers(0, 1000, (3, 500))
    suite = pd.DataFrame({"a": a, "b": b, "total": a + b, "c": ["T", *map(str, c[1:] / 4)]}).dq.suggest()
    assert {"a", "b", "total"} in [set(rule.columns) for rule in suite]
    assert not any("Not learned" in note for note in suite.notes)


def test_only_the_columns_of_a_formula_are_read_whole():
    a, b, other = np.random.default_rng(0).integers(0, 1000, (3, 5000)).astype(float)
    sizes = {}

    def quantity(name, values):
        def read(rows):
            sizes[name] = max(sizes.get(name, 0), len(values[rows]))
            return values[rows]

        return Quantity(len(values), read)

    columns = {"a": a, "b": b, "total": a + b, "other": other}
    [fit] = formulas({ColumnKey(name): quantity(name, values) for name, values in columns.items()})
    assert (str(fit.formula), fit.tested) == ("a + b", 5000)
    assert [name for name, size in sizes.items() if size == 5000] == ["a", "b", "total"]
