"""What one click did to the accepted and the rejected rules, and how to take just that back."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, Self

from dqlab.rules import Rule

if TYPE_CHECKING:
    from dqlab.quality import DataQuality


class RuleLists(NamedTuple):
    accepted: list[Rule]
    rejected: list[Rule]

    @classmethod
    def of(cls, dq: "DataQuality") -> Self:
        return cls(list(dq.constraints), list(dq.rejected))

    def without(self, other: "RuleLists") -> "RuleLists":
        return RuleLists(*map(_without, self, other))


def _without(rules: Iterable[Rule], others: Iterable[Rule]) -> list[Rule]:
    # Two keys are equal even if only one holds across batches.
    known = {(rule, rule.spans_batches) for rule in others}
    return [rule for rule in rules if (rule, rule.spans_batches) not in known]


class Decision(NamedTuple):
    """The rules that `came` into each list, and those that `went` from it."""

    came: RuleLists
    went: RuleLists

    @classmethod
    def between(cls, before: RuleLists, after: RuleLists) -> Self:
        return cls(after.without(before), before.without(after))

    @property
    def is_empty(self) -> bool:
        return not any([*self.came, *self.went])

    def undo(self, dq: "DataQuality") -> None:
        """Rules that were decided on since, by a cell or by another visitor, stay as they are."""
        for came, held in zip(self.came, RuleLists.of(dq), strict=True):
            if still := list(filter(set(held).__contains__, came)):
                dq.reject(still, remember=False)
        # A rejected rule goes back by way of the accepted, or it would take one that is like it along.
        if back := [*self.went.accepted, *self.went.rejected]:
            dq.accept(back)
        if self.went.rejected:
            dq.reject(self.went.rejected)
