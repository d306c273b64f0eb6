"""Where pyarrow's parsing of numbers would lose something: 007, 0x1F, +4416329, or a long id's end."""

import numpy as np
import pyarrow as pa

from dqlab.io.csv.blocks import Block, one_of
from dqlab.io.csv.layout import CsvLayout

_PIECE = 1 << 19  # The masks of a piece stay in the processor's cache.
_LONGEST_PREFIX = 4


def columns_with_codes(block: Block, layout: CsvLayout) -> set[int]:
    """The positions of the columns in which some cell may start like a code. It looks at the bytes only."""
    codes, separator = np.frombuffer(block.data, np.uint8), layout.separator
    places = _zeros(codes, separator)
    if b"+" in block.data:
        places = np.append(places, np.flatnonzero(codes == ord("+")))
    # Walk back over signs, padding and a quote. Most zeros are inside a date, and stop at a digit.
    is_edge, is_prefix = one_of(f"{separator}\r\n"), one_of(' \t"+-'.replace(separator, ""))
    starts = []
    for _ in range(_LONGEST_PREFIX):
        before = np.where(places > 0, codes.take(places - 1, mode="clip"), 10)
        starts.append(places[is_edge.take(before)])
        places = places[is_prefix.take(before)] - 1
    if not len(found := np.concatenate([*starts, places])):
        return set()
    if layout.width == 1:
        return {0}
    marks = np.flatnonzero(codes == ord(separator))
    # Every row has the same number of separators, or parsing fails and all is read as text.
    passed = np.searchsorted(marks, found)
    if len(block.quotes):
        inside = np.diff(np.searchsorted(marks, block.quotes).reshape(-1, 2)).ravel()
        passed -= np.append(0, np.cumsum(inside))[np.searchsorted(block.quotes, found) // 2]
        # Text in quotes is no number if the cell did not start just before.
        opened = np.searchsorted(block.quotes, found) % 2 == 1
        passed, found = passed[~opened | np.isin(found, places)], found[~opened | np.isin(found, places)]
    positions = passed % (layout.width - 1)
    either = found[positions == 0]
    begins_row = (either == 0) | one_of("\r\n")[codes.take(either - 1, mode="clip")]
    ends = (
        {0, layout.width - 1}
        if len(places)
        else {0 if b else layout.width - 1 for b in set(begins_row.tolist())}
    )
    return set(np.flatnonzero(np.bincount(positions[positions > 0])).tolist()) | ends


def _zeros(codes: np.ndarray, separator: str) -> np.ndarray:
    """Zeros that stand before a digit or an x, and after no digit, letter, point or colon."""
    found = [np.zeros(int(codes[:1].tobytes() == b"0" and codes[1:2].tobytes().isalnum()), np.intp)]
    mark = ord(separator)
    for start in range(0, len(codes) - 2, _PIECE):
        piece = codes[start : start + _PIECE + 2]
        before, after = piece[:-2], piece[2:]
        hits = before < ord(".")
        if mark > ord("."):
            hits |= before == mark
        hits &= piece[1:-1] == ord("0")
        hits &= after >= ord("0")
        if mark > ord("."):
            hits &= after != mark
        found.append(hits.nonzero()[0] + (start + 1))
    return np.concatenate(found)


def is_exact(floats: pa.Array) -> bool:
    """Whether none is so large that it may be an id which lost digits. NaN fails too."""
    values = np.frombuffer(floats.buffers()[1], np.float64, len(floats), 8 * floats.offset)
    return not len(values) or bool(values.min() > -1e15 and values.max() < 1e15)
