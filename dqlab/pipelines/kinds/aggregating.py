"""The step that turns the rows of each group into one."""

import re
from collections.abc import Mapping
from typing import ClassVar, Unpack

import pyarrow as pa

from dqlab.common import errors
from dqlab.common.types import Columns
from dqlab.pipelines import values
from dqlab.pipelines.expressions import Expression
from dqlab.pipelines.kinds.base import Step, Wanted, Wiring
from dqlab.pipelines.kinds.given import by_column, names
from dqlab.pipelines.kinds.grouping import FIGURES, Figure, Grouping


class Aggregate(Step):
    """Give one row for each group, in the order of the keys, over all partitions.

    The figures are exact and mean what they do in SQL: they leave out missing values, and count an infinite
    one, which `dq.metric` leaves out. To measure the data, use the `profile` step.

    Parameters
    ----------
    columns
        Names, each with its figure: `rows()`, or `count`, `missing_count`, `min`, `max`, `sum`, `mean`,
        `variance`, `std`, `median`, `distinct` or `mode` of an expression.
    by
        The columns whose values make a group. Without any, all rows are one group.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.aggregate({"total": "sum(price)"}, by="shop")
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> pd.read_parquet(job.output)["total"].tolist()
    [1.0, 4.0]
    """

    kind, folds = "aggregate", True
    example: ClassVar = {"columns": {"most": "max(x)"}, "by": "shop"}

    def __init__(self, columns: Mapping[str, str], *, by: Columns = None, **wiring: Unpack[Wiring]) -> None:
        given = by_column(columns, "columns", "{delay: mean(dep_delay)}")
        self.grouping = Grouping(names(by, "by"), list(map(_figure, given.values())))
        self.names = names([*self.grouping.by, *given], "The result of aggregate")
        super().__init__({"by": self.grouping.by or None, "columns": given}, wiring)

    @property
    def _used(self) -> list[str]:
        formulas = [figure.of for figure in self.grouping.figures if figure.of]
        return [*self.grouping.by, *(name for formula in formulas for name in formula.columns)]

    def reads(self, wanted: Wanted) -> Wanted:
        return set(self._used)

    def fit(self, schema: pa.Schema) -> pa.Schema:
        values.need(schema, self._used)
        return self.result(self.look(values.empty(schema))).schema

    def look(self, batch: pa.RecordBatch) -> pa.Table:
        return self.grouping.partial(batch)

    def fold(self, seen: pa.Table) -> pa.Table:
        return self.grouping.fold(seen)

    def result(self, seen: pa.Table) -> pa.Table:
        keys, figures = self.grouping.result(seen)
        return pa.table([*keys, *figures], names=self.names)


def _figure(text: object) -> Figure:
    if not isinstance(text, str) or not (found := re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text, re.DOTALL)):
        raise errors.BadValue(f"A figure is written as in rows() or mean(dep_delay), not {text!r}.")
    function, inner = found[1], found[2].strip()
    if function not in FIGURES:
        raise errors.unknown("figure", function, FIGURES)
    if (function == "rows") == bool(inner):
        raise errors.BadValue(f"{text!r} cannot be read: rows() takes nothing, and the others a column.")
    return Figure(function, Expression(inner) if inner else None)
