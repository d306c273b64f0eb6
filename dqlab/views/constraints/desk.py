"""The rules of a DataQuality as the tab holds them, and the calls that its buttons stand for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dqlab.common import display
from dqlab.rules import Rule
from dqlab.table.labels import ColumnKey
from dqlab.validation import edits
from dqlab.views import wording
from dqlab.views.constraints.drafts import Draft, matched
from dqlab.views.constraints.strips import Strips
from dqlab.views.gate import is_locked

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

SUGGESTED, ACCEPTED, REJECTED = "suggested", "accepted", "rejected"


class ConstraintsViewModel:
    def __init__(self, dq: "DataQuality") -> None:
        self.dq = dq
        self.is_editable = not is_locked(dq)
        self.false_alarms = 0.02
        self.target: ColumnKey | None = None
        self.notes: tuple[str, ...] = ()
        self.failure: Exception | None = None
        self.is_learned = self.is_stale = False
        self.lists: dict[str, list[Draft]] = {SUGGESTED: [], ACCEPTED: [], REJECTED: []}
        self.names: dict[ColumnKey, str] = {}
        self.strips = Strips(dq)
        self.revision: int | None = None
        self._learned: list[Draft] = []
        self._removed: dict[Rule, Rule] = {}
        self._were_accepted: set[Rule] = set()
        self._were_suggested: set[Rule] = set()
        self._shape: tuple[object, ...] = ()
        self._book: tuple[object, ...] = ()

    def read(self, *, after_own_change: bool = False) -> None:
        """Takes in what `dq` holds now. It never learns."""
        dq = self.dq
        revision, shape = dq.revision, (dq.metric("rows"), dq.columns, dq.options)
        accepted, rejected, _ = book = dq.constraints, dq.rejected, dq.last_report
        is_foreign = revision != self.revision and not after_own_change
        # The revision rises with the rules too. If they do not account for it, the data does.
        if shape != self._shape or (is_foreign and book == self._book):
            self.is_stale = self.is_learned
        if shape != self._shape or is_foreign:
            self.strips = Strips(dq)
            self.names = dict(zip(dq.columns, map(display.cell, wording.names(dq.columns)), strict=True))
        self.revision, self._shape, self._book = revision, shape, book
        self.lists[ACCEPTED] = matched(self.lists[ACCEPTED], accepted)
        self.lists[REJECTED] = matched(self.lists[REJECTED], rejected)
        self._list_undecided()

    def learn(self) -> None:
        """If it fails, the earlier suggestions stay."""
        if self.target not in self.names:
            self.target = None
        self.is_learned = True
        try:
            suite = self.dq.suggest(false_alarms=self.false_alarms, target=self.target)
        except Exception as error:
            self.failure = error
            return
        touched = [draft for draft in self.lists[SUGGESTED] if draft.is_ticked or draft.typed]
        for draft in touched:
            draft.is_outdated = True
        self._learned = matched(self._learned, suite) + [draft for draft in touched if draft.is_outdated]
        self.notes, self.failure, self.is_stale = suite.notes, None, False
        self._list_undecided()

    def find(self, key: str) -> Draft | None:
        """None if the rule went while the user's click was on its way."""
        return next((draft for drafts in self.lists.values() for draft in drafts if draft.key == key), None)

    @property
    def ticked(self) -> list[Draft]:
        return [draft for draft in self.lists[SUGGESTED] if draft.is_ticked]

    def accept(self, drafts: Sequence[Draft]) -> str:
        """One with a bad edit stays where it is. Returns what happened, in words."""
        sound = [draft for draft in drafts if not draft.problem]
        if sound:
            self.dq.accept([self._removed.get(draft.rule, draft.rule) for draft in sound])
        for draft in sound:
            draft.is_ticked = False
        words = [f"Accepted {_named([draft.rule for draft in sound])}."] if sound else []
        if left := [draft.base for draft in drafts if draft.problem]:
            words.append(f"Correct the edit of {_named(left)} first.")
        return " ".join(words)

    def reject(self, drafts: Sequence[Draft]) -> str:
        """A rule goes with its edits, so that they are still there if it comes back."""
        rules = [draft.rule for draft in drafts]
        for draft in drafts:
            if draft in self.lists[ACCEPTED]:
                if draft.rule != draft.base:
                    self._exchange(draft.base, draft.rule)
                self._were_suggested.discard(draft.rule)
                self._were_accepted.add(draft.rule)
            else:
                self._were_accepted.discard(draft.rule)
                self._were_suggested.add(draft.rule)
            draft.is_ticked = False
        self.dq.reject(rules)
        # Its copy in `dq.rejected` has let go of the other table, which an undo needs.
        self._removed |= {rule: rule for rule in rules if rule.kind == "foreign_key"}
        return f"Moved {_named(rules)} to Rejected."

    def restore(self, draft: Draft) -> str:
        """Undoes a rejection. If its earlier place is unknown, a rule that cannot be learned is accepted."""
        rule = draft.base
        if rule in self._were_accepted or not (rule in self._were_suggested or rule._is_as_suggested):
            return self.accept([draft])
        self.dq.reject(rule, remember=False)
        self.read(after_own_change=True)
        self.learn()
        if not rule._is_as_suggested:
            for suggested in self.lists[SUGGESTED]:
                if suggested.id == rule.id and not suggested.typed:
                    suggested.take_edits(rule)
        return ""

    def save(self, draft: Draft) -> str:
        """Puts the edited form of an accepted rule in its place."""
        if draft.problem:
            return f"Correct the edit of {_named([draft.base])} first."
        new = draft.rule
        self._exchange(draft.base, new)
        draft.typed.clear()
        draft.rebase(new)
        return f"Saved {_named([new])}."

    def _exchange(self, old: Rule, new: Rule) -> None:
        self.dq.accept(new)
        if old != new and old in self.dq.constraints:
            # A suggestion gives way to its edited form for as long as that is there.
            self.dq.reject(old, remember=False).accept(new)

    def _list_undecided(self) -> None:
        decided = [draft for name in (ACCEPTED, REJECTED) for draft in self.lists[name]]
        ids = {draft.id for draft in decided}
        edited = [
            draft.base for draft in decided if draft.base._is_suggested and not draft.base._is_as_suggested
        ]
        self.lists[SUGGESTED] = [
            draft
            for draft in self._learned
            if draft.id not in ids and not any(edits.is_version_of(rule, draft.base) for rule in edited)
        ]


def _named(rules: Sequence[Rule]) -> str:
    return f"“{rules[0].name}”" if len(rules) == 1 else display.count(len(rules), "rule")
