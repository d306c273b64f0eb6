"""A Panel layout as JSON for a browser with no internet. The only code that uses Panel's internals."""

import base64
import functools
import json
from collections.abc import Callable
from pathlib import Path

from bokeh.core.serialization import Serializer
from bokeh.document import Document
from bokeh.document.events import DocumentChangedEvent, DocumentPatchedEvent
from bokeh.settings import settings
from panel.io.resources import CDN_DIST, DIST_DIR, LOCAL_DIST
from panel.io.state import state
from panel.viewable import Viewable


def scripts() -> dict[str, bytes]:
    """The installed scripts that a page needs, in order, each under the global that it defines."""
    bokeh = Path(settings.bokehjs_path()) / "js"
    files = {
        "Bokeh": bokeh / "bokeh.min.js",
        "Bokeh.Widgets": bokeh / "bokeh-widgets.min.js",
        "Bokeh.Tables": bokeh / "bokeh-tables.min.js",
        "Bokeh.Panel": DIST_DIR / "panel.min.js",
        "importShim": _bundled("reactiveesm/*/dist/es-module-shims.min.js"),
    }
    return {name: path.read_bytes() for name, path in files.items()} | chart_scripts()


def chart_scripts() -> dict[str, bytes]:
    packages = {"vega": "vega", "vegaLite": "vega-lite", "vegaEmbed": "vega-embed"}
    return {name: _bundled(f"vegaplot/{package}@*").read_bytes() for name, package in packages.items()}


def _bundled(pattern: str) -> Path:
    [path] = (DIST_DIR / "bundled").glob(pattern)
    return path


class _EagerDocument(Document):
    def hold(self, policy: object = "combine") -> None:
        """Holds nothing: with no server session, Panel drops the changes that it has held."""


class Bridge:
    """Keeps a layout and its copy in the browser alike, by exchanging Bokeh patches."""

    def __init__(self, layout: Viewable, send: Callable[[bytes], None]) -> None:
        # Every kernel counts its ids from the same start, and the notebooks of one page would share them.
        settings.simple_ids.set_value(False)
        self._layout = layout
        self._send = send
        self._document = _EagerDocument()
        self._root = layout.get_root(self._document)
        self._document.add_root(self._root)
        self._document.on_change(self._forward)

    def document(self) -> bytes:
        return _encoded(self._document.to_json(deferred=False))

    def apply(self, patch: object) -> None:
        self._document.apply_json_patch(patch, setter=self)  # type: ignore[arg-type]

    def close(self) -> None:
        self._document.remove_on_change(self._forward)
        self._layout._cleanup(self._root)
        state._views.pop(self._root.ref["id"], None)
        self._document.clear()

    def _forward(self, event: DocumentChangedEvent) -> None:
        if not isinstance(event, DocumentPatchedEvent) or event.setter is self:
            return
        models = self._document.models
        serializer = Serializer(references=models.synced_references, deferred=False)
        patch = {"events": serializer.encode([event])}
        models.flush_synced(lambda model: not serializer.has_ref(model))
        self._send(_encoded(patch))


def _encoded(content: object) -> bytes:
    _inline_stylesheets(content)
    return json.dumps(content, separators=(",", ":")).encode()


def _inline_stylesheets(node: object) -> None:
    """Panel links to its stylesheets on a CDN; put the installed files in their place."""
    if isinstance(node, dict):
        if node.get("name") == "ImportedStyleSheet" and "attributes" in node:
            node["attributes"]["url"] = _local_url(node["attributes"]["url"])
        node = list(node.values())
    if isinstance(node, list | tuple):
        for child in node:
            _inline_stylesheets(child)


@functools.cache
def _local_url(url: str) -> str:
    if not url.startswith((CDN_DIST, LOCAL_DIST)):
        return url
    path = DIST_DIR / url.removeprefix(CDN_DIST).removeprefix(LOCAL_DIST).partition("?")[0]
    return "data:text/css;base64," + base64.b64encode(path.read_bytes()).decode()
