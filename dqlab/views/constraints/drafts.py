"""What the user has ticked and typed. It outlives redraws, and changes `dq` only when she says so."""

import itertools
from collections.abc import Iterable
from functools import cached_property

from dqlab.common import errors
from dqlab.rules import Rule
from dqlab.views.constraints import fields

_SERIALS = itertools.count()


class Draft:
    """`rule` is `base` with the last edits that were valid. While there is a `problem`, `typed` is ahead."""

    def __init__(self, base: Rule) -> None:
        self.key = f"rule-{next(_SERIALS)}"
        self.base = self.rule = base
        self.id = base.id
        self.typed: dict[str, str] = {}
        self.problem = ""
        self.is_ticked = self.is_outdated = False

    @cached_property
    def _original(self) -> dict[str, str]:
        return fields.texts_of(self.base)

    @property
    def texts(self) -> dict[str, str]:
        return self._original | self.typed

    def edit(self, name: str, text: str) -> None:
        if text == self._original[name]:
            self.typed.pop(name, None)
        else:
            self.typed[name] = text
        self._apply()

    def take_edits(self, edited: Rule) -> None:
        for name, text in fields.texts_of(edited).items():
            if name in self._original:
                self.edit(name, text)

    def reset(self) -> None:
        self.typed.clear()
        self._apply()

    def rebase(self, base: Rule) -> None:
        """Puts the edits on top of another version of the rule."""
        if base is not self.base:
            self.base = base
            vars(self).pop("_original", None)
            self.typed = {n: text for n, text in self.typed.items() if self._original.get(n, text) != text}
            self._apply()

    def _apply(self) -> None:
        if not self.typed:
            self.rule, self.problem = self.base, ""
            return
        held = self.base.parameters
        try:
            # Boxes that were not touched are not read, so their values lose no digit.
            changes = fields.parsed(self.typed, held.get("values") or held.get("groups") or ())
            self.rule, self.problem = self.base.replace(**changes), ""
        except errors.Error as error:
            self.problem = str(error)


def matched(drafts: list[Draft], rules: Iterable[Rule]) -> list[Draft]:
    """A draft for each rule: the one that it had, or that of its earlier version. Those keep their order."""
    exact = {draft.base: draft for draft in drafts}
    pairs = [(rule, exact.pop(rule, None)) for rule in rules]
    alike = {draft.id: draft for draft in exact.values()}
    found = []
    for rule, own in pairs:
        draft = own or alike.pop(rule.id, None) or Draft(rule)
        draft.rebase(rule)
        draft.is_outdated = False
        found.append(draft)
    places = {draft.key: at for at, draft in enumerate(drafts)}
    return sorted(found, key=lambda draft: places.get(draft.key, len(places)))
