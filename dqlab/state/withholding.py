"""What a state that is made for sharing leaves out of its summaries.

The extremes of a window are values of its rows, and so is the mean of a window with one row. This follows
the cell suppression of official statistics: a threshold on a cell's size, and secondary suppression so
that a total less the other cells does not give a withheld one back. It is not differential privacy.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from dqlab.summaries.by_cell import CellSummary
from dqlab.summaries.cells import Cells
from dqlab.summaries.column import COLUMN, ColumnSummary
from dqlab.summaries.comoments import CoMoments
from dqlab.summaries.contingency import JOINT
from dqlab.summaries.duplicates import KEYS
from dqlab.summaries.moments import Moments
from dqlab.summaries.request import Columns, Summaries, SummaryRequest
from dqlab.summaries.stamps import Stamps
from dqlab.summaries.typed import EXTREMES, MOMENTS, SPREAD, TypedSummary
from dqlab.table import exact

FEWEST_VALUES = 10
# A count and four moments can be solved for fewer distinct values than this.
_FEWEST_DISTINCT = 5
# An app lists so many of a column's most frequent values.
_SHOWN_VALUES = 10
_MOST_EXPOSED = 0.1

T = TypeVar("T")


def is_private(need: SummaryRequest) -> bool:
    """Hashes of keys can be matched with guesses, and a user's metric may hold anything."""
    return need.scanner == KEYS or need.scanner.call is not None


def without_values(summaries: Summaries) -> Summaries:
    """With no value counts, no group's name, and no figure of a window or group that gives a value back."""
    hidden: dict[Columns, np.ndarray] = {}
    found: Summaries = {}
    summaries = _with_small_columns_blurred(summaries)
    # A group that is withheld must be so in every window.
    for need in sorted(summaries, key=lambda need: need.scanner.name != "groups"):
        summary = summaries[need]
        if isinstance(summary, CellSummary):
            cells, content = summary.cells, summary.content
            is_hidden = _is_small(content) | _is_uniform(content)
            if need.scanner.name == "groups":
                is_hidden = _with_secondary(is_hidden, content, cells.groups * 0)
                hidden[need.columns] = cells.groups[is_hidden]
            else:
                is_hidden |= np.isin(cells.groups, hidden.get(need.columns, cells.groups[:0]))
                is_hidden = _with_secondary(is_hidden, content, cells.groups)
            found[need] = CellSummary(replace(cells, labels={}), _withheld(content, is_hidden))
        elif not is_private(need) and need.scanner.name not in (JOINT.name, "stamps"):
            found[need] = _of_all_rows(summary, strictly=True)
    return found


def for_app(summaries: Summaries) -> Summaries:
    """With the value counts of only those columns whose every value is shown.

    An app draws each window's mean. It does without if the means would be a fair part of the rows.
    """
    listed = {
        need.columns[0]
        for need, summary in summaries.items()
        if need.scanner == COLUMN and need.columns and _distinct(summary)[0] <= _SHOWN_VALUES
    }
    found: Summaries = {}
    for need, summary in summaries.items():
        is_listed = listed.issuperset(need.columns)
        if isinstance(summary, CellSummary):
            content = summary.content
            is_hidden = _is_small(content) | (not is_listed and _is_constant(content))
            sizes = _sizes(content)
            is_hidden &= sizes[is_hidden].sum() > _MOST_EXPOSED * sizes.sum()
            if is_hidden.any() or not is_listed or isinstance(content, CoMoments):
                is_hidden = _with_secondary(is_hidden, content, summary.cells.groups)
                summary = CellSummary(summary.cells, _withheld(content, is_hidden))
            found[need] = summary
        elif isinstance(summary, ColumnSummary) and is_listed:
            found[need] = summary
        elif not is_private(need) and (is_listed or need.scanner != JOINT):
            found[need] = _of_all_rows(summary)
    return found


def naming_only(
    summaries: dict[SummaryRequest, tuple[object, ...]], groups: list[int]
) -> dict[SummaryRequest, tuple[object, ...]]:
    """With the names of only these groups."""

    def renamed(part: T) -> T:
        if isinstance(part, CellSummary):
            return replace(part, cells=renamed(part.cells))
        if isinstance(part, Cells | Stamps):
            return replace(part, labels={code: part.labels[code] for code in groups if code in part.labels})
        return part

    return {need: tuple(map(renamed, pieces)) for need, pieces in summaries.items()}


def _with_small_columns_blurred(summaries: Summaries) -> Summaries:
    """The extremes and moments of a few values can be solved for them, so only their mean stays."""
    found = dict(summaries)
    for need, column in summaries.items():
        if need.scanner != COLUMN or not need.columns:
            continue
        for family, lane in column.lanes.items():
            if not (lane.tally and 0 < lane.count[0] < FEWEST_VALUES):
                continue
            level = SPREAD if lane.distinct[0][0] > 1 and lane.withheld[0] < MOMENTS else MOMENTS
            mean = lane.tally.low.astype(float)[0] + lane.tally.offset[0] if level == SPREAD else np.nan
            for other, held in found.items():
                content = held.content if isinstance(held, CellSummary) else held
                if other.columns == need.columns and isinstance(content, ColumnSummary):
                    blurred = _mean_only(content.lane(family), mean, level if held is content else MOMENTS)
                    fresh = ColumnSummary(content.rows, content.lanes | {family: blurred})
                    found[other] = fresh if held is content else CellSummary(held.cells, fresh)
    return found


def _mean_only(lane: TypedSummary, mean: float, level: int) -> TypedSummary:
    digest = lane.digested()
    assert digest.tally is not None
    count, known = digest.count, np.nan_to_num(mean)
    low, high = (np.full_like(digest.tally.low, rounded(known)) for rounded in (np.floor, np.ceil))
    total, unknown = digest.tally.total if level == SPREAD else count * 0, np.where(count > 0, np.nan, 0)
    offset = np.where(count > 0, mean - np.floor(known), 0)
    tally = Moments(count, low, high, total, offset, unknown, unknown, unknown, count * 0, count * 0)
    return TypedSummary(lane.family, None, replace(digest, tally=tally, withheld=level * (count > 0)))


def _sizes(content: ColumnSummary | CoMoments) -> np.ndarray:
    return content.count if isinstance(content, CoMoments) else content.present


def _distinct(content: ColumnSummary) -> np.ndarray:
    return sum((lane.distinct[1] for lane in content.lanes.values()), start=content.rows * 0)


def _is_small(content: ColumnSummary | CoMoments) -> np.ndarray:
    return (_sizes(content) > 0) & (_sizes(content) < FEWEST_VALUES)


def _is_uniform(content: ColumnSummary | CoMoments) -> np.ndarray:
    """Cells with few distinct values. In a flag, which has no more, a mean is only a share."""
    if isinstance(content, CoMoments):
        return _is_constant(content)
    lane = content.ordered
    if (tally := lane.tally) is None or not (filled := lane.count > 0).any():
        return content.rows < 0
    distinct = lane.distinct[1]
    in_all = max(distinct.max(), len(np.unique(np.append(tally.low[filled], tally.high[filled]))))
    return filled & (distinct < min(_FEWEST_DISTINCT, (in_all + 1) // 2))


def _is_constant(content: ColumnSummary | CoMoments) -> np.ndarray:
    if isinstance(content, CoMoments):
        sides = ((content.aa, content.origin_a), (content.bb, content.origin_b))
        return (content.count > 0) & np.any(
            [(squares == 0) & (origin != 0) for squares, origin in sides], axis=0
        )
    lane = content.ordered
    assert lane.tally is not None
    return (lane.distinct[1] == 1) & (lane.tally.zeros == 0)


def _with_secondary(
    is_hidden: np.ndarray, content: ColumnSummary | CoMoments, totals: np.ndarray
) -> np.ndarray:
    """Also the smallest other cell of each total that has a hidden one."""
    sizes = _sizes(content)
    others = np.flatnonzero(~is_hidden & (sizes > 0) & np.isin(totals, totals[is_hidden]))
    others = others[np.argsort(sizes[others], kind="stable")]
    is_hidden = is_hidden.copy()
    is_hidden[others[np.unique(totals[others], return_index=True)[1]]] = True
    return is_hidden


def _of_all_rows(summary: object, *, strictly: bool = False) -> object:
    if isinstance(summary, CoMoments):
        return _pair_withheld(summary, _is_small(summary) & ((summary.count < summary.rows) | strictly))
    return summary.without_values() if isinstance(summary, ColumnSummary) else summary


def _withheld(content: ColumnSummary | CoMoments, is_hidden: np.ndarray) -> ColumnSummary | CoMoments:
    if isinstance(content, CoMoments):
        return _pair_withheld(content, is_hidden)
    lanes = {family: _lane_withheld(lane, is_hidden) for family, lane in content.lanes.items()}
    return ColumnSummary(content.rows, lanes)


def _lane_withheld(lane: TypedSummary, is_hidden: np.ndarray) -> TypedSummary:
    """The extremes of the whole column take the place of each cell's, and still bound its values."""
    digest, filled = lane.digested(), lane.count > 0
    if (tally := digest.tally) is None or not filled.any():
        return lane.without_values()
    is_hidden = filled & is_hidden
    low = np.full_like(tally.low, tally.low[filled].min())
    high = np.full_like(tally.high, tally.high[filled].max())
    offset = np.where(filled, exact.rise(np.where(filled, tally.low, low), low) + tally.offset, 0)
    offset, m2, m3, m4 = (np.where(is_hidden, np.nan, own) for own in (offset, tally.m2, tally.m3, tally.m4))
    total, zeros, negatives = (
        np.where(is_hidden, 0, own) for own in (tally.total, tally.zeros, tally.negatives)
    )
    tally = Moments(tally.count, low, high, total, offset, m2, m3, m4, zeros, negatives)
    withheld = np.maximum(np.where(is_hidden, MOMENTS, EXTREMES * filled), lane.withheld)
    return TypedSummary(lane.family, None, replace(digest, tally=tally, withheld=withheld))


def _pair_withheld(pair: CoMoments, is_hidden: np.ndarray) -> CoMoments:
    """An origin is a value of some row, so the mean takes its place."""
    means = [
        np.where(pair.count > 0, origin.astype(float) + offset, 0)
        for origin, offset in ((pair.origin_a, pair.offset_a), (pair.origin_b, pair.offset_b))
    ]
    figures = (*means, pair.count * 0.0, pair.count * 0.0, pair.aa, pair.bb, pair.ab)
    return CoMoments(pair.rows, pair.count, *(np.where(is_hidden, np.nan, own) for own in figures))
