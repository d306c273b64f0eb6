"""A landing folder, in which nothing is opened or changed, and the ledger of the files seen in it."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dqlab.common import errors
from dqlab.common.files import UNFINISHED_ENDINGS
from dqlab.feeds.landing.journal import Transaction
from dqlab.feeds.landing.patterns import readable

# What rsync, FTP and SFTP servers, browsers, Hadoop and editors call a file while they write it.
UNFINISHED = (".*", "*~", "~$*", "_temporary", "lost+found", *(f"*{end}" for end in UNFINISHED_ENDINGS))
# The size of something that has the name of a file, but is a pipe, a device or a broken link.
NO_FILE = -1


class File(NamedTuple):
    """`name` is the path inside the folder, as the system spells it. Times are nanoseconds."""

    name: bytes
    size: int
    modified: int
    inode: int
    touched: int


class Folder:
    def __init__(self, path: Path, ignore: Sequence[str] = (), wanted: Sequence[str] = ()) -> None:
        """A `wanted` pattern that itself ends in .part, say, shows that such files are finished ones."""
        self.path = path
        own = [pattern.rpartition("/")[2].lower() for pattern in wanted]
        usual = [glob for glob in UNFINISHED if not fnmatch.filter(own, glob)]
        globs = [os.fsencode(fnmatch.translate(glob.strip("/"))) for glob in (*usual, *ignore)]
        self._is_ignored = re.compile(b"|".join(globs), re.IGNORECASE).match
        self._has_paths = any("/" in glob.strip("/") for glob in ignore)

    def file(self, name: bytes) -> Path:
        return self.path / os.fsdecode(name)

    def check(self) -> None:
        try:
            os.scandir(self.path).close()
        except OSError as cause:
            raise self._problem(b"", cause) from cause

    def _problem(self, inside: bytes, cause: OSError) -> errors.FileProblem:
        return errors.file_problem("read the landing folder", readable(str(self.file(inside))), cause)

    def walk(self, closed: dict[bytes, str]) -> Iterator[File]:
        """Every file. A folder that cannot be read goes into `closed`, with the reason."""
        root, ahead = os.fsencode(self.path), [b""]
        while ahead:
            inside = ahead.pop()
            try:
                with os.scandir(os.path.join(root, inside)) as listed:
                    for entry in listed:
                        name = inside + entry.name
                        if self._is_ignored(entry.name) or (self._has_paths and self._is_ignored(name)):
                            continue
                        if entry.is_dir(follow_symlinks=False):
                            ahead.append(name + b"/")
                        elif file := _described(entry, name):
                            yield file
            except OSError as cause:
                if not inside or not isinstance(cause, FileNotFoundError):
                    closed[inside] = str(self._problem(inside, cause))


def _described(entry: os.DirEntry[bytes], name: bytes) -> File | None:
    try:
        found = entry.stat()
    except OSError as cause:
        if entry.is_symlink():
            return File(name, NO_FILE, 0, 0, 0)
        if isinstance(cause, FileNotFoundError):
            return None
        raise
    if stat.S_ISREG(found.st_mode):
        # SQLite's integers have a sign.
        modified = min(max(found.st_mtime_ns, -(2**62)), 2**63 - 1)
        return File(name, found.st_size, modified, entry.inode() % 2**63, found.st_ctime_ns)
    # A link to a folder could lead in a circle, or show the same files twice.
    return None if stat.S_ISDIR(found.st_mode) else File(name, NO_FILE, 0, 0, 0)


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
        self.counted = {name: _fingerprint(size, modified) for name, size, modified in rows}
        self.waiting = {row[0]: Waiting(*row) for row in held.db.execute("SELECT * FROM waiting")}

    def look(self, folder: Folder, previous: int | None, now: int) -> Look:
        look, absent, unmet = Look(), set(self.counted), set(self.waiting)
        for file in folder.walk(look.closed):
            absent.discard(file.name)
            unmet.discard(file.name)
            if (before := self.waiting.get(file.name)) is not None:
                is_fresh = before[1:3] != file[1:3]
            else:
                is_fresh = self.counted.get(file.name) != _fingerprint(file.size, file.modified)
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
            self.counted[file.name] = _fingerprint(file.size, file.modified)
            del self.waiting[file.name]

    def forget(self, held: Transaction, most: int) -> None:
        """Only new files push out old names, so a folder can be unmounted for any length of time."""
        [gone] = held.db.execute("SELECT count(*) FROM seen WHERE gone IS NOT NULL").fetchone()
        oldest = "SELECT name FROM seen WHERE gone IS NOT NULL ORDER BY gone LIMIT ?"
        held.db.execute(f"DELETE FROM seen WHERE name IN ({oldest})", [max(min(gone - MOST_GONE, most), 0)])


def _fingerprint(size: int, modified: int) -> int:
    return modified << 64 | size + 1
