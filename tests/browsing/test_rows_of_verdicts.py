"""The rows that findings, rules and fixes lead to, and the public call."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest

import dqlab
from dqlab.browsing.filters import Changed, Failing, OfFinding
from dqlab.browsing.source import Query


def rows_of(dq, one):
    return list(dq.rows().source.to_frame(Query(filters=(one,))).index)


def readings(**cells):
    """Each keyword is a column with some cells to write into it."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "at": pd.date_range("2020", periods=400, freq="1h"),
            "x": rng.normal(50, 3, 400),
            "y": rng.random(400),
        }
    )
    for label, values in cells.items():
        for row, value in values.items():
            frame.loc[row, label] = value
    return frame


HOUR = pd.Timedelta("1h")
START = pd.Timestamp("2020")
FINDINGS = {
    "missing_values": (readings(x={5: None, 9: None}), [5, 9]),
    "empty_rows": (readings(at={5: None}, x={5: None}, y={5: None}), [5]),
    "infinite_values": (readings(x={5: np.inf}), [5]),
    "extreme_values": (readings(x={5: 1e6}), [5]),
    "mixed_types": (readings().assign(z=[True, *range(399)]), [0]),
    "near_constant": (readings().assign(z=["a"] * 399 + ["other"]), [399]),
    "duplicate_rows": (readings().iloc[[*range(400), 7]].reset_index(drop=True), [7, 400]),
    "duplicate_times": (readings(at={6: START + 5 * HOUR}), [5, 6]),
    "unordered_times": (readings(at={5: START + 6 * HOUR, 6: START + 5 * HOUR}), [6]),
    "absent_times": (readings().drop([20, 21]), [19, 22]),
}


@pytest.mark.parametrize("cells", [False, True])
@pytest.mark.parametrize("kind", FINDINGS)
def test_a_finding_leads_to_its_rows(kind, cells):
    frame, expected = FINDINGS[kind]
    [finding] = (one for one in frame.dq.findings(cells=cells) if one.kind == kind)
    assert rows_of(frame.dq, OfFinding.of(finding)) == expected


def test_extremes_of_a_table_too_large_to_search_have_their_rows(monkeypatch):
    monkeypatch.setattr("dqlab.detectors.cell_findings.MOST_CELLS", 10)
    dq = dqlab.DataQuality(readings(x={5: 1e6}))
    [finding] = dq.findings()
    assert (finding.cells, rows_of(dq, OfFinding.of(finding))) == ((), [5])


def test_a_finding_that_was_mended_has_no_rows():
    [finding] = dqlab.DataQuality(readings(x={5: 1e6})).findings()
    assert rows_of(dqlab.DataQuality(readings()), OfFinding.of(finding)) == []


def test_a_rule_of_windows_leads_to_the_rows_of_those_that_broke_it():
    frame = readings(x=dict.fromkeys(range(48, 72), 90.0))
    per = {"time": "at", "window": "1D"}
    rule = dqlab.rules.metric("mean", "x", high=60, per=per, where="y > 0.5")
    assert rows_of(frame.dq, Failing(rule)) == list(frame[48:72].query("y > 0.5").index)
    assert rows_of(frame.dq, Failing(dqlab.rules.metric("mean", "x", high=99, per=per))) == []


def test_a_rule_that_cannot_be_checked_says_so():
    with pytest.raises(dqlab.Error, match="no column 'z'"):
        rows_of(dqlab.DataQuality(readings()), Failing(dqlab.rules.not_null("z")))


def test_a_fix_leads_to_the_rows_that_it_drops():
    frame, _ = FINDINGS["duplicate_rows"]
    [fix] = (one for one in frame.dq.suggest_fixes() if one.column is None)
    assert rows_of(frame.dq, Changed(fix)) == [400]


def test_the_rows_are_a_copy_and_follow_her_edits():
    frame = pd.DataFrame({"n": [3, 1, 2]})
    given = frame.dq.rows().data
    given.loc[0, "n"] = 9
    frame.loc[1, "n"] = 5
    assert frame.dq.rows(sort="n").data["n"].tolist() == [2, 3, 5]


def test_what_is_kept_for_the_next_page_does_not_hold_the_data():
    dq = dqlab.DataQuality(readings())
    version = weakref.ref(dq.rows("x > 50", search="1", sort="y").source.version)
    gc.disable()
    try:
        del dq
        assert version() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("asked", "said"),
    [({"sort": "z"}, "no column"), ({"where": 1}, "text"), ({"descending": "no"}, "descending")],
)
def test_bad_arguments_are_refused(asked, said):
    with pytest.raises(dqlab.Error, match=said):
        dqlab.DataQuality(readings()).rows(**asked)
