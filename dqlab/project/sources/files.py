"""Loads that are files: each of a pattern or a folder, or each version of one file."""

import glob
import operator
import os
import re
import stat
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from dqlab.common import errors
from dqlab.common.addresses import Address
from dqlab.common.files import UNFINISHED_ENDINGS
from dqlab.common.secrets import split_url
from dqlab.io import whole
from dqlab.io.opening import Opened
from dqlab.io.reading import frame_of
from dqlab.io.sources import locating
from dqlab.io.sources.stored import Stored
from dqlab.project.config import TableConfig
from dqlab.project.sources.base import Arrival, LoadSource, StillBeingWritten, date_in
from dqlab.project.sources.listing import Listing
from dqlab.project.store import ACCEPTED, OPEN, Load, SourceVersion, Store, TableWriter

# With an editor's copy, which would pass for a load that was sent again.
_UNFINISHED = (*UNFINISHED_ENDINGS, ".inprogress", "~")
_UNSEEN = SourceVersion("", "")
_YEAR_LAST = re.compile(r"(?<!\d)(\d\d?[-_.]\d\d?[-_.]|\d{4})(19|20)\d\d(?!\d)")
# Corrections are mostly of the latest loads, so their files are looked at in every run.
_RECENT_LOADS = 31
_WILDCARD = re.compile(r"[*?\[]")


class FileSource(LoadSource):
    """A load's batch is its path below the `_root`, so a project can move."""

    def __init__(self, config: TableConfig, folder: Path, store: Store, writer: TableWriter) -> None:
        assert config.source is not None
        super().__init__(config)
        self._store, self._writer, self._folder = store, writer, folder
        self._address = Address.fill(config.source, "Its source")
        self._has_variables = "${" in config.source
        text = os.path.expanduser(self._address.text)
        self._is_local, name = "://" not in text, split_url(text)[0].replace(os.sep, "/")
        wildcard = _WILDCARD.search(name)
        cut = name.rfind("/", 0, wildcard.start()) + 1 if wildcard else len(name)
        # The file or folder itself, or the folder before the first wildcard; and the pattern below that.
        self._root, self._pattern, self._path = name[:cut], name[cut:], text
        if self._is_local:
            self._root = os.path.abspath(folder / self._root).replace(os.sep, "/")
            # The project's own folder may have a bracket in its name, which is no wildcard.
            self._path = f"{glob.escape(self._root)}/{self._pattern}" if wildcard else self._root

    @cached_property
    def is_snapshot(self) -> bool:
        return self._is_one_file if self.config.snapshot is None else self.config.snapshot

    def arrivals(self) -> Iterator[Arrival]:
        signatures = self._signatures()
        if not signatures and self.cursor is None and not self._latest():
            raise errors.MissingFile(f"Cannot read {self.config.source}: no file matches.")
        known = self._store.sources(self._writer.table, signatures)
        changed = _changed(signatures, known)
        for arrival in self._new(changed, known) if changed else ():
            if not arrival.is_followed:  # The cursor is then saved with the last load, and needs no write.
                self._move_cursor({batch: own for batch, own in changed.items() if batch != arrival.source})
            yield arrival
        self._move_cursor(changed)

    def _move_cursor(self, changed: Mapping[str, str]) -> None:
        """Past all but those of the `changed` files that have not been saved since."""
        waiting = changed and _changed(changed, self._store.sources(self._writer.table, changed))
        self.cursor = None if self._listing is None else self._listing.cursor(waiting)

    def _new(self, changed: Mapping[str, str], known: Mapping[str, SourceVersion]) -> Iterator[Arrival]:
        found, touched = [], dict[str, SourceVersion]()
        newest = date_in(latest[0].batch) if self.is_snapshot and (latest := self._latest()) else None
        # One file that is known to be data shows which of the others are.
        sample = [batch for batch, own in known.items() if own.digest and batch not in changed][-1:]
        files = self._located([*changed, *sample])
        endings = {Path(batch).suffix for batch in files}
        for batch in changed if files else ():
            if Path(batch).suffix not in endings:  # It stays no data when the data has been moved on.
                touched[batch] = SourceVersion(changed[batch], "")
        for batch, file in files.items():
            if batch not in changed or not self._has_settled(arrival := self._arrival(batch, file)):
                continue
            # A snapshot that comes late must not replace a newer one.
            is_outdated = newest is not None and arrival.named is not None and arrival.named < newest
            if is_outdated or known.get(batch, _UNSEEN).digest == arrival.version.digest != "":
                touched[batch] = arrival.version
            else:
                found.append(arrival)
        if touched:
            self._writer.remember(touched)
        found = _in_order(found)
        yield from (replace(one, is_followed=one is not found[-1]) for one in found)

    def again(self, load: Load) -> Arrival | None:
        file = self._located([load.source]).get(load.source) if self._is_there(load.source) else None
        if file is None:
            return None
        arrival = self._arrival(load.source, file)
        return (
            replace(arrival, batch=load.batch)
            if arrival.version.digest in (load.digest, "") or not load.digest
            else None
        )

    def is_withdrawn(self, load: Load) -> bool:
        return bool(load.source) and not self._is_there(load.source)

    def hide(self, message: str) -> str:
        if self._has_variables or not self._is_local:
            return f"{self._address.hide(message)}."
        return message.replace(f"{self._folder}/", "")

    @cached_property
    def _is_one_file(self) -> bool:
        if self._pattern:
            return False
        if not self._is_local:
            return any(file.name == self._root for file in self._all.values())
        return not os.path.isdir(self._root) and (os.path.exists(self._root) or bool(Path(self._root).suffix))

    @cached_property
    def _listing(self) -> Listing | None:
        is_folder = self._is_local and os.path.isdir(self._root)
        return Listing(self._root, self._pattern or "**/*") if is_folder else None

    def _is_there(self, batch: str) -> bool:
        return batch in (self._all if self._listing is None else self._listing)

    def _signatures(self) -> dict[str, str]:
        """Of the files that this run looks at, whether they are data or not."""
        if self._listing is None:
            return {batch: _signature(file) for batch, file in self._all.items()}
        found, always = {}, []
        if self.cursor is not None:
            always += self._store.loads(self._writer.table, statuses=OPEN)
            always += self._store.loads(self._writer.table, statuses=ACCEPTED, last=_RECENT_LOADS)
        for batch in self._listing.due(self.cursor, [load.source for load in always]):
            try:
                status = os.stat(f"{self._root}/{batch}")
            except OSError:  # A broken link is reported when it is read.
                found[batch] = ""
                continue
            if stat.S_ISREG(status.st_mode):
                found[batch] = f"{status.st_size} {status.st_mtime_ns}"
        return found

    @cached_property
    def _all(self) -> dict[str, Stored]:
        return self._by_batch(locating.locate(self._path, []))

    def _located(self, batches: Collection[str]) -> dict[str, Stored]:
        """Those that are data, in the order of their names."""
        if not self._is_local or self._is_one_file:
            return self._all
        try:
            return self._by_batch(locating.locate(self._path, [], [f"{self._root}/{one}" for one in batches]))
        except errors.MissingFile:
            # What is left when a folder's files have all been moved on, such as _SUCCESS, is no fault.
            if not self._latest():
                raise
            return {}

    def _latest(self) -> list[Load]:
        return self._store.loads(self._writer.table, statuses=ACCEPTED, last=1)

    def _by_batch(self, files: list[Stored]) -> dict[str, Stored]:
        name = self._root.rpartition("/")[2]
        if name not in (self.config.source or ""):  # It comes from the environment.
            name = self._writer.table
        return {
            file.name.removeprefix(self._root).lstrip("/") or name: file
            for file in files
            if not file.name.lower().endswith(_UNFINISHED)
        }

    def _has_settled(self, arrival: Arrival) -> bool:
        if self.config.settle is None or arrival.written is None:
            return True
        return bool(arrival.written + self.config.settle.length <= pd.Timestamp.now("UTC"))

    def _arrival(self, batch: str, file: Stored) -> Arrival:
        signature = _signature(file)
        try:
            digest, modified = file.digest(), file.info().mtime_ns
        except OSError:  # Reading it will tell why, as an error of this load alone.
            digest, modified = "", None
        written = None if modified is None else pd.Timestamp(modified, tz="UTC")
        # Each version of a file that is overwritten with new rows is a load of its own.
        is_reused = self._is_one_file and not self.is_snapshot
        return Arrival(
            f"{batch} of {written.isoformat() if written else digest}" if is_reused else batch,
            partial(self._read, batch, file, signature),
            batch,
            SourceVersion(signature, digest),
            date_in(batch),
            written,
        )

    def _read(self, batch: str, file: Stored, signature: str, as_text: Collection[str]) -> pd.DataFrame:
        try:
            # Warnings and errors give the file's name.
            shown = replace(file, name=batch) if self._has_variables else file
            return frame_of(whole.load(Opened(shown.name, self.config.reading, shown), as_text=as_text))
        finally:
            if _signature(file) != signature:
                raise StillBeingWritten


def _changed(signatures: Mapping[str, str], known: Mapping[str, SourceVersion]) -> dict[str, str]:
    return {
        batch: own
        for batch, own in signatures.items()
        if not own or own != known.get(batch, _UNSEEN).signature
    }


def _in_order(found: list[Arrival]) -> list[Arrival]:
    """By the dates in their names, or as they are numbered, or else by the files' times."""
    if all(one.named is not None for one in found):
        return sorted(found, key=operator.attrgetter("named"))
    forms = {re.sub(r"\d+", "0", one.source) for one in found}
    is_numbered = len(forms) == 1 and not all(_YEAR_LAST.search(one.source) for one in found)
    if is_numbered or any(one.written is None for one in found):
        return found
    return sorted(found, key=operator.attrgetter("written"))


def _signature(file: Stored) -> str:
    """Empty where the file system tells nothing but the size."""
    version = file.version()
    return " ".join(map(str, version)) if isinstance(version, tuple) and any(version[1:]) else ""
