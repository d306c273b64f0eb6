"""The logic of an expression as SQL, which is the same in a query and in an export."""

import abc

from dqlab.engines.sql import syntax
from dqlab.engines.sql.syntax import Sql
from dqlab.table.expressions import tree


class LogicTranslator(abc.ABC):
    """A subclass says how values are compared, which depends on what it knows of the columns."""

    def met(self, node: tree.Node) -> Sql:
        """True for the rows that meet a condition, and false or NULL for the others."""
        match node:
            case tree.Not(operand):
                return syntax.unmet(self.met(operand))
            case tree.Logic(sign, operands):
                return (syntax.all_of if sign == "and" else syntax.any_of)(map(self.met, operands))
            case tree.IsMissing(operand):
                return self.missing(operand)
            case tree.ComparisonChain(signs, sides):
                return syntax.all_of(map(self.compared, sides, signs, sides[1:]))
            case tree.In(operand, values):
                listed = self.among(operand, values) if values else syntax.boolean(False)
                if node.is_negated:
                    return syntax.all_of([syntax.not_(self.missing(operand)), syntax.unmet(listed)])
                return syntax.any_of([listed, self.missing(operand)]) if node.lists_missing else listed
        return self.truth(node)

    @abc.abstractmethod
    def missing(self, node: tree.Node) -> Sql: ...

    @abc.abstractmethod
    def compared(self, left: tree.Node, sign: str, right: tree.Node) -> Sql: ...

    @abc.abstractmethod
    def among(self, node: tree.Node, values: tuple[object, ...]) -> Sql: ...

    @abc.abstractmethod
    def truth(self, node: tree.Node) -> Sql:
        """A column or a function that is itself the condition."""
