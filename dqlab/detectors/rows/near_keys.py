"""A pair of columns that identifies all but a few rows."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from dqlab.common import display
from dqlab.detectors.defect import Claim
from dqlab.detectors.finding import INFO, Expectation, Finding
from dqlab.detectors.pair_keys import joint_codes
from dqlab.detectors.registry import row_detector
from dqlab.detectors.search import CellSearch, label_of


@row_detector("Keys of two columns")
def near_keys(search: CellSearch) -> Iterator[Finding]:
    """Rows that are equal throughout are left to the finding on duplicate rows."""
    if search.first_state.options.key or not search.pair_keys or not search.pair_keys[0].repeats:
        return
    keys = list(search.pair_keys[0][:2])
    a, b = map(search.coded, keys)
    if a is None or b is None:
        return
    codes = joint_codes(a, b)
    shared = codes[codes.duplicated(keep=False)]
    rows = pd.DataFrame({at: own.loc[shared.index] for at, own in enumerate(search.given.columns.values())})
    differing = shared[~rows.astype(str).duplicated()]
    is_repeat = pd.Series(search.frame.rows.isin(differing.index[differing.duplicated()]))
    key = Expectation("unique", {"columns": list(map(label_of, keys))})
    found = search.finding(Claim("near_key", "has {cells}", INFO), keys, is_repeat, expectation=key)
    pairs = zip(found.cells[0].values[:3], found.cells[1].values[:3], strict=True)
    examples = display.listing([f"({display.cell(one)}, {display.cell(other)})" for one, other in pairs])
    said = f"{keys[0]} and {keys[1]} together identify a row, but for {display.count(found.rows, 'repeat')}"
    yield replace(found, message=f"{said} with other values in other columns: {examples}.")
