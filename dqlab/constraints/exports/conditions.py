"""Rules and filters as conditions in standard SQL, for DDL and for dbt."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from dqlab.constraints import where
from dqlab.constraints.checks.shape import ANY
from dqlab.constraints.checks.values import INTEGER
from dqlab.constraints.comparing import kind_of
from dqlab.constraints.exports.result import NotCarried
from dqlab.constraints.rule import Rule
from dqlab.tables import kinds
from dqlab.tables.labels import ColumnKey

WITH_A_CONDITION = ("not_null", "between", "one_of", "length", "compare", "same_sign")
NO_PATTERNS = "Databases do not share RE2's syntax for patterns."
_SIGNS = {"==": "=", "!=": "<>"}


def identifier(label: Any) -> str:
    if isinstance(label, ColumnKey):
        raise NotCarried("A table cannot have two columns of one name.")
    if not str(label) or not str(label).isprintable():
        raise NotCarried(f"{label!r} cannot be a name in SQL.")
    return '"' + str(label).replace('"', '""') + '"'


def stated_kinds(rule: Rule) -> dict[Any, str]:
    check: Any = rule._check
    if rule.kind == "schema":
        return {label: kind for label, kind in check.columns.items() if kind != ANY}
    if rule.kind == "has_type" and not check.parse and "where" not in rule._options:
        return {check.column: kinds.NUMBER if check.type == INTEGER else check.type}
    return {}


def _implied_kinds(rule: Rule) -> Iterator[tuple[Any, str]]:
    check: Any = rule._check
    if rule.kind == "between":
        yield check.column, kind_of(check.comparisons[0][1])
    elif rule.kind == "one_of" and check.values:
        yield check.column, kind_of(check.values[0])
    elif rule.kind == "same_sign":
        yield from ((label, kinds.NUMBER) for label in rule.columns)
    nodes = [where.tree(rule._options["where"])] if "where" in rule._options else []
    for node in nodes:
        nodes += node.children
        if node.value not in (None, []):
            yield node.column, kind_of(node.value[0] if node.sign == "in" else node.value)


class Conditions:
    """A condition is true or NULL for a good row, so a missing value passes, as it does in dqlab."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        implied = dict(reversed([pair for rule in rules for pair in _implied_kinds(rule)]))
        self.kinds = implied | {key: kind for rule in rules[::-1] for key, kind in stated_kinds(rule).items()}

    def literal(self, value: Any, label: Any) -> str:
        kind = kind_of(value)
        if {kind, self.kinds.get(label)} & {kinds.TIMESTAMP, kinds.DURATION}:
            raise NotCarried("A time's meaning depends on how the database stores it, and in which zone.")
        self.require(label, kind)
        if isinstance(value, str):
            if not value.replace("\t", "").isprintable():
                raise NotCarried(f"{value!r} has a character that cannot be printed.")
            return "'" + value.replace("'", "''") + "'"
        if isinstance(value, float) and math.isinf(value):
            raise NotCarried("Standard SQL has no infinity.")
        return str(value).upper() if isinstance(value, bool) else repr(value)

    def require(self, label: Any, kind: str) -> None:
        if self.kinds.get(label, kind) != kind:
            raise NotCarried(f"It takes {label} as {kind}, but the column is of kind {self.kinds[label]}.")

    def of_rule(self, rule: Rule) -> str:
        check: Any = rule._check
        label, name = rule.columns[0], identifier(rule.columns[0])
        match rule.kind:
            case "not_null":
                return f"{name} IS NOT NULL"
            case "between":
                return " AND ".join(f"{name} {s} {self.literal(end, label)}" for s, end in check.comparisons)
            case "one_of":
                return self._among(label, check.values)
            case "length":
                self.require(label, kinds.TEXT)
                ends = ((">=", check.low), ("<=", check.high))
                return " AND ".join(f"LENGTH({name}) {s} {end}" for s, end in ends if end is not None)
            case "compare":
                return self._compared(label, check.operator, check.right)
        for label in rule.columns:
            self.require(label, kinds.NUMBER)
        other, (first, second) = identifier(check.right), "><" if check.opposite else "<>"
        return f"NOT (({name} > 0 AND {other} {first} 0) OR ({name} < 0 AND {other} {second} 0))"

    def of_filter(self, rule: Rule) -> str | None:
        """True for the rows that the rule applies to, and false or NULL for the others."""
        return self._met(where.tree(rule._options["where"])) if "where" in rule._options else None

    def _met(self, node: where.Node) -> str:
        if node.sign == "not":
            # In a filter, a comparison with a missing value is false, so its negation is true.
            return f"NOT COALESCE({self._met(node.children[0])}, FALSE)"
        if node.children:
            parts = list(map(self._met, node.children))
            return parts[0] if len(parts) == 1 else "(" + f" {node.sign.upper()} ".join(parts) + ")"
        if node.sign == "missing":
            return f"{identifier(node.column)} IS NULL"
        if node.sign == "in":
            return self._among(node.column, node.value)
        if node.other is not None:
            return self._compared(node.column, node.sign, node.other)
        sign = _SIGNS.get(node.sign, node.sign)
        return f"{identifier(node.column)} {sign} {self.literal(node.value, node.column)}"

    def _among(self, label: Any, values: Sequence[Any]) -> str:
        if not values:
            raise NotCarried("It lists no values.")
        return f"{identifier(label)} IN ({', '.join(self.literal(value, label) for value in values)})"

    def _compared(self, left: Any, sign: str, right: Any) -> str:
        if left in self.kinds:
            self.require(right, self.kinds[left])
        if sign not in _SIGNS and kinds.TEXT in (self.kinds.get(left), self.kinds.get(right)):
            raise NotCarried("A database orders text differently.")
        return f"{identifier(left)} {_SIGNS.get(sign, sign)} {identifier(right)}"
