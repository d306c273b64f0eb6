"""The sample in which the cells of a large table in a database are checked."""

from dataclasses import replace

from dqlab.engines.sql.cache import DatabaseCache
from dqlab.state.options import AUTO
from dqlab.state.state import State


def of(state: State) -> State:
    """It holds its rows, and is fetched once."""
    return state.remembered(_fetched)


def _fetched(state: State) -> State:
    assert isinstance(state.store, DatabaseCache)
    time = state.layout.time
    rows = state.store.base.version.sample(time and str(time.label))
    options = replace(state.options, layout=None, window=AUTO, keep_for=None, keep_windows=None)
    return State(options=options).synced(rows)
