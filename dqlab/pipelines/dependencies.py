"""The files and environment variables that the user's code reads, so that a rerun notices a change in one.

Python's audit events tell of the files that the code opens. Libraries in C++ raise none, so the files that
the code names count too.
"""

import contextlib
import contextvars
import functools
import hashlib
import itertools
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

from dqlab.pipelines.code_digest import is_installed
from dqlab.pipelines.parts import digest_of, file_digest

_OPENS = frozenset(("open", "sqlite3.connect"))
_LISTS = frozenset(("os.listdir", "os.scandir"))
_NOT_DATA = ("/proc/", "/sys/", "/dev/")
# A larger file goes by its size and time of change, and a folder by those of its first files.
_MOST_HASHED_BYTES, _MOST_LISTED = 2**28, 10_000
_MOST_NAMES, _MOST_FOLDERS, _LONGEST_NAME = 2000, 10, 4096
_ABSENT = "absent"
_RECORDING: contextvars.ContextVar["Dependencies | None"] = contextvars.ContextVar("recording", default=None)


class Dependency(TypedDict):
    """`name` is a path, or $ and a variable. What the code only names may be a marker that comes and goes."""

    name: str
    digest: str
    opened: bool


@dataclass
class Dependencies:
    """Those of one run, each as it was when it was first met. `output` is the job's own folder."""

    output: Path = Path()
    _found: dict[str, Dependency] = field(default_factory=dict)
    _written: set[str] = field(default_factory=set)
    _digests: dict[str, str] = field(default_factory=dict)

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        _listen()
        token = _RECORDING.set(self)
        try:
            yield
        finally:
            _RECORDING.reset(token)

    def add_named(self, texts: Iterable[str], *, variables: bool) -> None:
        """Each of the texts that is a variable or a path, alone or below a folder that is among them."""
        names = [text for text in dict.fromkeys(texts) if len(text) < _LONGEST_NAME]
        for name in os.environ.keys() & names if variables else ():
            self._add(f"${name}", opened=False)
        # Signs alone, such as "." and "/", are mostly separators.
        names.sort(key=lambda name: os.sep not in name and "." not in name)
        names = [name for name in names[:_MOST_NAMES] if any(map(str.isalnum, name))]
        paths = [os.path.expanduser(name.rpartition(":///")[2].partition("*")[0]) for name in names]
        folders = [path for path in paths if os.path.isdir(path)][:_MOST_FOLDERS]
        for folder, path in itertools.product(["", *folders], filter(None, paths)):
            if os.path.exists(joined := os.path.join(folder, path.lstrip("/")) if folder else path):
                self._add_path(os.path.abspath(joined), opened=False)

    def listed(self) -> list[Dependency]:
        return self.merged([])

    def merged(self, others: Iterable[Iterable[Dependency]]) -> list[Dependency]:
        """With those that partitions met elsewhere, and without what the code writes, such as a log."""
        found = self._found.copy() | {own["name"]: own for listed in others for own in listed}
        written = {str(own) for path in self._written.copy() for own in (Path(path), *Path(path).parents)}
        return [found[name] for name in sorted(found.keys() - written)]

    def changed(self, earlier: Iterable[Dependency]) -> list[str]:
        def has_changed(own: Dependency) -> bool:
            now = self._digest(own["name"])
            return now != own["digest"] and (own["opened"] or now != _ABSENT)

        return [own["name"] for own in earlier if has_changed(own)]

    def note(self, event: str, arguments: tuple[object, ...]) -> None:
        if not isinstance(given := arguments[0], str | bytes | os.PathLike):
            return
        path = os.path.abspath(os.fsdecode(given))
        flags = arguments[2] if event == "open" else 0
        if isinstance(flags, int) and flags & (os.O_WRONLY | os.O_RDWR):
            self._written.add(path)
        elif "__pycache__" not in path:
            self._add_path(path, opened=True)

    def _add_path(self, path: str, *, opened: bool) -> None:
        is_around_output = self.output.is_relative_to(os.path.realpath(path))
        if not (is_around_output or is_installed(path) or path.startswith(_NOT_DATA)):
            self._add(path, opened=opened)

    def _add(self, name: str, *, opened: bool) -> None:
        if opened or name not in self._found:
            self._found[name] = Dependency(name=name, digest=self._digest(name), opened=opened)

    def _digest(self, name: str) -> str:
        if name not in self._digests:
            self._digests[name] = _of_variable(name[1:]) if name.startswith("$") else _of_path(name)
        return self._digests[name]


def slow_digest(secret: str, salt: str) -> str:
    """For what may be a password, which a quick digest would let others guess."""
    saved = [text.encode(errors="backslashreplace") for text in (secret, salt)]
    return digest_of(hashlib.scrypt(saved[0], salt=saved[1], n=2**14, r=8, p=1))


def _of_variable(name: str) -> str:
    return slow_digest(os.environ[name], name) if name in os.environ else _ABSENT


def _of_path(path: str) -> str:
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MOST_HASHED_BYTES:
            # SQLite keeps its latest changes in a file beside the database.
            files = [Path(path), *filter(Path.is_file, [Path(f"{path}-wal")])]
            return digest_of(*(file_digest(file).encode() for file in files))
        paths = (
            [path] if stat.S_ISREG(status.st_mode) else sorted(itertools.islice(_below(path), _MOST_LISTED))
        )
        stamps = [(own, (held := os.stat(own)).st_size, held.st_mtime_ns) for own in paths]
        return digest_of(ascii(stamps).encode())
    except (OSError, ValueError):
        return _ABSENT


def _below(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        if "__pycache__" not in parent:
            yield from filter(os.path.exists, (os.path.join(parent, name) for name in names))


@functools.cache
def _listen() -> None:
    """Python cannot take a hook back, so it is added only once a job runs the user's code."""

    def hook(event: str, arguments: tuple[object, ...]) -> None:
        if (event in _OPENS or event in _LISTS) and (dependencies := _RECORDING.get()) is not None:
            # An import lists every folder in which it looks for a module.
            if event in _LISTS and arguments[0] in sys.path:
                return
            token = _RECORDING.set(None)  # Taking a digest opens the file too.
            try:
                with contextlib.suppress(OSError, ValueError):
                    dependencies.note(event, arguments)
            finally:
                _RECORDING.reset(token)

    sys.addaudithook(hook)
