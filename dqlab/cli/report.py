"""`dqlab report`."""

import contextlib
import os
import re
from typing import TYPE_CHECKING

import click

from dqlab.cli import databases
from dqlab.cli.options import WINDOW_ROWS, check_outputs, reading_options
from dqlab.cli.shared import show, warnings_in_one_line
from dqlab.common import errors
from dqlab.common.files import as_path
from dqlab.feeds import monitoring
from dqlab.io import holding, limits, whole
from dqlab.io.opening import Opened
from dqlab.io.options import ReadKeywords
from dqlab.io.reading import frame_of
from dqlab.io.sources.stored import Stored
from dqlab.quality import DataQuality, load
from dqlab.state import container

if TYPE_CHECKING:
    from dqlab.project.project import Project

# Up to this size unpacked, the rows are held: the types then rest on all values, and all findings are made.
_MOST_HELD_BYTES = 256 << 20
_CONFIG = "dqlab.yaml"
# What tells a project's config of any name from a feeds.yaml, even if it has a mistake.
_TABLES_KEY = re.compile(rb"""(^|[{,]\s*)["']?tables["']?\s*:""", re.MULTILINE)


def _is_saved(file: str, mark: bytes, *suffixes: str) -> bool:
    """By its mark or, so that a damaged start is called that, by its name. A pipe must not be read here."""
    path = os.path.expanduser(file)
    if not os.path.isfile(path):
        return False
    with contextlib.suppress(OSError), open(path, "rb") as stream:
        if stream.read(len(mark)) == mark:
            return True
    return path.lower().endswith(suffixes)


def is_monitor(file: str) -> bool:
    return _is_saved(file, monitoring.MARK, ".dqm", ".monitor")


def is_state(file: str) -> bool:
    return _is_saved(file, container.STATE.mark, ".dq")


def or_project(file: str | None) -> str:
    if file is None and not os.path.exists(_CONFIG):
        raise click.UsageError(f"Missing argument 'FILE'. There is no {_CONFIG} here either.")
    return _CONFIG if file is None else file


def project_of(file: str, reading: ReadKeywords) -> "Project | None":
    """None, unless the file is a project's config or its folder."""
    if "connection" in reading or not _is_project(os.path.expanduser(file)):
        return None
    from dqlab.project.project import Project  # A report of data need not wait for pydantic.

    check_not_data(file, reading)
    return Project.load(file)


def _is_project(path: str) -> bool:
    if os.path.basename(path) == _CONFIG or os.path.isfile(os.path.join(path, _CONFIG)):
        return True
    if path.lower().endswith((".yaml", ".yml")) and os.path.isfile(path):
        with contextlib.suppress(OSError), open(path, "rb") as stream:
            return bool(_TABLES_KEY.search(stream.read(1 << 20)))
    return False


def check_not_data(file: str, reading: ReadKeywords) -> None:
    for name in reading.keys() - {"encoding"}:
        raise errors.BadValue(f"--{name.replace('_', '-')} is for reading data, which {file} is not.")


def quality_of(file: str, reading: ReadKeywords, window_rows: int | None = None) -> DataQuality:
    """Of data or of a saved state."""
    if is_state(file):
        check_not_data(file, reading)
        return load(file) if window_rows is None else load(file).configure(window_rows=window_rows)
    if is_monitor(file):
        raise errors.BadValue(f"{file} is a saved monitor, which has no report. See it with dqlab serve.")
    with warnings_in_one_line():
        return _of_data(file, reading, window_rows)


def _of_data(file: str, reading: ReadKeywords, window_rows: int | None) -> DataQuality:
    if (table := databases.table_of(file, reading)) is not None:
        return table.dq.configure(window_rows=window_rows)
    opened = Opened(file, reading)
    first = opened.files[0]
    if isinstance(first, Stored) and first.content is not None:  # a pipe, which cannot be read again
        return DataQuality(frame_of(whole.load(opened)), window_rows=window_rows)
    if not holding.unpacks_past(opened.files, _MOST_HELD_BYTES):
        with contextlib.suppress(limits.TooLarge):
            return DataQuality(
                frame_of(whole.load(opened, most_held=2 * _MOST_HELD_BYTES)), window_rows=window_rows
            )
    from dqlab.quality.scan import scan

    return scan(file, window_rows=window_rows, **reading)


@click.command()
@click.argument("file", type=click.Path(readable=False), required=False)
@click.option("-o", "--output", metavar="REPORT.html", help="Write one HTML file that opens with no network.")
@click.option("--no-values", is_flag=True, help="Leave all cell values out of the HTML file.")
@WINDOW_ROWS
@reading_options
def report(
    file: str | None, output: str | None, no_values: bool, window_rows: int | None, reading: ReadKeywords
) -> None:
    """Print the profile and the findings of a FILE, which is data or a saved state.

    Of a project's config or folder, or with no FILE in a project, it gives the status of the tables.
    """
    file = or_project(file)
    if no_values and output is None:
        raise click.UsageError("--no-values is for an HTML report. Name one with -o report.html.")
    try:
        project = project_of(file, reading)
        if output is None and project is not None:
            show(repr(project.status()))
            return
        if output is None:
            dq = quality_of(file, reading, window_rows)
            # Flushed here, where click turns a closed pipe into a quiet exit.
            print(f"{dq.profile()!r}\n\n{dq.findings()!r}", flush=True)
            return
        from dqlab.views.exported.report_file import check_report_path

        check_report_path(as_path(output))
        check_outputs([output], [] if "connection" in reading else [file])
        subject = project or quality_of(file, reading, window_rows)
        subject.export(output, values=not no_values)
    except errors.Error as error:
        raise click.ClickException(str(error)) from error
    show(f"Wrote {output}, with no cell values." if no_values else f"Wrote {output}.")
