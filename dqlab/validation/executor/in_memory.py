"""Checking many rules on one batch: the schema first, then each summary once, then the verdicts."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Unpack

from dqlab.common import display, errors
from dqlab.summaries.request import SummaryRequest
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.base import ForeignTable
from dqlab.validation.data.context import CannotJudge, ContextOptions, Tables, ValidationContext, contexts_of
from dqlab.validation.data.segments import WHOLE, Per, Spans, spans_in
from dqlab.validation.executor.messages import outcome_of
from dqlab.validation.executor.verdicts import judge
from dqlab.validation.results.outcome import NOT_EVALUATED, Outcome, outcome_of_failure, unjudged
from dqlab.validation.rule import ERROR, WARNING, Rule, make


def prepared(
    context: ValidationContext,
    rules: Sequence[Rule],
    tables: Tables = None,
    **settings: Unpack[ContextOptions],
) -> ValidationContext:
    """With the tables that foreign keys were made with, unless others are given."""
    given = given_tables(rules, tables)
    if context.remote is None:  # Keys in a database are fetched once, and not for each block.
        for name, other in given.items():
            foreign = (one for one in _foreign_tables(rules) if one.name == name)
            if labels := [theirs for one in foreign for _, theirs in one.pairs if other.has(theirs)]:
                given[name] = other.with_keys(labels)
    return replace(context, tables=given, bound=bound_tables(rules), **settings)


def given_tables(rules: Sequence[Rule], tables: Tables) -> dict[str, ValidationContext]:
    return contexts_of(tables, {foreign.name for foreign in _foreign_tables(rules)})


def _foreign_tables(rules: Sequence[Rule]) -> list[ForeignTable]:
    return [foreign for rule in rules if (foreign := rule._check.foreign_table)]


def bound_tables(rules: Sequence[Rule]) -> dict[str, ValidationContext]:
    return {
        foreign.name: rule._table for rule in rules if rule._table and (foreign := rule._check.foreign_table)
    }


def absent_from(context: ValidationContext, rule: Rule) -> list[Hashable]:
    return [label for label in rule._inputs if not context.has(label)]


def spans_for(rule: Rule, context: ValidationContext) -> Spans:
    per = Per(*rule._per[:3])
    if per.window is None or not context.has(per.time):
        return WHOLE
    return context.shared(per, lambda: spans_in(context.respelled([per.time]).column(per.time), per))


def outcomes(rules: Sequence[Rule], context: ValidationContext) -> list[Outcome]:
    share_scans(rules, context)
    return [outcome(rule, context) for rule in [*implied_schema(rules, context), *rules]]


def outcome(
    rule: Rule, context: ValidationContext, spans: Callable[[Rule, ValidationContext], Spans] = spans_for
) -> Outcome:
    if absent := absent_from(context, rule):
        return Outcome(rule, NOT_EVALUATED, f"There is no column {display.listing(list(map(repr, absent)))}.")
    try:
        found = outcome_of(rule, judge(rule, context, spans(rule, context), is_final=True))
    except (CannotJudge, errors.RowsUnavailable) as cause:
        return unjudged(rule, str(cause))
    except Exception as cause:  # A user's function, or an awkward column, must not stop the other rules.
        return outcome_of_failure(rule, cause)
    for label in rule._inputs:
        if not isinstance(label, ColumnKey) and ColumnKey(label, 1) in context.schema.types:
            return replace(found, message=f"{found.message} Of the columns {label!r}, this is the first.")
    return found


def share_scans(rules: Sequence[Rule], context: ValidationContext) -> None:
    needs: list[SummaryRequest] = []
    for rule in rules:
        if context.source is not None and "where" not in rule._options and not absent_from(context, rule):
            with contextlib.suppress(errors.Error):  # The rule's own outcome will tell.
                needs += rule._check.needs(context)
    if needs:
        context.scan(needs)


def implied_schema(rules: Sequence[Rule], context: ValidationContext) -> list[Rule]:
    """A rule's columns must be there, whether or not a schema rule says so."""
    told = {
        (label, severity)
        for rule in rules
        for label in rule._check.listed_labels
        for severity in (rule.severity, WARNING)
    }
    lacking = [
        (label, rule.severity)
        for rule in rules
        for label in rule._labels_needed
        if not context.has(label) and (label, rule.severity) not in told
    ]
    severity = ERROR if any(severity == ERROR for _, severity in lacking) else WARNING
    return (
        [make("schema", {"columns": [label for label, _ in lacking], "severity": severity})]
        if lacking
        else []
    )
