"""Where values are missing, along time or along the rows."""

import numpy as np
import pandas as pd

from dqlab.metrics.reports import label_index
from dqlab.metrics.scoped import by_cell
from dqlab.state.grid import sparse_if_need_be
from dqlab.state.state import State
from dqlab.summaries.ragged import Regrouping
from dqlab.table import times


def missing_map(state: State, bins: int) -> pd.DataFrame:
    keys, grid = state.schema.keys, sparse_if_need_be(state.store, state.layout)
    whole, *columns = by_cell(state.store, state.layout, [(), *((key,) for key in keys)])
    step = max(-(-len(grid) // bins), 1)
    starts, places = grid.starts[::step], grid.place(whole.cells.windows)
    targets = np.where(places < 0, len(starts), places // step)
    starts = np.append(starts, times.NO_TIME) if (places < 0).any() else starts
    regrouping = Regrouping(targets, len(starts))
    rows = regrouping.sums(whole.content.rows)
    missing = np.array([rows - regrouping.sums(summary.content.present) for summary in columns])
    rates = missing.reshape(len(keys), len(rows)) / np.where(rows > 0, rows, np.nan)
    return pd.DataFrame(rates.T, index=grid.labels(starts).rename(grid.index.name), columns=label_index(keys))
