"""YAML files with a version, for people to edit: those of feeds, jobs, rules and fixes."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from ruamel.yaml.nodes import MappingNode, Node

from dqlab.common import arguments, display, errors
from dqlab.common.config_section import ConfigSection
from dqlab.common.files import FileKind, FileVersions, check_replaceable
from dqlab.common.types import FilePath
from dqlab.common.yaml_comments import with_comments
from dqlab.common.yaml_text import ConfigError, Document, written

T = TypeVar("T")


@dataclass(frozen=True)
class MappingFile:
    """A kind of file. It needs 'version:' and the key `plural`, and may have the top-level keys in `others`.

    `layout` is the sentence that tells what such a file looks like.
    """

    noun: str
    plural: str
    version: int
    layout: str
    others: Sequence[str] = ()

    @property
    def file_kind(self) -> FileKind:
        """By the two top-level keys, so that a file with a slip in it can still be replaced."""
        keys = (rf"(?=(?s:.*)^(\xef\xbb\xbf)?[\"']?{key}[\"']? *:)" for key in ("version", self.plural))
        return FileKind(f"a {self.noun} file", f"(?m){''.join(keys)}".encode())

    @contextlib.contextmanager
    def parsed(self, text: str, source: object) -> Iterator[ConfigSection]:
        """Gives the top-level mapping. An error at a line, inside the block too, names the `source`."""
        try:
            yield self._top(text)
        except ConfigError as fault:
            raise errors.BadValue(display.printable(f"{source}, {fault}")) from None

    def _top(self, text: str) -> ConfigSection:
        # A table given by mistake would take minutes to parse.
        if self.plural not in text:
            raise ConfigError(1, f"There are no {self.plural}. {self.layout}")
        document = Document(text.removeprefix("\ufeff"))
        if not isinstance(root := document.root, MappingNode):
            raise ConfigError(root or 1, self.layout)
        # The version comes first, since a newer file may have keys that are unknown here.
        if "version" in (entries := document.entries(root)):
            self._check_version(document.value(entries["version"][1]), entries["version"][0])
        top = ConfigSection(document, root, "the file", ("version", *self.others, self.plural))
        for name in ("version", self.plural):
            if name not in top:
                raise ConfigError(root, f"'{name}:' is missing. {self.layout}")
        return top

    def _check_version(self, version: object, node: Node) -> None:
        if arguments.is_number(version) and version > self.version:
            raise ConfigError(
                node, f"This is version {version}, and this dqlab reads {self.version}. Upgrade dqlab."
            )
        known = [str(number) for number in range(1, self.version + 1)]
        if str(version).removesuffix(".0") not in known:
            raise ConfigError(node, f"version must be {' or '.join(known)}, not {version!r}.")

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


class ConfigFile(MappingFile, Generic[T]):
    """A file that holds only its list. `example` is the first line of an entry, and `entry` reads one."""

    def __init__(
        self, noun: str, plural: str, version: int, example: str, entry: Callable[[Document, Node], T]
    ) -> None:
        super().__init__(noun, plural, version, list_layout(noun, plural, version))
        self.example, self.entry = example, entry

    def to_yaml(self, entries: Sequence[object], version: int | None = None) -> str:
        """Give the lowest `version` that can hold the entries, which more releases can read."""
        listed = "\n".join(written([entry], open_levels=2) for entry in entries)
        return f"version: {version or self.version}\n{self.plural}:" + (f"\n{listed}" if listed else " []\n")

    def from_yaml(self, text: str, source: object) -> list[T]:
        if not isinstance(text, str):
            raise errors.BadType(f"from_yaml takes text, not a {type(text).__name__}. For a file, use load.")
        with self.parsed(text, source) as top:
            return [self.entry(top.document, node) for node in top.entries(self.plural, self.example)]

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

    def fields(
        self, document: Document, node: Node, texts: tuple[str, ...], cells: tuple[str, ...]
    ) -> dict[str, Any]:
        """An entry's values. Those named in `texts` are never numbers; those in `cells` may be either."""
        if not isinstance(node, MappingNode):
            raise ConfigError(node, f"A {self.noun} starts with its kind, as in '{self.example}'.")
        section, held = ConfigSection(document, node, self.noun), {}
        for name, value in section.values.items():
            held[name] = document.value(value, as_text=name in texts, codes=name in cells)
            if name == "values" and isinstance(held[name], list) and None in held[name]:
                raise ConfigError(
                    section.keys[name],
                    f"{name} lists a missing value. Remove it, or write 'null' for the text.",
                )
        return held
