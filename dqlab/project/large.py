"""A load that is too large to hold. Its database checks the rules, and one pass in blocks measures it."""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from sqlglot import exp

from dqlab.common import display, errors
from dqlab.engines.sql import syntax
from dqlab.engines.sql.table import DatabaseTable
from dqlab.project.history import measures
from dqlab.project.history.measures import LoadHistory, LoadStamps, Sizes
from dqlab.project.plan import TablePlan, key_name
from dqlab.project.reading import ReadLoad
from dqlab.project.sources.base import Arrival
from dqlab.project.spool import Hashes, HashSpool
from dqlab.project.store.results import SAMPLE_ROWS
from dqlab.state.batch_ids import Fingerprint
from dqlab.table.labels import ColumnKey
from dqlab.table.schema import Schema
from dqlab.validation.checks.key_hashes import joint_hashes
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor import in_memory, rule_state, stored_keys
from dqlab.validation.executor.dispatch import validate_any
from dqlab.validation.executor.rule_state import RuleState
from dqlab.validation.results.outcome import FAILED, WARNED, Outcome
from dqlab.validation.results.report import Report, outcomes_in
from dqlab.validation.rule import Rule


class LargeLoad(ReadLoad):
    """Its `context` has the schema of all rows, and none of the rows.

    The outcomes' positions are those among the few failing rows that were fetched.
    """

    def __init__(self, arrival: Arrival, plan: TablePlan, history: LoadHistory) -> None:
        assert arrival.table is not None
        self.arrival, self._plan, self._is_first = arrival, plan, not history.extents
        self._table: DatabaseTable = arrival.table
        self._keys = {key_name(labels): labels for labels in (*plan.own_keys, *plan.referenced)}
        self._hashes = {name: HashSpool() for name in (*self._keys, *arrival.hashers)}
        self._digest, self._sizes, self._stamps = 0, dict[ColumnKey, Sizes](), dict[Hashable, LoadStamps]()
        self._failing: list[pd.DataFrame] = []
        schema = Schema()
        for block in self._blocks():
            self._add(block)
            schema = schema.merge(block.schema)
        self.context, self.rows = ValidationContext(None, schema), schema.rows

    def _add(self, block: ValidationContext) -> None:
        config = self._plan.config
        self._digest += Fingerprint.of([block.table])[0].digest or 0
        for key in block.schema.keys:
            self._sizes[key] = self._sizes.get(key, Sizes()).merged(Sizes.of(block, key))
        # Which is the only column of timestamps shows at the end.
        for label in measures.time_candidates(block, config.time):
            own = LoadStamps.of(block, label, config.tz)
            self._stamps[label] = own.merged(self._stamps.get(label))
        for name, labels in self._keys.items():
            if all(map(block.has, labels)):
                self._hashes[name].add(stored_keys.hashes_of(block, labels))
        for name, hashed in self.arrival.hashers.items():
            self._hashes[name].add(hashed(block))

    def _select(self, labels: Sequence[Hashable] | None) -> exp.Select:
        return self._table.select_values(None if labels is None else list(dict.fromkeys(map(str, labels))))

    def _blocks(self, labels: Sequence[Hashable] | None = None) -> Iterator[ValidationContext]:
        query = self._select(labels)
        with contextlib.closing(self._table.batches(query)) as batches:
            yield from map(ValidationContext.of, batches)

    @cached_property
    def content(self) -> str:
        return f"{self.rows}:{self._digest % 2**64:016x}"

    @cached_property
    def stamps(self) -> LoadStamps:
        config = self._plan.config
        return self._stamps.get(measures.time_column(self.context, config.time), LoadStamps.none(config.tz))

    def _sizes_of(self, key: ColumnKey) -> Sizes:
        return self._sizes[key]

    def hashes(self, keys: Mapping[str, list[Hashable]]) -> dict[str, Hashes]:
        names = [name for name, labels in keys.items() if all(map(self.context.has, labels))]
        return {name: self._hashes[name] for name in (*names, *self.arrival.hashers)}

    def has_key(self, labels: list[Hashable], hashes: np.ndarray) -> np.ndarray:
        return np.any([np.isin(hashes, part) for part in self._hashes[key_name(labels)]], axis=0)

    def pick(self, positions: np.ndarray) -> pd.DataFrame:
        return pd.concat(self._failing, ignore_index=True).take(positions)

    def outcomes(self, rules: Sequence[Rule], now: str | None) -> list[Outcome]:
        if not rules:
            return []
        report = validate_any(rules, self._table, None, None, {}, now=now, zone=self._plan.config.tz)
        found = outcomes_in(report)[-len(rules) :]
        return [self._with_rows(one, report) for one in found]

    def _with_rows(self, found: Outcome, report: Report) -> Outcome:
        if found.status in (FAILED, WARNED) and found.rule.marks_rows:
            with contextlib.suppress(errors.RowsUnavailable):
                rows = report.failing_rows(found.rule, limit=SAMPLE_ROWS)
                return replace(found, rows=self._kept(pd.DataFrame(rows).iloc[:, :-1]))
        return found

    def _kept(self, rows: pd.DataFrame) -> np.ndarray:
        self._failing.append(rows)
        return np.arange(sum(map(len, self._failing)))[sum(map(len, self._failing[:-1])) :]

    def of_key(self, rule: Rule, earlier: stored_keys.Lookup, now: str | None) -> Outcome:
        """The database finds the repeats. Of a key that came before, the first row fails too."""
        [within] = self.outcomes([rule.replace(across_batches=False)], now)
        labels, within = stored_keys.key_of(rule), replace(within, rule=rule)
        spool = self._hashes[key_name(labels)]
        if not all(map(self.context.has, labels)) or not any(earlier(part).any() for part in spool):
            return within
        names, size = list(map(str, labels)), f"{syntax.free_prefix(self._table.columns)}0"
        counted = syntax.named(syntax.count_where(syntax.boolean(True)), size)
        query = self._table.select_values(names).select(counted)
        query = query.group_by(*(self._table.column(name).value for name in names))
        keys, rows, shown = 0, 0, within.rows
        with contextlib.closing(self._table.batches(query)) as batches:
            for batch in batches:
                hashes, complete = joint_hashes(ValidationContext.of(batch), labels)
                old = np.flatnonzero(complete & earlier(hashes))
                keys, rows = keys + len(old), rows + int(batch[size].to_numpy()[old].sum())
                if shown is None and len(old):
                    shown = self._kept(batch.select(names).take(old[:SAMPLE_ROWS]).to_pandas())
        remark = f"An earlier load has the key of {display.count(rows, 'row')}."
        state = RuleState(self.rows, within.tested, within.failing + keys, note=remark)
        return replace(rule_state.outcome_of(rule, state, self.rows), rows=shown)

    def by_rows(self, rule: Rule, judge: Callable[[ValidationContext], Outcome], now: str | None) -> Outcome:
        labels, zone = rule_state.labels_read(rule), self._plan.config.tz
        if in_memory.absent_from(self.context, rule):
            return judge(self.context)
        if rule._options.keys() & {"by", "per"}:  # A group's verdict needs all of its rows.
            frame = self._table.to_frame(self._select(labels))
            found = judge(replace(ValidationContext.of(frame), now=now, zone=zone))
            return replace(found, rows=None)
        state, shown = RuleState(), None
        for block in self._blocks(labels):
            own = rule_state.of_outcome(found := judge(replace(block, now=now, zone=zone)))
            if own.errors:
                return found
            if shown is None and len(own.rows):
                shown = self._kept(block.table.take(own.rows[:SAMPLE_ROWS]).to_frame())
            state = rule_state.merged([state, own._replace(rows=own.rows[:0])], np.zeros(2, np.int64))
        return replace(rule_state.outcome_of(rule, state, self.rows), rows=shown)
