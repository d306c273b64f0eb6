"""The `where` filter of a rule: a condition in the expression language, or a dict of columns and values."""

import functools
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import arguments, errors
from dqlab.table import kinds, parsing
from dqlab.table.column import Column
from dqlab.table.expressions.functions import Operand, Use
from dqlab.table.expressions.tolerance import relaxed
from dqlab.table.expressions.tree import (
    ADVICE,
    ColumnTest,
    ComparisonChain,
    Constant,
    FunctionCall,
    IfElse,
    In,
    IsMissing,
    Logic,
    Name,
    Node,
    Not,
    column_tests,
    labels,
    parse,
    walk,
)
from dqlab.table.expressions.uses import ExpressionUses
from dqlab.validation.arguments import checked_label
from dqlab.validation.data import comparing
from dqlab.validation.data.evaluator import Evaluator, rows_meeting
from dqlab.validation.data.values import Values, without_strays

Where: TypeAlias = str | Mapping[Hashable, object]
_KINDS = {Use.NUMBER: kinds.NUMBER, Use.TIME: kinds.TIMESTAMP, Use.BOOLEAN: kinds.BOOLEAN}
_parsed = functools.lru_cache(maxsize=256)(parse)
_USES: dict[str | None, Use] = {kind: use for use, kind in _KINDS.items()}


@dataclass(frozen=True)
class Condition:
    """A parsed filter, and what it asks of the columns that it names.

    With a `tolerance`, even one of 0, numbers that differ by the rounding errors of floats are equal.
    """

    root: Node
    text: str = ""
    tolerance: float | None = None

    def labels(self) -> list[Hashable]:
        return labels(self.root)

    def tests(self) -> list[ColumnTest]:
        """Its comparisons of columns as they are."""
        return [test for part in _parts(self.root) for test in column_tests(part)]

    def spelled_labels(self) -> list[Hashable]:
        """The columns that it takes as text."""
        tests = (test for test in self.tests() if test.sign in ("==", "!=", "in"))
        compared = [test.column for test in tests if any(map(comparing.is_word, test.values))]
        return compared + self._computed_with(as_text=True)

    def value_labels(self) -> list[Hashable]:
        """The columns that it takes as numbers or times, or compares with each other."""
        compared = [test.column for test in self.tests() if not all(map(comparing.is_word, test.values))]
        return compared + [label for group in self.pairs() for label in group]

    def pairs(self) -> list[list[Hashable]]:
        """Groups of columns. If all of a group are text, only their whole content tells how to read them."""
        compared = [[test.column, test.other] for test in self.tests() if test.other is not None]
        return compared + [[label] for label in self._computed_with(as_text=False)]

    def mask(self, column: Callable[[Hashable], Column]) -> np.ndarray:
        rows = column(self.labels()[0]).length
        own = self
        if self.tolerance is not None:
            numbers = {one for one in self.labels() if _kind(without_strays(column(one))) == kinds.NUMBER}
            own = Condition(relaxed(self.root, self.tolerance, numbers))
        return parsing.mask(_ColumnEvaluator(own, column).run(own.root, self.text, rows, is_condition=True))

    def uses(self, known: Mapping[Hashable, Use | None]) -> dict[Name, Use | None]:
        """What each column that it computes with is taken for."""
        found: dict[Name, Use | None] = {}
        for part in _parts(self.root):
            if not column_tests(part) and not (
                isinstance(part, IsMissing) and isinstance(part.operand, Name)
            ):
                found |= {node: None for node in walk(part) if isinstance(node, Name)}
                found.update(ExpressionUses(known).of(part, Use.BOOLEAN))
        return found

    def _computed_with(self, *, as_text: bool) -> list[Hashable]:
        return [name.label for name, use in self.uses({}).items() if (use is Use.TEXT) == as_text]


def _parts(node: Node) -> list[Node]:
    """The conditions that and, or and not join."""
    if isinstance(node, Logic):
        return [part for operand in node.operands for part in _parts(operand)]
    return _parts(node.operand) if isinstance(node, Not) else [node]


def checked(value: object, name: str) -> Where | None:
    if isinstance(value, Mapping) and value:
        return {
            checked_label(label, name): _choices(wanted, name)
            if isinstance(wanted, list | tuple | set)
            else arguments.scalar(wanted, name)
            for label, wanted in value.items()
        }
    if value is None:
        return None
    if not isinstance(value, str):
        raise errors.BadType(f"{name} is a condition as text, or a dict of columns and values. {ADVICE}")
    try:
        root = parse(value)
    except errors.Error as cause:
        raise errors.BadValue(f"{name}: {cause}") from None
    for part in _parts(root):
        if isinstance(part, In) and not part.values and not part.lists_missing:
            raise errors.BadValue(f"A list in {name}={value!r} is empty. List at least one.")
        if not labels(part) or ExpressionUses({}).result(part) not in (Use.BOOLEAN, None):
            raise errors.BadValue(f"{name}={value!r} cannot be read as a condition on columns. {ADVICE}")
    return str(value)


def _choices(value: object, name: str) -> list[object]:
    """None among them stands for a missing value."""
    listed = arguments.listed(value, name)
    values: list[object] = [*arguments.scalars(listed, name)]
    return [*values, None] if any(arguments.scalar(one, name) is None for one in listed) else values


def _any_of(label: Hashable, wanted: object) -> In:
    choices = wanted if isinstance(wanted, list) else [wanted]
    return In(Name(label), tuple(one for one in choices if one is not None), None in choices)


def tree(where: Where) -> Condition:
    if isinstance(where, str):
        return Condition(_parsed(where), where)
    return Condition(Logic("and", tuple(map(_any_of, where, where.values()))))


def filled_in(text: str, given: Mapping[str, object], columns: Collection[str]) -> Node:
    """The tree of an expression whose names stand for `given` values or, if among `columns`, labels."""

    def filled(node: Node) -> Node:
        match node:
            case Name(str(name)):
                return Name(given[name]) if name in columns else Constant(arguments.scalar(given[name], name))
            case FunctionCall() | ComparisonChain() | Logic():
                return replace(node, operands=tuple(map(filled, node.operands)))
            case In() | IsMissing() | Not():
                return replace(node, operand=filled(node.operand))
            case IfElse(test, body, otherwise):
                return IfElse(filled(test), filled(body), filled(otherwise))
        return node

    return filled(_parsed(text))


def spelled(where: Where) -> str:
    if isinstance(where, str):
        return where
    return " and ".join(f"{c} {'in' if isinstance(v, list) else '=='} {v!r}" for c, v in where.items())


class _ColumnEvaluator(Evaluator):
    """A frame's column may mix kinds. It is compared as it is, and read as one kind only to compute with."""

    def __init__(self, condition: Condition, column: Callable[[Hashable], Column]) -> None:
        self._column = column
        self._uses = condition.uses({label: _USES.get(_kind(column(label))) for label in condition.labels()})

    def array(self, name: Name) -> pa.Array:
        return _as_array(self._column(name.label), self._uses.get(name))

    def explained(self, cause: Exception, root: Node, text: str) -> errors.Error:
        return cause if isinstance(cause, errors.Error) else super().explained(cause, root, text)

    def truth(self, node: Node) -> Operand:
        return self._meeting(column_tests(node)) if isinstance(node, Name) else super().truth(node)

    def missing(self, node: Node) -> Operand:
        if isinstance(node, Name):
            return pa.array(~self._column(node.label).present(), pa.bool_())
        return super().missing(node)

    def compared(self, node: ComparisonChain) -> Operand:
        return self._meeting(tests) if (tests := column_tests(node)) else super().compared(node)

    def listed(self, node: In) -> tuple[Operand, Operand]:
        tests = column_tests(node)
        return (self._meeting(tests), self.missing(node.operand)) if tests else super().listed(node)

    def _meeting(self, tests: list[ColumnTest]) -> pa.Array:
        masks = (pa.array(rows_meeting(test, self._column), pa.bool_()) for test in tests)
        return functools.reduce(pc.and_, masks)


def _kind(column: Column) -> str | None:
    """The kind of all its values, if they have one."""
    held = {kinds.kind_of_family(family) for family in column.type.families}
    return held.pop() if len(held) == 1 else None


def _as_array(column: Column, use: Use | None) -> pa.Array:
    """The values as the one kind that `use` needs. A stray cell is missing."""
    column = column if use in (Use.TEXT, None) else without_strays(column)
    if (kind := _kind(column)) not in kinds.ORDERED:
        kind = _KINDS.get(use) if use else None
    if kind is None or (kind == kinds.NUMBER and use is Use.TEXT):
        return _as_text(column) if column.parts or use is Use.TEXT else pa.nulls(column.length)
    data, known = comparing.read_as(column, kind)
    if kind == kinds.BOOLEAN:
        return pa.array(data.astype(bool), mask=~known)
    if kind == kinds.NUMBER:
        return pa.array(data.astype(float) if data.dtype == object else data, mask=~known)
    unit = "ns" if data.dtype != object and (data % 1000).any() else "us"
    zone = (column.type.zone or "UTC") if kinds.INSTANT in column.type.families else None
    dtype = pa.duration(unit) if kind == kinds.DURATION else pa.timestamp(unit, zone)
    return pa.array((data // kinds.NANOSECONDS[unit]).astype(np.int64), mask=~known).cast(dtype)


def _as_text(column: Column) -> pa.Array:
    """A number is seen as its digits."""
    text = pa.nulls(column.length, pa.large_string())
    for part in column.parts:
        if part.family in kinds.TEXTUAL:
            words = part.text()
        else:
            digits, known = Values.of(part, None).spelled()
            words = pc.if_else(known, digits, None)
        text = pc.replace_with_mask(text, pa.array(part.present()), words)
    return text
