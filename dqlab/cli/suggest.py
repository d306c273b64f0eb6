"""`dqlab suggest`."""

import click

from dqlab.cli.options import (
    BY,
    TABLES,
    TIME,
    WINDOW_ROWS,
    check_outputs,
    reading_options,
)
from dqlab.cli.shared import FILE, any_failure_is_status_2, warnings_in_one_line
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
@FILE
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
    type=click.Choice(["constraints", "bands"]),
    help="One group of rules: what the data is, or the bands on a batch's statistics.",
)
@TABLES
@reading_options
def suggest(
    file: str,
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
    """Learn rules from a FILE, and write them as YAML. Your edits of the file stay."""
    with any_failure_is_status_2():
        check_outputs([output], [file, *tables.values()])
        existing = None if output is None else updates.RuleFile(as_path(output))
        time, window = "auto" if time is None else time, "auto" if window is None else window
        with warnings_in_one_line():
            try:
                dq = DataQuality(
                    read(file, **reading),
                    time=time,
                    window=window,
                    window_rows=window_rows,
                    tz=tz,
                    by=list(by),
                )
            except limits.TooLarge:
                from dqlab.quality.scan import scan

                dq = scan(
                    file, time=time, window=window, window_rows=window_rows, tz=tz, by=list(by), **reading
                )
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
