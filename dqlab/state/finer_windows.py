"""Where memory would turn to its rows for a part of a window, a database can count in shorter windows."""

from dataclasses import replace

import numpy as np

from dqlab.engines.sql.cache import DatabaseCache
from dqlab.state.state import State
from dqlab.summaries.windows import MOST_WINDOWS, Width
from dqlab.table.times import DAY, HOUR, MINUTE

_WIDTHS = [Width(micros) for micros in (DAY, HOUR, 15 * MINUTE, MINUTE, 10**6)]


def fitted_to(state: State, bounds: tuple[int | None, int | None], every: Width | None = None) -> State:
    """On the widest windows that the bounds and `every` do not cut, if its rows are in a database."""
    layout, store = state.layout, state.store
    if not isinstance(store, DatabaseCache) or store.has_rows or layout.width is None:
        return state
    edges, wanted = np.array([at for at in bounds if at is not None], np.int64), every or layout.width
    for width in [layout.width, wanted, *_WIDTHS]:
        nests = width == wanted or (width.micros and (wanted.micros or DAY) % width.micros == 0)
        if not nests or (width.floor(edges, layout.zone) != edges).any():
            continue
        if width == layout.width or len(state.grid) * layout.width.shortest // width.shortest > MOST_WINDOWS:
            break
        return replace(state, options=replace(state.options, layout=replace(layout, width=width)))
    return state
