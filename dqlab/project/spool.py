"""The hashes of a large load, which wait in a temporary file until the load is saved."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

# Each part is sorted and goes through the store's index once, so few and large parts are quick.
_PART_BYTES = 8 * 2**20


class HashSpool:
    """Iterating gives the hashes in parts."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_PART_BYTES)  # noqa: SIM115 (it lives as long as this)
        weakref.finalize(self, self._file.close)
        self.size = 0

    def add(self, hashes: np.ndarray) -> None:
        self._file.seek(0, os.SEEK_END)
        self._file.write(hashes.astype(np.uint64).tobytes())
        self.size += len(hashes)

    def __iter__(self) -> Iterator[np.ndarray]:
        for start in range(0, max(8 * self.size, 1), _PART_BYTES):
            self._file.seek(start)
            yield np.frombuffer(self._file.read(_PART_BYTES), np.uint64)


Hashes: TypeAlias = np.ndarray | HashSpool


def parts_of(hashes: Hashes) -> Iterator[np.ndarray]:
    return iter([hashes] if isinstance(hashes, np.ndarray) else hashes)
