"""Directions in degrees, where 350 is next to 10 and their mean points the opposite way."""

import numpy as np

from dqlab.meanings.names import hints_at_a_direction
from dqlab.table.labels import ColumnKey

# A few codes such as 999 may lie outside the circle.
_STRAYS = 0.02
# With no telling name, it must cross the seam this often, and this many times as often as it turns about.
_FEWEST_CROSSINGS, _CROSSINGS_PER_TURN = 5, 3


def is_circular(key: ColumnKey, values: np.ndarray) -> bool:
    """Whether these numbers, in the order of their rows, are directions that fill over half the circle."""
    known = values[np.isfinite(values)]
    for start in (0, -180):
        inside = known[(known >= start) & (known <= start + 360)]
        if len(inside) > (1 - _STRAYS) * len(known) and np.ptp(inside) > 180:
            steps = np.abs(np.diff(inside))
            crossings, turns = np.sum(steps > 315), np.sum(np.abs(steps - 180) < 45)
            return hints_at_a_direction(key) or bool(
                crossings >= max(_FEWEST_CROSSINGS, _CROSSINGS_PER_TURN * turns)
            )
    return False
