"""The view as an output, and its snapshot for the first moment, saved notebooks and terminals."""

import threading
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from dqlab.common import display, errors
from dqlab.views import markup, theme
from dqlab.views.feeds import health, incidents
from dqlab.views.feeds.reading import FeedsViewModel, monitors
from dqlab.views.gate import Gate
from dqlab.views.output import Defer, Output

if TYPE_CHECKING:
    from panel.viewable import Viewable

MOST_TILES, MOST_INCIDENTS = 42, 10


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

    def _picture(self) -> str:
        style = f"<style>{theme.asset('feeds/health.css')}</style>"
        parts = markup.guarded(lambda: "".join(map(self._part, monitors(self._subject))))
        return f'{style}<div class="dq-feeds">{parts}</div>'

    def _part(self, source: str) -> str:
        reading = FeedsViewModel(self._subject, source)
        html = health.header(reading) + health.lead(reading) + health.tiles(reading, MOST_TILES)
        return f'<div class="dq-source">{html}{incidents.latest(reading, MOST_INCIDENTS)}</div>'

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
