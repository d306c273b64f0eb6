"""What the commands have in common: options, warnings, exit statuses and the guard on outputs."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import click

from dqlab import display, errors

FILE = click.argument("file", type=click.Path(readable=False))
ENCODING = click.option("--encoding", default="utf-8", show_default=True, help="The encoding of a text file.")


class _CouldNotRun(click.ClickException):
    exit_code = 2


@contextlib.contextmanager
def warnings_in_one_line() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always", UserWarning)
        yield
    for note in notes:
        click.echo(f"Warning: {note.message}", err=True)


@contextlib.contextmanager
def any_failure_is_status_2() -> Iterator[None]:
    """Python and click would exit with 1, which says that the data is bad. A user's code may exit with 0."""
    try:
        yield
    except errors.Error as error:
        raise _CouldNotRun(str(error)) from error
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        raise _CouldNotRun(display.printable(f"Stopped by {error!r}.")) from error


def show(text: str) -> None:
    """A reader that stops early, such as head, must not change the exit status."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def check_outputs(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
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
