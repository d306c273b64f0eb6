"""A proposed fix, with what the user has ticked and typed. The fix itself judges an edit."""

import itertools
from typing import TYPE_CHECKING, Any

from dqlab.common import errors
from dqlab.table.labels import ColumnKey, as_key
from dqlab.views.constraints import fields

if TYPE_CHECKING:
    from dqlab.repair.fix import Fix

# The argument that holds a fix's entries, and those that are single numbers.
_ENTRIES = {"map": "mapping", "correct": "table", "collapse": "choices"}
BOUNDS = {"low": "Below", "high": "Above", "size": "Jumps of over", "max_rows": "Most rows"}
# A finding's cells may be mended under another name: a key that repeats in copies of a row goes with them.
_COVERED = {"numbers_as_text": "numbers_with_units", "duplicate_keys": "duplicate_rows"}
_SERIALS = itertools.count()


class Proposal:
    """`fix` is `base` with the last edits that were valid. While there is a `problem`, `typed` is ahead."""

    def __init__(self, base: "Fix") -> None:
        self.key = f"fix-{next(_SERIALS)}"
        self.base = self.fix = base
        self.examples = base.examples
        given = base.parameters
        self.identity = (base.kind, base.column, base.finding, base.question, given.get("by"))
        self.by, self._has_markers = given.get("by"), bool(given.get("missing"))
        self.entries: dict[Any, Any] = given.get(_ENTRIES.get(base.kind, "")) or {}
        self.bounds = {name: given[name] for name in BOUNDS if name in given and not given.get("values")}
        self.typed: dict[Any, str] = {}
        self.typed_bounds: dict[str, str] = {}
        self.dropped: set[Any] = set()
        self.problem = self.search = ""
        self.is_ticked, self.is_open = not base.question, False

    @property
    def is_edited(self) -> bool:
        return bool(self.typed or self.typed_bounds or self.dropped)

    def mends(self, column: ColumnKey | None, finding: str) -> bool:
        own = self.base.column
        takes_markers = finding == "disguised_missing" and self._has_markers
        is_its_kind = takes_markers or self.base.finding in (finding, _COVERED.get(finding))
        return is_its_kind and (own is None or as_key(own) == column)

    def retarget(self, at: int, text: str) -> None:
        old = list(self.entries)[at]
        self.typed[old] = text
        self._apply()

    def toggle(self, at: int) -> None:
        self.dropped ^= {list(self.entries)[at]}
        self._apply()

    def bound(self, name: str, text: str) -> None:
        self.typed_bounds[name] = text
        self._apply()

    def reset(self) -> None:
        self.typed, self.typed_bounds, self.dropped = {}, {}, set()
        self._apply()

    def inherit(self, earlier: "Proposal") -> None:
        self.is_ticked, self.is_open = earlier.is_ticked, earlier.is_open
        self.typed, self.typed_bounds = earlier.typed, earlier.typed_bounds
        self.dropped = earlier.dropped & self.entries.keys()
        self._apply()

    def _apply(self) -> None:
        self.typed, self.typed_bounds = _news(self.typed, self.entries), _news(self.typed_bounds, self.bounds)
        try:
            changes = fields.parsed(self.typed_bounds, ())
            if self.typed or self.dropped:
                kept = (old for old in self.entries if old not in self.dropped)
                changes[_ENTRIES[self.base.kind]] = {old: self._target(old) for old in kept}
            self.fix, self.problem = self.base.replace(**changes) if changes else self.base, ""
        except errors.Error as error:
            self.problem = str(error)

    def _target(self, old: Any) -> Any:
        proposed = self.entries[old]
        if old not in self.typed:
            return proposed
        if not (text := self.typed[old]).strip():
            raise errors.BadValue(f"Give a value for {old!r}, or drop that entry.")
        target = fields.bare(text, proposed)
        if isinstance(target, str) and not isinstance(proposed, str):
            raise errors.BadValue(f"Give a value such as {proposed} for {old!r}, not {text!r}.")
        return target


def _news(typed: dict[Any, str], proposed: dict[Any, Any]) -> dict[Any, str]:
    return {n: text for n, text in typed.items() if n in proposed and text != fields.spelled(proposed[n])}
