"""Batches in, one file of a dataset out."""

import os
from pathlib import Path

import pyarrow as pa

from dqlab.pipelines import values
from dqlab.pipelines.parts import file_digest
from dqlab.pipelines.records import FileRecord
from dqlab.table import arrow_types

SUFFIXES = {"parquet": ".parquet", "ipc": ".arrow"}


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


def described(folder: Path, path: str) -> FileRecord:
    """The file is on the disk before anything points to it."""
    with (folder / path).open("rb+") as file:
        os.fsync(file.fileno())
    return {"path": path, "bytes": (folder / path).stat().st_size, "digest": file_digest(folder / path)}


class Sink:
    """Every batch, or row group, has `batch_rows` rows, except the last."""

    def __init__(self, folder: Path, stem: str, schema: pa.Schema, form: str, batch_rows: int) -> None:
        self._folder, self._path, self._form, self._size = folder, stem + SUFFIXES[form], form, batch_rows
        self._schema, self._waiting, self._held, self._rows = (
            stored_schema(schema, form),
            list[pa.RecordBatch](),
            0,
            0,
        )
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
        self._waiting, self._held, self._rows = (
            table.slice(rows).to_batches(),
            self._held - rows,
            self._rows + rows,
        )

    def finish(self) -> FileRecord:
        self._flush(self._held)
        self.close()
        return {**described(self._folder, self._path), "rows": self._rows}

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                self._writer.close()
