"""The monitors and counts that the entries so far have led to, in memory or following a journal."""

import json
import time
from collections.abc import Iterator
from typing import TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import arguments, errors
from dqlab.feeds.delivery.payload import packed, unpacked
from dqlab.feeds.landing import entries
from dqlab.feeds.landing.definition import FILE_ARRIVAL, FILE_TIME, UNMATCHED, FeedsDefinition
from dqlab.feeds.landing.entries import JournalEntry
from dqlab.feeds.landing.journal import Journal, merged
from dqlab.feeds.monitoring.events import MOST_CODES
from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.feeds.monitoring.state import checked_verdict
from dqlab.table import times

RECENT_OF_FEED, RECENT_UNMATCHED = 500, 50_000
_MOST_PIECES = 200


class _Aside(TypedDict):
    reason: str
    count: int
    example: str


class _Feedback(TypedDict):
    source: str
    edition: int
    id: int
    verdict: str | None
    group: str
    start: str
    end: str
    now: str


class Results:
    def __init__(self, definition: FeedsDefinition) -> None:
        self.definition = definition
        self.files = definition.file_monitor()
        self.contents = definition.content_monitor()
        self.aside: dict[str, _Aside] = {}
        # Each changed config is an edition. Ids from before a monitor's own edition meant other incidents.
        self.edition, self.born = 0, {"files": 0, "contents": 0}
        self._codes: list[str] = []
        nothing = entries.file_table([], [], [])
        self._recent = [nothing.append_column("feed", nothing["name"])]

    @property
    def monitors(self) -> dict[str, Monitor]:
        return {"files": self.files} | ({} if self.contents is None else {"contents": self.contents})

    def current(self) -> "Results":
        return self

    def append(self, new: list[JournalEntry]) -> None:
        for entry in new:
            self.apply(entry)

    def apply(self, entry: JournalEntry) -> None:
        if entry.kind == entries.FILES:
            self._observe_files(entry.table)
        elif entry.kind == entries.RECORDS:
            self._observe_records(entry.table)
        elif entry.kind == entries.CLOCK:
            self.advance(pd.Timestamp(entry.note, unit="us", tz="UTC"))
        elif entry.kind == entries.FEEDBACK:
            self._take_feedback(entry.note)
        else:
            before = known["count"] if (known := self.aside.get(entry.note["reason"])) else 0
            self.aside[entry.note["reason"]] = entry.note | {"count": before + entry.note["count"]}

    def replay(self, entry: JournalEntry) -> None:
        """A stored entry cannot be taken back, so one that is refused must not block those after it."""
        try:
            self.apply(entry)
        except errors.Error as error:
            amount = 1 if entry.table is None else len(entry.table)
            self.apply(*entries.aside(f"the monitor refused {entry.kind}", [str(error)], amount))

    def advance(self, now: pd.Timestamp | None) -> None:
        for monitor in self.monitors.values():
            if now is not None and (monitor.now is None or now > monitor.now):
                monitor.advance(now)

    def _observe_files(self, table: pa.Table) -> None:
        events = self.definition.events(table)
        # Anyone can name a file, and one code too many would make the monitor refuse them all.
        codes = list(dict.fromkeys([*self._codes, *events["status"].dropna().unique()]))[: MOST_CODES - 1]
        is_kept = events["status"].isna() | events["status"].isin(codes)
        self.files.observe(events.assign(status=events["status"].where(is_kept, "other")))
        self._codes = codes
        self._recent.append(table.append_column("feed", pa.array(events["feed"], pa.large_string())))
        if len(self._recent) > _MOST_PIECES or sum(map(len, self._recent[1:])) > RECENT_UNMATCHED:
            self.recent()

    def _observe_records(self, table: pa.Table) -> None:
        if self.contents is not None:
            records = table.to_pandas()
            for name in (FILE_TIME, FILE_ARRIVAL):
                records[name] = times.as_index(table[name].to_numpy(), self.definition.zone)
            self.contents.observe(records)

    def feedback_entry(self, source: str, incident: object, verdict: str | None) -> JournalEntry:
        """It describes the incident too, so that it can be found under another id."""
        if source not in self.monitors:
            raise errors.unknown("source", source, self.monitors)
        verdict = checked_verdict(verdict)
        alerts = self.monitors[source].alerts().set_index("id")
        if not arguments.is_integer(incident) or incident not in alerts.index:
            raise errors.unknown("incident", incident, alerts.index[::-1].tolist())
        row = alerts.loc[incident]
        note = {"source": source, "edition": self.edition, "id": int(incident), "verdict": verdict}
        stamps = {"start": row["start"], "end": row["end"], "now": self.monitors[source].now}
        about = {name: stamp.isoformat() for name, stamp in stamps.items()}
        return JournalEntry(entries.FEEDBACK, note | about | {"group": row["group"]})

    def _take_feedback(self, note: _Feedback) -> None:
        if (monitor := self.monitors.get(note["source"])) is None:
            return
        incidents = [note["id"]]
        if note["edition"] < self.born[note["source"]]:
            self.advance(pd.Timestamp(note["now"]))
            alerts, start, end = monitor.alerts(), pd.Timestamp(note["start"]), pd.Timestamp(note["end"])
            is_same = (alerts["group"] == note["group"]) & (alerts["start"] < end) & (alerts["end"] > start)
            incidents = alerts.loc[is_same, "id"].tolist()
        for incident in incidents:
            monitor.feedback(incident, note["verdict"])

    def recent(self) -> pa.Table:
        """Each feed's latest files."""
        table = pa.concat_tables(self._recent)
        feeds = table["feed"].to_pandas()
        age = feeds.groupby(feeds).cumcount(ascending=False).to_numpy()
        table = table.filter(age < np.where(feeds == UNMATCHED, RECENT_UNMATCHED, RECENT_OF_FEED))
        self._recent = [table.combine_chunks()]
        return self._recent[0]

    def inherit_files(self, other: "Results") -> None:
        self.files, self._recent, self._codes = other.files, other._recent, other._codes

    def to_parts(self) -> dict[str, bytes]:
        plain: dict[str, object] = {"definition": self.definition.to_plain(), "aside": self.aside}
        plain |= {"edition": self.edition, "born": self.born, "codes": self._codes}
        parts = {name: monitor.to_bytes() for name, monitor in self.monitors.items()}
        return parts | {"plain": json.dumps(plain).encode(), "recent": packed(self.recent())}

    @classmethod
    def from_parts(cls, parts: dict[str, bytes]) -> "Results":
        plain = json.loads(parts["plain"])
        results = cls(FeedsDefinition.from_plain(plain["definition"]))
        results.aside, results.edition, results.born = plain["aside"], plain["edition"], plain["born"]
        results.files = Monitor.load(parts["files"])
        results.contents = Monitor.load(parts["contents"]) if "contents" in parts else None
        results._recent, results._codes = [unpacked(parts["recent"])], plain["codes"]
        return results


# A checkpoint is due when replaying the entries after the last one would take this many seconds,
# and this many times as long as a checkpoint does.
_LEAST_SECONDS, _WORTH = 2.0, 5
_AT_ONCE = 20


class StoredResults:
    """Results that follow a journal. Whoever changes them appends an entry, and catches up like the rest."""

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
