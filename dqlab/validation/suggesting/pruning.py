"""Which candidates are worth offering."""

from collections import defaultdict

from dqlab.validation.rule import ERROR
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory

_MOST_PER_COLUMN = 5
# From this worth on, a candidate is offered even if another implies it.
_ALWAYS_WORTH_IT = 10


def pruned(study: TrainingHistory, candidates: list[RuleCandidate]) -> list[RuleCandidate]:
    """Without those that others imply, and without the least useful beyond five a column."""
    first = {candidate.rule.id: candidate for candidate in reversed(candidates)}
    candidates = [candidate for candidate in candidates if first[candidate.rule.id] is candidate]
    strict = defaultdict(list)
    for rule in (candidate.rule for candidate in candidates if candidate.rule.severity == ERROR):
        for label in rule.columns:
            strict[label].append(rule._check)

    def is_implied(candidate: RuleCandidate) -> bool:
        others = (other for label in candidate.rule.columns[:1] for other in strict[label])
        return candidate.worth < _ALWAYS_WORTH_IT and any(map(candidate.rule._check.is_implied_by, others))

    candidates = [candidate for candidate in candidates if not is_implied(candidate)]
    ranked = sorted(candidates, key=lambda candidate: -candidate.worth)
    kept = set(map(id, ranked[: _MOST_PER_COLUMN * len(study.state.schema.keys)]))
    return [candidate for candidate in candidates if id(candidate) in kept]
