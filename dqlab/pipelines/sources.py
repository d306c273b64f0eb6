"""What a pipeline reads, as parts that can be hashed and read again, and how a manifest names it."""

import base64
import contextlib
import json
import os
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display, errors
from dqlab.common.secrets import redact, split_url
from dqlab.common.types import FilePath, TableLike
from dqlab.engines.sources import is_dask_frame
from dqlab.io import Chunk, Input, InputPart, open_input
from dqlab.io import options as reading
from dqlab.pipelines import values
from dqlab.pipelines.manifest import digest_of, file_digest
from dqlab.table.arrow_types import without_views

PART_ROWS, CHUNK_ROWS = 2**20, 2**16
_SCHEMA = "$arrow_schema"
Source: TypeAlias = TableLike | FilePath | Sequence[FilePath]


def working_schema(schema: pa.Schema) -> pa.Schema:
    """With no metadata, which would soon be wrong, and no views, which Arrow cannot pick rows from."""
    if not len(schema):
        raise errors.BadValue("A pipeline needs columns, and there are none.")
    if repeated := [display.quoted(name) for name, times in Counter(schema.names).items() if times > 1]:
        raise errors.BadValue(
            f"A pipeline needs columns with names that differ, and these repeat: {display.listing(repeated)}."
        )

    def plain(own: pa.Field) -> pa.DataType:
        if pa.types.is_dictionary(own.type) and pa.types.is_string_view(own.type.value_type):
            return pa.dictionary(pa.int32(), pa.large_string())
        return without_views(own).type

    return pa.schema((own.name, plain(own)) for own in schema)


def as_table(data: object) -> pa.Table:
    """A time index and the named levels of an index carry meaning, and become columns."""
    if is_dask_frame(data):
        raise errors.BadType(
            "A pipeline takes no Dask dataframe. Give the path of its files, and client= to use a cluster."
        )
    if not isinstance(data, pd.DataFrame) and not hasattr(data, "__arrow_c_stream__"):
        raise errors.BadType(f"Expected a path, a frame or an Arrow stream, not {type(data).__name__}.")
    try:
        if isinstance(data, pd.DataFrame):
            levels = [name for name in data.index.names if name is not None and name not in data.columns]
            is_bare_time = isinstance(data.index, pd.DatetimeIndex) and data.index.name is None
            frame = data.reset_index(levels or None) if levels or is_bare_time else data
            data = pa.Table.from_pandas(_unmixed(frame.rename(columns=str)), preserve_index=False)
        table = pa.table(data)
    except values.ARROW_FAULTS as cause:
        said = "; ".join(map(str, cause.args))
        raise errors.BadType(f"Arrow needs one type to a column, and names that differ: {said}.") from cause
    return table.cast(working_schema(table.schema))


def _unmixed(frame: pd.DataFrame) -> pd.DataFrame:
    """Arrow has one type to a column, so words among numbers or times make it text, as in a file."""
    for at in np.flatnonzero(frame.dtypes == np.dtype(object)):
        cells = frame.iloc[:, at]
        if pd.api.types.infer_dtype(cells, skipna=True).startswith("mixed"):
            known = cells.dropna()
            if any(isinstance(cell, str) for cell in known) and all(map(pd.api.types.is_scalar, known)):
                frame.isetitem(at, cells.map(str, na_action="ignore"))
    return frame


def is_named(source: object) -> bool:
    return isinstance(source, str | os.PathLike | list | tuple)


def is_read_once(source: object, options: Mapping[str, object]) -> bool:
    is_frame = isinstance(source, pa.Table | pa.RecordBatch) or hasattr(source, "shape")
    return options.get("connection") is not None if is_named(source) else not is_frame


def check_options(options: Mapping[str, object]) -> None:
    reading.checked({**options} | {"schema": types_of(options.get("schema") or {})})


def opened(source: object, options: Mapping[str, object], as_text: Container[str] = ()) -> Input:
    if is_named(source):
        return open_input(
            source, as_text=as_text, **{**options} | {"schema": types_of(options.get("schema") or {}) or None}
        )
    if options:
        raise errors.BadValue(f"{next(iter(options))} is an option for files, and this source is none.")
    if is_read_once(source, options) and hasattr(source, "__arrow_c_stream__"):
        reader = pa.RecordBatchReader.from_stream(source)
        return Input(reader.schema, [StreamPart(reader)])
    table = as_table(source)
    starts = enumerate(range(0, max(table.num_rows, 1), PART_ROWS), 1)
    return Input(
        table.schema,
        [TablePart(f"the frame, part {n}", table.slice(at, PART_ROWS)) for n, at in starts],
    )


def absolute(source: object, base: Path = Path()) -> Any:
    """So that a worker, or a later run, finds it from any folder."""
    if isinstance(source, list | tuple):
        return [absolute(one, base) for one in source]
    if not isinstance(source, str | os.PathLike) or "://" in os.fspath(source):
        return source
    return os.path.abspath(base / os.path.expanduser(source))


def without_secrets(source: object) -> str | list[str]:
    if isinstance(source, list):
        return [str(without_secrets(one)) for one in source]
    return redact(split_url(str(source))[0])


def plain_options(options: Mapping[str, object]) -> tuple[dict[str, object], list[str]]:
    """Those that JSON can hold, and the names of the others, such as a connection."""
    held, others = {}, []
    for name, value in options.items():
        if name == "schema" and value is not None:
            value = plain_types(types_of(value))
        try:
            held[name] = json.loads(json.dumps(value))
        except (TypeError, ValueError):
            others.append(name)
    return held, others


def types_of(given: object) -> dict[str, pa.DataType]:
    """From what the reading option `schema` takes, or what `plain_types` gave."""
    if isinstance(given, dict) and _SCHEMA in given:
        given = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(given[_SCHEMA])))
    return reading.checked({"schema": given}).schema


def plain_types(types: dict[str, pa.DataType]) -> dict[str, str]:
    """By name, or in Arrow's own form if some type has no name that reads back."""
    names = {pa.float32(): "float32", pa.dictionary(pa.int32(), pa.string()): "category"}
    spelled = {name: names.get(dtype, str(dtype)) for name, dtype in types.items()}
    with contextlib.suppress(errors.Error):
        if types_of(spelled) == types:
            return spelled
    return {_SCHEMA: base64.b64encode(pa.schema(types).serialize()).decode()}


@dataclass(frozen=True, eq=False)
class TablePart:
    """A part that is in memory."""

    name: str
    table: pa.Table
    # The bytes under missing values may differ after the trip to a worker, so it brings its digest along.
    known_digest: str = ""

    @property
    def size(self) -> int:
        return int(self.table.nbytes)

    def digest(self) -> str:
        return self.known_digest or digest_of(
            values.to_bytes(pa.table(chunk.batch)) for chunk in self.chunks()
        )

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Chunk]:
        table = self.table if columns is None else self.table.select(columns)
        for start in range(0, rows := max(table.num_rows, 1), CHUNK_ROWS):
            done = self.size * min(start + CHUNK_ROWS, rows) // rows
            yield Chunk(values.one_batch(table.slice(start, CHUNK_ROWS)), bytes_read=done)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickling a slice would send the whole frame to each worker."""
        return _unpickled, (self.name, values.to_bytes(self.table), self.digest())


def _unpickled(name: str, saved: bytes, digest: str) -> TablePart:
    return TablePart(name, values.from_bytes(saved), digest)


@dataclass(frozen=True, eq=False)
class SpooledPart:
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
                    unparsed = unparsed.filter(pc.field("column").isin(columns))
                batch = batch if columns is None else batch.select(columns)
                yield Chunk(batch, unparsed, extra.skipped, file.tell())


@dataclass(frozen=True, eq=False)
class StreamPart:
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
    parts: list[InputPart] = []
    for part in found.parts:
        chunks = part.chunks()
        chunk = next(chunks, None) or Chunk(values.empty(found.schema))
        while chunk:
            own, rows = SpooledPart(f"{part.name}, part {len(parts) + 1}", folder / f"{len(parts)}.arrows"), 0
            with pa.ipc.new_stream(str(own.path), found.schema) as writer:
                while chunk and rows < PART_ROWS:
                    writer.write_batch(chunk.batch)
                    own.extras.append(replace(chunk, batch=None))
                    rows, chunk = rows + chunk.batch.num_rows, next(chunks, None)  # type: ignore[assignment]
            parts.append(own)
    return replace(found, parts=parts)
