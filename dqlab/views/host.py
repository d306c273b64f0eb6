"""The ipywidget that shows a snapshot at once, and a live page for as long as a browser displays it.

The page and its scripts travel as messages, never as widget state, so no notebook saves them.
"""

import threading
import uuid
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import anywidget
import traitlets

from dqlab.views import theme
from dqlab.views.relay import Relay

if TYPE_CHECKING:
    from panel.viewable import Viewable

# Draws a subject's live page, given the lock for its threads and a stack for what stops them.
Start = Callable[[Any, threading.RLock, ExitStack], "Viewable"]


class Host(anywidget.AnyWidget):
    _esm = theme.asset("host.js") + theme.asset("widget.js")
    _css = theme.STYLESHEET
    picture = traitlets.Unicode().tag(sync=True)
    address = traitlets.Unicode(help="The model's id, by which widget.js finds its comm.").tag(sync=True)

    def __init__(self, subject: object, picture: str, start: Start, *, keep_data: bool) -> None:
        # ipywidgets holds every open widget for good, so a cleared view must let go of the data itself.
        self._held = subject
        self._subject = weakref.ref(subject)
        self._keep_data = keep_data
        # JupyterLab delivers messages on a thread of their own, also while a cell runs.
        self._page_lock = threading.RLock()
        self._relay = Relay(
            lambda lock, teardown: start(self._held, lock, teardown),
            lambda *message: self.send(*message),
            lock=self._page_lock,
        )
        address = uuid.uuid4().hex
        super().__init__(picture=picture, address=address, model_id=address)
        self.on_msg(self._receive)

    def close(self) -> None:
        with self._page_lock:
            self._relay.release()
            self._held = None
        if self.comm is not None:
            self.layout.close()
        super().close()

    def _receive(self, _widget: "Host", message: dict[str, object], _buffers: list[bytes]) -> None:
        with self._page_lock:
            self._held = self._subject()
            if self._held is None and message["kind"] == "show":
                self.send({"kind": "failed", "reason": "its data is no longer in memory"})
            else:
                self._relay.receive(message)
            if not self._relay.is_showing and not self._keep_data:
                self._held = None
