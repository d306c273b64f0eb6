"""`dqlab suggest` and `dqlab check`."""

import sys
from typing import Any

import click

from dqlab import display, errors
from dqlab.cli.shared import (
    FILE,
    any_failure_is_status_2,
    check_outputs,
    import_code,
    reading_options,
    show,
    warnings_in_one_line,
)
from dqlab.common.files import as_path, check_replaceable, write_file
from dqlab.constraints import files
from dqlab.constraints.exports.reports import JSON_FILE, JUNIT_FILE
from dqlab.constraints.outcome import exit_status
from dqlab.constraints.report import Report
from dqlab.constraints.suite import Suite
from dqlab.quality import DataQuality
from dqlab.tables.files.locating import without_secrets
from dqlab.tables.reading import read


def _named_files(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, _, file in (pair.partition("=") for pair in given):
        if not name or not file or name in found:
            raise click.BadParameter("give each table once, as in planes=planes.csv.")
        found[name] = file
    return found


_TABLES = click.option(
    "--table",
    "tables",
    metavar="NAME=FILE",
    multiple=True,
    callback=_named_files,
    help="Another table, for foreign keys. May be repeated.",
)


@click.command()
@FILE
@click.option("-o", "--output", metavar="PATH", help="The rule file to write. Without it, standard output.")
@click.option("--time", metavar="COLUMN", help="The time column. Without it, one is looked for.")
@click.option("--window", metavar="DURATION", help="The time that one batch covers, such as 1D.")
@click.option("--tz", metavar="ZONE", help="The time zone of the windows, such as Europe/Oslo.")
@click.option("--by", metavar="COLUMN", multiple=True, help="A column of groups. May be repeated.")
@click.option("--target", metavar="COLUMN", help="Adds rules for training a model on this column.")
@click.option(
    "--false-alarms", default=0.02, show_default=True, help="The share of clean batches that may fail."
)
@_TABLES
@reading_options
def suggest(
    file: str,
    output: str | None,
    target: str | None,
    false_alarms: float,
    tables: dict[str, str],
    reading: dict[str, Any],
    **options: Any,
) -> None:
    """Learn rules from a FILE, and write them as YAML."""
    with any_failure_is_status_2():
        check_outputs([output], [file, *tables.values()])
        with warnings_in_one_line():
            frame = read(file, **reading)
            others = {name: read(path, **files.for_other_tables(reading)) for name, path in tables.items()}
        options["by"] = list(options["by"]) or None
        dq = DataQuality(frame, **{name: value for name, value in options.items() if value is not None})
        suite = dq.suggest(false_alarms=false_alarms, target=target, tables=others or None)
        for note in suite.notes:
            click.echo(display.printable(note), err=True)
        if not suite:
            raise errors.BadValue(f"No rule could be learned from {without_secrets(file)[0]}.")
        if output is None:
            # As bytes, so that a redirected file is UTF-8 whatever the terminal's encoding.
            click.echo(suite.to_yaml().encode(), nl=False)
        else:
            suite.save(output)
            click.echo(f"Wrote {display.count(len(suite), 'rule')} to {output}.", err=True)


@click.command()
@FILE
@click.option("--rules", metavar="PATH", required=True, help="The rule file.")
@_TABLES
@click.option(
    "--import",
    "modules",
    metavar="MODULE",
    multiple=True,
    help="A module or a .py file that defines functions for the rules. It is run. May be repeated.",
)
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
    reading: dict[str, Any],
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
            frame, others = files.read_for(list(suite), file, tables, reading)
        found = suite.validate(frame, tables=others)
        for path, kind, export in outputs:
            write_file(path, export(found).encode(), kind)
        show(repr(found))
    sys.exit(exit_status(found.to_frame()["status"]))
