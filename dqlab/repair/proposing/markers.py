"""The markers that may be blanked unasked: plain ones, where they cannot be a real value."""

import re
from collections.abc import Sequence
from typing import TypeVar

import pandas as pd

from dqlab.repair.recipes import as_text
from dqlab.tables.parsing import markers

T = TypeVar("T")

# "Nan" and "Null" are names, and "none" is an answer, so a word counts only as programs spell it.
_WORDS = frozenset({"NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", "\\N"})
_SIGNS = frozenset({"", "-", "--", "?", ".", ":"})
_TIMES_AS_FAR, _MOSTLY = 4, 0.5
_NUMBER = re.compile(r"[-+]?\d[\d,]*(?:\.\d+)?")


def plain_in(column: pd.Series, values: Sequence[T]) -> list[T]:
    """Those of `values` that are plain markers, and unlike the column's other values."""
    listed = set(map(as_text, values))
    distinct = column.dropna().drop_duplicates()
    if pd.api.types.is_numeric_dtype(distinct) and len(distinct):
        rest = distinct[~distinct.isin([v for v in values if not isinstance(v, str)])]
        distinct = pd.Series([rest.min(), rest.max()]).dropna()
    others = [text for text in map(as_text, distinct.tolist()) if text not in listed]
    return [value for value in values if _is_plain(as_text(value), others)]


def _is_plain(text: str, others: list[str]) -> bool:
    if text in map(str, markers.PLAIN_NUMBERS):
        return _is_out_of_reach(int(text), others)
    if text not in _WORDS | _SIGNS and text.lower() not in markers.SPREADSHEET_ERRORS:
        return False
    if (text == "None" and _may_count(others)) or (text[:1] == "-" and any(o.endswith("+") for o in others)):
        return False
    words = [other for other in others if not any(map(str.isdigit, other))]
    return not text or len(words) < _MOSTLY * len(others) or not any(_is_like(text, word) for word in words)


def _may_count(others: list[str]) -> bool:
    """Beside 1, 2 and 3, or beside "5 mg", "None" may well mean 0."""
    numbers = [found for text in others if (found := _NUMBER.match(text))]
    has_zero = any(not found[0].strip("0.") for found in numbers)
    return not has_zero and any(
        found[0] == "1" or found.string[found.end() :].strip().isalpha() for found in numbers
    )


def _is_out_of_reach(marker: int, others: list[str]) -> bool:
    numbers = [float(found[0].replace(",", "")) for text in others if (found := _NUMBER.search(text))]
    return _TIMES_AS_FAR * max((number / marker for number in numbers), default=0) <= 1


def _is_like(marker: str, word: str) -> bool:
    """As "NA" is like "US", "nan" like "roti", and "-" like "++"."""
    if marker.isalpha():
        is_cased_alike = any(test(marker) and test(word) for test in (str.isupper, str.islower, str.istitle))
        return marker == "None" or (is_cased_alike)
    return marker in _SIGNS and bool(word) and not any(map(str.isalnum, word))
