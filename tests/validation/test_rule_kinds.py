"""What each of the built-in kinds of rule must do. test_rule_conformance.py covers any registered kind."""

import copy
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from rule_helpers import report_of, result

import dqlab
from dqlab import rules
from dqlab.validation.checks import KINDS
from dqlab.validation.rule import make
from dqlab.validation.rule_files import serialization

NOW = "2024-01-07"
DAILY = {"time": "at", "window": "1D"}
N = np.arange(288)
CLEAN = pd.DataFrame(
    {
        "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(N * 30, unit="min"),
        "id": N,
        "shop": np.array(["north", "south"])[N % 2],
        "x": N % 8 + 1.0,
        "y": N % 8 + 2.0,
        "code": np.array(["AA", "BB", "CC"])[N % 3],
        "label": np.random.default_rng(0).integers(0, 2, len(N)),
    }
)
CODES = pd.DataFrame({"code": ["AA", "BB", "CC"]})


def positive(values):
    return values > 0


@pytest.fixture(autouse=True)
def _define():
    dqlab.define_rule(positive)


def spoiled(column, value):
    """In three rows of the south."""
    return CLEAN.assign(**{column: CLEAN[column].mask(N.clip(200, 206) % 2 == 1, value)})


def south(column, values):
    return CLEAN.assign(**{column: CLEAN[column].mask(N % 2 == 1, values)})


# A rule that CLEAN meets, and a frame that breaks it.
EXAMPLES = {
    "not_null": (rules.not_null("x"), spoiled("x", np.nan)),
    "has_type": (rules.has_type("x", "integer"), spoiled("x", 1.5)),
    "between": (rules.between("x", 1, 8), spoiled("x", 9)),
    "one_of": (rules.one_of("code", CODES.code), spoiled("code", "ZZ")),
    "matches": (rules.matches("code", "[A-Z]{2}"), spoiled("code", "AAa")),
    "length": (rules.length("code", 2, 2), spoiled("code", "ééé")),
    "unique": (rules.unique("id", "shop"), spoiled("id", 199)),
    "primary_key": (rules.primary_key("id"), spoiled("id", 199)),
    "foreign_key": (rules.foreign_key("code", {"codes": CODES}), spoiled("code", "ZZ")),
    "compare": (rules.compare("x", "<", "y"), spoiled("y", 0)),
    "same_sign": (rules.same_sign("x", "y"), spoiled("y", -1)),
    "holds": (rules.holds("y == x + 1.01", tolerance=0.02), spoiled("y", 0)),
    "determines": (rules.determines("x", "y"), spoiled("y", 0)),
    "increasing": (rules.increasing("id", strict=True), spoiled("id", 0)),
    "no_spikes": (rules.no_spikes("x", 20, time="at"), spoiled("x", 99)),
    "not_flat": (rules.not_flat("id", 3, time="shop", ignore=[0]), spoiled("id", 199)),
    "satisfies": (rules.satisfies("positive", "x"), spoiled("x", 0)),
    "schema": (rules.schema({"x": "number", "code": "text"}), CLEAN.assign(x="one")),
    "row_count": (rules.row_count(20, 300), pd.concat([CLEAN, *[CLEAN[1::2]] * 12])),
    "expected_groups": (rules.expected_groups("code", CODES.code), CLEAN.assign(code="AA")),
    "metric": (rules.metric("quantile", "x", q=np.float64(0.5), low=2, high=7), CLEAN.assign(x=9.0)),
    "correlation": (rules.correlation("x", "y", 0.9), south("y", -CLEAN.y)),
    "drift": (rules.drift("code", CLEAN), south("code", "ZZ")),
    "max_gap": (rules.max_gap("at", "1h"), CLEAN.drop(range(200, 210))),
    "frequency": (rules.frequency("at", "30min"), CLEAN[1::6]),
    "freshness": (rules.freshness("at", "2h"), CLEAN[:-10]),
    "no_leakage": (rules.no_leakage("label"), CLEAN.assign(x=CLEAN.label * 2.0)),
}


@pytest.fixture(params=EXAMPLES)
def kind(request):
    return request.param


@pytest.fixture
def rule(kind):
    return EXAMPLES[kind][0]


@pytest.fixture
def dirty(kind):
    return EXAMPLES[kind][1]


def check(rule, data):
    return result(rule, data, now=NOW, tables={"codes": CODES})


def is_of_rows(kind):
    return KINDS[kind].marks_rows


def test_every_public_function_has_an_example():
    kinds = {rule.kind for rule, _ in EXAMPLES.values()}
    assert all(make(kind, KINDS[kind].example) for kind in KINDS.keys() - kinds)
    assert set(rules.__all__) - {"Rule", "RuleOptions", "available"} == set(KINDS)


def test_it_passes_fails_and_warns_and_leaves_the_frame_alone(kind, rule, dirty):
    given = dirty.copy()
    given.attrs["source"] = "till"
    assert check(rule, CLEAN).status == "passed"
    report = report_of(rule, given, now=NOW)
    assert (report.passed, report.to_frame().status.tolist()) == (False, ["failed"])
    assert report.failing_rows().index.tolist() == [201, 203, 205] * is_of_rows(kind)
    warned = report_of(rule.replace(severity="warning"), given, now=NOW)
    assert (warned.passed, warned.to_frame().status.tolist()) == (True, ["warned"])
    pd.testing.assert_frame_equal(given, dirty)
    assert given.attrs == {"source": "till"}


def test_no_rows_are_no_pass_and_one_row_is_no_error(kind, rule):
    told = {"schema": "passed", "row_count": "failed", "expected_groups": "failed", "freshness": "failed"}
    for empty in (CLEAN[:0], pa.table(CLEAN[:0])):
        assert check(rule, empty).status == told.get(kind, "not evaluated")
    assert check(rule, CLEAN[-1:]).status in (
        ["passed"] if is_of_rows(kind) else ["passed", "failed", "not evaluated"]
    )


def test_a_missing_column_fails_the_schema(rule):
    for column in rule.columns:
        found = report_of(rule, CLEAN.drop(columns=column)).to_frame()
        assert list(zip(found.kind, found.status, strict=True)) == [
            ("schema", "failed"),
            (rule.kind, "not evaluated"),
        ]
        assert column in found.message[0]


@pytest.mark.parametrize("blank", [np.nan, None])
def test_missing_values_break_only_what_is_about_them(kind, rule, blank):
    needs_values = kind in ("not_null", "primary_key", "expected_groups", "freshness", "drift")
    expected = "failed" if needs_values else "not evaluated"
    for column in rule.columns:
        assert check(rule, CLEAN.assign(**{column: blank})).status == expected


def test_where_is_a_filter(kind, rule, dirty):
    if kind == "schema":
        return
    for shop in ("north", "south"):
        found, alone = (
            check(rule.replace(where=f"shop == '{shop}'"), dirty),
            check(rule, dirty[dirty.shop == shop]),
        )
        assert (
            found[["status", "tested", "failing"]].tolist() == alone[["status", "tested", "failing"]].tolist()
        )
    assert check(rule.replace(where={"shop": "west"}), dirty).status != "passed"


@pytest.mark.parametrize("option", [{"by": "shop"}, {"per": DAILY}], ids=["by", "per"])
def test_by_and_per_judge_each_part_alone(kind, rule, dirty, option):
    if kind == "schema" or (kind == "freshness" and "per" in option):
        with pytest.raises(dqlab.Error, match="cannot take"):
            rule.replace(**option)
        return
    parts = [
        check(rule, part) for _, part in dirty.groupby(dirty.shop if "by" in option else dirty["at"].dt.date)
    ]
    tested, failed = sum(part.tested for part in parts), sum(part.failing for part in parts)
    found = check(rule.replace(**option), dirty)
    assert (found.status, found.tested, found.failing) == ("failed", tested, failed)


def test_tolerance_is_exact_or_refused(kind, rule, dirty):
    if not is_of_rows(kind):
        for option in ({"max_share": 0.5}, {"max_count": 1}):
            with pytest.raises(dqlab.Error, match="cannot take max_"):
                rule.replace(**option)
        if kind == "schema":
            return
        rule = rule.replace(by="shop")
    found = check(rule, dirty)
    for spare, status in ((0, "passed"), (-1, "failed")):
        allowed = found.failing + spare
        assert check(rule.replace(max_count=allowed), dirty).status == status
        assert check(rule.replace(max_share=allowed / found.tested), dirty).status == status


def test_an_expected_size_takes_effect_or_is_refused(kind, rule, dirty):
    if kind in ("metric", "correlation", "drift", "no_leakage"):
        assert check(rule.replace(per={"rows": 300}), dirty).status == "failed"
        assert "far smaller" in check(rule.replace(per={"rows": 3000}), dirty).message
        assert check(rule.replace(per={"rows": 3000}), CLEAN).status == "passed"
    elif is_of_rows(kind) or kind in ("schema", "freshness"):
        with pytest.raises(dqlab.Error, match="cannot take per"):
            rule.replace(per={"rows": 300})
    else:
        found = check(rule.replace(per={"rows": 30_000}), dirty)
        assert (found.status, "far smaller" in found.message) == ("failed", True)


def storages(frame):
    arrow = pa.Table.from_pandas(frame, preserve_index=False)
    yield from (arrow, pl.from_arrow(arrow), pa.Table.from_batches(arrow.to_batches(50)).to_reader())
    yield arrow.to_pandas(types_mapper=pd.ArrowDtype)
    yield frame.convert_dtypes()
    yield frame.astype(object).set_axis(["same"] * len(frame))
    narrow = {"code": "category", "shop": "string[python]", "id": "uint16", "y": "float32", "at": "M8[s]"}
    yield frame.astype(narrow)


def test_the_container_and_dtypes_do_not_matter(rule, dirty):
    expected = check(rule, dirty)[["status", "tested", "failing", "message"]].tolist()
    for data in storages(dirty):
        assert check(rule, data)[["status", "tested", "failing", "message"]].tolist() == expected


def test_it_survives_plain_data_code_pickles_and_copies(kind, rule, dirty):
    options = {
        "where": {"shop": ["south", None]},
        "by": ["shop"],
        "max_count": 1,
        "per": DAILY | {"rows": 48},
    }
    options = {} if kind == "schema" else options | ({"per": None} if kind == "freshness" else {})
    for one in (rule, rule.replace(name='it\'s "<b>"\n', severity="warning", **options)):
        assert (
            serialization.from_plain(json.loads(json.dumps(serialization.to_plain(one), allow_nan=False)))
            == one
        )
        assert eval(one.code, {"rules": rules}) == one == one.replace(**one.parameters)
        assert len({one, copy.deepcopy(one), pickle.loads(pickle.dumps(one))}) == 1
    report = pickle.loads(pickle.dumps(dqlab.Suite([rule]))).validate(dirty, now=NOW)
    assert report.to_frame().status.tolist() == ["failed"]
    for twin in (pickle.loads(pickle.dumps(report)), copy.deepcopy(report)):
        assert (repr(twin), len(twin.split()[1])) == (repr(report), len(report.split()[1]))


def test_its_applicability_is_that_of_each_day(kind, rule, dirty):
    found = dqlab.DataQuality(dirty, time="at", window="1D").applicability(rule, every="1D").to_frame()
    if kind != "freshness":
        days = dirty.groupby(dirty["at"].dt.date)
        assert found.status.tolist() == [check(rule, day).status for _, day in days]
    assert set(found.status) <= {"passed", "failed", "not evaluated"}


def test_unknown_options_are_refused(rule):
    for option in ({"mostly": 0.9}, {"severity": "fatal"}, {"max_share": 5}, {"per": {"tz": "UTC"}}):
        with pytest.raises(dqlab.Error):
            rule.replace(**option)


def test_a_reference_may_have_a_column_called_like_a_private_member():
    frame = pd.DataFrame({"x": range(100), "_state": "NY"})
    assert (
        rules.drift("x", frame) == rules.drift("x", dqlab.DataQuality(frame)) == rules.drift("x", frame["x"])
    )


def test_a_rule_tells_what_it_needs_besides_the_data():
    assert rules.foreign_key("x", "shops").outside_needs == ["the table 'shops' (dq.accept's tables=)"]
    dqlab.define_rule(positive)
    assert rules.satisfies("positive", "x").outside_needs == ["the function 'positive' (@dqlab.define_rule)"]
    assert rules.satisfies("common.email", "x").outside_needs == []
    total = rules.metric("sum", "x", low=0)
    assert (total.outside_needs, total.short_name, total.is_of_one_batch) == ([], "sum", True)
    assert not total.replace(per={"rows": 9}).is_of_one_batch


def test_it_takes_a_tolerance_if_it_says_so(kind, rule, dirty):
    if rule.takes_tolerance:
        assert rule.replace(max_count=1).has_tolerance
    else:
        with pytest.raises(dqlab.Error, match="cannot take max_count"):
            rule.replace(max_count=1)
