"""`dqlab impute`."""

import contextlib
import warnings
from pathlib import Path

import click
import numpy as np

from dqlab.cli.options import (
    BY,
    FOR_SPREADSHEETS,
    TABLE_OUTPUT,
    TIME,
    check_outputs,
    reading_options,
)
from dqlab.cli.shared import FILE, any_failure_is_status_2, show, warnings_in_one_line
from dqlab.common import display, errors
from dqlab.common.files import check_replaceable, write_file
from dqlab.imputation.filling import bounding_rules
from dqlab.io import writing
from dqlab.io.options import ReadKeywords
from dqlab.io.rewritable import read_source
from dqlab.quality import DataQuality
from dqlab.validation.suite import Suite


def _count_or_duration(
    _context: click.Context, _option: click.Parameter, given: str | None
) -> float | str | None:
    for kind in (int, float) if given else ():
        with contextlib.suppress(ValueError):
            return kind(str(given))
    return given


@click.command()
@FILE
@TABLE_OUTPUT
@click.option(
    "--column", "columns", metavar="COLUMN", multiple=True, help="Fill only this one. May be repeated."
)
@click.option(
    "--method", default="auto", show_default=True, help="auto, lookup, or an imputer such as linear."
)
@TIME
@BY
@click.option("--tz", metavar="ZONE", help="The time zone, such as Europe/Oslo.")
@click.option("--online", is_flag=True, help="Use only methods that read no later row.")
@click.option(
    "--max-gap",
    metavar="LIMIT",
    callback=_count_or_duration,
    help="The longest gap to fill: a number of values, a duration such as 6h, or inf.",
)
@click.option("--add-rows", is_flag=True, help="Add a row for each absent timestamp.")
@click.option("--seed", default=0, show_default=True, help="The seed of all that is random.")
@click.option("--budget", default=30.0, show_default=True, help="The seconds for choosing the methods.")
@click.option("--rules", metavar="PATH", help="A rule file, whose ranges the filled values keep to.")
@FOR_SPREADSHEETS
@reading_options
def impute(
    file: str,
    output: str,
    columns: tuple[str, ...],
    time: str | None,
    by: tuple[str, ...],
    tz: str | None,
    rules: str | None,
    for_people: bool,
    reading: ReadKeywords,
    method: str,
    online: bool,
    max_gap: float | str | None,
    add_rows: bool,
    seed: int,
    budget: float,
) -> None:
    """Fill the missing values of a FILE, and write a new file."""
    with any_failure_is_status_2():
        check_outputs([output], [file, *filter(None, [rules])])
        suffix, path = writing.suffix_of(output), Path(output).expanduser()
        check_replaceable(path, writing.file_kind(suffix))
        with warnings_in_one_line():
            source = read_source(file, **reading)
        writing.check_writable(source.table, suffix)
        dq = DataQuality(source.table, time="auto" if time is None else time, by=list(by), tz=tz)
        if add_rows and dq.options.time is None:
            raise errors.BadValue("--add-rows needs a time column, and none was found. --time names one.")
        if rules is not None:
            _accept_ranges(dq, rules)
        # The result's notes repeat its warnings.
        with warnings.catch_warnings(action="ignore"):
            result = dq.impute(
                list(columns) or None,
                method=method,
                online=online,
                max_gap=max_gap,
                add_rows=add_rows,
                seed=seed,
                budget=budget,
            )
        added = result.added.to_numpy()
        origins = np.where(added, -1, np.cumsum(~added) - 1)
        write_file(
            path,
            source.to_bytes(result.data, origins, suffix, for_people=for_people),
            writing.file_kind(suffix),
        )
    show(f"{display.in_terminal(result)}\n{_order_of(dq)}")
    click.echo(f"Wrote {display.count(len(added), 'row')} to {display.printable(output)}.", err=True)


def _order_of(dq: DataQuality) -> str:
    """Dates that were not recognised would otherwise go unnoticed."""
    if (time := dq.options.time) is None:
        return "There is no time column, so the rows were taken in the file's order. --time names one."
    return display.printable(f"The rows were taken in order of {time}.")


def _accept_ranges(dq: DataQuality, path: str) -> None:
    """The file's other rules do not bear on the filling, and may need tables or functions."""
    rules = list(Suite.load(path))
    ranges = [rule for key in dq.columns for rule in bounding_rules(rules, key)]
    if ranges:
        dq.accept(ranges)
    else:
        click.echo(f"Warning: {display.printable(path)} has no range for any of these columns.", err=True)
