"""Which files of a large folder a run looks at. Listing a name costs a tenth of looking at its file.

The names fall into groups by their hashes. A group is looked at once a day in its turn, and when the sum
of its hashes has changed by more than that of one new name.
"""

import fnmatch
import glob
import os
import time
from collections.abc import Collection
from functools import cached_property

import numpy as np
import xxhash

from dqlab.common.types import Json

# Up to here all files are looked at, which takes 3 ms.
FEW_FILES = 500
_GROUPS, _SECONDS_OF_A_ROUND = 256, 86_400
_DOT = ord(".")


class Listing:
    """All that fits a pattern below a local folder, whether it is data or not."""

    def __init__(self, root: str, pattern: str) -> None:
        self._folder_time = os.stat(root).st_mtime_ns
        self._turn = int(time.time() * _GROUPS / _SECONDS_OF_A_ROUND)
        # Most names are never decoded.
        self._names = _matching(os.fsencode(root), os.fsencode(pattern))
        self._hashes = _hashes(self._names)

    def __contains__(self, name: str) -> bool:
        return _encoded(name) in self._names

    def due(self, cursor: Json, always: Collection[str]) -> list[str]:
        """The names to look at, given the `cursor` of the last run."""
        groups, chosen = self._hashes % _GROUPS, np.ones(len(self._names), dtype=bool)
        if len(self._names) > FEW_FILES and isinstance(cursor, dict) and "groups" in cursor:
            gains = self._sums - np.array(cursor["groups"])
            # A folder that changed and has the same names has had a file replaced.
            is_explained = gains.any() or self._folder_time == cursor["folder_time"]
            if is_explained and 0 <= (turns := self._turn - cursor["turn"]) < _GROUPS:
                is_new = self._hashes == gains[groups]
                gains[groups[is_new]] = 0
                is_due = (gains != 0) | ((np.arange(_GROUPS) - cursor["turn"]) % _GROUPS < turns)
                chosen = is_new | is_due[groups] | np.isin(self._hashes, _hashes([*map(_encoded, always)]))
        return [os.fsdecode(self._names[at]).replace(os.sep, "/") for at in np.flatnonzero(chosen).tolist()]

    def cursor(self, waiting: Collection[str]) -> Json:
        """The next run looks again at the files that are `waiting`, as one that is still being written."""
        if len(self._names) <= FEW_FILES:
            return None
        sums = self._sums.copy()
        sums[_hashes([*map(_encoded, waiting)]) % _GROUPS] = -1
        return {"groups": sums.tolist(), "folder_time": self._folder_time, "turn": self._turn}

    @cached_property
    def _sums(self) -> np.ndarray:
        return np.bincount(self._hashes % _GROUPS, self._hashes, _GROUPS).astype(np.int64)


def _matching(root: bytes, pattern: bytes) -> list[bytes]:
    """As `glob`, which takes up to twice as long where there is only one folder to list."""
    name = pattern.removeprefix(b"**/")
    if b"/" not in name and b"**" not in name and not name.startswith(b"."):
        if name == pattern:
            folders, files = list[bytes](), os.listdir(root)
        else:
            _, folders, files = next(os.walk(root), (root, [], []))
        if not folders:
            return [one for one in fnmatch.filter(files, name) if one[0] != _DOT]
    return glob.glob(pattern, root_dir=root, recursive=True)


def _encoded(name: str) -> bytes:
    return os.fsencode(name.replace("/", os.sep))


def _hashes(names: Collection[bytes]) -> np.ndarray:
    return np.fromiter(map(xxhash.xxh32_intdigest, names), np.int64, len(names))
