"""Writing a file: whole or not at all, and never over another kind of file or another writer's change."""

import contextlib
import glob
import os
import re
import stat
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs
import xxhash

from dqlab.common import display, errors

# How the name of a file ends while an uploader, a browser or Hadoop writes it.
UNFINISHED_ENDINGS = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "._copying_")
_HEAD_BYTES = 1 << 18
_LOCK_SECONDS = 120


class FileKind(NamedTuple):
    """`signature` is a regular expression that matches the start of every file of the kind."""

    noun: str
    signature: bytes


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise errors.BadType(f"Expected a path, not {type(path).__name__}.")
    return Path(path).expanduser()


def home() -> Path:
    """The folder of what dqlab keeps for this user: the history, cursors and the catalogue of jobs."""
    return Path(os.environ.get("DQLAB_HOME") or platformdirs.user_data_dir("dqlab", False)).expanduser()


@contextlib.contextmanager
def locked(lock: Path, patience: float, refusal: str, saved: Path | None = None) -> Iterator[None]:
    """One thread of one process at a time. The lock ends with its process, however that ends.

    If the lock is taken only in order to write the file `saved`, an error names that file.
    """
    import filelock

    try:
        held = filelock.FileLock(lock).acquire(timeout=patience)
    except filelock.Timeout:
        raise errors.FileLocked(refusal) from None
    except OSError as cause:
        raise errors.file_problem("save to" if saved else "lock", saved or lock, cause) from cause
    with held:
        yield


def check_replaceable(path: Path, kind: FileKind) -> None:
    """Refuses a path that holds anything but an empty file or one of this kind. Call it before long work."""
    shown = display.printable(str(path))
    try:
        if not path.exists():
            return
        if not path.is_file():
            raise errors.FileProblem(f"Cannot save to {shown}: it is not a regular file.")
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except errors.Error:
        raise
    except OSError as cause:
        raise errors.file_problem("save to", path, cause) from cause
    if head.strip() and not re.match(kind.signature, head):
        raise errors.FileProblem(
            f"Cannot save to {shown}: that would overwrite a file that is not {kind.noun}. "
            "Choose another name, or remove the file first."
        )


def write_file(path: Path, content: bytes, kind: FileKind, *, expected: bytes | None = None) -> None:
    """A reader sees the old file or the new one. `expected` is the digest that the old one must have."""
    check_replaceable(path, kind)
    target = path.resolve()
    try:
        with _draft(target) as draft:
            if expected is not None and target.exists() and _digest(target.read_bytes()) != expected:
                raise errors.FileProblem(
                    f"{display.printable(str(path))} has changed since it was opened, and saving would "
                    "erase that change. Open it again and repeat yours, or save under another name."
                )
            draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            with draft.open("wb") as file:
                with contextlib.suppress(FileNotFoundError):
                    copy_access(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
    except errors.Error:
        raise
    except OSError as cause:
        raise errors.file_problem("save to", path, cause) from cause


def copy_access(old: Path, new: Path) -> None:
    """Gives the owner, group and mode of `old` to `new`, as far as this user may."""
    status = old.stat()
    mode = stat.S_IMODE(status.st_mode)
    if hasattr(os, "chown"):
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(new, owner, group)
    if new.stat().st_gid != status.st_gid:
        # What the old group was allowed is not meant for this one, which gets what others have.
        mode = mode & ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3
    new.chmod(mode)


class _Version(NamedTuple):
    """`stamp` is the size and the time of change. Either part is None if it was not taken."""

    stamp: tuple[int, int] | None
    digest: bytes | None


class FileVersions:
    """What one object last read from, or wrote to, each file.

    It saves only over that version, and tells when the source that it follows has changed. A thread holds
    `turn` while it makes the content and writes it, so that an older content never replaces a newer.
    """

    def __init__(self, *earlier: "FileVersions") -> None:
        self._versions: dict[Path, _Version] = {p: v for one in earlier for p, v in one._versions.items()}
        self._source: Path | None = None
        self._listed: set[Path] = set()
        self.turn = threading.RLock()

    def __reduce__(self) -> tuple[object, ...]:
        return FileVersions, (), {name: part for name, part in vars(self).items() if name != "turn"}

    def follow(self, source: str | os.PathLike[str]) -> None:
        """Takes a file, folder or pattern. Call it before reading, so that a change meanwhile is noticed."""
        self._source = Path(source).expanduser().absolute()
        stamps = _stamps(self._source)
        self._listed = set(stamps)
        self._versions |= {path: _Version(stamp, None) for path, stamp in stamps.items()}

    def record(self, path: Path, content: bytes) -> None:
        self._versions[path.resolve()] = _Version(None, _digest(content))

    def write(self, path: Path, content: bytes, kind: FileKind) -> None:
        with self.turn:
            known = self._versions.get(path.resolve())
            write_file(path, content, kind, expected=known.digest if known else None)
            self.record(path, content)

    def source_change(self) -> str:
        """What has become of the followed source, in words; empty if it is as it was."""
        if self._source is None:
            return ""
        with self.turn:
            stamps = _stamps(self._source)
            if stamps.keys() == self._listed and all(self._is_same(*entry) for entry in stamps.items()):
                return ""
        return f"{self._source.name} has {'changed' if stamps else 'been removed'} since it was read"

    def _is_same(self, path: Path, stamp: tuple[int, int]) -> bool:
        known = self._versions[path]
        if known.stamp != stamp and known.digest:
            with contextlib.suppress(OSError):
                if _digest(path.read_bytes()) == known.digest:
                    self._versions[path] = known = _Version(stamp, known.digest)
        return known.stamp == stamp


def _stamps(source: Path) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for found in [source] if source.exists() else map(Path, glob.glob(str(source), recursive=True)):
        for file in found.rglob("[!.]*") if found.is_dir() else [found]:
            with contextlib.suppress(OSError):
                if stat.S_ISREG((status := file.stat()).st_mode):
                    stamps[file.resolve()] = status.st_size, status.st_mtime_ns
    return stamps


def _digest(content: bytes) -> bytes:
    return xxhash.xxh3_128_digest(content)


@contextlib.contextmanager
def _draft(target: Path) -> Iterator[Path]:
    """Gives the path of the draft. Its name is fixed, so the next save clears what a killed one left."""
    stem = target.with_name(f".dqlab-{xxhash.xxh3_64_hexdigest(os.fsencode(target.name))}")
    draft, lock = stem.with_suffix(".tmp"), stem.with_suffix(".lock")
    # filelock would make a folder that is missing.
    target.parent.stat()
    busy = f"Cannot save to {display.printable(str(target))}: another writer is keeping it locked."
    with locked(lock, _LOCK_SECONDS, busy, target):
        try:
            draft.unlink(missing_ok=True)
            yield draft
        finally:
            # A writer that waits notices that the lock's file is gone, and makes a new one.
            for litter in (draft, lock):
                with contextlib.suppress(OSError):
                    litter.unlink()
