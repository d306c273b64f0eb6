"""A verdict on windows and groups as one outcome, with the sentence that tells it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.validation.checks.base import as_listed
from dqlab.validation.data.segments import Segments
from dqlab.validation.executor.verdicts import Verdict, tolerated
from dqlab.validation.results.outcome import (
    NOT_EVALUATED,
    PASSED,
    Outcome,
    status_if_broken,
    status_if_tolerated,
)
from dqlab.validation.rule import Rule

_NAMED_PARTS = 3


def outcome_of(rule: Rule, verdict: Verdict) -> Outcome:
    tested, failing, parts = int(verdict.tested.sum()), int(verdict.failing.sum()), verdict.parts
    if not tested:
        return Outcome(rule, NOT_EVALUATED, _why_untested(rule, parts), chosen=parts.context.schema.rows)
    if rule.marks_rows:
        is_broken, message = bool(verdict.broken.any()), _of_rows(verdict, tested, failing)
    else:
        is_broken, message = bool(failing > tolerated(rule, tested)), _of_batches(verdict, tested, failing)
    message += "." if is_broken or not failing else ", which is tolerated."
    shown = np.flatnonzero(verdict.failing if failing else verdict.tested)
    observed = (
        verdict.observed[shown[0]] if verdict.observed is not None and (failing or tested == 1) else None
    )
    return Outcome(
        rule,
        status_if_broken(rule) if is_broken else status_if_tolerated(rule) if failing else PASSED,
        re.sub("^the ", "The ", f"{message} {verdict.remark}".strip()),
        tested,
        failing,
        _plain(observed),
        verdict.rows,
        _segments(verdict, shown) if failing and (parts.count > 1 or parts.is_grouped) else {},
        parts.context.schema.rows,
        verdict.remark,
        verdict.band(shown[0]) if verdict.band and observed is not None else None,
    )


def _plain(value: object) -> object:
    if isinstance(value, np.timedelta64):
        return pd.Timedelta(value)
    return value.item() if isinstance(value, np.generic) else value


def _why_untested(rule: Rule, parts: Segments) -> str:
    if not parts.context.schema.rows:
        return "There are no rows." if parts.context.positions is None else "No row meets the where filter."
    if rule.marks_rows:
        return "No row has the values to test."
    return "There are too few values." if parts.count == 1 else "No whole window or group has enough values."


def _places(parts: Segments, chosen: np.ndarray) -> list[str]:
    groups = [as_listed(group) or "no group" for group in parts.group_of(chosen)]
    starts = [display.cell(start) or "the rows with no time" for start in parts.starts_of(chosen)]
    if parts.spans.index is None:
        return groups
    return [f"{g} from {s}" for g, s in zip(groups, starts, strict=True)] if parts.is_grouped else starts


def _worst(verdict: Verdict, broken: np.ndarray) -> np.ndarray:
    """Groups that tie go by their names, so the order of the rows does not count."""
    failing, parts = verdict.failing[broken], verdict.parts
    tied = broken[failing >= np.sort(failing)[-_NAMED_PARTS:][0]]
    names = np.array(list(map(as_listed, parts.group_of(tied))), dtype=object)
    return tied[np.lexsort((names, parts.window_of(tied), -verdict.failing[tied]))[:_NAMED_PARTS]]


def _of_rows(verdict: Verdict, tested: int, failing: int) -> str:
    if not failing:
        return f"It holds in {'the 1 row' if tested == 1 else f'all {tested:,} rows'} tested"
    share = display.percent(failing / tested)
    message = (
        f"{failing:,} of {display.count(tested, 'row')} ({share}) {'breaks' if failing == 1 else 'break'} it"
    )
    broken = np.flatnonzero(verdict.broken)
    if not len(broken) or (verdict.parts.count == 1 and not verdict.parts.is_grouped):
        return message
    worst = _worst(verdict, broken)
    named = [
        f"{verdict.told(at)} in {place}"
        for at, place in zip(worst, _places(verdict.parts, worst), strict=True)
    ]
    if more := len(broken) - len(worst):
        named.append(f"and in {more:,} more")
    return f"{message}: {', '.join(named)}"


def _of_batches(verdict: Verdict, tested: int, failing: int) -> str:
    parts = verdict.parts
    if parts.count == 1 and not parts.is_grouped:
        return verdict.told(0)
    noun = "window" if not parts.is_grouped else "group" if parts.spans.index is None else "group window"
    if not failing:
        return f"It holds in {'the 1 ' + noun if tested == 1 else f'all {tested:,} {noun}s'} tested"
    first = np.flatnonzero(verdict.failing)[:1]
    return (
        f"It breaks in {failing:,} of {display.count(tested, noun)}. "
        f"In {_places(parts, first)[0]}, {verdict.told(first[0])}"
    )


def _segments(verdict: Verdict, chosen: np.ndarray) -> dict[str, list[object]]:
    observed = (
        [None] * len(chosen) if verdict.observed is None else list(map(_plain, verdict.observed[chosen]))
    )
    return {
        "start": verdict.parts.starts_of(chosen).tolist(),
        "group": verdict.parts.group_of(chosen),
        "tested": verdict.tested[chosen].tolist(),
        "failing": verdict.failing[chosen].tolist(),
        "observed": observed,
        "broken": verdict.broken[chosen].tolist(),
    }


def as_approximate(found: Outcome) -> Outcome:
    return replace(found, message=f"{found.message} That is approximate, but the verdict is sure.")
