"""The evaluator of expressions, for the `where` and predicates of rules and for pipelines.

Arrow's kernels do the work. Values of unlike types are compared as every rule compares them, which is why
this is not beside the parser.
"""

import abc
import functools
from collections.abc import Callable, Hashable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.table import convert
from dqlab.table.arrow_types import is_number, is_text
from dqlab.table.column import Column
from dqlab.table.expressions import tree
from dqlab.table.expressions.functions import FUNCTIONS, Operand
from dqlab.table.expressions.tree import ColumnTest, Node
from dqlab.validation.data import comparing

_KERNELS = {
    "<": pc.less,
    "<=": pc.less_equal,
    "==": pc.equal,
    "!=": pc.not_equal,
    ">=": pc.greater_equal,
    ">": pc.greater,
}


class Evaluator(abc.ABC):
    """Works out a tree on some rows. A subclass gives the values of the columns."""

    @abc.abstractmethod
    def array(self, name: tree.Name) -> pa.Array: ...

    def run(self, root: Node, text: str, rows: int, *, is_condition: bool) -> pa.Array:
        """A value for every row. A condition is never missing."""
        try:
            found = self.truth(root) if is_condition else self.value(root)
            return pa.repeat(found, rows) if isinstance(found, pa.Scalar) else found
        except (pa.ArrowException, TypeError, ValueError, OverflowError, AttributeError) as cause:
            raise self.explained(cause, root, text) from None

    def explained(self, cause: Exception, root: Node, text: str) -> errors.Error:
        said = str(cause).partition("\n")[0].rstrip(".")
        if isinstance(cause, pa.ArrowNotImplementedError):
            said = "the types do not go together"
        names = (own for own in tree.walk(root) if isinstance(own, tree.Name))
        types = sorted({f"{name.label} is {self.array(name).type}" for name in names})
        facts = f" Here {', '.join(types)}." if types else ""
        return errors.BadValue(f"{text!r} cannot be worked out: {said}.{facts}")

    def truth(self, node: Node) -> Operand:
        return _truth(self.value(node))

    def value(self, node: Node) -> Operand:
        match node:
            case tree.Constant(value):
                return pa.scalar(value)
            case tree.Name():
                return self.array(node)
            case tree.FunctionCall(name, operands):
                return FUNCTIONS[name].kernel(*map(self.value, operands))
            case tree.IfElse(test, body, otherwise):
                return pc.if_else(self.truth(test), self.value(body), self.value(otherwise))
            case tree.Logic(sign, operands):
                return functools.reduce(pc.and_ if sign == "and" else pc.or_, map(self.truth, operands))
            case tree.Not(operand):
                return pc.invert(self.truth(operand))
            case tree.IsMissing(operand):
                return self.missing(operand)
            case tree.ComparisonChain():
                return self.compared(node)
            case tree.In():
                found, missing = self.listed(node)
                if node.is_negated:
                    return pc.invert(pc.or_(found, missing))
                return pc.or_(found, missing) if node.lists_missing else found

    def missing(self, node: Node) -> Operand:
        return pc.is_null(self.value(node), nan_is_null=True)

    def compared(self, node: tree.ComparisonChain) -> Operand:
        sides = list(map(self.value, node.operands))
        return functools.reduce(pc.and_, map(_compared, sides, node.signs, sides[1:]))

    def listed(self, node: tree.In) -> tuple[Operand, Operand]:
        """Which values are in the list, and which are missing."""
        values = self.value(node.operand)
        return _among(values, node.values), pc.is_null(values, nan_is_null=True)


def rows_meeting(test: ColumnTest, column: Callable[[Hashable], Column]) -> np.ndarray:
    """A comparison of columns that may hold values of any kinds."""
    own = column(test.column)
    if test.other is not None:
        return comparing.compared(own, test.sign, column(test.other))
    given = [comparing.as_filter_means(own, test.sign, value, test.column) for value in test.values]
    if len(own.type.comparable) > 1 and test.sign in ("==", "!="):  # Among its times, a word is no mistake.
        return comparing.rows_where(own, lambda values: comparing.among(values, given) == (test.sign == "=="))
    return comparing.rows_where(own, lambda values: comparing.meets(values, test.sign, given))


def _truth(values: Operand) -> Operand:
    """A condition on a missing value is false."""
    if not pa.types.is_boolean(values.type) and not pa.types.is_null(values.type):
        raise TypeError(f"a condition gives true or false, not {values.type}")
    values = values.cast(pa.bool_())
    if isinstance(values, pa.Scalar):
        return pa.scalar(bool(values.as_py()))
    return pc.and_kleene(values, values.is_valid()) if values.null_count else values


def _like(value: Operand, other: Operand) -> Operand:
    """Text beside a time is a time, in the column's zone unless it names one."""
    if not (isinstance(value, pa.Scalar) and is_text(value.type) and pa.types.is_temporal(other.type)):
        return value
    if pa.types.is_duration(other.type):
        return pa.scalar(pd.Timedelta(value.as_py()))
    stamp, zone = pd.Timestamp(value.as_py()), getattr(other.type, "tz", None)
    if pa.types.is_time(other.type):
        return pa.scalar(stamp.time())
    stamp = stamp.tz_localize(zone) if stamp.tz is None else stamp
    return pa.scalar(stamp, pa.timestamp("ns" if stamp.nanosecond else "us", zone))


def _are_unlike(own: Operand, other: Operand) -> bool:
    """Whether Arrow might refuse or round where it compares a column of numbers or booleans with `other`."""
    if not isinstance(own, pa.Array) or not (is_number(own.type) or pa.types.is_boolean(own.type)):
        return False
    if isinstance(other, pa.Scalar) and other.type == pa.int64() and other.is_valid:
        is_exact = pa.types.is_signed_integer(own.type) or own.type == pa.float64()
        return not (is_exact and abs(other.as_py()) <= 2**53)
    return own.type != other.type and not pa.types.is_null(other.type)


def _compared_exactly(left: pa.Array, sign: str, right: pa.Array | tuple[object, ...]) -> pa.Array:
    test = ColumnTest("a column", sign, right) if isinstance(right, tuple) else ColumnTest(0, sign, other=1)
    found = rows_meeting(test, lambda label: convert.from_arrow(left if label == test.column else right))
    return pa.array(found, pa.bool_())


def _compared(a: Operand, sign: str, b: Operand) -> Operand:
    if isinstance(a, pa.Scalar) and isinstance(b, pa.Array):
        return _compared(b, tree.mirrored(sign), a)
    if _are_unlike(a, b):
        # An order beside text is refused: a stray cell would turn it into that of the characters.
        if isinstance(b, pa.Scalar) and b.is_valid and (not is_text(b.type) or sign in ("==", "!=")):
            return _compared_exactly(a, sign, (b.as_py(),))
        if _are_unlike(b, a):
            return _compared_exactly(a, sign, b)
    return _truth(_KERNELS[sign](_like(a, b), _like(b, a)))


def _among(values: Operand, given: tuple[object, ...]) -> Operand:
    is_mixed = {isinstance(item, str) for item in given} == {True, False} and isinstance(values, pa.Array)
    if is_mixed or any(_are_unlike(values, pa.scalar(item)) for item in given):
        return _compared_exactly(values, "in", given)
    # From a plain list, Arrow ignores zones if PYARROW_IGNORE_TIMEZONE is set, as it is by importing pandera.
    listed = pa.array(np.array([_like(pa.scalar(item), values).as_py() for item in given], dtype=object))
    if len(listed):
        pc.equal(values, listed[0])  # is_in would turn numbers into text, where == refuses.
    if pa.types.is_floating(values.type):  # is_in tells -0.0 from 0.0, and their sum is 0.0.
        values, listed = (pc.add(one, 0.0) for one in (values, listed))
    return pc.is_in(values, listed if len(listed) else listed.cast(values.type))
