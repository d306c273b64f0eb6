"""A project's notices: all that a destination has yet to hear of, as one short message."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass

from dqlab.common import display, errors
from dqlab.common.notifier import Notifier, Tone, destination_key
from dqlab.project.store import OPEN, Store
from dqlab.project.store.failures import Event, FailureNotice

# What a person reads in a chat message. The store has the rest.
MOST_LINES, _LONGEST_NAME, _LONGEST_MESSAGE = 20, 120, 300
# Seconds to wait for another run that is sending. After that, the next run sends what is left.
_PATIENCE = 60


def send_due(store: Store, urls: Sequence[str]) -> list[str]:
    """Gives a sentence for each destination that could not be told. Its notices stay due.

    The URLs are as written, with their `${NAME}`s.
    """
    if not urls:
        return []
    try:
        with store.notifying(_PATIENCE):
            return [problem for place, url in enumerate(urls, 1) if (problem := _tell(store, url, place))]
    except errors.FileLocked as locked:
        return [str(locked)]


def _tell(store: Store, url: str, place: int) -> str | None:
    due = store.due_notices(destination_key(url))
    try:
        # Also when nothing is due, so that a wrong URL shows before the night on which it is needed.
        notifier = Notifier(url, place)
    except errors.Error as cause:
        return str(cause)
    if not due:
        return None
    lines = _lines(due)
    tone: Tone = "failure" if any(line.is_open for line in lines) else "success"
    if problem := notifier.send(f"dqlab: {_counts(lines)}", _body(lines, notifier.room), tone):
        return problem
    store.mark_told(destination_key(url), due[-1].id)
    return None


@dataclass(frozen=True)
class _Line:
    """The loads of a table to which the same has happened. `was_untold` if one came and went unreported."""

    table: str
    event: Event
    was_untold: bool
    notices: list[FailureNotice]

    @property
    def is_open(self) -> bool:
        return self.event in OPEN

    def _loads(self) -> str:
        batches = [display.cut(one.batch, _LONGEST_NAME) for one in self.notices if one.batch]
        if len(batches) > 1:
            return f", {len(batches):,} loads ({display.listing(batches)})"
        return f", load {batches[0]}" if batches else ""

    def __str__(self) -> str:
        newest = self.notices[-1]
        words = [f"{self.event.upper()}: {display.cut(self.table, _LONGEST_NAME)}{self._loads()}."]
        names = dict.fromkeys(name for one in reversed(self.notices) for name in one.rules)
        if rules := display.listing([f'"{display.cut(name, _LONGEST_NAME)}"' for name in names]):
            words.append(f"Broken: {rules}." if self.is_open else f"Was broken: {rules}.")
        if newest.message:
            lead = "The newest: " if len(self.notices) > 1 else ""
            words.append(f"{lead}{display.cut(newest.message, _LONGEST_MESSAGE)}")
        if self.was_untold:
            words.append("The failure was over before it could be reported.")
        return display.printable(" ".join(words))


def _lines(due: Sequence[FailureNotice]) -> list[_Line]:
    """Only the latest word on each failure counts. Open failures come first."""
    latest = {notice.failure: notice for notice in due}
    opened = {notice.failure for notice in due if notice.event in OPEN}
    alike: dict[tuple[str, Event, bool], list[FailureNotice]] = collections.defaultdict(list)
    for notice in latest.values():
        alike[notice.table, notice.event, notice.event not in OPEN and notice.failure in opened].append(
            notice
        )
    lines = [_Line(*key, notices) for key, notices in alike.items()]
    return sorted(lines, key=lambda line: (not line.is_open, line.table))


def _counts(lines: Sequence[_Line]) -> str:
    """Only counts, so no text of a user's gets into a header."""
    failed = sum(len(line.notices) for line in lines if line.is_open)
    cleared = sum(len(line.notices) for line in lines if not line.is_open)
    parts = [(failed, display.count(failed, "failure")), (cleared, f"{cleared:,} cleared")]
    return ", ".join(words for amount, words in parts if amount)


def _body(lines: Sequence[_Line], room: int) -> str:
    shown = [str(line) for line in lines[:MOST_LINES]]
    while True:
        rest = lines[len(shown) :]
        tables = display.listing(
            [*dict.fromkeys(display.cut(line.table, _LONGEST_NAME) for line in rest)], 10
        )
        ending = [display.printable(f"Not listed: {_counts(rest)}, in {tables}.")] if rest else []
        text = "\n".join([*shown, *ending])
        if len(text) <= room or len(shown) <= 1:
            return text
        shown.pop()
