"""Values outside the bounds that follow from a column's meaning: a latitude of 105, or month 13."""

import numpy as np

from dqlab.baselines.tails import TailValues
from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.finding import ERROR, WARNING
from dqlab.detectors.values.ordered import OrderedValues, WrongValues
from dqlab.meanings import names
from dqlab.table import kinds
from dqlab.table.meanings import CALENDAR, CALENDAR_PART, COORDINATE, COUNT, FLAG, RATING, SHARE, YEAR

# The tail of a share or a rating can pass its usual end, as enrolment passes 100%. Values are no such tail
# if this share of the rows is nearer to the end, on its inside, than they are.
_CROWDED = 0.02


def out_of_bounds(ordered: OrderedValues, side: TailValues) -> WrongValues | None:
    column, meaning = ordered.column, ordered.column.meaning
    low, high = CALENDAR[YEAR] if meaning.name == YEAR else (meaning.low, meaning.high)
    if ordered.family != kinds.NUMBER or (limit := high if side.sign > 0 else low) is None:
        return None
    # A sum of shares may pass 1 by rounding.
    excess = side.sign * (side.values.astype(float) - limit) - 1e-6 * abs(limit)
    count = int(np.count_nonzero(excess > 0))
    is_sure = meaning.is_given or meaning.name in (COORDINATE, CALENDAR_PART)
    if not 0 < count < len(excess) or not (is_sure or _is_firm(ordered, side, excess, count)):
        return None
    rows, values = int(side.rows[:count].sum()), side.values[:count]
    what = {"percent": "percentage", "yearday": "day of the year"}.get(meaning.detail, meaning.detail)
    sentence = (
        f"is {'above' if side.sign > 0 else 'below'} {limit} in {display.count(rows, 'row')}, "
        f"which no {what or meaning.name} {'can' if is_sure else 'should'} be: {ordered.listed(values)}."
    )
    found = column.finding(ERROR if is_sure else WARNING, "out_of_bounds", rows, sentence)
    return WrongValues(
        ordered.beyond(found, side, count, limit),
        values,
        chances.IMPOSSIBLE_VALUE if is_sure else chances.PAST_A_USUAL_BOUND,
    )


def _is_firm(ordered: OrderedValues, side: TailValues, excess: np.ndarray, count: int) -> bool:
    """Whether a bound that was inferred holds: the name says so, and the values do not just run past it."""
    name, hint = ordered.column.meaning.name, names.hint_of(ordered.column.key)
    if name == FLAG or not hint:
        return False
    if name == YEAR or (name == COUNT and hint == COUNT):
        return True
    if name not in (SHARE, RATING):
        return False
    is_whole_scale = (
        name == RATING and ordered.column.meaning.is_whole and side.rows[count] > 10 * side.rows[0]
    )
    return bool(
        is_whole_scale
        or side.rows[count:][-excess[count:] < excess[count - 1]].sum() > _CROWDED * ordered.total
    )
