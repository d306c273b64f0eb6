"""Noticing that a pandas frame was edited. The only module that uses pandas' internals."""

import weakref

import numpy as np
import pandas as pd
import xxhash

from dqlab.table.frames import COPY_ON_WRITE


class Watch:
    """Remembers a frame as it is now, without keeping the frame alive."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = weakref.ref(frame)
        # With copy-on-write, this makes an edit replace the arrays that it touches. Without it, the state's
        # own deep copy keeps the objects in the cells alive, so that no address is used again.
        self._held = frame.copy(deep=False)
        self._objects, self._places = _structure(frame)
        self._contents = _contents(frame)

    def is_of(self, frame: object) -> bool:
        return self._frame() is frame

    def edited_frame(self, *, thorough: bool = True) -> pd.DataFrame | None:
        """The frame, if it may have changed since. Only `thorough` sees pandas 2's writes in place."""
        frame = self._frame()
        if frame is None:
            return None
        objects, places = _structure(frame)
        same = places == self._places and list(map(id, objects)) == list(map(id, self._objects))
        return None if same and (not thorough or _contents(frame) == self._contents) else frame


def _structure(frame: pd.DataFrame) -> tuple[list[object], list[bytes]]:
    """The objects that an edit would replace, and which columns each block has."""
    blocks = frame._mgr.blocks
    arrays = [held for block in blocks for held in (block.values, getattr(block.values, "_pa_array", None))]
    return [frame.columns, frame.index, *arrays], [block.mgr_locs.as_array.tobytes() for block in blocks]


def _contents(frame: pd.DataFrame) -> int:
    """A digest of what an edit would write into, where there is no copy-on-write."""
    digest = xxhash.xxh3_128()
    for block in () if COPY_ON_WRITE else frame._mgr.blocks:
        for buffer in _buffers(block.values):
            # An array of objects gives their addresses.
            flat = np.ravel(buffer, order="K")
            digest.update(flat.data if flat.dtype.hasobject else flat.view(np.uint8).data)
    return digest.intdigest()


def _buffers(values: object) -> list[np.ndarray]:
    # Asking an Arrow array for `_data` warns.
    names = () if hasattr(values, "_pa_array") else ("_ndarray", "_data", "_mask", "_left", "_right")
    held = [
        values,
        *(getattr(values, name, None) for name in names),
    ]
    return [array for array in held if isinstance(array, np.ndarray)]
