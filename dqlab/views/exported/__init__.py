"""What can be handed on: a report in one file, and an app in a folder. Each is loaded on first use."""

from pathlib import Path
from typing import TYPE_CHECKING

from dqlab.common import arguments, display, errors
from dqlab.common.files import FileKind, as_path, check_replaceable
from dqlab.common.types import FilePath

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

REPORT_FILE = FileKind(
    "a dqlab report", rb'<!DOCTYPE html>.*"Content-Security-Policy".*<title>[^<]*: data quality</title>'
)


def check_report_path(path: Path) -> Path:
    """So that a slip cannot put a report in the place of data, and before any long work."""
    shown = display.printable(str(path))
    if path.suffix.lower() not in (".html", ".htm"):
        raise errors.BadValue(f"Cannot write a report to {shown}: its name must end with .html.")
    if not path.parent.is_dir():
        raise errors.MissingFile(f"Cannot write a report to {shown}: its folder does not exist.")
    check_replaceable(path, REPORT_FILE)
    return path


def export(dq: "DataQuality", path: FilePath, *, values: bool) -> None:
    from dqlab.views.exported import report

    report.write(dq, check_report_path(as_path(path)), values=arguments.flag(values, "values"))


def export_app(dq: "DataQuality", folder: FilePath, *, rows: bool) -> None:
    from dqlab.views.exported import app

    app.write(dq, as_path(folder), rows=arguments.flag(rows, "rows"))
