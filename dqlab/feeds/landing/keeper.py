"""Results that follow a journal. Whoever changes them appends an entry, and then catches up like the rest."""

import json
import time
from collections.abc import Iterator

from dqlab.feeds.landing import entries
from dqlab.feeds.landing.definition import FeedsDefinition
from dqlab.feeds.landing.entries import JournalEntry
from dqlab.feeds.landing.journal import Journal, merged
from dqlab.feeds.landing.results import Results

# A checkpoint is due when replaying the entries after the last one would take this many seconds,
# and this many times as long as a checkpoint does.
_LEAST_SECONDS, _WORTH = 2.0, 5
_AT_ONCE = 20


class Keeper:
    def __init__(self, journal: Journal, definition: FeedsDefinition, span: int) -> None:
        """`definition` is the config's. The results have the journal's, until `adopt` is called."""
        self.journal, self.definition, self._span = journal, definition, span
        self._results = Results(definition)
        self._number: int | None = None
        self._replay_seconds = self._save_seconds = 0.0

    def current(self) -> Results:
        while self.journal.exists():
            with self.journal.open() as held:
                if (start := held.mark("checkpoint")) is None:
                    break
                is_lost = self._number is None or self._number < held.mark("retired", 0)
                is_lost = is_lost or held.mark("edition") != self._results.edition
                parts = held.checkpoint() if is_lost else None
                taken = list(held.after(start if is_lost else self._number or 0, _AT_ONCE))
            # The file is let go first, so that a slow reader does not hold up the watcher.
            if parts is not None:
                self._load(start, parts)
            for number, entry in taken:
                self._apply(number, entry)
            if len(taken) < _AT_ONCE:
                break
        return self._results

    def _load(self, number: int, parts: dict[str, bytes]) -> None:
        self._number, began = None, time.perf_counter()
        self._results = Results.from_parts(parts)
        self._number, self._replay_seconds, self._save_seconds = number, 0.0, time.perf_counter() - began

    def _apply(self, number: int, entry: JournalEntry) -> None:
        # After an interrupt the entry may be half applied, so the checkpoint must be loaded again.
        self._number, began = None, time.perf_counter()
        self._results.replay(entry)
        self._number = number
        self._replay_seconds += time.perf_counter() - began

    def begin(self) -> None:
        """Make the journal, unless it is there."""
        with self.journal.open(writes=True) as held:
            if held.mark("checkpoint") is None:
                held.set_checkpoint(0, Results(self.definition).to_parts())
                held.set_mark("edition", 0)

    def append(self, new: list[JournalEntry]) -> None:
        self.begin()
        with self.journal.open(writes=True) as held:
            held.append(new)
        self.current()

    def save_if_due(self) -> None:
        if self._replay_seconds > max(_LEAST_SECONDS, _WORTH * self._save_seconds):
            self.save()

    def save(self) -> None:
        self._save(self.current())

    def _save(self, results: Results) -> None:
        assert self._number is not None
        began, parts = time.perf_counter(), results.to_parts()
        with self.journal.open(writes=True) as held:
            # The entries since the checkpoint before stay, so that a notebook can follow without loading.
            held.retire(held.mark("checkpoint"), self._span)
            held.set_checkpoint(self._number, parts)
            held.set_mark("edition", results.edition)
        self._results, self._replay_seconds, self._save_seconds = results, 0.0, time.perf_counter() - began

    def is_outdated(self) -> bool:
        return not _same(self.current().definition.to_plain(), self.definition.to_plain())

    def adopt(self) -> list[str]:
        """Take up a changed config. Returns the monitors that are new, and so have new ids."""
        old, new = self.current(), Results(self.definition)
        new.edition, new.born = old.edition + 1, dict(old.born)
        if _same(_for_files(old.definition), _for_files(new.definition)):
            new.inherit_files(old)
        else:
            new.born["files"], new.contents = new.edition, None
            for entry in merged(self._history()):
                new.replay(entry)
        # The records are not archived, so their monitor either goes on or starts again.
        if _same(_for_contents(old.definition), _for_contents(new.definition)):
            new.contents = old.contents
        else:
            new.born["contents"], new.contents = new.edition, self.definition.content_monitor()
        new.aside = old.aside
        new.advance(old.files.now)
        self._save(new)
        return [name for name in new.monitors if new.born[name] == new.edition]

    def _history(self) -> Iterator[JournalEntry]:
        number = 0
        while True:
            with self.journal.open() as held:
                found = held.archived(number)
            if found is None:
                break
            number, entry = found
            yield entry
        with self.journal.open() as held:
            rest = held.after(0)
        for number, entry in rest:
            if number <= (self._number or 0) and entry.kind in (entries.FILES, entries.FEEDBACK):
                yield entry


def _for_files(definition: FeedsDefinition) -> object:
    return [[(feed.name, feed.patterns, feed.tz) for feed in definition.feeds], definition.options]


def _for_contents(definition: FeedsDefinition) -> object:
    samples = {name: (s.numbers, s.text, s.rate, s.panel) for name, s in definition.samples.items()}
    return [samples, definition.content_settings()]


def _same(one: object, other: object) -> bool:
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
