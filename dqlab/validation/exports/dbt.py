"""Rules as the data tests of a dbt model, in the syntax of dbt 1.10.8 and later."""

import re
from collections.abc import Hashable, Mapping, Sequence

import xxhash

from dqlab.common import arguments, errors, yaml_text
from dqlab.engines.sql import syntax
from dqlab.table.expressions.tree import In, Name
from dqlab.validation.data.where import Condition
from dqlab.validation.exports import result
from dqlab.validation.exports.conditions import SqlConditions, column, identifier, written
from dqlab.validation.exports.result import NotCarried, TextExport
from dqlab.validation.rule import WARNING, Rule

_MODEL = re.compile(r"\w+")
# dbt renders some text twice, so no escape is safe. Warehouses differ on what a backslash means.
_UNSAFE = re.compile(r"\{[{%#]|[}%#]\}|\\")
_COMBINATION = "dbt_utils.unique_combination_of_columns"

# A test's macro, its column or None, and its arguments.
_Test = tuple[str, Hashable, Mapping[str, object]]


def to_dbt(rules: Sequence[Rule], name: str) -> TextExport:
    if not _MODEL.fullmatch(arguments.text(name, "model")):
        raise errors.BadValue(
            f"A dbt model's name has only letters, digits and underscores, unlike {name!r}."
        )
    model = _Model(rules, name)
    skipped = result.carry_each(rules, model.add)
    columns = [{"name": key, "quote": True, "data_tests": tests} for key, tests in model.columns.items()]
    entry = {"name": name, "data_tests": model.tests, "columns": columns}
    described = {"version": 2, "models": [{key: value for key, value in entry.items() if value}]}
    return TextExport("dbt", rules, skipped, model.notes, "#", yaml_text.written(described, open_levels=7))


class _Model:
    def __init__(self, rules: Sequence[Rule], name: str) -> None:
        self.name, self.conditions = name, SqlConditions(rules, declares_types=False)
        self.columns: dict[str, list[object]] = {}
        self.tests: list[object] = []
        self.notes = ["Each test runs on the whole model, and passes if it has no rows to test."]
        self.labels: dict[str, Hashable] = {}

    def add(self, rule: Rule) -> None:
        if not result.is_constraint(rule._check):
            raise NotCarried("dbt has no generic test for it.")
        if "max_share" in rule._options:
            if not rule.warns_of_tolerated:
                raise NotCarried("It tolerates a share of the rows, and dbt only a count.")
            self.add(rule.replace(max_share=None, severity=WARNING))
            self.notes.append("dbt takes no share of rows, so a rule that fails only above one always warns.")
            return
        result.require_one_batch(rule)
        for label in rule._inputs:
            if '"' in identifier(label).name or self.labels.setdefault(str(label), label) != label:
                raise NotCarried(f"dbt cannot name the column {label!r}.")
        tests, config = self._tests(rule), self._config(rule)
        if any(map(_UNSAFE.search, _texts([tests, config, list(map(str, rule.columns))]))):
            raise NotCarried("dbt or the warehouse would not take its braces or backslashes as text.")
        for macro, label, given in tests:
            own = dict(config)
            if macro == _COMBINATION:
                # That test would count missing values as equal.
                present = [syntax.is_not_null(column(label)) for label in rule.columns]
                own["where"] = written(
                    syntax.all_of(filter(None, [self.conditions.of_filter(rule), *present]))
                )
            self._place(rule, (macro, label, given), own)

    def _place(self, rule: Rule, test: _Test, config: dict[str, object]) -> None:
        macro, label, given = test
        # The names that dbt makes up are the same for tests that differ only in their config.
        tag = xxhash.xxh3_64_hexdigest(repr((test, config)).encode())[:10]
        body = {"name": f"{self.name}_{rule.kind}_{tag}", "arguments": given, "config": config}
        entry = {macro: {key: value for key, value in body.items() if value}}
        listed = self.tests if label is None else self.columns.setdefault(str(label), [])
        if entry not in listed:
            listed.append(entry)
        if macro.startswith("dbt_utils"):
            self.notes.append("It needs the package dbt-labs/dbt_utils.")

    def _config(self, rule: Rule) -> dict[str, object]:
        config = {
            "where": written(chosen) if (chosen := self.conditions.of_filter(rule)) else None,
            "severity": "warn" if rule.severity == WARNING else None,
        }
        if count := rule._options.get("max_count"):
            config |= {"error_if": f">{count}", "warn_if": ">0" if rule.warns_of_tolerated else f">{count}"}
        return {key: value for key, value in config.items() if value}

    def _tests(self, rule: Rule) -> list[_Test]:
        check = rule._check
        tests: list[_Test] = [("not_null", label, {}) for label in check.required_labels]
        if key := check.unique_key:
            if "max_count" in rule._options:
                raise NotCarried("It tolerates a count of rows, and dbt would count keys.")
            names = {"combination_of_columns": [written(identifier(label)) for label in key]}
            tests.append(("unique", key[0], {}) if len(key) == 1 else (_COMBINATION, None, names))
        if table := check.foreign_table:
            if len(table.pairs) > 1:
                raise NotCarried("dbt's test of relationships takes only one column.")
            if not _MODEL.fullmatch(table.name):
                raise NotCarried(f"{table.name!r} cannot be the name of a model.")
            [(ours, theirs)] = table.pairs
            tests.append(
                ("relationships", ours, {"to": f"ref('{table.name}')", "field": written(identifier(theirs))})
            )
        return [*tests, self._of_predicate(rule, check.condition)] if check.condition else tests

    def _of_predicate(self, rule: Rule, predicate: Condition) -> _Test:
        """A test of dbt's own where one means the same, since that reads better than an expression."""
        condition, label = self.conditions.of_predicate(predicate), rule.columns[0]
        is_typed, ends = self.conditions.is_typed(label), rule._check.comparisons
        match predicate.root:
            # That test counts distinct values, not rows.
            case In(Name(), values, lists_missing=False, is_negated=False) if (
                "max_count" not in rule._options
            ):
                if is_typed or isinstance(values[0], str | bool):
                    return "accepted_values", label, self._accepted(list(values), label)
        if is_typed and len(inclusive := {"=" in sign for sign, _ in ends}) == 1:
            given = {"min_value" if ">" in sign else "max_value": end for sign, end in ends}
            return "dbt_utils.accepted_range", label, given | {"inclusive": inclusive.pop()}
        return "dbt_utils.expression_is_true", None, {"expression": written(condition)}

    def _accepted(self, values: Sequence[object], label: Hashable) -> dict[str, object]:
        if not isinstance(values[0], str):
            return {"values": values, "quote": False}
        # dbt adds quotes without escaping any, and runs a value such as env_var("KEY") as Jinja.
        if any(re.search(r"['(]", str(value)) for value in values):
            return {
                "values": [written(self.conditions.literal(value, label)) for value in values],
                "quote": False,
            }
        return {"values": values}


def _texts(held: object) -> list[str]:
    if isinstance(held, dict | list | tuple):
        return [text for item in (held.values() if isinstance(held, dict) else held) for text in _texts(item)]
    return [held] if isinstance(held, str) else []
