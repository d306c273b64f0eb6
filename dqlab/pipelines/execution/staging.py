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
from typing import NamedTuple

import pyarrow as pa
from pydantic import ConfigDict

from dqlab.common import errors
from dqlab.common.files import copy_access
from dqlab.pipelines import manifest, values
from dqlab.pipelines.manifest import (
    Dependency,
    FileRecord,
    InputRecord,
    Manifest,
    Record,
    digest_of,
    file_digest,
)
from dqlab.table import arrow_types

_RECORD = "record.json"
_SUFFIXES = {"parquet": ".parquet", "ipc": ".arrow"}


class PartitionFile(NamedTuple):
    """`role` is what it holds of a stream or a step, the `owner`."""

    role: str
    owner: str
    file: FileRecord


class PartitionRecord(Record):
    """What a finished partition leaves beside its files, so that a later run can resume."""

    model_config = ConfigDict(extra="forbid")  # A record of another layout is not resumed.

    folder: Path
    input: InputRecord
    files: list[PartitionFile]
    tally: list[tuple[str, str, str | int, int | float]]
    results: dict[str, object]
    dependencies: list[Dependency]
    skipped: list[str]
    writing: float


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
        with contextlib.suppress(OSError, ValueError, TypeError):
            record = PartitionRecord.model_validate(
                json.loads((place / _RECORD).read_bytes()) | {"folder": place}
            )
            if all(file_digest(place / own.file.path) == own.file.digest for own in record.files):
                return record
        shutil.rmtree(place, ignore_errors=True)
        return None

    def keep(self, draft: Path, record: PartitionRecord) -> PartitionRecord:
        (draft / _RECORD).write_text(json.dumps(record.to_plain(), default=str))
        try:
            draft.rename(record.folder)
        except OSError:
            if (theirs := self.finished(record.folder)) is None:  # Otherwise another run got there first.
                raise
            return theirs
        return record

    def publish(self, draft: Path, files: Iterable[tuple[Path, str]], held: Manifest) -> None:
        """The partitions are linked and not moved, so that a job killed here can still resume."""
        for place, path in files:
            (draft / path).parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(place / path, draft / path)
            except OSError:  # Some file systems have no links.
                shutil.copyfile(place / path, draft / path)
        held.save(draft / manifest.NAME)
        self._copy_access(draft)
        if os.name == "nt":  # Elsewhere the rename replaces an empty folder. Both refuse one with content.
            with contextlib.suppress(FileNotFoundError):
                self.output.rmdir()
        draft.rename(self.output)

    def close(self, *, is_done: bool) -> None:
        shutil.rmtree(self.folder if is_done else self._scratch, ignore_errors=True)
        with contextlib.suppress(OSError):
            self.folder.rmdir()


def stored_schema(schema: pa.Schema, form: str) -> pa.Schema:
    """What a reader gets back. An IPC file has one dictionary to a column, and Parquet no seconds."""

    def stored(dtype: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(dtype) and (form == "ipc" or not arrow_types.is_text(dtype.value_type)):
            return stored(dtype.value_type)
        if pa.types.is_dictionary(dtype):
            return pa.dictionary(pa.int32(), pa.string(), dtype.ordered)
        in_seconds = form == "parquet" and pa.types.is_timestamp(dtype) and dtype.unit == "s"
        return pa.timestamp("ms", dtype.tz) if in_seconds else dtype

    return pa.schema((field.name, stored(field.type)) for field in schema)


class Sink:
    """Batches in, one file out. Every batch, or row group, has `batch_rows` rows, except the last."""

    def __init__(self, folder: Path, stem: str, schema: pa.Schema, form: str, batch_rows: int) -> None:
        self._folder, self._path, self._form, self._size = folder, stem + _SUFFIXES[form], form, batch_rows
        self._schema, self._waiting = stored_schema(schema, form), list[pa.RecordBatch]()
        self._held = self._rows = 0
        (target := folder / self._path).parent.mkdir(parents=True, exist_ok=True)
        self._file = pa.OSFile(str(target), "wb")
        if form == "ipc":
            self._writer = pa.ipc.new_file(self._file, self._schema)
        else:
            import pyarrow.parquet as pq

            self._writer = pq.ParquetWriter(self._file, self._schema)

    def write(self, batch: pa.RecordBatch) -> None:
        if batch.num_rows:
            self._waiting.append(batch if batch.schema.equals(self._schema) else batch.cast(self._schema))
            self._held += batch.num_rows
        if self._held >= self._size:
            self._flush(self._held - self._held % self._size)

    def _flush(self, rows: int) -> None:
        table = pa.Table.from_batches(self._waiting, self._schema)
        for start in range(0, rows, self._size):
            if self._form == "ipc":
                self._writer.write_batch(values.one_batch(table.slice(start, self._size)))
            else:
                self._writer.write_table(table.slice(start, self._size), row_group_size=self._size)
        self._waiting = table.slice(rows).to_batches()
        self._held, self._rows = self._held - rows, self._rows + rows

    def finish(self) -> FileRecord:
        self._flush(self._held)
        self.close()
        return FileRecord.of(self._folder, self._path, rows=self._rows)

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                self._writer.close()
