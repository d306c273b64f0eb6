"""One rule's verdict on each part of the data."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dqlab import display, errors
from dqlab.constraints.checks.base import BatchCheck, Marks, RowCheck
from dqlab.constraints.checks.keys import ForeignKey, Unique
from dqlab.constraints.parts import Parts
from dqlab.constraints.rule import Rule
from dqlab.constraints.sheet import NotEvaluated, Sheet
from dqlab.constraints.spans import Spans

# Shares of the rows that a rule expects: the least for a band to apply, and for a cut-off window to count.
SMALLEST_BATCH, FULL_ENOUGH = 0.3, 0.9


@dataclass(frozen=True, eq=False)
class Verdict:
    """Arrays over the parts. `tested` and `failing` count rows, or are 0 and 1 for a rule of batches.

    A part is `broken` if it has more failures than the rule tolerates. `rows` are the failing positions.
    """

    parts: Parts
    tested: np.ndarray
    failing: np.ndarray
    broken: np.ndarray
    told: Callable[[int], str]
    observed: Any = None
    rows: np.ndarray | None = None
    remark: str = ""


def tolerated(rule: Rule, tested: Any) -> Any:
    # The nudge keeps 29% of 100 at 29.
    share = rule._options.get("max_share", 0) * (1 + 1e-12)
    return rule._options.get("max_count") or np.floor(tested * share)


def parts_for(rule: Rule, sheet: Sheet, spans: Spans) -> Parts:
    where, by = rule._options.get("where"), rule._options.get("by", [])
    return parts_of(sheet.filtered(where), spans, by)


def parts_of(sheet: Sheet, spans: Spans, by: list[Any]) -> Parts:
    return sheet.shared(("parts", spans, *by), lambda: Parts(sheet, spans, by))


def judge(rule: Rule, sheet: Sheet, spans: Spans) -> Verdict:
    parts = parts_for(rule, sheet, spans)
    with np.errstate(all="ignore"):
        if isinstance(rule._check, RowCheck):
            return _of_rows(rule, rule._check, parts)
        assert isinstance(rule._check, BatchCheck)
        return _of_batches(rule, rule._check, parts, parts_of(sheet, spans, []).rows)


def _of_rows(rule: Rule, check: RowCheck, parts: Parts) -> Verdict:
    if parts.sheet.source is None:
        (tested, failing), rows, remark = check.counts_without_rows(parts), None, ""
        # Too few failures to break the rule prove nothing if there may be more.
        is_known = (failing > tolerated(rule, tested)) | np.logical_not(check.is_undercounted(parts))
        tested, failing = tested * is_known, failing * is_known
    else:
        rows, mask, remark = _marks(rule, check, parts)
        tested, failing = parts.rows if mask is None else parts.tally(mask), parts.tally(rows)
        rows = rows if parts.sheet.positions is None else parts.sheet.positions[rows]
    return verdict_of_rows(rule, parts, tested, failing, rows, remark)


def verdict_of_rows(
    rule: Rule, parts: Parts, tested: np.ndarray, failing: np.ndarray, rows: np.ndarray | None, remark: str
) -> Verdict:
    def told(at: int) -> str:
        return f"{failing[at]:,} of {display.count(int(tested[at]), 'row')}"

    return Verdict(parts, tested, failing, failing > tolerated(rule, tested), told, None, rows, remark)


def _marks(rule: Rule, check: RowCheck, parts: Parts) -> Marks:
    if isinstance(check, ForeignKey):
        return check.orphans(parts, rule._table)
    try:
        return check.marks(parts)
    except errors.RowsUnavailable:
        if not isinstance(check, Unique):
            raise
        # The earlier keys are gone, but the batch may break the rule on its own.
        marks = replace(check, across_batches=False).marks(parts)
        if len(marks.failing) <= tolerated(rule, parts.sheet.schema.rows):
            raise
        return marks._replace(remark="The keys of earlier batches were let go, so there may be more.")


def cut_off(spans: Spans, sizes: np.ndarray, expected: int | None) -> np.ndarray:
    """The windows in which the data starts or stops, and which are short of rows for it."""
    if spans.partial is None or not spans.partial.any():
        return np.zeros(len(spans), dtype=bool)
    whole = sizes[: len(spans)][~spans.partial]
    expected = expected or (int(np.median(whole)) if len(whole) else None)
    return spans.partial & (sizes[: len(spans)] < (FULL_ENOUGH * expected if expected else np.inf))


def _fill(spans: Spans, sizes: np.ndarray, expected: int | None) -> np.ndarray:
    """Each window's share of the usual rows. If the rule expects none, only a cut-off window is short."""
    if expected:
        return np.minimum(sizes / expected, 1)
    fill, is_short = np.ones(len(sizes)), cut_off(spans, sizes, None)
    if is_short.any():
        whole = sizes[: len(spans)][~is_short]
        usual = np.median(whole) if len(whole) else sizes.sum()
        fill[: len(spans)][is_short] = np.minimum(sizes[: len(spans)][is_short] / max(usual, 1), 1)
    return fill


def _of_batches(rule: Rule, check: BatchCheck, parts: Parts, sizes: np.ndarray) -> Verdict:
    spans, expected = parts.spans, rule._per.rows
    windows = parts.window_of(np.arange(parts.count))
    is_small = sizes < SMALLEST_BATCH * (expected or 0) * check.needs_a_whole_batch
    if is_small.all():
        what = "The batch has" if spans.index is None else "No window has more than"
        rows = display.count(int(sizes.max()), "row")
        raise NotEvaluated(f"{what} {rows}, too few for a band that expects about {expected:,}.")
    known, failing, observed, told = check.readings_at(parts, _fill(spans, sizes, expected)[windows])
    is_cut_off = np.append(cut_off(spans, sizes, expected), False)[windows] & check.excused_if_cut_off(parts)
    known = known & ~is_small[windows] & ~is_cut_off & (windows < len(spans))
    failing = failing & known
    tested, failed = known.astype(np.int64), failing.astype(np.int64)
    return Verdict(parts, tested, failed, failing, told, observed, remark=_remark(spans, sizes, expected))


def _remark(spans: Spans, sizes: np.ndarray, expected: int | None) -> str:
    if spans.index is None:
        is_small = sizes[0] < SMALLEST_BATCH * (expected or 0)
        return f"The batch is far smaller than the {expected:,} rows expected." if is_small else ""
    strays = display.count(int(sizes[-1]), "row")
    return f"No window holds the {strays} with a missing or stray time." if sizes[-1] else ""
