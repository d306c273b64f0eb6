"""Placeholders for missing values, and extreme values, among a column's lowest and highest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.baselines import tails
from dqlab.baselines.tails import TailValues
from dqlab.common import display
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import ERROR, WARNING, Expectation, Finding, examples, share_of
from dqlab.detectors.registry import column_detector
from dqlab.metrics.definition import counts_of
from dqlab.summaries.counts import Counts
from dqlab.table import kinds
from dqlab.table.parsing import markers

_OUTERMOST, _ROWS_TO_RECUR = 12, 100


@column_detector("Extreme values", marks_values=True)
def range_ends(column: ColumnEvidence) -> Iterator[Finding]:
    lane = column.summary.ordered
    if column.type.categorical or lane.family == kinds.BOOLEAN or not lane.count[0]:
        return
    counts = counts_of(lane)
    low, high = tails.sides(counts)

    def decoded(values: np.ndarray) -> list[object]:
        return [kinds.decode(lane.family, value, column.type.zone) for value in values]

    placeholders = _spikes(counts) if lane.family == kinds.NUMBER else counts.values[:0]
    for _ in range(3):  # One at the far end can hide another's gap.
        low, high = low.without(placeholders), high.without(placeholders)
        placeholders = np.unique(
            np.concatenate([placeholders, *(_placeholders(side, lane.family) for side in (low, high))])
        )
    low, high = low.without(placeholders), high.without(placeholders)
    if len(placeholders) and len(low.values):
        times = counts.counts[np.isin(counts.values, placeholders)]
        listed = examples(zip(decoded(placeholders), times.tolist(), strict=True))
        span = " to ".join(display.cell(*decoded(side.values[:1])) for side in (low, high))
        sentence = (
            f"seems to have missing values in disguise, in {share_of(int(times.sum()), column.rows)}: "
            f"{listed}. The other values run from {span}."
        )
        is_sure = lane.family != kinds.NUMBER or bool(np.any((placeholders < -1) | (placeholders > 1000)))
        found = column.finding(ERROR if is_sure else WARNING, "disguised_missing", int(times.sum()), sentence)
        yield replace(found, placeholders=tuple(placeholders.tolist()))
    for side, other, word in ((high, low, "highest"), (low, high, "lowest")):
        count, is_sure = tails.extremes(side)
        # A far value that keeps recurring, such as the one long route, is part of the data.
        recurs = not is_sure and side.rows[:count].sum() >= max(_ROWS_TO_RECUR, _ROWS_TO_RECUR * count / 4)
        if count and not recurs:
            rows, mark = int(side.rows[:count].sum()), display.APPROXIMATE if count > side.certain else ""
            listed = examples(
                zip(
                    decoded(side.values[:count]),
                    [1] * count if mark else side.rows[:count].tolist(),
                    strict=True,
                )
            )
            following = display.cell(*decoded(side.values[count : count + 1]))
            amount = mark + display.count(rows, "extreme value")
            sentence = f"has {amount}: {listed}. The next {word} is {mark}{following}."
            found = column.finding(ERROR if is_sure else WARNING, "extreme_values", rows, sentence)
            end, [limit] = "high" if side is high else "low", decoded(side.values[count : count + 1])
            yield replace(
                found,
                valid_range=tuple(sorted([side.values[count], other.values[0]])),
                side=end,
                expectation=Expectation("between", {"column": column.key, end: limit}),
            )


def _spikes(counts: Counts) -> np.ndarray:
    """-999 and its like, where they are far more frequent than the values around them."""
    found = []
    for at in np.flatnonzero(np.isin(counts.values, [-nines for nines in markers.NINES])).tolist():
        around = np.delete(counts.counts[max(at - 10, 0) : at + 11], min(at, 10))
        if len(around) >= 10 and counts.counts[at] >= max(10 * around.max(), 0.005 * counts.row_bounds[-1]):
            found.append(at)
    return counts.values[found]


def _is_placeholder(value: float, family: str) -> bool:
    if family == kinds.NUMBER:
        # Rounded, because a float32 holds -999.9 only roughly.
        return (round(value, 2) if isinstance(value, float) else value) in markers.NUMBERS
    stamp = kinds.decode(family, value)
    return isinstance(stamp, pd.Timestamp) and str(stamp)[:10] in markers.DAYS


def _placeholders(side: TailValues, family: str) -> np.ndarray:
    """The usual placeholders among the outermost values, if they stand apart from the rest."""
    outermost = side.values[: max(min(side.certain, len(side.values) - 1, _OUTERMOST), 0)]
    is_usual = np.array(
        [
            _is_placeholder(v, family) and (family != kinds.NUMBER or v * side.sign > 0)
            for v in outermost.tolist()
        ],
        dtype=bool,
    )
    # A few wild values may lie further out still.
    beyond = np.cumsum(side.rows[: len(outermost)] * ~is_usual)
    for at in reversed(np.flatnonzero(is_usual & (beyond <= side.rows[: len(outermost)] / 3))):
        if _stands_apart(side, int(at), family):
            return outermost[: at + 1][is_usual[: at + 1]]
    return outermost[:0]


def _stands_apart(side: TailValues, at: int, family: str) -> bool:
    heights, value, rows, inner = side.heights()[at:], side.values[at], side.rows[at], side.rows[at + 1 :]
    gap, spread = heights[0] - heights[1], heights[1]
    step = np.median(-np.diff(heights[1:12])) if len(inner) > 1 else np.inf
    nearest = inner[: max(min(10, side.certain - at - 1), 1)]
    is_spike = rows >= 3 and rows >= 3 * np.median(nearest) and len(inner) >= 5
    is_large = family != kinds.NUMBER or abs(value) >= 99
    if family == kinds.NUMBER and value < 0 <= side.values[at + 1]:
        # The only negative number. -1 may just be the end of a scale such as -1, 0, 1.
        is_apart = len(inner) >= 4 and inner.sum() >= 20 and gap >= (2 if rows > 2 else 5) * step
        return bool(is_large or is_apart or (is_spike and rows >= 3 * nearest.max()))
    if not is_large or (
        family == kinds.NUMBER and value > 0 and np.mean(side.values[at + 1 :] % 10 == 9) > 0.5
    ):
        return False  # Prices end in 9.
    is_long_list = rows > 1 and len(inner) >= 10
    if len(inner) >= 2 and gap >= (1 if is_long_list else 8) * spread:
        return True
    return bool(is_spike and gap >= 10 * step and gap >= spread / 10 and is_long_list)
