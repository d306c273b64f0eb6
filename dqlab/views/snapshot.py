"""The explorer with no kernel behind it: for the first moment, saved notebooks and terminals."""

from typing import TYPE_CHECKING

from dqlab.common import display
from dqlab.views import column_table, headline, markup, searching, theme

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

MOST_FINDINGS = 20
MOST_COLUMNS = 40

_SLOT = ".jp-OutputArea-child:has(.dq-understudy)"
_LOST_WIDGET = ".jp-OutputArea-output.jupyter-widgets"
# Its advice to run the cell comes late, because a cell that is running shows it for a moment too.
_UNDERSTUDY_STYLE = f"""
{_SLOT}:has(+ * :is(.dq, .dq-host)), {_SLOT} + :has({_LOST_WIDGET}) {{ display: none; }}
.jp-OutputArea-child .dq-understudy {{ display: block !important; }}
.dq-understudy .dq-status {{ animation: dq-late 0s 2s backwards; }}
@keyframes dq-late {{ from {{ visibility: hidden; }} }}
"""


def as_html(dq: "DataQuality") -> str:
    return (
        markup.guarded(lambda: headline.header(dq))
        + markup.guarded(lambda: headline.findings(dq, searching.quick(dq), MOST_FINDINGS))
        + markup.heading("Columns")
        + markup.guarded(lambda: column_table.table(dq, MOST_COLUMNS))
    )


def as_text(dq: "DataQuality") -> str:
    try:
        found = dq.findings(cells=False).to_frame()
        lines = [f"{headline.size(dq)}; {headline.tally(found) or 'no findings'}"]
        shown = found.head(MOST_FINDINGS)
        lines += map("{}: {}".format, shown["severity"], shown["message"])
    except Exception as error:
        lines = [f"The findings could not be read. {type(error).__name__}: {error}"]
    return "\n".join(map(display.printable, lines))


def standalone(picture: str) -> str:
    # The classes stop MathJax from reading dollar signs in users' text.
    return (
        f'<style>{theme.STYLESHEET}</style><div class="dq tex2jax_ignore mathjax_ignore">'
        f'<p class="dq-status">A snapshot. Run the cell for the live explorer.</p>{picture}</div>'
    )


def understudy(picture: str) -> str:
    """An output, placed before the widget, that JupyterLab shows for as long as the widget does not.

    For a widget whose kernel is gone, JupyterLab prints "model not found" and ignores its `text/html`.
    """
    return (
        f"<style>{_UNDERSTUDY_STYLE}</style>"
        f'<div class="dq-understudy" hidden style="display:none">{standalone(picture)}</div>'
    )
