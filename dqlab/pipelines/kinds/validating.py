"""The step that checks rules, and sends the rows that break one to quarantine."""

import contextlib
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from dqlab.common import errors
from dqlab.metrics import users as metrics
from dqlab.pipelines import values
from dqlab.pipelines.kinds import rule_counts, rule_needs
from dqlab.pipelines.kinds.base import MEMORY_MB, WRITTEN, WholeOrBatch, between, spans
from dqlab.pipelines.kinds.effects import Effect, Reasons
from dqlab.pipelines.kinds.given import by_column
from dqlab.pipelines.kinds.lookup import Lookup
from dqlab.table.frames import to_table
from dqlab.validation import files, locality, outcome, partial, plain, signs, validation
from dqlab.validation.checks import functions, keys
from dqlab.validation.checks.base import RowCheck
from dqlab.validation.context import ValidationContext
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.suite import Suite, rules_in

QUARANTINED = "quarantined"
_PEEKED_ROWS = 1000


class Validate(WholeOrBatch):
    """Checks `rules`: a Suite, or the path of a rule file. `tables` are those of its foreign keys.

    Rules that may compare rows, such as unique and satisfies, see all rows in a pass of their own, which
    holds up to `memory_mb` of their columns. With `per_batch`, they see one batch at a time instead.
    """

    kind = "validate"

    def __init__(
        self,
        rules: Any,
        *,
        tables: Mapping[str, Any] | None = None,
        per_batch: bool = False,
        memory_mb: int = MEMORY_MB,
        **wiring: Any,
    ) -> None:
        self.note_file("rules", rules)
        if isinstance(rules, list):
            rules = [plain.from_plain(one) if isinstance(one, Mapping) else one for one in rules]
        self.rules = rules_in(Suite.load(rules) if isinstance(rules, str | os.PathLike) else rules)
        given = {rule._check.topic: rule._table.table.to_frame() for rule in self.rules if rule._table}
        given |= by_column(tables, "tables", "{planes: planes.csv}") if tables else {}
        self.tables = {name: own if isinstance(own, Lookup) else Lookup(own) for name, own in given.items()}
        super().__init__({"rules": list(self.rules), "tables": self.tables or None}, wiring)
        self.limit(per_batch, memory_mb)
        wide = [at for at, rule in enumerate(self.rules) if not (per_batch or rule_needs.is_local(rule))]
        self.local = [at for at in range(len(self.rules)) if at not in wide]
        self.whole = [at for at in wide if isinstance(self.rules[at]._check, RowCheck)]
        # These mark no rows, so their verdicts can wait until all has been read.
        self.late = [at for at in wide if at not in self.whole]
        self.surveys = bool(self.whole)

    @property
    def lookups(self) -> Sequence[Lookup]:
        return list(self.tables.values())

    def functions(self) -> dict[str, Any]:
        checks = [rule._check for rule in self.rules if isinstance(rule._check, functions.Satisfies)]
        found = {
            c.topic: c.function if callable(c.function) else functions.DEFINED.get(c.function) for c in checks
        }
        for rule in self.rules:
            if isinstance(metric := rule._check.parameters.get("metric"), str) and metric in metrics.DEFINED:
                found[metric] = metrics.DEFINED[metric].function
        return {name: function for name, function in found.items() if function}

    def user_arguments(self) -> list[Mapping[str, Any]]:
        return [given for rule in self.rules if (given := rule._check.parameters.get("arguments"))]

    def with_user_arguments(self, values: Mapping[str, Any]) -> Self:
        def changed(rule: Rule) -> Rule:
            given = rule._check.parameters.get("arguments")
            return rule.replace(arguments={k: values.get(k, v) for k, v in given.items()}) if given else rule

        return self._replaced({"rules": list(map(changed, self.rules))})

    def arguments(self) -> dict[str, Any]:
        def named(rule: Rule) -> Rule:
            held = {name: metrics.name_of(v) for name, v in rule._check.parameters.items() if callable(v)}
            return rule.replace(**held) if held else rule

        tables = (
            {"tables": {name: one.to_plain() for name, one in self.tables.items()}} if self.tables else {}
        )
        return self.given | {"rules": [plain.to_plain(named(r), grounds=False) for r in self.rules]} | tables

    def wanted_as_written(self, schema: pa.Schema) -> dict[str, bool]:
        """For `written`. A pattern needs 10.50 and not 10.5, and a key written as "?" is in no table."""
        keyed = {name: True for rule in self.rules for name in signs.signed_keys(rule, schema)}
        return keyed | {name: False for rule in self.rules for name in files.spelled_names(rule)}

    def fit(self, schema: pa.Schema) -> pa.Schema:
        self.verdicts = dict[int, outcome.Outcome]()
        for at, rule in enumerate(self.rules):
            try:
                values.need(schema, locality.labels_needed(rule))
            except errors.UnknownName as problem:
                if rule.severity != WARNING:
                    raise
                self.verdicts[at] = outcome.Outcome(rule, outcome.WARNED, str(problem))
        self.local, self.whole, self.late = (
            [at for at in own if at not in self.verdicts] for own in (self.local, self.whole, self.late)
        )
        self.surveys = bool(self.whole)
        self.sheets = {name: ValidationContext.of(lookup.table()) for name, lookup in self.tables.items()}
        for rule in self.rules:
            if isinstance(rule._check, keys.ForeignKey) and rule._check.table not in self.sheets:
                raise errors.BadValue(f"The rule '{rule.name}' needs {rule._check.table} in tables.")
        self.defined: dict[str, Any] = {
            name: f for name, f in self.functions().items() if functions.DEFINED.get(name) is f
        }
        self._doubtful = [
            at for at in self.local if rule_needs.may_read_text_as_values(self.rules[at], schema)
        ]
        self.peeks, self._rows_peeked = bool(self._doubtful) and not self.per_batch, 0
        late = {name for at in self.late for name in rule_needs.read_by(self.rules[at], schema)}
        self.spilled = [name for name in schema.names if name in late]
        self.tables, self.given = {}, {}
        return schema

    def settle(self, batch: pa.RecordBatch) -> bool:
        """Only a whole column can tell how to read text such as 01/02/2024."""
        sheet = ValidationContext.of(batch)
        wide = [
            at
            for at in self._doubtful
            if at in self.local and partial.needs_whole_columns(self.rules[at], sheet)
        ]
        self.local, self.whole = [at for at in self.local if at not in wide], sorted([*self.whole, *wide])
        self.surveys, self._rows_peeked = bool(self.whole), self._rows_peeked + batch.num_rows
        return self._rows_peeked >= _PEEKED_ROWS

    def _recording(self) -> contextlib.AbstractContextManager[None]:
        return self.dependencies.recording() if self.functions() else contextlib.nullcontext()

    def _outcomes(self, rules: Sequence[Rule], data: Any) -> list[outcome.Outcome]:
        functions.DEFINED.update(self.defined)  # A worker process has not run the user's definitions.
        by_view: dict[tuple[bool, frozenset[str]], list[Rule]] = {}
        for rule in rules:
            is_key = isinstance(rule._check, keys.ForeignKey)
            names = {*rule.columns} if is_key else files.spelled_names(rule) if self.written else set()
            names = {name for name in names if f"{WRITTEN}{name}" in data.schema.names}
            by_view.setdefault((is_key and bool(names), frozenset(names)), []).append(rule)
        by_rule: dict[int, outcome.Outcome] = {}
        for (only_gaps, chosen), group in by_view.items():
            sheet = ValidationContext(
                *to_table(rule_needs.as_written(data, chosen, only_gaps)), tables=self.sheets
            )
            with self._recording():
                by_rule |= zip(map(id, group), validation.outcomes(group, sheet)[-len(group) :], strict=True)
        found = [by_rule[id(rule)] for rule in rules]
        for own in found:
            if (
                own.status == outcome.ERROR
                and isinstance(own.rule._check, RowCheck)
                and not rule_needs.needs_earlier_runs(own.rule)
            ):
                # Going on would publish rows that were never checked.
                raise errors.BadValue(f"The rule '{own.rule.name}' cannot be checked. {own.message}")
        return found

    def look(self, batch: pa.RecordBatch) -> pa.Table:
        """Of a key, only a hash is kept, under a name that starts with a control character."""
        columns, sheet = {}, ValidationContext.of(batch)
        for at in self.whole:
            if rule_needs.is_plain_key(rule := self.rules[at]):
                hashes, is_complete = keys.joint_hashes(sheet, list(rule.columns))
                columns[f"\1{at}"] = pa.array(hashes.view(np.int64), mask=~is_complete)
            else:
                columns |= {name: batch[name] for name in rule_needs.read_by(rule, batch.schema)}
        for name, only_gaps in self.written.items():
            if name in columns and not only_gaps:
                columns[WRITTEN + name] = batch[WRITTEN + name].cast(pa.large_string())
        return pa.table(columns)

    def learn(self, seen: pa.Table, sizes: list[int]) -> list[Any]:
        real = seen.select([name for name in seen.column_names if name[:1] != "\1"] or [0])
        others = [at for at in self.whole if not rule_needs.is_plain_key(self.rules[at])]
        found = dict(zip(others, self._outcomes([self.rules[at] for at in others], real), strict=True))
        for at in [at for at in self.whole if at not in found]:
            hashed = self.rules[at].replace(columns=[f"\1{at}"])
            [found[at]] = self._outcomes([hashed], seen.select([f"\1{at}"]))
        self._note(found)
        rows = {at: np.sort(own.rows) for at, own in sorted(found.items()) if own.rows is not None}
        return [{at: between(own, *span) for at, own in rows.items()} for span in spans(sizes)]

    def judge(self, paths: list[str], client: Any) -> None:
        found = Suite([self.rules[at] for at in self.late]).validate(paths, client=client)
        self._note(dict(zip(self.late, found._outcomes, strict=True)))

    def _note(self, found: dict[int, outcome.Outcome]) -> None:
        self.verdicts |= {at: replace(own, rows=None, segments={}) for at, own in found.items()}

    def apply(self, batch: pa.RecordBatch, hint: Any) -> Effect:
        rows, counts, messages = dict(hint or {}), Counter(rows=batch.num_rows), {}
        found = self._outcomes([self.rules[at] for at in self.local], batch)
        for at, own in zip(self.local, found, strict=True):
            counts.update(rule_counts.counts_of(at, own))
            if own.rows is not None:
                rows[at] = own.rows
            elif own.failing or own.status == outcome.ERROR:
                messages[str(at)] = self.scrubbed(own.message)
        reasons, is_strict = Reasons(batch.num_rows), np.zeros(batch.num_rows, dtype=bool)
        for at in sorted(rows):
            if (rule := self.rules[at]).severity != WARNING:
                reasons.add(rows[at], rule.name)
                is_strict[rows[at]] |= not rule_needs.has_tolerance(rule)
        counts["tolerated"] = int((reasons.is_bad & ~is_strict).sum())
        batch = batch.select(self.schema.names)
        return replace(Effect.sifted(batch, reasons, counts=counts), messages=messages)

    def report(self, counts: Counter[str]) -> dict[str, Any]:
        """`tolerated` rows broke only rules that say themselves how many are too many."""
        checks, blank = [], ValidationContext.of(values.empty(self.schema))
        for at, rule in enumerate(self.rules):
            own = self.verdicts.get(at) or rule_counts.total(
                at, rule, counts, self.messages.get(str(at)), blank
            )
            is_broken = own.status == outcome.FAILED
            is_set_aside = isinstance(rule._check, RowCheck) and own.failing and rule.severity != WARNING
            is_cured = (
                is_set_aside
                and not (is_broken and rule_needs.has_tolerance(rule))
                and not rule_needs.needs_earlier_runs(rule)
            )
            checks.append(
                {
                    "rule": self.scrubbed(rule.name) if self.user_arguments() else rule.name,
                    "kind": rule.kind,
                    "status": QUARANTINED if is_cured else own.status,
                    "tested": own.tested,
                    "failing": own.failing,
                    "message": self.scrubbed(own.message),
                    "is_broken": is_broken,
                }
            )
        return super().report(counts) | {"checks": checks, "tolerated": counts["tolerated"]}
