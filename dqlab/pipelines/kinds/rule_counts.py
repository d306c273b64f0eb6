"""The outcomes of a rule on separate batches, added up to its outcome on all rows."""

from collections import Counter
from dataclasses import replace

import numpy as np

from dqlab.common import display
from dqlab.validation import outcome
from dqlab.validation.checks.base import RowCheck
from dqlab.validation.checks.shape import SchemaCheck
from dqlab.validation.context import ValidationContext
from dqlab.validation.judging import tolerated, verdict_of_rows
from dqlab.validation.outcome import Outcome
from dqlab.validation.rule import Rule
from dqlab.validation.segments import Segments
from dqlab.validation.spans import WHOLE


def counts_of(at: int, found: Outcome) -> dict[str, int]:
    """`at` is the rule's position in its step."""
    is_error = found.status == outcome.ERROR
    return {f"tested {at}": found.tested, f"failing {at}": found.failing, f"errors {at}": int(is_error)}


def total(
    at: int, rule: Rule, counts: Counter[str], message: str | None, blank: ValidationContext
) -> Outcome:
    """`message` is that of the first batch that broke a rule of batches. `blank` has only the columns."""
    tested, failing = counts[f"tested {at}"], counts[f"failing {at}"]
    if isinstance(rule._check, RowCheck):
        parts = Segments(replace(blank, schema=replace(blank.schema, rows=counts["rows"])), WHOLE)
        verdict = verdict_of_rows(rule, parts, np.array([tested]), np.array([failing]), None, "")
        return outcome.outcome_of(rule, verdict)
    if isinstance(rule._check, SchemaCheck):
        tested, failing = min(tested, 1), min(failing, 1)
        message = message or "The columns are as expected."
    if failing > tolerated(rule, tested):
        status = outcome.status_if_broken(rule)
    elif counts[f"errors {at}"]:
        status = outcome.ERROR
    else:
        status = outcome.PASSED if tested else outcome.NOT_EVALUATED
    message = message or f"It breaks in {failing:,} of {display.count(tested, 'batch')} tested."
    return Outcome(rule, status, message, tested, failing)
