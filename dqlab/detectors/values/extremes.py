"""Values that lie beyond a gap which the column's own tail cannot explain."""

import numpy as np

from dqlab.baselines import tails
from dqlab.baselines.tails import TailValues
from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.finding import ERROR, WARNING, examples
from dqlab.detectors.values.ordered import OrderedValues, WrongValues
from dqlab.meanings import names
from dqlab.table.meanings import CODE, COORDINATE, KEY

# Far values that have so many rows each, such as the one long route, are part of the data.
_ROWS_TO_RECUR = 3
# More far places than this share, or these few, are another region.
_FAR_PLACES, _FEW = 0.001, 3


def extremes(ordered: OrderedValues, side: TailValues) -> WrongValues | None:
    count, is_sure = tails.extremes(side)
    values, rows = side.values[:count], int(side.rows[:count].sum())
    if not count or _may_be_real(ordered, side, count, is_sure):
        return None
    mark = display.APPROXIMATE if count > side.certain else ""
    listed = examples((value, 1) for value in ordered.decoded(values)) if mark else ordered.listed(values)
    following = (
        f"The next {'highest' if side.sign > 0 else 'lowest'} is {mark}{ordered.shown(side.values[count])}"
    )
    sentence = f"has {mark}{display.count(rows, 'extreme value')}: {listed}. {following}."
    found = ordered.column.finding(ERROR if is_sure else WARNING, "extreme_values", rows, sentence)
    return WrongValues(
        ordered.beyond(found, side, count), values, chances.FAR_EXTREME if is_sure else chances.NEAR_EXTREME
    )


def _may_be_real(ordered: OrderedValues, side: TailValues, count: int, is_sure: bool) -> bool:
    meaning, rows = ordered.column.meaning, side.rows[:count].sum()
    if meaning.name == COORDINATE:
        return not is_sure or rows > max(_FEW, _FAR_PLACES * ordered.total)
    if meaning.name in (CODE, KEY):
        # The size of a code says nothing. Where that meaning is a guess, a far longer number still does.
        is_said = meaning.is_given or names.hint_of(ordered.column.key) == CODE
        nearest, following = np.abs(side.values[count - 1 : count + 1].astype(float))
        return is_said or nearest < (20 if following >= 100 else 2) * following
    if is_sure:
        return False
    nearest, following, median = map(float, (*side.values[count - 1 : count + 1], *ordered.quantiles(0.5)))
    # In a heavy tail, such as that of populations, the largest thing has a cluster of rows to itself.
    is_cluster = count > _FEW and following > 5 * abs(median) and nearest < 20 * following and side.sign > 0
    return is_cluster or bool(ordered.times(side.values[:count]).sum() >= _ROWS_TO_RECUR * count)
