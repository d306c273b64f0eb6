"""Panel panes in dqlab's look."""

from collections.abc import Callable, Sequence

import panel as pn
from markupsafe import Markup

from dqlab.views import charts, theme
from dqlab.views.templates import failure, ui

# Charts are drawn as SVG in the text's colour, so they follow the theme and shrink to a narrow cell.
_CHART_STYLE = f"""
:host {{ color: var(--jp-ui-font-color1, #212121); }}
.vega-embed {{ display: block !important; }}
svg {{ max-width: 100%; height: auto; display: block; font-family: {theme.FONT}; }}
"""


class Text:
    def __init__(self) -> None:
        self.pane = pn.pane.HTML(
            sizing_mode="stretch_width", margin=0, stylesheets=[theme.STYLESHEET], disable_math=True
        )

    def show(self, html: Markup) -> None:
        # Panel escapes the text for its journey, which would escape a Markup twice.
        self.pane.object = str(ui.pane(html))


def waiting(words: str) -> pn.Column:
    """A tab's layout until it is first drawn."""
    text = Text()
    text.show(ui.waiting(words))
    return pn.Column(text.pane, sizing_mode="stretch_width", margin=0)


class Charts:
    """A row of charts, hidden while there are none."""

    def __init__(self, name: str) -> None:
        self.pane = pn.pane.Vega(
            sizing_mode="stretch_width",
            margin=(6, 0, 0, 0),
            visible=False,
            css_classes=[f"dq-{name}"],
            stylesheets=[_CHART_STYLE],
        )

    def show(self, parts: Sequence[charts.Spec]) -> None:
        if parts:
            # Without a least height the page would jump while a chart is redrawn.
            height = max(part["height"] for part in parts) + charts.AXIS_ROOM
            self.pane.param.update(object=charts.side_by_side(parts), min_height=height, visible=True)
        else:
            self.pane.visible = False


class Section:
    """A heading, a sentence and charts, which fail alone."""

    def __init__(self, title: str, read: Callable[[], tuple[Markup, list[charts.Spec]]]) -> None:
        self._title = title
        self._read = read
        self._text = Text()
        self._charts = Charts(title.lower().replace(" ", "-"))
        self.panes = [self._text.pane, self._charts.pane]

    def refresh(self) -> None:
        try:
            html, parts = self._read()
        except Exception as error:
            html, parts = failure(error), []
        self._text.show(ui.heading(self._title) + html)
        self._charts.show(parts)

    def hide(self) -> None:
        self._text.show(Markup())
        self._charts.show([])
