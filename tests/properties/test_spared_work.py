"""Detectors and fixes leave out work where they can. That changes no answer."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dqlab
from dqlab.detectors import spikes
from dqlab.detectors.remedies import recipes
from dqlab.repair import imputing


def readings(seed):
    random = np.random.default_rng(seed)
    times = pd.date_range("2024-03-20", periods=300, freq="h", tz="Europe/Oslo" if seed % 2 else None)
    frame = pd.DataFrame({name: random.normal(size=300).cumsum() for name in "abc"}).assign(at=times)
    for name in "abc":
        for start in (0, *random.integers(0, 300, 3)):
            frame.loc[start : start + random.integers(0, 15), name] = np.nan
    if seed >= 6:  # Other fixes blank these, beside a gap or far from any.
        frame["a"] = frame["a"] / 10 + np.sin(np.arange(300) / 20) * 5
        frame.loc[random.integers(20, 300, 2), "a"] += 9
        frame.loc[[frame["b"].first_valid_index(), 150], "b"] = -999
    if seed == 7:
        frame["at"] = frame["at"].astype(str)
    frame = frame.astype({"b": "Float64", "c": "float32"})
    if seed % 3 == 0:
        frame = frame[random.random(300) > 0.08]
    if seed % 4 == 0:
        frame = pd.concat([frame.assign(site="north"), frame[:90].assign(site="south")], ignore_index=True)
    if seed % 5 == 0:
        frame = frame.sample(frac=1, random_state=seed)
    return frame.set_index("at") if seed % 4 == 1 else frame


@pytest.mark.parametrize("seed", range(12))
def test_a_question_about_gaps_counts_the_cells_that_it_fills(seed):
    frame = readings(seed)
    asked = [fix for fix in frame.dq.suggest_fixes() if fix.kind == "impute"]
    assert asked
    for fix in asked:
        filled = frame.dq.clean(fix.accept()).data[fix.column]
        assert (
            fix.count == (filled.astype(float).fillna(0) != frame[fix.column].astype(float).fillna(0)).sum()
        )
        assert fix.examples["new"].tolist() == filled.iloc[fix.examples["row"]].tolist()


def test_gaps_are_filled_only_when_their_values_are_shown(monkeypatch):
    calls, impute = [], imputing.impute
    monkeypatch.setattr(imputing, "impute", lambda *given: calls.append(given) or impute(*given))
    frame = readings(2)
    first, *others = (fix for fix in frame.dq.suggest_fixes() if fix.kind == "impute")
    assert others
    assert not calls
    expected = frame["a"].interpolate(limit_direction="both")
    frame.loc[:, "a"] = 0.0
    for fix in (first, pickle.loads(pickle.dumps(first))):
        assert fix.examples["new"].tolist() == pytest.approx(expected[fix.examples["row"]].tolist())
        assert len(fix.examples) > 1
        assert fix.count == first.count
    assert len(calls) == 1


def test_the_quick_look_at_a_series_misses_no_fault():
    random, seen = np.random.default_rng(0), np.zeros(2, int)
    for _ in range(150):
        values = random.normal(size=200).cumsum()
        at = random.integers(0, 190, 3)
        values[at[0] : at[0] + random.integers(1, 4)] += random.uniform(5, 16)
        values[at[1] : at[1] + random.integers(4, 10)] = values[at[1]]
        values[random.random(200) < 0.03] = np.nan
        rows = spikes.along_time(pd.Series(values), None, [pd.Series(np.arange(200) > at[2])])
        limit = spikes.flat_limit(rows)
        has_spikes = ((heights := spikes.spike_heights(rows)) > spikes.spike_size(rows, heights)).any()
        has = np.array([has_spikes, bool(limit) and spikes.flat_repeats(rows, *limit).any()])
        assert (
            np.array(spikes.may_have_faults(rows["value"].to_numpy(), rows["group"].to_numpy())) >= has
        ).all()
        seen += has
    assert seen.min() >= 10


def test_long_texts_are_compared_whole_where_they_start_alike():
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(["red", "green", "blue", "été"], 60)) for _ in range(40)]
    for gap in ("  ", " " * 90):
        odd = [texts[0].upper(), texts[1].replace(" ", gap, 1), f"{texts[2]} again {texts[2]}"]
        cells = pd.DataFrame({"review": [*texts * 3, *odd]}).dq.findings().cells()
        assert cells.query("kind == 'spellings'")["expected"].tolist() == texts[:2]


WORDS = [" a", "a\u00a0", "\x1fb", "N/A", " N/A ", "\u2212999", "-999.0", "1.0", "1.0.0", "é", "", None]
FLOATS = [-999.0, 0.0, 1e22, 1e-7, 0.5, np.inf, 3.0, np.nan]


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        *((WORDS, dtype) for dtype in ("string", "string[pyarrow]", pd.ArrowDtype(pa.string()))),
        (FLOATS, float),
    ],
)
@pytest.mark.parametrize(
    "fix",
    [
        {"fix": "trim"},
        {"fix": "blank", "values": ["N/A", -999, "1.0.0", 1e22, 1e-7, "inf"]},
        {"fix": "blank", "values": ["é", "", 1, 0.5]},
        {"fix": "map", "mapping": {"é": "e", 0.5: 1.5}},
        {"fix": "clip", "high": 0.75},
    ],
)
def test_a_fix_changes_the_same_cells_in_any_dtype(cells, dtype, fix):
    fixes = dqlab.Fixes(fix | {"column": "x"})
    own, boxed = (fixes.apply(pd.DataFrame({"x": pd.Series(cells, dtype=one)})) for one in (dtype, object))
    assert not own.notes
    assert (
        own.changes[["row", "new"]].to_numpy().tolist() == boxed.changes[["row", "new"]].to_numpy().tolist()
    )


@pytest.mark.parametrize("decimal", ".,")
def test_a_bare_number_is_read_as_a_padded_one_is(decimal):
    random = np.random.default_rng(0)
    for _ in range(3000):
        text = "".join(random.choice(list("0012345678-.,٣"), random.integers(0, 18)))
        assert repr(recipes.split_amount(text, decimal)) == repr(recipes.split_amount(f"{text} ", decimal))
