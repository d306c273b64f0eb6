"""The record of files: those that wait to settle, those that were counted, and the latest that have gone."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple

from dqlab.feeds.landing.folder import File, Folder
from dqlab.feeds.landing.journal import Transaction

MOST_GONE = 500_000
# Some file systems keep times only to this many microseconds.
_COARSE = 2 * 10**6


class Waiting(NamedTuple):
    """`changed` is when the file last changed, in microseconds. Once it has settled, that is its arrival."""

    name: bytes
    size: int
    modified: int
    inode: int
    changed: int


@dataclass
class Look:
    """How the folder differs from the record. `withdrawn` are the waiting files that have left it."""

    fresh: list[Waiting] = field(default_factory=list)
    withdrawn: list[Waiting] = field(default_factory=list)
    gone: list[bytes] = field(default_factory=list)
    closed: dict[bytes, str] = field(default_factory=dict)


def _changed(file: File, previous: int | None, now: int) -> int:
    """A file's own times are believed only if they fall between the last look and this one.

    A copy may keep an old modification time, but then its status time tells when it was made.
    """
    if previous is None:
        return min(file.modified // 1000, now)
    stamps = [stamp // 1000 for stamp in (file.modified, file.touched)]
    return max(max((s for s in stamps if previous - _COARSE < s <= now), default=now), previous)


class FileLedger:
    def __init__(self, held: Transaction) -> None:
        """The files that are there stay in memory, as small as can be, since every look needs them all."""
        rows = held.db.execute("SELECT name, size, modified FROM seen WHERE gone IS NULL")
        self.counted = {name: _print(size, modified) for name, size, modified in rows}
        self.waiting = {row[0]: Waiting(*row) for row in held.db.execute("SELECT * FROM waiting")}

    def look(self, folder: Folder, previous: int | None, now: int) -> Look:
        look, absent, unmet = Look(), set(self.counted), set(self.waiting)
        for file in folder.walk(look.closed):
            absent.discard(file.name)
            unmet.discard(file.name)
            if (before := self.waiting.get(file.name)) is not None:
                is_fresh = before[1:3] != file[1:3]
            else:
                is_fresh = self.counted.get(file.name) != _print(file.size, file.modified)
            if is_fresh:
                look.fresh.append(Waiting(*file[:4], _changed(file, previous, now)))
        # What cannot be seen has not gone.
        hidden = tuple(look.closed)
        look.gone = [name for name in absent if not name.startswith(hidden)]
        look.withdrawn = [self.waiting[name] for name in sorted(unmet) if not name.startswith(hidden)]
        return look

    def note(self, held: Transaction, look: Look, now: int, renamed: list[Waiting]) -> None:
        """A file that was taken away goes on waiting, and is counted. One that was `renamed` waits anew."""
        held.db.executemany("UPDATE seen SET gone = ? WHERE name = ?", [(now, name) for name in look.gone])
        held.db.executemany("DELETE FROM waiting WHERE name = ?", [file[:1] for file in renamed])
        held.db.executemany("INSERT OR REPLACE INTO waiting VALUES (?, ?, ?, ?, ?)", look.fresh)
        for name in look.gone:
            del self.counted[name]
        for file in renamed:
            del self.waiting[file.name]
        self.waiting.update((file.name, file) for file in look.fresh)

    def settled(self, by: int, closed: dict[bytes, str]) -> list[Waiting]:
        """In order of arrival."""
        hidden = tuple(closed)
        files = [f for f in self.waiting.values() if f.changed <= by and not f.name.startswith(hidden)]
        return sorted(files, key=lambda file: (file.changed, file.name))

    def earlier(self, held: Transaction, file: Waiting) -> tuple[int, int] | None:
        """The size and modification time that were counted under this name."""
        query = "SELECT size, modified FROM seen WHERE name = ?"
        return held.db.execute(query, [file.name]).fetchone()

    def old_name(self, held: Transaction, file: Waiting) -> bytes | None:
        """Where a counted file was moved from. A move to another disk keeps the name, but not the inode."""
        query = "SELECT name, inode FROM seen WHERE modified = ? AND size = ? AND gone IS NOT NULL"
        for name, inode in held.db.execute(query, [file.modified, file.size]):
            if 0 != inode == file.inode or os.path.basename(name) == os.path.basename(file.name):
                return bytes(name)
        return None

    def count(self, held: Transaction, files: list[Waiting]) -> None:
        held.db.executemany("INSERT OR REPLACE INTO seen VALUES (?, ?, ?, ?, NULL)", [f[:4] for f in files])
        held.db.executemany("DELETE FROM waiting WHERE name = ?", [file[:1] for file in files])
        for file in files:
            self.counted[file.name] = _print(file.size, file.modified)
            del self.waiting[file.name]

    def forget(self, held: Transaction, most: int) -> None:
        """Only new files push out old names, so a folder can be unmounted for any length of time."""
        [gone] = held.db.execute("SELECT count(*) FROM seen WHERE gone IS NOT NULL").fetchone()
        oldest = "SELECT name FROM seen WHERE gone IS NOT NULL ORDER BY gone LIMIT ?"
        held.db.execute(f"DELETE FROM seen WHERE name IN ({oldest})", [max(min(gone - MOST_GONE, most), 0)])


def _print(size: int, modified: int) -> int:
    return modified << 64 | size + 1
