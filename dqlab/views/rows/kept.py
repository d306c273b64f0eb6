"""The query of the Rows tab, for as long as the explored DataQuality lives.

It is not kept on the view, so that it outlasts a reload or another run of the cell, as the steps do.
"""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from dqlab.browsing.source import Query
from dqlab.common.types import TableLike

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

QUERIES: "WeakKeyDictionary[DataQuality, Query]" = WeakKeyDictionary()


def rows_of(original: "DataQuality", shown: "DataQuality") -> TableLike:
    source = shown.rows().source
    return source.data(QUERIES.get(original, Query()).for_columns(source.columns))
