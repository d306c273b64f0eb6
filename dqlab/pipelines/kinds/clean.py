"""The step that applies saved fixes, and the types of the cleaned columns, which all batches must share."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import ClassVar, NamedTuple, Unpack

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import display, errors
from dqlab.common.types import FilePath
from dqlab.detectors.remedies.merging import differs, fits_a_float, objects
from dqlab.detectors.remedies.recipes import as_text, each
from dqlab.detectors.remedies.working_frame import WorkingFrame
from dqlab.pipelines import values
from dqlab.pipelines.kinds.base import (
    MEMORY_MB,
    Effect,
    Reasons,
    StepReport,
    Types,
    Uses,
    WholeOrBatch,
    Wiring,
    used_as,
)
from dqlab.repair import fix, running
from dqlab.repair.effects import Copies
from dqlab.repair.fixes import Fixes, fixes_in
from dqlab.repair.step import FixStep
from dqlab.table import arrow_types
from dqlab.table.expressions.functions import Use
from dqlab.table.hashing import hash_rows
from dqlab.validation.data.context import ValidationContext

_DEDUPE = "drop_duplicates"
_FIXES_OF_NUMBERS = ("clip", "blank_spikes", "blank_flat", "impute")
_CHOICES_OF_NUMBERS = ("min", "max", "mean", "median")
# Sets the count of a remark apart from those of columns.
_REMARK = "\0"


class Patch(NamedTuple):
    """The columns with a value for every row that came, and the positions of those that must go.

    `remarks` has the starts of sentences, each with the rows that it is about.
    """

    columns: dict[str, pa.Array]
    dropped: np.ndarray
    unfit: dict[str, np.ndarray]
    remarks: dict[str, np.ndarray]

    def part(self, start: int, end: int) -> "Patch":
        # A slice would take the whole column along to a worker.
        columns = {name: own.take(np.arange(start, end)) for name, own in self.columns.items()}
        unfit, remarks = (
            {name: values.between(np.sort(rows), start, end) for name, rows in own.items()}
            for own in (self.unfit, self.remarks)
        )
        return Patch(columns, values.between(self.dropped, start, end), unfit, remarks)


class Clean(WholeOrBatch):
    """Apply saved fixes. A row with a cell that is left unparsed is quarantined.

    Fixes that compare rows, such as drop_duplicates, see all rows in a pass of their own.

    Parameters
    ----------
    fixes
        `Fixes`, a list of fixes, or the path of their file, which each run reads again.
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
    >>> sales = pd.DataFrame({"shop": [" a", "b "]})
    >>> step = steps.clean([{"fix": "trim", "column": "shop"}])
    >>> job = dqlab.Pipeline([step]).run(sales, output=tempfile.mkdtemp(), catalogue=False)
    >>> pd.read_parquet(job.output)["shop"].tolist()
    ['a', 'b']
    """

    kind = "clean"
    example: ClassVar = {"fixes": [{"fix": "drop_duplicates"}]}

    def __init__(
        self,
        fixes: "Fixes | Sequence[fix.Fix | Mapping[str, object]] | FilePath",
        *,
        per_batch: bool = False,
        memory_mb: int = MEMORY_MB,
        **wiring: Unpack[Wiring],
    ) -> None:
        self.note_file("fixes", fixes)
        if isinstance(fixes, list):
            fixes = [fix.from_plain(one) if isinstance(one, Mapping) else one for one in fixes]
        self.all = fixes_in(Fixes.load(fixes) if isinstance(fixes, str | os.PathLike) else fixes)
        self.fixes = [fix.bare(one) for one in self.all if not one.question]
        for one in self.fixes:
            refuse_a_race(one.parameters.get("method"))
        super().__init__({"fixes": list(self.all)}, wiring)
        self.limit(per_batch, memory_mb)
        wide = [one for one in self.fixes if not all(step.is_row_local for step in _steps(one))]
        self.surveys = bool(wide) and not per_batch
        self.only_hashes = self.surveys and _can_hash(wide)

    def arguments(self) -> dict[str, object]:
        return self.given | {"fixes": [fix.to_plain(fix.bare(one)) for one in self.all]}

    def keeps(self, column: str) -> bool:
        return all(one.kind == _DEDUPE or one.column not in (None, column) for one in self.fixes)

    def uses(self, types: Types, looked_in: pa.Schema | None = None) -> Uses:
        for one in self.fixes:
            held = one.parameters
            if one.column is None:
                yield from used_as(Use.DUPLICATES, types)
                choices = (held.get("choices") or {}).items()
                yield from used_as(Use.VALUE, (name for name, how in choices if how in _CHOICES_OF_NUMBERS))
            elif one.kind != "trim":
                listed = [*(held.get("mapping") or ()), *(held.get("values") or ())]
                listed += [held[end] for end in ("low", "high") if held.get(end) is not None]
                has_numbers = listed and not any(isinstance(value, str) for value in listed)
                yield str(one.column), Use.VALUE if has_numbers or one.kind in _FIXES_OF_NUMBERS else Use.TEXT

    def fit(self, schema: pa.Schema) -> pa.Schema:
        used = [name for one in self.fixes for step in _steps(one) for name in step.labels]
        values.need(schema, used)
        if self.only_hashes:
            self.hashed = next(fix.task_of(one).assumed for one in self.fixes if one.kind == _DEDUPE)
            self.fixes = [one for one in self.fixes if one.kind != _DEDUPE]
        is_of_rows = any(one.column is None for one in self.fixes)
        self.used = [name for name in schema.names if is_of_rows or name in used]
        self.types = {name: schema.field(name).type for name in self.used}
        for one in (self.fixes[at] for at in running.in_order(list(map(fix.task_of, self.fixes)))):
            for name in self.used if one.column is None else [str(one.column)]:
                self.types[name] = type_after(one, name, self.types[name])
        return pa.schema((field.name, self.types.get(field.name, field.type)) for field in schema)

    def _working_frame(self, data: pa.RecordBatch | pa.Table) -> WorkingFrame:
        columns = {name: values.column(data, name) for name in self.used}
        return WorkingFrame.of(pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype))

    def _patch(self, data: pa.RecordBatch | pa.Table) -> Patch:
        columns, before = {name: values.column(data, name) for name in self.used}, self._working_frame(data)
        after, effects, _ = running.run(list(map(fix.task_of, self.fixes)), before)
        for one, effect in zip(self.fixes, effects, strict=True):
            # An imputer that finds nothing to go by leaves its gaps, which a rule can then judge.
            if effect.failure and one.kind != "impute":
                raise errors.BadValue(f"Cannot apply the fix '{one}'. {effect.failure}")
        unfit, rows = {}, after.rows.to_numpy()
        for name, old, new in zip(self.used, before.columns.values(), after.columns.values(), strict=True):
            if new is not old or columns[name].type != arrow_types.decoded(self.types[name]):
                cells = objects(old)
                cells[rows] = objects(new)
                columns[name], unfit[name] = typed_array(cells, arrow_types.decoded(self.types[name]))
        typed = {name: own.cast(self.types[name]) for name, own in columns.items()}
        remarks = {}
        for one, effect in zip(self.fixes, effects, strict=True):
            remarks[f"“{one}” deferred to the data in"] = np.array(effect.spared, dtype=int)
            for own in effect.conflicts:
                remarks[f"“{self.fixes[own.rival]}” and “{one}” conflict in"] = own.rows.to_numpy()
        return Patch(typed, np.setdiff1d(before.rows, rows), unfit, remarks)

    def partial(self, batch: pa.RecordBatch) -> pa.Table:
        if not self.only_hashes:
            return pa.table(batch.select(self.used))
        patch = self._patch(batch)
        table = ValidationContext.of(values.with_columns(batch, self._compared(batch, patch))).table
        is_unfit = np.isin(np.arange(batch.num_rows), np.concatenate([[], *patch.unfit.values()]))
        return pa.table({"row": pa.array(hash_rows(table, table.keys).view(np.int64), mask=is_unfit)})

    def _compared(self, batch: pa.RecordBatch, patch: Patch) -> dict[str, pa.Array]:
        """The columns that drop_duplicates sees changed: by the other fixes, or by those that it assumes."""
        if self.hashed is None:
            return patch.columns
        assumed = Copies(self._working_frame(batch)).after(self.hashed)
        changed = {str(step.labels[0]) for step in self.hashed}
        # One batch may parse to 1, and another, which has gaps, to 1.0.
        texts = {
            name: each(assumed.read(name), lambda v: v if isinstance(v, str) else as_text(v))
            for name in changed
        }
        return {name: pa.array(own, pa.large_string()) for name, own in texts.items()}

    def finalize(self, seen: pa.Table, sizes: list[int]) -> Sequence[object]:
        if not self.only_hashes:
            patch = self._patch(seen)
            return [patch.part(*span) for span in values.spans(sizes)]
        hashes = seen["row"].to_pandas(types_mapper=pd.ArrowDtype)
        repeats = np.flatnonzero(hashes.duplicated() & hashes.notna())
        return [values.between(repeats, *span) for span in values.spans(sizes)]

    def apply(self, batch: pa.RecordBatch, hint: object) -> Effect:
        patch = hint if isinstance(hint, Patch) else self._patch(batch)
        reasons, is_dropped = Reasons(batch.num_rows), np.zeros(batch.num_rows, dtype=bool)
        is_dropped[hint if isinstance(hint, np.ndarray) else patch.dropped] = True
        for name, rows in patch.unfit.items():
            reasons.add(rows[~is_dropped[rows]], f"{name} cannot be read as {self.types[name]}")
        counts, stays = {}, ~(is_dropped | reasons.is_bad)
        for name in patch.unfit:
            old, new = (own.to_pandas() for own in (values.column(batch, name), patch.columns[name]))
            counts[name] = int((differs(old, new) & stays).sum())
        counts |= {f"{_REMARK}{words}": len(rows) for words, rows in patch.remarks.items()}
        return Effect.sifted(values.with_columns(batch, patch.columns), reasons, is_dropped, counts)

    def report(self, counts: Counter[str]) -> StepReport:
        notes = [
            f"{name.removeprefix(_REMARK)} {display.count(n, 'cell')}."
            if name.startswith(_REMARK)
            else f"Changed {display.count(n, 'cell')} of {name}."
            for name, n in sorted(counts.items())
            if n
        ]
        if asked := sum(bool(one.question) for one in self.all):
            notes.append(f"{display.count(asked, 'question')} went unanswered, and unapplied.")
        return {"notes": [*super().report(counts)["notes"], *notes]}


def refuse_a_race(method: object) -> None:
    if method == "auto":
        raise errors.BadValue(
            "method='auto' races the imputers against the clock, so two runs could differ. "
            "Name the winner, which dq.compare_imputers(column).best gives."
        )


def _steps(one: fix.Fix) -> list[FixStep]:
    step, assumed = fix.task_of(one)
    return [*(assumed or ()), step]


def _can_hash(wide: Sequence[fix.Fix]) -> bool:
    """Whether all that compares rows is one way of dropping duplicates, for which a hash of each will do."""
    first = wide[0]
    return (
        first.kind == _DEDUPE
        and all(one == first for one in wide)
        and all(step.is_row_local for step in fix.task_of(first).assumed or ())
    )


def type_after(one: fix.Fix, name: str, dtype: pa.DataType) -> pa.DataType:
    """It goes by the fix alone. By the values, each batch could end with a type of its own."""
    held, plain = one.parameters, arrow_types.decoded(dtype)
    is_open = arrow_types.is_text(plain) or pa.types.is_null(plain)
    if one.kind == "parse_number" and is_open:
        if (decimals := held["exact_decimals"]) is None:
            return pa.float64()
        return pa.decimal128(38, decimals) if decimals else pa.int64()
    if one.kind == "parse_date" and is_open:
        unit = "ns" if (held["exact_decimals"] or 0) > 6 else "us"
        return pa.timestamp(unit, "UTC" if "%z" in held["formats"][0].lower() else None)
    new = [
        *held.get("mapping", {}).values(),
        *([held.get("low"), held.get("high")] if one.kind == "clip" else []),
    ]
    if not arrow_types.is_text(plain) and any(isinstance(value, str) for value in new):
        return pa.string()
    averages = (held.get("choices") or {}).get(name) in ("mean", "median")
    has_fractions = averages or any(isinstance(value, float) and value % 1 for value in new)
    return pa.float64() if pa.types.is_integer(plain) and has_fractions else dtype


def typed_array(cells: np.ndarray, dtype: pa.DataType) -> tuple[pa.Array, np.ndarray]:
    """Also gives the positions of the cells that the type cannot hold, which become missing."""
    if arrow_types.is_text(dtype):
        return pa.array([cell if cell is None else str(cell) for cell in cells], dtype), np.zeros(0, int)
    is_unfit = np.fromiter((cell is not None and not _fits(cell, dtype) for cell in cells), bool, len(cells))
    cells[is_unfit] = None
    if pa.types.is_decimal(dtype):
        typed = pa.array([cell if cell is None else Decimal(str(cell)) for cell in cells], dtype)
    elif pa.types.is_floating(dtype):
        typed = pa.array(cells.astype(float), from_pandas=True).cast(dtype, safe=False)
    elif pa.types.is_integer(dtype):
        typed = pa.array([cell if cell is None else int(cell) for cell in cells], dtype)
    elif getattr(dtype, "unit", "") == "ns":  # By itself, Arrow would take microseconds.
        typed = pa.array(cells, dtype)
    else:
        typed = pa.array(cells, from_pandas=True).cast(dtype)
    return typed, np.flatnonzero(is_unfit)


def _fits(cell: object, dtype: pa.DataType) -> bool:
    """A number or a time fits if it keeps every digit."""
    if isinstance(cell, pd.Timestamp):
        return not cell.nanosecond or getattr(dtype, "unit", "") == "ns"
    if isinstance(cell, str) or not isinstance(cell, int | float | Decimal):
        return not isinstance(cell, str)
    if pa.types.is_floating(dtype):
        return isinstance(cell, float) or fits_a_float(cell)
    if pa.types.is_integer(dtype):
        limits = np.iinfo(dtype.to_pandas_dtype())
        return limits.min <= cell <= limits.max and not cell % 1
    if pa.types.is_decimal(dtype):
        own = Decimal(str(cell))
        return (
            own.is_finite()
            and own.adjusted() < dtype.precision - dtype.scale
            and round(Fraction(own), dtype.scale) == own
        )
    return True
