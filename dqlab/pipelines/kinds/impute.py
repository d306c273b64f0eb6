"""The step that fills missing values."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import ClassVar, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import arguments, display, errors
from dqlab.common.types import Columns
from dqlab.imputation import methods
from dqlab.imputation.pool.base import POOL
from dqlab.pipelines import values
from dqlab.pipelines.expressions import Expression
from dqlab.pipelines.kinds.aggregate import Aggregation, Grouping
from dqlab.pipelines.kinds.base import (
    MEMORY_MB,
    Effect,
    StepReport,
    Types,
    Uses,
    WholeOrBatch,
    Wiring,
    names,
    used_as,
)
from dqlab.pipelines.kinds.clean import refuse_a_race
from dqlab.quality import DataQuality
from dqlab.table import arrow_types
from dqlab.table.expressions.functions import Operand, Use
from dqlab.validation.rule_files import serialization

_FROM_TOTALS = ("mean", "median", "mode")


class ImputeStep(WholeOrBatch):
    """Fill missing values. Types are kept, so whole numbers are rounded.

    "mean", "median" and "mode" come from totals. Other methods get the whole columns.

    Parameters
    ----------
    columns
        The columns to fill.
    method
        A name from `dqlab.imputers()`. "auto" is refused, as its choice depends on the clock.
    value
        A constant to fill with, in place of a method.
    by
        The columns whose values make a group. Each group is filled on its own.
    time
        The column that puts the rows in order.
    using
        Other columns that the imputer may read.
    max_gap
        The longest run of missing values to fill.
    seed
        For imputers that draw at random.
    per_batch
        Take each batch on its own. The result then depends on how the batches fall.
    memory_mb
        The most memory for the columns that must be seen whole.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"shop": ["a", "a", "b"], "price": [1.0, None, 4.0]})
    >>> step = steps.impute("price", method="mean", by="shop")
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> pd.read_parquet(job.output)["price"].tolist()
    [1.0, 1.0, 4.0]
    """

    kind = "impute"
    example: ClassVar = {"columns": "x", "method": "median"}

    def __init__(
        self,
        columns: Columns,
        *,
        method: str | None = None,
        value: object = None,
        by: Columns = None,
        time: str | None = None,
        using: Columns = None,
        max_gap: int | None = None,
        seed: int = 0,
        per_batch: bool = False,
        memory_mb: int = MEMORY_MB,
        **wiring: Unpack[Wiring],
    ) -> None:
        self.columns, self.by, self.using = names(columns, "columns"), names(by, "by"), names(using, "using")
        if not self.columns or (method is None) == (value is None):
            raise errors.BadValue("impute takes columns, and either a method or a value.")
        refuse_a_race(method)
        self.method = None if method is None else arguments.text(method, "method")
        self.value = arguments.scalar(serialization.read(value), "value")
        self.time = None if time is None else str(time)
        self.max_gap = arguments.optional_count(max_gap, "max_gap")
        self.seed = arguments.optional_count(seed, "seed")
        if value is not None and (self.by or self.using or time or max_gap):
            raise errors.BadValue("A value fills every gap. by, time, using and max_gap go with a method.")
        given = {"columns": self.columns, "method": method, "value": serialization.written(self.value)}
        given |= {"by": self.by or None, "time": self.time, "using": self.using or None}
        super().__init__(given | {"max_gap": self.max_gap, "seed": self.seed or None}, wiring)
        self.limit(per_batch, memory_mb)
        self.surveys = method is not None and not per_batch
        self.merges = self.surveys and method in _FROM_TOTALS and max_gap is None

    def functions(self) -> Mapping[str, object]:
        return {name: own[0] for name, own in methods.DEFINED.items() if name == self.method}

    def keeps(self, column: str) -> bool:
        return column not in self.columns

    def uses(self, types: Types, looked_in: pa.Schema | None = None) -> Uses:
        use = Use.NUMBER if self.method in ("mean", "median") else Use.VALUE
        yield from used_as(Use.TEXT if isinstance(self.value, str) else use, self.columns)
        yield from used_as(Use.KEY, self.by)
        yield from used_as(Use.VALUE, [*self.using, *filter(None, [self.time])])

    def fit(self, schema: pa.Schema) -> pa.Schema:
        self.used = list(dict.fromkeys([*self.columns, *self.by, *filter(None, [self.time]), *self.using]))
        values.need(schema, self.used)
        self.own_method = self.functions().get(self.method or "", self.method)
        if isinstance(self.own_method, str):
            methods.built_in(self.own_method)
        if self.merges:
            figures = [Aggregation(str(self.method), Expression(f"v{at}")) for at in range(len(self.columns))]
            self.grouping = Grouping([f"by{at}" for at in range(len(self.by))], figures)
            for name in () if self.method == "mode" else self.columns:
                if not arrow_types.is_number(dtype := arrow_types.decoded(schema.field(name).type)):
                    raise errors.BadType(f"{name} is {dtype}, which has no {self.method}. Try mode.")
            self.grouping.result(self.partial(values.empty(schema)))
        for name in self.columns if self.method is None else ():
            self._constant(schema.field(name))
        return schema

    def _constant(self, field: pa.Field) -> pa.Scalar:
        try:
            return pa.scalar(self.value).cast(arrow_types.decoded(field.type))
        except values.ARROW_FAULTS:
            raise errors.BadType(f"{field.name} is {field.type}, which cannot hold {self.value!r}.") from None

    def partial(self, batch: pa.RecordBatch) -> pa.Table:
        if not self.merges:
            return pa.table(batch.select(self.used))
        own = {f"by{at}": batch[name] for at, name in enumerate(self.by)}
        for at, name in enumerate(self.columns):
            known = values.column(batch, name)
            is_float = pa.types.is_floating(known.type)
            own[f"v{at}"] = pc.if_else(pc.is_finite(known), known, None) if is_float else known
        return self.grouping.partial(pa.record_batch(own))

    def merge(self, seen: pa.Table) -> pa.Table:
        return self.grouping.merge(seen)

    def finalize(self, seen: pa.Table, sizes: list[int]) -> Sequence[object] | None:
        if not self.merges:
            filled = self._imputed(seen)
            return [[own.take(np.arange(*span)) for own in filled] for span in values.spans(sizes)]
        self.keys, self.figures = self.grouping.result(seen)
        pooled = seen.drop_columns(self.grouping.keys).append_column(
            "k0", pa.array(np.zeros(len(seen), "i1"))
        )
        self.overall = [own[0] for own in Grouping([], self.grouping.figures).result(pooled)[1]]
        return None

    def _imputed(self, data: pa.RecordBatch | pa.Table) -> list[pa.Array]:
        table = pa.table({name: values.column(data, name) for name in self.used})
        if gappy := [name for name in self.columns if 0 < table[name].null_count < len(table)]:
            self._refuse_mixed_series(table)
            # A method that is named needs no time to be chosen.
            options = {"max_gap": self.max_gap or math.inf, "budget": 0.01, "progress": False}
            dq = DataQuality(table, time=self.time, by=self.by or None, keep_rows=len(table))
            with self.recording():
                table = dq.impute(gappy, method=self.own_method, seed=self.seed or 0, **options).data  # type: ignore[arg-type]
        return [table[name].combine_chunks() for name in self.columns]

    def _refuse_mixed_series(self, table: pa.Table) -> None:
        """The step does not see the column that tells them apart, and would fill one from another."""
        if not self.time or not self.method or self.method not in POOL or not POOL[self.method].uses_order:
            return
        labels = [name for name in self.using if not pa.types.is_floating(table[name].type)]
        keys = table.select([*dict.fromkeys([*self.by, self.time, *labels])]).to_pandas()
        sizes = keys.dropna(subset=self.time).value_counts(dropna=False)
        # Events share a stamp by chance. Series that run side by side share most stamps equally often.
        if len(sizes) > 2 and (usual := sizes.mode()[0]) > 1 and (sizes == usual).mean() > 0.5:
            raise errors.BadValue(
                f"Most values of {self.time} have {usual:,} rows, so these are several series. "
                "Name the columns that tell them apart with by=."
            )

    def _fills(self, batch: pa.RecordBatch) -> Sequence[Operand]:
        if self.method is None:
            return [self._constant(batch.schema.field(name)) for name in self.columns]
        if not self.merges:
            return self._imputed(batch)
        if not self.by:
            return self.overall
        groups = values.matches([values.key(batch, name) for name in self.by], self.keys)
        return [
            pc.coalesce(own.take(groups), rest) for own, rest in zip(self.figures, self.overall, strict=True)
        ]

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        columns, counts = {}, dict[str, int]()
        for name, fill in zip(
            self.columns, hint if isinstance(hint, list) else self._fills(batch), strict=True
        ):
            old = values.column(batch, name)
            if pa.types.is_integer(old.type) and pa.types.is_floating(fill.type):
                fill = pc.round(fill)
            new = pc.coalesce(old, fill.cast(old.type, safe=False))
            counts |= {f"filled {name}": old.null_count - new.null_count, f"left {name}": new.null_count}
            columns[name] = new.cast(batch.schema.field(name).type)
        return Effect(values.with_columns(batch, columns), counts=counts)

    def report(self, counts: Counter[str]) -> StepReport:
        notes = [
            f"Filled {display.count(counts[f'filled {name}'], 'cell')} of {name}"
            + (f", and left {left:,} missing." if (left := counts[f"left {name}"]) else ".")
            for name in self.columns
        ]
        return {"notes": [*super().report(counts)["notes"], *notes]}
