"""Expressions over a batch. They are parsed into a tree and worked out by Arrow's kernels, never run as code.

Conditions are written like the `where` of a rule, whose code compares values of unlike types here too.
"""

import ast
import functools
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.pipelines import operations
from dqlab.pipelines.values import ARROW_FAULTS, column, spread
from dqlab.table import parsing
from dqlab.validation import where

_LONGEST, _DEEPEST = 10_000, 100
_ADVICE = "Write as in Python, such as: `dep delay` / 60 > 1 and lower(origin) in ['jfk', 'lga']."


class Expression:
    """
    >>> Expression("a // 2 if a > 0 else None").values(pa.record_batch({"a": [7, -1]})).to_pylist()
    [3, None]
    """

    def __init__(self, text: Any) -> None:
        if not isinstance(text, str):
            raise errors.BadType(f"An expression is text, not {type(text).__name__}. {_ADVICE}")
        if len(text) > _LONGEST:
            raise errors.BadValue(f"An expression has at most {_LONGEST:,} characters. Join a table instead.")
        self.text, self._quoted = text, dict[str, str]()
        self.columns: list[str] = []
        # The names in the `tree` at which a column of text is read as values. A stray is missing there.
        self.spellings: dict[ast.AST, parsing.Spelling] = {}
        try:
            self.tree = ast.parse(f"({where._QUOTED.sub(self._hide, text)}\n)", mode="eval").body
            self._check(self.tree, 0)
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            raise errors.BadValue(f"The expression {text!r} cannot be read. {_ADVICE}") from None

    def column_of(self, name: str) -> str:
        """The column that a name in the `tree` stands for."""
        return self._quoted.get(name, name)

    def _hide(self, match: re.Match[str]) -> str:
        if match[3]:
            return " and " if match[3] == "&" else " or "
        if match[1] or (match[4] and match[4].isascii()):
            return match[0]
        self._quoted[name := f"_quoted_{len(self._quoted)}_"] = match[4] or match[2]
        return f" {name} "

    def _check(self, node: ast.AST, depth: int) -> None:
        """Refuses all that `_value` does not know, and lists the columns."""
        inner: list[Any] = []
        match node:
            case _ if depth > _DEEPEST:
                raise ValueError
            case ast.Constant(str() | int() | float() | None):
                pass
            case ast.Name(name):
                self.columns.append(self.column_of(name))
            case ast.BoolOp() | ast.UnaryOp() | ast.IfExp():
                inner = [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
            case ast.BinOp(left, sign, right) if type(sign) in operations.ARITHMETIC:
                inner = [left, right]
            case ast.Compare(left, [ast.In() | ast.NotIn()], [ast.List() | ast.Tuple() | ast.Set() as items]):
                ast.literal_eval(items)
                inner = [left]
            case ast.Compare(left, [ast.Is() | ast.IsNot()], [ast.Constant(None)]):
                inner = [left]
            case ast.Compare(left, signs, others) if all(
                type(sign) in operations.COMPARISONS for sign in signs
            ):
                inner = [left, *others]
            case ast.Call(ast.Attribute(owner, method), [], []) if method in where._TESTS_OF_MISSING:
                inner = [owner]
            case ast.Call(ast.Name(name), given, []) if given:
                if name not in operations.FUNCTIONS:
                    raise errors.unknown("function", name, operations.FUNCTIONS)
                inner = given
            case _:
                raise ValueError
        for child in inner:
            self._check(child, depth + 1)

    def values(self, batch: pa.RecordBatch, *, is_condition: bool = False) -> pa.Array:
        try:
            found = self._value(self.tree, batch)
            return spread(operations.truth(found) if is_condition else found, batch.num_rows)
        except (*ARROW_FAULTS, AttributeError) as cause:
            types = ", ".join(
                f"{name} is {batch.schema.field(name).type}" for name in sorted({*self.columns})
            )
            said = str(cause).partition("\n")[0].rstrip(".")
            if "no kernel" in said:
                said = "the types do not go together (a cast step or the schema option changes them)"
            facts = f" Here {types}." * bool(types)
            raise errors.BadValue(f"{self.text!r} cannot be worked out: {said}.{facts}") from None

    def _value(self, node: Any, batch: pa.RecordBatch) -> Any:
        def of(child: ast.AST) -> Any:
            return self._value(child, batch)

        match node:
            case ast.Constant(value):
                return pa.scalar(value)
            case ast.Name(name):
                own = column(batch, self.column_of(name))
                return parsing.parse(own, self.spellings[node]).values if node in self.spellings else own
            case ast.BoolOp(sign, values):
                join = pc.and_ if isinstance(sign, ast.And) else pc.or_
                return functools.reduce(join, (operations.truth(of(one)) for one in values))
            case ast.UnaryOp(ast.Not() | ast.Invert(), operand):
                return pc.invert(operations.truth(of(operand)))
            case ast.UnaryOp(sign, operand):
                return pc.multiply_checked(of(operand), -1 if isinstance(sign, ast.USub) else 1)
            case ast.IfExp(test, body, otherwise):
                return pc.if_else(operations.truth(of(test)), of(body), of(otherwise))
            case ast.BinOp(left, sign, right):
                return operations.ARITHMETIC[type(sign)](of(left), of(right))
            case ast.Compare(left, [ast.In() | ast.NotIn() as sign], [items]):
                return operations.among(of(left), list(ast.literal_eval(items)), isinstance(sign, ast.In))
            case ast.Compare(
                left, [ast.Is() | ast.Eq() | ast.IsNot() | ast.NotEq() as sign], [ast.Constant(None)]
            ):
                return operations.missing(of(left), isinstance(sign, ast.Is | ast.Eq))
            case ast.Compare(left, signs, others):
                sides = [of(side) for side in (left, *others)]
                return functools.reduce(pc.and_, map(operations.compared, sides, signs, sides[1:]))
            case ast.Call(ast.Attribute(owner, method)):
                return operations.missing(of(owner), where._TESTS_OF_MISSING[method])
        return operations.FUNCTIONS[node.func.id](*map(of, node.args))
