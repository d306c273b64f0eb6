"""One visitor's page. It is drawn on a thread of its own, so that long work holds up nobody else."""

import json
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, ClassVar

import param
from bokeh.document import Document
from panel.custom import JSComponent
from panel.io.state import set_curdoc

from dqlab.views import theme
from dqlab.views.gate import Gate
from dqlab.views.relay import Relay

if TYPE_CHECKING:
    from panel.viewable import Viewable

    from dqlab.views.output import Output


class _PageLock:
    """Bokeh's current document is one for all threads, so whoever draws must first step out of it."""

    def __init__(self) -> None:
        self._lock, self._nowhere = threading.RLock(), Document()
        self._entered: list[Any] = []
        self.acquire, self.release = self._lock.acquire, self._lock.release

    def __enter__(self) -> None:
        self._lock.acquire()
        self._entered.append(set_curdoc(self._nowhere))
        self._entered[-1].__enter__()

    def __exit__(self, *_failure: object) -> None:
        self._entered.pop().__exit__(None, None, None)
        self._lock.release()


class Session(JSComponent):
    picture = param.String()
    page_style = param.String(doc="For the whole page, unless the dashboard is part of someone's own app.")

    _esm = theme.asset("host.js") + theme.asset("served/visit.js")
    _stylesheets: ClassVar = [theme.STYLESHEET]

    def __init__(self, view: "Output", gate: Gate, *, is_alone: bool) -> None:
        style = theme.PAGE_STYLESHEET * is_alone
        super().__init__(picture=view._picture(), page_style=style, sizing_mode="stretch_width", margin=0)
        self._view, self._gate = view, gate
        self._thread = ThreadPoolExecutor(1, "dqlab-visit")
        self._relay = Relay(self._start, self._post, lock=_PageLock(), has_panel=True)

    def close(self) -> None:
        self._defer(self._relay.release)
        self._thread.shutdown(wait=False)

    def _start(self, lock: threading.RLock, teardown: ExitStack) -> "Viewable":
        return self._view._start_visit(self._gate, self._defer, lock, teardown)

    def _defer(self, work: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The visitor has left.
            self._thread.submit(work)

    def _handle_msg(self, data: Any) -> None:
        self._defer(lambda: self._relay.receive(json.loads(data)))

    def _post(self, message: dict[str, Any], buffers: list[bytes] | None = None) -> None:
        self._send_msg(json.dumps([message, [part.decode() for part in buffers or ()]]))
