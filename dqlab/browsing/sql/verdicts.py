"""The rows of a finding or of a broken rule, in all of a database's table and not only in its sample."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sqlglot import exp

from dqlab.browsing.filters import AmongValues, Failing, OfFinding, Period, VerdictFilter, literal
from dqlab.browsing.sql import ordering
from dqlab.browsing.sql.conditions import FilterConditions, names_of
from dqlab.browsing.sql.selection import Selector
from dqlab.browsing.verdicts import has_marks, marked, matching
from dqlab.common import errors
from dqlab.detectors.cell_findings import findings
from dqlab.detectors.finding import Finding, FlaggedCells
from dqlab.engines.sql import columns, syntax
from dqlab.engines.sql.syntax import Sql, binary, call
from dqlab.engines.sql.table import DatabaseTable
from dqlab.state import sample
from dqlab.state.state import State
from dqlab.summaries.missing import MISSING
from dqlab.summaries.request import SummaryRequest
from dqlab.table import kinds
from dqlab.table.hashing import hash_rows
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.base import CheckScope
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor import in_memory, rule_state
from dqlab.validation.results.outcome import ERROR
from dqlab.validation.rule import Rule
from dqlab.validation.sql import rules
from dqlab.validation.sql.terms import Inexact
from dqlab.validation.sql.translation import Translator, name_of, settle

_MISSING = ("missing_values", "empty_column", "absent_column")
_VALUES = {
    "infinite_values": (np.inf, -np.inf),
    "zero_for_a_category": (0,),
    **dict.fromkeys(_MISSING, (None,)),
}
# These are about how all of a column is written, or what it is.
_OF_ALL_VALUES = ("constant", "numbers_as_text", "dates_as_text", "padded_column", "duplicate_columns")


def selector_of(one: VerdictFilter, state: State, conditions: FilterConditions) -> Selector:
    """Raises the state's own error for what only all the rows at once can tell."""
    try:
        if isinstance(one, Failing):
            return _failing(one.rule, state, conditions)
        if isinstance(one, OfFinding):
            return _found(one, state, conditions)
    except Inexact:
        pass
    raise state.store.rows_unavailable()


def _failing(rule: Rule, state: State, conditions: FilterConditions) -> Selector:
    table = conditions.table
    try:
        found = rules.compiled(rule, table)
        settle(found.doubts, table)
    except Inexact:
        if rule._scope is not CheckScope.ROW or not rule.marks_rows:
            raise
        labels = rule_state.labels_read(rule) or table.columns
        names = [table.column(name_of(label)).name for label in labels]
        return conditions.streamed(partial(_breaking, rule, state.options.tz), names, names)
    if not found.key:
        return Selector(found.failing)
    return Selector(syntax.any_of([found.failing, _in_surplus(found, table)]))


def _breaking(rule: Rule, zone: str | None, block: ValidationContext) -> np.ndarray:
    context = ValidationContext(block.source, block.schema, zone=zone, has_header=True)
    found = in_memory.outcome(rule, in_memory.prepared(context, [rule]))
    if found.status == ERROR:
        raise errors.BadValue(f"The rule cannot be checked. {found.message}")
    return np.isin(np.arange(block.schema.rows), [] if found.rows is None else found.rows)


def _in_surplus(found: rules.RuleSql, table: DatabaseTable) -> Sql:
    """Of the rows with one key: all but the first or, with a dependent, those outside its commonest value.

    Where rows have no identity, there is no first, and all rows of a repeated key are chosen.
    """
    key = [*found.key, *(table.column(name).value for name in found.groups)]
    complete, identifying = table.where(found.complete), ordering.identity(table)
    if found.dependent is not None:
        chosen = [*found.key, found.dependent]
        order = [exp.Count(this=exp.Star()).desc(), found.dependent]
        ranked = _ranked(complete, chosen, key, order).group_by(*key, found.dependent)
    elif identifying:
        chosen, ranked = identifying, _ranked(complete, identifying, key, identifying)
    else:
        return syntax.all_of([found.complete, _repeated(complete, key)])
    names = [syntax.column(f"c{at}", "r") for at in range(len(chosen))]
    later = exp.select(*names).from_(ranked.subquery("r")).where(syntax.column("n", "r") > 1)
    return syntax.all_of([found.complete, _among(chosen, later)])


def _ranked(
    table: DatabaseTable, chosen: Sequence[Sql], key: Sequence[Sql], order: Sequence[Sql]
) -> exp.Select:
    rank = exp.Window(
        this=call("row_number"), partition_by=list(key), order=exp.Order(expressions=list(order))
    )
    return table.select(
        *(syntax.named(one, f"c{at}") for at, one in enumerate(chosen)), syntax.named(rank, "n")
    )


def _among(values: Sequence[Sql], query: exp.Select) -> Sql:
    own = exp.Tuple(expressions=list(values)) if len(values) > 1 else exp.Paren(this=values[0])
    return exp.In(this=own, query=query.subquery())


def _repeated(table: DatabaseTable, values: Sequence[Sql]) -> Sql:
    return _among(values, table.select(*values).group_by(*values).having(exp.Count(this=exp.Star()) > 1))


def _copies(table: DatabaseTable, keys: Sequence[ColumnKey]) -> Selector:
    """With the first of each, so that they can be compared. Missing values are equal here."""
    values = [Translator(table).key(key.label) for key in keys]
    if not (identifying := ordering.identity(table)):
        texts = [
            call("coalesce", binary(syntax.string("="), "||", exp.cast(one, "text")), syntax.string(""))
            for one in values
        ]
        return Selector(_repeated(table, texts))
    size = exp.Window(this=exp.Count(this=exp.Star()), partition_by=values)
    named = [syntax.named(one, f"c{at}") for at, one in enumerate(identifying)]
    sized = table.select(*named, syntax.named(size, "n")).subquery("r")
    names = [syntax.column(f"c{at}", "r") for at in range(len(named))]
    return Selector(_among(identifying, exp.select(*names).from_(sized).where(syntax.column("n", "r") > 1)))


def _found(wanted: OfFinding, state: State, conditions: FilterConditions) -> Selector:
    found = matching(wanted, findings(state, False)) or matching(wanted, findings(sample.of(state), True))
    return _either([_of_finding(one, state, conditions) for one in found])


def _either(selectors: Sequence[Selector]) -> Selector:
    """Each is either all SQL or all streamed."""
    if all(one.test is None for one in selectors):
        return Selector(syntax.any_of(one.sql for one in selectors))
    if any(one.test is None for one in selectors):
        raise Inexact("Some of them are only SQL.")
    names = [name for one in selectors for name in one.names]
    return Selector.streamed(lambda batch: np.any([one.mask(batch) for one in selectors], axis=0), names)


def _of_finding(found: Finding, state: State, conditions: FilterConditions) -> Selector:
    table, key, layout = conditions.table, found.column, state.layout
    match found.kind:
        case "duplicate_rows":
            return _copies(table, state.schema.keys)
        case "duplicate_keys":
            return _copies(table, state.options.key_columns)
        case "duplicate_times" | "several_series" if layout.time is not None:
            timed = syntax.not_(syntax.is_null(table.column(layout.time.label).value))
            return Selector(syntax.all_of([timed, _copies(table, [layout.time, *layout.by]).sql]))
        case "empty_rows":
            complete = state.store.summary(SummaryRequest(MISSING)).complete
            gapped = [own for own in state.schema.keys if own not in complete]
            return Selector(syntax.all_of(syntax.is_null(table.column(own.label).value) for own in gapped))
    if key is None:
        raise Inexact(found.kind)
    if found.kind in _VALUES:
        return conditions.of_values(AmongValues(key, _VALUES[found.kind]))
    if found.kind == "near_constant":
        commonest = conditions.values(str(key.label)).values.drop_null()[0].as_py()
        return conditions.of_values(AmongValues(key, (commonest,), is_negated=True))
    if found.kind == "future_times":
        return conditions.of_period(Period(pd.Timestamp.now(layout.zone)), state)[0]
    if has_marks(found) and table.column(key.label).type != columns.TEXT:
        return _marked(found, key, conditions)
    if found.kind in _OF_ALL_VALUES and not found.expected_kind:
        return conditions.of_values(AmongValues(key, (), is_negated=True))
    sampled = matching(OfFinding.of(found), findings(sample.of(state), True))
    if cells := [own for one in sampled for own in one.cells]:
        return _either([_like(own, sample.of(state), conditions) for own in cells])
    if words := [one for one in (*found.placeholders, *found.wrong_values) if isinstance(one, str)]:
        return conditions.of_values(AmongValues(key, tuple(words), stored_as=str))
    raise Inexact(found.kind)


def _marked(found: Finding, key: ColumnKey, conditions: FilterConditions) -> Selector:
    if conditions.table.column(key.label).family == kinds.NUMBER:
        listed = (*found.placeholders, *found.wrong_values)
        tests = [AmongValues(key, listed).condition("x")] if listed else []
        tests += [f"x {sign} {literal(end)}" for sign, end in zip("<>", found.valid_range, strict=False)]
        return conditions.on_column(" or ".join(tests), key)
    return conditions.streamed(lambda block: marked(found, block.column(key.label)), names_of([key]))


def _like(cells: FlaggedCells, sampled: State, conditions: FilterConditions) -> Selector:
    """The rows with a value that was flagged in the sample. If that depends on the row, only those rows."""
    rows = sampled.store.rows()
    keys: tuple[ColumnKey, ...] = (cells.column,)
    hashes = hash_rows(rows, keys)
    if np.isin(np.delete(hashes, cells.rows), hashes[cells.rows]).any():
        hashes = hash_rows(rows, keys := rows.keys)
    flagged = hashes[cells.rows]
    return conditions.streamed(lambda block: np.isin(hash_rows(block.table, keys), flagged), names_of(keys))
