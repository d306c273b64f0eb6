"""The rules of a DataQuality with the user's ticks and edits, and the calls that the buttons stand for."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from itertools import count, groupby
from typing import TYPE_CHECKING, NamedTuple

from dqlab.common import display, errors
from dqlab.rules import Rule
from dqlab.table.labels import ColumnKey
from dqlab.validation.accepted import edits
from dqlab.validation.suite import Suite
from dqlab.views import fields
from dqlab.views.constraints.boxes import boxes_of
from dqlab.views.constraints.decisions import Decision, RuleLists
from dqlab.views.constraints.draft import Draft, matched
from dqlab.views.constraints.form import RuleForm
from dqlab.views.constraints.other_table import OtherTable
from dqlab.views.constraints.outcomes import Records
from dqlab.views.gate import is_locked
from dqlab.views.review import ReviewList
from dqlab.views.scheduler import Worker

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

PAGE = 100
SUGGESTED, ACCEPTED, REJECTED = "suggested", "accepted", "rejected"


class Undoable(NamedTuple):
    """A decision in `words`, with the drafts that it took from its `section`, and those it unticked."""

    key: str
    words: str
    decision: Decision
    section: str
    drafts: list[Draft]
    ticked: list[Draft]


class ConstraintsViewModel(ReviewList[Draft]):
    """`items` are the rules of the `section`, and `opened` is the key of the one whose failing rows show."""

    def __init__(self, dq: "DataQuality", worker: Worker, other_table: OtherTable | None) -> None:
        super().__init__(PAGE)
        self.worker = worker
        self.dq, self.form = dq, RuleForm(dq, other_table)
        self.is_editable = not is_locked(dq)
        self.section = ACCEPTED if not self.is_editable and len(dq.constraints) else SUGGESTED
        self.opened = ""
        self.false_alarms = 0.02
        self.target: ColumnKey | None = None
        self.notes: tuple[str, ...] = ()
        self.failure: Exception | None = None
        self.is_learned = self.is_stale = self.is_learning_behind = False
        self.lists: dict[str, list[Draft]] = {SUGGESTED: [], ACCEPTED: [], REJECTED: []}
        self.names: dict[ColumnKey, str] = {}
        self.records = Records(dq)
        self.revision: int | None = None
        self.undoable: list[Undoable] = []
        self._serials = count()
        self._learned: list[Draft] = []
        self._removed: dict[Rule, Rule] = {}
        self._restored: dict[str, Rule] = {}
        self._were_accepted: set[Rule] = set()
        self._were_suggested: set[Rule] = set()
        self._shape: tuple[object, ...] = ()
        self._rules: tuple[object, ...] = ()

    def read(self, *, after_own_change: bool = False) -> None:
        """Takes in what `dq` holds now. It never learns."""
        dq = self.dq
        revision, shape = dq.revision, (dq.metric("rows"), dq.columns, dq.options)
        accepted, rejected, _ = held = dq.constraints, dq.rejected, dq.last_report
        is_foreign = revision != self.revision and not after_own_change
        # The revision rises with the rules too. If they do not account for it, the data does.
        if shape != self._shape or (is_foreign and held == self._rules):
            self.is_stale = self.is_learned
        if shape != self._shape or is_foreign:
            self.records = Records(dq)
            self.names = fields.column_names(dq.columns)
        self.revision, self._shape, self._rules = revision, shape, held
        self.lists[ACCEPTED] = matched(self.lists[ACCEPTED], accepted)
        self.lists[REJECTED] = matched(self.lists[REJECTED], rejected)
        self._list_undecided()

    def follow(self, dq: "DataQuality") -> None:
        """Turns to the same table after other steps, and has it learned anew. Ticks and edits stay."""
        self.dq = self.form.dq = dq
        self.revision, self._shape, self.is_learned = None, (), False

    def learn(self) -> None:
        """If it fails, the earlier suggestions stay. During an earlier job, it `is_learning_behind`."""
        if self.target not in self.names:
            self.target = None
        self.is_learning_behind = self.worker.job is not None
        if self.is_learning_behind:
            return
        self.is_learned, self.is_stale = True, False
        # A copy is a snapshot, so the thread never reads a frame that a cell is editing.
        suggest = partial(copy.copy(self.dq).suggest, false_alarms=self.false_alarms, target=self.target)
        self.worker.follow("Learning rules from the data", suggest, self._offer)

    def _offer(self, suite: Suite) -> None:
        touched = [draft for draft in self.lists[SUGGESTED] if draft.is_ticked or draft.typed]
        for draft in touched:
            draft.is_outdated = True
        self._learned = matched(self._learned, suite) + [draft for draft in touched if draft.is_outdated]
        self.notes = suite.notes
        self._list_undecided()
        for draft in self.lists[SUGGESTED]:  # A restored rule comes back with its edits.
            if (rule := self._restored.pop(draft.base.id, None)) is not None and not draft.typed:
                draft.edit(boxes_of(rule))

    def open(self, section: str) -> None:
        self.section, self.items, self.opened = section, self.lists.get(section, []), ""
        self.look_for("")

    @property
    def listed(self) -> list[Draft]:
        """The short list and then the bands, each in the order of the columns."""
        order = {key: at for at, key in enumerate([None, *self.names])}
        return sorted(super().listed, key=lambda one: (one.base.is_band, order.get(one.column, len(order))))

    def group(self, are_bands: bool) -> list[Draft]:
        return [draft for draft in self.listed if draft.base.is_band == are_bands]

    @staticmethod
    def by_group(drafts: list[Draft]) -> list[tuple[bool, list[Draft]]]:
        return [(are_bands, list(own)) for are_bands, own in groupby(drafts, lambda one: one.base.is_band)]

    @staticmethod
    def by_column(drafts: list[Draft]) -> list[tuple[ColumnKey | None, list[Draft]]]:
        return [(column, list(own)) for column, own in groupby(drafts, lambda draft: draft.column)]

    def decide(self, act: Callable[[], str]) -> tuple[str, Undoable | None]:
        """Does what may change the rules. Returns its words and, if it did change them, the way back."""
        before, drafts, ticked = RuleLists.of(self.dq), self.items, self.ticked
        words = act()
        if (decision := Decision.between(before, RuleLists.of(self.dq))).is_empty:
            return words, None
        self.read(after_own_change=True)
        staying = set(self.items)
        gone = [draft for draft in drafts if draft not in staying]
        ticked = [draft for draft in ticked if not draft.is_ticked]
        self.undoable.append(
            Undoable(f"undo-{next(self._serials)}", words, decision, self.section, gone, ticked)
        )
        return words, self.undoable[-1]

    def undo(self) -> str:
        """Takes back the latest decision. Its rules return with their ticks and edits."""
        last = self.undoable[-1]
        last.decision.undo(self.dq)
        self.undoable.pop()
        home = self._learned if last.section == SUGGESTED else self.lists.get(last.section, [])
        present = {draft.base for draft in home}
        home.extend(draft for draft in last.drafts if draft.base not in present)
        for draft in last.ticked:
            draft.is_ticked = True
        return f"Undone: {last.words}"

    def add(self) -> str:
        """Accepts the form's rule."""
        return f"Accepted {_named([rule])}." if (rule := self.form.add()) else ""

    def accept(self, drafts: Sequence[Draft]) -> str:
        """One with a bad edit stays where it is. Returns what happened, in words."""
        sound = [draft for draft in drafts if not draft.problem]
        if sound:
            self.dq.accept([self._removed.get(draft.edited, draft.edited) for draft in sound])
        for draft in sound:
            draft.is_ticked = False
        words = [f"Accepted {_named([draft.edited for draft in sound])}."] if sound else []
        if left := [draft.base for draft in drafts if draft.problem]:
            words.append(f"Correct the edit of {_named(left)} first.")
        return " ".join(words)

    def reject(self, drafts: Sequence[Draft]) -> str:
        """A rule goes with its edits, so that they are still there if it comes back."""
        rules = [draft.edited for draft in drafts]
        for draft in drafts:
            if draft in self.lists[ACCEPTED]:
                if draft.edited != draft.base:
                    self._exchange(draft.base, draft.edited)
                self._were_suggested.discard(draft.edited)
                self._were_accepted.add(draft.edited)
            else:
                self._were_accepted.discard(draft.edited)
                self._were_suggested.add(draft.edited)
            draft.is_ticked = False
        self.dq.reject(rules)
        # A rule's copy in `dq.rejected` has let go of any other table, which an undo needs.
        self._removed |= {rule: rule for rule in rules if rule.outside_needs}
        return f"Moved {_named(rules)} to Rejected."

    def restore(self, draft: Draft) -> str:
        """Undoes a rejection. If its earlier place is unknown, a rule that cannot be learned is accepted."""
        rule = draft.base
        if rule in self._were_accepted or not (rule in self._were_suggested or rule.is_as_suggested):
            return self.accept([draft])
        self.dq.reject(rule, remember=False)
        self.read(after_own_change=True)
        if not rule.is_as_suggested:
            self._restored[rule.id] = rule
        self.learn()
        return f"Took {_named([rule])} out of Rejected."

    def save(self, draft: Draft) -> str:
        """Puts the edited form of an accepted rule in its place."""
        if draft.problem:
            return f"Correct the edit of {_named([draft.base])} first."
        new = draft.edited
        self._exchange(draft.base, new)
        draft.typed.clear()
        draft.rebase(new)
        return f"Saved {_named([new])}."

    def export(self) -> tuple[Suite, str]:
        """The rules in force; or the ticked suggestions, or else the listed ones. And what they are."""
        if self.section == ACCEPTED:
            what = display.count(len(self.dq.constraints), "accepted rule")
            if unsaved := sum(draft.is_edited for draft in self.items):
                what += f" (without {display.count(unsaved, 'unsaved edit')})"
            return self.dq.constraints, what
        drafts = self.ticked or self.listed
        if faulty := next((draft for draft in drafts if draft.problem), None):
            raise errors.BadValue(f"Correct the edit of “{faulty.base.name}” first.")
        what = display.count(len(drafts), "ticked suggestion" if self.ticked else "suggestion")
        if self.hidden_ticks:
            what += f" ({self.hidden_ticks:,} hidden by Find)"
        return Suite(draft.edited for draft in drafts), what

    @property
    def hidden_ticks(self) -> int:
        return len(self.ticked) - sum(draft.is_ticked for draft in self.listed)

    def _exchange(self, old: Rule, new: Rule) -> None:
        self.dq.accept(new)
        if old != new and old in self.dq.constraints:
            # A suggestion gives way to its edited form for as long as that is there.
            self.dq.reject(old, remember=False).accept(new)

    def _list_undecided(self) -> None:
        decided = [draft for name in (ACCEPTED, REJECTED) for draft in self.lists[name]]
        ids = {draft.base.id for draft in decided}
        edited = [
            draft.base for draft in decided if draft.base.is_suggested and not draft.base.is_as_suggested
        ]
        self.lists[SUGGESTED] = [
            draft
            for draft in self._learned
            # An edit of its condition makes it another rule.
            if ids.isdisjoint((draft.base.id, draft.edited.id))
            and not any(edits.is_version_of(rule, draft.base) for rule in edited)
        ]
        self.items = self.lists.get(self.section, [])


def _named(rules: Sequence[Rule]) -> str:
    return f"“{rules[0].name}”" if len(rules) == 1 else display.count(len(rules), "rule")
