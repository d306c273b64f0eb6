"""Suggestions for rows that stay in a database. Its catalogue or a sample proposes, and all rows decide."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from dqlab.common import display
from dqlab.engines.sql.cache import table_behind
from dqlab.state import sample
from dqlab.state.state import State
from dqlab.table.labels import ColumnKey, as_key
from dqlab.table.meanings import Meaning
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor import in_memory
from dqlab.validation.executor.dispatch import validate_any
from dqlab.validation.executor.history import context_of
from dqlab.validation.results.report import outcomes_in
from dqlab.validation.rule import WARNING, Rule, make
from dqlab.validation.suggesting import keys, relations
from dqlab.validation.suggesting.training_history import RuleCandidate, TrainingHistory, study_of

if TYPE_CHECKING:
    from dqlab.engines.sql.table import DatabaseTable

# The shares of all rows that may break a proposed rule: those that the searches in memory allow.
_MOST_ORPHANS, _MOST_BROKEN = 0.3, 0.02


def is_other(state: State, context: ValidationContext) -> bool:
    """`tables=db` has the table itself too, whose keys are of course all found in it."""
    own, other = table_behind(state.store), context.remote
    return not (own and other and own.database is other.database and own.name == other.name)


def large_table(state: State) -> "DatabaseTable | None":
    """The table that has all of the state's rows, if they are not fetched."""
    return None if state.store.has_rows or state.appends else table_behind(state.store)


def suggestions(
    study: TrainingHistory, known: dict[ColumnKey, Meaning], tables: Mapping[str, ValidationContext]
) -> Iterator[RuleCandidate]:
    """`tables` has those too that are too large to fetch."""
    large = large_table(study.state)
    if not large and study.context.source is None:
        return
    proposed = [*_declared(study.state, tables), *_by_name(study, known, tables)]
    proposed += _of_sample(study, known) if large else []
    rules = list(dict.fromkeys(candidate.rule for candidate in proposed))
    if large and rules:
        found = outcomes_in(validate_any(rules, large, None, None, {}))
    else:
        found = in_memory.outcomes(rules, study.context)
    outcomes = {one.rule: one for one in found}
    for candidate in proposed:
        tested, failing = outcomes[candidate.rule].tested, outcomes[candidate.rule].failing
        most = _MOST_ORPHANS if candidate.rule._check.foreign_table else _MOST_BROKEN
        if tested and failing <= most * tested:
            evidence = f"It holds in {tested - failing:,} of {display.count(tested, 'row')}."
            tried = replace(candidate, evidence=evidence)
            is_untried = large and failing and tried.rule.severity != WARNING
            yield tried.as_warning("Its exceptions were not counted batch by batch") if is_untried else tried


def _link(ours: tuple[Hashable, ...], name: str, theirs: tuple[str, ...], other: ValidationContext) -> Rule:
    given = {"columns": list(ours), "table": name, "references": None if theirs == ours else list(theirs)}
    return replace(make("foreign_key", given), _table=other)


def _declared(state: State, tables: Mapping[str, ValidationContext]) -> Iterator[RuleCandidate]:
    if (table := table_behind(state.store)) is None:
        return
    reason = "The database declares it."
    if table.primary_key:
        yield RuleCandidate(make("primary_key", {"columns": list(table.primary_key)}), reason, "", worth=6)
    for key in table.foreign_keys:
        for name, other in tables.items():
            if other.remote and other.remote.database is table.database and other.remote.name == key.parent:
                yield RuleCandidate(_link(key.columns, name, key.parent_columns, other), reason, "", worth=8)


def _by_name(
    study: TrainingHistory, known: dict[ColumnKey, Meaning], tables: Mapping[str, ValidationContext]
) -> Iterator[RuleCandidate]:
    """To the tables that are too large to search."""
    for name, other in tables.items():
        if other.source is not None or not (parent := other.remote) or not is_other(study.state, other):
            continue
        study.notes.append(f"{name} is too large to search, so only columns named like its key were tried.")
        for theirs in parent.primary_key if len(parent.primary_key) == 1 else parent.columns:
            alike = [ours for ours in known if keys.names_agree(ours, as_key(theirs), name)]
            alike = [ours for ours in alike if not study.holds_measures(ours) or known[ours].is_whole]
            if alike and (parent.primary_key == (theirs,) or _is_key(parent, theirs)):
                for ours in alike:
                    rule = _link((study.label(ours),), name, (theirs,), other)
                    yield RuleCandidate(rule, f"Its values are those of the key of {name}.", "", worth=8)


def _is_key(table: "DatabaseTable", column: str) -> bool:
    rule = make("primary_key", {"columns": [column], "max_share": _MOST_BROKEN})
    return validate_any([rule], table, None, None, {}).passed


def _of_sample(study: TrainingHistory, known: dict[ColumnKey, Meaning]) -> Iterator[RuleCandidate]:
    state = sample.of(study.state)
    sampled = study_of(
        state, replace(context_of(state), tables=study.context.tables), study.false_alarms, None
    )
    known = {key: meaning for key, meaning in known.items() if key in sampled.keys}
    for search in (relations.arithmetic, keys.keys, keys.dependencies, keys.foreign_keys):
        yield from search(sampled, known)
