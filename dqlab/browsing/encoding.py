"""A column as its distinct values and a code for each row.

Sorting, searching and binning then work on the distinct values, which are mostly far fewer.
"""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.table import kinds, parsing, times
from dqlab.table.column import Column, Part, contiguous
from dqlab.validation.data.values import respelled, without_strays

# All that the text of a value of these families can hold. Any other search need not spell them.
_CHARACTERS = {
    kinds.NUMBER: r"[-+.\de]+",
    kinds.INFINITE: r"[-inf]+",
    kinds.BOOLEAN: r"[truefals]+",
    kinds.TIMESTAMP: r"[-:. \d]+",
    kinds.INSTANT: r"[-:. \d]+",
    kinds.DURATION: r"[-+:. \ddays]+",
}


@dataclass(frozen=True, eq=False)
class Encoding:
    """`examples` has a row for each code. The rows with no value share a code."""

    column: Column
    codes: np.ndarray
    examples: np.ndarray
    # The rows of each code, if the column only stands for a longer one.
    weights: np.ndarray | None = None

    @classmethod
    def of(cls, column: Column) -> "Encoding":
        codes, size = np.zeros(column.length, dtype=np.int32), int(column.missing_count > 0)
        for part in column.parts:
            found = _dictionary_encoded(part.data)
            codes += pc.add(found.indices, pa.scalar(size, pa.int32())).fill_null(0).to_numpy()
            size += len(found.dictionary)
        examples = np.zeros(size, dtype=np.int64)
        examples[codes] = np.arange(column.length)
        return cls(column, codes.astype(np.min_scalar_type(size)), examples)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.examples)) if self.weights is None else self.weights

    @cached_property
    def distinct(self) -> Column:
        return self.column.take(self.examples)

    @cached_property
    def respelled(self) -> Column:
        """The distinct values as a condition on numbers or times sees them."""
        whole = respelled(self.column)
        return self.distinct if whole is self.column else whole.take(self.examples)

    @cached_property
    def parsed(self) -> Column:
        """The distinct values as the numbers or dates that nearly all of them spell. Others are missing."""
        is_text = kinds.TEXT in self.column.type.families
        if not is_text or without_strays(self.respelled.take(self._sample)).type.families <= kinds.TEXTUAL:
            return self.distinct
        return without_strays(respelled(self.column)).take(self.examples)

    @property
    def _sample(self) -> np.ndarray:
        """The codes of rows from all over the column, which spare a column of words a whole parse."""
        return self.codes[:: max(len(self.codes) // 2000, 1)].astype(np.int64)

    def order(self, *, descending: bool, ranks: np.ndarray | None = None) -> np.ndarray:
        """The rows, sorted by their values or by the `ranks` of their codes."""
        ranks = self.ranks if ranks is None else ranks
        last = int(ranks.max(initial=0)) + 1
        ranks = np.where(self.distinct.present(), last - 1 - ranks if descending else ranks, last)
        if last < 2**16:  # NumPy has a radix sort for these.
            return np.argsort(ranks.astype(np.uint16)[self.codes], kind="stable")
        # With the position in the key, the quick sort is stable.
        return np.sort((ranks << 32)[self.codes] | np.arange(len(self.codes))) & (2**32 - 1)

    @cached_property
    def ranks(self) -> np.ndarray:
        """Of the codes. Numbers come before times, and those before text."""
        ranks, done = np.full(len(self.examples), -1, dtype=np.int64), 0
        for families in ((kinds.NUMBER, kinds.INFINITE), *((one,) for one in kinds.FAMILIES[2:-2])):
            values, known = self.parsed.numbers(*families)
            found, places = np.unique(values[known], return_inverse=True)
            ranks[known], done = done + places, done + len(found)
        for part in self.distinct.parts:
            if part.family in kinds.TEXTUAL:
                rows = np.flatnonzero(part.present())
                own = done + pc.rank(part.text(), tiebreaker="dense").to_numpy().astype(np.int64)
                ranks[rows], done = np.where(ranks[rows] < 0, own, ranks[rows]), done + len(rows) + 1
        return ranks

    def containing(self, text: str) -> np.ndarray:
        """Marks the codes whose value, written out, has this text in any case."""
        found = np.zeros(len(self.examples), dtype=bool)
        for part in self.distinct.parts:
            if may_spell(part.family, text):
                spelled = _spelled(part, self.column.type.zone)
                found[part.present()] = parsing.mask(pc.match_substring(spelled, text, ignore_case=True))
        return found


def may_spell(family: str, text: str) -> bool:
    return family in kinds.TEXTUAL or bool(re.fullmatch(_CHARACTERS[family], text.lower()))


def _dictionary_encoded(data: pa.ChunkedArray) -> pa.DictionaryArray:
    if pa.types.is_dictionary(data.type):  # It may list values that no row has.
        return contiguous(data).indices.dictionary_encode()
    return contiguous(data.dictionary_encode())


def _spelled(part: Part, zone: str | None) -> pa.Array:
    if part.family in kinds.TEXTUAL:
        return part.text()
    present = Part(part.family, part.data.drop_null(), part.scale)
    alone = Column(len(present.data), (present,))
    if part.family in (kinds.TIMESTAMP, kinds.INSTANT):
        own_zone = zone if part.family == kinds.INSTANT else None
        wall_clock = pa.array(times.to_wall_clock(times.instants(alone, None), own_zone), pa.timestamp("us"))
        return pc.replace_substring(wall_clock.cast(pa.string()), ".000000", "")
    if part.family in (kinds.BOOLEAN, kinds.DURATION):
        return pa.array(list(map(str, alone.to_list())), pa.string())
    return contiguous(present.data.cast(pa.large_string()))


def category_ranks(series: pd.Series, encoding: Encoding) -> np.ndarray | None:
    """The order that a user gave her categories, if she gave one."""
    if not isinstance(series.dtype, pd.CategoricalDtype) or not series.dtype.ordered:
        return None
    return series.cat.codes.to_numpy()[encoding.examples].astype(np.int64)
