"""The shape of a piece of text: its letters and digits, each replaced by one of its class."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table.column import text_buffers

LONGEST_SHAPE = 40
_ASCII_SHAPES = np.arange(256, dtype=np.uint8)
for _first, _last in ("AZ", "az", "09"):
    _ASCII_SHAPES[ord(_first) : ord(_last) + 1] = ord("9" if _first == "0" else _first)


def shapes(text: pa.Array) -> pa.Array:
    """
    >>> shapes(pa.array(["N123AB", "Émile-7"], pa.large_string())).to_pylist()
    ['A999AA', 'Aaaaa-9']
    """
    text = pc.utf8_replace_slice(text, LONGEST_SHAPE, 2**31, "") if len(text) else text
    offsets, data = text_buffers(text)
    shaped = pa.LargeStringArray.from_buffers(
        len(text), pa.py_buffer(offsets), pa.py_buffer(_ASCII_SHAPES[data])
    )
    if data.max(initial=0) >= 128:
        for pattern, sign in ((r"[^\P{Lu}A]", "A"), (r"[^\PLAa]", "a"), (r"[^\P{Nd}9]", "9")):
            shaped = pc.replace_substring_regex(shaped, pattern, sign)
    return shaped
