"""DuckDB keeps all that it reads, in this process, up to most of the RAM. A plain scan needs far less."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from dqlab.io.databases.postgres import quietly

if TYPE_CHECKING:
    import duckdb

# A base, and a few of DuckDB's blocks for each column and thread.
_BYTES, _BYTES_PER_SCAN = 24 * 2**20, 2**20


class MemoryLimit:
    """For a DuckDB that dqlab opened. It holds its file's read lock, so every transaction sees the same."""

    def __init__(self, connection: "duckdb.DuckDBPyConnection") -> None:
        self._connection = connection
        self._is_set = self._was_too_low = False

    @contextlib.contextmanager
    def for_scan(self, columns: int) -> Iterator[None]:
        if self._is_set or self._was_too_low:
            yield
            return
        try:
            self._is_set, size = True, _BYTES + _BYTES_PER_SCAN * columns * pa.cpu_count()
            try:
                self._connection.execute(f"SET memory_limit = '{size} bytes'")
            except Exception:  # It cannot let go of so much.
                self.lifted()
            yield
        finally:
            self._is_set = False
            quietly(self._connection.execute, "RESET memory_limit")

    def lifted(self) -> bool:
        """After a failure, as with very long texts: whether the limit may be why. It then stays off."""
        if not self._is_set:
            return False
        self._is_set, self._was_too_low = False, True
        self._connection.execute("ROLLBACK; RESET memory_limit; BEGIN TRANSACTION READ ONLY")
        return True
