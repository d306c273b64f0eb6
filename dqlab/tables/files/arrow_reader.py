"""Parquet and Arrow IPC, which say what their columns are."""

import contextlib
from collections.abc import Iterator

import pyarrow as pa

from dqlab import display, errors
from dqlab.tables.files import limits
from dqlab.tables.files.plan import Raw, Request, keys_of
from dqlab.tables.files.stored import Stored, brief

UNNAMED_INDEX = "__index_level_0__"
_ROWS, _CELLS, _BYTES = 1 << 16, 1 << 22, 32 << 20


def read_parquet(file: Stored, request: Request) -> Iterator[Raw]:
    import pyarrow.parquet as pq

    with file.seekable() as handle, _damage("Parquet") as progress:
        parquet = pq.ParquetFile(handle, buffer_size=1 << 20, pre_buffer=False)
        schema, facts = parquet.schema_arrow, parquet.metadata
        columns = _columns(schema, request)
        yield _first(schema, request)
        # With a dot, a name also stands for the members of another column.
        names = [schema.names[at] for at in columns]
        is_plain = len(set(schema.names)) == len(schema) and not any("." in name for name in names)
        stored = sum(facts.row_group(at).total_byte_size for at in range(facts.num_row_groups))
        rows = min(_ROWS, _CELLS // max(len(schema), 1), _BYTES * facts.num_rows // max(stored, 1))
        # Read by row groups, or pyarrow keeps what it has read of the earlier ones.
        for group in range(facts.num_row_groups):
            for batch in parquet.iter_batches(max(rows, 1), [group], names if is_plain else None):
                progress[0] += batch.num_rows
                batch = batch if is_plain else batch.select(list(columns))
                done = (file.size or 0) * progress[0] // max(facts.num_rows, 1)
                yield Raw(_renamed(batch, columns), bytes_read=done)


def read_ipc_file(file: Stored, request: Request) -> Iterator[Raw]:
    with file.seekable() as handle, _damage("Arrow") as progress:
        reader = pa.ipc.open_file(handle)
        yield _first(reader.schema, request)
        columns = _columns(reader.schema, request)
        for at in range(count := reader.num_record_batches):
            yield from _slices(reader.get_batch(at), columns, (file.size or 0) * (at + 1) // count, progress)


def read_ipc_stream(file: Stored, request: Request) -> Iterator[Raw]:
    with file.seekable() as handle, _damage("Arrow") as progress:
        reader = pa.ipc.open_stream(handle)
        yield _first(reader.schema, request)
        columns = _columns(reader.schema, request)
        for batch in reader:
            yield from _slices(batch, columns, min(handle.tell(), file.size or 0), progress)


def _slices(batch: pa.RecordBatch, columns: dict[int, str], done: int, progress: list[int]) -> Iterator[Raw]:
    batch = _renamed(batch.select(list(columns)), columns)
    batch.validate(full=True)  # A damaged offset would otherwise be followed.
    progress[0] += batch.num_rows
    for start in range(0, batch.num_rows, _ROWS):
        yield Raw(batch.slice(start, _ROWS), bytes_read=done)


def _first(schema: pa.Schema, request: Request) -> Raw:
    """No rows, so that a look at the head reads none."""
    limits.check_columns(len(schema))
    for field in schema:
        if _depth(field.type) > limits.NESTING:
            raise limits.too_deep(f"column {display.quoted(field.name)}")
    columns = _columns(schema, request)
    batch = pa.record_batch([pa.nulls(0, schema.types[at]) for at in columns], list(columns.values()))
    names = list(_columns(schema, request._replace(keys=None)).values())
    return Raw(batch.replace_schema_metadata(schema.metadata), names=names)


def _depth(kind: pa.DataType) -> int:
    level, depth = [kind], 0
    while level := [inner.field(at).type for inner in level for at in range(inner.num_fields)]:
        depth += 1
    return depth


def _columns(schema: pa.Schema, request: Request) -> dict[int, str]:
    """By position. Only columns are profiled, so a pandas index that holds data becomes one."""
    names = dict(enumerate(schema.names))
    if (at := schema.get_field_index(UNNAMED_INDEX)) >= 0 and "__index_level_1__" not in schema.names:
        names[at] = "index"
        if pa.types.is_integer(schema.types[at]):
            del names[at]
    keys = keys_of(list(names.values()))
    return {
        at: key[0] for at, key in zip(names, keys, strict=True) if request.keys is None or key in request.keys
    }


def _renamed(batch: pa.RecordBatch, columns: dict[int, str]) -> pa.RecordBatch:
    return pa.record_batch(batch.columns, list(columns.values())) if columns else batch


@contextlib.contextmanager
def _damage(kind: str) -> Iterator[list[int]]:
    progress = [0]
    try:
        yield progress
    except (OSError, pa.ArrowException) as cause:
        if "nested" in str(cause).lower() or "recursion" in str(cause).lower():
            raise limits.too_deep("a column") from cause
        place = f" after row {progress[0]:,}" if progress[0] else ""
        raise errors.BadValue(
            f"the {kind} file is damaged or cut short{place} ({brief(cause)}). Copy or export it again."
        ) from cause
