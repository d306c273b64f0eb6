"""The hidden folder beside the output, in which a job is put together.

A finished partition becomes a folder whose name is a digest of all that went into it, by one rename. The
dataset comes into view by another. So no lock is needed: runs at the same time can only make the same things.
"""

import contextlib
import json
import os
import secrets
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from dqlab.common import errors
from dqlab.common.files import FileKind, copy_access, write_file
from dqlab.pipelines.parts import digest_of, file_digest
from dqlab.pipelines.records import PartitionRecord

_RECORD = "record.json"
MANIFEST_FILE = FileKind("a job's manifest", rb'\{\s*"format": "dqlab-manifest"')


@dataclass(frozen=True)
class StagingDir:
    output: Path
    token: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def folder(self) -> Path:
        return self.output.with_name(f".{self.output.name}.dqlab-work")

    @property
    def _scratch(self) -> Path:
        return self.folder / f"run-{self.token}"

    def open(self) -> None:
        """It holds the same rows as the output will, so the same people may read it."""
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        self.folder.mkdir(0o700 if self.output.is_dir() else 0o777, exist_ok=True)
        self._copy_access(self.folder)
        self._scratch.mkdir(parents=True)

    def _copy_access(self, folder: Path) -> None:
        """Gives it the group, the mode and the access lists of an output folder that the user made."""
        # There may be no such folder, and some mounts have one mode for everything.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            shutil.copystat(self.output, folder)  # For the access lists.
            os.utime(folder)
            copy_access(self.output, folder)

    def draft(self) -> Path:
        try:
            (draft := self._scratch / secrets.token_hex(8)).mkdir()
        except FileNotFoundError:
            raise errors.MissingFile(
                f"{self.folder} is not there. Every worker of a cluster must see the output's folder, "
                "under the same path."
            ) from None
        return draft

    def places(self) -> set[Path]:
        return set(self.folder.glob("done-*"))

    def place(self, *facts: object) -> Path:
        return self.folder / f"done-{digest_of(json.dumps(facts).encode()).partition(':')[2]}"

    def finished(self, place: Path) -> PartitionRecord | None:
        """The record of a partition, if all of its files are as they were written."""
        if not place.exists():
            return None
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            record: PartitionRecord = json.loads((place / _RECORD).read_bytes())
            if all(file_digest(place / own["path"]) == own["digest"] for own in record["files"]):
                return record
        shutil.rmtree(place, ignore_errors=True)
        return None

    def keep(self, draft: Path, place: Path, record: PartitionRecord) -> PartitionRecord:
        (draft / _RECORD).write_text(json.dumps(record))
        try:
            draft.rename(place)
        except OSError:
            if (theirs := self.finished(place)) is None:  # Otherwise another run got there first.
                raise
            return theirs
        return record

    def publish(self, draft: Path, files: Iterable[tuple[Path, str]], name: str, manifest: bytes) -> None:
        """The partitions are linked and not moved, so that a job killed here can still resume."""
        for place, path in files:
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(place / path, draft / path)
            except OSError:  # Some file systems have no links.
                shutil.copyfile(place / path, draft / path)
        write_file(draft / name, manifest, MANIFEST_FILE)
        self._copy_access(draft)
        if os.name == "nt":  # Elsewhere the rename replaces an empty folder. Both refuse one with content.
            with contextlib.suppress(FileNotFoundError):
                self.output.rmdir()
        draft.rename(self.output)

    def close(self, *, is_done: bool) -> None:
        shutil.rmtree(self.folder if is_done else self._scratch, ignore_errors=True)
        with contextlib.suppress(OSError):
            self.folder.rmdir()
