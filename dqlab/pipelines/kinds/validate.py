"""The step that checks rules, and sends the rows that break one to quarantine."""

import enum
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self, Unpack

import numpy as np
import pyarrow as pa

from dqlab.common import errors
from dqlab.common.registry import function_name
from dqlab.common.types import FilePath, TableLike
from dqlab.pipelines import values
from dqlab.pipelines.kinds.base import (
    MEMORY_MB,
    WRITTEN,
    Effect,
    Reasons,
    StepReport,
    Types,
    Uses,
    WholeOrBatch,
    Wiring,
    by_column,
    used_as,
)
from dqlab.pipelines.kinds.lookup import Lookup
from dqlab.pipelines.manifest import CheckRecord
from dqlab.table import arrow_types
from dqlab.table.expressions.functions import Use
from dqlab.table.frames import to_table
from dqlab.validation.checks import functions
from dqlab.validation.checks.base import CheckScope
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor import files, in_memory, rule_state
from dqlab.validation.executor.needs import needs_of
from dqlab.validation.executor.rule_state import COUNTS, RuleState
from dqlab.validation.results import outcome
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.results.report import outcomes_in
from dqlab.validation.rule import WARNING, Rule
from dqlab.validation.rule_files import serialization
from dqlab.validation.suite import Suite, rules_in

if TYPE_CHECKING:
    from distributed import Client

_PEEKED_ROWS = 1000
# Starts the names of the columns of key hashes, which no column of the data may share.
_HASHES = "\1"


class _Stage(enum.Enum):
    """When a job checks a rule. It must know a batch's failing rows as it writes that batch."""

    BATCH = "on each batch"
    SURVEY = "on all rows, in a pass before, as it compares rows"
    END = "on columns put aside in files, as it marks no rows"


class Validate(WholeOrBatch):
    """Check rules, and quarantine the rows that break one.

    Rules that may compare rows, such as unique and satisfies, see all rows in a pass of their own.

    Parameters
    ----------
    rules
        A `Suite`, a list of rules, or the path of a rule file, which each run reads again.
    tables
        The tables of its foreign keys by name, each a frame or a path.
    per_batch
        Take each batch on its own. The result then depends on how the batches fall.
    memory_mb
        The most memory for the columns that must be seen whole.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.validate([dqlab.rules.not_null("price")])
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> job.rows["quarantined"]
    1
    """

    kind = "validate"

    def __init__(
        self,
        rules: Rule | Iterable[Rule | Mapping[str, object]] | FilePath,
        *,
        tables: Mapping[str, TableLike | FilePath | Lookup] | None = None,
        per_batch: bool = False,
        memory_mb: int = MEMORY_MB,
        **wiring: Unpack[Wiring],
    ) -> None:
        self.note_file("rules", rules)
        if isinstance(rules, list):
            rules = [serialization.from_plain(one) if isinstance(one, Mapping) else one for one in rules]
        stated = Suite.load(rules) if isinstance(rules, str | os.PathLike) else rules
        self.rules, self._unchecked = rules_in(stated), stated.unchecked if isinstance(stated, Suite) else ()
        given = {
            name: own.with_keys(own.schema.keys).table.to_frame()
            for name, own in in_memory.bound_tables(self.rules).items()
        }
        given |= by_column(tables, "tables", "{planes: planes.csv}") if tables else {}
        self.tables = {name: own if isinstance(own, Lookup) else Lookup(own) for name, own in given.items()}
        super().__init__({"rules": list(self.rules), "tables": self.tables or None}, wiring)
        self.limit(per_batch, memory_mb)
        self._stages = {at: _stage_of(rule, per_batch) for at, rule in enumerate(self.rules)}
        self.surveys = bool(self._rules_in(_Stage.SURVEY))

    def _rules_in(self, stage: _Stage) -> dict[int, Rule]:
        """By position. A rule that has its verdict from the schema alone is in no stage."""
        return {at: self.rules[at] for at, own in self._stages.items() if own is stage}

    @property
    def lookups(self) -> Sequence[Lookup]:
        return list(self.tables.values())

    def functions(self) -> dict[str, Callable[..., object]]:
        return {name: own for rule in self.rules for name, own in needs_of(rule).functions.items()}

    def user_arguments(self) -> list[Mapping[str, object]]:
        return [given for rule in self.rules if (given := needs_of(rule).arguments)]

    def with_user_arguments(self, values: Mapping[str, object]) -> Self:
        def changed(rule: Rule) -> Rule:
            given = needs_of(rule).arguments
            return rule.replace(arguments={k: values.get(k, v) for k, v in given.items()}) if given else rule

        return self._replaced({"rules": list(map(changed, self.rules))})

    def arguments(self) -> dict[str, object]:
        def named(rule: Rule) -> Rule:
            held = {name: function_name(v) for name, v in rule._check.parameters.items() if callable(v)}
            return rule.replace(**held) if held else rule

        rules = [serialization.to_plain(named(rule), grounds=False) for rule in self.rules]
        tables = {name: one.to_plain() for name, one in self.tables.items()}
        return self.given | {"rules": rules} | ({"tables": tables} if tables else {})

    def wanted_as_written(self, schema: pa.Schema) -> dict[str, bool]:
        """For `written`. A pattern needs 10.50 and not 10.5, and a key written as "?" is in no table."""
        keyed = {name: True for rule in self.rules for name in files.signed_keys(rule, schema)}
        return keyed | {name: False for rule in self.rules for name in files.spelled_names(rule)}

    def keeps(self, column: str) -> bool:
        return True

    def uses(self, types: Types, looked_in: pa.Schema | None = None) -> Uses:
        """These rules say themselves what a stray cell counts for."""
        for rule in self.rules:
            is_lenient = rule.has_tolerance or rule.severity == WARNING
            yield from used_as(Use.TEXT, [*files.spelled_names(rule), *(rule.columns if is_lenient else ())])

    def fit(self, schema: pa.Schema) -> pa.Schema:
        self.verdicts, blank = dict[int, Outcome](), ValidationContext.of(values.empty(schema))
        for at, rule in enumerate(self.rules):
            try:
                values.need(schema, needs_of(rule).labels)
            except errors.UnknownName as problem:
                if rule.severity != WARNING:
                    raise
                self.verdicts[at] = Outcome(rule, outcome.WARNED, str(problem))
            else:
                if needs_of(rule).reads_earlier_batches:  # A job has none, as the check will say.
                    self.verdicts[at] = in_memory.outcome(rule, blank)
        self._stages = {at: stage for at, stage in self._stages.items() if at not in self.verdicts}
        self.surveys = bool(self._rules_in(_Stage.SURVEY))
        self.contexts = {name: ValidationContext.of(lookup.table()) for name, lookup in self.tables.items()}
        for rule in self.rules:
            if (table := needs_of(rule).table) is not None and table not in self.contexts:
                raise errors.BadValue(f"The rule '{rule.name}' needs {table} in tables.")
        self.defined = {name: f for name, f in self.functions().items() if functions.DEFINED.get(name) is f}
        self._doubtful = [
            at for at, own in self._rules_in(_Stage.BATCH).items() if _may_read_text(own, schema)
        ]
        self.peeks, self._rows_peeked = bool(self._doubtful) and not self.per_batch, 0
        late = {name for rule in self._rules_in(_Stage.END).values() for name in _read_by(rule, schema)}
        self.spilled = [name for name in schema.names if name in late]
        self.tables, self.given = {}, {}
        return schema

    def settle(self, batch: pa.RecordBatch) -> bool:
        """Only a whole column can tell how to read text such as 01/02/2024."""
        context = ValidationContext.of(batch)
        for at in self._doubtful:
            if self._stages[at] is _Stage.BATCH and rule_state.needs_whole_columns(self.rules[at], context):
                self._stages[at], self.surveys = _Stage.SURVEY, True
        self._rows_peeked += batch.num_rows
        return self._rows_peeked >= _PEEKED_ROWS

    def _outcomes(self, rules: dict[int, Rule], data: pa.RecordBatch | pa.Table) -> dict[int, Outcome]:
        functions.DEFINED.update(self.defined)  # A worker process has not run the user's definitions.
        by_view: dict[tuple[bool, frozenset[str]], dict[int, Rule]] = {}
        for at, rule in rules.items():
            is_key = needs_of(rule).table is not None
            wanted = map(str, rule.columns) if is_key else files.spelled_names(rule) if self.written else ()
            names = frozenset(name for name in wanted if WRITTEN + name in data.schema.names)
            by_view.setdefault((is_key and bool(names), names), {})[at] = rule
        found: dict[int, Outcome] = {}
        for (only_gaps, names), group in by_view.items():
            context = ValidationContext(*to_table(_as_written(data, names, only_gaps)), tables=self.contexts)
            with self.recording():
                found |= zip(
                    group, in_memory.outcomes([*group.values()], context)[-len(group) :], strict=True
                )
        for own in map(found.__getitem__, rules):
            if own.status == outcome.ERROR and own.rule.marks_rows:
                # Going on would publish rows that were never checked.
                raise errors.BadValue(f"The rule '{own.rule.name}' cannot be checked. {own.message}")
        return found

    def partial(self, batch: pa.RecordBatch) -> pa.Table:
        """Of a key, only the hashes are kept."""
        columns, context = dict[str, pa.Array](), ValidationContext.of(batch)
        for at, rule in self._rules_in(_Stage.SURVEY).items():
            if _is_kept_as_hashes(rule):
                [keys] = rule_state.of_block(rule, context).keys
                for number, line in enumerate(keys):
                    columns[f"{_HASHES}{at} {number}"] = pa.array(line.view(np.int64))
            else:
                columns |= {name: batch[name] for name in _read_by(rule, batch.schema)}
        for name, only_gaps in self.written.items():
            if name in columns and not only_gaps:
                columns[WRITTEN + name] = batch[WRITTEN + name].cast(pa.large_string())
        return pa.table(columns)

    def finalize(self, seen: pa.Table, sizes: list[int]) -> list[dict[int, np.ndarray]]:
        real = seen.select([name for name in seen.column_names if name[:1] != _HASHES] or [0])
        rules = self._rules_in(_Stage.SURVEY)
        found = self._outcomes({at: rule for at, rule in rules.items() if not _is_kept_as_hashes(rule)}, real)
        for at in rules.keys() - found:
            lines = [seen[n].to_numpy() for n in seen.column_names if n.startswith(f"{_HASHES}{at} ")]
            state = rule_state.of_keys(np.array(lines).view(np.uint64), seen.num_rows)
            found[at] = rule_state.outcome_of(rules[at], state, seen.num_rows)
        self._note(found)
        rows = {at: np.sort(own.rows) for at, own in sorted(found.items()) if own.rows is not None}
        return [{at: values.between(own, *span) for at, own in rows.items()} for span in values.spans(sizes)]

    def judge(self, paths: list[str], client: "Client | None") -> None:
        rules = self._rules_in(_Stage.END)
        found = Suite([*rules.values()]).validate(paths, client=client)
        self._note(dict(zip(rules, outcomes_in(found), strict=True)))

    def _note(self, found: dict[int, Outcome]) -> None:
        self.verdicts |= {at: replace(own, rows=None, segments={}) for at, own in found.items()}

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        rows: dict[int, np.ndarray] = dict(hint) if isinstance(hint, dict) else {}
        counts = Counter(rows=batch.num_rows)
        for at, own in self._outcomes(self._rules_in(_Stage.BATCH), batch).items():
            state = rule_state.of_outcome(own)
            counts.update({f"{name} {at}": getattr(state, name) for name in COUNTS})
            if own.rows is not None:
                rows[at] = own.rows
            if state.note:
                counts[f"note {at} {self.scrubbed(state.note)}"] = 1
        reasons, is_strict = Reasons(batch.num_rows), np.zeros(batch.num_rows, dtype=bool)
        for at in sorted(rows):
            if (rule := self.rules[at]).severity != WARNING:
                reasons.add(rows[at], rule.name)
                is_strict[rows[at]] |= not rule.has_tolerance
        counts["tolerated"] = int((reasons.is_bad & ~is_strict).sum())
        return Effect.sifted(batch.select(self.schema.names), reasons, counts=counts)

    def report(self, counts: Counter[str]) -> StepReport:
        """`tolerated` rows broke only rules that say themselves how many are too many."""
        checks: list[dict[str, object]] = []
        for at, rule in enumerate(self.rules):
            chosen, tested, failing, faults = (counts[f"{name} {at}"] for name in COUNTS)
            notes = (key.split(" ", 2)[2] for key in counts if key.startswith(f"note {at} "))
            totals = RuleState(chosen, tested, failing, faults, next(notes, ""))
            row = (self.verdicts.get(at) or rule_state.outcome_of(rule, totals, counts["rows"])).to_row()
            is_broken = row["status"] == outcome.FAILED
            is_set_aside = rule.marks_rows and row["failing"] and rule.severity != WARNING
            if is_set_aside and not (is_broken and rule.has_tolerance):
                row["status"] = "quarantined"
            row["message"] = self.scrubbed(row["message"])
            if self.user_arguments():
                row["rule"] = self.scrubbed(row["rule"])
            # What was observed is left out, since it would quote the data.
            kept = {name: value for name, value in row.items() if name in CheckRecord.model_fields}
            checks.append(kept | {"is_broken": is_broken})
        remarks = [*super().report(counts)["notes"], *(f"Not checked: {one}" for one in self._unchecked)]
        return {"notes": remarks, "checks": checks, "tolerated": counts["tolerated"]}


def _stage_of(rule: Rule, per_batch: bool) -> _Stage:
    if per_batch or needs_of(rule).scope in (CheckScope.ROW, CheckScope.SCHEMA):
        return _Stage.BATCH
    return _Stage.SURVEY if rule.marks_rows else _Stage.END


def _is_kept_as_hashes(rule: Rule) -> bool:
    """A filter may need whole columns, and a job learns that too late to gather them."""
    needs = needs_of(rule)
    return needs.scope is CheckScope.KEY and not needs.is_filtered


def _may_read_text(rule: Rule, schema: pa.Schema) -> bool:
    names = {*map(str, needs_of(rule).parsed_labels)} - files.spelled_names(rule)
    return any(arrow_types.is_text(arrow_types.decoded(schema.field(n).type)) for n in names)


def _read_by(rule: Rule, schema: pa.Schema) -> list[str]:
    if (needs := needs_of(rule)).reads_all_columns:
        return schema.names
    return list(map(str, needs.labels)) or schema.names[:1]


def _as_written(
    data: pa.RecordBatch | pa.Table, names: Iterable[str], only_gaps: bool
) -> pa.RecordBatch | pa.Table:
    """With these columns as they were written, or with only their missing cells so."""
    for name in names:
        text = data[WRITTEN + name].cast(pa.large_string())
        if only_gaps:
            text = files.with_signs(data[name], text)
        data = data.set_column(data.schema.names.index(name), name, text)
    return data.select([name for name in data.schema.names if not name.startswith(WRITTEN)])
