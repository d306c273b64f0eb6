"""The way from a monitor to its view, which is loaded on first use."""

from types import ModuleType
from typing import Any


class Shown:
    def explore(self) -> Any:
        """The Feeds view, for a notebook."""
        return _views().feeds_explorer(self)

    def widget(self) -> Any:
        """The Feeds view as an ipywidget."""
        return _views().feeds_widget(self)

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return _views().feeds_mimebundle(self, include=include, exclude=exclude)


def _views() -> ModuleType:
    from dqlab import views

    return views
