"""Python's half of host.js: it starts a live page when a browser asks, and passes patches both ways."""

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from panel.viewable import Viewable

    from dqlab.views.bridge import Bridge

log = logging.getLogger(__name__)


class Relay:
    """`start` draws the page, given the lock for its threads and a stack for what stops them.

    A browser that `has_panel` lacks only the scripts for charts.
    """

    def __init__(
        self,
        start: Callable[[threading.RLock, ExitStack], "Viewable"],
        send: Callable[..., None],
        *,
        lock: Any,
        has_panel: bool = False,
    ) -> None:
        self._start, self._send, self._lock, self._has_panel = start, send, lock, has_panel
        self._bridge: Bridge | None = None
        self._teardown = ExitStack()

    def receive(self, message: dict[str, Any]) -> None:
        with self._lock:
            try:
                if message["kind"] == "show":
                    self._show(needs_scripts=message["needsScripts"])
                elif message["kind"] == "patch" and self._bridge is not None:
                    self._bridge.apply(message["patch"])
                elif message["kind"] == "hide":
                    self.release()
                    self._send({"kind": "released"})  # Any view that remains asks again.
            except Exception as error:
                log.debug("The explorer failed", exc_info=True)
                self.release()
                self._send({"kind": "failed", "reason": f"{type(error).__name__}: {error}"})

    def release(self) -> None:
        with self._lock:
            self._teardown.close()
            self._bridge = None

    @property
    def is_showing(self) -> bool:
        return self._bridge is not None

    def _show(self, *, needs_scripts: bool) -> None:
        # Panel and Altair take seconds to import, which the browser spends showing the snapshot.
        from dqlab.views import bridge

        if needs_scripts:
            scripts = bridge.chart_scripts() if self._has_panel else bridge.scripts()
            self._send({"kind": "scripts", "globals": list(scripts)}, list(scripts.values()))
        if self._bridge is None:
            layout = self._start(self._lock, self._teardown)
            self._bridge = bridge.Bridge(layout, lambda patch: self._send({"kind": "patch"}, [patch]))
            self._teardown.callback(self._bridge.close)
        self._send({"kind": "document"}, [self._bridge.document()])
