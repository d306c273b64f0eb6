"""Whether columns of text hold numbers, times or booleans, judged on all their cells in little memory."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.pipelines import values
from dqlab.pipelines.kinds.base import Step
from dqlab.table import parsing
from dqlab.table.parsing import dates, markers, numbers
from dqlab.table.parsing.arrays import matches
from dqlab.table.parsing.spelling import BOOLEAN

# If under a quarter of a column's first cells are values, it holds words, and needs no pass.
_PROBED_CELLS, _FEWEST_VALUES = 200, 0.25
_VALUE = f"{numbers.ANY_FORMAT}|{dates.ANY}|(?:{BOOLEAN})"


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

    folds = True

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

    def look(self, batch: pa.RecordBatch) -> pa.Table:
        found = []
        for name in self.columns:
            text, counts = _text(batch, name).value_counts().flatten()
            text = markers.present(text)
            column = pa.repeat(name, len(text))
            held = {"column": column, "shape": _shapes(text), "least": text, "most": text, "cells": counts}
            found.append(pa.table(held).filter(text.is_valid()))
        return self.fold(pa.concat_tables(found))

    def fold(self, seen: pa.Table) -> pa.Table:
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
