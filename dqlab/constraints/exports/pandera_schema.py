"""Rules as a pandera schema: its own checks where they mean the same, and else functions of the frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from dqlab import errors
from dqlab.constraints import where
from dqlab.constraints.comparing import kind_of
from dqlab.constraints.exports import frame_tests, result
from dqlab.constraints.exports.conditions import stated_kinds
from dqlab.constraints.exports.result import NotCarried, SchemaExport
from dqlab.constraints.judging import tolerated
from dqlab.constraints.rule import WARNING, Rule
from dqlab.tables import kinds
from dqlab.tables.labels import ColumnKey

_NOTES = (
    "pandera takes values as they are: text is not read as a number or a time, nor a number as text.",
    "A check that has no rows to test passes.",
)
_BUILT_IN = {">=": "ge", ">": "gt", "<=": "le", "<": "lt"}


def to_pandera(rules: Sequence[Rule]) -> SchemaExport:
    try:
        import pandera.pandas as pandera
    except ImportError as cause:
        raise errors.MissingExtra("to_pandera needs pandera 0.24 or later: pip install pandera") from cause
    parts = _Parts(pandera.Check)
    skipped = result.carry_each(rules, parts.add)
    columns = {label: pandera.Column(**settings) for label, settings in parts.columns.items()}
    return SchemaExport(
        pandera.DataFrameSchema(columns, checks=parts.checks), "pandera", rules, skipped, _NOTES
    )


class _Parts:
    def __init__(self, check_class: Any) -> None:
        self.check_class = check_class
        self.columns: dict[Any, dict[str, Any]] = {}
        self.checks: list[Any] = []

    def add(self, rule: Rule) -> None:
        given = rule._check.parameters
        labels = [*(given["columns"] if rule.kind == "schema" else ()), *rule._inputs]
        if rule.kind not in (*frame_tests.KINDS, "schema", "row_count"):
            raise NotCarried("pandera has no check for it.")
        if any(isinstance(label, ColumnKey) for label in labels):
            raise NotCarried("pandera cannot tell columns of one name apart.")
        if given.get("across_batches"):
            raise NotCarried("pandera sees one batch at a time.")
        if given.get("parse"):
            raise NotCarried("pandera reads text differently.")
        if rule.kind in ("schema", "row_count") and rule._options.keys() & {"where", *result.TOLERANCES}:
            raise NotCarried("It is a rule of batches with a filter or a tolerance.")
        if rule.kind != "schema":
            result.require_one_batch(rule)
        is_warning = rule.severity == WARNING
        for label in labels:
            self.columns.setdefault(label, {"nullable": True, "required": False, "checks": []})
            self.columns[label]["required"] |= not is_warning
        if rule._options.keys() & {"where", *result.TOLERANCES} or not self._add_to_column(rule):
            options = {"name": rule.name, "error": rule.name, "raise_warning": is_warning}
            self.checks.append(self.check_class(_Test(rule, labels), ignore_na=False, **options))

    def _add_to_column(self, rule: Rule) -> bool:
        """False if pandera has no words of its own for the rule."""
        check: Any = rule._check
        if len(rule.columns) != 1 or rule.severity == WARNING:
            return False
        column = self.columns[rule.columns[0]]
        # Not `unique` alone: pandera would count missing values as repeats.
        if rule.kind in ("not_null", "primary_key"):
            column.update({"nullable": False} | ({"unique": True} if rule.kind == "primary_key" else {}))
        elif rule.kind == "between" and kind_of(check.comparisons[0][1]) == kinds.NUMBER:
            column["checks"] += [getattr(self.check_class, _BUILT_IN[s])(end) for s, end in check.comparisons]
        elif rule.kind == "one_of" and check.values and not frame_tests.has_times(check.values):
            column["checks"].append(self.check_class.isin(check.values))
        else:
            return False
        return True


class _Test:
    """A verdict for each row, so that pandera can list them; with a tolerance, one for the frame."""

    def __init__(self, rule: Rule, labels: list[Any]) -> None:
        self.rule, self.labels = rule, labels

    def __call__(self, frame: pd.DataFrame) -> Any:
        rule, given = self.rule, self.rule._check.parameters
        if any(label not in frame.columns for label in self.labels):
            return False
        if rule.kind == "row_count":
            return (given["low"] or 0) <= len(frame) and (
                given["high"] is None or len(frame) <= given["high"]
            )
        if rule.kind == "schema":
            fits = (frame_tests.of_type(frame[c].dropna(), k).all() for c, k in stated_kinds(rule).items())
            return all(fits) and not (given["exact"] and set(frame.columns) - set(self.labels))
        tested, good = np.ones((2, len(frame)), dtype=bool)
        if "where" in rule._options:
            tested &= frame_tests.meeting(frame, where.tree(rule._options["where"]))
        for label in () if rule.kind in ("not_null", "primary_key") else rule.columns:
            tested &= frame[label].notna().to_numpy()
        if tested.any():
            good[tested] = frame_tests.good_rows(rule, [frame[label][tested] for label in rule.columns])
        if rule._options.keys() & result.TOLERANCES:
            return bool((~good).sum() <= tolerated(rule, tested.sum()))
        # pandera cannot list failing rows whose index repeats.
        return pd.Series(good, index=frame.index) if frame.index.is_unique else bool(good.all())
