"""Columns of numbers or dates that a stray cell, such as "?", made text. The others keep their meaning."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table import convert, kinds, parsing
from dqlab.table.column import Column, Part, contiguous
from dqlab.table.parsing import columns, dates, markers, numbers, spelling
from dqlab.table.parsing.arrays import matching

_PROBED_ROWS = 200
_PLAIN = f"{numbers.PLAIN}|{dates.ISO}"
_FORMATTED = f"{numbers.ANY_FORMAT}|{dates.ANY}"
_TYPES = {
    kinds.NUMBER: pa.float64(),
    kinds.BOOLEAN: pa.bool_(),
    kinds.TIMESTAMP: pa.timestamp("us"),
    kinds.INSTANT: pa.timestamp("us", "UTC"),
}


def respelled(column: Column) -> Column:
    """With cells such as "1.234,5" or "31/01/2024" as programs write them, which `comparing` reads.

    Only the whole column can tell how to read those. If no cell changes, this is the very same column.
    """
    if not holds_values(column):
        return column
    text = _text_of(column)
    distinct = pc.utf8_trim_whitespace(pc.unique(text))
    others = distinct.filter(~matching(distinct, _PLAIN)).drop_null()
    if not len(others) or not matching(others, _FORMATTED).any():
        return column
    if (reading := parsing.infer(text)) is None or reading.doubt:
        return column
    plain = pc.coalesce(parsing.parse(text, reading.spelling).values.cast(pa.large_string()), text)
    return Column(column.length, (Part(kinds.TEXT, pa.chunked_array([plain])),), column.type)


def holds_values(column: Column) -> bool:
    """Whether it is all text, and some of its first cells are numbers or dates. Words take no longer."""
    if not column.parts or any(part.family != kinds.TEXT for part in column.parts):
        return False
    head = (cell.strip() for cell in column.parts[0].data.drop_null()[:_PROBED_ROWS].unique().to_pylist())
    cells = [cell for cell in head if cell and cell.lower() not in markers.PLAIN]
    return not cells or any(re.search(r"\d", cell) and re.fullmatch(_FORMATTED, cell) for cell in cells)


def without_strays(column: Column) -> Column:
    """Its numbers, dates or booleans, with the stray cells missing. Words are the very same column."""
    families = column.type.comparable - {kinds.TEXT}
    if kinds.TEXT not in column.type.families or len(families) > 1 or not families <= _TYPES.keys():
        return column
    text = _text_of(column)
    if families:
        how = parsing.Spelling(_TYPES[min(families)])
    elif (reading := parsing.infer(text)) and not reading.doubt:
        how = reading.spelling
    elif matching(text[:_PROBED_ROWS], spelling.BOOLEAN).any():
        how = parsing.Spelling(pa.bool_())
    else:
        return column
    values, is_stray = parsing.parse(text, how)
    if np.count_nonzero(is_stray) > max((1 - columns.MOSTLY) * (column.length - column.missing_count), 1):
        return column
    read = convert.from_arrow(values)
    parts = (*(part for part in column.parts if part.family != kinds.TEXT), *read.parts)
    zone = column.type.zone or read.type.zone
    return Column(column.length, parts, kinds.ColumnType(frozenset(p.family for p in parts), zone=zone))


def _text_of(column: Column) -> pa.Array:
    """With an entry for every row."""
    text = [part.data.cast(pa.large_string()) for part in column.parts if part.family == kinds.TEXT]
    return contiguous(pc.coalesce(*text))
