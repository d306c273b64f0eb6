"""Missing values: one finding for the rows that are nearly empty, and one for columns that go together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from dqlab.common import display
from dqlab.detectors.blanks import expected_blanks
from dqlab.detectors.evidence import ColumnEvidence, TableEvidence
from dqlab.detectors.finding import INFO, WARNING, Finding, names, share_of
from dqlab.detectors.registry import table_detector
from dqlab.summaries.counts import quantile_places
from dqlab.summaries.missing import MISSING, MissingSummary
from dqlab.summaries.request import SummaryRequest

_SHARE_TO_WARN = 0.05
# Columns go together if, of the rows that lack either, this share lacks both.
_TOGETHER = 0.9
# A nearly empty row has at most this share of the usual row's values. With more such rows, they are usual.
_NEARLY_EMPTY, _MOST_EMPTY = 0.25, 0.3


@table_detector("Missing values")
def missing_values(table: TableEvidence) -> Iterator[Finding]:
    lacking = [column for column in table.columns if column.present < column.rows_with or not column.present]
    if not lacking:
        return
    summary: MissingSummary = table.state.store.summary(SummaryRequest(MISSING))
    expected = table.state.remembered(expected_blanks)
    lacking = [column for column in lacking if column.key not in expected]
    for column in lacking:
        if not column.present:
            yield column.finding(
                WARNING, "empty_column", column.rows, "has no values: it is missing in every row."
            )
    lacking = [column for column in lacking if column.present]
    if empty := _empty_rows(summary, table):
        yield replace(empty, parts=tuple(_alone(one) for one in lacking if _missing(one) == empty.rows))
        lacking = [column for column in lacking if _missing(column) > empty.rows]
    yield from _by_rows(lacking, summary)


def _missing(column: ColumnEvidence) -> int:
    return column.rows - column.present


def _severity(missing: int, rows: int) -> str:
    return WARNING if missing >= _SHARE_TO_WARN * rows else INFO


def _alone(column: ColumnEvidence) -> Finding:
    missing = _missing(column)
    where = share_of(missing, column.rows)
    return column.finding(
        _severity(missing, column.rows), "missing_values", missing, f"is missing in {where}."
    )


def _empty_rows(summary: MissingSummary, table: TableEvidence) -> Finding | None:
    """Those with nothing but the columns that every row has, such as a key."""
    rows, kept = table.state.schema.rows, len(summary.complete)
    usual = int(quantile_places(summary.by_present, 0.5))
    count = int(summary.by_present[: kept + 1].sum())
    if not 0 < count <= _MOST_EMPTY * rows or len(summary.gappy) < 2 or kept > _NEARLY_EMPTY * usual:
        return None
    verb = "is" if count == 1 else "are"
    but = (
        f" but for {names([key for key in table.state.schema.keys if key in summary.complete])}"
        if kept
        else ""
    )
    return Finding(
        _severity(count, rows), None, "empty_rows", f"{share_of(count, rows)} {verb} empty{but}.", count
    )


def _by_rows(columns: Sequence[ColumnEvidence], summary: MissingSummary) -> Iterator[Finding]:
    both = summary.among(tuple(column.key for column in columns))
    alone, is_left = both.diagonal(), np.ones(len(columns), dtype=bool)
    for first in np.argsort(-alone, kind="stable"):
        if is_left[first]:
            goes_with = is_left & (both[first] >= _TOGETHER * (alone[first] + alone - both[first]))
            is_left &= ~goes_with
            group = [columns[at] for at in np.flatnonzero(goes_with).tolist()]
            yield _together(group, is_exact=bool(np.all(both[first, goes_with] == alone[first])))


def _together(group: Sequence[ColumnEvidence], *, is_exact: bool) -> Finding:
    parts = tuple(map(_alone, group))
    if len(parts) == 1:
        return parts[0]
    most, rows = max(part.rows for part in parts), group[0].rows
    where = f"the same {share_of(most, rows).removeprefix('1 ')}"
    if not is_exact:
        fewest = min(part.rows for part in parts)
        span = f"{fewest:,} to {most:,}" if fewest < most else f"{most:,}"
        where = f"nearly the same rows, {span} each (up to {display.percent(most / rows)})"
    sentence = f"{names([column.key for column in group], 6)} are missing in {where}."
    return replace(parts[0], severity=_severity(most, rows), message=sentence, parts=parts)
