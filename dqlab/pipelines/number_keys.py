"""Keys that are text only because of a stray word. There 1 and 1.0 are still one key."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table import arrow_types, parsing
from dqlab.table.parsing import numbers

# Beside more kinds of words, such as V57 and E909, the numbers are codes too.
_MOST_STRAY_WORDS = 2


def spelling_of(text: pa.Array, counts: np.ndarray | None = None) -> parsing.Spelling | None:
    """How to read them, or None if these are no such keys."""
    if not arrow_types.is_text(text.type) or not numbers.is_formatted(text).any():
        return None
    reading = parsing.infer(text, counts, share=0.5)
    if not reading or reading.doubt or not arrow_types.is_number(reading.spelling.type):
        return None
    words = text.filter(parsing.parse(text, reading.spelling).strays).unique()
    return reading.spelling if 0 < len(words) <= _MOST_STRAY_WORDS else None


def spelled_like(text: pa.Array, known: pa.Array, spelling: parsing.Spelling) -> pa.Array:
    """Each number as the first of `known` that has its value. Other cells stay."""
    ours, theirs = (parsing.parse(own, spelling).values for own in (text, known))
    return pc.coalesce(known.take(pc.index_in(ours, theirs, skip_nulls=True)), text)
