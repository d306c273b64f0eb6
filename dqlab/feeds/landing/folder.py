"""One look at a landing folder. Nothing in it is opened or changed."""

import fnmatch
import os
import re
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dqlab.common import errors
from dqlab.feeds.landing.patterns import readable

# What rsync, FTP and SFTP servers, browsers, Hadoop and editors call a file while they write it.
UNFINISHED = (
    *(".*", "*~", "~$*", "_temporary", "lost+found"),
    *(f"*.{end}" for end in ("tmp", "temp", "part", "partial", "filepart", "crdownload", "_copying_")),
)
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
