"""The `dqlab` command."""

import io
import sys
import warnings

import click

from dqlab import __version__, errors
from dqlab.quality import DataQuality
from dqlab.tables.reading import read


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dqlab")
def main() -> None:
    """Check the quality of tabular data."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a character shows its code instead.
        sys.stdout.reconfigure(errors="backslashreplace")


@main.command()
@click.argument("file", type=click.Path(readable=False))
@click.option("--encoding", default="utf-8", show_default=True, help="The encoding of a text file.")
def report(file: str, encoding: str) -> None:
    """Print the profile and the findings of a CSV, TSV or Parquet FILE."""
    try:
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always", UserWarning)
            frame = read(file, encoding=encoding)
        for note in notes:
            click.echo(f"Warning: {note.message}", err=True)
        dq = DataQuality(frame)
        text = f"{dq.profile()!r}\n\n{dq.findings()!r}"
    except errors.Error as error:
        raise click.ClickException(str(error)) from error
    # Flushed here, where click turns a closed pipe into a quiet exit.
    print(text, flush=True)
