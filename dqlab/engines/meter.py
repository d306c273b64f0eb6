"""How much of the files a scan has read, as a progress bar."""

import threading
from collections.abc import Iterator

from dqlab.common.progress import ProgressBar
from dqlab.io import Chunk


class Meter:
    """The threads of one scan share it. It cannot be sent to Dask's workers."""

    def __init__(self, bar: ProgressBar, size: int) -> None:
        self._bar, self._size = bar, size
        self._done = 0
        self._read_of: dict[str, int] = {}
        self._turn = threading.Lock()

    def counted(self, chunks: Iterator[tuple[Chunk, str]]) -> Iterator[tuple[Chunk, str]]:
        for chunk, name in chunks:
            with self._turn:
                self._done += chunk.bytes_read - self._read_of.get(name, 0)
                self._read_of[name] = chunk.bytes_read
                if self._size:  # A query has none.
                    self._bar.report(self._done / self._size, "scanning")
            yield chunk, name
