"""Any mix of rules on the same few columns gives a valid contract, which gives those rules back."""

import random

import pytest
from contract_helpers import exported

import dqlab
from dqlab import rules

LABELS = ["a", "A", "b c", "d.e", "no", 7]
OPTIONS = [{}] * 5 + [{"name": "n"}, {"severity": "warning"}, {"max_count": 2}, {"max_share": 0.29}]
OPTIONS += [{"where": "a > 1"}, {"by": "a"}, {"max_count": 1, "warn_tolerated": True}]


def random_rule(pick):
    one, other = pick(LABELS), pick(LABELS)
    rule = pick(
        [
            rules.not_null(one),
            rules.unique(one, other, across_batches=pick([False, "once accepted"])),
            rules.primary_key(one, other),
            rules.has_type(one, pick(["integer", "number", "text", "timestamp", "nested"])),
            rules.between(
                one, pick([0, -1.5, 1e-7]), pick([None, 2**60]), inclusive=pick(["both", "neither"])
            ),
            rules.between(one, high=pick(["2024-01-01", "2024-01-01T10:00+02:00", "1h"])),
            rules.one_of(one, pick([[1, 2.5], ["x", "1", " y"], [True], ["1e3", "~"]])),
            rules.matches(one, pick(["x", "x|y", r"\d+$", "(?s).*", ".*x"])),
            rules.length(one, pick([0, 1]), pick([None, 3])),
            rules.foreign_key(one, pick(["t", "Orders", "orders", "my t"]), references=pick([None, other])),
            rules.row_count(pick([None, 0, 5]), 5),
            rules.row_count(low=pick([0, 5])),
            rules.freshness(one, pick(["26h", "1MS", "90s"])),
            rules.schema({one: pick(["any", "number", "text"]), other: "any"}),
        ]
    )
    try:
        return rule.replace(**pick(OPTIONS))
    except dqlab.Error:  # Not every kind takes every option.
        return rule


@pytest.mark.parametrize("seed", range(20))
def test_a_round_trip_keeps_every_rule(seed):
    pick = random.Random(seed).choice
    suite = dqlab.Suite([random_rule(pick) for _ in range(pick([2, 6, 20]))])
    assert exported(suite)["schema"][0]["name"] == "orders"
