"""Where the rows that lack a value lie: before or after a date, in one group, or after a "no"."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.blanks import FEWEST_SKIPPED, is_no
from dqlab.detectors.finding import Finding
from dqlab.detectors.search import CellSearch
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey
from dqlab.table.meanings import CATEGORY, CODE, FLAG, YEAR

# Fewer rows are in one group by chance too often.
_FEWEST = 10
# A group that holds them all says something if it has at most this share of the table.
_LARGEST_GROUP = 0.5
# A question was skipped if a "no" to another accounts for this share of its blanks.
_SKIPPED = 0.8
_MOST_CANDIDATES = 30


class MissingCauses:
    """Holds the columns that could tell where values are missing."""

    def __init__(self, search: CellSearch) -> None:
        self._search = search
        meanings = {key: search.meaning(key) for key in search.keys}
        self._flags = {key for key, one in meanings.items() if one.name == FLAG}
        self._groups = [key for key, one in meanings.items() if one.name in (FLAG, CATEGORY, CODE)]
        self._times = [
            key
            for key, one in meanings.items()
            if search.frame.columns[key].dtype.kind == "M" or (one.name == YEAR and one.kind == kinds.NUMBER)
        ]

    def explained(self, found: Finding) -> Finding | None:
        """A finding on missing values, with where they are. None if they are a skipped question's."""
        own = [part.column for part in found.parts or (found,) if part.column in self._search.keys]
        if not own or found.rows < _FEWEST:
            return found
        lacks = np.logical_or.reduce([self._search.given.columns[key].isna().to_numpy() for key in own])
        groups = [key for key in self._groups[:_MOST_CANDIDATES] if key not in own]
        # A flag that comes after the column only records whether it is there.
        earlier = self._search.keys[: self._search.keys.index(own[0])]
        if any(self._is_skipped(key, lacks) for key in earlier[-_MOST_CANDIDATES:] if key in self._flags):
            return None
        places = [
            *(self._in_time(key, lacks) for key in self._times[:_MOST_CANDIDATES] if key not in own),
            *(self._in_group(key, lacks) for key in groups),
        ]
        if known := [place for place in places if place]:
            return replace(found, message=f"{found.message} {min(known, key=lambda place: place[0])[1]}")
        return found

    def _is_skipped(self, key: ColumnKey, lacks: np.ndarray) -> bool:
        if (coded := self._search.coded(key)) is None:
            return False
        lacking = np.bincount(coded.codes[lacks] + 1, minlength=len(coded.counts) + 1)[1:]
        is_whole = (lacking == coded.counts) & (lacking >= max(_SKIPPED * lacks.sum(), FEWEST_SKIPPED))
        return any(is_no(coded.values.tolist()[at]) for at in np.flatnonzero(is_whole))

    def _in_group(self, key: ColumnKey, lacks: np.ndarray) -> tuple[int, str] | None:
        """The size of the group that holds all the rows, and a sentence."""
        if (coded := self._search.coded(key)) is None:
            return None
        codes = coded.codes[lacks]
        if codes[0] < 0 or np.any(codes != codes[0]):
            return None
        size, value = int(coded.counts[codes[0]]), display.quoted(coded.values.tolist()[codes[0]])
        if size == len(codes):
            return size, f"They are the rows where {key} is {value}."
        return (size, f"In all of them, {key} is {value}.") if size <= _LARGEST_GROUP * len(lacks) else None

    def _in_time(self, key: ColumnKey, lacks: np.ndarray) -> tuple[int, str] | None:
        times: pd.Series = self._search.frame.columns[key]
        times = times if times.dtype.kind == "M" else self._search.numbers(key)
        inside = times[lacks]
        if inside.isna().any():
            return None
        first, last = inside.min(), inside.max()
        size = int(times.between(first, last).sum())
        if size > _LARGEST_GROUP * len(times) and size > len(inside):
            return None
        if first == last:
            span = display.cell(first)
        elif first == times.min():
            span = f"before {display.cell(times[times > last].min())}"
        elif last == times.max():
            span = f"{display.cell(first)} or later"
        else:
            span = f"from {display.cell(first)} to {display.cell(last)}"
        return size, f"In all of them, {key} is {span}."
