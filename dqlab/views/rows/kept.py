"""The query of the Rows tab, for as long as the explored DataQuality lives.

It is not kept on the view, so that it outlasts a reload or another run of the cell, as the steps do.
"""

import weakref
from typing import TYPE_CHECKING

from dqlab.browsing.source import Query
from dqlab.common.types import TableLike
from dqlab.views import applied

if TYPE_CHECKING:
    from dqlab.quality import DataQuality
    from dqlab.views.workspace import Workspace

_QUERIES: "weakref.WeakKeyDictionary[DataQuality, Query]" = weakref.WeakKeyDictionary()
_SHOWN_IN: "weakref.WeakKeyDictionary[DataQuality, weakref.ref[Workspace]]" = weakref.WeakKeyDictionary()


def keep(workspace: "Workspace", query: Query) -> None:
    _QUERIES[workspace.original], _SHOWN_IN[workspace.original] = query, weakref.ref(workspace)


def query_of(dq: "DataQuality") -> Query:
    return _QUERIES.get(dq, Query())


def rows_of(dq: "DataQuality") -> TableLike:
    """After the steps, unless a page that is still live shows the data before them."""
    workspace = _SHOWN_IN[dq]() if dq in _SHOWN_IN else None
    is_before = workspace is not None and workspace.shows_before and not workspace.scheduler.is_closed
    source = (dq if is_before else applied.steps_of(dq).after()).rows().source
    return source.data(query_of(dq).for_columns(source.columns))
