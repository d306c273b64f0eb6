"""`dqlab report`."""

import click

from dqlab import errors
from dqlab.cli.shared import ENCODING, FILE, warnings_in_one_line
from dqlab.quality import DataQuality
from dqlab.tables.reading import read


@click.command()
@FILE
@ENCODING
def report(file: str, encoding: str) -> None:
    """Print the profile and the findings of a CSV, TSV or Parquet FILE."""
    try:
        with warnings_in_one_line():
            frame = read(file, encoding=encoding)
        dq = DataQuality(frame)
        text = f"{dq.profile()!r}\n\n{dq.findings()!r}"
    except errors.Error as error:
        raise click.ClickException(str(error)) from error
    # Flushed here, where click turns a closed pipe into a quiet exit.
    print(text, flush=True)
