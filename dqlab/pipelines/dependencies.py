"""The files and environment variables that the user's code reads, so that a rerun notices a change in one.

Python's audit events tell of the files that the code opens. Libraries in C++ raise none, so the files that
the code names count too.
"""

import contextlib
import contextvars
import functools
import glob
import hashlib
import itertools
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dqlab.pipelines.code_digest import Code, is_installed
from dqlab.pipelines.manifest import Dependency, digest_of, file_digest

_LISTS = frozenset(("os.listdir", "os.scandir"))
_EVENTS = _LISTS | {"open", "sqlite3.connect"}
_NOT_DATA = re.compile(r"/(proc|sys|dev(?!/shm))/")
_VARIABLE = re.compile(r"[A-Z]{2,16}(_[A-Z0-9]+)*")
# A larger file goes by its size and time of change, and a folder by those of its first files.
_MOST_HASHED_BYTES, _MOST_LISTED = 2**28, 10_000
_MOST_NAMES, _LONGEST_NAME = 2000, 4096
_MOST_FOLDERS = 10
_DATA_FILE = re.compile(
    r"(?<![\w./*{}%~-])[\w./*{}%~-]*\.(?:csv|tsv|txt|jsonl?|ya?ml|toml|ini|parquet|arrow|feather|xlsx?|db"
    r"|duckdb|sqlite3?|pkl|npy|npz|h5|nc)(?:\.gz)?(?![\w.])"
)
_FIELD = re.compile(r"\{\w*\}|%[sd]")
_ABSENT = "absent"
_RECORDING: contextvars.ContextVar["Dependencies | None"] = contextvars.ContextVar("recording", default=None)


@dataclass
class Dependencies:
    """Those of one run, each as it was when it was first met. `output` is the job's own folder."""

    output: Path = Path()
    _found: dict[str, Dependency] = field(default_factory=dict)
    _written: set[str] = field(default_factory=set)
    _digests: dict[str, str] = field(default_factory=dict)
    _matches: dict[str, list[str]] = field(default_factory=dict)
    _may_open_files: bool = False

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        if self._may_open_files:
            _listen()
        token = _RECORDING.set(self)
        try:
            yield
        finally:
            _RECORDING.reset(token)

    def add(self, code: Code, arguments: Code) -> None:
        """The variables and paths that it names, whether or not they exist yet."""
        self._may_open_files |= code.may_open_files or arguments.may_open_files
        texts = [text for text in (*arguments.texts, *code.texts) if len(text) < _LONGEST_NAME]
        for name in dict.fromkeys(texts) if code.reads_environment else ():
            if name in os.environ or _VARIABLE.fullmatch(name):
                self._add(f"${name}", opened=False)
        likely = sorted(dict.fromkeys(texts), key=lambda name: os.sep not in name and "." not in name)
        for path in _named_paths(likely[:_MOST_NAMES]):
            self._add_path(path, opened=False)
        for pattern in _named_patterns(texts[:_MOST_NAMES]):
            if pattern not in self._found and not Path(pattern).is_relative_to(self.output):
                self._matches[pattern] = _matching_files(pattern)
                self._add_path(pattern, opened=False)

    def variables(self) -> dict[str, str]:
        """Those of the environment that the code names."""
        names = (name[1:] for name in self._found.copy() if name.startswith("$"))
        return {name: os.environ[name] for name in names if name in os.environ}

    def merged(self, others: Iterable[Iterable[Dependency]]) -> list[Dependency]:
        """With those that partitions opened, and without what the code writes, such as a log."""
        found = self._found.copy() | {own.name: own for listed in others for own in listed if own.opened}
        written = {str(own) for path in self._written.copy() for own in (Path(path), *Path(path).parents)}
        written |= {
            pattern
            for pattern, then in self._matches.items()
            if (now := _matching_files(pattern)) != then or written.intersection(now)
        }
        return [found[name] for name in sorted(found.keys() - written)]

    def changed(self, earlier: Iterable[Dependency]) -> list[str]:
        return [own.name for own in earlier if self._digest(own.name) != own.digest]

    def allow_resuming(self, earlier: Iterable[Dependency]) -> bool:
        """What the code only named, and is gone now, may have been the switch that broke the earlier run."""
        return not self.changed(own for own in earlier if own.opened or self._digest(own.name) != _ABSENT)

    def note(self, event: str, arguments: tuple[object, ...]) -> None:
        if not isinstance(given := arguments[0], str | bytes | os.PathLike):
            return
        if event in _LISTS and given in sys.path:  # An import lists every folder in which it looks.
            return
        path = os.path.abspath(os.fsdecode(given))
        flags = arguments[2] if event == "open" else 0
        if isinstance(flags, int) and flags & (os.O_WRONLY | os.O_CREAT | os.O_EXCL):
            self._written.add(path)
        elif "__pycache__" not in path:
            self._add_path(path, opened=True)

    def _add_path(self, path: str, *, opened: bool) -> None:
        is_around_output = self.output.is_relative_to(os.path.realpath(path))
        if not (is_around_output or is_installed(path) or _NOT_DATA.match(path)):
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
        if "*" in path and not os.path.exists(path):
            return _of_stamps(_matching_files(path))
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= _MOST_HASHED_BYTES:
            # SQLite keeps its latest changes in a file beside the database.
            files = [Path(path), *filter(Path.is_file, [Path(f"{path}-wal")])]
            return digest_of(file_digest(file).encode() for file in files)
        is_file = stat.S_ISREG(status.st_mode)
        return _of_stamps([path] if is_file else sorted(itertools.islice(_below(path), _MOST_LISTED)))
    except (OSError, ValueError):
        return _ABSENT


def _of_stamps(paths: list[str]) -> str:
    stamps = [(own, (held := os.stat(own)).st_size, held.st_mtime_ns) for own in paths]
    return digest_of(ascii(stamps).encode())


def _below(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        if "__pycache__" not in parent:
            yield from filter(os.path.exists, (os.path.join(parent, name) for name in names))


@functools.cache
def _listen() -> None:
    """Python cannot take a hook back, so it is added only once a job runs code that may open files."""

    def hook(event: str, arguments: tuple[object, ...]) -> None:
        if event in _EVENTS and (dependencies := _RECORDING.get()) is not None:
            token = _RECORDING.set(None)  # Taking a digest opens the file too.
            try:
                with contextlib.suppress(Exception):  # It would be raised by the user's own call.
                    dependencies.note(event, arguments)
            finally:
                _RECORDING.reset(token)

    sys.addaudithook(hook)


def _named_paths(texts: Sequence[str]) -> list[str]:
    """Each of the texts that is a path, alone or below a folder that is among them."""
    # Signs alone, such as "." and "/", are mostly separators.
    names = [text for text in texts if any(map(str.isalnum, text))]
    paths = [os.path.expanduser(name.rpartition(":///")[2].partition("*")[0]) for name in names]
    return [path for path in _placed(list(filter(None, paths)), texts) if os.path.exists(path)]


def _named_patterns(texts: Sequence[str]) -> list[str]:
    """The names of data files, which need not exist, with * for what the code fills in.

    f"rates_{year}.csv" leaves the texts "rates_" and ".csv", one after the other.
    """
    found = []
    for before, text in itertools.pairwise(["", *texts]):
        for name in _DATA_FILE.findall(text) if "://" not in text else ():
            if name[0] in "._-" and not name.startswith(("./", "../")) and before.endswith((*"_-/",)):
                name = f"{before}*{name}"
            if "://" not in name and not os.path.basename(name).startswith("."):
                found.append(os.path.expanduser(_FIELD.sub("*", name)))
    return [path for path in _placed(found, texts) if os.path.isdir(os.path.dirname(path.partition("*")[0]))]


def _matching_files(pattern: str) -> list[str]:
    return sorted(glob.glob("*".join(map(glob.escape, pattern.split("*")))))


def _placed(paths: Sequence[str], texts: Sequence[str]) -> Iterator[str]:
    named = (os.path.expanduser(text) for text in texts if any(map(str.isalnum, text)))
    folders = list(itertools.islice(filter(os.path.isdir, named), _MOST_FOLDERS))
    for folder, path in itertools.product(["", *folders], paths):
        yield os.path.abspath(os.path.join(folder, path.lstrip("/")) if folder else path)
