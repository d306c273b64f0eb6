"""Data files, read as a set of rules expects them. A CSV file does not say what its columns are."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from dqlab.constraints.checks.keys import ForeignKey
from dqlab.constraints.checks.shape import SchemaCheck
from dqlab.constraints.exports.conditions import stated_kinds
from dqlab.constraints.rule import Rule
from dqlab.tables import kinds
from dqlab.tables.reading import read_keeping_text


def read_for(
    rules: Sequence[Rule], path: str, tables: Mapping[str, str], options: Mapping[str, Any]
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The batch and the other tables. A column that the rules call text is text, even if all digits."""
    text = {label for rule in rules for label, kind in stated_kinds(rule).items() if kind == kinds.TEXT}
    checks = [rule._check for rule in rules]
    labels = [label for rule in rules for label in [*rule._inputs, rule._per.time]]
    labels += [label for check in checks if isinstance(check, SchemaCheck) for label in check.columns]
    frame, others = _read(path, {**options, "as_spelled": _about_spelling(rules)}, labels, text), {}
    for name, other in tables.items():
        keys = [check for check in checks if isinstance(check, ForeignKey) and check.table == name]
        pairs = [pair for key in keys for pair in zip(key.columns, key.theirs, strict=True)]
        their_text = [theirs for ours, theirs in pairs if ours in text]
        others[name] = _read(other, for_other_tables(options), [theirs for _, theirs in pairs], their_text)
    return frame, others


def _about_spelling(rules: Sequence[Rule]) -> set[str]:
    """The columns with a rule that only text can meet, unless another calls them timestamps."""
    stated = {label for rule in rules for label in stated_kinds(rule)}
    textual = (
        rule
        for rule in rules
        if rule.kind in ("matches", "length")
        or (rule.kind == "one_of" and any(isinstance(value, str) for value in rule._check.values))  # type: ignore[attr-defined]
    )
    return {str(label) for rule in textual for label in rule.columns if label not in stated}


def for_other_tables(options: Mapping[str, Any]) -> dict[str, Any]:
    """The reading options that tell how a source writes, and not where one table stands."""
    return {name: options[name] for name in ("encoding", "decimal", "day_first") if name in options}


def _read(path: str, options: Mapping[str, Any], labels: list[Any], text: Iterable[Any]) -> pd.DataFrame:
    frame = read_keeping_text(path, as_text=set(map(str, text)), **options)
    # A header is text, and `column: 2013` in a rule file is a number.
    numbers = {str(label): label for label in labels if type(label) is int and str(label) not in labels}
    return frame.rename(columns=numbers) if numbers else frame
