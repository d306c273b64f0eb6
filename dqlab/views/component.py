"""A piece of a live page: named parts, which are HTML or charts, and a handler of the user's actions."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import ClassVar, NamedTuple, TypedDict

from dqlab.views import fields, gate, theme
from dqlab.views.scheduler import Scheduler, Task, Worker
from dqlab.views.templates import Macros, guarded


class Action(NamedTuple):
    """`key` is the `data-key` around the control. A slider that is `dragging` has not been let go."""

    name: str
    value: str = ""
    key: str = ""
    dragging: bool = False


class ComponentLayout(TypedDict):
    """What board.js needs to draw a component."""

    name: str
    parts: tuple[str, ...]
    charts: tuple[str, ...]


class Component:
    """It knows nothing of its host. Its methods are called only in tasks of its scheduler.

    `NAME` is its folder, which holds its `tab.css` and `tab.js`. `PARTS` are shown in their order: as HTML,
    or as Vega-Lite specs in JSON if they are among `CHARTS`. Any other part is for its script to read.
    """

    NAME: ClassVar[str]
    PARTS: ClassVar[tuple[str, ...]]
    CHARTS: ClassVar[tuple[str, ...]] = ()
    STYLES: ClassVar[tuple[str, ...]] = ("tab.css",)

    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.parts: dict[str, str] = {}
        self._workers: list[Worker] = []

    @classmethod
    def layout(cls) -> ComponentLayout:
        return {"name": cls.NAME, "parts": cls.PARTS, "charts": cls.CHARTS}

    @classmethod
    def stylesheet(cls) -> str:
        own = (f"{cls.NAME}/{name}" for name in cls.STYLES)
        return theme.STYLESHEET + "".join(map(theme.asset, ("board.css", *own)))

    @property
    def children(self) -> Iterable["Component"]:
        """Each is shown in the element whose `data-component` is its `NAME`."""
        return ()

    @property
    def is_polled(self) -> bool:
        """Whether it shows what announces no change: an age, or what another process writes."""
        return False

    def refresh(self) -> None:
        """Draws whatever is out of date."""
        raise NotImplementedError

    def answer(self, action: Action) -> None:
        raise NotImplementedError

    def poll(self, *, is_resting: bool = False) -> None:
        """About once a second while it `is_polled`. The last, if no browser answers, says `is_resting`."""

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def worker(self, on_end: Task, on_progress: Task = lambda: None) -> Worker:
        """For long work, which ends with this component."""
        self._workers.append(Worker(self.scheduler, on_end, on_progress))
        return self._workers[-1]

    def show(self, parts: Mapping[str, str], *, positions: object = None) -> None:
        """Parts that are not given are emptied.

        `positions` is what the values of its actions are positions in, such as the columns. An action with no
        key is dropped if that has changed since its control was drawn, as it would hit another item.
        """
        blank = dict.fromkeys([*self.PARTS, *self.parts], "")
        self.update({**blank, **parts, "edition": str(hash(repr(positions)))})

    def update(self, parts: Mapping[str, str]) -> None:
        blank = dict.fromkeys(self.PARTS, "")
        self.parts = blank | self.parts | {name: str(text) for name, text in parts.items()}


def template(folder: str, **names: object) -> Macros:
    return Macros(f"{folder}/tab.html", gate=gate, fields=fields, **names)


def rendered(macros: Macros, parts: Iterable[str], *arguments: object) -> dict[str, str]:
    """The HTML of the macros with the parts' names. Each fails alone."""
    return {name: guarded(partial(getattr(macros, name), *arguments)) for name in parts}
