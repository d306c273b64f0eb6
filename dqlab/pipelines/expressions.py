"""An expression of a step, on batches of Arrow."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from dqlab.common import errors
from dqlab.pipelines.values import column
from dqlab.table import parsing
from dqlab.table.expressions import tree
from dqlab.table.expressions.functions import Use
from dqlab.table.expressions.uses import ExpressionUses, use_beside
from dqlab.validation.data.evaluator import Evaluator


class Mention(NamedTuple):
    """One place where an expression names a column, and what it takes the column for."""

    column: str
    use: Use
    expression: "Expression"
    node: tree.Name


class Expression:
    """A parsed expression, and how it reads the columns of text that it takes as values.

    >>> Expression("a // 2 if a > 0 else None").values(pa.record_batch({"a": [7, -1]})).to_pylist()
    [3, None]
    """

    def __init__(self, text: object) -> None:
        if not isinstance(text, str):
            raise errors.BadType(f"An expression is text, not {type(text).__name__}. {tree.ADVICE}")
        self.text, self.tree = text, tree.parse(text)
        self.columns = list(map(str, tree.labels(self.tree)))
        # The names in the `tree` at which a column of text is read as values. A stray is missing there.
        self.spellings: dict[tree.Name, parsing.Spelling] = {}

    def mentions(self, types: Mapping[str, pa.DataType], wanted: Use | None = None) -> Iterator[Mention]:
        """`wanted` is what its result is taken for."""
        uses = ExpressionUses({name: use_beside(types[name]) for name in self.columns if name in types})
        return (Mention(str(name.label), use, self, name) for name, use in uses.of(self.tree, wanted))

    def values(self, batch: pa.RecordBatch, *, is_condition: bool = False) -> pa.Array:
        evaluator = _BatchEvaluator(batch, self.spellings)
        return evaluator.run(self.tree, self.text, batch.num_rows, is_condition=is_condition)


@dataclass
class _BatchEvaluator(Evaluator):
    batch: pa.RecordBatch
    spellings: dict[tree.Name, parsing.Spelling]

    def array(self, name: tree.Name) -> pa.Array:
        own = column(self.batch, str(name.label))
        return parsing.parse(own, self.spellings[name]).values if name in self.spellings else own

    def explained(self, cause: Exception, root: tree.Node, text: str) -> errors.Error:
        problem = super().explained(cause, root, text)
        if isinstance(cause, pa.ArrowNotImplementedError):
            return errors.BadValue(f"{problem} A cast step or the schema option changes a type.")
        return problem
