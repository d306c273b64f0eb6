"""The notebook's host: an anywidget that shows a snapshot at once, and a live page while it is displayed.

The page and Vega's scripts travel as messages, never as widget state, so no notebook saves them.
"""

import sys
import weakref
from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

import anywidget
import ipywidgets
import traitlets

from dqlab.views import libraries, theme
from dqlab.views.component import Component
from dqlab.views.scheduler import Scheduler
from dqlab.views.session import Message, Session

Subject = TypeVar("Subject")


class Host(anywidget.AnyWidget, Generic[Subject]):
    _esm = libraries.script("widget.js")
    _css = theme.STYLESHEET
    picture = traitlets.Unicode().tag(sync=True)
    spare = traitlets.Unicode(help="A plain widget, for when messages to this one are lost.").tag(sync=True)

    def __init__(
        self,
        subject: Subject,
        start: Callable[[Subject, Scheduler], Component],
        *,
        keep_data: bool,
    ) -> None:
        # ipywidgets holds every open widget for good, so a cleared view must let go of the data itself.
        self._subject = weakref.ref(subject)
        self._kept = subject if keep_data else None
        self._unshown: Subject | None = subject
        self._start = start
        self._session: Session | None = None
        self._spare = ipywidgets.Widget()
        self._uses_spare = False
        # marimo drops what any thread but its own sends, so there the browser fetches the messages.
        self._unfetched: deque[str] | None = deque() if "marimo" in sys.modules else None
        super().__init__(spare=f"anywidget:{self._spare.model_id}")
        self.on_msg(self._receive)
        self._spare.on_msg(self._receive)

    def close(self) -> None:
        if self._session is not None:
            self._session.close()
        self._session = self._kept = self._unshown = None
        if self.comm is not None:
            self.layout.close()
            self._spare.close()
        super().close()

    def _receive(self, widget: ipywidgets.Widget, message: Message, _buffers: list[bytes]) -> None:
        self._uses_spare |= widget is self._spare
        if message["kind"] == "show" and (self._session is None or self._session.scheduler.is_closed):
            self._session = Session(self._started, self._post)
        if self._session is not None and message["kind"] != "fetch":
            # The first drawing is quick, and a view that ends must be gone before the next one asks.
            self._session.receive(message, at_once=message["kind"] in ("show", "hide"))
        if (waiting := self._unfetched) is not None:
            self.send({"fetched": [waiting.popleft() for _ in range(len(waiting))]})

    def _started(self, scheduler: Scheduler) -> Component:
        subject, self._unshown = self._subject(), None
        if subject is None:
            raise ReferenceError("its data is no longer in memory")
        return self._start(subject, scheduler)

    def _post(self, text: str) -> None:
        if self._unfetched is not None:
            return self._unfetched.append(text)
        self.send({"json": text})
        if self._uses_spare:
            self._spare.send({"json": text})
