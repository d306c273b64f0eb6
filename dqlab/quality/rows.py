"""The method of DataQuality that gives the rows themselves."""

from __future__ import annotations  # help() then shows the types by their short names.

from collections.abc import Hashable
from typing import TYPE_CHECKING

from dqlab.common import arguments
from dqlab.state.holder import HasState
from dqlab.table.labels import find_column

if TYPE_CHECKING:
    from dqlab.browsing.rows import Rows


class RowMethods(HasState):
    __slots__ = ()

    @property
    def is_in_database(self) -> bool:
        """Whether the rows stay in a database, which `rows` asks for them. A small table's are fetched."""
        from dqlab.browsing.choosing import is_in_database

        return is_in_database(self._state)

    @property
    def can_give_rows(self) -> bool:
        """Whether `rows` can answer: they are held, or in a database."""
        return self._state.store.has_rows or self.is_in_database

    def rows(
        self,
        where: str | None = None,
        *,
        search: str | None = None,
        sort: Hashable = None,
        descending: bool = False,
    ) -> Rows:
        """Filter, search and sort the rows, as the explorer's Rows tab does.

        For a large table in a database, the database does it.

        Parameters
        ----------
        where
            A condition, written as for a rule's `where`.
        search
            Text that some cell of the row must contain, in any case.
        sort
            The column to sort by. Ties keep their order, and missing values come last.
        descending
            Whether the greatest value comes first.

        Examples
        --------
        >>> sales = pd.DataFrame({"shop": ["Oslo", "Rome", "Oslo"], "price": [2, 9, 4]})
        >>> sales.dq.rows("price < 5", search="oslo", sort="price", descending=True).data
           shop  price
        2  Oslo      4
        0  Oslo      2
        """
        from dqlab.browsing.choosing import source_of
        from dqlab.browsing.rows import Rows
        from dqlab.browsing.source import Query

        state = self._state
        query = Query(
            where="" if where is None else arguments.text(where, "where"),
            search="" if search is None else arguments.text(search, "search"),
            sort=None if sort is None else find_column(sort, state.schema.keys),
            descending=arguments.flag(descending, "descending"),
        )
        return Rows(source_of(state, query), query)
