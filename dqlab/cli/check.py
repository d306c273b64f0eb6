"""`dqlab check`, of a file or of a project, and the decisions on a project's failed loads."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dqlab.cli import databases
from dqlab.cli.options import (
    IMPORT,
    TABLES,
    check_outputs,
    import_code,
    reading_options,
)
from dqlab.cli.shared import any_failure_is_status_2, show, warnings_in_one_line
from dqlab.common import display, errors
from dqlab.common.files import FileKind, as_path, check_replaceable, write_file
from dqlab.io.options import ReadKeywords
from dqlab.validation.executor.dispatch import validate_any
from dqlab.validation.results.formats import JSON_FILE, JUNIT_FILE
from dqlab.validation.results.report import Report, exit_status, with_unchecked
from dqlab.validation.suite import Suite

if TYPE_CHECKING:
    from dqlab.project.project import Project
    from dqlab.project.report import RunReport

CONFIG = "dqlab.yaml"
PROJECT = click.option(
    "--project", metavar="PATH", help=f"The project's config or folder. [default: {CONFIG}]"
)


def project_at(path: str | None) -> "Project":
    # A check of one file need not wait for pydantic.
    from dqlab.project.project import Project

    return Project.load(path or CONFIG)


@click.command()
@click.argument("file", type=click.Path(readable=False), required=False)
@click.option("--rules", metavar="PATH", help="The rule file for FILE.")
@PROJECT
@click.option("--only", metavar="TABLE", help="In a project: check this table alone.")
@click.option("--now", metavar="TIME", help="The time that max_age and freshness count to.")
@TABLES
@IMPORT
@click.option("--json", metavar="PATH", help="Also write the report as JSON.")
@click.option("--junit", metavar="PATH", help="Also write the report as JUnit XML.")
@reading_options
def check(
    file: str | None,
    rules: str | None,
    project: str | None,
    only: str | None,
    now: str | None,
    tables: dict[str, str],
    modules: tuple[str, ...],
    json: str | None,
    junit: str | None,
    reading: ReadKeywords,
) -> None:
    """Check a FILE against --rules or, with neither, the new loads of a project.

    The exit status is 0 passed, 1 failed or 2 could not run.
    """
    if file is not None and rules is None and project is None and is_project(file):
        file, project = None, file
    if file is None and rules is None and (project or os.path.exists(CONFIG)):
        if tables or reading.keys() - {"encoding"} or reading["encoding"] != "utf-8":
            raise click.UsageError("In a project, the config names the tables and says how to read them.")
        with any_failure_is_status_2():
            outputs = _prepared(json, junit, [project or CONFIG], modules)
            with warnings_in_one_line():
                run = project_at(project).check(only, now=now)
            _write(run, outputs)
            show(display.in_terminal(run))
        sys.exit(run.exit_status)
    if file is None:
        hint = "" if rules else f" There is no {CONFIG} here either."
        raise click.UsageError(f"Missing argument 'FILE'.{hint}")
    if rules is None:
        raise click.UsageError("Missing option '--rules'.")
    if project or only:
        raise click.UsageError("--project and --only do not go with a FILE.")
    with any_failure_is_status_2():
        outputs = _prepared(json, junit, [file, rules, *tables.values()], modules)
        with warnings_in_one_line():
            table = databases.table_of(file, reading)
            if not (suite := Suite.load(rules, table=databases.name_of(file))):
                raise errors.BadValue(f"{rules} has no rules.")
            others = databases.with_parents(tables, suite)
            # The command has the process to itself, so no rule goes unjudged for the size of its columns.
            found = validate_any(
                list(suite), table or file, others, None, {} if table else reading, may_hold_all=True, now=now
            )
        _write(with_unchecked(found, suite.unchecked), outputs)
        show(repr(found))
    sys.exit(exit_status(found))


def is_project(path: str) -> bool:
    return path.endswith((".yaml", ".yml")) or os.path.isfile(os.path.join(path, CONFIG))


def _prepared(
    json: str | None, junit: str | None, inputs: Sequence[str], modules: Sequence[str]
) -> dict[FileKind, Path]:
    """Refuses outputs that cannot be written, before any work, and imports the user's code."""
    check_outputs([json, junit], [*inputs, *modules])
    wanted = {JSON_FILE: json, JUNIT_FILE: junit}
    outputs = {kind: as_path(path) for kind, path in wanted.items() if path is not None}
    for kind, path in outputs.items():
        check_replaceable(path, kind)
    for module in modules:
        import_code(module)
    return outputs


def _write(report: "Report | RunReport", outputs: dict[FileKind, Path]) -> None:
    for kind, path in outputs.items():
        write_file(path, (report.to_json() if kind is JSON_FILE else report.to_junit()).encode(), kind)


@click.command()
@click.argument("table")
@click.argument("load", required=False)
@PROJECT
def approve(table: str, load: str | None, project: str | None) -> None:
    """Accept a failed LOAD of a TABLE that was right after all, and learn from it.

    LOAD may be left out if only one has failed.
    """
    with any_failure_is_status_2(), warnings_in_one_line():
        show(display.printable(f"Approved {project_at(project).approve(table, load)} of {table}."))


@click.command()
@click.argument("table")
@click.argument("load", required=False)
@PROJECT
def discard(table: str, load: str | None, project: str | None) -> None:
    """Give up a failed LOAD of a TABLE that will not be corrected. Its file is left alone.

    LOAD may be left out if only one has failed.
    """
    with any_failure_is_status_2(), warnings_in_one_line():
        show(display.printable(f"Discarded {project_at(project).discard(table, load)} of {table}."))
