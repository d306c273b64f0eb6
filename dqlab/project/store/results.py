"""A report as the store keeps it: a result for each rule, with a bounded sample of what broke it."""

import math
from collections.abc import Hashable, Sequence

import pandas as pd

from dqlab.common import display, secrets
from dqlab.common.types import Json
from dqlab.project.store.records import CheckResult, StoredSample
from dqlab.validation.results.formats import as_json
from dqlab.validation.results.outcome import FAILED, WARNED, Outcome
from dqlab.validation.results.report import Report, outcomes_in, sampled_rows

# Enough to see what went wrong. They bound a result at about 25 kB, whatever the load.
SAMPLE_ROWS, SAMPLE_COLUMNS, SAMPLE_VALUES, LONGEST_CELL = 10, 20, 5, 120


def results_of(
    report: Report, *, samples: bool = True, key: Sequence[Hashable] | None = None
) -> list[CheckResult]:
    """With `samples`, a report on files reads some failing rows again, once for all its rules."""
    outcomes = outcomes_in(report)
    broken = {
        outcome: outcome.rows[:SAMPLE_ROWS].tolist()
        for outcome in outcomes
        if samples and outcome.status in (FAILED, WARNED) and outcome.rows is not None and len(outcome.rows)
    }
    positions = sorted({position for own in broken.values() for position in own})
    rows = sampled_rows(report, positions) if positions else pd.DataFrame()
    return [
        result_of(one, _sample(one, rows.loc[broken[one]], key) if one in broken else None)
        for one in outcomes
    ]


def result_of(outcome: Outcome, sample: StoredSample | None = None) -> CheckResult:
    row, rule = outcome.to_row(), outcome.rule
    stated = {} if rule.marks_rows else rule.parameters
    is_fixed = not stated.get("seasons") and not stated.get("trend")
    bounds = stated.get("low"), stated.get("high", stated.get("max_distance", stated.get("max_strength")))
    low, high = outcome.band or (bounds if is_fixed else (None, None))
    return CheckResult(
        fingerprint=rule.fingerprint,
        rule=row["rule"],
        kind=row["kind"],
        columns=[as_json(label) for label in row["columns"]],
        severity=row["severity"],
        status=row["status"],
        tested=int(row["tested"]),
        failing=int(row["failing"]),
        observed=as_json(row["observed"]),
        message=row["message"],
        low=_end(low),
        high=_end(high),
        sample=sample,
    )


def _end(bound: object) -> Json:
    return None if isinstance(bound, float) and math.isinf(bound) else as_json(bound)


def _sample(outcome: Outcome, rows: pd.DataFrame, key: Sequence[Hashable] | None) -> StoredSample:
    """The key and the rule's own columns are kept before any others, and all stay in the table's order."""
    labels = list(rows.columns)
    own = [at for at, label in enumerate(labels) if label in outcome.rule.columns]
    naming = [at for at, label in enumerate(labels) if label in (key or ())]
    kept = sorted(list(dict.fromkeys([*naming, *own, *range(len(labels))]))[:SAMPLE_COLUMNS])
    names = {at: str(labels[at])[:LONGEST_CELL] for at in kept}
    cells = {at: [_cell(str(labels[at]), value) for value in rows.iloc[:, at]] for at in kept}
    offending = zip(*(cells[at] for at in kept if at in own), strict=True)
    values = dict.fromkeys(", ".join("missing" if one is None else one for one in row) for row in offending)
    return StoredSample(
        columns=list(names.values()),
        positions=rows.index.tolist(),
        rows=[list(row) for row in zip(*cells.values(), strict=True)],
        values=list(values)[:SAMPLE_VALUES],
        key=None if key is None else [names[at] for at in naming if at in names],
    )


def _cell(label: str, value: object) -> str | None:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if secrets.names_a_secret(label):
        return secrets.MASK
    # The cut comes last, since half a URL no longer shows where its password is.
    return display.cut(display.printable(secrets.scrub(str(value)[: 20 * LONGEST_CELL])), LONGEST_CELL)
