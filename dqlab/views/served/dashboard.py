"""The Panel object. It holds no page: every document that it is put in gets a visit of its own."""

import importlib
from typing import TYPE_CHECKING, Any

import panel as pn

from dqlab.views import theme
from dqlab.views.gate import Gate
from dqlab.views.served import addresses
from dqlab.views.served.visit import Session

if TYPE_CHECKING:
    from dqlab.views.output import Output

TITLE = "dqlab"


class Dashboard(pn.Column):
    """Serve it with `.show()`, or with `.servable()` under `panel serve`, or put it in a Panel layout."""

    def __init__(self, view: "Output", gate: Gate) -> None:
        super().__init__(sizing_mode="stretch_width", max_width=theme.PAGE_WIDTH, margin=0)
        self._view, self._gate = view, gate
        self._visits: dict[str, Session] = {}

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
        # The imports take seconds, which the first visitor should not be the one to wait for.
        importlib.import_module("dqlab.views.page")
        return pn.serve(self, port=port, address=address, websocket_origin=origins, show=open, **options)

    def _get_model(self, doc: Any, root: Any = None, parent: Any = None, comm: Any = None) -> Any:
        model: Any = super()._get_model(doc, root, parent, comm)
        top = root or model
        visit = self._visits[top.ref["id"]] = Session(self._view, self._gate, is_alone=root is None)
        model.children = [visit._get_model(doc, top, model, comm)]
        return model

    def _cleanup(self, root: Any = None) -> None:
        if root is not None and (visit := self._visits.pop(root.ref["id"], None)):
            visit._cleanup(root)
            visit.close()
        super()._cleanup(root)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> object:
        """In a notebook it is the owner's own view. Panel's display there would need the internet."""
        return self._view._repr_mimebundle_(include, exclude)

    def __repr__(self, depth: int = 0, max_depth: int = 10) -> str:
        return f"<Dashboard of a {type(self._gate.subject).__name__}. Serve it with .show() or .servable().>"
