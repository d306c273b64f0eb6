"""Values in another unit: a group apart from the rest, which one usual factor makes just like them."""

import numpy as np

from dqlab.baselines.tails import TailValues
from dqlab.detectors import chances
from dqlab.detectors.finding import WARNING, share_of
from dqlab.detectors.values.ordered import OrderedValues, WrongValues
from dqlab.table import kinds
from dqlab.table.meanings import AMOUNT, COUNT, RATING, SHARE

_POWERS: dict[float, str] = dict.fromkeys((100, 1000, 10**6), "")
# Smaller factors turn up by chance, so they count only where the name has a word for their dimension.
_CONVERSIONS: dict[str, dict[float, str]] = {
    "height length width depth distance elevation altitude": {
        3.28084: "feet and metres",
        10: "millimetres and centimetres",
        2.54: "centimetres and inches",
        30.48: "centimetres and feet",
        1.609344: "kilometres and miles",
    },
    "weight mass": {2.204623: "pounds and kilograms", 28.349523: "grams and ounces"},
    "speed velocity": {1.609344: "km/h and mph", 3.6: "km/h and m/s"},
    "duration time runtime": {60: "seconds and minutes, or minutes and hours"},
    "age": {12: "months and years"},
}
# Fewer values are plain extremes, and a larger share of the rows is a group in its own right.
_FEWEST_VALUES, _MOST_ROWS, _FEWEST_OTHERS = 5, 0.3, 30

# The tails of two large groups meet, so this share of the values may lie in the gap, on each side.
_STRAYS, _FEWEST_WITH_STRAYS = 0.08, 20
# Two samples of one distribution differ by more than this Kolmogorov-Smirnov statistic once in fifty.
_ALIKE = 1.5


def other_unit(ordered: OrderedValues, side: TailValues) -> WrongValues | None:
    if ordered.family != kinds.NUMBER or ordered.column.meaning.name not in (AMOUNT, COUNT, RATING, SHARE):
        return None
    # Zero is the same in every unit, and would lie among the small values.
    if ordered.values[0] < 0 or len(ordered.values) < 3 * _FEWEST_VALUES:
        return None
    is_positive = side.values > 0
    values, rows = side.values[is_positive], side.rows[is_positive]
    logs, outer = -side.sign * np.log(values.astype(float)), np.cumsum(rows)
    reach = int(np.searchsorted(outer, _MOST_ROWS * outer[-1], side="right"))
    if reach < _FEWEST_VALUES:
        return None
    # Gaps are wide at the far end of any tail, so those further in weigh more.
    steps = np.diff(logs[_FEWEST_VALUES - 1 : reach + 1])
    count = _FEWEST_VALUES + int((steps * np.sqrt(_FEWEST_VALUES + np.arange(len(steps)))).argmax())
    strays = min(max(int(_STRAYS * (count - _FEWEST_WITH_STRAYS)), 0), len(logs) - count - 1)
    gap = logs[count + strays] - logs[count - 1 - strays]
    odd, usual = outer[count - 1], outer[-1] - outer[count - 1]
    quartiles = np.array([0.25, 0.75])
    [own], [others] = (
        np.diff(logs[np.searchsorted(outer, at)]) for at in (odd * quartiles, odd + usual * quartiles)
    )
    # The far end of a tail is wider than the rest, and has gaps like this one within it.
    if usual < _FEWEST_OTHERS or gap < max(own, others) or own > 3 * others:
        return None
    factors = dict(_POWERS)
    for words, conversions in _CONVERSIONS.items():
        factors |= conversions if ordered.words.intersection(words.split()) else {}
    distance, factor = min((_distance(logs, outer, count, np.log(factor)), factor) for factor in factors)
    # Among values that are nearly as wide as the factor, a group lies that far off by chance.
    if gap < np.log(factor) / 4:
        return None
    if distance > min(max(_ALIKE * np.sqrt(1 / odd + 1 / usual), 0.2), 0.6):
        return None
    wrong, column = values[:count], ordered.column
    between = f", as between {factors[factor]}" if factors[factor] else ""
    sentence = (
        f"seems to be in another unit in {share_of(int(odd), column.rows)}, which are about "
        f"{round(factor, 2):,} times too {'large' if side.sign > 0 else 'small'}{between}: "
        f"{ordered.listed(wrong)}. The other values run from {ordered.without(wrong).span()}."
    )
    found = column.finding(WARNING, "wrong_unit", int(odd), sentence)
    if side.sign > 0 or is_positive.all():
        found = ordered.beyond(found, side, count)
    corrected = [float(f"{value:.12g}") for value in wrong.astype(float) / float(factor) ** side.sign]
    return WrongValues(found, wrong, chances.WRONG_UNIT, corrected)


def _distance(logs: np.ndarray, outer: np.ndarray, count: int, shift: float) -> float:
    """The Kolmogorov-Smirnov distance between the first values, shifted, and the others."""
    own = np.append(0, outer[:count]) / outer[count - 1]
    others = (outer[count - 1 :] - outer[count - 1]) / (outer[-1] - outer[count - 1])
    # Values that differ only by rounding tie.
    below, at_most = (
        others[np.searchsorted(logs[count:], logs[:count] + shift + slack)] for slack in (-1e-3, 1e-3)
    )
    return float(max((own[1:] - at_most).max(), (below - own[:-1]).max()))
