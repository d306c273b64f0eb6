"""NA or NULL in a text column is missing if the file also has it among numbers, however far down."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.io import cells, planning
from dqlab.io.inference import Key
from dqlab.io.plan import Raw, ReadPlan
from dqlab.io.text_column import TextColumn
from dqlab.table.column import text_buffers
from dqlab.table.parsing import markers

_SPELLINGS = sorted(
    spelling
    for spelling in {*markers.NULLS, *map(str.upper, markers.NULLS), "NaN", "NaT"}
    if markers.is_written_by_programs(spelling)
)
_STARTS_A_MARKER = np.isin(np.arange(256), [spelling.encode()[0] for spelling in _SPELLINGS])


def are_in_doubt(raw: Raw, known: ReadPlan, keys: Collection[Key]) -> bool:
    """Whether a text column has a marker that the heads did not show among numbers, dates or booleans."""
    if not (known.has_markers and known.spellings and known.is_provisional):
        return False
    unseen = pa.array([spelling for spelling in _SPELLINGS if spelling not in known.markers])
    for key, values in raw.columns.items():
        is_text = key in keys and key not in known.spellings and cells.is_text(values.type)
        if is_text and (held := pc.is_in(likely := _starting_like_markers(values), unseen)).true_count:
            is_code = likely.filter(held).unique().to_pylist() == ["NA"] and _code_like_na(key, values)
            if not is_code:
                return True
    return False


def _starting_like_markers(values: pa.Array) -> pa.Array:
    """A look at each cell's first byte is several times quicker than hashing the cell."""
    offsets, data = text_buffers(text := values.cast(pa.large_string()))
    return text.filter(_STARTS_A_MARKER[data.take(offsets[:-1], mode="clip")]) if len(data) else text[:0]


def _code_like_na(key: Key, values: pa.Array) -> str | None:
    return TextColumn(key[0], values.unique()).code_like_na()


@dataclass
class LateMarkers:
    """The markers that a pass finds in typed columns. For the other two, see `ReadPlan`."""

    found: set[str] = field(default_factory=set)
    with_codes: set[Key] = field(default_factory=set)
    quotes_keep_text: bool = True

    def add(self, raw: Raw, known: ReadPlan) -> None:
        if not known.has_markers:
            return
        new = set[str]()
        for key, values in raw.columns.items():
            if not cells.is_text(values.type):
                continue
            if key in known.spellings:
                new |= TextColumn(key[0], values.unique()).markers
            elif pc.equal(values, "NA").true_count and _code_like_na(key, values):
                self.with_codes.add(key)
        if new := set(filter(markers.is_written_by_programs, new)) - {*known.markers, *self.found}:
            self.found |= new
            self.quotes_keep_text &= planning.quotes_keep_text([raw], sorted(new), known.spellings)

    def merge(self, other: "LateMarkers") -> None:
        self.found |= other.found
        self.with_codes |= other.with_codes
        self.quotes_keep_text &= other.quotes_keep_text

    def added_to(self, known: ReadPlan) -> ReadPlan:
        return replace(
            known,
            markers=(*known.markers, *sorted(self.found)),
            with_codes=known.with_codes | (self.with_codes if "NA" in self.found else set()),
            quotes_keep_text=known.quotes_keep_text and self.quotes_keep_text,
        )
