"""The report as one HTML file: the explorer's parts, drawn ahead, with the scripts that they need."""

import base64
import copy
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from dqlab.common.files import write_file
from dqlab.views import libraries, theme
from dqlab.views.exported import over_time, sections
from dqlab.views.exported.report_file import REPORT_FILE
from dqlab.views.gate import Gate
from dqlab.views.overview.tab import Overview
from dqlab.views.served.guest import Guest

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_STYLES = ("board.css", "overview/tab.css", "windows/tab.css", "exported/report.css")
_SCRIPTS = ("chart.js", "board.js", "overview/tab.js", "exported/report.js")


def write(dq: "DataQuality", path: Path, *, values: bool) -> None:
    # A copy is a snapshot, and its reader is a visitor who can change nothing.
    parts = sections.Sections(Guest(Gate(copy.copy(dq), is_open=False)), values=values)
    windows, time_data = over_time.drawn(parts)
    body = sections.HTML.body(parts, windows)
    data = {
        "columns": parts.columns(),
        "charts": parts.charts,
        "time": time_data,
        "layout": Overview.layout(),
    }
    write_page(path, path.stem, body, data, _STYLES, _SCRIPTS)


def write_page(
    path: Path, title: str, body: Markup, data: object, styles: Sequence[str], scripts: Sequence[str]
) -> None:
    """`styles` and `scripts` are files of dqlab/views. `data` goes in the element #data, as JSON."""
    vega = [Markup(source) for source in libraries.vega_scripts().values()]
    own = Markup("".join(map(theme.asset, scripts)))
    look = "".join([theme.STYLESHEET, theme.PAGE_STYLESHEET, *map(theme.asset, styles)])
    page = sections.HTML.page(title, _policy([*vega, own]), look, body, data, vega, own)
    write_file(path, page.encode(errors="backslashreplace"), REPORT_FILE)


def _policy(scripts: list[Markup]) -> str:
    """The browser runs these scripts alone, and fetches nothing. Vega compiles its expressions with eval."""
    hashes = (base64.b64encode(hashlib.sha256(source.encode()).digest()).decode() for source in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in hashes)
    return f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {allowed} 'unsafe-eval'"
