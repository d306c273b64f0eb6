"""The rules that a DataQuality has accepted and rejected, and its checks of new batches."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dqlab import errors
from dqlab.constraints import plain, suite, validation
from dqlab.constraints.checks.keys import Unique
from dqlab.constraints.history import sheet_of
from dqlab.constraints.report import Report
from dqlab.constraints.rule import Rule
from dqlab.constraints.sheet import Sheet, sheets_of
from dqlab.state.duplicates import KEYS
from dqlab.state.need import Columns, Need, Revive, in_stored_order
from dqlab.state.state import State
from dqlab.tables import frames
from dqlab.tables.schema import Schema
from dqlab.tables.table import Table


@dataclass(frozen=True, eq=False)
class Rulebook:
    accepted: tuple[Rule, ...] = ()
    rejected: tuple[Rule, ...] = ()
    last_report: Report | None = None

    def saved(self, *, values: bool) -> dict[str, Any]:
        """The words of a suggestion quote values."""
        # A rejected rule cannot be taken back, so one with a nameless function must not stop a save.
        named = [rule for rule in self.rejected if not any(map(callable, rule.parameters.values()))]
        lists = {"accepted": self.accepted, "rejected": tuple(named)}
        return {name: [plain.to_plain(rule, grounds=values) for rule in held] for name, held in lists.items()}


def book_of(state: State) -> Rulebook:
    return state.rules or Rulebook()


def _with(state: State, book: Rulebook, schema: Schema | None = None) -> State:
    """Keys that must be unique across batches have to outlive the rows."""
    sheet = Sheet(None, schema or state.schema)
    checks = [rule._check for rule in book.accepted]
    wanted = [check.columns for check in checks if isinstance(check, Unique) and check.across_batches]
    keys = tuple(dict.fromkeys(in_stored_order(tuple(map(sheet.locate, labels))) for labels in wanted))
    return replace(state, rules=book, options=replace(state.options, rule_keys=keys))


def loaded(state: State, saved: Any) -> State:
    held = [tuple(map(plain.from_plain, saved[name])) for name in ("accepted", "rejected")]
    return _with(state, Rulebook(held[0], held[1]))


def accepted(state: State, rules: Sequence[Rule], tables: Any) -> State:
    """A suggestion takes the place of an earlier suggestion with its id, and a rule that of its equal."""
    book, sheets = book_of(state), sheets_of(tables)
    held, waiting = [], list(rules)
    for old in book.accepted:
        alike = (new for new in waiting if new == old or (new.id == old.id and new.evidence and old.evidence))
        if new := next(alike, None):
            waiting.remove(new)
            old = new if new._table else replace(new, _table=old._table)
        held.append(old)
    bound = [
        replace(rule, _table=sheets.get(rule._check.topic, rule._table))
        if rule.kind == "foreign_key"
        else rule
        for rule in dict.fromkeys([*held, *waiting])
    ]
    ids = {rule.id for rule in rules}
    rejected = tuple(rule for rule in book.rejected if rule.id not in ids)
    return _with(state, replace(book, accepted=tuple(bound), rejected=rejected))


def rejected(state: State, rules: Sequence[Rule], *, remember: bool) -> State:
    """Of accepted rules with one id, only the very one goes or, failing that, its edited form."""
    book = book_of(state)
    unmatched = {rule.id for rule in rules if rule not in book.accepted}
    kept = tuple(rule for rule in book.accepted if rule not in rules and rule.id not in unmatched)
    remembered = {rule.id: replace(rule, _table=None) for rule in [*book.rejected, *rules]}
    for rule in () if remember else rules:
        remembered.pop(rule.id, None)
    return _with(state, replace(book, accepted=kept, rejected=tuple(remembered.values())))


def _earlier_keys(state: State) -> Callable[[Columns], np.ndarray]:
    return lambda keys: state.store.summary(Need(KEYS, keys)).hashes


def _no_keys(_columns: Columns) -> np.ndarray:
    return np.zeros(0, np.uint64)


def reported(state: State, report: Report | None) -> State:
    return replace(state, rules=replace(book_of(state), last_report=report))


def accepted_or_refuse(state: State) -> tuple[Rule, ...]:
    if not (rules := book_of(state).accepted):
        raise errors.BadValue("There are no accepted rules to check. Start with dq.accept(dq.suggest()).")
    return rules


def report_on(
    state: State,
    rules: Sequence[Rule],
    batch: Any,
    tables: Any,
    now: Any,
    is_own: bool = False,
    /,
    client: Any = None,
    **reading: Any,
) -> Report:
    """With no `batch`, the rows that the state holds are checked. One that `is_own` is all of its data."""
    if batch is not None or client is not None or reading:
        earlier = _no_keys if is_own else _earlier_keys(state)
        return suite.validate_any(rules, batch, tables, client, reading, now=now, earlier=earlier)
    if not state.store.has_rows:
        raise state.store.rows_unavailable()
    sheet = validation.prepared(sheet_of(state), rules, tables, now=now, earlier=_no_keys)
    return Report(validation.outcomes(rules, sheet), state.schema.rows, _OwnRows(state.store.rows()))


@dataclass(frozen=True)
class _OwnRows:
    """It holds the rows and not the state, which would keep every earlier report alive."""

    table: Table

    def __call__(self, positions: np.ndarray) -> Any:
        return self.table.take(positions).to_labelled_frame()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (self.table.to_labelled_frame().take,)


def appended(state: State, batch: Any, batch_id: Hashable, revive: Revive) -> State:
    rules = book_of(state).accepted
    if not rules or batch_id in state.batch_ids:
        return state.appended(batch, batch_id, revive)
    if not frames.is_polars(batch):
        batch = frames.snapshot(batch)  # A stream can be read only once.
    if state.options.rule_keys and isinstance(batch, pd.DataFrame) and not state.schema.rows:
        # Only the first rows tell whether a key's label is that of a DatetimeIndex.
        state = _with(state, book_of(state), Sheet.of(batch.iloc[:0]).schema)
    # The check comes first, so that the new state inherits the keys that it gathers.
    report = suite.validate(rules, batch, None, copy=True, earlier=_earlier_keys(state))
    return reported(state.appended(batch, batch_id, revive), report)
