"""`dqlab run` and `dqlab jobs`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from dqlab.cli.options import (
    IMPORT,
    import_code,
    reading_options,
)
from dqlab.cli.shared import FILE, any_failure_is_status_2, show, warnings_in_one_line
from dqlab.io.options import ReadKeywords

_CATALOGUE = click.option(
    "--catalogue", metavar="FOLDER", help="The catalogue of jobs. Without it, your own."
)


def _lines() -> Callable[[float, str], None]:
    """A log gets a line for each tenth, where a terminal gets a bar."""
    told = [0]

    def tell(share: float, words: str) -> None:
        if (tenths := int(share * 10)) > told[0]:
            told[0] = tenths
            click.echo(f"{share:4.0%} {words}", err=True)

    return tell


@click.command()
@FILE
@click.argument("source", nargs=-1)
@click.option("-o", "--output", metavar="FOLDER", help="The new folder to write. Without it, the file's.")
@IMPORT
@click.option("--resume/--no-resume", default=True, help="Whether to keep the partitions of a broken run.")
@click.option("--quiet", is_flag=True, help="Show no progress.")
@_CATALOGUE
@click.option(
    "--project", metavar="CONFIG", help="A project that records the checks. Without it, the file's."
)
@reading_options
def run(
    file: str,
    source: tuple[str, ...],
    output: str | None,
    modules: tuple[str, ...],
    resume: bool,
    quiet: bool,
    catalogue: str | None,
    project: str | None,
    reading: ReadKeywords,
) -> None:
    """Run the pipeline in FILE, a job.yaml, on all cores. SOURCE takes the place of the file's.

    If FILE is a job's folder or manifest, that job is run again into --output.

    The exit status is 0 if the job passed, and 2 if no output was written. It is 1 if the output was written
    but a rule failed, no rule could be judged, or more rows were quarantined than the file allows.
    """
    from dqlab.pipelines.job import Job
    from dqlab.pipelines.pipeline import Pipeline

    progress = False if quiet else sys.stderr.isatty() or _lines()
    given: dict[str, Any] = {"progress": progress, "catalogue": catalogue or True, "project": project}
    given["source"] = source[0] if len(source) == 1 else list(source) or None
    if click.get_current_context().get_parameter_source("encoding") is click.core.ParameterSource.DEFAULT:
        reading.pop("encoding")  # The file may name another.
    given |= reading
    is_again = Path(file).is_dir() or file.endswith(".json")
    if is_again and output is None:
        raise click.UsageError("To run a job again, name a new folder with --output.")
    with any_failure_is_status_2(), warnings_in_one_line():
        for module in modules:
            import_code(module)
        if is_again:
            job = Job.load(file).rerun(str(output), **given)
        else:
            job = Pipeline.load(file).run(output=output, resume=resume, **given)
        show(repr(job))
    sys.exit(0 if job.passed else 1)


@click.command()
@click.argument("key", required=False)
@click.option("--json", "as_json", is_flag=True, help="Print the job's manifest.")
@_CATALOGUE
def jobs(key: str | None, as_json: bool, catalogue: str | None) -> None:
    """List the jobs that were run, or show the one with KEY. A pipeline's name stands for its latest run."""
    from dqlab.pipelines.catalogue import Catalogue

    if as_json and key is None:
        raise click.UsageError("--json prints one job's manifest. Give its KEY.")
    with any_failure_is_status_2(), warnings_in_one_line():
        listed = Catalogue(catalogue)
        if key is None:
            show(repr(listed))
        else:
            show(json.dumps(listed.get(key).manifest, indent=1) if as_json else repr(listed.get(key)))
