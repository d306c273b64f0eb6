"""A tab as named parts. Each is a chart, or the HTML of the macro of that name in the tab's template."""

import json
from collections.abc import Iterable, Mapping
from functools import partial
from typing import TypeVar

import param
from panel.viewable import Viewable

from dqlab.views import board, fields, gate, panes, theme
from dqlab.views.templates import Macros, guarded

AnyBoard = TypeVar("AnyBoard", bound=board.Board)


def template(folder: str, **names: object) -> Macros:
    return Macros(f"{folder}/tab.html", gate=gate, fields=fields, **names)


def rendered(macros: Macros, parts: Iterable[str], *arguments: object) -> dict[str, str]:
    """Each of the parts fails alone."""
    return {name: guarded(partial(getattr(macros, name), *arguments)) for name in parts}


def board_class(
    folder: str, parts: tuple[str, ...], *others: str, base: type[AnyBoard], styles: Iterable[str] = ()
) -> type[AnyBoard]:
    """A board with a string for each part, and for `others` that its script reads. That knows the `PARTS`."""
    strings = {name: param.String() for name in (*parts, *others)}
    script = f"const PARTS = {json.dumps(parts)};\n{board.script(folder)}"
    assets = {"_esm": script, "_stylesheets": [*board.styles(folder), *map(theme.asset, styles)]}
    return type(f"{folder.capitalize()}Board", (base,), strings | assets)


class PartsTab:
    """All that a tab has to do with Panel. It shows `waiting` until it is first drawn."""

    def __init__(self, kind: type[board.Board], parts: tuple[str, ...], waiting: str) -> None:
        self.board = kind(sizing_mode="stretch_width", margin=0)
        self.board.on_action(self._answer)
        self.layout = panes.waiting(waiting)
        self._blank = dict.fromkeys(parts, "")

    def _answer(self, action: board.Action) -> None:
        raise NotImplementedError

    def _show(self, parts: Mapping[str, str], *below: Viewable) -> None:
        """Parts that are not given are emptied."""
        self._update({**self._blank, **parts})
        if self.layout[0] is not self.board:
            self.layout[:] = [self.board, *below]

    def _update(self, parts: Mapping[str, str]) -> None:
        self.board.param.update({name: str(text) for name, text in parts.items()})
