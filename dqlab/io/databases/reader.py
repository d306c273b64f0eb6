"""The result of a query, through the user's connection."""

import contextlib
import tempfile
import threading
import weakref
from collections.abc import Generator, Iterator

import pyarrow as pa

from dqlab.common import errors
from dqlab.io.databases import drivers
from dqlab.io.plan import Raw, ReadRequest
from dqlab.io.stored import brief

_MOST_IN_MEMORY = 32 << 20


class Query:
    """It runs at each `read`, until its rows are kept by `fetch`."""

    name, size, secrets, partition = "query", None, (), ()

    def __init__(self, text: object, connection: object) -> None:
        if not isinstance(text, str):
            raise errors.BadType(f"With a connection, the source is SQL text, not a {type(text).__name__}.")
        drivers.check_connection(connection)
        self._text, self._connection = text, connection
        self._kept: _Spool | None = None

    def digest(self) -> None:
        return None

    def unpacked_size(self, enough: int) -> int:
        """Nothing is stored."""
        return 0

    def fetch(self) -> bool:
        """Keeps the rows, and says whether all batches have the same types.

        A second run may be slow, or give other rows in another order, and a cursor that waits holds locks.
        """
        kept, schemas = _Spool(), set()
        with contextlib.closing(self._run()) as batches:
            for batch in batches:
                kept.append(batch)
                schemas.add(tuple(batch.schema.types))
        self._kept = kept
        return len(schemas) == 1

    def read(self, _request: ReadRequest) -> Iterator[Raw]:
        with contextlib.closing(self._run() if self._kept is None else iter(self._kept)) as batches:  # type: ignore[type-var]
            batch = next(batches)
            for following in batches:
                yield Raw(batch)
                batch = following
        yield Raw(batch, is_last=True)

    def _run(self) -> Generator[pa.RecordBatch, None, None]:
        rows = 0
        try:
            with contextlib.closing(drivers.batches(self._connection, self._text)) as batches:
                for batch in batches:
                    yield batch
                    rows += batch.num_rows
        except errors.Error:
            raise
        except Exception as cause:  # Each driver has exceptions of its own.
            place = f" after row {rows:,}" if rows else ""
            raise errors.BadValue(f"it failed{place} ({type(cause).__name__}: {brief(cause)}).") from cause


class _Spool:
    """Batches, each with a schema of its own. Those past the first few go to a private temporary file."""

    def __init__(self) -> None:
        self._first: list[pa.RecordBatch] = []
        self._size = 0
        # It reaches the disk at its first write.
        self._file = tempfile.SpooledTemporaryFile(1)  # noqa: SIM115 (closed by the finalizer)
        weakref.finalize(self, self._file.close)
        self._places: list[tuple[int, int]] = []
        self._lock = threading.Lock()

    def append(self, batch: pa.RecordBatch) -> None:
        self._size += batch.nbytes
        if self._size <= _MOST_IN_MEMORY:
            self._first.append(batch)
            return
        sink, options = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(sink, batch.schema, options=options) as writer:
            writer.write_batch(batch)
        try:
            self._places.append((self._file.tell(), self._file.write(sink.getvalue())))
        except OSError as cause:
            raise errors.FileProblem(
                f"Cannot keep the rows of the query in {tempfile.gettempdir()}: {cause.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from cause

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        yield from self._first
        for start, size in self._places:
            with self._lock:
                self._file.seek(start)
                content = self._file.read(size)
            yield pa.ipc.open_stream(content).read_next_batch()
