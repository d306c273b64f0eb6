"""Rules and filters as conditions in standard SQL, for DDL and for dbt."""

import contextlib
import math
import sys
from collections.abc import Hashable, Sequence

from sqlglot import exp

from dqlab.common import arguments, errors
from dqlab.engines.sql import syntax
from dqlab.engines.sql.syntax import Sql, binary, call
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
from dqlab.validation.sql.logic import LogicTranslator

_NO_PATTERNS = "Databases do not share RE2's syntax for patterns."
_NO_TIMES = "A time's meaning depends on how the database stores it, and in which zone."
_NO_ORDER = "A database orders text differently."
_NO_FUNCTIONS = "computes a value, and databases differ in their arithmetic and functions."
_TEMPORAL = {kinds.TIMESTAMP, kinds.DURATION}
_ARITHMETIC = {"+", "-", "*", "/", "abs", "coalesce"}
_DOUBLE = exp.DataType.Type.DOUBLE


def written(sql: Sql, *, pretty: bool = False) -> str:
    """As standard SQL. SQLGlot's own dialect is not that, but for what is used here PostgreSQL's is."""
    return sql.sql("postgres", pretty=pretty, pad=4, indent=4, max_text_width=sys.maxsize)


def identifier(label: Hashable) -> exp.Identifier:
    if isinstance(label, ColumnKey):
        raise NotCarried("A table cannot have two columns of one name.")
    if not str(label) or not str(label).isprintable():
        raise NotCarried(f"{label!r} cannot be a name in SQL.")
    return exp.Identifier(this=str(label), quoted=True)


def column(label: Hashable) -> Sql:
    return exp.Column(this=identifier(label))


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


def _number(value: object) -> Sql:
    return exp.Literal(this=repr(value), is_string=False)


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

    def operand(self, label: Hashable, values: Sequence[object]) -> Sql:
        """The column, to be compared with these values. Numbers may be stored as text."""
        if self.is_typed(label) or kind_of(values[0]) != kinds.NUMBER:
            return column(label)
        if any(isinstance(value, int | float) and abs(value) >= 2**53 for value in values):
            raise unknown_type(label)
        # By way of text, the 0.1 of a single-precision column stays 0.1.
        return syntax.cast(syntax.cast(column(label), exp.DataType.Type.VARCHAR), _DOUBLE)

    def literal(self, value: object, label: Hashable) -> Sql:
        is_text = self.kinds.get(label) == kinds.TEXT and label in self._stated
        kind = kind_of(value) if is_text else _kind_meant(value)
        if {kind, self.kinds.get(label)} & _TEMPORAL:
            raise NotCarried(_NO_TIMES)
        self.require(label, kind)
        if isinstance(value, str):
            if not value.replace("\t", "").isprintable():
                raise NotCarried(f"{value!r} has a character that cannot be printed.")
            return syntax.string(value)
        if isinstance(value, float) and math.isinf(value):
            raise NotCarried("Standard SQL has no infinity.")
        return syntax.boolean(value) if isinstance(value, bool) else _number(value)

    def require(self, label: Hashable, kind: str) -> None:
        if self.kinds.get(label, kind) != kind:
            raise NotCarried(f"It takes {label} as {kind}, but the column is of kind {self.kinds[label]}.")

    def of_filter(self, rule: Rule) -> Sql | None:
        """True for the rows that the rule applies to, and false or NULL for the others."""
        return _Comparisons(self, "Its filter").met(rule._filter.root) if rule._filter else None

    def of_predicate(self, predicate: Condition) -> Sql:
        """False only for a row that has the columns which it requires, and does not meet it."""
        root = predicate.root
        if predicate.tolerance is not None:
            numbers = self._numbers(root)
            met = _Statements(self, numbers).met(relaxed(root, predicate.tolerance, numbers))
            untested, condition = tree.required_labels(root), syntax.or_false(met)
        else:
            untested, condition = list(dict.fromkeys(tree.labels(root))), _Predicates(self, "It").met(root)
            # With more columns, the condition may be false for a missing value: NULL AND FALSE is false.
            if len(untested) == 1 or len(tree.column_tests(root)) == 1:
                return condition
        return syntax.any_of([*(syntax.is_null(column(label)) for label in untested), condition])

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


class _Comparisons(LogicTranslator):
    """Of columns as they are. `subject` is what a refusal calls the condition."""

    def __init__(self, columns: SqlConditions, subject: str) -> None:
        self._columns, self._subject = columns, subject

    def _label(self, node: tree.Node) -> Hashable:
        if not isinstance(node, tree.Name):
            raise NotCarried(f"{self._subject} {_NO_FUNCTIONS}")
        return node.label

    def missing(self, node: tree.Node) -> Sql:
        return syntax.is_null(column(self._label(node)))

    def truth(self, node: tree.Node) -> Sql:
        return self._against(self._label(node), "==", True)

    def among(self, node: tree.Node, values: tuple[object, ...]) -> Sql:
        label, columns = self._label(node), self._columns
        return syntax.is_in(columns.operand(label, values), (columns.literal(one, label) for one in values))

    def compared(self, left: tree.Node, sign: str, right: tree.Node) -> Sql:
        if isinstance(left, tree.Constant):
            left, sign, right = right, tree.mirrored(sign), left
        if isinstance(right, tree.Constant):
            return self._against(self._label(left), sign, right.value)
        ours, theirs, columns = self._label(left), self._label(right), self._columns
        for label in (ours, theirs):
            if not columns.is_typed(label):
                raise unknown_type(label)
        if ours in columns.kinds:
            columns.require(theirs, columns.kinds[ours])
        if sign not in ("==", "!=") and kinds.TEXT in map(columns.kinds.get, (ours, theirs)):
            raise NotCarried(_NO_ORDER)
        return binary(column(ours), sign, column(theirs))

    def _against(self, label: Hashable, sign: str, value: object) -> Sql:
        literal = self._columns.literal(value, label)
        if sign not in ("==", "!=") and isinstance(value, str):
            raise NotCarried(_NO_ORDER)
        return binary(self._columns.operand(label, [value]), sign, literal)


class _Predicates(_Comparisons):
    """A check's own predicate, which stays NULL for a missing value, and may bound a length."""

    def met(self, node: tree.Node) -> Sql:
        match node:
            case tree.Not(operand):
                return syntax.not_(self.met(operand))
            case tree.FunctionCall("matches"):
                raise NotCarried(_NO_PATTERNS)
            case tree.ComparisonChain([sign], [tree.FunctionCall("len", [tree.Name(label)]), end]) if (
                isinstance(end, tree.Constant)
            ):
                self._columns.require(label, kinds.TEXT)
                if not self._columns.is_typed(label):
                    raise unknown_type(label)
                return binary(call("LENGTH", column(label)), sign, _number(end.value))
        return super().met(node)


class _Statements(_Comparisons):
    """As a filter, but comparisons of `numbers` may compute."""

    def __init__(self, columns: SqlConditions, numbers: set[Hashable]) -> None:
        super().__init__(columns, "It")
        self._numbers = numbers

    def compared(self, left: tree.Node, sign: str, right: tree.Node) -> Sql:
        labels = [*tree.labels(left), *tree.labels(right)]
        if self._numbers.issuperset(labels):
            return binary(self._computed(left), sign, self._computed(right))
        if unknown := [label for label in labels if label not in self._columns.kinds]:
            raise unknown_type(unknown[0])
        return super().compared(left, sign, right)

    def _computed(self, node: tree.Node) -> Sql:
        """Arithmetic on doubles, which is the same everywhere. A division by zero is not."""
        match node:
            case tree.Name(label):
                self._columns.require(label, kinds.NUMBER)
                own = self._columns.operand(label, [0])
                return syntax.cast(own, _DOUBLE) if self._columns.is_typed(label) else own
            case tree.Constant(int() | float() as value) if math.isfinite(value):
                return _number(float(value))
            case tree.FunctionCall("abs", [operand]):
                return call("ABS", self._computed(operand))
            case tree.FunctionCall("coalesce", operands) if len(operands) > 1:
                return call("COALESCE", *map(self._computed, operands))
            case tree.FunctionCall("/", [left, tree.Constant(1)]):
                return self._computed(left)
            case tree.FunctionCall("/", [left, tree.Constant(divisor) as right]) if divisor:
                return binary(self._computed(left), "/", self._computed(right))
            case tree.FunctionCall("+" | "-" | "*" as sign, [left, right]):
                return binary(self._computed(left), sign, self._computed(right))
        raise NotCarried(f"It {_NO_FUNCTIONS}")
