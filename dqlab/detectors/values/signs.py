"""A few values that would be ordinary with the other sign."""

import numpy as np

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.finding import WARNING
from dqlab.detectors.values.ordered import OrderedValues, WrongValues, vocabulary
from dqlab.meanings import names
from dqlab.table import kinds
from dqlab.table.meanings import AMOUNT, COORDINATE, COUNT

# Rare is up to this share of the rows, or these few.
_RARE, _FEW, _FEWEST_ROWS = 0.02, 3, 30
# The log-likelihood ratio that it takes, and that for a name under which negative values are usual.
_EVIDENCE, _EVIDENCE_IF_SIGNED = 1.5, 5
# Under such a name, the size of one must also pass this share of the rows. Some airports are below the sea.
_WELL_INSIDE = 0.4
# Places within so many degrees of the others, round the back of the globe, are neighbours: Guam and Hawaii.
_ACROSS_THE_DATE_LINE = 60
_SIGNED = vocabulary(
    "temp temperature tmin tmax dew dewp elevation altitude alt profit income earnings balance net worth "
    "return returns surplus saving savings residual offset delay lag z"
)


def signs(ordered: OrderedValues) -> WrongValues | None:
    if ordered.family not in (kinds.NUMBER, kinds.DURATION) or ordered.total < _FEWEST_ROWS:
        return None
    is_place = ordered.column.meaning.name == COORDINATE
    side = ordered.high if is_place and ordered.quantiles(0.5)[0] < 0 else ordered.low
    if side.sign * float(side.values[0]) <= 0:
        return None
    # Turned so that the odd values are the negative ones, and come first.
    turned = -side.sign * side.values.astype(float)
    count = int(np.searchsorted(turned, 0))
    rows = int(side.rows[:count].sum())
    if rows > max(_RARE * ordered.total, _FEW) or len(turned) - count < 3:
        return None
    if -turned[count - 1] > 3 * turned[-1]:  # They would be extreme with either sign.
        return None
    if is_place and 360 + np.median(turned[:count]) - turned[-1] < _ACROSS_THE_DATE_LINE:
        return None
    below = np.append(0, np.cumsum(side.rows[count:]))
    ranks = np.mean(
        [below[np.searchsorted(turned[count:], -turned[:count], end)] for end in ("left", "right")], 0
    )
    if not (_are_among_the_places(ranks / below[-1]) if is_place else _are_mirrored(ordered, ranks, rows)):
        return None
    values, mark = side.values[:count], display.APPROXIMATE if count > side.certain else ""
    amount = display.count(rows, f"{'positive' if side.sign > 0 else 'negative'} value")
    sentence = (
        f"has {mark}{amount} whose sign may be wrong: {ordered.listed(values)}. "
        f"The other values run from {ordered.without(values).span()}."
    )
    found = ordered.column.finding(WARNING, "wrong_sign", rows, sentence)
    found = ordered.beyond(found, side, count, *ordered.decoded(np.zeros(1, dtype=int)))
    return WrongValues(found, values, chances.WRONG_SIGN, ordered.decoded(-values))


def _are_among_the_places(quantiles: np.ndarray) -> bool:
    """Places in the other hemisphere may well be real, unless their mirror images are among the rest."""
    return bool(quantiles.min() > 0 and quantiles.max() < 1 and 0.03 < np.median(quantiles) < 0.97)


def _are_mirrored(ordered: OrderedValues, ranks: np.ndarray, rows: int) -> bool:
    """Whether the ranks that their sizes have among the other rows fit a slip better than a tail.

    A slip hits any row, so its rank is uniform. A tail that crosses 0 stays near it: its ranks are about
    as many as its rows, which a Lomax distribution of that scale describes.
    """
    hint = names.hint_of(ordered.column.key)
    is_signed = hint == names.DIFFERENCE or bool(ordered.words & _SIGNED)
    if hint in (AMOUNT, COUNT) and not is_signed and (len(ranks) <= _FEW or ranks.min() > len(ranks)):
        return True
    if is_signed and ranks.max() < _WELL_INSIDE * ordered.total:
        return False
    scale = 2 * rows
    evidence = np.log((scale + ranks) ** 2 / (scale * (ordered.total - rows))).sum()
    return bool(evidence >= max(_EVIDENCE_IF_SIGNED if is_signed else _EVIDENCE, len(ranks) / 2))
