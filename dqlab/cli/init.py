"""`dqlab init`."""

import shlex

import click

from dqlab.cli.shared import any_failure_is_status_2, show, warnings_in_one_line
from dqlab.project import config
from dqlab.project.suggesting.starting import start


@click.command()
@click.argument("source", default=".")
@click.option(
    "--project",
    metavar="PATH",
    default=config.NAME,
    show_default=True,
    help="The config to write, or its folder.",
)
def init(source: str, project: str) -> None:
    """Start a project for the tables in SOURCE: a folder, a database's URL, or a SQLite or DuckDB file.

    It writes the config and a short rule file for each table, with the keys between the tables.
    If there is a config, it only adds the tables that this lacks. No rule file is overwritten.
    """
    with any_failure_is_status_2():
        with warnings_in_one_line():
            started = start(source, project)
        show(repr(started))
        if started.rows:
            where = "" if project == config.NAME else f" --project {shlex.quote(project)}"
            show(f"Read the rule files, and then run: dqlab check{where}")
