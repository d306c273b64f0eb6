"""What can be handed on: a report in one file, and an app in a folder. Each is loaded on first use."""

from typing import TYPE_CHECKING

from dqlab.common import arguments
from dqlab.common.files import as_path
from dqlab.common.types import FilePath
from dqlab.views.exported.report_file import check_report_path

if TYPE_CHECKING:
    from dqlab.project.project import Project
    from dqlab.quality import DataQuality


def export(dq: "DataQuality", path: FilePath, *, values: bool) -> None:
    from dqlab.views.exported import report

    report.write(dq, check_report_path(as_path(path)), values=arguments.flag(values, "values"))


def export_status(project: "Project", path: FilePath, *, values: bool) -> None:
    from dqlab.views.status import offline

    offline.write(project, check_report_path(as_path(path)), values=arguments.flag(values, "values"))


def export_app(dq: "DataQuality", folder: FilePath, *, rows: bool) -> None:
    from dqlab.views.exported import app

    app.write(dq, as_path(folder), rows=arguments.flag(rows, "rows"))
