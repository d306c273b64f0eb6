"""`dqlab fixes` and `dqlab clean`."""

import click
import numpy as np
import pyarrow as pa

from dqlab.cli.options import (
    BY,
    FOR_SPREADSHEETS,
    TABLE_OUTPUT,
    TIME,
    check_outputs,
    reading_options,
)
from dqlab.cli.shared import FILE, any_failure_is_status_2, show, warnings_in_one_line
from dqlab.common import display
from dqlab.common.files import as_path, check_replaceable, write_file
from dqlab.io import writing
from dqlab.io.options import ReadKeywords
from dqlab.io.rewritable import RewritableFile, read_source
from dqlab.quality import DataQuality
from dqlab.repair.cleaning import Cleaning
from dqlab.repair.fix_file import FixFile
from dqlab.repair.fixes import Fixes


@click.command()
@FILE
@click.option(
    "-o",
    "--output",
    metavar="PATH",
    help="The file of fixes to write or update. Without it, they are only shown.",
)
@click.option("--key", metavar="COLUMN", multiple=True, help="A column of the key. May be repeated.")
@TIME
@BY
@click.option(
    "--accept",
    "--confidence",
    "confidence",
    type=click.FloatRange(0, 1),
    metavar="CONFIDENCE",
    help="Answer yes to the questions of at least this confidence, such as 0.9.",
)
@reading_options
def fixes(
    file: str,
    output: str | None,
    key: tuple[str, ...],
    time: str | None,
    by: tuple[str, ...],
    confidence: float | None,
    reading: ReadKeywords,
) -> None:
    """Propose fixes for a FILE. Your edits of the output stay."""
    with any_failure_is_status_2():
        check_outputs([output], [file])
        existing = None if output is None else FixFile(as_path(output))
        with warnings_in_one_line():
            table = _read(file, reading).table
        proposed = DataQuality(table, key=list(key), time=time or "auto", by=list(by)).suggest_fixes()
        proposed = proposed.accept(confidence=confidence)
        left_out = existing.update(list(proposed)) if existing else 0
    show(proposed._text("with --accept, or once its `question:` line is deleted from the file"))
    if left_out:
        click.echo(
            f"Left out of {display.printable(str(output))}, in favour of your edits there: "
            f"{display.count(left_out, 'proposal')}. Remove the file to start afresh.",
            err=True,
        )


@click.command()
@FILE
@click.option("--fixes", "fix_file", metavar="PATH", required=True, help="The YAML file of fixes.")
@TABLE_OUTPUT
@click.option("--log", metavar="PATH", help="A .csv, .tsv or .parquet for the log of changes.")
@FOR_SPREADSHEETS
@reading_options
def clean(
    file: str, fix_file: str, output: str, log: str | None, for_people: bool, reading: ReadKeywords
) -> None:
    """Apply fixes to a FILE, and write a new file.

    The exit status is 1 if a fix could not be applied or a value could not be parsed.
    The file is still written.
    """
    with any_failure_is_status_2():
        check_outputs([output, log], [file, fix_file])
        suffix, log_suffix = writing.suffix_of(output), writing.suffix_of(log or output)
        check_replaceable(as_path(output), writing.file_kind(suffix))
        if log is not None:
            check_replaceable(as_path(log), writing.file_kind(log_suffix))
        chosen = Fixes.load(fix_file)
        with warnings_in_one_line():
            source = _read(file, reading)
        writing.check_writable(source.table, suffix)
        result = DataQuality(source.table).clean(chosen)
        kept = np.setdiff1d(np.arange(source.table.num_rows), result.dropped)
        content, summary = source.to_bytes(result.data, kept, suffix, for_people=for_people), repr(result)
        if log is not None:
            listed = writing.to_bytes(_log_of(result), log_suffix, for_people=True)
            write_file(as_path(log), listed, writing.file_kind(log_suffix))
        write_file(as_path(output), content, writing.file_kind(suffix))
    show(summary)
    click.echo(f"Wrote {display.count(len(kept), 'row')} to {display.printable(output)}.", err=True)
    if len(result.problems):
        raise SystemExit(1)


def _read(file: str, reading: ReadKeywords) -> RewritableFile:
    """Respelling dates is a fix, and belongs in the log, unless an option says how to read them."""
    return read_source(file, other_dates="day_first" in reading, **reading)


def _log_of(result: Cleaning) -> pa.Table:
    changes = result.changes
    columns = {
        name: changes[name].map(str, na_action="ignore").astype(object)
        for name in ("column", "old", "new", "reason")
    }
    text = {name: pa.array(values, pa.large_string(), from_pandas=True) for name, values in columns.items()}
    return pa.table({"row": changes["row"].to_numpy(), **text})
