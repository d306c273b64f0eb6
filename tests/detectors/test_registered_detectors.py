"""What every detector must do. A new one is tested here by being registered."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.detectors import registry
from dqlab.detectors.defect import Claim
from dqlab.detectors.detect import search_cells, survey
from dqlab.detectors.evidence import ColumnEvidence, TableEvidence
from dqlab.detectors.finding import SEVERITIES, WARNING, Expectation
from dqlab.detectors.guard import NotChecked
from dqlab.detectors.registry import (
    CELL_DETECTORS,
    COLUMN_DETECTORS,
    ROW_DETECTORS,
    TABLE_DETECTORS,
    registered,
)
from dqlab.detectors.search import CellSearch

ROWS = 300
DOCS = Path(__file__).parents[2] / "docs"
DOCUMENTED = {word for page in DOCS.rglob("*.md") for word in re.findall(r"\w+", page.read_text("utf-8"))}
DETECTORS = [
    one
    for own in (COLUMN_DETECTORS, TABLE_DETECTORS, CELL_DETECTORS, ROW_DETECTORS)
    for one in registered(own)
]
every_detector = pytest.mark.parametrize("detector", DETECTORS, ids=lambda one: one.detect.__name__)


def good():
    random = np.random.default_rng(0)
    city = random.choice(["Boston", "Denver", "Portland", "Seattle"], ROWS)
    return pd.DataFrame(
        {
            "at": pd.date_range("2024-01-01", periods=ROWS, freq="h"),
            "id": np.arange(ROWS),
            "city": city,
            "state": pd.Series(city).map({"Boston": "MA", "Denver": "CO", "Portland": "OR", "Seattle": "WA"}),
            "level": 20 + 5 * np.sin(np.arange(ROWS) / 8) + random.normal(0, 0.1, ROWS),
        }
    )


def dirty():
    frame = good().assign(
        size=[f"{n % 40 + 1} kg" for n in range(ROWS)], day=["3 Feb 2024", "2024-02-04"] * 150
    )
    frame.loc[[5, 6, 7, 8], "city"] = ["BOSTON", " Denver", "N/A", "Portlnad"]
    frame.loc[20, "state"] = "TX"
    frame.loc[[40, 90, 130], "level"] = [-999, 60, np.inf]
    return pd.concat([frame, frame.tail(2)], ignore_index=True)


def awkward():
    return pd.DataFrame(
        {
            "nothing": [None] * 4,
            "mixed": [1, "a", 2.5, None],
            "lists": [[1], [], None, [2, 3]],
            "huge": [2**63 - 1, -(2**63), 0, 1],
            "flag": [True, False, True, True],
            "wait": pd.to_timedelta([1, 2, None, 4], unit="s"),
            ("a", 1): pd.Categorical(["", " ", "İ", "ß"]),
        }
    )


@pytest.fixture(scope="module")
def states():
    frames = {"good": good(), "dirty": dirty(), "awkward": awkward(), "one row": dirty().head(1)}
    return {name: dqlab.DataQuality(frame)._state for name, frame in frames.items()}


def found_by(detector, state):
    """With no guard, so that a failure shows."""
    columns = [ColumnEvidence.of(state, key) for key in state.schema.keys]
    with np.errstate(all="ignore"):
        if detector in COLUMN_DETECTORS.values():
            return [found for column in columns for found in detector.detect(column)]
        if detector in TABLE_DETECTORS.values():
            return list(detector.detect(TableEvidence(state, columns, ())))
        if detector in ROW_DETECTORS.values():
            return [found for found in detector.detect(search_cells(state)) if found.rows]
        search = CellSearch(state)
        for key in search.keys:
            for defect in detector.detect(search, key):
                search.add(defect)
        return search.defects


@every_detector
def test_a_detector_is_quiet_on_good_data(detector, states):
    assert found_by(detector, states["good"]) == []


@every_detector
@pytest.mark.parametrize("name", ["dirty", "awkward", "one row"])
def test_a_detector_does_not_fail_and_gives_the_same_twice(detector, name, states):
    def told():
        found = found_by(detector, states[name])
        return [(one.reason, list(one.old.index)) if hasattr(one, "remedy") else one.message for one in found]

    assert told() == told()


@pytest.mark.parametrize("frame", [dirty(), awkward(), dirty().head(0)], ids=["dirty", "awkward", "empty"])
def test_findings_are_documented_and_leave_the_frame_alone(frame):
    before = frame.copy()
    findings = dqlab.DataQuality(frame).findings()
    assert {one.kind for one in findings} <= DOCUMENTED
    assert all(one.severity in SEVERITIES and one.message.endswith(".") for one in findings)
    assert not [note for note in findings.skipped if "failed" in note]
    pd.testing.assert_frame_equal(frame, before)


def test_a_fix_changes_the_cells_of_its_finding():
    dq = dqlab.DataQuality(dirty())
    cells, fixes = dq.findings().cells(), dq.suggest_fixes()
    for kind in ("spellings", "broken_dependency", "spikes", "numbers_with_units"):
        own = dqlab.Fixes([fix.accept() for fix in fixes if fix.finding == kind])
        changed = set(own.apply(dirty()).changes["row"])
        assert changed, kind
        assert changed == set(cells["row"][cells["kind"] == kind])


def test_a_new_detector_gives_a_finding_and_a_fix_whatever_its_confidence(monkeypatch):
    monkeypatch.setitem(CELL_DETECTORS, f"{__name__}.shouting", None)  # So that it is removed afterwards.

    @registry.cell_detector("Exclamations")
    def shouting(search, key):
        if mapping := {word: word.rstrip("!") for word in search.words(key).index if word.endswith("!")}:
            claim = Claim("exclamations", "has {cells} with an exclamation mark", WARNING)
            yield search.defect(key, claim, "map", "They shout.", 0.3, "Calm them?", mapping=mapping)

    dq = dqlab.DataQuality(pd.DataFrame({"word": ["stop!", "wait", "go"]}))
    assert [one.message for one in dq.findings()] == ['word has 1 cell with an exclamation mark: "stop!".']
    assert dq.clean(dq.suggest_fixes().accept(0)).data["word"].tolist() == ["stop", "wait", "go"]


def test_a_new_detector_points_at_cells_of_several_columns_with_no_fix(monkeypatch):
    monkeypatch.setitem(ROW_DETECTORS, f"{__name__}.reversed_ends", None)

    @registry.row_detector("Ends")
    def reversed_ends(search):
        start, end = search.keys[:2]
        yield search.finding(
            Claim("reversed_ends", "is before its start in {cells}"),
            [end, start],
            search.numbers(end) < search.numbers(start),
            expected=search.numbers(start),
            expectation=Expectation("between", {"column": end, "low": 2}),
        )

    frame = pd.DataFrame({"start": [1, 5, 2, None], "end": [3, 1, 4, 9]}, index=list("wxyz"))
    dq = dqlab.DataQuality(frame)
    first, second = dq.findings()
    assert (first.message, second.kind) == ("end is before its start in 1 cell: 1.", "missing_values")
    cells = dq.findings().cells()[["row", "column", "value", "expected"]]
    assert cells.to_numpy().tolist() == [[1, "end", 1, 5], [1, "start", 5, None]]
    assert first.expectation.rule == "between"
    assert not len(dq.suggest_fixes())
    assert not len(dqlab.DataQuality(frame.iloc[[0, 2]]).findings())


def test_the_expectation_of_a_finding_is_a_rule_that_its_rows_break():
    frame = good()
    frame.loc[[40, 90], "level"] = [5000, 7000]
    [found] = frame.dq.findings(cells=False)
    rule = getattr(dqlab.rules, found.expectation.rule)(**found.expectation.arguments)
    assert dqlab.Suite([rule]).validate(frame).to_frame()["failing"].tolist() == [2]
    assert np.flatnonzero(found.marks(frame["level"].to_numpy())).tolist() == [40, 90]


def test_a_failure_is_worded_alike_by_findings_and_fixes(monkeypatch):
    def failing(*_):
        raise NotChecked("There is no way to tell.")

    for own in (COLUMN_DETECTORS, CELL_DETECTORS):
        monkeypatch.setitem(own, "failing", registry.Detector("Omens", failing))
    dq = dqlab.DataQuality(good()[["city", "level"]])
    note = "Omens in city and level were not checked: there is no way to tell."
    assert survey(dq._state).skipped == (note,) == dq.suggest_fixes().notes
    assert search_cells(dq._state).guard.notes() == [note]


@pytest.mark.parametrize("variant", ["NEW YORK", "New  York", "New\tYork", "New\u00a0York"])
def test_summaries_and_rows_agree_on_variants(variant):
    dq = dqlab.DataQuality(pd.DataFrame({"city": ["New York"] * 9 + ["Boston"] * 9 + [variant]}))
    assert [(one.kind, one.rows) for one in dq.findings(cells=False)] == [("spellings", 1)]
    assert [fix.parameters["mapping"] for fix in dq.suggest_fixes()] == [{variant: "New York"}]


def test_rules_and_fixes_see_the_same_dependency_in_a_wide_table():
    random = np.random.default_rng(1)
    noise = pd.DataFrame(random.integers(0, 5, (ROWS, 32))).add_prefix("c")
    frame = pd.concat([noise, good()[["city", "state"]]], axis=1)
    frame.loc[20, "state"] = "TX"
    dq = dqlab.DataQuality(frame)
    assert [str(fix) for fix in dq.suggest_fixes()] == ["Correct state from city"]
    assert {"city", "state"} in [set(rule.columns) for rule in dq.suggest() if rule.kind == "determines"]


def test_a_running_number_is_neither_bounded_nor_searched_for_spikes():
    numbers = np.arange(ROWS) * 2
    numbers[[50, 250]] = numbers[[250, 50]]
    dq = dqlab.DataQuality(good()[["at"]].assign(n=numbers))
    assert not len(dq.suggest_fixes())
    assert "between" not in [
        rule.kind for rule in dq.suggest() if rule.columns == ("n",) and rule.parameters.get("high")
    ]
