"""DuckDB keeps all that it reads, in this process, up to most of the RAM. A plain scan needs far less."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from dqlab.io.databases.postgres import quietly

if TYPE_CHECKING:
    import duckdb

# A base, and a few of DuckDB's blocks for each column and thread.
_BYTES, _BYTES_PER_SCAN = 8 * 2**20, 2**20
# A query that needs more gets so many times that, in turn, and then all that there is.
_FACTORS = (1, 2, 4, 16)


class MemoryLimit:
    """For a DuckDB that dqlab opened. It holds its file's read lock, so every transaction sees the same."""

    def __init__(self, connection: "duckdb.DuckDBPyConnection") -> None:
        self._connection = connection
        self._sizes: list[int] = []

    @contextlib.contextmanager
    def for_scan(self, columns: int) -> Iterator[None]:
        if self._sizes:
            yield
            return
        try:
            least = _BYTES + _BYTES_PER_SCAN * columns * pa.cpu_count()
            self._sizes = [least * factor for factor in _FACTORS]
            try:
                self._apply()
            except Exception:  # It cannot let go of so much.
                self.raised()
            yield
        finally:
            self._sizes = []
            quietly(self._apply)

    def raised(self) -> bool:
        """After a failure, as with very long texts: whether the limit may be why. The next one then holds."""
        if not self._sizes:
            return False
        del self._sizes[0]
        self._connection.execute("ROLLBACK; BEGIN TRANSACTION READ ONLY")
        self._apply()
        return True

    def _apply(self) -> None:
        sizes = self._sizes
        self._connection.execute(f"SET memory_limit = '{sizes[0]} bytes'" if sizes else "RESET memory_limit")
