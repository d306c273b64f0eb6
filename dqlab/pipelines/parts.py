"""Frames and streams as parts that can be hashed and read more than once, as files can."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from dqlab.common import errors
from dqlab.io import Chunk, Input, InputPart
from dqlab.pipelines import values

PART_ROWS, CHUNK_ROWS = 2**20, 2**16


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

    def __reduce__(self) -> tuple[object, ...]:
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
            own, rows = Spooled(f"{part.name}, part {len(parts) + 1}", folder / f"{len(parts)}.arrows"), 0
            with pa.ipc.new_stream(str(own.path), found.schema) as writer:
                while chunk and rows < PART_ROWS:
                    writer.write_batch(chunk.batch)
                    own.extras.append(replace(chunk, batch=None))
                    rows, chunk = rows + chunk.batch.num_rows, next(chunks, None)  # type: ignore[assignment]
            parts.append(own)
    return replace(found, parts=parts)
