"""A view as a cell's output, and as an ipywidget."""

from typing import TYPE_CHECKING, Any

from IPython import get_ipython
from IPython.display import publish_display_data
from markupsafe import Markup

from dqlab.common import arguments
from dqlab.views import snapshot
from dqlab.views.gate import Change, Gate

if TYPE_CHECKING:
    from dqlab.views.component import Component
    from dqlab.views.host import Host
    from dqlab.views.scheduler import Scheduler

WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"


class Output:
    """A subclass says how its subject reads as text (`__repr__`), as a snapshot and as a live page."""

    def __init__(self, subject: Any) -> None:
        self._subject = subject
        self._hosts: list[Host[Any]] = []

    def _picture(self) -> Markup:
        raise NotImplementedError

    # Static, so that a host keeps no hold on the subject through it.
    @staticmethod
    def _start(subject: Any, scheduler: "Scheduler") -> "Component":
        raise NotImplementedError

    @staticmethod
    def _start_visit(gate: Gate, scheduler: "Scheduler") -> "Component":
        """As `_start`, for one visitor of a dashboard."""
        raise NotImplementedError

    def _dashboard(self, editable: bool, keep: Change | None = None) -> Any:
        from dqlab.views.served.dashboard import Dashboard

        is_open = arguments.flag(editable, "editable")
        return Dashboard(self, Gate(self._subject, is_open=is_open, keep=keep))

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        shell = get_ipython()
        if shell is not None and "text/html" not in shell.display_formatter.active_types:
            return {"text/plain": repr(self)}  # A terminal.
        # The widget comes first, so that the browser loads its scripts while the data is read.
        self._hosts.append(host := self._host(keep_data=False))
        picture = self._picture()
        if hasattr(shell, "kernel"):
            publish_display_data({"text/html": snapshot.HTML.understudy(picture), "text/plain": ""})
        host.picture = picture
        bundle: dict[str, Any] = {"text/plain": repr(self), "text/html": snapshot.HTML.standalone(picture)}
        bundle[WIDGET_TYPE] = {"version_major": 2, "version_minor": 0, "model_id": host.model_id}
        return bundle

    def _widget(self) -> "Host[Any]":
        # A layout may drop a widget and show it again, so it keeps its data until it is closed.
        host = self._host(keep_data=True)
        host.picture = self._picture()
        return host

    def _host(self, *, keep_data: bool) -> "Host[Any]":
        from dqlab.views.host import Host  # A terminal and a report need no ipywidgets.

        return Host(self._subject, self._start, keep_data=keep_data)

    def close(self) -> None:
        """Stop following the data, and free every view that this explorer has shown."""
        while self._hosts:
            self._hosts.pop().close()
