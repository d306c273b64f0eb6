"""One rule's verdict on each window and group of some rows."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np

from dqlab.common import display, errors
from dqlab.validation.checks.base import BatchCheck, Marks, Readings, RowCheck
from dqlab.validation.checks.seasonal import CalendarCheck
from dqlab.validation.data.context import CannotJudge, ValidationContext
from dqlab.validation.data.segments import FULL_ENOUGH, SMALL_BATCH, WHOLE, Segments, Spans
from dqlab.validation.rule import Rule

# In fewer rows, a statistic may be undefined by chance, as a correlation is of values that are all equal.
_ENOUGH_FOR_A_BAND = 10
# Up to this share of the rows may lack a time, without being held to a band of whole windows.
_FEW_UNTIMED = 0.1


@dataclass(frozen=True, eq=False)
class Verdict:
    """Arrays over the parts. `tested` and `failing` count rows, or are 0 and 1 for a rule of batches.

    A part is `broken` if it has more failures than the rule tolerates. `rows` are the failing positions.
    """

    parts: Segments
    tested: np.ndarray
    failing: np.ndarray
    broken: np.ndarray
    told: Callable[[int], str]
    observed: np.ndarray | None = None
    rows: np.ndarray | None = None
    remark: str = ""
    band: Callable[[int], tuple[object, object]] | None = None


def tolerated(rule: Rule, tested: int | np.ndarray) -> float | np.ndarray:
    # The nudge keeps 29% of 100 at 29.
    share = rule._options.get("max_share", 0) * (1 + 1e-12)
    return rule._options.get("max_count") or np.floor(tested * share)


def parts_for(rule: Rule, context: ValidationContext, spans: Spans) -> Segments:
    where, by = rule._options.get("where"), rule._options.get("by", [])
    return parts_of(rule._check.view_of(context).filtered(where), spans, by)


def parts_of(context: ValidationContext, spans: Spans, by: list[Hashable]) -> Segments:
    return context.shared(("parts", spans, *by), lambda: Segments(context, spans, by))


def judge(rule: Rule, context: ValidationContext, spans: Spans, *, is_final: bool = False) -> Verdict:
    """If the verdict `is_final`, on all of these rows, values that were there must not go unjudged."""
    parts, check = parts_for(rule, context, spans), rule._check
    # The one place where the two interfaces of checks are told apart.
    with np.errstate(all="ignore"):
        if isinstance(check, BatchCheck):
            verdict = _of_batches(rule, check, parts, parts_of(context, spans, []).rows)
            if is_final and not check.is_band and _has_gaps(verdict):
                is_cut_off = spans.partial is not None and spans.partial.all() and not verdict.tested.any()
                return _of_all_windows(rule, check, context) if is_cut_off else verdict
        else:
            assert isinstance(check, RowCheck)
            verdict = _of_rows(rule, check, parts)
    if is_final and _has_gaps(verdict) and (rows := _unjudged_rows(rule, verdict)):
        raise CannotJudge(f"It cannot judge {display.count(rows, 'row')} with values. {check.why_unjudged}")
    return verdict


def _has_gaps(verdict: Verdict) -> bool:
    """Whether it would pass with some part untested, though the rows are at hand."""
    return not (verdict.parts.context.source is None or verdict.failing.any() or verdict.tested.all())


def _unjudged_rows(rule: Rule, verdict: Verdict) -> int:
    """The rows with values in the parts that should have been tested, and were not."""
    parts, is_of_rows = verdict.parts, rule.marks_rows
    # Among others that were judged, a group may have too little. So may a window, if the band was fitted so.
    if verdict.tested.any() and (is_of_rows or parts.is_grouped or rule._per.rows):
        return 0
    rows = parts.tally(parts.context.complete(rule.columns)) * (verdict.tested == 0)
    if is_of_rows:
        return int(rows.sum())
    is_whole = ~parts.is_partial & (parts.rows >= SMALL_BATCH * (rule._per.rows or 0))
    return int(rows[is_whole & ~parts.is_untimed & (rows >= _ENOUGH_FOR_A_BAND)].sum())


def _of_rows(rule: Rule, check: RowCheck, parts: Segments) -> Verdict:
    if parts.context.source is None:
        (tested, failing), rows, remark = check.counts_without_rows(parts), None, ""
        # Too few failures to break the rule prove nothing if there may be more.
        is_known = (failing > tolerated(rule, tested)) | np.logical_not(check.is_undercounted(parts))
        tested, failing = tested * is_known, failing * is_known
    else:
        rows, mask, remark = _marks(rule, check, parts)
        tested, failing = parts.rows if mask is None else parts.tally(mask), parts.tally(rows)
        rows = rows if parts.context.positions is None else parts.context.positions[rows]
    return verdict_of_rows(rule, parts, tested, failing, rows, remark)


def verdict_of_rows(
    rule: Rule, parts: Segments, tested: np.ndarray, failing: np.ndarray, rows: np.ndarray | None, remark: str
) -> Verdict:
    def told(at: int) -> str:
        return f"{failing[at]:,} of {display.count(int(tested[at]), 'row')}"

    return Verdict(parts, tested, failing, failing > tolerated(rule, tested), told, None, rows, remark)


def _marks(rule: Rule, check: RowCheck, parts: Segments) -> Marks:
    if rule._table and (foreign := check.foreign_table):
        # Its own table comes before one of the same name that another rule was made with.
        parts = copy.copy(parts)
        parts.context = replace(parts.context, bound={foreign.name: rule._table})
    try:
        return check.marks(parts)
    except errors.RowsUnavailable:
        if (marks := check.marks_by_kept_rows(parts)) is None:
            raise
        # A suggested key promises no more than the state remembers. Another may be broken even so.
        if not rule.spans_batches and len(marks.failing) <= tolerated(rule, parts.context.schema.rows):
            raise
        return marks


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
    if spans.index is not None:
        is_short = np.append(is_short, True)  # So are the rows in no window.
        usual = np.median(sizes[~is_short]) if not is_short.all() else sizes.sum()
        fill[is_short] = np.minimum(sizes[is_short] / max(usual, 1), 1)
    return fill


def _of_batches(rule: Rule, check: BatchCheck, parts: Segments, sizes: np.ndarray) -> Verdict:
    spans, expected = parts.spans, rule._per.rows
    windows = parts.window_of(np.arange(parts.count))
    fill = _fill(spans, sizes, expected)[windows]
    if isinstance(check, CalendarCheck):
        found, excused = check.readings_per(parts, fill, rule._per), check.excused_per(parts, rule._per)
    else:
        found, excused = check.readings(parts, fill), check.excused_if_cut_off(parts)
    judges_untimed = _judges_untimed(rule, check, sizes)
    known = found.known & (~parts.is_untimed | judges_untimed)
    if expected and check.is_band:
        known &= sizes[windows] > 0
    known &= ~(np.append(cut_off(spans, sizes, expected), False)[windows] & excused)
    remark = _remark(spans, sizes, expected, judges_untimed)
    return _of_readings(parts, found._replace(known=known), remark)


def _judges_untimed(rule: Rule, check: BatchCheck, sizes: np.ndarray) -> bool:
    """Whether the rows in no window are judged as one more. A band with a usual size spares a few."""
    if not check.suits_any_rows or rule._per.time is None or rule._per.time in rule.columns:
        return False
    return bool(sizes[-1] > (_FEW_UNTIMED * sizes.sum() if rule._per.rows else 0))


def _of_all_windows(rule: Rule, check: BatchCheck, context: ValidationContext) -> Verdict:
    """No window is whole. But they span more than one, so together they must have what one should."""
    parts = parts_for(rule, context, WHOLE)
    found = check.readings(parts, np.ones(parts.count))
    found = found._replace(failing=found.failing & check.excused_if_cut_off(parts))
    return _of_readings(parts, found, "No window is whole, so all were taken together.")


def _of_readings(parts: Segments, found: Readings, remark: str) -> Verdict:
    failing = found.failing & found.known
    tested, failed = found.known.astype(np.int64), failing.astype(np.int64)
    return Verdict(parts, tested, failed, failing, found.told, found.observed, remark=remark, band=found.band)


def _remark(spans: Spans, sizes: np.ndarray, expected: int | None, judges_untimed: bool) -> str:
    if spans.index is None:
        is_small = sizes[0] < SMALL_BATCH * (expected or 0)
        return f"The batch is far smaller than the {expected:,} rows expected." if is_small else ""
    strays = display.count(int(sizes[-1]), "row")
    ending = ", so they were judged as one more." if judges_untimed else "."
    return f"No window holds the {strays} with a missing or stray time{ending}" if sizes[-1] else ""
