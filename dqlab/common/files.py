"""Writing a file: whole or not at all, and never over another kind of file or another writer's change."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import xxhash

from dqlab import display, errors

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
        with _locked(target) as draft:
            if expected is not None and target.exists() and _digest(target.read_bytes()) != expected:
                raise errors.FileProblem(
                    f"{display.printable(str(path))} has changed since it was opened, and saving would "
                    "erase that change. Open it again and repeat yours, or save under another name."
                )
            with draft.open("xb") as file:
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(target, draft)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
    except errors.Error:
        raise
    except OSError as cause:
        raise errors.file_problem("save to", path, cause) from cause


class FileVersions:
    """What one object last read from, or wrote to, each file. It saves only over that version."""

    def __init__(self, *earlier: "FileVersions") -> None:
        self._digests: dict[Path, bytes] = {path: d for one in earlier for path, d in one._digests.items()}

    def record(self, path: Path, content: bytes) -> None:
        self._digests[path.resolve()] = _digest(content)

    def write(self, path: Path, content: bytes, kind: FileKind) -> None:
        write_file(path, content, kind, expected=self._digests.get(path.resolve()))
        self.record(path, content)


def _digest(content: bytes) -> bytes:
    return xxhash.xxh3_128_digest(content)


@contextlib.contextmanager
def _locked(target: Path) -> Iterator[Path]:
    """Gives the path of the draft. Its name is fixed, so the next save clears what a killed one left."""
    import filelock

    stem = target.with_name(f".dqlab-{xxhash.xxh3_64_hexdigest(os.fsencode(target.name))}")
    draft, lock = stem.with_suffix(".tmp"), stem.with_suffix(".lock")
    # filelock would make a folder that is missing.
    target.parent.stat()
    with filelock.FileLock(lock, timeout=_LOCK_SECONDS):
        try:
            draft.unlink(missing_ok=True)
            yield draft
        finally:
            # A writer that waits notices that the lock's file is gone, and makes a new one.
            for litter in (draft, lock):
                with contextlib.suppress(OSError):
                    litter.unlink()
