"""Values in another unit: a second mode, which one usual conversion makes just like the other values."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dqlab.baselines.tails import TailValues
from dqlab.detectors import chances
from dqlab.detectors.finding import WARNING, share_of
from dqlab.detectors.values.ordered import OrderedValues, WrongValues, vocabulary
from dqlab.table import kinds
from dqlab.table.meanings import AMOUNT, COUNT, RATING, SHARE


class Conversion(NamedTuple):
    """The larger number is `factor` times the smaller, plus `offset`."""

    factor: float
    units: str = ""
    offset: float = 0

    def undone(self, values: np.ndarray, sign: int) -> np.ndarray:
        """Of values that are too large, or with a negative `sign` too small."""
        return (values - self.offset) / self.factor if sign > 0 else values * self.factor + self.offset

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """A mere factor moves all logarithms alike."""
        return values if self.offset else np.log(values)


_POWERS = (Conversion(100), Conversion(1000), Conversion(10**6))
# Smaller factors turn up by chance, so they count only where the name has a word for their dimension.
_NAMED = {
    vocabulary(
        "height length width depth distance elevation altitude cm mm km altura estatura taille größe länge"
    ): (
        Conversion(3.28084, "feet and metres"),
        Conversion(10, "millimetres and centimetres"),
        Conversion(2.54, "centimetres and inches"),
        Conversion(30.48, "centimetres and feet"),
        Conversion(1.609344, "kilometres and miles"),
    ),
    vocabulary("weight mass kg lb lbs peso poids gewicht"): (
        Conversion(2.204623, "pounds and kilograms"),
        Conversion(28.349523, "grams and ounces"),
    ),
    vocabulary("speed velocity mph kmh"): (
        Conversion(1.609344, "km/h and mph"),
        Conversion(3.6, "km/h and m/s"),
    ),
    vocabulary("duration time runtime seconds minutes hours"): (
        Conversion(60, "seconds and minutes, or minutes and hours"),
    ),
    vocabulary("age"): (Conversion(12, "months and years"),),
    vocabulary("temp temperature temperatur temperatura température tmin tmax celsius fahrenheit"): (
        Conversion(1.8, "°F and °C", 32),
        Conversion(1, "kelvins and °C", 273.15),
    ),
}
# Fewer values are plain extremes, and a larger share of the rows is a group in its own right.
_FEWEST_VALUES, _MOST_ROWS, _FEWEST_OTHERS = 5, 0.3, 30
# It takes more rows to show a small factor, or small values in a column that goes down to 0 anyway.
_FEWEST_IF_WEAK = 15
# Modes that are fewer interquartile ranges apart overlap too much to tell which one a value is from.
_APART, _IQR_TO_SD = 3.5, 1 / 1.349
# Between two modes is a valley: this share of the way has at most this share of the smaller one's rows.
_VALLEY, _IN_THE_VALLEY = 1 / 6, 0.4
# Two samples of one distribution differ by more than this Kolmogorov-Smirnov statistic once in fifty.
_ALIKE = 1.5


def other_unit(ordered: OrderedValues, side: TailValues) -> WrongValues | None:
    if ordered.family != kinds.NUMBER or ordered.column.meaning.name not in (AMOUNT, COUNT, RATING, SHARE):
        return None
    if len(ordered.values) < 3 * _FEWEST_VALUES or not (readings := list(_readings(ordered, side))):
        return None
    _, conversion, wrong = min(readings, key=lambda reading: reading[0])
    column, rows = ordered.column, int(side.rows[np.isin(side.values, wrong)].sum())
    how = f"{round(conversion.factor, 2):,} times too" if not conversion.offset else "too"
    between = f", as between {conversion.units}" if conversion.units else ""
    sentence = (
        f"seems to be in another unit in {share_of(rows, column.rows)}, which are "
        f"{'' if conversion.offset else 'about '}{how} {'large' if side.sign > 0 else 'small'}{between}: "
        f"{ordered.listed(wrong)}. The other values run from {ordered.without(wrong).span()}."
    )
    found = column.finding(WARNING, "wrong_unit", rows, sentence)
    if wrong[0] == side.values[0]:
        found = ordered.beyond(found, side, len(wrong))
    corrected = [float(f"{value:.12g}") for value in conversion.undone(wrong.astype(float), side.sign)]
    return WrongValues(found, wrong, chances.WRONG_UNIT, corrected)


def _readings(ordered: OrderedValues, side: TailValues) -> Iterator[tuple[float, Conversion, np.ndarray]]:
    """Each conversion that fits, with how far its values then are from the others, and those values."""
    named = [one for words, own in _NAMED.items() if ordered.words & words for one in own]
    least, most = float(ordered.values[int(ordered.values[0] == 0)]), float(ordered.values[-1])
    for conversion in (*_POWERS, *named):
        if not conversion.offset and not 0 < least * conversion.factor < most:
            continue
        # Zero is the same under any factor, and would lie among the small values.
        kept = slice(None) if conversion.offset else side.values > 0
        stored, rows = side.values[kept], side.rows[kept]
        values, outer = stored.astype(float), np.cumsum(rows)
        if count := _second_mode(values, outer, conversion, side.sign):
            odd, usual = outer[count - 1], outer[-1] - outer[count - 1]
            is_weak = conversion.factor < 10 or (side.sign < 0 and ordered.values[0] == 0)
            if is_weak and not conversion.offset and odd < _FEWEST_IF_WEAK:
                continue
            sides = conversion.undone(values[:count], side.sign), values[count:]
            converted, others = (-side.sign * conversion.scaled(own) for own in sides)
            distance = _distance(converted, others, outer)
            if distance <= min(max(_ALIKE * np.sqrt(1 / odd + 1 / usual), 0.2), 0.6):
                yield distance, conversion, stored[:count]


def _second_mode(values: np.ndarray, outer: np.ndarray, conversion: Conversion, sign: int) -> int:
    """How many of the first values are likelier in the other unit. `outer` adds up their rows."""
    count, odd = 0, 0
    for _ in range(2):  # The second round measures the usual values without the odd ones.
        quartiles = values[np.searchsorted(outer, odd + (outer[-1] - odd) * np.array([0.25, 0.5, 0.75]))]
        near, middle, far = sign * conversion.scaled(quartiles)
        shift = sign * conversion.scaled(conversion.undone(quartiles[1], -sign)) - middle
        if shift <= 0 or sign * conversion.scaled(values[_FEWEST_VALUES - 1]) <= middle + shift / 2:
            return 0
        # Where two normal modes of these sizes are equally dense.
        odds = np.log((outer[-1] - odd) / odd) if odd else 0
        border = middle + shift / 2 + ((near - far) * _IQR_TO_SD) ** 2 * odds / shift
        heights = sign * conversion.scaled(values)
        count = int(np.sum(heights > border))
        if count < _FEWEST_VALUES or (odd := outer[count - 1]) > _MOST_ROWS * outer[-1]:
            return 0
    # A wide gap near the border is the better one, as it is beside values that end abruptly.
    first, last = (int(np.sum(heights > border + way * _VALLEY * shift)) for way in (1, -1))
    gaps = -np.diff(heights[max(first, _FEWEST_VALUES) - 1 : last + 1])
    if len(gaps) and gaps.max() >= max(near - far, _VALLEY * shift):
        count = max(first, _FEWEST_VALUES) + int(gaps.argmax())
        last = int(np.sum(heights > middle + shift / 2))
    is_apart = shift >= _APART * (near - far) and outer[last - 1] <= (1 + _IN_THE_VALLEY) * outer[count - 1]
    return count if is_apart and outer[-1] - outer[count - 1] >= _FEWEST_OTHERS else 0


def _distance(converted: np.ndarray, others: np.ndarray, outer: np.ndarray) -> float:
    """The Kolmogorov-Smirnov distance between two sets of rising values."""
    count = len(converted)
    own = np.append(0, outer[:count]) / outer[count - 1]
    theirs = (outer[count - 1 :] - outer[count - 1]) / (outer[-1] - outer[count - 1])
    # Values that differ only by rounding tie.
    below, at_most = (theirs[np.searchsorted(others, converted + slack)] for slack in (-1e-3, 1e-3))
    return float(max((own[1:] - at_most).max(), (below - own[:-1]).max()))
