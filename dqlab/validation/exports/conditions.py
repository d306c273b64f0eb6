"""Rules and filters as conditions in standard SQL, for DDL and for dbt."""

import contextlib
import math
from collections.abc import Hashable, Sequence

from dqlab.common import arguments, errors
from dqlab.table import kinds
from dqlab.table.expressions import tree
from dqlab.table.expressions.functions import Use
from dqlab.table.expressions.tolerance import relaxed
from dqlab.table.expressions.uses import ExpressionUses
from dqlab.table.labels import ColumnKey
from dqlab.validation.data.comparing import kind_of
from dqlab.validation.data.where import Condition
from dqlab.validation.exports.result import NotCarried
from dqlab.validation.rule import Rule

_NO_PATTERNS = "Databases do not share RE2's syntax for patterns."
_NO_TIMES = "A time's meaning depends on how the database stores it, and in which zone."
_NO_ORDER = "A database orders text differently."
_NO_FUNCTIONS = "computes a value, and databases differ in their arithmetic and functions."
_TEMPORAL = {kinds.TIMESTAMP, kinds.DURATION}
_ARITHMETIC = {"+", "-", "*", "/", "abs", "coalesce"}
_SIGNS = {"==": "=", "!=": "<>"}


def identifier(label: Hashable) -> str:
    if isinstance(label, ColumnKey):
        raise NotCarried("A table cannot have two columns of one name.")
    if not str(label) or not str(label).isprintable():
        raise NotCarried(f"{label!r} cannot be a name in SQL.")
    return '"' + str(label).replace('"', '""') + '"'


def unknown_type(label: Hashable) -> NotCarried:
    return NotCarried(f"The type of {label} is not known. State it in a schema rule.")


def _kind_meant(value: object) -> str:
    """Beside a column of times or durations, text such as '2024-01-01' or '90min' is one of those."""
    with contextlib.suppress(errors.BadValue):
        return kind_of(arguments.bound(value, "The value"))
    return kind_of(value)


def tests_of(rule: Rule) -> list[tree.ColumnTest]:
    """The comparisons of columns in its predicate and in its filter."""
    return [test for own in (rule._check.condition, rule._filter) if own for test in own.tests()]


def _negated(condition: str) -> str:
    """In a filter, a comparison with a missing value is false, so its negation is true."""
    return f"NOT COALESCE({condition}, FALSE)"


def _joined(sign: str, conditions: Sequence[str]) -> str:
    return conditions[0] if len(conditions) == 1 else "(" + f" {sign.upper()} ".join(conditions) + ")"


class SqlConditions:
    """A condition is true or NULL for a good row, so a missing value passes, as it does in dqlab.

    An export that `declares_types` gives a column the type that its rules imply. Any other meets columns
    that exist, and knows only the types that the rules state.
    """

    def __init__(self, rules: Sequence[Rule], *, declares_types: bool) -> None:
        compared = [(test.column, test.values[0]) for rule in rules for test in tests_of(rule) if test.values]
        implied = {label: kind_of(v) for label, v in compared[::-1] if kind_of(v) == _kind_meant(v)}
        stated = {key: kind for rule in rules[::-1] for key, kind in rule._stated_kinds.items()}
        self.kinds, self._declares_types = implied | stated, declares_types
        self._stated = stated.keys()
        for own in (rule._check.condition for rule in rules):
            if own and own.tolerance is not None:
                self.kinds |= dict.fromkeys(self._numbers(own.root), kinds.NUMBER)

    def is_typed(self, label: Hashable) -> bool:
        return self._declares_types or label in self._stated

    def operand(self, label: Hashable, values: Sequence[object]) -> str:
        """The column, to be compared with these values. Numbers may be stored as text."""
        if self.is_typed(label) or kind_of(values[0]) != kinds.NUMBER:
            return identifier(label)
        if any(isinstance(value, int | float) and abs(value) >= 2**53 for value in values):
            raise unknown_type(label)
        # By way of text, the 0.1 of a single-precision column stays 0.1.
        return f"CAST(CAST({identifier(label)} AS VARCHAR) AS DOUBLE PRECISION)"

    def literal(self, value: object, label: Hashable) -> str:
        is_text = self.kinds.get(label) == kinds.TEXT and label in self._stated
        kind = kind_of(value) if is_text else _kind_meant(value)
        if {kind, self.kinds.get(label)} & _TEMPORAL:
            raise NotCarried(_NO_TIMES)
        self.require(label, kind)
        if isinstance(value, str):
            if not value.replace("\t", "").isprintable():
                raise NotCarried(f"{value!r} has a character that cannot be printed.")
            return "'" + value.replace("'", "''") + "'"
        if isinstance(value, float) and math.isinf(value):
            raise NotCarried("Standard SQL has no infinity.")
        return str(value).upper() if isinstance(value, bool) else repr(value)

    def require(self, label: Hashable, kind: str) -> None:
        if self.kinds.get(label, kind) != kind:
            raise NotCarried(f"It takes {label} as {kind}, but the column is of kind {self.kinds[label]}.")

    def of_predicate(self, predicate: Condition) -> str:
        """False only for a row that has the columns which it requires, and does not meet it."""
        root = predicate.root
        if predicate.tolerance is not None:
            numbers = self._numbers(root)
            untested = [f"{identifier(label)} IS NULL" for label in tree.required_labels(root)]
            met = self._stated_in(relaxed(root, predicate.tolerance, numbers), numbers)
            return " OR ".join([*untested, f"COALESCE({met}, FALSE)"])
        terms = root.operands if isinstance(root, tree.Logic) and root.sign == "and" else [root]
        condition, labels = " AND ".join(map(self._held, terms)), dict.fromkeys(tree.labels(root))
        if len(labels) == 1 or len(tree.column_tests(root)) == 1:
            return condition
        # NULL AND FALSE is false.
        return " OR ".join([*(f"{identifier(label)} IS NULL" for label in labels), condition])

    def _numbers(self, root: tree.Node) -> set[Hashable]:
        """The columns that hold numbers: by a rule, or as they are compared with what only numbers give."""
        found = {label for label, kind in self.kinds.items() if kind == kinds.NUMBER}
        uses = ExpressionUses(dict.fromkeys(found, Use.NUMBER))
        for node in tree.walk(root):
            calls = {own.function for own in tree.walk(node) if isinstance(own, tree.FunctionCall)}
            sides = node.operands if isinstance(node, tree.ComparisonChain) and calls <= _ARITHMETIC else ()
            if Use.NUMBER in map(uses.result, sides):
                found |= set(tree.labels(node)) - self.kinds.keys()
        return found

    def _stated_in(self, node: tree.Node, numbers: set[Hashable]) -> str:
        """As a filter, but comparisons of numbers may compute."""
        match node:
            case tree.Not(operand):
                return _negated(self._stated_in(operand, numbers))
            case tree.Logic(sign, operands):
                return _joined(sign, [self._stated_in(operand, numbers) for operand in operands])
            case tree.ComparisonChain([sign], [left, right]) if numbers.issuperset(tree.labels(node)):
                return f"{self._computed(left)} {_SIGNS.get(sign, sign)} {self._computed(right)}"
            case tree.ComparisonChain():
                if unknown := [label for label in tree.labels(node) if label not in self.kinds]:
                    raise unknown_type(unknown[0])
        return self._met(node, "It")

    def _computed(self, node: tree.Node) -> str:
        """Arithmetic on doubles, which is the same everywhere. A division by zero is not."""
        match node:
            case tree.Name(label):
                self.require(label, kinds.NUMBER)
                own = self.operand(label, [0])
                return f"CAST({own} AS DOUBLE PRECISION)" if self.is_typed(label) else own
            case tree.Constant(int() | float() as value) if math.isfinite(value):
                return repr(float(value))
            case tree.FunctionCall("abs", [operand]):
                return f"ABS({self._computed(operand)})"
            case tree.FunctionCall("coalesce", operands) if len(operands) > 1:
                return f"COALESCE({', '.join(map(self._computed, operands))})"
            case tree.FunctionCall("/", [left, tree.Constant(1)]):
                return self._computed(left)
            case tree.FunctionCall("/", [left, tree.Constant(divisor) as right]) if divisor:
                return f"({self._computed(left)} / {self._computed(right)})"
            case tree.FunctionCall("+" | "-" | "*" as sign, [left, right]):
                return f"({self._computed(left)} {sign} {self._computed(right)})"
        raise NotCarried(f"It {_NO_FUNCTIONS}")

    def _held(self, node: tree.Node) -> str:
        match node:
            case tree.Not(operand):
                return f"NOT {self._held(operand)}"
            case tree.Logic(sign, operands):
                return _joined(sign, list(map(self._held, operands)))
            case tree.FunctionCall("matches"):
                raise NotCarried(_NO_PATTERNS)
            case tree.ComparisonChain([sign], [tree.FunctionCall("len", [tree.Name(label)]), right]) if (
                isinstance(right, tree.Constant) and isinstance(right.value, int)
            ):
                self.require(label, kinds.TEXT)
                if not self.is_typed(label):
                    raise unknown_type(label)
                return f"LENGTH({identifier(label)}) {_SIGNS.get(sign, sign)} {right.value}"
        return self._met(node, "It")

    def of_filter(self, rule: Rule) -> str | None:
        """True for the rows that the rule applies to, and false or NULL for the others."""
        return self._met(rule._filter.root) if rule._filter else None

    def _met(self, node: tree.Node, subject: str = "Its filter") -> str:
        match node:
            case tree.Not(operand):
                return _negated(self._met(operand))
            case tree.Logic(sign, operands):
                return _joined(sign, list(map(self._met, operands)))
            case tree.IsMissing(tree.Name(label)):
                return f"{identifier(label)} IS NULL"
            case tree.In(tree.Name(label), values):
                missing = f"{identifier(label)} IS NULL"
                tests = [self._among(label, values)] if values else []
                listed = _joined("or", [*tests, missing] if node.lists_missing else tests)
                return _joined("and", [_negated(missing), _negated(listed)]) if node.is_negated else listed
        if not (comparisons := tree.column_tests(node)):
            raise NotCarried(f"{subject} {_NO_FUNCTIONS}")
        return _joined("and", list(map(self._tested, comparisons)))

    def _tested(self, test: tree.ColumnTest) -> str:
        if test.other is not None:
            return self._compared(test.column, test.sign, test.other)
        return self._against(test.column, test.sign, test.values[0])

    def _against(self, label: Hashable, sign: str, value: object) -> str:
        literal = self.literal(value, label)
        if sign not in _SIGNS and isinstance(value, str):
            raise NotCarried(_NO_ORDER)
        return f"{self.operand(label, [value])} {_SIGNS.get(sign, sign)} {literal}"

    def _among(self, label: Hashable, values: Sequence[object]) -> str:
        return (
            f"{self.operand(label, values)} IN ({', '.join(self.literal(value, label) for value in values)})"
        )

    def _compared(self, left: Hashable, sign: str, right: Hashable) -> str:
        for label in (left, right):
            if not self.is_typed(label):
                raise unknown_type(label)
        if left in self.kinds:
            self.require(right, self.kinds[left])
        if sign not in _SIGNS and kinds.TEXT in (self.kinds.get(left), self.kinds.get(right)):
            raise NotCarried(_NO_ORDER)
        return f"{identifier(left)} {_SIGNS.get(sign, sign)} {identifier(right)}"
