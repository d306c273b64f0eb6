"""The statistics of two runs' main outputs. Unlike the rest of a comparison, they are read from files."""

from html import escape
from typing import TYPE_CHECKING

from dqlab.common import display, errors
from dqlab.metrics.measurement import is_known
from dqlab.views import controls, markup, wording
from dqlab.views.job import cells, summary

if TYPE_CHECKING:
    from dqlab.pipelines.job import Job
    from dqlab.quality import DataQuality

# With no profile step an output has to be scanned, and a long scan waits to be asked for.
FEW_ROWS, MOST_COLUMNS = 1_000_000, 200
_METRICS = {
    "missing_rate": "Missing",
    "distinct": "Distinct",
    "mean": "Mean",
    "min": "Least",
    "max": "Greatest",
}


def html(job: "Job", other: "Job", *, is_asked: bool) -> str:
    heading = markup.heading(
        "Columns", "of the main outputs. A figure that differs is bold, with the other run's below."
    )
    if gone := summary.why_gone(job) or summary.why_gone(other):
        return markup.heading("Columns") + markup.empty(gone)
    if not is_asked and (rows := job.rows["out"] + other.rows["out"]) > FEW_ROWS:
        cost = f"An output with no profile step is scanned, and these have {rows:,} rows together."
        offer = controls.row(controls.button("columns", "Compare the columns"), markup.note(cost))
        return markup.heading("Columns") + offer
    try:
        return heading + _table(job.dq, other.dq)
    except errors.Error as error:
        return markup.heading("Columns") + cells.unreadable("The columns", error)


def _table(ours: "DataQuality", theirs: "DataQuality") -> str:
    these, those = (list(own.profile().to_frame().index) for own in (ours, theirs))
    shared = [name for name in these if name in those]
    rows = []
    for name in shared[:MOST_COLUMNS]:
        pairs = [(_said(ours, metric, name), _said(theirs, metric, name)) for metric in _METRICS]
        if any(this != that for this, that in pairs):
            rows.append([cells.text(name), *(_pair(*pair) for pair in pairs)])
    compared = min(len(shared), MOST_COLUMNS)
    notes = [f"The figures are the same for {display.count(compared - len(rows), 'column')}."] * (
        len(rows) < compared
    )
    notes += [f"Only the first {compared} of {len(shared):,} were compared."] * (compared < len(shared))
    for whose, names in (("this", these), ("the other", those)):
        alone = [display.cell(name) for name in names if name not in shared]
        notes += [f"Only in {whose} run: {display.listing(alone, 8)}."] * bool(alone)
    table = cells.table("statistics", ("Column", *_METRICS.values()), rows, range(1, 6))
    return table * bool(rows) + markup.note(" ".join(notes)) * bool(notes)


def _said(dq: "DataQuality", metric: str, column: str) -> str:
    found = dq.measure(metric, column)
    return wording.figure(metric, found) if is_known(found) else ""


def _pair(this: str, that: str) -> str:
    if this == that:
        return cells.figure(this, look="dq-muted")
    return (
        f'<td class="dq-figure"><b>{escape(this or "none")}</b><small>{escape(that or "none")}</small></td>'
    )
