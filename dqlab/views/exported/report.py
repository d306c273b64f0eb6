"""The report as one HTML file: the explorer's parts, drawn ahead, with the scripts that they need."""

import base64
import copy
import hashlib
import json
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from dqlab.common.files import write_file
from dqlab.views import bridge, headline, markup, theme
from dqlab.views.exported import REPORT_FILE, over_time, sections
from dqlab.views.gate import Gate
from dqlab.views.served.guest import Guest

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_STYLES = ("board.css", "windows/tab.css", "exported/report.css")
_SCRIPTS = ("chart.js", "board.js", "column_browser.js", "exported/report.js")
_WITHHELD = (
    "This report holds no cell values: no examples, extremes, averages, dates, group names or rule arguments."
)


def write(dq: "DataQuality", path: Path, *, values: bool) -> None:
    # A copy is a snapshot, and its reader is a visitor who can change nothing.
    page = _page(Guest(Gate(copy.copy(dq), is_open=False), defer=lambda work: work()), path.stem, values)
    write_file(path, page.encode(errors="backslashreplace"), REPORT_FILE)


def _page(dq: "DataQuality", title: str, values: bool) -> str:
    parts = sections.Sections(dq, values=values)
    found = parts.guarded(parts.findings)
    time_html, time_data = over_time.drawn(parts)
    browser = f'<div id="browser"><div>{found}</div><div>{parts.guarded(parts.table)}</div></div>'
    chapters = {
        "Overview": f'{browser}<div id="column-charts" class="dq-figure-box"></div>{parts.maps()}',
        "Windows": time_html,
        "Constraints": parts.guarded(parts.rules),
    }
    links = "".join(f'<a href="#{name}">{name}</a>' for name in chapters)
    body = [
        f'<p class="dq-status">A dqlab report</p>{headline.header(dq)}',
        markup.note(_WITHHELD) * (not values),
        f"<noscript>{markup.note('The charts and the slider need JavaScript.')}</noscript><nav>{links}</nav>",
        *(f'<h2 class="dq-title" id="{name}">{name}</h2>{html}' for name, html in chapters.items()),
    ]
    data = {"columns": parts.columns(), "charts": parts.charts, "time": time_data}
    libraries = [source.decode() for source in bridge.chart_scripts().values()]
    own = "".join(map(theme.asset, _SCRIPTS))
    styles = "".join([theme.STYLESHEET, theme.PAGE_STYLESHEET, *map(theme.asset, _STYLES)])
    return (
        '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_policy([*libraries, own])}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
        f"<title>{escape(title)}: data quality</title><style>{styles}</style></head>\n"
        f'<body><main class="dq dq-report">{"".join(body)}</main>\n'
        f'<script type="application/json" id="data">{_inert(data)}</script>\n'
        + "".join(f"<script>{source}</script>\n" for source in libraries)
        + f'<script type="module">{own}</script></body></html>\n'
    )


def _policy(scripts: list[str]) -> str:
    """The browser runs these scripts alone, and fetches nothing. Vega compiles its expressions with eval."""
    hashes = (base64.b64encode(hashlib.sha256(source.encode()).digest()).decode() for source in scripts)
    allowed = " ".join(f"'sha256-{digest}'" for digest in hashes)
    return f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src {allowed} 'unsafe-eval'"


def _inert(data: object) -> str:
    """JSON in which no text can end the element around it."""
    return json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
