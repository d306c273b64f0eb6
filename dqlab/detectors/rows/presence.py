"""Whether a column has a value, against a flag that says so and against a category that never has one."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.defect import Claim
from dqlab.detectors.finding import INFO, Finding
from dqlab.detectors.registry import row_detector
from dqlab.detectors.search import CellSearch
from dqlab.meanings.names import words_of
from dqlab.table import meanings
from dqlab.table.labels import ColumnKey

# The exceptions to a flag, as a share of the rows with its rarer value.
_MOST_BROKEN = 0.02
# A word that is in more names than this ties no flag to a column.
_MOST_NAMESAKES = 4
# A category of this many rows never has a value, where this share of the others do.
_FEWEST_ROWS, _MOSTLY = 100, 0.8
_MOST_CATEGORIES, _MOST_COLUMNS = 10, 20


@row_detector("Flags")
def contradicted_flags(search: CellSearch) -> Iterator[Finding]:
    """A flag describes a column that shares a word with it, as `has_email` does `email`."""
    named: dict[str, list[ColumnKey]] = {}
    for key in search.keys:
        for word in {word.removesuffix("s") for word in words_of(key) if len(word) > 2}:
            named.setdefault(word, []).append(key)
    groups = [keys for keys in named.values() if len(keys) <= _MOST_NAMESAKES]
    for flag in (key for key in search.keys if search.meaning(key).name == meanings.FLAG):
        namesakes = dict.fromkeys(key for keys in groups if flag in keys for key in keys)
        for key in (key for key in namesakes if search.meaning(key).name != meanings.FLAG):
            if found := _contradiction(search, flag, key):
                yield found
                break


def _contradiction(search: CellSearch, flag: ColumnKey, key: ColumnKey) -> Finding | None:
    if (coded := search.coded(flag)) is None or len(coded.counts) != 2:
        return None
    is_present, is_set = search.frame.columns[key].notna().to_numpy(), coded.codes >= 0
    # A flag may rightly be set beside a value that has since been blanked as wrong.
    was_blanked = ~is_present & search.given.columns[key].notna().to_numpy()
    views = [("has a value", is_present, is_set)]
    if key in search.quantities:
        views.append(("is 0", search.quantities[key].values == 0, is_set & is_present))
    for words, is_so, is_tested in views:
        for codes in (is_so.astype(int), 1 - is_so):
            is_wrong = is_tested & ~was_blanked & (coded.codes != codes)
            rarer = np.bincount(coded.codes[is_tested], minlength=2).min()
            if 0 < is_wrong.sum() <= _MOST_BROKEN * rarer:
                claim = Claim("contradicted_flag", "has {cells}")
                expected = pd.Series(coded.values[codes], search.frame.rows)
                found = search.finding(claim, [flag, key], pd.Series(is_wrong), expected=expected)
                rows = display.count(found.rows, "row")
                return replace(found, message=f"{flag} tells whether {key} {words}, but is wrong in {rows}.")
    return None


@row_detector("Categories with no values")
def unrecorded_for_a_category(search: CellSearch) -> Iterator[Finding]:
    """As tips are for cash. The cells are not wrong one by one, so none is pointed at."""
    amounts = (key for key in search.quantities if search.meaning(key).name == meanings.AMOUNT)
    sparse = [key for key in amounts if np.sum(search.quantities[key].values == 0) >= _FEWEST_ROWS]
    categories = [key for key in search.keys if search.meaning(key).name == meanings.CATEGORY]
    for key in sparse[:_MOST_COLUMNS]:
        found = (_always_zero(search, key, category) for category in categories[:_MOST_COLUMNS])
        yield from itertools.islice(filter(None, found), 1)


def _always_zero(search: CellSearch, key: ColumnKey, category: ColumnKey) -> Finding | None:
    if (coded := search.coded(category)) is None or len(coded.counts) > _MOST_CATEGORIES:
        return None
    values = search.quantities[key].values
    zeros, known = (
        np.bincount(coded.codes[rows] + 1, minlength=len(coded.counts) + 1)[1:]
        for rows in (values == 0, ~np.isnan(values))
    )
    [never] = np.nonzero((zeros == known) & (known >= _FEWEST_ROWS))
    if len(never) != 1 or _says_none(label := coded.values[never[0]]):
        return None
    rows = int(known[never[0]])
    others = known.sum() - rows
    if others < _FEWEST_ROWS or (share := (zeros.sum() - rows) / others) > 1 - _MOSTLY:
        return None
    message = (
        f"{key} is 0 in all {rows:,} rows where {category} is {display.quoted(label)}, "
        f"and in {display.percent(share)} of the others."
    )
    return Finding(INFO, key, "zero_for_a_category", message, rows)


def _says_none(label: object) -> bool:
    """Nobody wonders that a "non-smoker" smokes nothing."""
    return str(label).lower().startswith(("no", "never", "un", "zero", "0"))
