"""The top of the view: where the rows went, and what the job has to say."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from dqlab import display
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
    failed = f" {markup.badge('failed', 'error')} Not every rule held." * (not job.passed)
    notes = job.notes
    listed = "".join(f"<li>{escape(cells.plain(note))}</li>" for note in notes[:MOST_NOTES])
    return (
        f'<p class="dq-title">Job {escape(cells.plain(job.key))}</p>'
        f'<p class="dq-lead"><b>{escape(job.account)}.</b>{failed}</p>'
        f'<p class="dq-muted dq-facts">{escape(cells.plain(facts))}</p>'
        + f'<ul class="dq-notes">{listed}</ul>' * bool(notes)
        + cells.rest(MOST_NOTES, len(notes), "job.notes")
        + (markup.empty(moved(job)) if is_gone(job) else "")
    )


def moment(time: str | pd.Timestamp) -> str:
    """
    >>> moment("2025-03-01T10:30:05.2+01:00")
    '2025-03-01 09:30:05 UTC'
    """
    return pd.to_datetime(time, utc=True).strftime("%Y-%m-%d %H:%M:%S UTC")


def is_gone(job: "Job") -> bool:
    return not job.output.is_dir()


def moved(job: "Job") -> str:
    return (
        f"The output is no longer in {cells.plain(job.output)}, so only what the manifest holds is shown. "
        "If it has moved, open it with Job.load(folder)."
    )
