"""Type inference: what an expression takes each of its columns for."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import pyarrow as pa

from dqlab.table import arrow_types, parsing
from dqlab.table.expressions.functions import FUNCTIONS, Use
from dqlab.table.expressions.tree import (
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
)

Mentions = Iterator[tuple[Name, Use]]


def use_beside(dtype: pa.DataType) -> Use | None:
    """What a column must be in order to go with one of this type."""
    if arrow_types.is_number(dtype := arrow_types.decoded(dtype)):
        return Use.NUMBER
    if pa.types.is_timestamp(dtype) or pa.types.is_date(dtype):
        return Use.TIME
    return Use.BOOLEAN if pa.types.is_boolean(dtype) else None


class ExpressionUses:
    """`known` says what the columns hold, as far as their types show it.

    >>> from dqlab.table.expressions.tree import parse
    >>> [(name.label, use.name) for name, use in ExpressionUses({}).of(parse("a > 1 and upper(b) == 'X'"))]
    [('a', 'NUMBER'), ('b', 'TEXT')]
    """

    def __init__(self, known: Mapping[Hashable, Use | None]) -> None:
        self._known = known

    def of(self, node: Node, wanted: Use | None = None) -> Mentions:
        """`wanted` is what the result is taken for."""
        match node:
            case Name() if wanted:
                yield node, wanted
            case Logic(_, operands):
                yield from self._each(operands, Use.BOOLEAN)
            case Not(operand):
                yield from self.of(operand, Use.BOOLEAN)
            case IsMissing(operand):
                yield from self.of(operand)
            case IfElse(test, body, otherwise):
                yield from self.of(test, Use.BOOLEAN)
                yield from self._peers([body, otherwise], wanted)
            case In(operand, values):
                shown = list(map(_use_of_value, values))
                use = (
                    Use.TEXT
                    if Use.TEXT in shown
                    else next(filter(None, [self.result(operand), *shown]), None)
                )
                yield from self.of(operand, use)
            case ComparisonChain(signs, operands):
                yield from self._peers(operands, Use.KEY if signs[0] in ("==", "!=") else Use.ORDER)
            case FunctionCall("+" | "-" as sign, operands):
                yield from self._peers(operands, wanted if wanted is Use.NUMBER else FUNCTIONS[sign].takes)
            case FunctionCall(name, operands) if FUNCTIONS[name].gives is None:
                yield from self._peers(operands, wanted or FUNCTIONS[name].takes)
            case FunctionCall(name, operands):
                yield from self._each(operands, FUNCTIONS[name].takes)

    def result(self, node: Node) -> Use | None:
        """What it gives, if that shows."""
        match node:
            case Constant(value):
                return _use_of_value(value)
            case Name(label):
                return self._known.get(label)
            case IfElse(_, body, otherwise):
                return self._shared([body, otherwise])
            case FunctionCall(name, operands):
                return FUNCTIONS[name].gives or self._shared(operands)
        return Use.BOOLEAN

    def _each(self, nodes: Sequence[Node], wanted: Use | None) -> Mentions:
        for node in nodes:
            yield from self.of(node, wanted)

    def _peers(self, nodes: Sequence[Node], wanted: Use | None) -> Mentions:
        """They must be of one kind, which any of them may show."""
        return self._each(nodes, self._shared(nodes) or wanted)

    def _shared(self, nodes: Sequence[Node]) -> Use | None:
        return next(filter(None, map(self.result, nodes)), None)


def _use_of_value(value: object) -> Use | None:
    if isinstance(value, str):
        return Use.VALUE if parsing.is_date(pa.array([value.lower()]))[0] else Use.TEXT
    if isinstance(value, int | float):
        return Use.BOOLEAN if isinstance(value, bool) else Use.NUMBER
    return None
