"""What the tabs with controls share: Python writes their HTML, and the browser reports what the user does."""

import json
from collections.abc import Callable
from typing import NamedTuple

import param
from panel.custom import JSComponent
from param.parameterized import Event

from dqlab.views import theme


class Action(NamedTuple):
    """`key` is the `data-key` around the control. A slider that is `dragging` has not been let go."""

    name: str
    value: str = ""
    key: str = ""
    dragging: bool = False


class Board(JSComponent):
    """The browser sends one `action` at a time, and the next when that one is `answered`.

    A subclass has a string for each part of its HTML, and names its `script` and `styles`.
    """

    action = param.String()
    answered = param.String()

    def on_action(self, respond: Callable[[Action], None]) -> None:
        def answer(event: Event) -> None:
            sent = json.loads(event.new)
            try:
                respond(Action(**{name: sent[name] for name in Action._fields if name in sent}))
            finally:
                self.answered = event.new

        self.param.watch(answer, "action")


class PolledBoard(Board):
    """A board that a `Pulse` redraws. Its script calls `answerPings`."""

    ping = param.Integer(doc="A browser that shows the board changes `pong` whenever this changes.")
    pong = param.String()

    def ask(self) -> None:
        self.ping += 1


def script(folder: str) -> str:
    """Joined, because a module that arrives as text cannot import another."""
    return "".join(map(theme.asset, ("chart.js", "board.js", f"{folder}/tab.js")))


def styles(folder: str) -> list[str]:
    return [theme.STYLESHEET, theme.asset("board.css"), theme.asset(f"{folder}/tab.css")]
