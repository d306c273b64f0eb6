"""The rules that a DataQuality has accepted and rejected, and its checks of new batches."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import pandas as pd

from dqlab.common import errors
from dqlab.common.types import TableLike, TimeLike
from dqlab.engines.cache import SummaryCache
from dqlab.state.state import State
from dqlab.summaries.request import in_stored_order
from dqlab.table import frames
from dqlab.table.schema import Schema
from dqlab.validation.accepted import edits, saved_rules
from dqlab.validation.accepted.last_check import LastCheck
from dqlab.validation.data.context import ContextOptions, Tables, ValidationContext
from dqlab.validation.executor import dispatch, history, in_memory
from dqlab.validation.results.report import Report
from dqlab.validation.rule import Rule

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, eq=False)
class Rulebook:
    """`withheld` has the ids of rejected rules that were left out of a save, since they list values."""

    accepted: tuple[Rule, ...] = ()
    rejected: tuple[Rule, ...] = ()
    withheld: frozenset[str] = frozenset()
    last_check: LastCheck = field(default_factory=LastCheck)

    @property
    def last_report(self) -> Report | None:
        return self.last_check.for_this_thread()

    @cached_property
    def rejected_by_subject(self) -> Mapping[str, list[Rule]]:
        return edits.by_subject(self.rejected)

    def has_rejected(self, suggestion: Rule) -> bool:
        alike = self.rejected_by_subject.get(suggestion._subject, ())
        return suggestion.id in self.withheld or any(
            rule.id == suggestion.id or (rule.is_suggested and not rule.is_as_suggested) for rule in alike
        )

    def saved(self, *, values: bool) -> dict[str, object]:
        return saved_rules.to_plain(
            self.accepted, self.rejected, self.withheld, self.last_check, values=values
        )


def book_of(state: State) -> Rulebook:
    return state.rules if isinstance(state.rules, Rulebook) else Rulebook()


def _in_force(rule: Rule) -> Rule:
    """An accepted rule as it is checked."""
    if rule.spans_batches and (check := rule._check.over_all_batches()):
        return replace(rule, _check=check)
    return rule


def _with(state: State, book: Rulebook, schema: Schema | None = None) -> State:
    """Keys that must be unique across batches have to outlive the rows."""
    context = ValidationContext(None, schema or state.schema)
    wanted = filter(None, (_in_force(rule)._check.remembered_key for rule in book.accepted))
    keys = tuple(dict.fromkeys(in_stored_order(tuple(map(context.locate, labels))) for labels in wanted))
    return replace(state, rules=book, options=replace(state.options, rule_keys=keys))


def loaded(state: State, saved: Mapping[str, Any]) -> State:
    return _with(state, Rulebook(*saved_rules.from_plain(saved)))


def accepted(state: State, rules: Sequence[Rule], tables: Tables) -> State:
    book, contexts = book_of(state), in_memory.given_tables([*book_of(state).accepted, *rules], tables)
    known = set(book.accepted)
    for rule in rules:
        if rule not in known:
            _check_filters(rule, state.schema)
    bound = tuple(
        replace(rule, _table=contexts.get(foreign.name, rule._table))
        if (foreign := rule._check.foreign_table)
        else rule
        for rule in edits.merged(book.accepted, edits.with_records(state, rules, tables))
    )
    ids = {rule.id for rule in rules}
    rejected, withheld = tuple(rule for rule in book.rejected if rule.id not in ids), book.withheld - ids
    return _with(state, replace(book, accepted=bound, rejected=rejected, withheld=withheld))


def _check_filters(rule: Rule, schema: Schema) -> None:
    """A rule may ask for a column that is yet to come, but one that picks or groups rows must be there."""
    context, picking = (
        ValidationContext(None, schema),
        [label for label in rule._inputs if label not in rule.columns],
    )
    for label in picking if schema.keys else ():
        if not context.has(label):
            unknown = errors.unknown("column", label, (key.label for key in schema.keys))
            raise type(unknown)(f"The rule “{rule.name}” could never be checked. {unknown}")


def rejected(state: State, rules: Sequence[Rule], *, remember: bool) -> State:
    """Of accepted rules with one id, only the very one goes or, failing that, its edited form."""
    book = book_of(state)
    in_force, refused = edits.by_subject(book.accepted), edits.by_subject(book.rejected)
    for rule in rules:
        kept, listed = in_force[rule._subject], refused[rule._subject]
        gone = edits.meant_by(rule, kept) if rule in kept or rule not in listed else None
        if gone is not None:
            kept.remove(gone)
        elif not remember and (earlier := edits.meant_by(rule, listed)) is not None:
            listed.remove(earlier)
        # What was in force is what can be accepted after all, with its edits.
        own = gone or rule
        listed[:] = [old for old in listed if not edits.replaces(own, old)]
        if remember:
            listed.append(replace(own, _table=None))
    staying = tuple(rule for rule in book.accepted if rule in in_force[rule._subject])
    withheld = book.withheld - {rule.id for rule in rules}
    last_check = book.last_check if staying else LastCheck()
    return _with(state, Rulebook(staying, tuple(chain(*refused.values())), withheld, last_check))


def reported(state: State, report: Report | None) -> State:
    book = book_of(state)
    last_check = LastCheck() if report is None else book.last_check.after_validation(report)
    return replace(state, rules=replace(book, last_check=last_check))


def accepted_or_refuse(state: State) -> tuple[Rule, ...]:
    if not (rules := book_of(state).accepted):
        raise errors.BadValue("There are no accepted rules to check. Start with dq.accept(dq.suggest()).")
    return rules


def report_on(
    state: State,
    rules: Sequence[Rule],
    batch: "dispatch.TableSource | None",
    tables: Tables,
    now: TimeLike | None,
    client: "Client | None" = None,
    reading: Mapping[str, object] | None = None,
    *,
    is_own: bool = False,
) -> Report:
    """With no `batch`, the rows that the state holds are checked. One that `is_own` is all of its data."""
    if batch is None and client is None and not reading:
        return history.report_on(state, rules, tables, now)

    def check(chosen: Sequence[Rule]) -> Report:
        settings = ContextOptions(
            now=now, zone=state.options.tz, earlier=SummaryCache() if is_own else state.store
        )
        return dispatch.validate_any(chosen, batch, tables, client, reading or {}, **settings)

    report = _across_batches(book_of(state), rules, check)
    # Suggestions pass on the data that they came from: it is no new batch.
    seen = [one for one in report._outcomes if one.rule.spans_batches and one.failing]
    is_all_seen = seen and all(one.failing == one.tested for one in seen)
    if is_all_seen and history.is_held(state.store, batch, report._rows):
        again = dict(zip(seen, check([one.rule for one in seen])._outcomes, strict=True))
        report._outcomes = [again.get(one, one) for one in report._outcomes]
    return report


def _across_batches(book: Rulebook, rules: Sequence[Rule], check: Callable[[list[Rule]], Report]) -> Report:
    """Checks the accepted among `rules` as they are in force. The report names them as they were given."""
    spanning = [rule for rule in book.accepted if rule.spans_batches]
    in_force = [_in_force(rule) if rule in spanning else rule for rule in rules]
    report = check(in_force)
    implied = len(report._outcomes) - len(rules)
    pairs = zip(report._outcomes[implied:], rules, strict=True)
    report._outcomes[implied:] = [replace(outcome, rule=rule) for outcome, rule in pairs]
    return report


def appended(state: State, batch: TableLike, batch_id: Hashable) -> State:
    book = book_of(state)
    if not book.accepted:
        return state.appended(batch, batch_id)
    if not frames.is_polars(batch):
        batch = frames.snapshot(batch)  # A stream can be read only once.
    check = partial(dispatch.validate, data=batch, tables=None, copy=True, zone=state.options.tz)
    if batch_id in state.batch_ids:
        after = state.appended(batch, batch_id)
        # Its keys are among the earlier ones by now, so only the first check could compare them.
        book.last_check.note_retry(batch_id, lambda: check(book.accepted, earlier=SummaryCache()))
        return after
    if state.options.rule_keys and isinstance(batch, pd.DataFrame) and not state.schema.rows:
        # Only the first rows tell whether a key's label is that of a DatetimeIndex.
        state = _with(state, book, ValidationContext.of(batch.iloc[:0]).schema)
    # The check comes first, so that the new state inherits the keys that it gathers.
    report = _across_batches(book, book.accepted, partial(check, earlier=state.store))
    last_check = book.last_check.after_append(report, batch_id)
    return replace(state.appended(batch, batch_id), rules=replace(book, last_check=last_check))
