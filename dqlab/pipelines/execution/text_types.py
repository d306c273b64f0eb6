"""Text that reaches a step which needs numbers or times: what it spells, and the cast that reads it.

A column is judged on all its cells, in little memory. A step that must see the text too, or only watches,
reads the values itself, and no row is set aside.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import errors
from dqlab.pipelines import values
from dqlab.pipelines.graph import Graph
from dqlab.pipelines.kinds.aggregate import Aggregate
from dqlab.pipelines.kinds.base import Spellings, Step
from dqlab.pipelines.kinds.cast import Cast
from dqlab.pipelines.kinds.columns import Derive, Filter
from dqlab.pipelines.kinds.join import Join
from dqlab.table import arrow_types, parsing
from dqlab.table.expressions.functions import Use
from dqlab.table.parsing import dates, markers, numbers
from dqlab.table.parsing.arrays import matches
from dqlab.table.parsing.spelling import BOOLEAN

# If under a quarter of a column's first cells are values, it holds words, and needs no pass.
_PROBED_CELLS, _FEWEST_VALUES = 200, 0.25
_VALUE = f"{numbers.ANY_FORMAT}|{dates.ANY}|(?:{BOOLEAN})"
# The type of a column with no values, for each use that text cannot serve.
_NEEDED = {Use.NUMBER: pa.float64(), Use.TIME: pa.timestamp("us"), Use.BOOLEAN: pa.bool_()}
# The share of its cells that must be values. Where text would do too, it takes more to overrule that.
_SHARES = dict.fromkeys([*_NEEDED, Use.ORDER], 0.5) | {Use.VALUE: 0.9}


class Hints(NamedTuple):
    """What the reading options or the rest of the file say. `decimal` is asked only in doubt."""

    decimal: Callable[[], str | None]
    day_first: bool | None = None


class TextTyping(NamedTuple):
    """Of the `cells` that are not missing, `strays` do not fit, and `codes` of these are such as 007."""

    spelling: parsing.Spelling
    doubt: str
    cells: int
    strays: int
    codes: int


class TextSurvey(Step):
    """Counts the cells of each shape, with the least and the greatest to stand for them."""

    merges = True

    def __init__(self, columns: Sequence[str], name: str, stream: str) -> None:
        super().__init__({}, {"name": name, "input": stream})
        self._probed = {column: [0, 0] for column in columns}

    @property
    def columns(self) -> list[str]:
        """Those that have not turned out to hold words."""
        probed = self._probed.items()
        return [
            name for name, (cells, fit) in probed if cells < _PROBED_CELLS or fit >= _FEWEST_VALUES * cells
        ]

    def settle(self, batch: pa.RecordBatch) -> bool:
        for name, probed in self._probed.items():
            if probed[0] < _PROBED_CELLS:
                text = markers.present(_text(batch, name).drop_null()[: 5 * _PROBED_CELLS]).drop_null()
                probed[:] = probed[0] + len(text), probed[1] + matches(text, _VALUE).true_count
        return all(cells >= _PROBED_CELLS for cells, _ in self._probed.values())

    def partial(self, batch: pa.RecordBatch) -> pa.Table:
        found = []
        for name in self.columns:
            text, counts = _text(batch, name).value_counts().flatten()
            text = markers.present(text)
            column = pa.repeat(name, len(text))
            held = {"column": column, "shape": _shapes(text), "least": text, "most": text, "cells": counts}
            found.append(pa.table(held).filter(text.is_valid()))
        return self.merge(pa.concat_tables(found))

    def merge(self, seen: pa.Table) -> pa.Table:
        wanted = [("least", "min"), ("most", "max"), ("cells", "sum")]
        return (
            seen.group_by(["column", "shape"], use_threads=False)
            .aggregate(wanted)
            .rename_columns(seen.column_names)
        )


def verdict_on(seen: pa.Table, column: str, share: float, hints: Hints) -> TextTyping | None:
    """None unless `share` of the cells fit one type, or all but one. With no cells the type is null."""
    own = seen.filter(pc.field("column") == column).sort_by("shape")
    sizes = own["cells"].to_numpy()
    text = pa.concat_arrays([own[end].combine_chunks() for end in ("least", "most")])
    counts = np.concatenate([sizes - sizes // 2, sizes // 2])
    if not (cells := int(counts.sum())):
        return TextTyping(parsing.Spelling(pa.null()), "", 0, 0, 0)
    if counts[values.flags(matches(text, BOOLEAN))].sum() >= max(min(share * cells, cells - 1), 2):
        spelling, doubt = parsing.Spelling(pa.bool_()), ""
    elif reading := parsing.infer(text, counts, share=share):
        spelling, doubt = _hinted(reading, hints)
    else:
        return None
    is_stray = parsing.parse(text, spelling).strays
    return TextTyping(
        spelling, doubt, cells, *(int(counts[m].sum()) for m in (is_stray, is_stray & parsing.is_code(text)))
    )


def _hinted(reading: parsing.InferredSpelling, hints: Hints) -> parsing.InferredSpelling:
    spelling = reading.spelling
    if pa.types.is_timestamp(spelling.type):
        if hints.day_first is None:
            return reading
        return parsing.InferredSpelling(replace(spelling, day_first=hints.day_first))
    if not reading.doubt or (decimal := hints.decimal()) is None:
        return reading
    if decimal == spelling.decimal:
        return parsing.InferredSpelling(spelling)
    return parsing.InferredSpelling(
        parsing.Spelling(pa.float64(), decimal, decimal == ".", decimal_is_sure=True)
    )


def _text(batch: pa.RecordBatch, name: str) -> pa.Array:
    return values.column(batch, name).cast(pa.large_string())


def _shapes(text: pa.Array) -> pa.Array:
    """A number keeps its length, its marks and a leading zero, and a time keeps its day. Words are alike."""
    number = pc.replace_substring_regex(pc.replace_substring_regex(text, r"\B\d", "1"), "[2-9]", "1")
    is_number = matches(text, numbers.ANY_FORMAT)
    rest = pc.if_else(is_number, None, text)
    day = pc.replace_substring_regex(rest, r"\d\d?:\d\d(:\d\d)?", ":")
    day = pc.replace_substring_regex(day, r":[.,]\d{1,6}", ":")
    return pc.if_else(is_number, number, pc.if_else(matches(rest, _VALUE), day, ""))


@dataclass(frozen=True)
class ImplicitCasts:
    """`stated` are the source's columns whose types the user gave. They stay text, as a cast's does."""

    stated: Collection[str]

    def is_stated(self, graph: Graph, step: Step, column: str) -> bool:
        changers = [own for own in graph.lineage(step.input) if not own.keeps(column)]
        return isinstance(changers[-1], Cast) if changers else column in self.stated

    def wanted(self, graph: Graph, step: Step, schemas: dict[str, pa.Schema]) -> dict[str, Use]:
        """The columns of text that the step takes for values."""
        types = {field.name: field.type for field in schemas[step.input]}
        found = set(step.uses(types, schemas[step.inputs[-1]] if step.inputs[1:] else None))
        return {
            name: min(uses, key=lambda use: use.value)
            for name, dtype in types.items()
            if arrow_types.is_text(arrow_types.decoded(dtype))
            and (uses := [use for use in _SHARES if (name, use) in found])
            and ((name, Use.TEXT) not in found or isinstance(step, Filter | Derive | Aggregate))
            and not self.is_stated(graph, step, name)
        }

    def must_wait(self, graph: Graph, step: Step, schemas: dict[str, pa.Schema]) -> bool:
        """Whether the step can be checked only once some text has been seen."""
        if isinstance(step, Join) and step.lookup:
            keys = (own.type for own in schemas[step.lookup] if own.name in step.theirs)
            if any(map(arrow_types.is_text, keys)):
                return True
        return bool(self.wanted(graph, step, schemas))


def spellings_for(wanted: dict[str, Use], seen: pa.Table, hints: Hints) -> Spellings:
    """`seen` is what a TextSurvey saw of them."""
    found: Spellings = {}
    for name, use in wanted.items():
        if (verdict := verdict_on(seen, name, _SHARES[use], hints)) is None:
            continue
        spelling = verdict.spelling
        if not verdict.cells:
            found |= {name: parsing.Spelling(_NEEDED[use])} if use in _NEEDED else {}
            continue
        # Such text is in order as it is, or is text on purpose.
        is_iso = pa.types.is_timestamp(spelling.type) and spelling.day_first is None and not spelling.type.tz
        if not verdict.strays and (use is Use.VALUE or (use is Use.ORDER and is_iso and not verdict.doubt)):
            continue
        if verdict.codes and verdict.codes == verdict.strays and use not in _NEEDED:
            continue
        if verdict.doubt:
            raise errors.BadValue(
                f"In {name}, {verdict.doubt}. Put a cast step before this one, with decimal or day_first."
            )
        found[name] = spelling
    return found


def cast_before(graph: Graph, step: Step, spellings: Spellings) -> tuple[Graph, Step]:
    """The graph with a cast on the way into `step`, and that cast."""
    taken = {name.casefold() for own in graph.steps for name in (own.name, own.output)}
    stem = f"cast for {step.name}"[:56].rstrip(" .-")
    name = next(
        n for n in (stem, *(f"{stem}_{at}" for at in range(2, len(taken) + 3))) if n.casefold() not in taken
    )
    cast = Cast(
        {column: own.type for column, own in spellings.items()}, name=name, input=step.input, output=name
    )
    cast.spellings = spellings
    listed = [
        new for own in graph.listed for new in ((cast, own.after(name)) if own.name == step.name else (own,))
    ]
    return Graph(listed, graph.outputs), cast
