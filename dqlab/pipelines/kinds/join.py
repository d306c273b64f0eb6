"""The step that adds the columns of a look-up table."""

import copy
from collections import Counter
from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import arguments, display, errors
from dqlab.common.types import Columns
from dqlab.pipelines import values
from dqlab.pipelines.kinds.base import (
    Effect,
    Reasons,
    Step,
    StepReport,
    Types,
    Uses,
    Wiring,
    checked_name,
    names,
)
from dqlab.pipelines.kinds.lookup import Lookup, TableSource
from dqlab.table import arrow_types, parsing
from dqlab.table.expressions.functions import Use
from dqlab.table.expressions.uses import use_beside


class Join(Step):
    """Add the columns of the one row of a look-up table that has the same key.

    Parameters
    ----------
    table
        A frame, a path, or a mapping of `source` and reading options. It is held in memory.
    on
        The key's columns.
    lookup
        The name of another step's output, in place of `table`.
    references
        The table's key columns, if they are not called as in `on`.
    columns
        The table's columns to add. The default is all but its key.
    prefix
        Put before the name of each added column.
    unmatched
        What becomes of a row with no match: "keep", "drop" or "quarantine".
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.join(pd.DataFrame({"shop": ["a", "b"], "city": ["Oslo", "Rome"]}), on="shop")
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> pd.read_parquet(job.output)["city"].tolist()
    ['Oslo', 'Oslo', 'Rome']
    """

    kind = "join"
    table: pa.Table = None

    def __init__(
        self,
        table: TableSource | None = None,
        *,
        on: Columns,
        lookup: str | None = None,
        references: Columns = None,
        columns: Columns = None,
        prefix: str = "",
        unmatched: str = "keep",
        **wiring: Unpack[Wiring],
    ) -> None:
        if (table is None) == (lookup is None):
            raise errors.BadValue(
                "join takes either a table, or as lookup the name of another step's output."
            )
        self.lookup = "" if lookup is None else checked_name(lookup, "lookup")
        self.source = None if table is None else Lookup(table)
        self.ours, self.taken = names(on, "on"), names(columns, "columns")
        self.theirs = names(references, "references") or self.ours
        if not self.ours or len(self.theirs) != len(self.ours):
            raise errors.BadValue("on needs a column or several, and references as many.")
        self.prefix = arguments.text(prefix, "prefix")
        self.unmatched = arguments.choice("keep", "drop", "quarantine")(unmatched, "unmatched")
        given = {"table": self.source, "lookup": lookup, "on": self.ours, "columns": self.taken or None}
        given |= {"references": None if references is None else self.theirs, "prefix": prefix or None}
        super().__init__(given | {"unmatched": unmatched}, wiring)

    @property
    def inputs(self) -> list[str]:
        return [self.input, *filter(None, [self.lookup])]

    @property
    def lookups(self) -> Sequence[Lookup]:
        return [self.source] if self.source else []

    def arguments(self) -> dict[str, object]:
        return self.given | ({"table": self.source.to_plain()} if self.source else {})

    def keeps(self, column: str) -> bool:
        added = self.taken or (self.source.table().column_names if self.source else None)
        return column in self.ours or (added is not None and column not in [self.prefix + n for n in added])

    def uses(self, types: Types, looked_in: pa.Schema | None = None) -> Uses:
        theirs = self.source.table().schema if self.source else looked_in or pa.schema([])
        for ours, name in zip(self.ours, self.theirs, strict=True):
            if name in theirs.names:
                yield ours, use_beside(theirs.field(name).type) or Use.TEXT

    def partial(self, batch: pa.RecordBatch) -> pa.Table:
        return pa.table(batch)

    def looking_in(self, table: pa.Table) -> "Join":
        """With the rows of the output that `lookup` names."""
        own = copy.copy(self)
        own.table = table
        return own

    def fit(self, schema: pa.Schema) -> pa.Schema:
        table = self.source.table() if self.source else self.table
        values.need(schema, self.ours)
        values.need(table.schema, [*self.theirs, *self.taken], "look-up column")
        taken = self.taken or [name for name in table.column_names if name not in self.theirs]
        if both := [name for name in taken if self.prefix + name in schema.names]:
            raise errors.BadValue(
                f"Both tables have {display.listing(both)}. Give a prefix, or list the columns."
            )
        pairs = list(zip(self.ours, self.theirs, strict=True))
        self.added = {self.prefix + name: table[name].combine_chunks() for name in taken}
        table = table.select(self.theirs).append_column("", pa.array(np.arange(table.num_rows)))
        for ours, theirs in pairs:
            table = _with_key_read(table, theirs, arrow_types.decoded(schema.field(ours).type))
        self.types = [_common(schema.field(ours), table.schema.field(theirs)) for ours, theirs in pairs]
        for name in self.theirs:  # As in SQL, a missing key matches nothing.
            table = table.filter(values.column(table, name).is_valid())
        self.keys = self._keys(table, self.theirs)
        self.spellings = list(map(values.spelling_of, self.keys))
        self.added = {name: own.take(table.columns[-1].combine_chunks()) for name, own in self.added.items()}
        firsts = values.matches(self.keys, self.keys).to_numpy()
        if len(repeats := np.flatnonzero(firsts != np.arange(len(firsts)))):
            key = ", ".join(display.quoted(own[repeats[0]].as_py()) for own in self.keys)
            raise errors.BadValue(
                f"The look-up table has the key {key} more than once, which would multiply rows. "
                "Give it one row for each key."
            )
        self.table, self.source, self.given = None, None, {}  # Workers need only the keys and the columns.
        return super().fit(schema)

    def _keys(self, batch: pa.RecordBatch | pa.Table, columns: list[str]) -> list[pa.Array]:
        return [values.key(batch, name).cast(dtype) for name, dtype in zip(columns, self.types, strict=True)]

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        keys = self._keys(batch, self.ours)
        for at, (own, known, spelling) in enumerate(zip(keys, self.keys, self.spellings, strict=True)):
            if spelling:
                keys[at] = pc.if_else(pc.is_in(own, known), own, values.spelled_like(own, known, spelling))
        found = values.matches(keys, self.keys)
        batch = values.with_columns(batch, {name: own.take(found) for name, own in self.added.items()})
        counts = {"unmatched": found.null_count}
        if self.unmatched == "keep":
            return Effect(batch, counts=counts)
        reasons, is_lone = Reasons(batch.num_rows), values.flags(pc.is_null(found))
        if self.unmatched == "quarantine":
            reasons.add(np.flatnonzero(is_lone), f"{', '.join(self.ours)} must be in the look-up table")
        return Effect.sifted(batch, reasons, is_lone, counts)

    def report(self, counts: Counter[str]) -> StepReport:
        lone = counts["unmatched"]
        return {"notes": [f"No match was found for {display.count(lone, 'row')}."] if lone else []}


def _with_key_read(table: pa.Table, name: str, ours: pa.DataType) -> pa.Table:
    """Beside numbers or times, a key of text that mostly spells them is those. A stray matches nothing."""
    if not (arrow_types.is_number(ours) or pa.types.is_temporal(ours)):
        return table
    text = values.column(table, name)
    if not arrow_types.is_text(text.type) or not (reading := parsing.infer(text, share=0.5)) or reading.doubt:
        return table
    read = parsing.parse(text, reading.spelling).values
    return table.set_column(table.column_names.index(name), name, read)


def _common(ours: pa.Field, theirs: pa.Field) -> pa.DataType:
    both = [pa.schema([("key", arrow_types.decoded(own.type))]) for own in (ours, theirs)]
    try:
        return pa.unify_schemas(both, promote_options="permissive").field(0).type
    except pa.ArrowException:
        raise errors.BadType(
            f"The key {ours.name} is {ours.type}, but the look-up table's {theirs.name} is {theirs.type}. "
            "Cast one of them first."
        ) from None
