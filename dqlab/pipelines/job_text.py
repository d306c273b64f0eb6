"""A finished job in words: where its rows went, its notes, and its steps as a table."""

from collections.abc import Iterator

import pandas as pd

from dqlab.common import display
from dqlab.pipelines import manifest, verdict
from dqlab.pipelines.records import Manifest
from dqlab.validation import outcome


def account(rows: dict[str, int]) -> str:
    came = [f"{display.count(rows['in'], 'row')} in"]
    went = [f"{rows[name]:,} {name}" for name in ("out", "filtered", "quarantined")]
    if rows["added"]:
        came.append(f"{rows['added']:,} added")
    if rows["merged"]:
        went.append(f"{rows['merged']:,} merged into groups")
    return f"{' + '.join(came)} = {' + '.join(went)}"


def notes(held: Manifest, *, was_there: bool) -> Iterator[str]:
    summary, inputs = held["summary"], held["provenance"]["inputs"]
    yield from verdict.notes(summary)
    if was_there:
        yield "This job was in the folder already, so nothing was run."
    for own in (check for step in summary["steps"] for check in step.get("checks", ())):
        if own["status"] in (outcome.FAILED, outcome.ERROR, outcome.WARNED):
            yield f"{own['status'].capitalize()}: {own['rule']}. {own['message']}"
    for other in summary["accounts"][1:]:
        yield f"_outputs/{other['output']}: {account(other['rows'])}."
    if resumed := sum(own["resumed"] for own in inputs):
        yield f"An earlier run had finished {resumed:,} of {display.count(len(inputs), 'partition')}."
    yield from (f"{step['name']}: {note}" for step in summary["steps"] for note in step["notes"])


def table(frame: pd.DataFrame) -> pd.DataFrame:
    """From `Job.to_frame`."""
    flows = [name for name in manifest.FLOWS if name in ("filtered", "quarantined") or frame[name].any()]
    shown = frame[["step", "kind"]].assign(input=frame["inputs"].map(", ".join))
    counts = {
        name.replace("_", " "): frame[name].map("{:,}".format) for name in ("rows_in", "rows_out", *flows)
    }
    return shown.assign(**counts, seconds=frame["seconds"].map("{:.2f}".format)).map(display.printable)
