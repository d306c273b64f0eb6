"""The one palette and type scale. Text and lines follow JupyterLab's theme; the rest suits light and dark."""

from importlib import resources

DATA = "#5b86b5"
OPPOSITE = "#a273c2"
WARNING = "#e0962a"
ERROR = "#e2564d"
GOOD = "#3f9b6b"

FONT = "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"
SMALL, BODY, LARGE = 11, 13, 17
PAGE_WIDTH = 1000


def asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def faded(colour: str, opacity: float) -> str:
    """A colour that fades into either theme's background.

    >>> faded("#ff8000", 0.5)
    'rgba(255,128,0,0.5)'
    """
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


# A page outside JupyterLab has no theme to follow, so it follows the system's.
PAGE_STYLESHEET = f"""
:root {{ color-scheme: light dark; --jp-layout-color0: #fff; }}
@media (prefers-color-scheme: dark) {{
  :root {{ --jp-layout-color0: #161616; --jp-ui-font-color1: #e6e6e6; --jp-ui-font-color2: #a0a0a0; }}
}}
:root, :root body {{ height: auto; background: var(--jp-layout-color0); }}
:root body {{
  box-sizing: content-box; width: auto; max-width: {PAGE_WIDTH}px; margin: 0 auto; padding: 20px 24px 48px;
}}
"""

STYLESHEET = f""".dq, .dq-host {{
  --dq-data: {DATA}; --dq-opposite: {OPPOSITE}; --dq-warning: {WARNING}; --dq-error: {ERROR};
  --dq-good: {GOOD}; --dq-font: {FONT}; --dq-width: {PAGE_WIDTH}px;
  --dq-small: {SMALL}px; --dq-body: {BODY}px; --dq-large: {LARGE}px;
  --dq-text: var(--jp-ui-font-color1, #212121);
  --dq-muted: var(--jp-ui-font-color2, #666);
  --dq-paper: var(--jp-layout-color0, #fff);
  --dq-line: {faded("#808080", 0.25)};
  --dq-wash: {faded("#808080", 0.08)};
}}
{asset("style.css")}"""
