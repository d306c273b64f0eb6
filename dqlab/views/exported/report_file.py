"""Where a report may be written, which is checked before the libraries of charts are loaded."""

from pathlib import Path

from dqlab.common import display, errors
from dqlab.common.files import FileKind, check_replaceable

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
