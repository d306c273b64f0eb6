"""Where values are missing, along time or along the rows."""

import numpy as np
import pandas as pd

from dqlab.metrics.reports import label_index
from dqlab.metrics.scoped import by_cell
from dqlab.state.ragged import Regrouping
from dqlab.state.state import State
from dqlab.tables import times


def missing_map(state: State, bins: int) -> pd.DataFrame:
    keys, layout = state.schema.keys, state.layout
    whole, *columns = by_cell(state.store, layout, [(), *((key,) for key in keys)])
    windows = whole.cells.windows
    known = np.unique(windows[windows != times.NO_TIME])
    starts = known
    if layout.width and len(known) and (known[-1] - known[0]) // layout.width.shortest < 10 * len(known):
        starts = layout.width.starts(known[0], known[-1], layout.zone)  # Stretches with no rows show too.
    starts = starts[:: max(-(-len(starts) // bins), 1)]
    targets = np.where(windows == times.NO_TIME, len(starts), np.searchsorted(starts, windows, "right") - 1)
    starts = np.append(starts, times.NO_TIME) if (windows == times.NO_TIME).any() else starts
    regrouping = Regrouping(targets, len(starts))
    rows = regrouping.sums(whole.column.rows)
    missing = np.array([rows - regrouping.sums(summary.column.present) for summary in columns])
    rates = missing.reshape(len(keys), len(rows)) / np.where(rows > 0, rows, np.nan)
    index = (
        times.as_index(starts, layout.zone).rename("start") if layout.time else pd.Index(starts, name="row")
    )
    return pd.DataFrame(rates.T, index=index, columns=label_index(keys))
