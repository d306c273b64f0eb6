"""The step that applies saved fixes."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab import display, errors
from dqlab.constraints.sheet import Sheet
from dqlab.pipelines import values
from dqlab.pipelines.kinds.base import MEMORY_MB, Effect, Reasons, WholeOrBatch, between, spans
from dqlab.repair import fix, running
from dqlab.repair.fixes import Fixes, fixes_in
from dqlab.repair.slate import Slate, differs, objects
from dqlab.tables.hashing import hash_rows

_OF_ONE_ROW = ("trim", "blank", "clip", "map", "correct", "parse_number", "parse_date")
_DEDUPE = "drop_duplicates"


class Patch(NamedTuple):
    """The columns with a value for every row that came, and the positions of those that must go."""

    columns: dict[str, pa.Array]
    dropped: np.ndarray
    unfit: dict[str, np.ndarray]

    def part(self, start: int, end: int) -> "Patch":
        # A slice would take the whole column along to a worker.
        columns = {name: own.take(np.arange(start, end)) for name, own in self.columns.items()}
        unfit = {name: between(rows, start, end) for name, rows in self.unfit.items()}
        return Patch(columns, between(self.dropped, start, end), unfit)


class Clean(WholeOrBatch):
    """Applies `fixes`: Fixes, or the path of their file. A row with a cell left unparsed is quarantined.

    Fixes that compare rows, such as drop_duplicates, see all rows in a pass of their own, which holds up to
    `memory_mb` of their columns. With `per_batch`, they see one batch at a time instead.
    """

    kind = "clean"

    def __init__(
        self, fixes: Any, *, per_batch: bool = False, memory_mb: int = MEMORY_MB, **wiring: Any
    ) -> None:
        if isinstance(fixes, list):
            fixes = [fix.from_plain(one) if isinstance(one, Mapping) else one for one in fixes]
        self.all = fixes_in(Fixes.load(fixes) if isinstance(fixes, str | os.PathLike) else fixes)
        self.fixes = [fix.Fix(one._step) for one in self.all if not one.question]
        for one in self.fixes:
            refuse_a_race(one.parameters.get("method"))
        super().__init__({"fixes": list(self.all)}, wiring)
        self.limit(per_batch, memory_mb)
        wide = {one.kind for one in self.fixes} - {*_OF_ONE_ROW}
        self.surveys, self.only_hashes = bool(wide) and not per_batch, wide == {_DEDUPE} and not per_batch

    def arguments(self) -> dict[str, Any]:
        return self.given | {"fixes": [fix.to_plain(fix.Fix(f._step, question=f.question)) for f in self.all]}

    def fit(self, schema: pa.Schema) -> pa.Schema:
        used = [name for one in self.fixes for name in _columns(one)]
        values.need(schema, used)
        if self.only_hashes:
            self.fixes = [one for one in self.fixes if one.kind != _DEDUPE]
        is_of_rows = any(one.column is None for one in self.fixes)
        self.used = [name for name in schema.names if is_of_rows or name in used]
        self.types = {name: schema.field(name).type for name in self.used}
        for one in self.fixes:
            for name in self.used if one.column is None else [one.column]:
                self.types[name] = _type_after(one, name, self.types[name])
        return pa.schema((field.name, self.types.get(field.name, field.type)) for field in schema)

    def _patch(self, data: Any) -> Patch:
        columns = {name: values.column(data, name) for name in self.used}
        before = Slate.of(pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype))
        after, effects, _ = running.run([one._step for one in self.fixes], before)
        for one, effect in zip(self.fixes, effects, strict=True):
            # An imputer that finds nothing to go by leaves its gaps, which a rule can then judge.
            if effect.failure and one.kind != "impute":
                raise errors.BadValue(f"Cannot apply the fix '{one}'. {effect.failure}")
        unfit, rows = {}, after.rows.to_numpy()
        for name, old, new in zip(self.used, before.columns.values(), after.columns.values(), strict=True):
            if new is not old or columns[name].type != values.decoded(self.types[name]):
                cells = objects(old)
                cells[rows] = objects(new)
                columns[name], unfit[name] = _typed(cells, values.decoded(self.types[name]))
        typed = {name: own.cast(self.types[name]) for name, own in columns.items()}
        return Patch(typed, np.setdiff1d(before.rows, rows), unfit)

    def look(self, batch: pa.RecordBatch) -> pa.Table:
        if not self.only_hashes:
            return pa.table(batch.select(self.used))
        patch = self._patch(batch)
        table = Sheet.of(values.with_columns(batch, patch.columns)).table
        is_unfit = np.isin(np.arange(batch.num_rows), np.concatenate([[], *patch.unfit.values()]))
        return pa.table({"row": pa.array(hash_rows(table, table.keys).view(np.int64), mask=is_unfit)})

    def learn(self, seen: pa.Table, sizes: list[int]) -> list[Any]:
        if not self.only_hashes:
            patch = self._patch(seen)
            return [patch.part(*span) for span in spans(sizes)]
        hashes = seen["row"].to_pandas(types_mapper=pd.ArrowDtype)
        repeats = np.flatnonzero(hashes.duplicated() & hashes.notna())
        return [between(repeats, *span) for span in spans(sizes)]

    def apply(self, batch: pa.RecordBatch, hint: Any) -> Effect:
        patch = hint if isinstance(hint, Patch) else self._patch(batch)
        reasons, is_dropped = Reasons(batch.num_rows), np.zeros(batch.num_rows, dtype=bool)
        is_dropped[hint if self.only_hashes else patch.dropped] = True
        for name, rows in patch.unfit.items():
            reasons.add(rows[~is_dropped[rows]], f"{name} cannot be read as {self.types[name]}")
        counts, stays = {}, ~(is_dropped | reasons.is_bad)
        for name in patch.unfit:
            old, new = (own.to_pandas() for own in (values.column(batch, name), patch.columns[name]))
            counts[name] = int((differs(old, new) & stays).sum())
        return Effect.sifted(values.with_columns(batch, patch.columns), reasons, is_dropped, counts)

    def report(self, counts: Counter[str]) -> dict[str, Any]:
        notes = [f"Changed {display.count(n, 'cell')} of {name}." for name, n in sorted(counts.items()) if n]
        if asked := sum(bool(one.question) for one in self.all):
            notes.append(f"{display.count(asked, 'question')} went unanswered, and unapplied.")
        return {"notes": [*super().report(counts)["notes"], *notes]}


def refuse_a_race(method: Any) -> None:
    if method == "auto":
        raise errors.BadValue(
            "method='auto' races the imputers against the clock, so two runs could differ. "
            "Name the winner, which dq.compare_imputers(column).best gives."
        )


def _columns(one: fix.Fix) -> Sequence[Any]:
    held = one.parameters
    single = [held[name] for name in ("column", "by", "time") if held.get(name) is not None]
    return [*single, *(label for name in ("groups", "key", "choices") for label in held.get(name) or ())]


def _type_after(one: fix.Fix, name: str, dtype: pa.DataType) -> pa.DataType:
    """It goes by the fix alone. By the values, each batch could end with a type of its own."""
    held, plain = one.parameters, values.decoded(dtype)
    is_open = values.is_text(plain) or pa.types.is_null(plain)
    if one.kind == "parse_number" and is_open:
        return pa.float64()
    if one.kind == "parse_date" and is_open:
        return pa.timestamp("us", "UTC" if "%z" in held["formats"][0] else None)
    new = [*held.get("mapping", {}).values(), *[held.get("low"), held.get("high")] * (one.kind == "clip")]
    if not values.is_text(plain) and any(isinstance(value, str) for value in new):
        return pa.string()
    averages = (held.get("choices") or {}).get(name) in ("mean", "median")
    has_fractions = averages or any(isinstance(value, float) and value % 1 for value in new)
    return pa.float64() if pa.types.is_integer(plain) and has_fractions else dtype


def _typed(cells: np.ndarray, dtype: pa.DataType) -> tuple[pa.Array, np.ndarray]:
    """Also gives the positions of the cells that the type cannot hold, which become missing."""
    if values.is_text(dtype):
        return pa.array([cell if cell is None else str(cell) for cell in cells], dtype), np.zeros(0, int)
    is_unfit = np.fromiter((isinstance(cell, str) for cell in cells), bool, len(cells))
    cells[is_unfit] = None
    typed = pa.array(cells, dtype if dtype == pa.uint64() else None, from_pandas=True)
    return typed.cast(dtype, safe=not pa.types.is_floating(dtype)), np.flatnonzero(is_unfit)
