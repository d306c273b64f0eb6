"""The monitors and counts that the entries so far have led to."""

import json
from typing import TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import arguments, errors
from dqlab.feeds.delivery.payload import packed, unpacked
from dqlab.feeds.landing import entries
from dqlab.feeds.landing.definition import FILE_ARRIVAL, FILE_TIME, UNMATCHED, FeedsDefinition
from dqlab.feeds.landing.entries import JournalEntry
from dqlab.feeds.monitoring.feedback import VERDICTS
from dqlab.feeds.monitoring.groups import MOST_CODES
from dqlab.feeds.monitoring.monitor import Monitor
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
    verdict: str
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

    def feedback_entry(self, source: str, incident: object, verdict: str) -> JournalEntry:
        """It describes the incident too, so that it can be found under another id."""
        if source not in self.monitors:
            raise errors.unknown("source", source, self.monitors)
        if verdict not in tuple(VERDICTS):
            raise errors.unknown("verdict", verdict, VERDICTS)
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
