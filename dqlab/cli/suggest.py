"""`dqlab suggest`."""

import os

import click
from click.core import ParameterSource

from dqlab.cli import databases
from dqlab.cli.check import CONFIG, PROJECT, is_project, project_at
from dqlab.cli.options import (
    BY,
    TABLES,
    TIME,
    WINDOW_ROWS,
    check_outputs,
    reading_options,
)
from dqlab.cli.shared import any_failure_is_status_2, show, warnings_in_one_line
from dqlab.common import display, errors
from dqlab.common.files import as_path
from dqlab.common.secrets import split_url
from dqlab.io import limits
from dqlab.io.options import ReadKeywords
from dqlab.io.reading import read
from dqlab.quality import DataQuality
from dqlab.validation.executor import files
from dqlab.validation.rule_files import updates


@click.command()
@click.argument("file", type=click.Path(readable=False), required=False)
@PROJECT
@click.option("--write", is_flag=True, help="In a project: make the changes that it shows.")
@click.option(
    "-o", "--output", metavar="PATH", help="The rule file to write or update. Without it, standard output."
)
@TIME
@click.option("--window", metavar="DURATION", help="The time that one batch covers, such as 1D.")
@WINDOW_ROWS
@click.option("--tz", metavar="ZONE", help="The time zone of the windows, such as Europe/Oslo.")
@BY
@click.option("--target", metavar="COLUMN", help="Adds rules for training a model on this column.")
@click.option(
    "--false-alarms", default=0.02, show_default=True, help="The share of clean batches that may fail."
)
@click.option(
    "--only",
    metavar="GROUP|TABLE",
    help="For a FILE, one group of rules: constraints or bands. In a project, one table.",
)
@TABLES
@reading_options
def suggest(
    file: str | None,
    project: str | None,
    write: bool,
    output: str | None,
    target: str | None,
    false_alarms: float,
    only: str | None,
    tables: dict[str, str],
    reading: ReadKeywords,
    time: str | None,
    window: str | None,
    window_rows: int | None,
    tz: str | None,
    by: tuple[str, ...],
) -> None:
    """Learn rules from a FILE and write them as YAML or, with no FILE, revise a project's rules.

    In a project it shows what it would add, loosen or drop. Either way, your edits of a rule file stay.
    """
    if file is not None and project is None and is_project(file):
        file, project = None, file
    if file is None:
        _revise(project, only, write=write)
        return
    if project or write:
        raise click.UsageError("--project and --write do not go with a FILE. Name the rule file with -o.")
    if only not in (None, "constraints", "bands"):
        raise click.BadParameter(f"{only!r} is not one of 'constraints', 'bands'.", param_hint="'--only'")
    with any_failure_is_status_2():
        check_outputs([output], [file, *tables.values()])
        existing = None if output is None else updates.RuleFile(as_path(output))
        time, window = "auto" if time is None else time, "auto" if window is None else window
        with warnings_in_one_line():
            dq = _quality(file, reading, time, window, window_rows, tz, list(by))
            others = {name: read(path, **files.for_other_tables(reading)) for name, path in tables.items()}
        suite = dq.suggest(false_alarms=false_alarms, target=target, tables=others or None)
        for note in suite.notes:
            click.echo(display.printable(note), err=True)
        if only:
            suite = suite.bands if only == "bands" else suite.constraints
        if not suite:
            raise errors.BadValue(f"No rule could be learned from {split_url(file)[0]}.")
        if existing is None:
            # As bytes, so that a redirected file is UTF-8 whatever the terminal's encoding.
            click.echo(updates.to_yaml(list(suite)).encode(), nl=False)
        else:
            done = existing.update(list(suite))
            click.echo(f"Wrote {display.count(done.rules, 'rule')} to {output}.", err=True)
            if done.kept:
                click.echo(f"Kept as you wrote or edited them: {display.count(done.kept, 'rule')}.", err=True)
            if done.left_out:
                click.echo(
                    f"Left out since you deleted them: {display.count(done.left_out, 'rule')}.", err=True
                )


def _quality(
    file: str, reading: ReadKeywords, time: str, window: str, rows: int | None, tz: str | None, by: list[str]
) -> DataQuality:
    if (table := databases.table_of(file, reading)) is not None:
        return table.dq.configure(time=time, window=window, window_rows=rows, tz=tz, by=by)
    try:
        return DataQuality(read(file, **reading), time=time, window=window, window_rows=rows, tz=tz, by=by)
    except limits.TooLarge:
        from dqlab.quality.scan import scan

        return scan(file, time=time, window=window, window_rows=rows, tz=tz, by=by, **reading)


def _revise(project: str | None, only: str | None, *, write: bool) -> None:
    if project is None and not os.path.exists(CONFIG):
        raise click.UsageError(f"Missing argument 'FILE'. There is no {CONFIG} here either.")
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(str(option.name)) == ParameterSource.COMMANDLINE
        if is_given and option.name not in ("file", "project", "only", "write"):
            raise click.UsageError(f"{option.opts[-1]} is for a FILE. In a project, the config says that.")
    with any_failure_is_status_2():
        with warnings_in_one_line():
            revision = project_at(project).suggest(only, write=write)
        show(repr(revision))
        if len(revision) and not write:
            show("Nothing was written. To make these changes, add --write.")
