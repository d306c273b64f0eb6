"""A YAML file with a version and one list, for people to edit."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from dqlab.common import display, errors
from dqlab.common.files import FileKind, FileVersions, check_replaceable
from dqlab.common.yaml_comments import with_comments
from dqlab.common.yaml_text import ConfigError, Document, written

T = TypeVar("T")


@dataclass(frozen=True)
class ConfigFile(Generic[T]):
    """`plural` is the list's key, `example` the first line of an entry, and `entry` reads one."""

    noun: str
    plural: str
    version: int
    example: str
    entry: Callable[[Document, Node], T]

    @property
    def _layout(self) -> str:
        return (
            f"A {self.noun} file has the line 'version: {self.version}', and then '{self.plural}:' "
            f"with a list of {self.plural}."
        )

    @property
    def file_kind(self) -> FileKind:
        """By the two top-level keys, so that a file with a slip in it can still be replaced."""
        keys = (rf"(?=(?s:.*)^(\xef\xbb\xbf)?[\"']?{key}[\"']? *:)" for key in ("version", self.plural))
        return FileKind(f"a {self.noun} file", f"(?m){''.join(keys)}".encode())

    def to_yaml(self, entries: list[dict[str, Any]], version: int | None = None) -> str:
        """Give the lowest `version` that can hold the entries, which more releases can read."""
        listed = "\n".join(written([entry], open_levels=2) for entry in entries)
        return f"version: {version or self.version}\n{self.plural}:" + (f"\n{listed}" if listed else " []\n")

    def from_yaml(self, text: str, source: str) -> list[T]:
        if not isinstance(text, str):
            raise errors.BadType(f"from_yaml takes text, not a {type(text).__name__}. For a file, use load.")
        try:
            # A table given by mistake would take minutes to parse.
            if self.plural not in text:
                raise ConfigError(1, f"There are no {self.plural}. {self._layout}")
            document = Document(text.removeprefix("\ufeff"))
            return [self.entry(document, node) for node in self._listed(document)]
        except ConfigError as fault:
            raise errors.BadValue(display.printable(f"{source}, {fault}")) from None

    def save(self, text: str, path: Any, files: FileVersions | None = None) -> None:
        """Keeps the file's comments. If `files` has read it, it must not have changed since."""
        file = self._path(path)
        # What cannot be read as YAML has no comments to tell from the rest.
        with contextlib.suppress(errors.Error):
            check_replaceable(file, self.file_kind)
            text = with_comments(text, self.read(file), self.plural)
        (files or FileVersions()).write(file, text.encode(), self.file_kind)

    def load(self, path: Any, files: FileVersions | None = None) -> list[T]:
        return self.from_yaml(self.read(path, files), str(self._path(path)))

    def read_for_update(self, path: Path, files: FileVersions) -> tuple[str, list[T]]:
        """The text and entries of a file that is about to be rewritten. It need not exist."""
        check_replaceable(path, self.file_kind)
        text = self.read(path, files) if path.exists() else ""
        try:
            return text, self.from_yaml(text, str(path)) if text.strip() else []
        except errors.BadValue as cause:
            raise errors.BadValue(f"{cause} Correct the file or remove it: it may hold your edits.") from None

    def read(self, path: Any, files: FileVersions | None = None) -> str:
        file = self._path(path)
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

    def _path(self, path: Any) -> Path:
        if not isinstance(path, str | os.PathLike):
            raise errors.BadType(f"Expected the path of a {self.noun} file, not a {type(path).__name__}.")
        return Path(os.path.expanduser(path))

    def _listed(self, document: Document) -> list[Node]:
        if not isinstance(root := document.root, MappingNode):
            raise ConfigError(root or 1, self._layout)
        entries, keys = document.entries(root), ("version", self.plural)
        # The version comes first, since a newer file may have keys that are unknown here.
        if "version" in entries:
            self._check_version(document.value(entries["version"][1]), entries["version"][0])
        for name, (key, _) in entries.items():
            if name not in keys:
                raise ConfigError(key, str(errors.unknown("top-level key", name, keys)))
        for name in keys:
            if name not in entries:
                raise ConfigError(root, f"'{name}:' is missing. {self._layout}")
        key, listed = entries[self.plural]
        if not isinstance(listed, SequenceNode):
            raise ConfigError(
                key, f"{self.plural} must be a list, in which each starts like '{self.example}'."
            )
        return list(listed.value)

    def _check_version(self, version: Any, node: Node) -> None:
        if type(version) in (int, float) and version > self.version:
            raise ConfigError(
                node, f"This is version {version}, and this dqlab reads {self.version}. Upgrade dqlab."
            )
        known = [str(number) for number in range(1, self.version + 1)]
        if str(version).removesuffix(".0") not in known:
            raise ConfigError(node, f"version must be {' or '.join(known)}, not {version!r}.")

    def fields(
        self, document: Document, node: Node, texts: tuple[str, ...], cells: tuple[str, ...]
    ) -> dict[str, Any]:
        """An entry's values. Those named in `texts` are never numbers; those in `cells` may be either."""
        if not isinstance(node, MappingNode):
            raise ConfigError(node, f"A {self.noun} starts with its kind, as in '{self.example}'.")
        held = {}
        for name, (key, value) in document.entries(node).items():
            held[name] = document.value(value, as_text=name in texts, codes=name in cells)
            # Either would be dropped without a word, and the entry would do less than it seems to.
            if held[name] is None and not value.value:
                raise ConfigError(
                    key, f"{name} has no value. Give it one, or remove it. A # starts a comment."
                )
            if name == "values" and isinstance(held[name], list) and None in held[name]:
                raise ConfigError(
                    key, f"{name} lists a missing value. Remove it, or write 'null' for the text."
                )
        return held
