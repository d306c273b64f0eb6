"""`dqlab calibrate`."""

import sys

import click

from dqlab.cli.shared import any_failure_is_status_2
from dqlab.common import errors
from dqlab.common.files import FileKind, home, write_file
from dqlab.refresh import calibration, costs


@click.command()
def calibrate() -> None:
    """Time every metric on this machine, so that refreshes start from true costs."""
    with any_failure_is_status_2():
        path = home() / costs.FILE
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as cause:
            raise errors.file_problem("save to", path, cause) from cause
        with click.progressbar(length=calibration.STEPS, label="Timing the metrics", file=sys.stderr) as bar:
            text = calibration.calibrated(lambda: bar.update(1))
        write_file(path, text.encode(), FileKind("a table of costs", rb'\{\s*"format": \d+,\s*"costs"'))
    click.echo(f"Wrote {path}. Delete it to go back to the shipped costs.")
