"""`dqlab report`."""

from typing import Any

import click

from dqlab import errors
from dqlab.cli.shared import FILE, reading_options, warnings_in_one_line
from dqlab.quality import DataQuality
from dqlab.tables.reading import read


@click.command()
@FILE
@reading_options
def report(file: str, reading: dict[str, Any]) -> None:
    """Print the profile and the findings of a FILE."""
    try:
        with warnings_in_one_line():
            frame = read(file, **reading)
        dq = DataQuality(frame)
        text = f"{dq.profile()!r}\n\n{dq.findings()!r}"
    except errors.Error as error:
        raise click.ClickException(str(error)) from error
    # Flushed here, where click turns a closed pipe into a quiet exit.
    print(text, flush=True)
