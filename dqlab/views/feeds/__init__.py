"""The Feeds view: the health of a monitor's feeds, their models and their incidents."""

import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from dqlab.common import display, errors
from dqlab.views import theme, wording
from dqlab.views.feeds import health, words
from dqlab.views.feeds.reading import FeedsViewModel, monitors
from dqlab.views.gate import Gate
from dqlab.views.output import Defer, Output
from dqlab.views.templates import Macros

if TYPE_CHECKING:
    from panel.viewable import Viewable

MOST_INCIDENTS = 10
HTML = Macros(
    "feeds/feeds.html",
    health=health,
    words=words,
    size=wording.size,
    asset=theme.asset,
    FeedsViewModel=FeedsViewModel,
    MOST_INCIDENTS=MOST_INCIDENTS,
)


class FeedsExplorer(Output):
    """A live view of a Monitor or a Feeds. Display it in a notebook; `close()` stops it."""

    def __repr__(self) -> str:
        lines = []
        try:
            for source in monitors(self._subject):
                reading = FeedsViewModel(self._subject, source)
                lines += ["; ".join(filter(None, health.title(reading))), health.verdict(reading)[0]]
                shown = reading.alerts.head(MOST_INCIDENTS)
                lines += map("{} ({}): {}".format, shown["severity"], shown["state"], shown["message"])
        except Exception as error:
            lines.append(f"The monitor could not be read. {errors.reason(error)}")
        return "\n".join(map(display.printable, lines))

    def _picture(self) -> Markup:
        return HTML.picture(self._subject, monitors)

    @staticmethod
    def _start(subject: Any, lock: threading.RLock, teardown: ExitStack) -> "Viewable":
        return _started(Gate(subject), lock, teardown)

    @staticmethod
    def _start_visit(gate: Gate, defer: Defer, lock: threading.RLock, teardown: ExitStack) -> "Viewable":
        return _started(gate, lock, teardown)


def _started(gate: Gate, lock: threading.RLock, teardown: ExitStack) -> "Viewable":
    from dqlab.views.feeds.page import FeedsPage

    page = FeedsPage(gate.subject, lock, gate)
    teardown.callback(page.close)
    page.wake()
    return page.board
