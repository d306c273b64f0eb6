"""A listed rule with the user's tick and edits, which outlast a new version of the rule."""

from collections.abc import Iterable
from functools import cached_property

from dqlab.rules import Rule
from dqlab.table.labels import ColumnKey, as_key
from dqlab.validation.arguments import Argument
from dqlab.views.constraints.boxes import WHERE, SeasonRow, boxes_of, changes_of, seasons_of
from dqlab.views.review import ReviewItem


class Draft(ReviewItem[Rule, Argument]):
    """A listed rule. Its edits change `dq` only when the user says so."""

    def __init__(self, base: Rule) -> None:
        super().__init__("rule", base)
        self.is_outdated = self.is_expanded = False

    @cached_property
    def boxes(self) -> dict[Argument, str]:
        return boxes_of(self.base)

    @property
    def seasons(self) -> list[SeasonRow]:
        return seasons_of(self.base)

    @property
    def first_line(self) -> list[Argument]:
        """The seasons and the filter have lines of their own."""
        apart = {WHERE, *(end for _, *ends in self.seasons for end in ends)}
        return [box for box in self.boxes if box not in apart]

    @property
    def words(self) -> str:
        return f"{self.base.name} {self.base.kind}"

    @property
    def column(self) -> ColumnKey | None:
        return as_key(self.base.columns[0]) if self.base.columns else None

    def rebase(self, base: Rule) -> None:
        """Puts the edits on top of another version of the rule."""
        if base is not self.base:
            self.base = base
            vars(self).pop("boxes", None)
            self.edit({})

    def _original(self, box: Argument) -> str | None:
        return self.boxes.get(box)

    def _changes(self) -> dict[str, object]:
        return changes_of(self.base, self.typed)


def matched(drafts: list[Draft], rules: Iterable[Rule]) -> list[Draft]:
    """A draft for each rule: the one that it had, or that of its earlier version. Those keep their order."""
    exact = {draft.base: draft for draft in drafts}
    pairs = [(rule, exact.pop(rule, None)) for rule in rules]
    alike = {draft.base.id: draft for draft in exact.values()}
    found = []
    for rule, own in pairs:
        draft = own or alike.pop(rule.id, None) or Draft(rule)
        draft.rebase(rule)
        draft.is_outdated = False
        found.append(draft)
    places = {draft.key: at for at, draft in enumerate(drafts)}
    return sorted(found, key=lambda draft: places.get(draft.key, len(places)))
