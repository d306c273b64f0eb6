"""Rows that break the arithmetic which all the others keep."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.defect import Claim
from dqlab.detectors.finding import Finding
from dqlab.detectors.formula_search import formulas
from dqlab.detectors.formulas import EXACT, Fit, Quantity
from dqlab.detectors.registry import row_detector
from dqlab.detectors.search import CellSearch
from dqlab.meanings.text import CLOCK
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import TIME

# Rounding along the way can cost so many units of the last digit.
_LAST_DIGITS = 3


@row_detector("Sums, products and durations")
def broken_arithmetic(search: CellSearch) -> Iterator[Finding]:
    told = np.zeros(len(search.frame.rows), dtype=bool)
    for fit in formulas(search.quantities | _clocks(search)):
        keys, is_broken = fit.formula.keys, _clearly_broken(search, fit)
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
        pairs = zip(first.values[:50], first.expected[:50], strict=True)
        shown = dict.fromkeys(f"{display.cell(value)} for {display.cell(due)}" for value, due in pairs)
        examples = display.listing(list(shown)[:3])
        rows = f"{found.rows:,} of {display.count(fit.tested, 'row')}"
        said = (
            f"follows the wrong {source} in {rows}" if source else f"equals {fit.formula} in all but {rows}"
        )
        yield replace(found, message=f"{keys[0]} {said}: {examples}.")


def _clocks(search: CellSearch) -> dict[ColumnKey, Quantity]:
    """The times of day, if there are two to take a difference of."""
    keys = [key for key in search.keys if search.meaning(key).name == TIME and len(search.words(key))]
    keys = [key for key in keys if key not in search.quantities]
    found = {}
    for key in keys if len(keys) > 1 else ():
        if coded := search.coded(key):
            parts = coded.values.astype(str).str.lower().str.extract(CLOCK)
            hours, minutes, seconds = (parts[at].astype(float).to_numpy() for at in range(3))
            hours = np.where(parts[3].isna(), hours, hours % 12 + 12 * parts[3].isin(["p"]))
            since = np.append(3600 * hours + 60 * minutes + np.nan_to_num(seconds), np.nan)
            found[key] = Quantity.of(since[coded.codes], is_time=True, is_clock=True)
    return found


def _clearly_broken(search: CellSearch, fit: Fit) -> np.ndarray:
    """Where most of the breaks are in the last digit, figures were rounded along the way."""
    target = search.quantities[fit.formula.target]
    is_close = np.abs(target.values - fit.expected) <= (_LAST_DIGITS + 0.5) * target.step
    is_rounding = fit.rounding != EXACT and 2 * np.sum(is_close & fit.is_broken) > fit.is_broken.sum()
    return np.asarray(fit.is_broken & ~(is_close & is_rounding))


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
