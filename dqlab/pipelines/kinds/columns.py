"""The steps that pick rows and columns, and work out new columns."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Unpack

import pyarrow as pa

from dqlab.common import errors
from dqlab.common.types import Columns
from dqlab.pipelines import values
from dqlab.pipelines.expressions import Expression, Mention
from dqlab.pipelines.kinds.base import Effect, Step, Types, Wanted, Wiring, by_column, names
from dqlab.table.expressions.functions import Use


class Select(Step):
    """Keep, drop or rename columns.

    Parameters
    ----------
    columns
        The columns to keep, in this order.
    drop
        The columns to leave out, in place of `columns`.
    rename
        Old names, each with its new one.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.select(["price"], rename={"price": "cost"})
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> list(pd.read_parquet(job.output))
    ['cost']
    """

    kind = "select"
    example: ClassVar = {"columns": ["x"]}

    def __init__(
        self,
        columns: Columns = None,
        *,
        drop: Columns = None,
        rename: Mapping[str, str] | None = None,
        **wiring: Unpack[Wiring],
    ) -> None:
        self.kept, self.dropped = names(columns, "columns"), names(drop, "drop")
        given = {} if rename is None else by_column(rename, "rename", "{old: new}")
        self.renamed = {old: str(new) for old, new in given.items()}
        if (self.kept and self.dropped) or not (self.kept or self.dropped or self.renamed):
            raise errors.BadValue("select takes either columns or drop, or only rename.")
        held = {"columns": self.kept, "drop": self.dropped, "rename": self.renamed}
        super().__init__({name: value or None for name, value in held.items()}, wiring)

    def reads(self, wanted: Wanted) -> Wanted:
        return set(self.kept) or None

    def keeps(self, column: str) -> bool:
        return column not in {*self.renamed, *self.renamed.values()}

    def fit(self, schema: pa.Schema) -> pa.Schema:
        values.need(schema, [*self.kept, *self.dropped])
        self.kept = self.kept or [name for name in schema.names if name not in self.dropped]
        if not self.kept:
            raise errors.BadValue("No column would be left.")
        values.need(pa.schema(map(schema.field, self.kept)), self.renamed)
        self.new_names = names([self.renamed.get(name, name) for name in self.kept], "The result of rename")
        return super().fit(schema)

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        batch = batch.select(self.kept)
        return Effect(batch.rename_columns(self.new_names) if self.renamed else batch)


class Filter(Step):
    """Keep the rows that meet a condition.

    Parameters
    ----------
    where
        An expression, as in the `where` of a rule. A comparison with a missing value is false.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.filter("price * 2 > 3")
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> pd.read_parquet(job.output)["shop"].tolist()
    ['b']
    """

    kind = "filter"
    example: ClassVar = {"where": "x > 1"}

    def __init__(self, where: str, **wiring: Unpack[Wiring]) -> None:
        self.condition = Expression(where)
        super().__init__({"where": where}, wiring)

    def reads(self, wanted: Wanted) -> Wanted:
        return None if wanted is None else wanted | {*self.condition.columns}

    def keeps(self, column: str) -> bool:
        return True

    def mentions(self, types: Types) -> Iterator[Mention]:
        return self.condition.mentions(types, Use.BOOLEAN)

    def fit(self, schema: pa.Schema) -> pa.Schema:
        values.need(schema, self.condition.columns)
        return super().fit(schema)

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        kept = self.condition.values(batch, is_condition=True)
        return Effect(batch.filter(kept), kept)


class Derive(Step):
    """Add or replace columns.

    Parameters
    ----------
    columns
        Names, each with its expression. An expression may use the columns before it.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.derive({"cents": "coalesce(price, 0) * 100"})
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> pd.read_parquet(job.output)["cents"].tolist()
    [100.0, 0.0, 400.0]
    """

    kind = "derive"
    example: ClassVar = {"columns": {"y": "x * 2"}}

    def __init__(self, columns: Mapping[str, str | float], **wiring: Unpack[Wiring]) -> None:
        given = by_column(columns, "columns", "{hours: air_time / 60}")
        self.formulas = {
            name: Expression(repr(text) if isinstance(text, int | float) else text)
            for name, text in given.items()
        }
        super().__init__({"columns": given}, wiring)

    def reads(self, wanted: Wanted) -> Wanted:
        used = {name for formula in self.formulas.values() for name in formula.columns}
        return None if wanted is None else wanted | used

    def keeps(self, column: str) -> bool:
        return column not in self.formulas

    def mentions(self, types: Types) -> Iterator[Mention]:
        made: set[str] = set()
        for name, formula in self.formulas.items():
            known = {column: dtype for column, dtype in types.items() if column not in made}
            yield from (own for own in formula.mentions(known) if own.column not in made)
            made.add(name)

    def fit(self, schema: pa.Schema) -> pa.Schema:
        batch = values.empty(schema)
        for name, formula in self.formulas.items():
            values.need(batch.schema, formula.columns)
            batch = values.with_columns(batch, {name: formula.values(batch)})
        return batch.schema

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        for name, formula in self.formulas.items():
            batch = values.with_columns(batch, {name: formula.values(batch)})
        return Effect(batch)
