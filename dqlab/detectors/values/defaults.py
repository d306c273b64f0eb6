"""One value that fills many rows of a column whose other values hardly repeat: a default, or a mean."""

from dataclasses import replace

import numpy as np

from dqlab.detectors import chances
from dqlab.detectors.finding import WARNING, share_of
from dqlab.detectors.values.ordered import OrderedValues, WrongValues
from dqlab.table import kinds
from dqlab.table.meanings import AMOUNT, COUNT, SHARE

# It has so many rows and such a share, and so many times the rows of the next commonest value.
_FEWEST_ROWS, _LEAST_SHARE, _TIMES_THE_NEXT = 20, 0.02, 10
_FEWEST_VALUES = 50


def default_value(ordered: OrderedValues) -> WrongValues | None:
    if len(ordered.values) < _FEWEST_VALUES or ordered.counts.opens is not None:
        return None
    at = int(ordered.rows.argmax())
    rows, value, column = int(ordered.rows[at]), ordered.values[at : at + 1], ordered.column
    if rows < max(_FEWEST_ROWS, _LEAST_SHARE * ordered.total):
        return None
    rest = ordered.without(value)
    if rows < _TIMES_THE_NEXT * rest.rows.max() or not (why := _why_suspect(rest, value[0])):
        return None
    sentence = (
        f"is {ordered.shown(value[0])} in {share_of(rows, column.rows)}, which may stand for a missing "
        f"value: {why}, and no other value has over {rest.rows.max():,}."
    )
    found = column.finding(WARNING, "default_value", rows, sentence)
    return WrongValues(replace(found, placeholders=ordered.stored(value)), value, chances.DEFAULT_VALUE)


def _why_suspect(rest: OrderedValues, value: float) -> str:
    """Many frequent values are real, such as a list price or a cap, so it takes a second sign."""
    if kinds.kind_of_family(rest.family) == kinds.TIMESTAMP:
        is_new_year = rest.shown(value)[4:] == "-01-01"
        return "it is the start of a year" if is_new_year else ""
    if rest.family != kinds.NUMBER or rest.column.meaning.name not in (AMOUNT, COUNT, SHARE):
        return ""
    numbers = rest.values.astype(float)
    mean, (first, third) = np.average(numbers, weights=rest.rows), map(float, rest.quantiles(0.25, 0.75))
    # A round number may be near the mean by chance.
    is_round = float(f"{value:.2g}") == value
    is_mean = not is_round and abs(value - mean) <= 0.005 * (third - first)
    return "it is the mean of the others" if is_mean else ""
