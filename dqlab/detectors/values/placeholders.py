"""Numbers and dates that stand for a missing value: -999, 1970-01-01 and their like."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.baselines.tails import TailValues
from dqlab.detectors import chances
from dqlab.detectors.finding import ERROR, WARNING, share_of
from dqlab.detectors.values.ordered import OrderedValues, WrongValues
from dqlab.summaries.counts import Counts
from dqlab.table import kinds
from dqlab.table.meanings import YEAR
from dqlab.table.parsing import markers

_OUTERMOST = 12
_DAY = 86_400 * 10**9
_DAYS = sorted(int(np.datetime64(day, "D").astype(int)) * _DAY for day in markers.DAYS)
_YEARS = frozenset(int(day[:4]) for day in markers.DAYS)
# A date among the others is a placeholder from so many rows, if it has so many times those of its peers.
_FEWEST_ON_A_DAY, _TIMES_ITS_PEERS = 4, 2.6
# What surveys write for "refused", "don't know" and "no answer", and the rows that show a scale's top in use.
_SURVEY_CODES, _ROWS_AT_THE_TOP = (7, 8, 9, 77, 88, 97, 98, 99), 20


def placeholders(ordered: OrderedValues) -> WrongValues | None:
    column, family = ordered.column, ordered.family
    found = _spikes(ordered.counts) if family == kinds.NUMBER else ordered.values[:0]
    rest = ordered.without(found) if len(found) else ordered
    for _ in range(3):  # One at the far end can hide another's gap.
        outer = np.concatenate([_placeholders(side, family) for side in (rest.low, rest.high)])
        if not len(outer):
            break
        found, rest = np.union1d(found, outer), rest.without(outer)
    is_sure = bool(len(found) if family != kinds.NUMBER else np.any((found < -1) | (found > 1000)))
    if kinds.kind_of_family(family) == kinds.TIMESTAMP and len(inner := _crowded_days(rest)):
        found, rest, is_sure = np.union1d(found, inner), rest.without(inner), False
    if column.meaning.name == YEAR and len(first := _first_year(rest)):
        found, rest = np.union1d(found, first), rest.without(first)
    if family == kinds.NUMBER and len(codes := _beyond_a_scale(rest)):
        found, rest = np.union1d(found, codes), rest.without(codes)
    if not len(found) or not len(rest.values):
        return None
    rows = int(ordered.times(found).sum())
    sentence = (
        f"seems to have missing values in disguise, in {share_of(rows, column.rows)}: "
        f"{ordered.listed(found)}. The other values run from {rest.span()}."
    )
    finding = column.finding(ERROR if is_sure else WARNING, "disguised_missing", rows, sentence)
    return WrongValues(
        replace(finding, placeholders=ordered.stored(found)),
        found,
        chances.USUAL_PLACEHOLDER if is_sure else chances.DOUBTFUL_PLACEHOLDER,
    )


def _first_year(ordered: OrderedValues) -> np.ndarray:
    """The year of a placeholder date, such as 1900, where several rows have it and the next is far later."""
    years = ordered.values
    is_apart = (
        len(years) >= 10 and years[0] in _YEARS and years[1] - years[0] >= 10 * np.median(np.diff(years))
    )
    return years[: int(is_apart and ordered.rows[0] >= 3)]


def _beyond_a_scale(ordered: OrderedValues) -> np.ndarray:
    """As 8 and 9 after 1 to 5. The top of a scale is in use, where a count would trail off with gaps."""
    values, rows = ordered.values, ordered.rows
    steps = int(np.sum(values - values[0] == np.arange(len(values)))) if len(values) <= _OUTERMOST else 0
    if not 2 <= steps < len(values) or values[0] not in (0, 1) or values[steps] < values[steps - 1] + 3:
        return values[:0]
    is_scale = (
        rows[steps - 1] >= max(_ROWS_AT_THE_TOP, rows.max() / 20) and rows[steps:].sum() <= rows.sum() / 5
    )
    is_coded = is_scale and values[-1] % 10 == 9 and np.isin(values[steps:], _SURVEY_CODES).all()
    return values[steps:] if is_coded else values[:0]


def _crowded_days(ordered: OrderedValues) -> np.ndarray:
    """The usual placeholders among the other dates, where they are far more frequent than their peers.

    Those are the dates around, and the same day in other years: 1 January may stand for any day of a year.
    """
    values, found = ordered.values, []
    for day in _DAYS:
        if len(values) < 20 or not int(values[0]) - _DAY < day <= int(values[-1]):
            continue
        start, end = np.searchsorted(values, [max(day, int(values[0])), day + _DAY])
        for at in start + np.flatnonzero(ordered.times(values[start:end]) >= _FEWEST_ON_A_DAY):
            around = values[max(at - 10, 0) : at + 11]
            around = around[[not _is_placeholder(value, ordered.family) for value in around]]
            days_away = np.abs(values.astype(float) - float(values[at])) / _DAY
            is_anniversary = (np.abs((days_away + 1) % 365.25 - 1) < 0.8) & (abs(days_away - 1100) < 800)
            peers = ordered.times(np.concatenate([around, values[is_anniversary]]))
            if ordered.times(values[at : at + 1])[0] >= _TIMES_ITS_PEERS * peers.max(initial=1):
                found.append(at)
    return values[found]


def _spikes(counts: Counts) -> np.ndarray:
    """-999 and its like, where they are far more frequent than the values around them."""
    found, low = [], counts.values[: np.searchsorted(counts.values, -min(markers.NINES), "right")]
    for at in np.flatnonzero(np.isin(low, [-nines for nines in markers.NINES])).tolist():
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
