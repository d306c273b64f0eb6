"""Python's half of host.js: it starts a page when a browser asks, and sends it the parts that change."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypedDict

from dqlab.views import libraries
from dqlab.views.component import Action, Component
from dqlab.views.scheduler import Scheduler

POLL_PAUSE = 1.0
# Nothing tells a kernel that a browser tab was closed, so a page that polls asks now and then.
ASK_EVERY, PATIENCE = 5.0, 10.0

Start = Callable[[Scheduler], Component]

log = logging.getLogger(__name__)


class Message(TypedDict, total=False):
    """From the browser. All but its `kind` belongs to an action."""

    kind: str
    id: str
    component: str
    edition: str
    name: str
    value: str
    key: str
    dragging: bool


class Session:
    """One live page, from a browser's "show" to its "hide". `send` takes JSON, on any thread."""

    def __init__(self, start: Start, send: Callable[[str], None]) -> None:
        self.scheduler = Scheduler(self._flush)
        self.page: Component | None = None
        self._start, self._send = start, send
        self._sent: dict[str, dict[str, str]] = {}
        self._answered = ""
        self._heard_at = 0.0
        self._asked_at: float | None = None
        self._is_resting = False

    def receive(self, message: Message, *, at_once: bool = False) -> None:
        """Leaves the caller's thread free, unless it is to be handled `at_once`."""
        if message["kind"] == "show":
            self._tell("heard")
        if message["kind"] == "scripts":  # They need not wait for whatever is being drawn.
            self._tell("scripts", scripts=libraries.vega_scripts())
        elif at_once:
            self.scheduler.run(partial(self._handle, message))
        else:
            self.scheduler.call(partial(self._handle, message))

    def close(self) -> None:
        with self.scheduler.lock:
            self.scheduler.close()
            if self.page is not None:
                self.page.close()
            self.page = None

    def _handle(self, message: Message) -> None:
        self._heard_at, self._asked_at, self._is_resting = time.monotonic(), None, False
        try:
            match message["kind"]:
                case "show":
                    self._show()
                case "act":
                    self._act(message)
                case "hide":
                    self.close()
                    self._tell("released")  # Any view that remains asks again.
        except Exception as error:
            log.debug("The view failed", exc_info=True)
            self.close()
            self._tell("failed", reason=f"{type(error).__name__}: {error}")

    def _show(self) -> None:
        self._sent.clear()
        if self.page is None:
            self.page = self._start(self.scheduler)
        self.page.refresh()
        self._flush()
        self._tell("live", page=self.page.NAME)

    def _act(self, sent: Message) -> None:
        if sent["id"] == self._answered:
            return
        self._answered = sent["id"]
        action = Action(sent["name"], sent.get("value", ""), sent.get("key", ""), sent.get("dragging", False))
        try:
            for one in list(_components(self.page)):
                is_current = action.key or sent.get("edition") == one.parts.get("edition")
                if sent["component"] == one.NAME and is_current:
                    one.answer(action)
        except Exception:
            log.warning("The view could not answer %s", action.name, exc_info=True)
        self._flush()
        self._tell("answered", id=sent["id"])

    def _flush(self) -> None:
        changes = []
        if self.page is not None and len(self._sent) > 1 and not any(self.page.children):
            # The next children may have the same names, and must inherit nothing.
            gone = [name for name in self._sent if name != self.page.NAME]
            self._sent = {self.page.NAME: self._sent[self.page.NAME]}
            self._tell("remove", names=gone)
        for one in _components(self.page):
            sent = self._sent.get(one.NAME, {})
            if parts := {name: text for name, text in one.parts.items() if sent.get(name) != text}:
                look = {} if sent else {"layout": one.layout(), "stylesheet": one.stylesheet()}
                changes.append({"name": one.NAME, "parts": parts, **look})
                self._sent[one.NAME] = sent | parts
        if changes:
            self._tell("draw", components=changes)
        if self.page is not None and self.page.is_polled and not self._is_resting:
            self.scheduler.redraw(self._poll, POLL_PAUSE)

    def _poll(self) -> None:
        if self.page is None or not self.page.is_polled:
            return
        now = time.monotonic()
        if self._asked_at is not None:
            self._is_resting = now - self._asked_at >= PATIENCE
        elif now - self._heard_at >= ASK_EVERY:
            self._asked_at = now
            self._tell("ping")
        self.page.poll(is_resting=self._is_resting)

    def _tell(self, kind: str, **content: object) -> None:
        self._send(json.dumps({"kind": kind, **content}, separators=(",", ":")))


def _components(top: Component | None) -> Iterator[Component]:
    if top is not None:
        yield top
        for child in top.children:
            yield from _components(child)
