"""`dqlab report`."""

from typing import Any

import click

from dqlab import errors
from dqlab.cli.shared import FILE, files_of, reading_options, warnings_in_one_line
from dqlab.quality import DataQuality
from dqlab.scanning.scan import scan
from dqlab.tables.reading import read

# Up to this size, the rows are held: then the types rest on every value, and every finding can be made.
_MOST_HELD_BYTES = 256 << 20


@click.command()
@FILE
@reading_options
def report(file: str, reading: dict[str, Any]) -> None:
    """Print the profile and the findings of a FILE."""
    size = 0 if "connection" in reading else sum(one.size or 0 for one in files_of(file))
    try:
        with warnings_in_one_line():
            dq = scan(file, **reading) if size > _MOST_HELD_BYTES else DataQuality(read(file, **reading))
        text = f"{dq.profile()!r}\n\n{dq.findings()!r}"
    except errors.Error as error:
        raise click.ClickException(str(error)) from error
    # Flushed here, where click turns a closed pipe into a quiet exit.
    print(text, flush=True)
