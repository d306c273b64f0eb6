"""YAML files with a version, for people to edit: those of feeds, jobs, rules and fixes."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from dqlab.common import arguments, display, errors
from dqlab.common.files import FileKind, FileVersions, check_replaceable
from dqlab.common.types import FilePath
from dqlab.common.yaml_comments import with_comments
from dqlab.common.yaml_text import ConfigError, Items, Section, Tree, parse, value_of, written

T = TypeVar("T")


@dataclass(frozen=True)
class ConfigFile:
    """A kind of file. It needs 'version:' and the key `plural`. `layout` says how it looks."""

    noun: str
    plural: str
    version: int
    layout: str

    @property
    def file_kind(self) -> FileKind:
        """By the two top-level keys, so that a file with a slip in it can still be replaced."""
        keys = (rf"(?=(?s:.*)^(\xef\xbb\xbf)?[\"']?{key}[\"']? *:)" for key in ("version", self.plural))
        return FileKind(f"a {self.noun} file", f"(?m){''.join(keys)}".encode())

    @contextlib.contextmanager
    def parsed(self, text: str, source: object) -> Iterator[Section]:
        """Gives the top-level mapping. An error at a line, inside the block too, names the `source`."""
        try:
            yield self._top(text)
        except ConfigError as error:
            raise errors.BadValue(display.printable(f"{source}, {error}")) from None

    def _top(self, text: str) -> Section:
        # A table given by mistake would take minutes to parse.
        if self.plural not in text:
            raise ConfigError(1, f"There are no {self.plural}. {self.layout}")
        if not isinstance(top := parse(text.removeprefix("\ufeff")), Section):
            raise ConfigError(1 if top is None else top.line, self.layout)
        # The version comes first, since a newer file may have keys that are unknown here.
        if "version" in top:
            with top.at("version"):
                self._check_version(value_of(top["version"]))
        return top

    def _check_version(self, version: object) -> None:
        if arguments.is_number(version) and version > self.version:
            raise errors.BadValue(
                f"This is version {version}, and this dqlab reads {self.version}. Upgrade dqlab."
            )
        known = [str(number) for number in range(1, self.version + 1)]
        if str(version).removesuffix(".0") not in known:
            raise arguments.refusal(version, "version", display.listing(known, len(known), "or"))

    def check_top(self, top: Section, known: Sequence[str]) -> None:
        """A misspelt key is told before the one that it leaves missing."""
        top.check_keys("top-level key", known)
        for name in ("version", self.plural):
            if name not in top:
                raise ConfigError(top.line, f"'{name}:' is missing. {self.layout}")

    def save(self, text: str, path: FilePath, files: FileVersions | None = None) -> None:
        """Keeps the file's comments. If `files` has read it, it must not have changed since."""
        file = self.path(path)
        # What cannot be read as YAML has no comments to tell from the rest.
        with contextlib.suppress(errors.Error):
            check_replaceable(file, self.file_kind)
            text = with_comments(text, self.read(file), self.plural)
        (files or FileVersions()).write(file, text.encode(), self.file_kind)

    def read(self, path: FilePath, files: FileVersions | None = None) -> str:
        file = self.path(path)
        try:
            content = file.read_bytes()
            text = content.decode("utf-8-sig")
        except OSError as cause:
            raise errors.file_problem("read", file, cause) from cause
        except UnicodeDecodeError as cause:
            line = cause.object.count(b"\n", 0, cause.start) + 1
            raise errors.BadValue(f"{file}, line {line}: This is not UTF-8 text. Save it as UTF-8.") from None
        if files is not None:
            files.record(file, content)
        return text

    def path(self, path: object) -> Path:
        if not isinstance(path, str | os.PathLike):
            raise errors.BadType(f"Expected the path of a {self.noun} file, not a {type(path).__name__}.")
        return Path(os.path.expanduser(path))


def list_layout(noun: str, plural: str, version: int) -> str:
    return f"A {noun} file has the line 'version: {version}', and then '{plural}:' with a list of {plural}."


class ListFile(ConfigFile, Generic[T]):
    """A file that holds only its list. `example` is the first line of an entry, and `build` reads one."""

    def __init__(
        self, noun: str, plural: str, version: int, example: str, build: Callable[[Section], T]
    ) -> None:
        super().__init__(noun, plural, version, list_layout(noun, plural, version))
        self.example, self._build = example, build

    def to_yaml(self, entries: Sequence[object], version: int | None = None) -> str:
        """Give the lowest `version` that can hold the entries, which more releases can read."""
        listed = "\n".join(written([entry], open_levels=2) for entry in entries)
        return f"version: {version or self.version}\n{self.plural}:" + (f"\n{listed}" if listed else " []\n")

    def from_yaml(self, text: str, source: object) -> list[T]:
        if not isinstance(text, str):
            raise errors.BadType(f"from_yaml takes text, not a {type(text).__name__}. For a file, use load.")
        with self.parsed(text, source) as top:
            self.check_top(top, ("version", self.plural))
            with top.at(self.plural):
                return self.entries(top[self.plural])

    def entries(self, listed: Tree) -> list[T]:
        """The list may also stand in a file of another kind."""
        if not isinstance(listed, Items):
            raise errors.BadValue(
                f"{self.plural} must be a list, in which each starts like '{self.example}'."
            )
        return [self._entry(item, line) for line, item in listed.children.values()]

    def _entry(self, item: Tree, line: int) -> T:
        if not isinstance(item, Section):
            raise ConfigError(line, f"A {self.noun} starts with its kind, as in '{self.example}'.")
        if isinstance(values := item.get("values"), Items) and None in values:
            raise item.error(
                "values lists a missing value. Remove it, or write 'null' for the text.", "values"
            )
        with item.at():
            return self._build(item)

    def load(self, path: FilePath, files: FileVersions | None = None) -> list[T]:
        return self.from_yaml(self.read(path, files), self.path(path))

    def read_for_update(self, path: Path, files: FileVersions) -> tuple[str, list[T]]:
        """The text and entries of a file that is about to be rewritten. It need not exist."""
        check_replaceable(path, self.file_kind)
        text = self.read(path, files) if path.exists() else ""
        try:
            return text, self.from_yaml(text, path) if text.strip() else []
        except errors.BadValue as cause:
            raise errors.BadValue(f"{cause} Correct the file or remove it: it may hold your edits.") from None
