"""Zeros that cannot have been measured, and so are wrong or stand for "unknown"."""

from dataclasses import replace

import numpy as np

from dqlab.detectors import chances
from dqlab.detectors.finding import WARNING, share_of
from dqlab.detectors.values.ordered import OrderedValues, WrongValues, vocabulary
from dqlab.meanings import names
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import AMOUNT, COORDINATE, COUNT, RATING, SHARE, YEAR

KIND = "implausible_zeros"
# The confidence where the values show it, and where only the name does.
APART, _NAMED = chances.ZERO_APART, chances.ZERO_BY_NAME
# What a thing that exists has some of.
_NEVER_ZERO = vocabulary(
    "weight mass height length width diameter radius area volume sqft bmi price cost fare salary gross "
    "budget rent distance mileage runtime passengers occupants guests population glucose cholesterol pulse "
    "systolic diastolic insulin thickness year "
    "preis gewicht größe fläche prix poids taille precio preço preco peso altura salario prezzo prijs"
)
# The longer ones also count at the end of a compound, as in "birthweight".
_ENDINGS = tuple(word for word in _NEVER_ZERO if len(word) >= 5)
# What is often none, also where it qualifies one of the words above.
_MAY_BE_ZERO = vocabulary(
    "tip tips toll tolls delay rain rainfall precip precipitation snow snowfall wind gust discount tax fee "
    "extra other repair damage shipping freight change diff difference delta growth gain loss lost log ln "
    "margin error errors sales sold calls visits pool garage basement porch deck stay trade trading traded "
    "wave per prev previous prior last lag min pct percent share index"
)
# More zeros than this share are a group of their own, such as those who have no job.
_MOST_NAMED, _MOST_UNNAMED, _MOST_NAMED_AND_APART = 0.05, 0.1, 0.4
# The others keep clear of 0 if their least and their first percentile reach these shares of the median.
_LEAST, _FIRST_PERCENTILE = 1 / 3, 0.45
# A few zeros are also suspect if the other values thin out towards 0: up to twice the size of the lowest 2%,
# or 10 rows, there are so many times as many. An even spread would give twice as many.
_FEWEST_ZEROS, _RARE, _LOWEST_ROWS, _THINNING = 3, 0.02, 10, 5
# And they end abruptly, as adults' ages do: the least is this share of that size. Marks trail off to 0.
_ABRUPT = 0.65
_FEWEST_ROWS, _FEWEST_VALUES = 30, 10


def zeros(ordered: OrderedValues) -> WrongValues | None:
    if ordered.family != kinds.NUMBER or not len(zero := ordered.values[ordered.values == 0]):
        return None
    column, rows = ordered.column, int(ordered.times(zero)[0])
    if ordered.total - rows < _FEWEST_ROWS or not (
        confidence := _confidence(ordered, rest := ordered.without(zero))
    ):
        return None
    sentence = (
        f"is 0 in {share_of(rows, column.rows)}, which is implausible and may stand for a missing value. "
        f"The other values run from {rest.span()}."
    )
    expectation = ordered.between(low=0, inclusive="neither") if rest.values[0] > 0 else None
    found = column.finding(WARNING, KIND, rows, sentence)
    return WrongValues(
        replace(found, placeholders=ordered.stored(zero), expectation=expectation), zero, confidence
    )


def may_be_zero(key: ColumnKey) -> bool:
    return not _MAY_BE_ZERO.isdisjoint(names.words_of(key))


def _confidence(ordered: OrderedValues, rest: OrderedValues) -> float:
    """0 if the zeros are plausible."""
    name, zeros = ordered.column.meaning.name, ordered.total - rest.total
    share = zeros / ordered.total
    first, median, last = map(float, rest.quantiles(0.01, 0.5, 0.99))
    if name == COORDINATE:
        # No place is on the equator to the last decimal, but the lines of a grid are.
        is_spike, is_far = zeros >= 5 * rest.rows.max(), first * last > 0 and np.abs(rest.values).min() > 1
        return APART if len(rest.values) >= _FEWEST_VALUES and (is_far or is_spike) else 0
    if name not in (AMOUNT, COUNT, RATING, SHARE, YEAR) or first <= 0 or may_be_zero(ordered.column.key):
        return 0
    positive = rest.values[rest.values > 0].astype(float)
    is_named = bool(ordered.words & _NEVER_ZERO) or any(word.endswith(_ENDINGS) for word in ordered.words)
    is_apart = (
        len(positive) >= _FEWEST_VALUES
        and positive[0] >= 5 * np.median(np.diff(positive[:6]))
        and positive[0] >= _LEAST * median
        and first >= _FIRST_PERCENTILE * median
    )
    if is_apart:
        return APART if share <= (_MOST_NAMED_AND_APART if is_named else _MOST_UNNAMED) else 0
    if zeros >= _FEWEST_ZEROS and share <= _RARE and median > 1 and _thin_out_towards_zero(rest):
        return _NAMED
    # Small values that were rounded give about as many zeros as the next step has rows.
    is_step = len(positive) > 1 and np.isclose(2 * positive[0], positive[1])
    is_smooth = is_step and rest.rows[0] >= 10 and 0.2 < zeros / rest.rows[0] < 5
    is_year = "year" in ordered.words and median < 1000
    return _NAMED if is_named and share <= _MOST_NAMED and not (is_smooth or is_year) else 0


def _thin_out_towards_zero(rest: OrderedValues) -> bool:
    values, below = rest.values.astype(float), np.cumsum(rest.rows)
    if len(values) < 3 * _FEWEST_VALUES or values[0] < 10 * np.diff(values).min():
        return False
    at = np.searchsorted(below, max(_RARE * rest.total, _LOWEST_ROWS))
    return bool(
        values[0] >= _ABRUPT * values[at]
        and below[np.searchsorted(values, 2 * values[at], "right") - 1] >= _THINNING * below[at]
    )
