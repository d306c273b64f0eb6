"""The result of `dq.rows`."""

import pandas as pd

from dqlab.browsing.source import Query, RowSource
from dqlab.common import display
from dqlab.common.types import TableLike

_SHOWN = 10


class Rows(display.Result):
    """Some rows of a table, in some order, from `dq.rows()`. `len` counts them.

    Attributes
    ----------
    source
        Answers other queries on the same version of the table, a page at a time.

    Examples
    --------
    >>> import dqlab
    >>> rows = dqlab.DataQuality(pd.DataFrame({"price": [2, 9, 4]})).rows("price > 3", sort="price")
    >>> len(rows), rows.data.index.tolist()
    (2, [2, 1])
    """

    def __init__(self, source: RowSource, query: Query) -> None:
        self.source, self._query, self._count = source, query, source.count(query)

    def __len__(self) -> int:
        return self._count

    @property
    def data(self) -> TableLike:
        """A new frame of the kind that the rows came in, with their own index."""
        return self.source.data(self._query)

    def to_frame(self) -> pd.DataFrame:
        """The rows as a pandas frame. Those that came with no index have their positions."""
        return self.source.to_frame(self._query)

    def _heading(self) -> str:
        return f"{len(self):,} of {display.count(self.source.count(Query()), 'row')}"

    def _table(self) -> pd.DataFrame:
        return self.source.to_frame(self._query, _SHOWN).astype(object).map(display.cell)

    def _notes(self) -> list[str]:
        return [f"The first {_SHOWN}; .data has all."] if len(self) > _SHOWN else []
