"""The explorer of a DataQuality."""

from typing import TYPE_CHECKING

from markupsafe import Markup

from dqlab.views import applied, snapshot
from dqlab.views.gate import Gate
from dqlab.views.output import Output

if TYPE_CHECKING:
    from dqlab.imputation.result import Imputation
    from dqlab.quality import DataQuality
    from dqlab.repair.cleaning import Cleaning
    from dqlab.views.component import Component
    from dqlab.views.scheduler import Scheduler


class Explorer(Output):
    """A live view of a DataQuality. Display it in a notebook; `close()` stops it."""

    def __init__(self, dq: "DataQuality") -> None:
        super().__init__(dq)

    def __repr__(self) -> str:
        return snapshot.as_text(self._subject)

    def _picture(self) -> Markup:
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
    def imputation(self) -> "Imputation | None":
        """What an Impute tab of this DataQuality filled last, or None. Its `data` is the new frame."""
        return applied.LATEST.get(self._subject)

    @property
    def cleaning(self) -> "Cleaning | None":
        """What a Repair tab of this DataQuality applied last, or None. Its `data` is the new frame."""
        return applied.CLEANED.get(self._subject)
