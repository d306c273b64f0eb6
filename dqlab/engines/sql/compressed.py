"""A large table's value counts by window, compressed until they are read.

They are most of its state, and whatever reads them takes one column at a time.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa

from dqlab.engines.sql import tuning
from dqlab.summaries.by_cell import CellSummary
from dqlab.summaries.column import ColumnSummary
from dqlab.summaries.counts import Counts
from dqlab.summaries.typed import TypedSummary

_ARRAYS = ("values", "counts", "opens", "closes")


@dataclass(frozen=True, eq=False)
class _Compressed:
    bounds: np.ndarray
    entries: bytes

    @classmethod
    def of(cls, counts: Counts) -> "_Compressed":
        held = {name: getattr(counts, name) for name in (*_ARRAYS, "labels")}
        entries = pa.table({name: values for name, values in held.items() if values is not None})
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with pa.ipc.new_stream(sink, entries.schema, options=options) as writer:
            writer.write_table(entries)
        return cls(counts.bounds, sink.getvalue().to_pybytes())


@lru_cache(maxsize=1)
def _expanded(held: _Compressed) -> Counts:
    pa.system_memory_pool().release_unused()  # What the work on the column before has freed.
    reading = {"options": pa.ipc.IpcReadOptions(use_threads=False), "memory_pool": pa.system_memory_pool()}
    batch = pa.ipc.open_stream(held.entries, **reading).read_next_batch()
    found = dict(zip(batch.schema.names, batch.columns, strict=True))
    arrays = {name: np.array(found[name]) for name in _ARRAYS if name in found}
    return Counts(held.bounds, labels=found.get("labels"), **arrays)


class CompressedLane(TypedSummary):
    @property
    def counts(self) -> Counts:
        return _expanded(vars(self)["counts"])

    @counts.setter
    def counts(self, counts: Counts) -> None:
        vars(self)["counts"] = _Compressed.of(counts)


class CompressedCells(CellSummary):
    def regrouped(self, targets: np.ndarray, cells: int, *, values: bool = True) -> ColumnSummary:
        """The caller may keep the result, for each column."""
        return _with_compressed_lanes(super().regrouped(targets, cells, values=values))


def compressed(summary: object) -> object:
    if isinstance(summary, CellSummary) and isinstance(summary.content, ColumnSummary):
        return CompressedCells(summary.cells, _with_compressed_lanes(summary.content))
    return summary


def _with_compressed_lanes(summary: ColumnSummary) -> ColumnSummary:
    large = {
        family: CompressedLane(family, lane.counts, lane.digest, lane.sample)
        for family, lane in summary.lanes.items()
        if type(lane) is TypedSummary and _is_large(lane.counts)
    }
    return replace(summary, lanes=summary.lanes | large)


def _is_large(counts: Counts | None) -> bool:
    """Whole numbers beyond 64 bits are Python's objects, which Arrow does not hold."""
    return (
        counts is not None and len(counts.values) > tuning.MOST_PLAIN_COUNTS and counts.values.dtype != object
    )
