"""What a page needs besides its parts: dqlab's script, Vega's scripts, and Altair, which comes last."""

import importlib
import threading
from importlib import metadata, resources
from pathlib import Path

from dqlab.views import theme
from dqlab.views.scheduler import Scheduler, Task, Worker

# In the order in which they run, each under the global that it defines.
_VEGA = {"vega": "vega", "vegaLite": "vega-lite", "vegaEmbed": "vega-embed"}
_HAS_ALTAIR = threading.Event()


def script(entry: str) -> str:
    """All of dqlab's scripts and then a host's own, joined: a module that arrives as text cannot import."""
    folders = resources.files(__package__).iterdir()
    behaviours = sorted(f"{one.name}/tab.js" for one in folders if one.joinpath("tab.js").is_file())
    return "".join(map(theme.asset, ("chart.js", "board.js", *behaviours, "host.js", entry)))


def vega_scripts() -> dict[str, str]:
    """From the files that Panel bundles for use with no internet. Panel itself is not imported."""
    folder = Path(str(metadata.distribution("panel").locate_file("panel/dist/bundled/vegaplot")))
    paths = {name: next(folder.glob(f"{package}@*")) for name, package in _VEGA.items()}
    return {name: path.read_text(encoding="utf-8") for name, path in paths.items()}


def load_altair(**_pace: object) -> None:
    try:
        importlib.import_module("dqlab.views.charts")
    finally:  # If it fails, so does each chart, which then says why.
        _HAS_ALTAIR.set()


def has_altair() -> bool:
    return _HAS_ALTAIR.is_set()


def can_chart(scheduler: Scheduler, redraw: Task) -> bool:
    """Whether Altair is loaded. If not, it loads once the present drawing is sent, and `redraw` follows."""
    if has_altair():
        return True
    scheduler.call(lambda: Worker(scheduler, redraw).start("Loading Altair", load_altair, lambda _: None))
    return False
