"""Late cells that do not fit their column's type: slips in the data, or a sign that the column is text."""

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.tables.files import cells
from dqlab.tables.parsing.arrays import matches

_FEW, _SHARE = 10, 0.1
_LONG_ID, _PADDED = r"-?\d{16,}", r"0\d+"


def call_for_text(text: pa.Array, lost: pa.Array) -> bool:
    """They are too many for slips, or are ids too long for a number, or codes as wide as the other values."""
    if lost.true_count > max(_FEW, _SHARE * (len(text) - text.null_count)):
        return True
    trimmed = pc.utf8_trim_whitespace(cells.as_text(text))
    misfits = trimmed.filter(lost)
    if matches(misfits, _LONG_ID).true_count:
        return True
    widths = pc.utf8_length(trimmed.filter(matches(trimmed, r"\d+")))
    return matches(misfits, _PADDED).true_count > 0 and len(widths.unique()) == 1
