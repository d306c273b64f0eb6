"""Which candidates are worth offering."""

from typing import Any

from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_MOST_PER_COLUMN, _NEARLY_ALL = 5, 0.8


def pruned(study: TrainingHistory, candidates: list[RuleCandidate]) -> list[RuleCandidate]:
    """Without those that others imply, and without the least useful beyond five a column."""
    first = {candidate.rule.id: candidate for candidate in reversed(candidates)}
    candidates = [candidate for candidate in candidates if first[candidate.rule.id] is candidate]
    strict = [c.rule for c in candidates if c.rule.severity == "error"]
    in_a_key = {label for rule in strict if rule.kind == "primary_key" for label in rule.columns}
    distinct = {
        rule.columns[0]
        for rule in strict
        if rule.kind in ("primary_key", "unique") and len(rule.columns) == 1
    }

    ranges = {rule.columns[0]: rule.parameters for rule in strict if rule.kind == "between"}

    def is_implied(candidate: RuleCandidate) -> bool:
        rule = candidate.rule
        if rule.kind == "not_null":
            return rule.columns[0] in in_a_key and candidate.worth < 10
        metric = rule.parameters["metric"] if rule.kind == "metric" else None
        if metric == "mean" and rule.columns[0] in ranges:
            return _covers(rule.parameters, ranges[rule.columns[0]])
        return metric == "distinct" and rule.columns[0] in distinct

    candidates = [candidate for candidate in candidates if not is_implied(candidate)]
    ranked = sorted(candidates, key=lambda candidate: -candidate.worth)
    kept = set(map(id, ranked[: _MOST_PER_COLUMN * len(study.state.schema.keys)]))
    return [candidate for candidate in candidates if id(candidate) in kept]


def _covers(band: dict[str, Any], allowed: dict[str, Any]) -> bool:
    """Whether a band on the mean is nearly as wide as the range of the values themselves."""
    low = allowed["low"] if band["low"] is None else max(band["low"], allowed["low"])
    return bool(min(band["high"], allowed["high"]) - low >= _NEARLY_ALL * (allowed["high"] - allowed["low"]))
