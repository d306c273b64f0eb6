"""Stores hold fingerprints, so the values here may never change."""

import pytest
from test_rule_kinds import EXAMPLES

import dqlab
from dqlab import rules
from dqlab.validation.rule import make


@pytest.mark.parametrize(
    ("rule", "pinned"),
    [
        (rules.not_null("a"), "8b356a5068a07c66"),
        (rules.between("a", low=0, high=5.5, max_share=0.01), "1ba78201ef879b38"),
        (rules.between("at", low="2024-01-01 01:00:00+01:00"), "02353d550e679a06"),
        (rules.between("wait", low="0 days 01:30:00"), "a641731981c41d57"),
        (rules.one_of(("a", 1), ["x", 1, True]), "8748c06d2102f34c"),
        (rules.holds("a + 1 > b or c is None", where="d in ['x']"), "66dca1f3ff213bd3"),
        (rules.foreign_key("a", "t"), "1234f7fd6a2fc13b"),
        (rules.schema({"a": "text"}), "5499521f7a21893c"),
        (rules.freshness("at", "26h"), "02d3506b65ecf509"),
        (rules.metric("mean", "a", high=1, per={"time": "at", "window": "1D"}), "ede7969ea803213f"),
    ],
)
def test_it_is_as_it_was_released(rule, pinned):
    assert rule.fingerprint == pinned


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (rules.between("a", 0, 5), rules.between("a", high=5.0, low=-0.0, name="Mine", severity="warning")),
        (rules.one_of("a", ["x", "y"]), rules.one_of("a", ["y", "x"])),
        (rules.unique("a", "b"), rules.unique("b", "a")),
        (rules.unique("a", across_batches=True), rules.unique("a", across_batches="once accepted")),
        (rules.holds("a>1 and b in ['x','y']"), rules.holds('(b in ("y", "x")) & (`a` > 1.0)')),
        (rules.not_null("a", where={"b": [1, 2], "c": 3}), rules.not_null("a", where={"c": 3, "b": [2, 1]})),
        (rules.foreign_key(["a", "b"], "t"), rules.foreign_key(["b", "a"], "t", references=["b", "a"])),
        (rules.freshness("at", "24h"), rules.freshness("at", "1D")),
    ],
)
def test_spelling_and_order_do_not_count(one, other):
    assert one.fingerprint == other.fingerprint


def test_each_edit_of_the_meaning_counts():
    edits = [{}, {"high": 6}, {"inclusive": "left"}, {"max_count": 1}, {"max_share": 1}, {"where": "b > 1"}]
    edits += [{"where": "b >= 1"}, {"by": "b"}, {"column": "A"}, {"column": 1}, {"column": "1"}]
    every = [rules.between("a", 0, 5).replace(**edit) for edit in edits]
    every += [rules.one_of("a", [value]) for value in (1, True, "1", 2**60, 2**60 + 1)]
    every += [rules.holds("a - b > 0"), rules.holds("b - a > 0")]
    every += [rules.foreign_key(["a", "b"], "t", references=list(order)) for order in ("xy", "yx")]
    assert len({rule.fingerprint for rule in every}) == len(every)


def test_a_rule_file_keeps_it():
    suite = dqlab.Suite([rule for rule, _ in EXAMPLES.values() if not rule.outside_needs])
    back = dqlab.Suite.from_yaml(f"# Reviewed.\n{suite.to_yaml()}")
    assert [rule.fingerprint for rule in back] == [rule.fingerprint for rule in suite]


def test_a_password_is_no_part_of_it():
    def rule(**given):
        return make("satisfies", {"function": "known", "columns": ["a"], "arguments": given}).fingerprint

    assert rule(password="one", most=1) == rule(most=1, password="two") != rule(password="one", most=2)
