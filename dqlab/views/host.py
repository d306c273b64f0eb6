"""The ipywidget that shows a snapshot at once, and a live page for as long as a browser displays it.

The page and its scripts travel as messages, never as widget state, so no notebook saves them.
"""

import logging
import threading
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import anywidget
import traitlets

from dqlab.views import theme

if TYPE_CHECKING:
    from panel.viewable import Viewable

    from dqlab.views.bridge import Bridge

# Draws a subject's live page, given the lock for its threads and a stack for what stops them.
Start = Callable[[Any, threading.RLock, ExitStack], "Viewable"]

log = logging.getLogger(__name__)


class Host(anywidget.AnyWidget):
    _esm = theme.asset("host.js")
    _css = theme.STYLESHEET
    picture = traitlets.Unicode().tag(sync=True)

    def __init__(self, subject: Any, picture: str, start: Start, *, keep_data: bool) -> None:
        # ipywidgets holds every open widget for good, so a cleared view must let go of the data itself.
        self._held = subject
        self._subject = weakref.ref(subject)
        self._start = start
        self._keep_data = keep_data
        self._bridge: Bridge | None = None
        self._teardown = ExitStack()
        # JupyterLab delivers messages on a thread of their own, also while a cell runs.
        self._page_lock = threading.RLock()
        super().__init__(picture=picture)
        self.on_msg(self._receive)

    def close(self) -> None:
        with self._page_lock:
            self._release()
            self._held = None
        if self.comm is not None:
            self.layout.close()
        super().close()

    def _receive(self, _widget: "Host", message: dict[str, Any], _buffers: list[bytes]) -> None:
        with self._page_lock:
            try:
                if message["kind"] == "show":
                    self._show(needs_scripts=message["needsScripts"])
                elif message["kind"] == "patch" and self._bridge is not None:
                    self._bridge.apply(message["patch"])
                elif message["kind"] == "hide":
                    self._release()
                    self.send({"kind": "released"})  # Any view that remains asks again.
            except Exception as error:
                log.debug("The explorer failed", exc_info=True)
                self._release()
                self.send({"kind": "failed", "reason": f"{type(error).__name__}: {error}"})

    def _show(self, *, needs_scripts: bool) -> None:
        subject = self._held = self._subject()
        if subject is None:
            self.send({"kind": "failed", "reason": "its data is no longer in memory"})
            return
        # Panel and Altair take seconds to import, which the browser spends showing the snapshot.
        from dqlab.views import bridge

        if needs_scripts:
            scripts = bridge.scripts()
            self.send({"kind": "scripts", "globals": list(scripts)}, list(scripts.values()))
        if self._bridge is None:
            layout = self._start(subject, self._page_lock, self._teardown)
            self._bridge = bridge.Bridge(layout, lambda patch: self.send({"kind": "patch"}, [patch]))
            self._teardown.callback(self._bridge.close)
        self.send({"kind": "document"}, [self._bridge.document()])

    def _release(self) -> None:
        self._teardown.close()
        self._bridge = None
        if not self._keep_data:
            self._held = None
