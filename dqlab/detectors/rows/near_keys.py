"""A column, or a pair of them, that identifies all but a few rows."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from dqlab.common import display
from dqlab.detectors.defect import Claim
from dqlab.detectors.finding import INFO, WARNING, Expectation, Finding
from dqlab.detectors.pair_keys import joint_codes
from dqlab.detectors.registry import row_detector
from dqlab.detectors.search import CellSearch, label_of
from dqlab.meanings.names import hint_of
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import KEY

# An id may repeat in this share of the rows, or in these few. With more, it is that of something else.
_MOST_REPEATS, _FEW = 0.01, 2
_FEWEST_ROWS = 50


@row_detector("Keys")
def near_keys(search: CellSearch) -> Iterator[Finding]:
    """Rows that are equal throughout are left to the finding on duplicate rows."""
    if search.first_state.options.key or not (keys := _lone_key(search) or _pair(search)):
        return
    coded = [own for key in keys if (own := search.coded(key))]
    codes = joint_codes(coded[0], coded[-1])
    shared = codes[codes.duplicated(keep=False)]
    rows = pd.DataFrame({at: own.loc[shared.index] for at, own in enumerate(search.given.columns.values())})
    differing = shared[~rows.astype(str).duplicated()]
    is_repeat = pd.Series(search.frame.rows.isin(differing.index[differing.duplicated()]))
    key = Expectation("unique", {"columns": list(map(label_of, keys))})
    claim = Claim("near_key", "has {cells}", INFO if keys[1:] else WARNING)
    found = search.finding(claim, keys, is_repeat, expectation=key)
    values = zip(*(cells.values for cells in found.cells), strict=True)
    examples = list(dict.fromkeys(", ".join(map(display.cell, own)) for own in values))[:3]
    subject = f"{keys[0]} and {keys[1]} together identify" if keys[1:] else f"{keys[0]} identifies"
    listed = display.listing([f"({one})" if keys[1:] else one for one in examples])
    said = f"{subject} a row, but for {display.count(found.rows, 'repeat')}"
    yield replace(found, message=f"{said} with other values in other columns: {listed}.")


def _lone_key(search: CellSearch) -> list[ColumnKey]:
    """The first that is named as an id. Where another never repeats, they may be those of other tables."""
    named = [key for key in search.keys if hint_of(key) == KEY and search.meaning(key).is_unique]
    coded = [own for key in named if (own := search.coded(key))]
    if not named or len(coded) < len(named) or (rows := coded[0].counts.sum()) < _FEWEST_ROWS:
        return []
    repeats = [own.counts.sum() - len(own.counts) for own in coded]
    return named[:1] if all(repeats) and repeats[0] <= max(_MOST_REPEATS * rows, _FEW) else []


def _pair(search: CellSearch) -> list[ColumnKey]:
    return [key for pair in search.pair_keys[:1] if pair.repeats for key in (pair.first, pair.second)]
