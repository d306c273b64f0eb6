"""64-bit hashes of keys, which do not depend on whether a stray cell made a file's column text.

3, 3.0 and "3" are one key. "007" is text, and differs from 7.
"""

from collections.abc import Collection, Hashable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.summaries.order import row_hashes
from dqlab.summaries.request import Columns
from dqlab.table import kinds, parsing
from dqlab.table.column import Column, Part
from dqlab.table.hashing import hash_values, mix
from dqlab.table.labels import ColumnKey
from dqlab.table.schema import Schema
from dqlab.table.table import Table
from dqlab.validation.data.comparing import Values
from dqlab.validation.data.context import ValidationContext

# No two of these texts are the same number, so within one column they stay as distinct as they were.
_INTEGER = r"^(0|-?[1-9]\d{0,17})$"
# Beside a column of numbers, "3.0" and "10.50" are those numbers too.
_WHOLE = r"^(0|-?[1-9]\d{0,17})(\.0*)?$"
_FRACTION = r"^-?(0|[1-9]\d{0,14})\.\d*[1-9]\d*$"


def joint_hashes(
    context: ValidationContext, labels: Sequence[Hashable], *, alone: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each row's values, whatever the columns are called, and the rows that have them all.

    Hashes that are compared `alone`, with those of no other block, need no reading of their text.
    """
    hashed = row_hashes if alone else _within_column
    return _joined([hashed(context.table, context.key(label)) for label in labels])


def hashes_beside(
    context: ValidationContext,
    labels: Sequence[Hashable],
    other: ValidationContext,
    theirs: Sequence[Hashable],
) -> tuple[np.ndarray, np.ndarray]:
    """`joint_hashes`, with text read as the numbers or times that the other table's columns hold."""
    columns = []
    for label, their_label in zip(labels, theirs, strict=True):
        hashes = _own_hashes(context.table, context.key(label))
        families = other.schema.types[other.key(their_label)].families
        columns.append(_read_as(hashes, context.column(label), families))
    return _joined(columns)


def stored_hashes(table: Table, keys: Columns, earlier: Schema) -> list[np.ndarray]:
    """The rows' hashes as a state keeps them, in each form that an earlier batch may have had."""
    as_they_are, as_read, as_text = np.zeros((3, table.length), dtype=np.uint64)
    for key in keys:
        column, salt = table.column(key), repr(tuple(key))
        families = earlier.types[key].families if key in earlier.types else frozenset()
        hashes = hash_values(column, salt)
        as_they_are += hashes
        as_read += _read_as(hashes, column, families, salt)
        as_text += _spelled(hashes, column, salt) if kinds.TEXT in families else hashes
    return [as_they_are, *(form for form in (as_read, as_text) if not np.array_equal(form, as_they_are))]


def shared_rows(hashes: np.ndarray) -> np.ndarray:
    """The positions whose hash another has too. Where few do, a sort is quicker than a hash table of all."""
    ordered = np.sort(hashes)
    twice = ordered[1:][ordered[1:] == ordered[:-1]]
    return np.flatnonzero(pd.Series(hashes, copy=False).isin(twice)) if len(twice) else np.zeros(0, np.intp)


def repeats_in(hashes: np.ndarray) -> np.ndarray:
    """The positions whose hash an earlier one has."""
    rows = shared_rows(hashes)
    return rows[pd.Series(hashes[rows]).duplicated().to_numpy()] if len(rows) else rows


def _joined(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    hashes, complete = columns[0], columns[0] != 0
    for own in columns[1:]:
        hashes, complete = mix(hashes) + own, complete & (own != 0)
    return hashes, complete


def _within_column(table: Table, key: ColumnKey) -> np.ndarray:
    """A column that holds both 3 and "3" did not get them from a reader, and they stay two values."""
    hashes, column = _own_hashes(table, key), table.column(key)
    if not (_parts(column, kinds.TEXT) and _parts(column, kinds.NUMBER)):
        return hashes
    stored = row_hashes(table, key)
    return np.where(np.isin(hashes, stored), stored, hashes)


def _own_hashes(table: Table, key: ColumnKey) -> np.ndarray:
    def compute() -> np.ndarray:
        hashes = row_hashes(table, key)
        for part in _parts(table.column(key), kinds.TEXT):
            text = part.text()
            # A far quicker test than the pattern, which most text fails.
            if pc.any(pc.or_(pc.ascii_is_decimal(text), pc.starts_with(text, "-"))).as_py():
                found = pc.match_substring_regex(text, _INTEGER)
                numbers = text.filter(found).cast(pa.int64())
                hashes = _replaced(hashes, part, parsing.mask(found), kinds.NUMBER, numbers, "")
        return hashes

    return table.derived(("key hashes", key), compute)


def _read_as(hashes: np.ndarray, column: Column, families: Collection[str], salt: str = "") -> np.ndarray:
    for part in _parts(column, kinds.TEXT):
        if kinds.NUMBER in families:
            text = pc.utf8_trim_whitespace(part.text())
            for pattern, dtype in ((_WHOLE, pa.int64()), (_FRACTION, pa.float64())):
                found = pc.match_substring_regex(text, pattern)
                numbers = pc.replace_substring_regex(text.filter(found), r"\.0*$", "").cast(dtype)
                hashes = _replaced(hashes, part, parsing.mask(found), kinds.NUMBER, numbers, salt)
        for family in {kinds.TIMESTAMP, kinds.INSTANT}.intersection(families):
            stamps, is_read = Values.of(part, None).read_as(kinds.TIMESTAMP)
            if stamps.dtype != object:
                hashes = _replaced(hashes, part, is_read, family, pa.array(stamps[is_read]), salt)
    return hashes


def _spelled(hashes: np.ndarray, column: Column, salt: str) -> np.ndarray:
    for part in _parts(column, kinds.NUMBER):
        text, is_spelled = Values.of(part, None).spelled()
        hashes = _replaced(hashes, part, is_spelled, kinds.TEXT, text.filter(is_spelled), salt)
    return hashes


def _parts(column: Column, family: str) -> list[Part]:
    return [part for part in column.parts if part.family == family]


def _replaced(
    hashes: np.ndarray, part: Part, chosen: np.ndarray, family: str, values: pa.Array, salt: str
) -> np.ndarray:
    """`chosen` marks those of the part's values that are hashed as `values` instead."""
    if not len(values):
        return hashes
    hashes = hashes.copy()
    column = Column(len(values), (Part(family, pa.chunked_array([values])),))
    hashes[np.flatnonzero(part.present())[chosen]] = hash_values(column, salt)
    return hashes
