"""Rows that break the arithmetic which all the others keep."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.defect import Claim
from dqlab.detectors.finding import Finding
from dqlab.detectors.formula_search import formulas
from dqlab.detectors.formulas import Fit
from dqlab.detectors.registry import row_detector
from dqlab.detectors.search import CellSearch
from dqlab.table.labels import ColumnKey


@row_detector("Sums, products and durations")
def broken_arithmetic(search: CellSearch) -> Iterator[Finding]:
    told = np.zeros(len(search.frame.rows), dtype=bool)
    for fit in formulas(search.quantities):
        keys, is_broken = fit.formula.keys, fit.is_broken
        # One wrong cell breaks every formula that it is in.
        if not (is_broken & ~told).any() or _has_a_missing_term(search, fit):
            continue
        # A cell that a dependency has corrected is reported already, but what was computed from it is not.
        corrected = {key: _corrected(search, key) for key in keys}
        source = next((key for key in keys[1:] if corrected[key][is_broken].all()), None)
        if not (is_broken := search.unexplained(is_broken & ~corrected[keys[0]], keys)).any():
            continue
        told |= is_broken
        expected = pd.Series(fit.expected, search.frame.rows)
        if fit.is_duration:
            expected = pd.to_timedelta(expected, unit="s")
        claim = Claim("broken_arithmetic", "has {cells} that break a formula")
        found = search.finding(
            claim, keys, pd.Series(is_broken), expected=expected, expectation=fit.expectation
        )
        first = found.cells[0]
        pairs = zip(first.values[:3], first.expected[:3], strict=True)
        examples = display.listing([f"{display.cell(value)} for {display.cell(due)}" for value, due in pairs])
        rows = f"{found.rows:,} of {display.count(fit.tested, 'row')}"
        said = (
            f"follows the wrong {source} in {rows}" if source else f"equals {fit.formula} in all but {rows}"
        )
        yield replace(found, message=f"{keys[0]} {said}: {examples}.")


def _corrected(search: CellSearch, key: ColumnKey) -> np.ndarray:
    own = (
        one for one in search.defects if one.key == key and one.is_presumed and one.remedy.kind == "correct"
    )
    return search.frame.rows.isin([row for one in own for row in one.old.index])


def _has_a_missing_term(search: CellSearch, fit: Fit) -> bool:
    """Whether it breaks where another column, such as a discount, is not 0."""
    for key, column in search.quantities.items():
        is_used = np.nan_to_num(column.values) != 0
        both = np.sum(is_used & fit.is_broken)
        if key not in fit.formula.keys and both >= 0.8 * fit.is_broken.sum() and both >= 0.5 * is_used.sum():
            return True
    return False
