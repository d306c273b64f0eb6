"""Detectors and fixes leave out work where they can. That changes no answer."""

import pickle
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dqlab
from dqlab.detectors import edit_distance, spikes
from dqlab.detectors.remedies import merging, recipes
from dqlab.detectors.remedies.remedy import Remedy
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.repair import imputing
from dqlab.table.parsing import arrays, dates, markers, numbers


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


@pytest.mark.parametrize("spelling", dates.SPELLINGS)
def test_groups_taken_by_outline_are_those_of_each_match(spelling):
    random = np.random.default_rng(0)
    stamps = pd.Timestamp("1990") + pd.to_timedelta(random.integers(0, 10**9, 40), "s")
    days = (
        "%Y-%m-%d",
        "%Y.%m.%d",
        "%Y %b %d",
        "%a, %d %B %y",
        "%b %d, %Y",
        "%d.%m.%Y",
        "%d/%m/%y",
        "%d.%m.%y",
    )
    clocks = ("", " %H:%M", "T%H:%M:%S.25+01:00", ", %I:%M %p UTC")
    words = [stamp.strftime(day + clock) for stamp in stamps for day in days for clock in clocks]
    words = [word for word in [*words, *(word.lstrip("0") for word in words)] if re.match(spelling, word)]
    found = arrays.captured(pa.array(["left out", *words])[1:], spelling)
    assert words
    assert pa.table(found).to_pylist() == [re.match(spelling, word).groupdict("") for word in words]


def test_the_first_characters_rule_out_no_amount_or_date():
    amounts = ["USD 5", "R$5", "NZ$ 5", "€5", "(5)", "−5", ".5", "5 EUR", "2e-3", "1E5 USD", "5 US$"]
    days = ["Mon 3 Feb 2024", "FEB 3, 2024", "3rd Feb 24", "1/1/24", "2024/2/3"]
    assert all(numbers.is_amount(pa.array(["N123", word]))[1] for word in amounts)
    assert all(dates.is_date(pa.array(["N123", word]))[1] for word in days)
    assert not dates.is_date(pa.array(["3 \u017fep 2024"])).any()


def test_near_pairs_are_all_those_within_the_allowed_edits():
    random = np.random.default_rng(0)
    words = list({"".join(random.choice(list("abc"), size)) for size in random.integers(1, 9, 150)})
    allowed, apart = random.integers(0, 3, len(words)), edit_distance.distances(words, words)
    due = [(words[a], words[b], apart[a, b]) for a, b in np.argwhere((apart > 0) & (apart <= allowed))]
    assert list(edit_distance.near_pairs(words, words, allowed)) == due


@pytest.mark.parametrize(
    ("kind", "arguments", "words"),
    [
        ("parse_number", {}, ["1", "2,000", None]),
        ("parse_number", {}, ["1", "2"]),
        ("parse_number", {}, ["1.5", "soon", None]),
        ("parse_number", {"missing": ["?"]}, ["1.5", "?", "1,234,567,890,123,456.25"]),
        ("parse_date", {"formats": ["%d/%m/%Y"]}, ["01/02/2024", None, " 03/02/2024"]),
        ("parse_date", {"formats": ["%d/%m/%Y"]}, ["01/02/2024", "soon"]),
    ],
)
def test_a_parse_of_the_distinct_values_is_that_of_every_cell(kind, arguments, words):
    def parsed(dtype):
        frame = WorkingFrame.of(pd.DataFrame({"a": pd.Series(words * 3, dtype=dtype)}))
        after, old, _ = frame.with_values(frame.key("a"), Remedy(kind, "a", arguments).mended(frame))
        return after.read("a").dtype, merging.objects(after.read("a")).tolist(), old.index.tolist()

    assert parsed("string") == parsed(object)


@pytest.mark.parametrize(
    "words", [[], [""], ["", "a"], ["a b", "c"], ["a", "\tb"], ["a\u3000", "b"], ["\x1fa"], ["é", None]]
)
def test_text_without_padding_is_the_trimmed_text(words):
    text = pa.array([" left out ", *words], pa.large_string())[1:]
    assert arrays.without_padding(text).to_pylist() == [word and word.strip() for word in words]


def test_a_long_text_is_no_marker_whatever_it_starts_with():
    words = ["UNDEFINED", *(f"undefined{'é' * size}" for size in range(1, 4)), "", None]
    assert markers.is_placeholder(pa.array(words)).tolist() == [True, False, False, False, True, False]
    assert not len(markers.is_marker(pa.array([], pa.large_string())))
