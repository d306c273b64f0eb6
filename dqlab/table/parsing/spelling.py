"""How a column writes its values, and the values of its text under that spelling."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table.parsing import dates, markers, numbers
from dqlab.table.parsing.arrays import cast_or_null, mask, matches, matching, only

BOOLEAN = r"(?i)true|false"
_YES, _NO = "true|t|yes|y", "false|f|no|n"


@dataclass(frozen=True)
class Spelling:
    """A column's type, and how its text writes it.

    With `thousands_commas`, 1,200 is known to be twelve hundred. Under a type that the user `gave`, 007 is 7,
    yes is true, and a time with no offset is in the type's zone. `decimal_is_open` says that only whole
    numbers were seen, so that later rows may show either mark.
    """

    type: pa.DataType
    decimal: str = "."
    thousands_commas: bool = False
    day_first: bool | None = None
    gave: bool = False
    decimal_is_sure: bool = False
    decimal_is_open: bool = False


class Parsed(NamedTuple):
    """`values` is null where the text is null, a plain marker or one of the `strays`, which do not fit."""

    values: pa.Array
    strays: np.ndarray


def is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def is_boolean(trimmed: pa.Array) -> np.ndarray:
    return matching(trimmed, f"(?i){_YES}|{_NO}")


def parse(text: pa.Array | pa.ChunkedArray, spelling: Spelling) -> Parsed:
    """The values of a column of text. Each depends on its own cell and the spelling only.

    >>> values, strays = parse(pa.array(["1.234,5", "-", "k.A."]), Spelling(pa.float64(), ","))
    >>> values.to_pylist(), strays.tolist()
    ([1234.5, None, None], [False, False, True])
    """
    # Only the distinct values have to be matched and parsed.
    encoded = encode(text)
    distinct = markers.present(encoded.dictionary.cast(pa.large_string()))
    values = values_of(distinct, spelling)
    lost = pc.and_(distinct.is_valid(), values.is_null())
    strays = (
        mask(lost.take(encoded.indices).fill_null(False)) if lost.true_count else np.zeros(len(text), bool)
    )
    return Parsed(values.take(encoded.indices), strays)


def encode(text: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    if isinstance(text, pa.ChunkedArray):
        text = text.cast(pa.large_string()).combine_chunks()
    return text.dictionary_encode()


def values_of(trimmed: pa.Array, spelling: Spelling) -> pa.Array:
    """Null for what does not fit."""
    kind = spelling.type
    if pa.types.is_boolean(kind):
        yes, no = (f"{_YES}|1", f"{_NO}|0") if spelling.gave else ("true", "false")
        return matches(only(trimmed, matches(trimmed, f"(?i){yes}|{no}")), f"(?i){yes}")
    if is_numeric(kind):
        commas = spelling.thousands_commas
        return numbers.parse(trimmed, kind, spelling.decimal, commas=commas, codes=spelling.gave)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return dates.parse(trimmed, kind, spelling.day_first, localize=spelling.gave)
    if pa.types.is_time(kind):
        clock = pc.binary_replace_slice(only(trimmed, matches(trimmed, r"\d\d:\d\d.*")), 0, 0, "1970-01-01T")
        return cast_or_null(clock, kind, lambda part: part.cast(pa.timestamp("ns")).cast(kind))
    return cast_or_null(trimmed, kind)
