"""Which `RowSource` answers for a state."""

from dqlab.browsing.memory import MemoryRows
from dqlab.browsing.source import Query, RowSource
from dqlab.engines.sql.cache import DatabaseCache
from dqlab.state.state import State


def is_in_database(state: State) -> bool:
    """Whether its rows are those of a table that is too large to fetch, with none appended or expired."""
    store = state.store
    is_whole = state.cutoff is None and not state.appends
    return isinstance(store, DatabaseCache) and not store.has_rows and is_whole


def source_of(state: State, query: Query) -> RowSource:
    """A table in a database may have changed since the `query` was last counted."""
    if not is_in_database(state):
        return MemoryRows(state)
    from dqlab.browsing.sql.source import DatabaseRows

    (source := DatabaseRows(state)).forget(query)
    return source
