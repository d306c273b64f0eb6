"""What can be handed on: a report in one file, and an app in a folder. Each is loaded on first use."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dqlab import display, errors
from dqlab.state import envelope

if TYPE_CHECKING:
    from dqlab.quality import DataQuality


def check_report_path(path: Path) -> Path:
    """So that a slip cannot put a report in the place of data, and before any long work."""
    shown = display.printable(str(path))
    if path.suffix.lower() not in (".html", ".htm"):
        raise errors.BadValue(f"Cannot write a report to {shown}: its name must end with .html.")
    if not path.parent.is_dir():
        raise errors.MissingFile(f"Cannot write a report to {shown}: its folder does not exist.")
    return path


def export(dq: "DataQuality", path: Any, *, values: bool) -> None:
    from dqlab.views.exported import report

    report.write(dq, check_report_path(envelope.as_path(path)), values=errors.checked_flag(values, "values"))


def export_app(dq: "DataQuality", folder: Any, *, rows: bool) -> None:
    from dqlab.views.exported import app

    app.write(dq, envelope.as_path(folder), rows=errors.checked_flag(rows, "rows"))
