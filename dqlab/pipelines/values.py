"""Arrow arrays as the steps want them: unencoded and with NaN as missing, as keys, and cut into batches."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.table import arrow_types, parsing
from dqlab.table.parsing import numbers

ARROW_FAULTS = (pa.ArrowException, TypeError, ValueError, OverflowError)
# Beside more kinds of words, such as V57 and E909, the numbers are codes too.
_MOST_STRAY_WORDS = 2


def column(batch: pa.RecordBatch | pa.Table, name: str) -> pa.Array:
    values = batch.column(name)
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_floating(values.type) and (is_nan := pc.is_nan(values)).true_count:
        return pc.if_else(is_nan, None, values)
    return values


def key(batch: pa.RecordBatch | pa.Table, name: str) -> pa.Array:
    """Arrow hashes the bits, and those of -0.0 are not those of 0.0."""
    values = column(batch, name)
    return pc.add(values, pa.scalar(0, values.type)) if pa.types.is_floating(values.type) else values


def empty(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema=schema)


def one_batch(table: pa.Table) -> pa.RecordBatch:
    return table.combine_chunks().to_batches()[0] if table.num_rows else empty(table.schema)


def with_columns(batch: pa.RecordBatch, new: dict[str, pa.Array]) -> pa.RecordBatch:
    """A column of a known name keeps its place."""
    return pa.record_batch(dict(zip(batch.schema.names, batch.columns, strict=True)) | new)


def need(schema: pa.Schema, names: Iterable[object], what: str = "column") -> None:
    known = set(schema.names)
    for name in names:
        if name not in known:
            raise errors.unknown(what, name, schema.names)


def matches(ours: Sequence[pa.Array], theirs: Sequence[pa.Array]) -> pa.Array:
    """For each of our rows, the first of theirs with the same values, or null. Missing matches missing."""
    a, b = ours[0], theirs[0]
    for more_ours, more_theirs in zip(ours[1:], theirs[1:], strict=True):
        a, b = (
            pc.add(
                pc.multiply(pc.index_in(left, b).cast(pa.int64()), len(b)), pc.index_in(right, more_theirs)
            )
            for left, right in ((a, more_ours), (b, more_theirs))
        )
    return pc.index_in(a, b)


def flags(mask: pa.Array) -> np.ndarray:
    return np.asarray(mask.to_numpy(zero_copy_only=False), dtype=bool)


def to_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def from_bytes(saved: bytes) -> pa.Table:
    return pa.ipc.open_stream(saved).read_all()


def spelling_of(text: pa.Array, counts: np.ndarray | None = None) -> parsing.Spelling | None:
    """How to read keys that are text only because of a stray word, where 1 and 1.0 are still one key."""
    if not arrow_types.is_text(text.type) or not numbers.is_formatted(text).any():
        return None
    reading = parsing.infer(text, counts, share=0.5)
    if not reading or reading.doubt or not arrow_types.is_number(reading.spelling.type):
        return None
    words = text.filter(parsing.parse(text, reading.spelling).strays).unique()
    return reading.spelling if 0 < len(words) <= _MOST_STRAY_WORDS else None


def spelled_like(text: pa.Array, known: pa.Array, spelling: parsing.Spelling) -> pa.Array:
    """Each number as the first of `known` that has its value. Other cells stay."""
    ours, theirs = (parsing.parse(own, spelling).values for own in (text, known))
    return pc.coalesce(known.take(pc.index_in(ours, theirs, skip_nulls=True)), text)


def spans(sizes: Sequence[int]) -> Iterator[tuple[int, int]]:
    ends = np.cumsum(sizes, dtype=np.int64).tolist()
    return ((end - size, end) for end, size in zip(ends, sizes, strict=True))


def between(ordered: np.ndarray, start: int, end: int) -> np.ndarray:
    """The positions that fall into one batch, counted from its start."""
    low, high = np.searchsorted(ordered, [start, end])
    return ordered[low:high] - start
