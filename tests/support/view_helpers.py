"""Does to a live page what a browser does."""

import itertools
import json
import threading
import weakref

from helpers import until

from dqlab.views.explorer.page import ExplorerPage
from dqlab.views.session import Session
from dqlab.views.workspace import Workspace

SERIALS = itertools.count()
SESSIONS = weakref.WeakSet()


def started(start, replies=None):
    """The page that `start` makes of a scheduler. `replies` collects what the browser is sent."""
    session = Session(start, lambda text: replies is None or replies.append(json.loads(text)))
    SESSIONS.add(session)
    session.receive({"kind": "show"}, at_once=True)
    assert session.page is not None, replies
    return session.page


def drawn(dq, replies=None):
    return started(lambda scheduler: ExplorerPage(dq, scheduler), replies)


def mounted(kind, dq, replies=None):
    """A tab on its own."""
    return started(lambda scheduler: kind(Workspace(dq, scheduler)), replies)


def session_of(component):
    return component.scheduler.flush.__self__


def send(component, name, value="", key="", **more):
    """An action on what is drawn now. It returns once that has been answered."""
    action = {"kind": "act", "component": component.NAME, "id": str(next(SERIALS)), "name": name}
    with component.scheduler.lock:
        action |= {"value": str(value), "key": str(key), "edition": component.parts.get("edition")}
        session_of(component).receive(action | more, at_once=True)


def refresh(component):
    component.scheduler.run(component.refresh)


def open_tab(page, title):
    send(page, "tab", title)
    return page.tabs[title]


def threads(*names):
    return [one for one in threading.enumerate() if one.name in (names or ("dqlab-scheduler", "dqlab-job"))]


def settle(component=None):
    """Waits for all long work to end and be drawn."""
    until(lambda: not threads("dqlab-job"))
    return component
