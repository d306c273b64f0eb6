"""One poll: look at the folder, and put the files that have settled into the journal.

A file leaves the waiting list in the transaction that holds its entry, so it is counted exactly once.
The monitors' clock runs `settle` behind the real one, so that no file that waits can arrive before it.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dqlab.feeds.delivery.outbox import Outbox
from dqlab.feeds.landing import contents, entries
from dqlab.feeds.landing.definition import IS_DATED, UNMATCHED
from dqlab.feeds.landing.entries import JournalEntry
from dqlab.feeds.landing.folder import NO_FILE, FileLedger, Folder, Look, Waiting
from dqlab.feeds.landing.journal import Journal, Transaction
from dqlab.feeds.landing.patterns import TIME, readable
from dqlab.feeds.landing.results import StoredResults
from dqlab.table.times import DAY, MINUTE

if TYPE_CHECKING:
    from dqlab.feeds.landing.config import Config

_FILES_AT_ONCE = 50_000
# A watcher is taken for dead after three of its pauses, which count as at least the longest that it rests.
_MISSED_POLLS, _SHORTEST_PAUSE, _LONGEST_PAUSE = 3, 5 * MINUTE, DAY
_NO_FILE, _AGAIN = "it is a broken link, a pipe or a device", "the file was delivered again"
_OLD = "the file is older than the history"
_KNOWN, _EXCUSE = "known", "why not counted"
_CHANGES = {
    "files": "The stored names, sizes and arrivals were judged again, and their incidents have new ids.",
    "contents": "The models of the contents start again.",
}


@dataclass
class Polled:
    """`news` tells of something once. `problems` are there for as long as they last."""

    files: int = 0
    is_first: bool = False
    is_cut_short: bool = False
    news: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def _marks(file: Waiting) -> list[tuple[object, ...]]:
    """What stays of a file that is renamed, that is moved as it grows, and that is moved to another disk."""
    own = os.path.basename(file.name)
    return [(file.inode, file.size, file.modified), (own, file.inode), (own, file.size, file.modified)]


class Poller:
    """A landing folder and its state folder. A thread holds `lock` while it uses the `stored` results."""

    def __init__(self, config: "Config") -> None:
        self.config, self._definition, self.lock = config, config.definition, threading.RLock()
        self.journal = Journal(config.state, config.landing)
        self.stored = StoredResults(self.journal, config.definition, config.keep)
        patterns = [pattern.text for pattern in self._definition.patterns]
        self._folder = Folder(config.landing, config.ignore, patterns)
        self._seen: FileLedger | None = None
        self._polls = 0

    def stale_since(self) -> pd.Timestamp | None:
        if not self.journal.exists():
            return None
        with self.journal.open() as held:
            looked, pause = held.mark("looked"), held.mark("pause", 0)
        # Under cron, only the last pause tells how often the folder is read.
        patience = _MISSED_POLLS * max(self.config.every, _SHORTEST_PAUSE, min(pause, _LONGEST_PAUSE))
        if looked is None or time.time_ns() // 1000 - looked <= patience:
            return None
        return pd.Timestamp(looked, unit="us", tz="UTC").tz_convert(self._definition.zone)

    @contextlib.contextmanager
    def watching(self) -> Iterator[Outbox]:
        """Keeps other watchers out, and gives the outbox that `poll` needs."""
        own = self.config
        with (
            self.journal.alone(),
            contextlib.closing(
                Outbox(own.published, broker=own.broker, notify=own.notify, keep_mb=own.keep_mb)
            ) as outbox,
        ):
            yield outbox

    def poll(self, now: int, outbox: Outbox, is_stopped: Callable[[], bool] = bool) -> Polled:
        with self.lock:
            polled = self._scan(now, is_stopped)
            # Half a history would raise alerts that the rest takes back.
            if not polled.is_cut_short:
                polled.problems += outbox.send(self.stored.current().monitors).problems
        return polled

    def _scan(self, now: int, is_stopped: Callable[[], bool]) -> Polled:
        polled = Polled()
        self.stored.begin()
        if self.stored.is_outdated():
            renewed = self.stored.adopt()
            polled.news.append(" ".join(["The config has changed.", *(_CHANGES[name] for name in renewed)]))
        with self.journal.open(writes=True) as held:
            previous, polled.is_first = held.mark("looked"), held.mark("clock") is None
            # Another process may have polled since, or a failure have left the memory ahead of the file.
            is_current = self._seen is not None and held.mark("polls") == self._polls
            seen = self._seen if self._seen is not None and is_current else FileLedger(held)
            self._seen, self._polls = None, held.mark("polls", 0) + 1
            held.set_mark("polls", self._polls)
        if previous is None:
            self._folder.check()
        elif now < previous - MINUTE:
            polled.problems.append("The clock is behind that of an earlier poll. New files wait for it.")
        now = max(now, previous or now)
        look = seen.look(self._folder, previous, now)
        if previous is None:
            look.fresh = self._as_history(look.fresh, polled)
        polled.problems += look.closed.values()
        self._note(seen, look, now, previous is None)
        self._take_all(seen, seen.settled(now - self.config.settle, look.closed), polled, is_stopped)
        if not polled.is_cut_short:
            with self.journal.open(writes=True) as held:
                held.append([JournalEntry(entries.CLOCK, now - self.config.settle)])
                held.set_mark("clock", now - self.config.settle)
                if polled.files:
                    seen.forget(held, 2 * polled.files)
        self._seen = seen
        self.stored.current()
        self.stored.save_if_due()
        return polled

    def _classified(self, files: list[Waiting]) -> pd.DataFrame:
        names, arrivals = [readable(f.name) for f in files], np.array([f.changed for f in files], np.int64)
        found = self._definition.classify(names, arrivals)
        return found.assign(name=names, size=[file.size for file in files], arrival=arrivals)

    def _as_history(self, files: list[Waiting], polled: Polled) -> list[Waiting]:
        """A folder that was copied here has lost its arrival times, and the names are the next best."""
        found = self._classified(files)
        dated = found.loc[found[IS_DATED], [TIME, "arrival"]]
        named, arrived = dated.quantile(0.9) - dated.quantile(0.1)
        if not (named > DAY and arrived < named / 10):
            return files
        polled.news.append("The files here came all at once, so the times in their names stand for arrivals.")
        arrivals = np.minimum(found[TIME], found["arrival"]).tolist()
        # The newest may still be growing.
        limit = dated[TIME].max()
        return [
            file._replace(changed=arrival) if arrival < limit else file
            for file, arrival in zip(files, arrivals, strict=True)
        ]

    def _note(self, seen: FileLedger, look: Look, now: int, is_first: bool) -> None:
        with self.journal.open(writes=True) as held:
            seen.note(held, look, now, self._renamed(look))
            held.set_mark("pause", now - held.mark("looked", now))
            held.set_mark("looked", now)
            if is_first and look.fresh:
                start = max(file.changed for file in look.fresh) - self.config.keep
                old = [file for file in look.fresh if file.changed < start and file.size != NO_FILE]
                seen.count(held, old)
                held.append(entries.aside(_OLD, [readable(file.name) for file in old]))

    def _renamed(self, look: Look) -> list[Waiting]:
        """Those that wait under a new name. An inode alone is no proof: a new file may get a freed one."""
        if not look.withdrawn or not look.fresh:
            return []
        inodes = {file.inode for file in look.fresh}
        moved = {mark for file in look.fresh for mark in _marks(file)}
        is_draft = self._classified(look.withdrawn)["feed"] == UNMATCHED
        return [
            file
            for file, is_unmatched in zip(look.withdrawn, is_draft, strict=True)
            if moved.intersection(_marks(file)) or (is_unmatched and file.inode in inodes)
        ]

    def _take_all(
        self, seen: FileLedger, files: list[Waiting], polled: Polled, stop: Callable[[], bool]
    ) -> None:
        for start in range(0, len(files), _FILES_AT_ONCE):
            batch = files[start : start + _FILES_AT_ONCE]
            found = self._classified(batch)
            with self.journal.open() as held:
                found[_EXCUSE] = self._excuses(seen, held, batch, found)
            is_read = contents.chosen(found, self._definition) & found[_EXCUSE].isna().to_numpy()
            while batch:
                if stop():
                    polled.is_cut_short = True
                    return
                end = self._take(seen, batch, found, is_read, polled)
                batch, found, is_read = batch[end:], found.iloc[end:], is_read[end:]

    def _excuses(
        self, seen: FileLedger, held: Transaction, files: list[Waiting], found: pd.DataFrame
    ) -> pd.Series:
        """Why a file is no arrival, if it is not."""
        excuses: list[str | None] = [None] * len(files)
        moved = {}
        for row, file in enumerate(files):
            if (earlier := seen.earlier(held, file)) == file[1:3]:
                excuses[row] = _KNOWN
            elif file.size == NO_FILE:
                excuses[row] = _NO_FILE
            elif earlier is not None and earlier[0] != NO_FILE:
                # Without a time in it, one name may well serve for every delivery.
                excuses[row] = _AGAIN if found[IS_DATED].iloc[row] else None
            elif (name := seen.old_name(held, file)) is not None:
                moved[row] = file._replace(name=name)
        if moved:
            old, new = self._classified(list(moved.values())), found.iloc[list(moved)].reset_index(drop=True)
            # A corrected name brings the file to a feed, or a time, that has not had it yet.
            is_same = (new["feed"] == UNMATCHED) | ((new["feed"] == old["feed"]) & (new[TIME] == old[TIME]))
            for row in np.array(list(moved))[is_same]:
                excuses[row] = _KNOWN
        return pd.Series(excuses, dtype=object)

    def _take(
        self, seen: FileLedger, files: list[Waiting], found: pd.DataFrame, is_read: np.ndarray, polled: Polled
    ) -> int:
        """As many files as one transaction should hold. Returns how many that was."""
        read, end = contents.ContentBatch(self._definition), len(files)
        for row in np.flatnonzero(is_read):
            if read.is_full:
                end = int(row)
                break
            read.add(self._folder.file(files[row].name), found.iloc[row])
        found = found.iloc[:end]
        new = []
        if len(arrived := found[found[_EXCUSE].isna()]):
            table = entries.file_table(*(arrived[name].tolist() for name in ("name", "size", "arrival")))
            new.append(JournalEntry(entries.FILES, table=table))
        for excuse in (_NO_FILE, _AGAIN):
            new += entries.aside(excuse, found.loc[found[_EXCUSE] == excuse, "name"].tolist())
        with self.journal.open(writes=True) as held:
            held.append([*new, *read.to_entries()])
            seen.count(held, files[:end])
        polled.files += len(arrived)
        self.stored.current()
        self.stored.save_if_due()
        return end
