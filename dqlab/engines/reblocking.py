"""Batches of any size in, blocks of one size out."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.engines import read_errors
from dqlab.engines.read_errors import Loss, ReadErrors
from dqlab.io import Chunk
from dqlab.table.frames import table_of_snapshot
from dqlab.table.schema import Schema
from dqlab.table.table import Table

MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 2**17, 2**12, 5 * 2**20
# Long text makes a block shorter. It is cut at a multiple of _FEWEST_ROWS, wherever the batches were.
_MOST_BYTES = 64 * 2**20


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
        self._rows, self._bytes = self._rows + len(data), self._bytes + data.nbytes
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
        while size > _FEWEST_ROWS and rows.slice(0, size).nbytes > _MOST_BYTES:
            size -= _FEWEST_ROWS
        left = rows.slice(size)
        self._waiting, self._rows, self._bytes = [left] if len(left) else [], len(left), left.nbytes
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
    return min(max(_MOST_CELLS // max(columns, 1) // _FEWEST_ROWS, 1) * _FEWEST_ROWS, MOST_ROWS)


def losses_of(chunk: Chunk, name: str) -> ReadErrors:
    found, cells = ReadErrors(), chunk.unparsed
    for skipped in (one for one in chunk.skipped if one.is_news):
        found = found.merge(
            ReadErrors({}, {skipped.reason: Loss(skipped.rows, (f"{name}, {skipped.place}",))}), 0
        )
    for column in pc.unique(cells["column"]).to_pylist() if cells is not None else ():
        own = cells.filter(pc.equal(cells["column"], column)).sort_by("row")  # type: ignore[union-attr,index]
        first = own.slice(0, read_errors.MOST_CELLS).to_pylist()
        found.unparsed[column] = Loss(len(own), tuple((c["row"], c["text"] or "", name) for c in first))
    return found
