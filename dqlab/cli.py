"""The `dqlab` command."""

import contextlib
import importlib
import io
import os
import runpy
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from dqlab import __version__, display, errors
from dqlab.constraints import files
from dqlab.constraints.outcome import FAILED
from dqlab.constraints.suite import Suite
from dqlab.quality import DataQuality
from dqlab.state.envelope import write_file
from dqlab.tables.reading import read


class _CouldNotRun(click.ClickException):
    exit_code = 2


def _named_files(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, _, file in (pair.partition("=") for pair in given):
        if not name or not file or name in found:
            raise click.BadParameter("give each table once, as in planes=planes.csv.")
        found[name] = file
    return found


_FILE = click.argument("file", type=click.Path(readable=False))
_ENCODING = click.option(
    "--encoding", default="utf-8", show_default=True, help="The encoding of a text file."
)
_TABLES = click.option(
    "--table",
    "tables",
    metavar="NAME=FILE",
    multiple=True,
    callback=_named_files,
    help="Another table, for foreign keys. May be repeated.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dqlab")
def main() -> None:
    """Check the quality of tabular data."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a character shows its code instead.
        sys.stdout.reconfigure(errors="backslashreplace")


@main.command()
@_FILE
@_ENCODING
def report(file: str, encoding: str) -> None:
    """Print the profile and the findings of a CSV, TSV or Parquet FILE."""
    try:
        with _warnings_in_one_line():
            frame = read(file, encoding=encoding)
        dq = DataQuality(frame)
        text = f"{dq.profile()!r}\n\n{dq.findings()!r}"
    except errors.Error as error:
        raise click.ClickException(str(error)) from error
    # Flushed here, where click turns a closed pipe into a quiet exit.
    print(text, flush=True)


@main.command()
@_FILE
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
@_ENCODING
def suggest(
    file: str,
    output: str | None,
    target: str | None,
    false_alarms: float,
    tables: dict[str, str],
    encoding: str,
    **options: Any,
) -> None:
    """Learn rules from a CSV, TSV or Parquet FILE, and write them as YAML."""
    with _any_failure_is_status_2():
        _check_outputs([output], [file, *tables.values()])
        with _warnings_in_one_line():
            frame = read(file, encoding=encoding)
            others = {name: read(path, encoding=encoding) for name, path in tables.items()}
        options["by"] = list(options["by"]) or None
        dq = DataQuality(frame, **{name: value for name, value in options.items() if value is not None})
        suite = dq.suggest(false_alarms=false_alarms, target=target, tables=others or None)
        for note in suite.notes:
            click.echo(display.printable(note), err=True)
        if not suite:
            raise errors.BadValue(f"No rule could be learned from {file}.")
        if output is None:
            # As bytes, so that a redirected file is UTF-8 whatever the terminal's encoding.
            click.echo(suite.to_yaml().encode(), nl=False)
        else:
            suite.save(output)
            click.echo(f"Wrote {display.count(len(suite), 'rule')} to {output}.", err=True)


@main.command()
@_FILE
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
@_ENCODING
def check(
    file: str,
    rules: str,
    tables: dict[str, str],
    modules: tuple[str, ...],
    json: str | None,
    junit: str | None,
    encoding: str,
) -> None:
    """Check a CSV, TSV or Parquet FILE. The exit status is 0 passed, 1 failed or 2 could not run."""
    with _any_failure_is_status_2():
        _check_outputs([json, junit], [file, rules, *tables.values(), *modules])
        for module in modules:
            _import(module)
        if not (suite := Suite.load(rules)):
            raise errors.BadValue(f"{rules} has no rules.")
        with _warnings_in_one_line():
            frame, others = files.read_for(list(suite), file, tables, encoding)
        found = suite.validate(frame, tables=others)
        for path, export in ((json, found.to_json), (junit, found.to_junit)):
            if path is not None:
                write_file(Path(path).expanduser(), export().encode())
        # A reader that stops early, such as head, must not change the verdict.
        try:
            print(repr(found), flush=True)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(0 if found.passed else 1 if FAILED in set(found.to_frame()["status"]) else 2)


@contextlib.contextmanager
def _warnings_in_one_line() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", UserWarning)
        yield
    for note in notes:
        click.echo(f"Warning: {note.message}", err=True)


@contextlib.contextmanager
def _any_failure_is_status_2() -> Iterator[None]:
    """Python and click would exit with 1, which says that the data is bad. A user's code may exit with 0."""
    try:
        yield
    except errors.Error as error:
        raise _CouldNotRun(str(error)) from error
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        raise _CouldNotRun(display.printable(f"Stopped by {error!r}.")) from error


def _check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    taken = [Path(path).expanduser().resolve() for path in inputs]
    for output in (path for path in outputs if path is not None):
        path = Path(output).expanduser().resolve()
        if path.exists() and not path.is_file():
            raise errors.BadValue(f"Cannot write to {output}: it is not a regular file.")
        if any(
            path == other or (path.exists() and other.exists() and path.samefile(other)) for other in taken
        ):
            raise errors.BadValue(f"Writing to {output} would overwrite another of this command's files.")
        taken.append(path)


def _import(module: str) -> None:
    """As with `python file.py` or `python -m module`, the modules beside it can be imported."""
    is_file = module.endswith(".py")
    sys.path.append(os.path.dirname(os.path.abspath(module)) if is_file else os.getcwd())
    try:
        (runpy.run_path if is_file else importlib.import_module)(module)
    except Exception as cause:
        raise errors.BadValue(f"Cannot import {module}: {type(cause).__name__}: {cause}") from cause
