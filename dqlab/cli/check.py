"""`dqlab check`."""

import sys

import click

from dqlab.cli.options import (
    IMPORT,
    TABLES,
    check_outputs,
    import_code,
    reading_options,
)
from dqlab.cli.shared import FILE, any_failure_is_status_2, show, warnings_in_one_line
from dqlab.common import errors
from dqlab.common.files import as_path, check_replaceable, write_file
from dqlab.io.options import ReadKeywords
from dqlab.validation.results.formats import JSON_FILE, JUNIT_FILE
from dqlab.validation.results.report import Report, exit_status
from dqlab.validation.suite import Suite, validate_any


@click.command()
@FILE
@click.option("--rules", metavar="PATH", required=True, help="The rule file.")
@TABLES
@IMPORT
@click.option("--json", metavar="PATH", help="Also write the report as JSON.")
@click.option("--junit", metavar="PATH", help="Also write the report as JUnit XML.")
@reading_options
def check(
    file: str,
    rules: str,
    tables: dict[str, str],
    modules: tuple[str, ...],
    json: str | None,
    junit: str | None,
    reading: ReadKeywords,
) -> None:
    """Check a FILE. The exit status is 0 passed, 1 failed or 2 could not run."""
    with any_failure_is_status_2():
        check_outputs([json, junit], [file, rules, *tables.values(), *modules])
        wanted = ((json, JSON_FILE, Report.to_json), (junit, JUNIT_FILE, Report.to_junit))
        outputs = [(as_path(path), kind, export) for path, kind, export in wanted if path is not None]
        for path, kind, _ in outputs:
            check_replaceable(path, kind)
        for module in modules:
            import_code(module)
        if not (suite := Suite.load(rules)):
            raise errors.BadValue(f"{rules} has no rules.")
        with warnings_in_one_line():
            # The command has the process to itself, so no rule goes unjudged for the size of its columns.
            found = validate_any(list(suite), file, tables, None, reading, may_hold_all=True)
        for path, kind, export in outputs:
            write_file(path, export(found).encode(), kind)
        show(repr(found))
    sys.exit(exit_status(found))
