"""Arrays as bytes that compress well, with no loss."""

from typing import Any

import numpy as np
import pyarrow as pa

from dqlab.common.types import Json
from dqlab.table import exact
from dqlab.table.column import text_buffers

_PLAIN_KINDS = "biufcmMU"


def pack(array: np.ndarray) -> tuple[dict[str, Json], bytes]:
    """A description and bytes. Whole numbers become small steps up from their least."""
    if array.dtype.kind not in _PLAIN_KINDS:
        raise TypeError(f"an array of {array.dtype}")
    description: dict[str, Json] = {"dtype": array.dtype.str, "shape": list(array.shape)}
    flat = np.ravel(array)
    if len(flat) and _is_whole(flat):
        whole = flat.astype(np.int64)
        least = int(whole.min())
        steps = (whole - least).view(np.uint64)
        step = int(np.gcd.reduce(steps)) or 1
        steps //= np.uint64(step)
        flat = steps.astype(np.min_scalar_type(steps.max()).newbyteorder("<"))
        description |= {"least": least, "step": step, "stored": flat.dtype.str}
    # Each value's first byte, then each value's second, and so on.
    return description, flat.view(np.uint8).reshape(len(flat), flat.itemsize).T.tobytes()


def unpack(description: dict[str, Any], data: memoryview) -> np.ndarray:
    dtype, stored = np.dtype(description["dtype"]), np.dtype(description.get("stored", description["dtype"]))
    if dtype.kind not in _PLAIN_KINDS or stored.kind not in _PLAIN_KINDS:
        raise ValueError(f"an array of {dtype}")
    planes = np.frombuffer(data, np.uint8).reshape(stored.itemsize, len(data) // stored.itemsize)
    flat = planes.T.copy().view(stored).ravel()
    if "least" in description:
        flat = (flat.astype(np.uint64) * np.uint64(description["step"])).view(np.int64) + description["least"]
    return flat.astype(dtype, copy=False).reshape(description["shape"])


def _is_whole(flat: np.ndarray) -> bool:
    if flat.dtype.kind == "f":
        return bool(float(np.abs(flat).max()) <= exact.LARGEST_SAFE and np.array_equal(flat, np.rint(flat)))
    return flat.dtype.kind == "i"


def split_text(text: pa.Array) -> list[np.ndarray]:
    """Codes, and the lengths and UTF-8 bytes of the distinct values."""
    encoded = text.dictionary_encode()
    offsets, data = text_buffers(encoded.dictionary)
    return [encoded.indices.to_numpy(), np.diff(offsets), data]


def join_text(codes: np.ndarray, lengths: np.ndarray, data: np.ndarray) -> pa.Array:
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int64)
    distinct = pa.LargeStringArray.from_buffers(len(lengths), pa.py_buffer(offsets), pa.py_buffer(data))
    distinct.validate(full=True)
    return distinct.take(codes)
