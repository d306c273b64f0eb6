"""Zeros that only another column shows to be suspect, such as a speed of 0 in flight."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.defect import Claim
from dqlab.detectors.finding import Finding
from dqlab.detectors.registry import row_detector
from dqlab.detectors.search import CellSearch
from dqlab.detectors.values import zeros
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import AMOUNT, CATEGORY

_IN_GROUPS = Claim(zeros.KIND, "has {cells} with an implausible 0")
# Only the first so many categories are tried, so that wide tables stay quick.
_MOST_COLUMNS, _MOST_GROUPS, _FEWEST_ROWS = 20, 12, 100
_RARE = 0.02
# A column says what to expect of an amount if its groups explain this share of the variance.
_EXPLAINED = 0.2


@row_detector("Zeros in groups")
def zeros_in_groups(search: CellSearch) -> Iterator[Finding]:
    categories = [
        key
        for key in search.keys
        if search.meaning(key).name == CATEGORY
        and (coded := search.coded(key))
        and len(coded.counts) <= _MOST_GROUPS
    ][:_MOST_COLUMNS]
    known = {defect.key for defect in search.defects if defect.claim and defect.claim.kind == zeros.KIND}
    for key in search.keys if categories else ():
        if search.meaning(key).name != AMOUNT or key in known or zeros.may_be_zero(key):
            continue
        values = search.numbers(key).to_numpy()
        if 0 < np.sum(values == 0) <= _RARE * np.sum(np.isfinite(values) & (values > 0)) and not np.any(
            values < 0
        ):
            yield from _where_never_small(search, key, values, categories)


def _sums(search: CellSearch, by: ColumnKey, weights: np.ndarray) -> np.ndarray:
    """For each group. Rows in none are left out."""
    coded = search.coded(by)
    assert coded is not None
    return np.bincount(coded.codes + 1, weights, len(coded.counts) + 1)[1:]


def _keep_far_from_zero(positive: np.ndarray) -> bool:
    if len(positive) < _FEWEST_ROWS:
        return False
    step = np.diff(np.unique(positive)).min(initial=np.inf)
    return bool(np.quantile(positive, 0.01) >= np.median(positive) / 2 and positive.min() >= 5 * step)


def _where_never_small(
    search: CellSearch, key: ColumnKey, values: np.ndarray, categories: list[ColumnKey]
) -> Iterator[Finding]:
    """Some groups may come down to 0, as a parked plane does, while others keep far from it."""
    is_positive = (values > 0) & np.isfinite(values)
    centred = np.where(is_positive, values - values[is_positive].mean(), 0)
    explained = [
        np.sum(_sums(search, by, centred) ** 2 / np.maximum(_sums(search, by, is_positive), 1))
        for by in categories
    ]
    if max(explained) <= _EXPLAINED * np.sum(centred**2):
        return
    by = categories[int(np.argmax(explained))]
    coded, groups = search.coded(by), []
    assert coded is not None
    for group in np.flatnonzero(_sums(search, by, values == 0)):
        own = values[is_positive & (coded.codes == group)]
        if _keep_far_from_zero(own):
            groups.append(group)
    if groups:
        is_within = np.isin(coded.codes, groups)
        found = search.finding(_IN_GROUPS, [key], pd.Series(is_within & (values == 0)))
        named = display.listing(sorted(display.quoted(coded.values[group]) for group in groups), joiner="or")
        usual = display.cell(np.quantile(values[is_within & is_positive], 0.01, method="lower"))
        message = (
            f"{key} is 0 in {display.count(found.rows, 'row')} where {by} is {named}, which is implausible: "
            f"99% of the others there are at least {usual}."
        )
        yield replace(found, message=message)
