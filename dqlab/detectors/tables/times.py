"""Faults of the time column."""

from collections.abc import Iterator

import numpy as np

from dqlab.anomalies.structure import due_lines
from dqlab.anomalies.timestamps import Timestamps, lines_of, offer, suggested_by
from dqlab.common import display
from dqlab.detectors.evidence import TableEvidence
from dqlab.detectors.finding import ERROR, INFO, WARNING, Finding, examples, share_of
from dqlab.detectors.registry import table_detector
from dqlab.table import times
from dqlab.table.labels import INDEX

_COVERAGE_TO_WARN = 0.95


@table_detector("Timestamps")
def timestamps(table: TableEvidence) -> Iterator[Finding]:
    state = table.state
    layout, rows = state.layout, state.schema.rows
    if layout.time is None:
        return
    report, lines = Timestamps(state, None), state.remembered(lines_of)
    key, name = (None, "The index") if layout.time == INDEX else (layout.time, str(layout.time))

    def finding(severity: str, kind: str, count: int, predicate: str) -> Finding:
        return Finding(severity, key, kind, f"{name} {predicate}", count)

    if report.unparseable:
        where = share_of(report.unparseable, rows)
        yield finding(
            ERROR,
            "unparseable_times",
            report.unparseable,
            f"cannot be read as an ISO 8601 time in {where}, so no window has them.",
        )
    if report.missing and key is None:
        yield finding(
            WARNING,
            "missing_values",
            report.missing,
            f"is missing in {share_of(report.missing, rows)}, so no window has them.",
        )
    # The time column's own detectors may have found the strays already.
    is_known = any(
        one.column == layout.time and (one.valid_range or one.placeholders) for one in table.findings
    )
    if report.strays and not is_known:
        strays, counts = np.unique(
            np.concatenate([line.spacing.strays for line in lines]), return_counts=True
        )
        listed = examples(zip(times.as_index(strays, layout.zone), counts.tolist(), strict=True))
        yield finding(
            ERROR,
            "stray_times",
            report.strays,
            f"has {display.count(report.strays, 'stray timestamp')}, far from the rest: {listed}.",
        )
    elif not report.strays and 0 < report.future < rows / 10:
        yield finding(
            WARNING, "future_times", report.future, f"lies in the future in {share_of(report.future, rows)}."
        )
    if report.coverage < 1 and due_lines(state):
        gaps = report.gaps
        start, end = map(display.cell, gaps.iloc[0, :2])
        whose = f", in group {display.quoted(gaps['group'][0])}," if layout.by else ""
        sentence = (
            f"has gaps: {display.percent(report.coverage)} of the expected timestamps, one every "
            f"{display.period(report.frequency)}, are there. The longest gap{whose} is from {start} to {end}."
        )
        yield finding(
            WARNING if report.coverage < _COVERAGE_TO_WARN else INFO,
            "absent_times",
            int(gaps["absent"].sum()),
            sentence,
        )
    # Strays repeat and are out of order, which has been said.
    series = [line.counts for line in due_lines(state) if line.is_series and not line.counts["strays"]]
    if repeated := sum(counts["duplicates"] for counts in series):
        yield finding(
            WARNING, "duplicate_times", repeated, f"has duplicate timestamps in {share_of(repeated, rows)}."
        )
    # A table that is shuffled, or newest first, was never meant to be in order.
    if late := sum(
        counts["out_of_order"] for counts in series if counts["out_of_order"] < counts["rows"] / 10
    ):
        yield finding(INFO, "unordered_times", late, f"goes back in time at {display.count(late, 'row')}.")
    if offered := state.remembered(suggested_by):
        yield Finding(INFO, offered[0], "several_series", offer(*offered), report.duplicates)
