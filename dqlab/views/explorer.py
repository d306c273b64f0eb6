"""The explorer as a cell's output, and as an ipywidget."""

from typing import TYPE_CHECKING, Any

from IPython import get_ipython
from IPython.display import publish_display_data

from dqlab.views import applied, snapshot
from dqlab.views.host import Host

if TYPE_CHECKING:
    from dqlab.imputation.result import Imputation
    from dqlab.quality import DataQuality
    from dqlab.repair.cleaning import Cleaning

WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"


class Explorer:
    """A live view of a DataQuality. Display it in a notebook; `close()` stops it."""

    def __init__(self, dq: "DataQuality") -> None:
        self._dq = dq
        self._hosts: list[Host] = []

    def __repr__(self) -> str:
        return snapshot.as_text(self._dq)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, Any]:
        bundle: dict[str, Any] = {"text/plain": repr(self)}
        shell = get_ipython()
        if shell is not None and "text/html" not in shell.display_formatter.active_types:
            return bundle  # A terminal.
        picture = snapshot.as_html(self._dq)
        host = Host(self._dq, picture, keep_data=False)
        self._hosts.append(host)
        bundle["text/html"] = snapshot.standalone(picture)
        bundle[WIDGET_TYPE] = {"version_major": 2, "version_minor": 0, "model_id": host.model_id}
        if hasattr(shell, "kernel"):
            publish_display_data({"text/html": snapshot.understudy(picture), "text/plain": ""})
        return bundle

    @property
    def imputation(self) -> "Imputation | None":
        """What an Impute tab of this DataQuality filled last, or None. Its `data` is the new frame."""
        return applied.LATEST.get(self._dq)

    @property
    def cleaning(self) -> "Cleaning | None":
        """What a Repair tab of this DataQuality applied last, or None. Its `data` is the new frame."""
        return applied.CLEANED.get(self._dq)

    def close(self) -> None:
        """Stop following the data, and free every view that this explorer has shown."""
        while self._hosts:
            self._hosts.pop().close()


def explore(dq: "DataQuality") -> Explorer:
    return Explorer(dq)


def widget(dq: "DataQuality") -> Host:
    # A layout may drop a widget and show it again, so it keeps its data until it is closed.
    return Host(dq, snapshot.as_html(dq), keep_data=True)
