"""Words and numbers that stand for a missing value, and which of them may be blanked unasked."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

import pandas as pd

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.defect import DISGUISED_MISSING, Defect
from dqlab.detectors.detect import wrong_values
from dqlab.detectors.finding import ERROR
from dqlab.detectors.registry import Stage, cell_detector
from dqlab.detectors.remedies.recipes import as_text
from dqlab.detectors.search import CellSearch
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.parsing import markers

_PROBED = 200
_TIMES_AS_FAR, _MOSTLY = 5, 0.5


@cell_detector("Placeholders", Stage.MARKERS)
def placeholders(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    """The findings know which words are out of place, and which may be a category."""
    if len(search.words(key)):
        found = [f for f in wrong_values(search.first_state, key) if f.kind == "disguised_missing"]
        yield from blank_words(
            search, key, [word for f in found for word in f.placeholders if isinstance(word, str)]
        )


def blank_words(search: CellSearch, key: ColumnKey, words: list[str]) -> Iterator[Defect]:
    """Plain markers get a fix of their own, which needs no question."""
    if not words:
        return
    plain = plain_in(search.frame.given(key), words)
    rest = [word for word in words if word not in plain]
    others = search.words(key).drop(words, errors="ignore")[:_PROBED]
    # Among words, another word may be a name or an answer.
    is_among_words = others[[word[:1].isalpha() for word in others.index]].sum() > others.sum() / 2
    for own, confidence in (
        (plain, chances.PLAIN_MARKER),
        (rest, chances.MARKER_AMONG_WORDS if is_among_words else chances.MARKER_AMONG_NUMBERS),
    ):
        if own:
            named = display.listing([display.quoted(word) if word else "blank text" for word in own])
            reason = f"In {key}, {named} {'stands' if len(own) == 1 else 'stand'} for a missing value."
            yield search.defect(key, DISGUISED_MISSING, "blank", reason, confidence, values=own)


@cell_detector("Placeholders", Stage.MARKERS)
def plain_placeholders(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    """These go first, so that blanking them never waits on a question that would also mend them."""
    for found in wrong_values(search.first_state, key) if search.kinds[key] == kinds.NUMBER else ():
        is_sure = found.placeholders and found.severity == ERROR
        if is_sure and (plain := plain_in(search.frame.columns[key], found.placeholders)):
            yield search.defect(
                key, DISGUISED_MISSING, "blank", found.message, chances.PLAIN_MARKER, values=plain
            )


T = TypeVar("T")

_SIGNS = frozenset(marker for marker in markers.EXACT if not any(map(str.isalpha, marker)))
_NUMBER = re.compile(r"[-+]?\d[\d,]*(?:\.\d+)?")


def plain_in(column: pd.Series, values: Sequence[T]) -> list[T]:
    """Those of `values` that are plain markers, and unlike the column's other values."""
    listed = set(map(as_text, values))
    if pd.api.types.is_numeric_dtype(column):
        rest = column[~column.isin([v for v in values if not isinstance(v, str)])]
        column = pd.Series([rest.min(), rest.max()])
    distinct = column.drop_duplicates().dropna()
    others = [text for text in map(as_text, distinct.tolist()) if text not in listed]
    plain = [value for value in values if _is_plain(as_text(value), others)]
    # Among words, several signs are punctuation or a scale.
    signs = listed & _SIGNS - {""}
    return [v for v in plain if as_text(v) not in signs] if len(signs) > 1 and _are_words(others) else plain


def _is_plain(text: str, others: list[str]) -> bool:
    if text in map(str, markers.PLAIN_NUMBERS):
        return _is_out_of_reach(int(text), others)
    if text not in markers.EXACT and text.lower() not in markers.SPREADSHEET_ERRORS:
        return False
    if (text == "None" and _may_count(others)) or (text[:1] == "-" and any(o.endswith("+") for o in others)):
        return False
    return not text or not _are_words(others) or not any(_is_like(text, word) for word in _words(others))


def _words(others: list[str]) -> list[str]:
    return [other for other in others if not any(map(str.isdigit, other))]


def _are_words(others: list[str]) -> bool:
    return len(_words(others)) >= _MOSTLY * len(others)


def _may_count(others: list[str]) -> bool:
    """Beside 1, 2 and 3, or beside "5 mg", "None" may well mean 0."""
    numbers = [found for text in others if (found := _NUMBER.match(text))]
    has_zero = any(not found[0].strip("0.") for found in numbers)
    return not has_zero and any(
        found[0] == "1" or found.string[found.end() :].strip().isalpha() for found in numbers
    )


def _is_out_of_reach(marker: int, others: list[str]) -> bool:
    """It has a sign that no other value has, or is far from them both for their size and their range."""
    numbers = [float(found[0].replace(",", "")) for text in others if (found := _NUMBER.search(text))]
    low, high = min(numbers, default=0), max(numbers, default=0)
    if marker < 0 <= low:
        return True
    nearest = high if marker > 0 else low
    return nearest / marker <= 0.25 and abs(marker - nearest) >= _TIMES_AS_FAR * (high - low)


def _is_like(marker: str, word: str) -> bool:
    """As "NA" is like "US", "nan" like "roti", and "?" like "!". Among any words, a dash may mean no."""
    if marker.isalpha():
        is_cased_alike = any(test(marker) and test(word) for test in (str.isupper, str.islower, str.istitle))
        return marker == "None" or is_cased_alike
    return marker in _SIGNS and bool(word) and (marker[0] == "-" or not any(map(str.isalnum, word)))
