"""Whether empty days are a habit, as of a shop, a show or a stock exchange, or an outage."""

import numpy as np

from dqlab.anomalies import timestamps
from dqlab.anomalies.spacing import Spacing
from dqlab.anomalies.structure import structure_of
from dqlab.common import errors
from dqlab.state.state import State
from dqlab.table import times
from dqlab.table.meanings import ENTITIES, SERIES

# Holidays and breaks come again and again. Fewer gaps than this, beyond the weekly ones, are outages.
_FEWEST_CLOSURES = 5
# In a series, holidays take at most this share of the working days, and last no longer than this.
_MOST_HOLIDAYS, _LONGEST_HOLIDAY = 0.07, 10 * times.DAY


def has_closed_days(state: State) -> bool:
    if state.layout.time is None or (kind := structure_of(state).kind) == ENTITIES:
        return False
    try:
        lines = state.remembered(timestamps.lines_of)
    except errors.RowsUnavailable:
        return False
    if kind == SERIES and not all(_keeps_working_days(line.spacing) for line in lines):
        return False
    closures = [
        np.count_nonzero(line.spacing.gap_ends - line.spacing.gap_starts >= times.DAY) for line in lines
    ]
    return bool(closures) and bool(np.median(closures) >= _FEWEST_CLOSURES)


def _keeps_working_days(spacing: Spacing) -> bool:
    """A sensor never rests. A series that does so every week, and for little else, has holidays too."""
    holes, lengths = int(spacing.hole_sizes.sum()), spacing.gap_ends - spacing.gap_starts
    rests_weekly = spacing.absent - holes >= len(spacing.stamps) / 7
    is_brief = np.all(lengths <= _LONGEST_HOLIDAY) and np.sum(lengths >= times.DAY) > len(lengths) / 2
    return bool(rests_weekly and is_brief and holes <= _MOST_HOLIDAYS * len(spacing.stamps))
