"""The top of the view: where the rows went, and what the job has to say."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from dqlab.common import display
from dqlab.validation import outcome
from dqlab.views import markup, wording
from dqlab.views.job import cells

if TYPE_CHECKING:
    from dqlab.pipelines.job import Job

MOST_NOTES = 8


def html(job: "Job") -> str:
    made = job.manifest["provenance"]
    facts = (
        f"Read {display.count(len(made['inputs']), 'partition')} in {wording.duration(made['seconds'])}, "
        f"from {moment(made['started'])}, and wrote to {job.output}"
    )
    is_broken = job.checks()["status"].isin([outcome.FAILED, outcome.ERROR]).any()
    why = "Not every rule held." if is_broken else "The job did not pass."
    failed = "" if job.passed else f" {markup.badge('failed', 'error')} {why}"
    gone = why_gone(job)
    notes = job.notes[1:] if gone else job.notes
    listed = "".join(f"<li>{escape(cells.plain(note))}</li>" for note in notes[:MOST_NOTES])
    return (
        f'<p class="dq-title">Job {escape(cells.plain(job.key))}</p>'
        f'<p class="dq-lead"><b>{escape(job.account)}.</b>{failed}</p>'
        f'<p class="dq-muted dq-facts">{escape(cells.plain(facts))}</p>'
        + f'<ul class="dq-notes">{listed}</ul>' * bool(notes)
        + cells.rest(MOST_NOTES, len(notes), "job.notes")
        + (markup.empty(gone) if gone else "")
    )


def moment(time: str | pd.Timestamp) -> str:
    """
    >>> moment("2025-03-01T10:30:05.2+01:00")
    '2025-03-01 09:30:05 UTC'
    """
    return pd.to_datetime(time, utc=True).strftime("%Y-%m-%d %H:%M:%S UTC")


def why_gone(job: "Job") -> str:
    """Empty while the folder holds this job's output, or some of it."""
    status, message = job._state()
    is_gone = status in ("missing", "replaced")
    return f"{cells.plain(message, 1000)} Only what the manifest holds is shown." if is_gone else ""
