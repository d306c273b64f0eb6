"""The Feeds view: the health of a monitor's feeds, their models and their incidents."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from dqlab.common import display, errors
from dqlab.views.feeds.macros import HTML
from dqlab.views.feeds.reading import FeedsViewModel, monitors
from dqlab.views.gate import Gate
from dqlab.views.output import Output

if TYPE_CHECKING:
    from dqlab.views.component import Component
    from dqlab.views.scheduler import Scheduler

MOST_INCIDENTS = 10


class FeedsExplorer(Output):
    """A live view of a Monitor or a Feeds. Display it in a notebook; `close()` stops it."""

    def __repr__(self) -> str:
        lines = []
        try:
            for reading in self._readings():
                lines += ["; ".join(filter(None, reading.title)), reading.verdict[0]]
                shown = reading.alerts.head(MOST_INCIDENTS)
                lines += map("{} ({}): {}".format, shown["severity"], shown["state"], shown["message"])
        except Exception as error:
            lines.append(f"The monitor could not be read. {errors.reason(error)}")
        return "\n".join(map(display.printable, lines))

    def _readings(self) -> Iterator[FeedsViewModel]:
        for source in monitors(self._subject):
            yield FeedsViewModel(self._subject, source)

    def _picture(self) -> Markup:
        return HTML.picture(self._readings(), MOST_INCIDENTS)

    @staticmethod
    def _start(subject: Any, scheduler: "Scheduler") -> "Component":
        return FeedsExplorer._start_visit(Gate(subject), scheduler)

    @staticmethod
    def _start_visit(gate: Gate, scheduler: "Scheduler") -> "Component":
        from dqlab.views.feeds.page import FeedsPage

        return FeedsPage(gate, scheduler)
