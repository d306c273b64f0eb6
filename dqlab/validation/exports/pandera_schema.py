"""Rules as a pandera schema: its columns, with checks that call dqlab, so that both give one verdict."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypedDict

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.table.frames import to_table
from dqlab.table.labels import ColumnKey
from dqlab.validation.checks.base import CheckScope
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.executor import in_memory
from dqlab.validation.exports import result
from dqlab.validation.exports.result import NotCarried, SchemaExport
from dqlab.validation.results.outcome import NOT_EVALUATED, PASSED, Outcome
from dqlab.validation.rule import WARNING, Rule

_NOTES = ("The checks call dqlab, so the schema cannot be written as YAML.",)


def to_pandera(rules: Sequence[Rule]) -> SchemaExport:
    try:
        import pandera.pandas as pandera
    except ImportError as cause:
        raise errors.MissingExtra("to_pandera needs pandera 0.24 or later: pip install pandera") from cause
    parts = _Parts(pandera.Check)
    skipped = result.carry_each(rules, parts.add)
    # A filter may rightly match no row.
    carried = [rule for rule in rules if rule not in skipped]
    if carried and all("where" not in rule._options for rule in carried):
        parts.checks.append(pandera.Check(_SomeRuleIsEvaluated(carried), name="some rule must be evaluated"))
    columns = {label: pandera.Column(**settings) for label, settings in parts.columns.items()}
    return SchemaExport(
        "pandera", rules, skipped, _NOTES, pandera.DataFrameSchema(columns, checks=parts.checks)
    )


class _ColumnSettings(TypedDict):
    nullable: bool
    required: bool
    checks: list[object]


class _Parts:
    def __init__(self, check_class: Callable[..., object]) -> None:
        self.check_class = check_class
        self.columns: dict[Hashable, _ColumnSettings] = {}
        self.checks: list[object] = []

    def add(self, rule: Rule) -> None:
        if rule.warns_of_tolerated:
            # A check of pandera's either warns or fails, so this takes two.
            self.add(rule.replace(warn_tolerated=None))
            self.add(rule.replace(max_share=None, max_count=None, severity=WARNING))
            return
        check, has_options = rule._check, "where" in rule._options or rule.has_tolerance
        labels = [*check.listed_labels, *rule._inputs]
        if not (check.suits_pandera or check.condition):
            raise NotCarried("pandera has no check for it.")
        if any(isinstance(label, ColumnKey) for label in labels):
            raise NotCarried("pandera cannot tell columns of one name apart.")
        if check.remembered_key:
            raise NotCarried("pandera sees one batch at a time.")
        if has_options and not check.marks_rows:
            raise NotCarried("It is a rule of batches with a filter or a tolerance.")
        result.require_one_batch(rule)
        is_warning = rule.severity == WARNING
        for label in labels:
            self.columns.setdefault(label, {"nullable": True, "required": False, "checks": []})
            self.columns[label]["required"] |= not is_warning
        # Only this has words in pandera that mean the same, whatever the column's dtype.
        if check.required_labels and not (check.unique_key or check.condition or has_options or is_warning):
            for label in check.required_labels:
                self.columns[label]["nullable"] = False
        else:
            options = {"name": rule.name, "error": rule.name, "raise_warning": is_warning}
            is_of_one_column = len(labels) == 1 and check.scope is CheckScope.ROW
            checks = self.columns[labels[0]]["checks"] if is_of_one_column else self.checks
            checks.append(self.check_class(_Test(rule), ignore_na=False, **options))


def _outcomes(rules: Sequence[Rule], frame: pd.DataFrame) -> list[Outcome]:
    return in_memory.outcomes(rules, in_memory.prepared(ValidationContext(*to_table(frame)), rules))


class _Test:
    """dqlab's own verdict: one for each row, so that pandera can list them, or else one for the frame."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule

    def __call__(self, data: pd.DataFrame | pd.Series) -> pd.Series | bool:
        frame = data.to_frame(self.rule.columns[0]) if isinstance(data, pd.Series) else data
        broken = [one for one in _outcomes([self.rule], frame) if one.status not in (PASSED, NOT_EVALUATED)]
        if not broken:
            return True
        # pandera cannot list failing rows whose index repeats.
        if (rows := broken[0].rows) is None or not len(rows) or not frame.index.is_unique:
            return False
        return pd.Series(~np.isin(np.arange(len(frame)), rows), index=frame.index)


class _SomeRuleIsEvaluated:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules

    def __call__(self, frame: pd.DataFrame) -> bool:
        return any(one.status != NOT_EVALUATED for rule in self.rules for one in _outcomes([rule], frame))
