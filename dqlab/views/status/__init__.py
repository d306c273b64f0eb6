"""The status page: a project's tables by night, and the way from a failure to its rule, trend and rows."""

from typing import TYPE_CHECKING

from markupsafe import Markup

from dqlab.common import errors
from dqlab.views.gate import Gate
from dqlab.views.output import Output
from dqlab.views.status.drawing import HTML
from dqlab.views.status.reading import StatusViewModel
from dqlab.views.templates import guarded

if TYPE_CHECKING:
    from dqlab.project.project import Project
    from dqlab.views.component import Component
    from dqlab.views.scheduler import Scheduler

MOST_TABLES = 12


class StatusExplorer(Output):
    """A live view of a Project. Display it in a notebook; `close()` stops it."""

    def __repr__(self) -> str:
        try:
            return repr(self._subject.status())
        except errors.Error as error:
            return f"The project's store could not be read. {errors.reason(error)}"

    def _picture(self) -> Markup:
        return guarded(lambda: HTML.picture(StatusViewModel(self._subject), MOST_TABLES))

    @staticmethod
    def _start(subject: "Project", scheduler: "Scheduler") -> "Component":
        return StatusExplorer._start_visit(Gate(subject), scheduler)

    @staticmethod
    def _start_visit(gate: Gate, scheduler: "Scheduler") -> "Component":
        from dqlab.views.status.page import StatusPage

        return StatusPage(gate, scheduler)
