"""A task is some files or a Dask partition. Wherever it runs, its rows are read in blocks of one size."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import parallel
from dqlab.engines.engine import MOST_SKIPS
from dqlab.engines.read_errors import MOST_CELLS, Loss, ReadErrors
from dqlab.io import Chunk, InputPart
from dqlab.io.file_part import FilePart
from dqlab.io.parts import Skipped
from dqlab.table.frames import table_of_snapshot
from dqlab.table.schema import Schema
from dqlab.table.sizes import bytes_of
from dqlab.table.table import Table

MOST_ROWS, _FEWEST_ROWS, _BLOCK_CELLS = 2**17, 2**12, 5 * 2**20
# Long text makes a block shorter. It is cut at a multiple of _FEWEST_ROWS, wherever the batches were.
_MOST_BYTES = 64 * 2**20
# About a block, or the reader would stand still while one is summarised.
_BYTES_AHEAD = 24 * 2**20


@dataclass(frozen=True)
class FileTask:
    """One that `is_alone` has all the files and processors."""

    parts: Sequence[InputPart]
    columns: Sequence[str] | None = None
    is_alone: bool = False

    @property
    def size(self) -> int:
        return sum(part.size or 0 for part in self.parts)

    @property
    def has_spare_cores(self) -> bool:
        """Parsing text keeps a core busy, so more threads would only take more memory."""
        return self.is_alone and all(
            isinstance(part, FilePart) and part.form.untyped == "nothing" for part in self.parts
        )

    def chunks(self) -> Generator[tuple[Chunk, str], None, None]:
        found = ((chunk, part.name) for part in self.parts for chunk in part.chunks(self.columns))
        # A database's connection may belong to one thread.
        is_movable = self.is_alone and all(part.size is not None for part in self.parts)
        ready = parallel.ahead(found, _BYTES_AHEAD, lambda one: one[0].batch.get_total_buffer_size() + 2**12)
        for chunk, name in ready if is_movable else found:
            parallel.stop_if_given_up()
            yield chunk, name


Task: TypeAlias = FileTask | pd.DataFrame


class BlockReader:
    """The blocks of one task. As it goes, it notes what reading left out, and projects the number of rows.

    With `raw_text`, a cell that did not fit its column's type holds its text. Otherwise it is missing.
    """

    def __init__(self, task: Task, *, raw_text: bool = False) -> None:
        self._task, self._raw_text = task, raw_text
        self.is_alone = isinstance(task, FileTask) and task.is_alone
        self.has_spare_cores = isinstance(task, FileTask) and task.has_spare_cores
        self.losses, self.skipped, self.expected_rows = ReadErrors(), list[str](), 0.0

    def __iter__(self) -> Iterator[tuple[Table, Schema]]:
        blocks = Blocks()
        for batch in self.batches():
            yield from blocks.add(batch)
        yield from blocks.rest()

    def batches(self) -> Iterator[pa.RecordBatch | pd.DataFrame]:
        if not isinstance(task := self._task, FileTask):
            yield task
            return
        rows, size = 0, task.size if len(task.parts) == 1 else 0
        for chunk, name in task.chunks():
            self.losses = self.losses.merge(losses_of(chunk, name), rows)
            # A column that was left out has no rows, and the reader has told of it.
            news = [f"{name}: left out {one}." for one in chunk.skipped if one.is_news and one.rows]
            self.skipped += news[: MOST_SKIPS + 1 - len(self.skipped)]
            rows += len(chunk.batch)
            self.expected_rows = rows * size / chunk.bytes_read if chunk.bytes_read else 0
            has_text = self._raw_text and chunk.unparsed is not None and len(chunk.unparsed)
            yield _with_raw_text(chunk) if has_text else chunk.batch


def _with_raw_text(chunk: Chunk) -> pd.DataFrame:
    assert chunk.unparsed is not None
    frame = chunk.batch.to_pandas(integer_object_nulls=True)
    for column, cells in chunk.unparsed.to_pandas().groupby("column"):
        at = chunk.batch.schema.names.index(column)
        values = frame.iloc[:, at].to_numpy(dtype=object, copy=True)
        values[cells["row"].to_numpy()] = cells["text"].to_numpy(dtype=object)
        frame.isetitem(at, pd.Series(values, dtype=object))
    return frame


class Blocks:
    def __init__(self) -> None:
        self._waiting: list[pa.Table] = []
        self._rows = self._bytes = 0

    def add(self, data: pd.DataFrame | pa.Table | pa.RecordBatch) -> Iterator[tuple[Table, Schema]]:
        """A pandas frame has dtypes of its own, and so shares a block with no other."""
        if isinstance(data, pd.DataFrame):
            yield from self.rest()
            size = _block_rows(data.shape[1])
            for start in range(0, max(len(data), 1), size):
                yield table_of_snapshot(data.iloc[start : start + size])
            return
        data = pa.Table.from_batches([data]) if isinstance(data, pa.RecordBatch) else data
        if self._waiting and not data.schema.equals(self._waiting[0].schema):
            held = pa.concat_tables(self._waiting)
            try:
                data, self._waiting = _floats_like(data, held), [_floats_like(held, data)]
            except ValueError:
                yield from self.rest()
        self._waiting.append(data)
        self._rows, self._bytes = self._rows + len(data), self._bytes + bytes_of(data)
        size = _block_rows(data.num_columns)
        while self._rows >= size or (self._bytes > _MOST_BYTES and self._rows >= _FEWEST_ROWS):
            yield table_of_snapshot(self._take(size))

    def rest(self) -> Iterator[tuple[Table, Schema]]:
        if self._waiting:
            rows, self._waiting, self._rows, self._bytes = pa.concat_tables(self._waiting), [], 0, 0
            yield table_of_snapshot(rows)

    def _take(self, size: int) -> pa.Table:
        rows = pa.concat_tables(self._waiting)
        size = min(size, len(rows) // _FEWEST_ROWS * _FEWEST_ROWS) if len(rows) < size else size
        while size > _FEWEST_ROWS and self._bytes > _MOST_BYTES and bytes_of(rows[:size]) > _MOST_BYTES:
            size -= _FEWEST_ROWS
        left = rows.slice(size)
        self._waiting, self._rows, self._bytes = [left] if len(left) else [], len(left), bytes_of(left)
        return rows.slice(0, size)


def _floats_like(table: pa.Table, other: pa.Table) -> pa.Table:
    """With floats where the other has them. A ValueError says that more differs, or digits would go."""
    fields = []
    for ours, theirs in zip(table.schema, other.schema, strict=True):
        if ours != theirs and (
            ours.name != theirs.name or {ours.type, theirs.type} != {pa.int64(), pa.float64()}
        ):
            raise ValueError(ours.name)
        fields.append(ours if ours == theirs else pa.field(ours.name, pa.float64()))
    return table.cast(pa.schema(fields))


def _block_rows(columns: int) -> int:
    return min(max(_BLOCK_CELLS // max(columns, 1) // _FEWEST_ROWS, 1) * _FEWEST_ROWS, MOST_ROWS)


def skipped_in(rows: Sequence[Skipped], name: str) -> ReadErrors:
    found = ReadErrors()
    for skipped in (one for one in rows if one.is_news):
        found = found.merge(
            ReadErrors({}, {skipped.reason: Loss(skipped.rows, (f"{name}, {skipped.place}",))}), 0
        )
    return found


def losses_of(chunk: Chunk, name: str) -> ReadErrors:
    found, cells = skipped_in(chunk.skipped, name), chunk.unparsed
    for column in pc.unique(cells["column"]).to_pylist() if cells is not None else ():
        own = cells.filter(pc.equal(cells["column"], column)).sort_by("row")  # type: ignore[union-attr,index]
        first = own.slice(0, MOST_CELLS).to_pylist()
        found.unparsed[column] = Loss(len(own), tuple((c["row"], c["text"] or "", name) for c in first))
    return found
