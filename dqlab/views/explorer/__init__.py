"""The explorer of a DataQuality."""

from typing import TYPE_CHECKING

from markupsafe import Markup

from dqlab.common.types import TableLike
from dqlab.engines.sql.connect import is_sql_engine
from dqlab.imputation.result import Imputation
from dqlab.repair.cleaning import Cleaning
from dqlab.views import applied, snapshot
from dqlab.views.gate import Gate
from dqlab.views.output import Output
from dqlab.views.rows import kept

if TYPE_CHECKING:
    from dqlab.quality import DataQuality
    from dqlab.views.component import Component
    from dqlab.views.scheduler import Scheduler


class Explorer(Output):
    """A live view of a DataQuality. Display it in a notebook; `close()` stops it."""

    def __init__(self, dq: "DataQuality") -> None:
        super().__init__(dq)
        if is_sql_engine(source := dq._holder.source):
            source.data.database.serve_other_threads(source.data)

    def __repr__(self) -> str:
        return snapshot.as_text(self._subject)

    def _picture(self) -> Markup:
        applied.note_cell(self._subject)
        return snapshot.as_html(self._subject)

    @staticmethod
    def _start(subject: "DataQuality", scheduler: "Scheduler") -> "Component":
        from dqlab.views.explorer.page import ExplorerPage

        return ExplorerPage(subject, scheduler)

    @staticmethod
    def _start_visit(gate: Gate, scheduler: "Scheduler") -> "Component":
        from dqlab.views.served.guest import Guest

        return Explorer._start(Guest(gate), scheduler)

    @property
    def data(self) -> TableLike:
        """The table after the repairs and fills in the list of steps, as a new frame.

        Every explorer of one DataQuality shares the steps. If its rows have changed since they were made,
        this raises an error until they are applied again or discarded.

        Examples
        --------
        >>> pd.DataFrame({"price": [2, 4]}).dq.explore().data["price"].tolist()
        [2, 4]
        """
        return applied.steps_of(self._subject).data

    @property
    def rows(self) -> TableLike:
        """The rows that the Rows tab has filtered, in its order, as a new frame with their own index.

        Every explorer of one DataQuality shares the filter.

        Examples
        --------
        >>> pd.DataFrame({"price": [2, 4]}).dq.explore().rows["price"].tolist()
        [2, 4]
        """
        return kept.rows_of(self._subject)

    @property
    def code(self) -> str:
        """Python that runs the steps on your frame, and leaves the same as `data` in `cleaned`.

        Examples
        --------
        >>> "def apply_steps(data):" in pd.DataFrame({"price": [2, 4]}).dq.explore().code
        True
        """
        return applied.steps_of(self._subject).code

    @property
    def imputation(self) -> Imputation | None:
        """The result of the last fill among the steps, or None. Its `data` is the frame after that step."""
        return applied.steps_of(self._subject).latest(Imputation)

    @property
    def cleaning(self) -> Cleaning | None:
        """The result of the last repair among the steps, or None. Its `data` is the frame after that step."""
        return applied.steps_of(self._subject).latest(Cleaning)
