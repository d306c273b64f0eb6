"""Parquet and Arrow IPC, which say what their columns are."""

import contextlib
import functools
import itertools
import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import display, errors
from dqlab.io import limits
from dqlab.io.databases import driver_types
from dqlab.io.sources.stored import Stored, brief
from dqlab.io.types import widening
from dqlab.io.types.inference import Key
from dqlab.io.types.plan import Raw, ReadRequest
from dqlab.table.arrow_types import without_views
from dqlab.table.labels import keys_of
from dqlab.table.sizes import bytes_of

if TYPE_CHECKING:
    from pyarrow.parquet import FileMetaData, RowGroupMetaData

UNNAMED_LEVEL, UNNAMED_INDEX = "__index_level_", "__index_level_0__"
_ROWS, _CELLS, _BYTES = 1 << 16, 1 << 22, 32 << 20
_PROBED = 32


def read_parquet(file: Stored, request: ReadRequest) -> Iterator[Raw]:
    import pyarrow.parquet as pq

    _register_pandas_types()
    with file.seekable() as handle, _damage("Parquet") as progress:
        # In nanoseconds, Spark's timestamps would wrap round after the year 2262.
        parquet = pq.ParquetFile(
            handle, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )
        schema, facts = parquet.schema_arrow, parquet.metadata
        intervals = {one.path for one in parquet.schema if one.converted_type == "INTERVAL"}
        columns = _Columns(schema, request, facts.num_rows, intervals)
        yield replace(columns.first(), empty=_empty_columns(facts))
        # With a dot, a name also stands for the members of another column.
        names = [schema.names[at] for at in columns.positions]
        is_plain = len(set(schema.names)) == len(schema) and not any("." in name for name in names)
        stored = sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups))
        rows = min(_ROWS, _CELLS // max(len(schema), 1), _BYTES * facts.num_rows // max(stored, 1))
        if min(rows, facts.num_rows) * stored > _BYTES:
            # A long value that repeats is stored once, so the footer does not tell how long rows are.
            # One that does not repeat makes only one of two probes large.
            probes = itertools.islice(parquet.iter_batches(_PROBED, columns=names if is_plain else None), 2)
            fitting = (_BYTES * len(probe) // max(bytes_of(probe), 1) for probe in probes)
            rows = min(rows, max(fitting, default=rows))
        int96 = [one.path for one in parquet.schema if one.physical_type == "INT96" and one.path in names]
        dictionaries: dict[int, pa.Array] = {}
        # Read by row groups, or pyarrow keeps what it has read of the earlier ones.
        for group in range(facts.num_row_groups):
            batches = parquet.iter_batches(max(rows, 1), [group], names if is_plain else None)
            if int96 and is_plain:
                nanos = pq.ParquetFile(handle, metadata=facts, pre_buffer=False).read_row_group(group, int96)
                batches = _with_nanoseconds(batches, nanos)
            for batch in batches:
                batch = columns.named(batch if is_plain else batch.select(columns.positions), progress[0])
                batch = _sharing(batch, dictionaries)
                progress[0] += batch.num_rows
                yield columns.raw(batch, (file.size or 0) * progress[0] // max(facts.num_rows, 1))


def _sharing(batch: pa.RecordBatch, dictionaries: dict[int, pa.Array]) -> pa.RecordBatch:
    """pyarrow gives each batch a copy of all the categories. `dictionaries` has the latest, by column."""
    columns = batch.columns
    for at, column in enumerate(columns):
        if isinstance(column, pa.DictionaryArray):
            if at not in dictionaries or not dictionaries[at].equals(column.dictionary):
                dictionaries[at] = column.dictionary
            columns[at] = pa.DictionaryArray.from_arrays(
                column.indices, dictionaries[at], ordered=column.type.ordered, safe=False
            )
    return pa.record_batch(columns, schema=batch.schema) if dictionaries else batch


@functools.cache
def _register_pandas_types() -> None:
    """Until pandas has handed it a period, Arrow reads periods as integers and intervals as structs."""
    pa.array(pd.array([], "period[D]"))


def _empty_columns(facts: "FileMetaData") -> frozenset[Key]:
    """By the statistics in the file's footer."""
    groups = [facts.row_group(at) for at in range(facts.num_row_groups)]

    def is_empty(group: "RowGroupMetaData", at: int) -> bool:
        counted = group.column(at).statistics
        return not group.num_rows or (counted is not None and counted.null_count == group.num_rows)

    places = (at for at in range(facts.num_columns) if all(is_empty(group, at) for group in groups))
    return frozenset((facts.schema.column(at).path, 0) for at in places)


def _with_nanoseconds(batches: Iterable[pa.RecordBatch], nanos: pa.Table) -> Iterator[pa.RecordBatch]:
    """Hive and pandas may have written nanoseconds. They are used if there are any, and none wrapped."""
    for batch in batches:
        own, nanos = nanos[: len(batch)], nanos[len(batch) :]
        for name, column in zip(own.column_names, own.columns, strict=True):
            fine = column.combine_chunks()
            if ((), "fine") in widening.traits(fine) and ((), "far") not in widening.traits(batch[name]):
                batch = batch.set_column(batch.schema.get_field_index(name), name, fine)
        yield batch


def read_ipc_file(file: Stored, request: ReadRequest) -> Iterator[Raw]:
    with file.seekable() as handle, _damage("Arrow") as progress:
        reader = pa.ipc.open_file(handle)
        yield (columns := _Columns(reader.schema, request)).first()
        for at in range(count := reader.num_record_batches):
            yield from _slices(reader.get_batch(at), columns, (file.size or 0) * (at + 1) // count, progress)


def read_ipc_stream(file: Stored, request: ReadRequest) -> Iterator[Raw]:
    with file.seekable() as handle, _damage("Arrow") as progress:
        reader = pa.ipc.open_stream(handle)
        yield (columns := _Columns(reader.schema, request)).first()
        for batch in reader:
            yield from _slices(batch, columns, min(handle.tell(), file.size or 0), progress)


def _slices(batch: pa.RecordBatch, columns: "_Columns", done: int, progress: list[int]) -> Iterator[Raw]:
    batch = columns.named(batch.select(columns.positions), progress[0])
    batch.validate(full=True)  # A damaged offset would otherwise be followed.
    progress[0] += batch.num_rows
    for start in range(0, batch.num_rows, _ROWS):
        yield columns.raw(batch.slice(start, _ROWS), done)


class _Columns:
    """Only columns are profiled, so a pandas index that holds data becomes the first of them."""

    def __init__(
        self,
        schema: pa.Schema,
        request: ReadRequest,
        rows: int | None = None,
        intervals: Collection[str] = (),
    ) -> None:
        limits.check_columns(len(schema))
        for field in schema:
            if _depth(field.type) > limits.NESTING:
                raise limits.too_deep(f"column {display.quoted(field.name)}")
        self._schema, self._is_exact = schema, request.to_rewrite
        names, stored = dict(enumerate(schema.names)), _index_of(schema)
        index = [] if request.as_stored else stored
        levels = [
            at for level in index if isinstance(level, str) and (at := schema.get_field_index(level)) >= 0
        ]
        names = {at: names[at] for at in levels} | names
        if len(levels) > 1:
            names |= {at: f"level_{n}" for n, at in enumerate(levels) if names[at] == f"__index_level_{n}__"}
        elif (at := schema.get_field_index(UNNAMED_INDEX)) >= 0 and len(stored) < 2:
            if not pa.types.is_integer(schema.types[at]):
                names[at] = "index"
            elif not request.with_labels:
                del names[at]
        # An index of evenly spaced numbers is stored as its ends only.
        for level in stored if request.to_rewrite else index:
            if isinstance(level, dict) and level.get("name") not in schema.names:
                self._range = range(level["start"], level["stop"], level["step"])
                is_counter = (self._range.start, self._range.step) == (0, 1)
                is_wanted = level.get("name") is not None or (request.with_labels and not is_counter)
                if is_wanted and rows in (None, len(self._range)):
                    names = {-1: UNNAMED_INDEX if level.get("name") is None else str(level["name"])} | names
        self._all = list(names.values())
        keys = zip(names, keys_of(self._all), strict=True)
        self._names = {at: key[0] for at, key in keys if request.keys is None or key in request.keys}
        self.positions = [at for at in self._names if at >= 0]
        self._intervals = [n for n, at in enumerate(self.positions) if schema.field(at).name in intervals]

    def first(self) -> Raw:
        """No rows, so that a look at the head reads none."""
        empty = [pa.nulls(0, self._schema.field(at).type) for at in self.positions]
        batch = self.named(pa.record_batch(empty, [""] * len(empty)), 0)
        return self.raw(batch.replace_schema_metadata(self._schema.metadata), 0)

    def named(self, batch: pa.RecordBatch, start: int) -> pa.RecordBatch:
        columns = [
            c if (kind := without_views(pa.field("", c.type)).type) == c.type else c.cast(kind)
            for c in batch.columns
        ]
        columns = columns if self._is_exact else list(map(driver_types.finite, columns))
        for at in self._intervals:
            columns[at] = driver_types.from_parquet_intervals(columns[at])
        if -1 in self._names:
            rows = np.arange(start, start + batch.num_rows)
            columns = [pa.array(self._range.start + self._range.step * rows), *columns]
        return pa.record_batch(columns, list(self._names.values())) if columns else batch

    def raw(self, batch: pa.RecordBatch, done: int) -> Raw:
        return Raw(batch, bytes_read=done, names=self._all)


class _StoredRange(TypedDict):
    """A RangeIndex in pandas' metadata."""

    name: str | None
    start: int
    stop: int
    step: int


def _index_of(schema: pa.Schema) -> list[str | _StoredRange]:
    try:
        return list(json.loads((schema.metadata or {})[b"pandas"])["index_columns"])
    except (LookupError, ValueError, TypeError):
        return []


def _depth(kind: pa.DataType) -> int:
    level, depth = [kind], 0
    while level := [inner.field(at).type for inner in level for at in range(inner.num_fields)]:
        depth += 1
    return depth


@contextlib.contextmanager
def _damage(kind: str) -> Iterator[list[int]]:
    """Gives a counter of the rows that were read, for the message."""
    progress = [0]
    try:
        yield progress
    except (OSError, pa.ArrowException) as cause:
        if "deeply nested" in str(cause).lower() or "recursion" in str(cause).lower():
            raise limits.too_deep("a column") from cause
        place = f" after row {progress[0]:,}" if progress[0] else ""
        raise errors.BadValue(
            f"the {kind} file is damaged or cut short{place} ({brief(cause)}). Copy or export it again."
        ) from cause
