"""What was set aside: the reasons, and a page of one step's rows."""

import re
from html import escape
from pathlib import PurePath
from typing import TYPE_CHECKING

import pandas as pd

from dqlab.common import errors
from dqlab.views import controls, markup
from dqlab.views.job import cells, summary

if TYPE_CHECKING:
    from dqlab.pipelines.job import Job

PAGE, MOST_REASONS, MOST_COLUMNS = 10, 50, 60
_NOTES = ("_step", "_reasons", "_input", "_row")
_LONGEST_VALUE = 80


def totals(job: "Job") -> dict[str, int]:
    """By step, on all branches; `job.rows` follows only the main one."""
    steps = job.to_frame()
    return {name: rows for name, rows in zip(steps["step"], steps["quarantined"], strict=True) if rows}


def reasons(job: "Job") -> str:
    found = job.reasons().sort_values("rows", ascending=False, kind="stable")
    if found.empty:
        return markup.empty("No row was quarantined.")
    most = found["rows"].max()
    rows = (
        [
            cells.text(own.reason),
            cells.text(own.step),
            cells.figure(f"{own.rows:,}", own.rows / most, "dq-bad"),
        ]
        for own in found.head(MOST_REASONS).itertuples()
    )
    overlap = markup.note("Some rows have several reasons.") * bool(
        found["rows"].sum() > sum(totals(job).values())
    )
    table = cells.table("reasons", ("Reason", "Step", "Rows"), rows, range(2, 3))
    return table + overlap + cells.rest(MOST_REASONS, len(found), "job.reasons()")


def rows(job: "Job", step: str, page: int) -> str:
    if not (counts := totals(job)):
        return ""
    step = step if step in counts else next(iter(counts))
    choices = [(name, f"{cells.plain(name)} ({count:,})") for name, count in counts.items()]
    head = controls.row(
        markup.heading(
            "Rows", "as they reached the step, counted from 0. Columns named in a reason come first."
        ),
        controls.picker("quarantined", "Step", choices, step) * (len(counts) > 1),
    )
    if summary.why_gone(job):
        return head + markup.empty("The rows were in this job's output, which is no longer there.")
    page = max(0, min(page, (counts[step] - 1) // PAGE))
    try:
        # Pages are turned one by one, so this reads little however large the quarantine is.
        frame = job.quarantine(step, limit=(page + 1) * PAGE).iloc[page * PAGE :]
    except errors.Error as error:
        return head + cells.unreadable("The rows", error)
    why = job.reasons()
    table = _table(frame, " ".join(why["reason"][why["step"] == step].head(MOST_REASONS)))
    return head + table + controls.pager("page", page, PAGE, counts[step])


def _table(frame: pd.DataFrame, why: str) -> str:
    def is_unnamed(name: str) -> bool:
        return not (name and name in why and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", why))

    names = sorted((name for name in frame if name not in _NOTES), key=is_unnamed)
    shown = names[:MOST_COLUMNS]
    body = (
        [_clipped(reason, reason), _clipped(PurePath(part).name, part), *map(_value, values)]
        for reason, part, *values in frame[[*_NOTES[1:], *shown]].itertuples(index=False, name=None)
    )
    table = cells.table("rows", ("Reasons", "Partition", "Row", *shown), body)
    left_out = f"The first {MOST_COLUMNS} of {len(names):,} columns. job.quarantine() has them all."
    return table + markup.note(left_out) * (len(names) > MOST_COLUMNS)


def _clipped(short: str, whole: str) -> str:
    return f'<td title="{escape(cells.plain(whole, 1000))}">{escape(cells.plain(short))}</td>'


def _value(value: object) -> str:
    """Not rounded, because the last digit or a space may be what is wrong with it."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return cells.muted("missing")
    if isinstance(value, str) and (not value or value != value.strip()):
        value = f'"{value}"'
    return cells.text(cells.plain(str(value).removesuffix(".0" * isinstance(value, float)), _LONGEST_VALUE))
