"""Statuses, reports, shared scans and awkward frames."""

import json
import pickle
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from rule_helpers import failing, report_of, result

import dqlab
from dqlab import Suite, rules
from dqlab.metrics import planner
from dqlab.validation.data import segments
from dqlab.validation.rule_files import serialization

FRAME = pd.DataFrame({"a": [1, 7, None, 9], "b": ["x", "y", "z", "x"], "none": None})
BY_STATUS = {
    "passed": rules.not_null("b"),
    "warned": rules.not_null("a", severity="warning"),
    "failed": rules.between("a", 0, 5),
    "error": rules.satisfies(lambda values: 1 / 0, "a", severity="warning"),
    "not evaluated": rules.between("none", 0, 5),
}


def test_one_rule_never_stops_another():
    found = Suite(BY_STATUS.values()).validate(FRAME).to_frame()
    assert found.status.tolist() == list(BY_STATUS)
    assert "ZeroDivisionError" in found.message[3]


@pytest.mark.parametrize("status", BY_STATUS)
def test_what_passes(status):
    assert report_of(BY_STATUS[status], FRAME).passed == (status in ("passed", "warned"))
    report = Suite([BY_STATUS[status], rules.row_count(1)]).validate(FRAME)
    assert report.passed == (status not in ("failed", "error"))
    if not report.passed:
        with pytest.raises(dqlab.Error) as caught:
            report.raise_for_failure()
        assert caught.value.report is report


@pytest.mark.parametrize(
    "answer", [None, "yes", [True], [1, 0, 1], pd.DataFrame({"a": [True] * 3})], ids=type
)
def test_a_function_must_answer_for_each_row(answer):
    assert result(rules.satisfies(lambda _: answer, "a"), FRAME).status == "error"


def test_a_function_cannot_change_the_data():
    def vandal(frame):
        frame.iloc[:, 0] = 0
        return True

    frame = FRAME.copy()
    assert Suite([rules.satisfies(vandal), rules.between("a", 1)]).validate(frame).passed
    pd.testing.assert_frame_equal(frame, FRAME)


def test_a_rule_keeps_its_own_arguments():
    allowed = ["x"]
    rule = rules.satisfies(lambda values, among: values.isin(among), "b", arguments={"among": allowed})
    allowed.append("y")
    assert failing(rule, FRAME) == [1, 2]
    assert len(Suite(rule.replace(arguments={"among": np.array(["x", other])}) for other in "yz")) == 2


@pytest.mark.parametrize(
    "index",
    [pd.Index([5, 5, 3, 5], name="n"), pd.MultiIndex.from_arrays([list("ppqp"), [1] * 4], names=["k", "n"])],
)
def test_rows_are_found_by_position_and_keep_their_index(index):
    frame = FRAME.set_axis(index)
    tolerant, repeated = rules.between("a", 0, 8, max_count=1), rules.unique("b", where="a > 0")
    report = Suite([tolerant, repeated, BY_STATUS["warned"]]).validate(frame)
    rows = report.failing_rows()
    pd.testing.assert_frame_equal(rows.drop(columns="reasons"), frame.iloc[[2, 3]])
    assert rows.reasons.tolist() == [BY_STATUS["warned"].name, f"{tolerant.name}; {repeated.name}"]
    for found, positions in zip(report.split(), ([0, 1, 2], [3]), strict=True):
        pd.testing.assert_frame_equal(found, frame.iloc[positions])


@pytest.mark.parametrize("container", [pd.DataFrame.copy, pl.from_pandas, pa.table])
def test_split_gives_the_same_container_also_in_another_process(container):
    data = container(FRAME[["a", "b"]])
    good, bad = pickle.loads(pickle.dumps(report_of(BY_STATUS["failed"], data))).split()
    assert (type(good), type(bad), len(good), len(bad)) == (type(data), type(data), 2, 2)


def test_a_report_is_safe_from_later_edits():
    frame = FRAME.copy()
    report = report_of(BY_STATUS["failed"], frame)
    frame.loc[1, "a"] = 0
    assert report.failing_rows().a.tolist() == [7, 9]


def test_each_group_has_its_own_tolerance_and_missing_is_a_group():
    frame = pd.DataFrame({"g": ["p"] * 8 + [None] * 2, "a": [None, *range(7), None, 1]})
    assert result(rules.not_null("a", max_share=0.2), frame).status == "passed"
    found = report_of(rules.not_null("a", max_share=0.2, by="g"), frame).segments()
    assert found[["tested", "failing", "broken"]].to_numpy().tolist() == [[8, 1, False], [2, 1, True]]


def test_rules_share_their_scans(monkeypatch):
    scans = Counter()

    def counting(owner, name, subject):
        real = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given: scans.update([subject(*given)]) or real(*given))

    counting(planner, "_scan_exactly", lambda need, table: (need, table.length))
    counting(segments.Segments, "_scanned", lambda parts, columns: (columns, parts.context.table.length))
    of_text = [
        rules.one_of("b", ["x"]),
        rules.matches("b", "x"),
        rules.length("b", 1),
        rules.has_type("b", "text"),
    ]
    bands = [rules.metric(name, "a", low=0) for name in ("mean", "std", "median", "missing_rate")]
    listed = [*of_text, *bands, rules.drift("a", [1]), rules.between("a", 0), rules.between("a", high=5)]
    scans.clear()
    Suite([*listed, *(rule.replace(where="a > 1") for rule in listed)]).validate(FRAME)
    assert list(scans.values()) == [1] * 6


def one(values, dtype=None):
    return pd.DataFrame({"a": pd.Series(values, dtype=dtype)})


LABELS = ["Unit Price", "a.b", "c[0]", "it's", "<b>x</b>", "ID", "id", "count", 0, 1, "1", ("qty", "min")]
BIG = 2**62
# A frame, and the positions that break not_null, unique and between(2, 4).
AWKWARD = {
    "infinite": (one([2, np.inf, -np.inf, np.nan, 4]), [3], [], [1, 2]),
    "decimal": (one([Decimal("1.10"), Decimal("2.20"), Decimal("2.2")]), [], [2], [0]),
    "nested": (one([["a", "b"], [], None, ["a", "b"]]), [2], [3], [0, 1, 3]),
    "mixed": (one(["K7", 7, "7", "K7", None, 3]), [4], [3], [0, 1, 2, 3]),
    "nullable": (one([4, None, 10, None], "Int64"), [1, 3], [], [2]),
    "category": (one(pd.Categorical([1, 1, 2, None], categories=[1, 2, 3])), [3], [1], [0, 1]),
    "big": (one([BIG + 1, BIG + 2, BIG + 3]), [], [], [0, 1, 2]),
    "constant": (one([3, 3]), [], [1], []),
    "one row": (one([3]), [], [], []),
    **{
        str(dtype): (one(["x", None, "x", "3"], dtype), [1], [2], [0, 2])
        for dtype in (object, "string[python]", "string[pyarrow]", pd.ArrowDtype(pa.large_string()))
    },
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_values(name):
    frame, *expected = AWKWARD[name]
    simple = rules.not_null("a"), rules.unique("a"), rules.between("a", 2, 4)
    assert [failing(rule, frame) for rule in simple] == expected
    frame = frame.assign(b=frame.a)
    assert result(rules.drift("a", frame), frame).observed == pytest.approx(0)
    true = [rules.compare("a", "==", "b"), rules.foreign_key("a", frame, "b"), rules.determines("a", "b")]
    true += [rules.row_count(1, by="a"), rules.metric("distinct", "a", low=1), rules.drift("a", frame)]
    assert set(Suite(true).validate(frame).to_frame().status) == {"passed"}
    assert all(
        serialization.from_plain(json.loads(json.dumps(serialization.to_plain(rule)))) == rule
        for rule in true
    )
    others = [
        rules.matches("a", "."),
        rules.length("a", 1),
        rules.one_of("a", [1, "x"]),
        rules.no_leakage("a"),
    ]
    others += [rules.has_type("a", "integer"), rules.same_sign("a", "b"), rules.expected_groups("a", [3])]
    assert "error" not in set(Suite(others).validate(frame).to_frame().status)


@pytest.mark.parametrize("label", LABELS, ids=repr)
def test_awkward_labels(label):
    frame = pd.DataFrame(np.eye(len(LABELS)), columns=pd.Index(LABELS, tupleize_cols=False))
    for rule in (
        rules.between(label, high=0),
        rules.satisfies("low", label, by=label),
        rules.foreign_key(label, {"t": frame[:0]}, where={label: 1}),
    ):
        dqlab.define_rule(lambda values: values < 1, name="low")
        assert failing(rule, frame) == [LABELS.index(label)]
        assert eval(rule.code) == rule
        assert list(dqlab.load(dqlab.DataQuality().accept(rule).to_bytes()).constraints) == [rule]


def test_tuple_labels_of_an_aggregate():
    frame = pd.DataFrame({"shop": list("aab"), "qty": [1, 2, 3]}).groupby("shop").agg(["min", "max"])
    report = report_of(rules.compare(("qty", "min"), "<", ("qty", "max")), frame)
    pd.testing.assert_frame_equal(report.split()[1], frame.loc[["b"]])


def test_repeated_labels_are_never_pooled():
    frame = pd.DataFrame([[10, None, 7], [20, 0.5, 8]], columns=["qty", "qty", "day"])
    found = result(rules.not_null("qty"), frame)
    assert (found.status, "this is the first" in found.message) == ("passed", True)
    second = rules.not_null(frame.dq.columns[1])
    assert failing(serialization.from_plain(serialization.to_plain(second)), frame) == [0]


def test_the_hour_that_the_clock_shows_twice_is_two_instants():
    frame = one(["2024-10-27T02:30+02:00", "2024-10-27T02:30+01:00"])
    listed = (
        rules.unique("a"),
        rules.increasing("a", strict=True),
        rules.max_gap("a", "1h"),
        rules.frequency("a", "1h"),
    )
    assert set(Suite(listed).validate(frame).to_frame().status) == {"passed"}


def test_a_blank_or_widened_column_is_no_change_of_schema():
    rule = rules.schema({"a": "number", "b": "text"}, exact=True)
    assert result(rule, pd.DataFrame({"b": [np.nan], "a": [1.5]})).status == "passed"
    assert result(rule, pd.DataFrame()).status == result(rule, FRAME).status == "failed"
