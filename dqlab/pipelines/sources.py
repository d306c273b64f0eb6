"""What a pipeline reads, as parts that can be hashed and read more than once."""

import base64
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import xxhash

from dqlab import errors
from dqlab.pipelines import values
from dqlab.tables.files import OPTIONS, Chunk, Input, Part, open_input
from dqlab.tables.rewriting import _without_views

PART_ROWS, CHUNK_ROWS = 2**20, 2**16
_SCHEMA = "$arrow_schema"


def digest_of(*blocks: bytes) -> str:
    return _digest(blocks)


def _digest(blocks: Iterable[bytes]) -> str:
    state = xxhash.xxh3_128()
    for block in blocks:
        state.update(block)
    return f"xxh3_128:{state.hexdigest()}"


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return _digest(iter(lambda: file.read(1 << 20), b""))


@dataclass(frozen=True, eq=False)
class Rows:
    """A part that is in memory."""

    name: str
    table: pa.Table

    @property
    def size(self) -> int:
        return int(self.table.nbytes)

    def digest(self) -> str:
        return _digest(values.to_bytes(pa.table(chunk.batch)) for chunk in self.chunks())

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        table = self.table if columns is None else self.table.select(columns)
        for start in range(0, rows := max(table.num_rows, 1), CHUNK_ROWS):
            done = self.size * min(start + CHUNK_ROWS, rows) // rows
            yield Chunk(values.one_batch(table.slice(start, CHUNK_ROWS)), bytes_read=done)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickling a slice would send the whole frame to each worker."""
        return _unpickled, (self.name, values.to_bytes(self.table), self.digest())


@dataclass(frozen=True, eq=False)
class _Sent(Rows):
    """The bytes under missing values may differ after the trip, so it keeps its digest."""

    known: str = ""

    def digest(self) -> str:
        return self.known


def _unpickled(name: str, saved: bytes, digest: str) -> Rows:
    return _Sent(name, values.from_bytes(saved), digest)


@dataclass(frozen=True, eq=False)
class Spooled:
    """A piece of a stream or a query, kept in a file. `extras` has each chunk, with none of its rows."""

    name: str
    path: Path
    extras: list[Chunk] = field(default_factory=list)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def digest(self) -> str:
        return file_digest(self.path)

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        with pa.OSFile(str(self.path)) as file:
            for batch, extra in zip(pa.ipc.open_stream(file), self.extras, strict=True):
                unparsed = extra.unparsed
                if columns is not None and unparsed:
                    unparsed = unparsed.filter(pa.compute.field("column").isin(columns))
                batch = batch if columns is None else batch.select(columns)
                yield Chunk(batch, unparsed, extra.skipped, file.tell())


@dataclass(frozen=True, eq=False)
class _Stream:
    reader: pa.RecordBatchReader
    name: str = "the stream"
    size: int | None = None

    def digest(self) -> None:
        return None

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        try:
            for batch in self.reader:
                for start in range(0, batch.num_rows, CHUNK_ROWS):
                    yield Chunk(batch.slice(start, CHUNK_ROWS))
        except Exception as cause:
            raise errors.BadValue(f"The stream broke off: {errors.reason(cause)}") from cause


def spooled(found: Input, folder: Path) -> Input:
    """What can be read only once is put into files, in parts of about a million rows."""
    parts: list[Part] = []
    for part in found.parts:
        chunks = part.chunks()
        chunk = next(chunks, None) or Chunk(values.empty(found.schema))
        while chunk:
            own, rows = Spooled(f"{part.name}, part {len(parts) + 1}", folder / f"{len(parts)}.arrows"), 0
            with pa.ipc.new_stream(str(own.path), found.schema) as writer:
                while chunk and rows < PART_ROWS:
                    writer.write_batch(chunk.batch)
                    own.extras.append(replace(chunk, batch=None))
                    rows, chunk = rows + chunk.batch.num_rows, next(chunks, None)  # type: ignore[assignment]
            parts.append(own)
    return replace(found, parts=parts)


def working_schema(schema: pa.Schema) -> pa.Schema:
    """With no metadata, which would soon be wrong, and no views, which Arrow cannot pick rows from."""
    if len(set(schema.names)) < len(schema) or not len(schema):
        raise errors.BadValue(
            f"A pipeline needs columns with names that differ, and these are {schema.names}."
        )

    def plain(own: pa.Field) -> pa.DataType:
        if pa.types.is_dictionary(own.type) and pa.types.is_string_view(own.type.value_type):
            return pa.dictionary(pa.int32(), pa.large_string())
        return _without_views(own).type

    return pa.schema((own.name, plain(own)) for own in schema)


def as_table(data: Any) -> pa.Table:
    """A DatetimeIndex carries meaning, and becomes a column. Any other index does not."""
    if not isinstance(data, pd.DataFrame) and not hasattr(data, "__arrow_c_stream__"):
        raise errors.BadType(f"Expected a path, a frame or an Arrow stream, not {type(data).__name__}.")
    try:
        if isinstance(data, pd.DataFrame):
            frame = data.reset_index() if isinstance(data.index, pd.DatetimeIndex) else data
            data = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
        table = pa.table(data)
    except values.ARROW_FAULTS as cause:
        said = "; ".join(map(str, cause.args))
        raise errors.BadType(f"Arrow needs one type to a column, and names that differ: {said}.") from cause
    return table.cast(working_schema(table.schema))


def is_named(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | list | tuple)


def is_read_once(source: Any, options: dict[str, Any]) -> bool:
    is_frame = isinstance(source, pa.Table | pa.RecordBatch) or hasattr(source, "shape")
    return options.get("connection") is not None if is_named(source) else not is_frame


def check_options(options: dict[str, Any]) -> None:
    for name in options.keys() - {*OPTIONS}:
        raise errors.unknown("reading option", name, OPTIONS)


def opened(source: Any, options: dict[str, Any]) -> Input:
    if is_named(source):
        return open_input(source, **{name: _option(value) for name, value in options.items()})
    if options:
        raise errors.BadValue(f"{next(iter(options))} is an option for files, and this source is none.")
    if is_read_once(source, options) and hasattr(source, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(source)
        return Input(reader.schema, [_Stream(reader)])
    table = as_table(source)
    starts = enumerate(range(0, max(table.num_rows, 1), PART_ROWS), 1)
    return Input(table.schema, [Rows(f"the frame, part {n}", table.slice(at, PART_ROWS)) for n, at in starts])


def absolute(source: Any, base: Path = Path()) -> Any:
    """So that a worker, or a later run, finds it from any folder."""
    if isinstance(source, list | tuple):
        return [absolute(one, base) for one in source]
    if not isinstance(source, str | os.PathLike) or "://" in os.fspath(source):
        return source
    return os.path.abspath(base / os.path.expanduser(source))


def without_secrets(source: Any) -> Any:
    if isinstance(source, list):
        return list(map(without_secrets, source))
    return re.sub(r"(?<=://)[^/]*@|\?[^/]*=.*", "", source) if "://" in source else source


def plain_options(options: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Those that JSON can hold, and the names of the others, such as a connection."""
    held, others = {}, []
    for name, value in options.items():
        if isinstance(value, pa.Schema):
            value = {_SCHEMA: base64.b64encode(value.serialize()).decode()}
        try:
            held[name] = json.loads(json.dumps(value, default=_spelled))
        except (TypeError, ValueError):
            others.append(name)
    return held, others


def _spelled(value: Any) -> str:
    if not isinstance(value, pa.DataType | os.PathLike):
        raise TypeError
    return str(value)


def _option(value: Any) -> Any:
    if isinstance(value, dict) and _SCHEMA in value:
        return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(value[_SCHEMA])))
    return value
