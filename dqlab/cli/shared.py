"""What all commands have in common: their FILE, warnings, output and exit statuses."""

import contextlib
import os
import sys
import warnings
from collections.abc import Iterator

import click

from dqlab.common import display, errors
from dqlab.common.secrets import scrub

FILE = click.argument("file", type=click.Path(readable=False))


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
        raise _CouldNotRun(display.printable(scrub(f"Stopped by {error!r}."))) from error


def show(text: str) -> None:
    """A reader that stops early, such as head, must not change the exit status."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
