"""The `dqlab` command."""

import io
import sys

import click

from dqlab import __version__
from dqlab.cli import (
    calibrating,
    checking,
    imputing,
    repairing,
    reporting,
    running,
    serving,
    suggesting,
    watching,
)


@click.group(
    commands=[
        reporting.report,
        serving.serve,
        suggesting.suggest,
        checking.check,
        imputing.impute,
        repairing.fixes,
        repairing.clean,
        calibrating.calibrate,
        watching.watch,
        running.run,
        running.jobs,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="dqlab")
def main() -> None:
    """Check the quality of tabular data."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A terminal that lacks a character shows its code instead.
        sys.stdout.reconfigure(errors="backslashreplace")
