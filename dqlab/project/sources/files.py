"""Loads that are files: each of a pattern or a folder, or each version of one file."""

import glob
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from dqlab.common import errors
from dqlab.common.addresses import Address
from dqlab.common.secrets import split_url
from dqlab.io import whole
from dqlab.io.opening import Opened
from dqlab.io.reading import frame_of
from dqlab.io.sources import locating
from dqlab.io.sources.stored import Stored
from dqlab.project.config import TableConfig
from dqlab.project.sources.base import Arrival, LoadSource, StillBeingWritten, date_in
from dqlab.project.store import Load, SourceVersion, Store, TableWriter

# What uploaders call a file until it is whole.
_UNFINISHED = re.compile(r"(?i)\.(te?mp|part|partial|filepart|crdownload|inprogress|_copying_)$")
_WILDCARD = re.compile(r"[*?\[]")


class FileSource(LoadSource):
    """A load's batch is its path below the folder, so a project can move."""

    def __init__(self, config: TableConfig, folder: Path, store: Store, writer: TableWriter) -> None:
        assert config.source is not None
        super().__init__(config)
        self._store, self._writer = store, writer
        self._address = Address.fill(config.source, "Its source")
        text = os.path.expanduser(self._address.text)
        self._is_local = "://" not in text
        self._path = text
        if self._is_local and not os.path.isabs(text):
            self._path = f"{folder}/{text}"
        self._folder, self._written = folder, text
        self._files: dict[str, Stored] | None = None

    @property
    def is_snapshot(self) -> bool:
        if self.config.snapshot is not None:
            return self.config.snapshot
        name = split_url(self._path)[0]
        return any(file.name == name for file in self._listed().values())

    def arrivals(self) -> Iterator[Arrival]:
        known, touched = self._store.sources(self._writer.table), dict[str, SourceVersion]()
        if not (files := self._listed()) and not known:
            raise errors.MissingFile(f"Cannot read {self.config.source}: no file matches.")
        changed = [
            (batch, file, signature)
            for batch, file in files.items()
            if not (signature := _signature(file)) or signature != known.get(batch, ("",))[0]
        ]
        found = []
        for batch, file, signature in changed:
            if not self._has_settled(arrival := self._arrival(batch, file, signature)):
                continue
            if batch in known and known[batch].digest == arrival.version.digest != "":
                touched[batch] = arrival.version
            else:
                found.append(arrival)
        if touched:
            self._writer.remember(touched)
        if all(one.named is not None for one in found):
            found.sort(key=lambda one: one.named)
        yield from (replace(one, is_followed=one is not found[-1]) for one in found)

    def again(self, load: Load) -> Arrival | None:
        file = self._listed().get(load.source)
        return file and self._arrival(load.source, file, _signature(file))

    def is_withdrawn(self, load: Load) -> bool:
        return bool(load.source) and load.source not in self._listed()

    def hide(self, message: str) -> str:
        has_secrets = not self._is_local or "${" in (self.config.source or "")
        return f"{self._address.hide(message)}." if has_secrets else message.replace(f"{self._folder}/", "")

    def _listed(self) -> dict[str, Stored]:
        if self._files is None:
            root = self._root()
            try:
                files = locating.locate(self._pattern(), [])
            except (errors.MissingFile, errors.BadValue):
                # A folder whose files have all been moved on is not missing.
                if not (self._is_local and os.path.isdir(root) and self._is_empty(root)):
                    raise
                files = []
            self._files = {
                file.name.removeprefix(root).lstrip("/") or file.name.rpartition("/")[2]: file
                for file in files
                if not _UNFINISHED.search(file.name)
            }
        return self._files

    def _pattern(self) -> str:
        """The project's own folder may have a bracket in its name, which is no wildcard."""
        is_relative = self._path != self._written and _WILDCARD.search(self._written)
        return f"{glob.escape(str(self._folder))}/{self._written}" if is_relative else self._path

    def _root(self) -> str:
        """The file or folder itself, or the folder before the first wildcard."""
        name = split_url(self._path)[0].replace(os.sep, "/")
        own = len(self._path) - len(self._written)
        found = _WILDCARD.search(name, own)
        return name[: name.rfind("/", 0, found.start()) + 1] if found else name

    def _is_empty(self, root: str) -> bool:
        pattern = self._pattern() if _WILDCARD.search(self._written) else f"{glob.escape(root)}/**/*.*"
        return not any(glob.iglob(pattern, recursive=True))

    def _has_settled(self, arrival: Arrival) -> bool:
        if self.config.settle is None or arrival.written is None:
            return True
        return bool(arrival.written + self.config.settle.length <= pd.Timestamp.now("UTC"))

    def _arrival(self, batch: str, file: Stored, signature: str) -> Arrival:
        try:
            digest, modified = file.digest(), file.info().mtime_ns
        except OSError:  # Reading it will tell why, as an error of this load alone.
            digest, modified = "", None
        return Arrival(
            batch,
            partial(self._read, file, signature),
            batch,
            SourceVersion(signature, digest),
            date_in(batch),
            None if modified is None else pd.Timestamp(modified, tz="UTC"),
        )

    def _read(self, file: Stored, signature: str, as_text: Collection[str]) -> pd.DataFrame:
        try:
            return frame_of(whole.load(Opened(file.name, self.config.reading, file), as_text=as_text))
        finally:
            if _signature(file) != signature:
                raise StillBeingWritten


def _signature(file: Stored) -> str:
    """Empty where the file system tells nothing but the size."""
    version = file.version()
    return " ".join(map(str, version)) if isinstance(version, tuple) and any(version[1:]) else ""
