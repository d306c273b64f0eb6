"""The step that changes the types of columns."""

from collections.abc import Mapping
from typing import ClassVar, Unpack

import numpy as np
import pyarrow as pa

from dqlab.common import errors
from dqlab.io import options
from dqlab.io.types import cells
from dqlab.pipelines import sources, values
from dqlab.pipelines.kinds.base import Effect, Reasons, Step, Types, Uses, Wiring, by_column, used_as
from dqlab.table import arrow_types
from dqlab.table.expressions.functions import Use
from dqlab.table.parsing import markers, numbers
from dqlab.table.parsing.arrays import matching
from dqlab.table.parsing.spelling import Spelling, is_numeric


class Cast(Step):
    """Change the types of columns. A row with a value that its new type cannot hold is quarantined.

    Parameters
    ----------
    columns
        Names, each with its type, as in the `schema` of `dqlab.read`.
    decimal, day_first
        How numbers and dates are written in text, as for `dqlab.read`.
    **wiring
        `name`, `input` and `output`, as for every step.

    Examples
    --------
    >>> import tempfile, dqlab, pandas as pd
    >>> from dqlab.pipelines import steps
    >>> sales = pd.DataFrame({"price": ["1,5", "4"]})
    >>> step = steps.cast({"price": "float64"}, decimal=",")
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> pd.read_parquet(job.output)["price"].tolist()
    [1.5, 4.0]
    """

    kind = "cast"
    example: ClassVar = {"columns": {"x": "text"}}

    def __init__(
        self,
        columns: Mapping[str, object],
        *,
        decimal: str | None = None,
        day_first: bool | None = None,
        **wiring: Unpack[Wiring],
    ) -> None:
        options.checked(given := {"decimal": decimal, "day_first": day_first})
        types = sources.types_of(by_column(columns, "columns", "{flight: text}"))
        self.spellings = {
            name: Spelling(
                dtype, decimal or ".", decimal == ".", day_first, gave=True, decimal_is_sure=bool(decimal)
            )
            for name, dtype in types.items()
        }
        super().__init__({"columns": sources.plain_types(types), **given}, wiring)

    def keeps(self, column: str) -> bool:
        return column not in self.spellings

    def uses(self, types: Types, looked_in: pa.Schema | None = None) -> Uses:
        return used_as(Use.TEXT, (name for name, own in self.spellings.items() if cells.is_text(own.type)))

    def fit(self, schema: pa.Schema) -> pa.Schema:
        values.need(schema, self.spellings)
        for name, spelling in self.spellings.items():
            old, new = arrow_types.decoded(schema.field(name).type), arrow_types.decoded(spelling.type)
            try:
                if not arrow_types.is_text(old) and not arrow_types.is_text(new):
                    pa.nulls(1, old).cast(new)
            except pa.ArrowException:
                raise errors.BadType(f"{name} is {old}, which cannot be cast to {new}.") from None
        return super().fit(schema)

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        reasons, columns = Reasons(batch.num_rows), {}
        for name, spelling in self.spellings.items():
            old = values.column(batch, name)
            columns[name], lost = _converted(old, spelling)
            if lost is None:
                continue
            reasons.add(np.flatnonzero(values.flags(lost)), f"{name} cannot be read as {spelling.type}")
            if len(unclear := _unclear_rows(old, spelling)):
                reasons.add(unclear, f"{name} may have a thousands point: set decimal")
        return Effect.sifted(values.with_columns(batch, columns), reasons)


def _unclear_rows(old: pa.Array, spelling: Spelling) -> np.ndarray:
    """Beside values with a decimal comma, 1.200 must not pass as 1.2."""
    if spelling.decimal_is_sure or not (cells.is_text(old.type) and is_numeric(spelling.type)):
        return np.zeros(0, np.int64)
    text = markers.present(old.cast(pa.large_string()))
    has_commas = numbers.votes(text).decimal == ","
    return np.flatnonzero(matching(text, numbers.EITHER_WAY["."]) & has_commas)


def _converted(old: pa.Array, spelling: Spelling) -> tuple[pa.Array, pa.Array | None]:
    new = spelling.type
    if cells.is_text(new):
        return cells.as_text(old).cast(arrow_types.decoded(new)).cast(new), None
    if pa.types.is_boolean(old.type) and arrow_types.is_number(new):
        old = old.cast(pa.int8())
    is_local = pa.types.is_date(old.type) or (pa.types.is_timestamp(old.type) and not old.type.tz)
    if is_local and getattr(new, "tz", None):  # Arrow's cast would take it for UTC.
        old = cells.as_text(old)
    return cells.converted(old, spelling)
