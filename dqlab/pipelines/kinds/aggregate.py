"""The step that turns the rows of each group into one, from partial results that merge. Acero groups them."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.common.types import Columns
from dqlab.pipelines import values
from dqlab.pipelines.expressions import Expression, Mention
from dqlab.pipelines.kinds.base import Step, Types, Uses, Wanted, Wiring, by_column, names, used_as
from dqlab.table import arrow_types
from dqlab.table.expressions.functions import Use

# These are exact, and so need a count for each value in each group.
_BY_VALUE = ("distinct", "median", "mode")
OF_NUMBERS = ("sum", "mean", "variance", "std", "median")
FIGURES = ("rows", "count", "missing_count", "min", "max", *OF_NUMBERS, "distinct", "mode")
_USES = {"min": Use.ORDER, "max": Use.ORDER, "distinct": Use.KEY, "mode": Use.KEY}
_USES |= dict.fromkeys(OF_NUMBERS, Use.NUMBER)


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

    kind, merges = "aggregate", True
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

    def mentions(self, types: Types) -> Iterator[Mention]:
        for figure in self.grouping.figures:
            if figure.of:
                yield from figure.of.mentions(types, _USES.get(figure.function))

    def uses(self, types: Types, looked_in: pa.Schema | None = None) -> Uses:
        yield from super().uses(types)
        yield from used_as(Use.KEY, self.grouping.by)

    def with_inferred(self, columns: set[str]) -> Self:
        """Told which columns nobody declared to be text."""
        own = copy.deepcopy(self)
        own.grouping.inferred = columns
        return own

    def fit(self, schema: pa.Schema) -> pa.Schema:
        values.need(schema, self._used)
        return self.result(self.partial(values.empty(schema))).schema

    def partial(self, batch: pa.RecordBatch) -> pa.Table:
        return self.grouping.partial(batch)

    def merge(self, seen: pa.Table) -> pa.Table:
        return self.grouping.merge(seen)

    def result(self, seen: pa.Table) -> pa.Table:
        keys, figures = self.grouping.result(seen)
        return pa.table([*keys, *figures], names=self.names)


def _figure(text: object) -> "Aggregation":
    if not isinstance(text, str) or not (found := re.fullmatch(r"\s*(\w+)\s*\((.*)\)\s*", text, re.DOTALL)):
        raise errors.BadValue(f"A figure is written as in rows() or mean(dep_delay), not {text!r}.")
    function, inner = found[1], found[2].strip()
    if function not in FIGURES:
        raise errors.unknown("figure", function, FIGURES)
    if (function == "rows") == bool(inner):
        raise errors.BadValue(f"{text!r} cannot be read: rows() takes nothing, and the others a column.")
    return Aggregation(function, Expression(inner) if inner else None)


@dataclass(frozen=True)
class Aggregation:
    function: str
    of: Expression | None = None


def _grouped(
    table: pa.Table, keys: Sequence[str], wanted: dict[str, tuple[str | list[str], str]]
) -> pa.Table:
    """One thread, so that floats are added in the same order on every run."""
    found = table.group_by(keys, use_threads=False).aggregate(list(wanted.values()))
    return found.rename_columns([*keys, *wanted])


def _floats(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return np.asarray(array.cast(pa.float64(), safe=False).fill_null(0).to_numpy(zero_copy_only=False))


class Grouping:
    """A partial result is a table. Its columns are keys (k0), values that are counted (v0), and totals."""

    def __init__(self, by: Sequence[str], figures: Sequence[Aggregation]) -> None:
        self.by, self.figures = list(by), list(figures)
        self.keys = [f"k{at}" for at in range(len(by) or 1)]
        # The columns that may be text only because of a stray cell.
        self.inferred: set[str] = set()

    def partial(self, batch: pa.RecordBatch) -> pa.Table:
        keys = [values.key(batch, name) for name in self.by] or [np.zeros(batch.num_rows, np.int8)]
        columns, counted = dict(zip(self.keys, keys, strict=True)), []
        wanted: dict[str, tuple[str | list[str], str]] = {"rows": ([], "count_all")}
        for at, figure in enumerate(self.figures):
            if figure.of is None:
                continue
            name, function = f"v{at}", figure.function
            columns[name] = own = _prepared(figure, figure.of.values(batch))
            wanted[f"count{at}"] = name, "count"
            if function in _BY_VALUE:
                counted.append(name)
            elif function in ("min", "max"):
                wanted[f"{function}{at}"] = name, function
            elif function in OF_NUMBERS:
                columns[f"f{at}"] = own.cast(pa.float64(), safe=False)
                wanted[f"total{at}"] = f"f{at}", "sum"
                wanted |= {f"sum{at}": (name, "sum")} if function == "sum" else {}
                wanted |= {f"spread{at}": (f"f{at}", "variance")} if function in ("variance", "std") else {}
        table = pa.table(columns)
        tallies = [_grouped(table, [*self.keys, name], {"times": (name, "count")}) for name in counted]
        return pa.concat_tables([_grouped(table, self.keys, wanted), *tallies], promote_options="default")

    def merge(self, partials: pa.Table) -> pa.Table:
        counted = [name for name in partials.column_names if name.startswith("v")]
        return self._merged(partials, [*self.keys, *counted])[0].select(partials.column_names)

    def _merged(self, partials: pa.Table, keys: list[str]) -> tuple[pa.Table, np.ndarray]:
        """Also gives the group of each partial row."""
        wanted: dict[str, tuple[str | list[str], str]] = {
            name: (name, name[:3] if name[:3] in ("min", "max") else "sum")
            for name in partials.column_names
            if name[0] not in "kv"
        }
        numbered = partials.append_column("at", pa.array(np.arange(partials.num_rows)))
        merged = _grouped(numbered, keys, wanted | {"at": ("at", "list")})
        members, groups = merged["at"].combine_chunks(), np.empty(partials.num_rows, np.int64)
        groups[members.flatten().to_numpy()] = members.value_parent_indices().to_numpy()
        for name in [name for name in wanted if name.startswith("spread")]:
            # The law of total variance. Sums of squares would lose the digits of large values.
            at = name.removeprefix("spread")
            sizes, size = _floats(partials[f"count{at}"]), _floats(merged[f"count{at}"])
            with np.errstate(all="ignore"):
                means, mean = _floats(partials[f"total{at}"]) / sizes, _floats(merged[f"total{at}"]) / size
                squares = np.where(
                    sizes > 0, sizes * (_floats(partials[name]) + (means - mean[groups]) ** 2), 0
                )
                spread = np.bincount(groups, squares, len(size)) / size
            merged = merged.set_column(merged.column_names.index(name), name, pa.array(spread))
        return merged.drop_columns("at"), groups

    def _respelled(self, partials: pa.Table) -> pa.Table:
        """With one spelling for each number among the keys and the counted values."""
        held = {key: (name, "rows") for key, name in zip(self.keys, self.by, strict=False)}
        for at, figure in enumerate(self.figures):
            if figure.of and figure.function in _BY_VALUE:
                held[f"v{at}"] = figure.of.text.strip("`"), "times"
        for key, (name, counts) in held.items():
            own, sizes = partials[key].combine_chunks(), _floats(partials[counts]).astype(np.int64)
            if name in self.inferred and (spelling := values.spelling_of(own, sizes)):
                text = values.spelled_like(own, own.sort(), spelling)
                partials = partials.set_column(partials.column_names.index(key), key, text)
        return partials

    def result(self, partials: pa.Table) -> tuple[list[pa.Array], list[pa.Array]]:
        """The keys and the figures, in the order of the keys. With no keys there is always one row."""
        if not self.by:
            lone = pa.table({"k0": np.zeros(1, np.int8)})
            partials = pa.concat_tables([partials, lone], promote_options="default")
        partials = self.merge(self._respelled(partials))
        merged, groups = self._merged(partials, self.keys)
        order = pc.sort_indices(merged, [(key, "ascending") for key in self.keys])
        figures = [
            _by_value(figure.function, partials[f"v{at}"], partials["times"], groups, merged.num_rows)
            if figure.function in _BY_VALUE
            else _of_totals(figure, at, values.one_batch(merged))
            for at, figure in enumerate(self.figures)
        ]
        keys = [merged[key].combine_chunks() for key in self.keys[: len(self.by)]]
        return [own.take(order) for own in keys], [own.take(order) for own in figures]


def _prepared(figure: Aggregation, own: pa.Array) -> pa.Array:
    if figure.function in OF_NUMBERS and (pa.types.is_boolean(own.type) or pa.types.is_null(own.type)):
        own = own.cast(pa.int64())
    if figure.function in OF_NUMBERS and not arrow_types.is_number(own.type):
        raise errors.BadType(
            f"{figure.function} needs numbers, and {figure.of and figure.of.text} is {own.type}."
        )
    return values.key(pa.record_batch({"own": own}), "own")


def _of_totals(figure: Aggregation, at: int, merged: pa.RecordBatch) -> pa.Array:
    function, rows = figure.function, merged["rows"].fill_null(0)
    if function == "rows":
        return rows
    count = merged[f"count{at}"].fill_null(0)
    if function in ("count", "missing_count"):
        return count if function == "count" else pc.subtract(rows, count)
    if function == "mean":
        return pc.divide(merged[f"total{at}"], count)
    if function in ("variance", "std"):
        size = _floats(count)
        variance = _floats(merged[f"spread{at}"]) * size / np.maximum(size - 1, 1)
        return pa.array(np.sqrt(variance) if function == "std" else variance, mask=size < 2)
    own = merged[f"{function}{at}"]
    # Arrow lets a sum of whole numbers wrap around, which puts it far from that of the floats.
    is_whole = function == "sum" and pa.types.is_integer(own.type)
    if is_whole and (abs(_floats(own) - _floats(merged[f"total{at}"])) > 2.0**62).any():
        raise errors.BadValue(
            f"The sum of {figure.of and figure.of.text} is past 64 bits. Cast it to float64."
        )
    return own


def _by_value(
    function: str, own: pa.ChunkedArray, times: pa.ChunkedArray, groups: np.ndarray, size: int
) -> pa.Array:
    table = pa.table({"group": groups, "value": own, "times": times}).filter(own.is_valid())
    if function == "distinct":
        return pa.array(np.bincount(table["group"].to_numpy(), minlength=size))
    commonest = [("times", "descending")] if function == "mode" else []
    table = table.sort_by([("group", "ascending"), *commonest, ("value", "ascending")])
    starts = np.searchsorted(table["group"].to_numpy(), np.arange(size + 1))
    is_empty, ordered = starts[:-1] == starts[1:], table["value"].combine_chunks()
    if function == "mode":
        return ordered.take(pa.array(starts[:-1], mask=is_empty))
    ends = np.cumsum(table["times"].to_numpy())
    bounds = np.append(0, ends)[starts]
    middles = [
        ordered.take(pa.array(np.searchsorted(ends, rank, "right"), mask=is_empty)).cast(pa.float64(), False)
        for rank in ((bounds[:-1] + bounds[1:] - 1) // 2, (bounds[:-1] + bounds[1:]) // 2)
    ]
    return pc.divide(pc.add(*middles), 2)
