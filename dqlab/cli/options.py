"""The options that several commands take, and the guard on the files that they name."""

import contextlib
import functools
import importlib
import os
import re
import runpy
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import click

from dqlab.cli import databases
from dqlab.cli.shared import any_failure_is_status_2
from dqlab.common import display, errors
from dqlab.io import OPTIONS
from dqlab.io.databases.connecting import connect
from dqlab.io.sources import locating

TIME = click.option("--time", metavar="COLUMN", help="The time column. Without it, one is looked for.")
WINDOW_ROWS = click.option(
    "--window-rows",
    type=int,
    metavar="ROWS",
    help="Ranges of rows as windows, for a log with no time column.",
)
BY = click.option("--by", metavar="COLUMN", multiple=True, help="A column of groups. May be repeated.")
TABLE_OUTPUT = click.option(
    "-o", "--output", metavar="PATH", required=True, help="The .csv, .tsv or .parquet to write."
)
IMPORT = click.option(
    "--import",
    "modules",
    metavar="MODULE",
    multiple=True,
    help="A module or a .py file that defines functions for rules or steps. It is run. May be repeated.",
)
FOR_SPREADSHEETS = click.option(
    "--for-spreadsheets",
    "for_people",
    is_flag=True,
    help="Write =SUM(A1) with an apostrophe, so that it stays text.",
)


def _named_files(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, _, file in (pair.partition("=") for pair in given):
        if not name or not file or name in found:
            raise click.BadParameter("give each table once, as in planes=planes.csv.")
        found[name] = file
    return found


TABLES = click.option(
    "--table",
    "tables",
    metavar="NAME=FILE",
    multiple=True,
    callback=_named_files,
    help="Another table, for foreign keys. May be repeated.",
)


def _pairs(
    _context: click.Context, _option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str] | None:
    pairs = [pair.rpartition("=") if "[" not in pair else pair.partition("=") for pair in given]
    if not all(name and kind for name, _, kind in pairs):
        raise click.BadParameter("give a column and its type, as in zip=text.")
    return {name: kind for name, _, kind in pairs} or None


def _layout(
    _context: click.Context, _option: click.Parameter, given: str | None
) -> dict[str, dict[str, int]] | None:
    layout = {}
    for entry in given.split(",") if given is not None else ():
        field = re.fullmatch(
            r"(.+)=(?P<width>\d+)(?:\.(?P<decimals>\d+))?(?:@(?P<start>\d+))?", entry.strip()
        )
        if not field or field[1] in layout:
            raise click.BadParameter("give each field once, with its width, as in id=5,name=20,net=7.2.")
        layout[field[1]] = {key: int(number) for key, number in field.groupdict().items() if number}
    return layout or None


def _connect(context: click.Context, _option: click.Parameter, url: str | None) -> object:
    if url is None:
        return None
    try:
        database = connect(url)
    except errors.Error as cause:
        raise click.BadParameter(str(cause)) from None
    context.call_on_close(database.connection.close)
    context.meta.update({databases.CONNECTION: database, databases.URL: url})
    return database.connection


_READING = [
    click.option("--encoding", default="utf-8", show_default=True, help="The encoding of a text file."),
    click.option(
        "--separator",
        metavar="CHARACTER",
        help="What stands between cells; tab for a tab.",
        callback=lambda _context, _option, given: "\t" if given in ("tab", "\\t") else given,
    ),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds the names."),
    click.option("--skip-rows", type=click.IntRange(0), help="The number of lines above the table."),
    click.option("--day-first/--month-first", default=None, help="How to read 01/02/2024."),
    click.option(
        "--schema",
        metavar="COLUMN=TYPE",
        multiple=True,
        callback=_pairs,
        help="A column's type, such as zip=text. May be repeated.",
    ),
    click.option(
        "--layout", metavar="NAME=WIDTH,...", callback=_layout, help="The fields of fixed-width records."
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--table-number", type=click.IntRange(1), help="Which of a file's tables to read, from 1."),
    click.option(
        "--connection",
        metavar="URL",
        callback=_connect,
        help="A database, such as sqlite:///shop.db. FILE is then a table or a query.",
    ),
]


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """The options of `dqlab.read`. The command gets those that were given in one argument, `reading`."""

    @functools.wraps(command)
    def gathered(**given: object) -> None:
        reading = {name: value for name in OPTIONS if (value := given.pop(name)) is not None}
        # The FILE of `dqlab run` is its pipeline.
        if "connection" in reading and isinstance(file := given.get("file"), str) and "source" not in given:
            with any_failure_is_status_2():
                given["file"] = databases.as_query(file)
        command(reading=reading, **given)

    return functools.reduce(lambda inner, option: option(inner), reversed(_READING), gathered)  # type: ignore[arg-type]


def _files_of(source: str) -> list[Path]:
    """What is wrong with a source is reported when it is read. A pipe, which is read once, gives none."""
    path, is_local = os.path.expanduser(source), "://" not in source or source.startswith("file://")
    with contextlib.suppress(errors.Error):
        if is_local and (os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path)):
            return [Path(file.path).resolve() for file in locating.locate(source, [])]
    return []


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    """Refuses an output that has no folder, or is another output, an input or the `--connection` database."""
    if not (wanted := [path for path in outputs if path is not None]):
        return
    taken = [file for source in inputs for file in _files_of(source)] + _database_files()
    for output in wanted:
        path, shown = Path(output).expanduser().resolve(), display.printable(output)
        if path.exists() and not path.is_file():
            raise errors.BadValue(f"Cannot write to {shown}: it is not a regular file.")
        if not path.parent.is_dir():
            raise errors.MissingFile(f"Cannot save to {shown}: its folder does not exist.")
        if any(
            path == other or (path.exists() and other.exists() and path.samefile(other)) for other in taken
        ):
            raise errors.BadValue(f"Writing to {shown} would overwrite another of this command's files.")
        taken.append(path)


def _database_files() -> list[Path]:
    database = databases.connection()
    return database.files if database else []


def import_code(module: str) -> None:
    """As with `python file.py` or `python -m module`, the modules beside it can be imported."""
    is_file = module.endswith(".py")
    sys.path.append(os.path.dirname(os.path.abspath(module)) if is_file else os.getcwd())
    try:
        (runpy.run_path if is_file else importlib.import_module)(module)
    except Exception as cause:
        raise errors.BadValue(f"Cannot import {module}: {type(cause).__name__}: {cause}") from cause
