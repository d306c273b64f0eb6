"""Whether a log's empty days are a habit, as of a shop or a show, or an outage."""

import numpy as np

from dqlab.anomalies import timestamps
from dqlab.anomalies.structure import structure_of
from dqlab.common import errors
from dqlab.state.state import State
from dqlab.table import times
from dqlab.table.meanings import EVENTS

# Holidays and breaks come again and again. Fewer gaps than this, beyond the weekly ones, are outages.
_FEWEST_CLOSURES = 5


def has_closed_days(state: State) -> bool:
    if state.layout.time is None or structure_of(state).kind != EVENTS:
        return False
    try:
        lines = state.remembered(timestamps.lines_of)
    except errors.RowsUnavailable:
        return False
    closures = [
        np.count_nonzero(line.spacing.gap_ends - line.spacing.gap_starts >= times.DAY) for line in lines
    ]
    return bool(closures) and bool(np.median(closures) >= _FEWEST_CLOSURES)
