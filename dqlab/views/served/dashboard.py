"""Panel's host. It holds no page: every document that it is put in gets a session of its own."""

import json
from collections import deque
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import panel as pn
from bokeh.document import Document
from bokeh.model import Model
from panel.custom import JSComponent
from panel.models.esm import DataEvent, ESMEvent

from dqlab.views import libraries, theme
from dqlab.views.gate import Gate
from dqlab.views.served import addresses
from dqlab.views.session import Message, Session

if TYPE_CHECKING:
    from dqlab.views.output import Output

TITLE = "dqlab"


class _Outbox:
    """Messages to one visitor, in order, from any thread. A component's own would go to every visitor."""

    def __init__(self, model: Model, document: Document) -> None:
        self._model, self._document = model, document
        self._waiting: deque[str] = deque()

    def send(self, text: str) -> None:
        if self._model.document is not None:
            self._waiting.append(text)
            self._document.add_next_tick_callback(partial(self._deliver))

    def _deliver(self) -> None:
        while self._waiting:
            self._document.callbacks.send_event(ESMEvent(model=self._model, data=self._waiting.popleft()))


class Dashboard(JSComponent):
    """Serve it with `.show()`, or with `.servable()` under `panel serve`, or put it in a Panel layout."""

    _esm = libraries.script("served/visit.js")
    _stylesheets: ClassVar = [theme.STYLESHEET]

    def __init__(self, view: "Output", gate: Gate) -> None:
        super().__init__(sizing_mode="stretch_width", max_width=theme.PAGE_WIDTH, margin=0)
        self._view, self._gate = view, gate
        self._visits: dict[Model, Session] = {}
        self.on_msg(self._receive)

    def servable(self, title: str | None = TITLE, *arguments: Any, **options: Any) -> "Dashboard":
        return super().servable(title, *arguments, **options)

    def show(
        self,
        title: str | None = TITLE,
        port: int = 0,
        address: str | None = None,
        websocket_origin: str | list[str] | None = None,
        threaded: bool = False,
        verbose: bool = True,
        open: bool = True,
        location: Any = True,
        **options: Any,
    ) -> Any:
        """Panel's `show`, but on 127.0.0.1 unless `address` is given. Panel's listens on every interface."""
        address = address or addresses.LOCAL
        port = addresses.free_port(address, port)
        options |= {"title": title, "threaded": threaded, "verbose": verbose, "location": location}
        origins = addresses.origins(address, port, websocket_origin)
        # The import takes seconds, which the first visitor should not be the one to wait for.
        libraries.load_altair()
        return pn.serve(self, port=port, address=address, websocket_origin=origins, show=open, **options)

    def _receive(self, event: DataEvent) -> None:
        message: Message = json.loads(event.data)
        model = event.model
        if model is None or model.document is None:
            return
        if message["kind"] == "show" and (
            model not in self._visits or self._visits[model].scheduler.is_closed
        ):
            self._welcome(model, model.document)
        if model in self._visits:
            self._visits[model].receive(message)

    def _welcome(self, model: Model, document: Document) -> None:
        outbox = _Outbox(model, document)
        self._visits[model] = Session(partial(self._view._start_visit, self._gate), outbox.send)
        document.on_session_destroyed(lambda _context: self._dismiss(model))
        if model in document.roots:  # It is the whole page, and no part of someone's own app.
            outbox.send(json.dumps({"kind": "style", "stylesheet": theme.PAGE_STYLESHEET}))

    def _dismiss(self, model: Model) -> None:
        if (session := self._visits.pop(model, None)) is not None:
            session.scheduler.call(session.close)  # The server's thread must not wait for a drawing.

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> object:
        """In a notebook it is the owner's own view. Panel's display there would need the internet."""
        return self._view._repr_mimebundle_(include, exclude)

    def __repr__(self, depth: int = 0, max_depth: int = 10) -> str:
        return f"<Dashboard of a {type(self._gate.subject).__name__}. Serve it with .show() or .servable().>"
