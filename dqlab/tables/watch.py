"""Noticing that a pandas frame was edited. The only module that uses pandas' internals."""

import weakref
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from dqlab.tables.frames import COPY_ON_WRITE


class Watch:
    """Remembers a frame as it is now, without keeping the frame alive."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = weakref.ref(frame)
        # With copy-on-write, this makes an edit replace the arrays that it touches. Without it,
        # a deep copy keeps the objects in the cells alive, so that no address is used again.
        self._held = frame.copy(deep=not COPY_ON_WRITE and any(map(_holds_objects, frame.dtypes)))
        self._objects, self._digest = _signature(frame)

    def edited_frame(self) -> pd.DataFrame | None:
        """The frame, if it may have changed since."""
        frame = self._frame()
        if frame is None:
            return None
        objects, digest = _signature(frame)
        same = digest == self._digest and list(map(id, objects)) == list(map(id, self._objects))
        return None if same else frame


def _holds_objects(dtype: Any) -> bool:
    return bool(dtype.kind == "O")


def _signature(frame: pd.DataFrame) -> tuple[list[Any], int]:
    """The objects that an edit would replace, and a digest of what it would write into."""
    objects, digest = [frame.columns, frame.index], xxhash.xxh3_128()
    for block in frame._mgr.blocks:
        values = block.values
        objects += [values, getattr(values, "_pa_array", None)]
        digest.update(block.mgr_locs.as_array.tobytes())
        if not COPY_ON_WRITE:
            for buffer in _buffers(values):
                # An array of objects gives their addresses.
                flat = np.ravel(buffer, order="K")
                digest.update(flat.data if flat.dtype.hasobject else flat.view(np.uint8).data)
    return objects, digest.intdigest()


def _buffers(values: Any) -> list[np.ndarray]:
    held = [
        values,
        *(getattr(values, name, None) for name in ("_ndarray", "_data", "_mask", "_left", "_right")),
    ]
    return [array for array in held if isinstance(array, np.ndarray)]
