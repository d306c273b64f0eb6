"""The few values of a column that stand for all: if a rule allows these, it allows every row."""

import functools
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import parallel
from dqlab.summaries.counting import count_part, tally_text
from dqlab.summaries.request import Aggregator, Columns
from dqlab.table import kinds, parsing
from dqlab.table.column import Part
from dqlab.table.table import Table
from dqlab.validation.data.values import Values

_PROBED_ROWS, _BLOCK_ROWS = 20_000, 2**17
_COMPARED_ONE_BY_ONE = 3


def _distinct(part: Part, zone: str | None) -> Values:
    if part.family not in kinds.TEXTUAL:
        values = count_part(part).values
        return Values(
            part.family, values.astype(np.float32) if part.data.type == pa.float32() else values, zone
        )
    if len(part.data) > 10 * _PROBED_ROWS and not pa.types.is_dictionary(part.data.type):
        probed = part.data.slice(len(part.data) // 2, _PROBED_ROWS)
        # Finding the distinct values of an id takes longer than testing them all.
        if len(probed.unique()) > 0.9 * _PROBED_ROWS:
            return Values.of(part, zone)
    return Values(part.family, tally_text(part.data)[0], zone)


def _ends(part: Part, zone: str | None) -> Values:
    if part.family in kinds.TEXTUAL or not pa.types.is_primitive(part.data.type):
        return _distinct(part, zone)
    if part.data.null_count or pa.types.is_boolean(part.data.type):
        ends = pa.array(list(pc.min_max(part.data).as_py().values()), part.data.type)
    else:
        values = part.data.to_numpy()
        ends = pa.array(np.array([values.min(), values.max()]))
    return Values.of(Part(part.family, pa.chunked_array([ends]), part.scale), zone)


def rows_with(part: Part, seen: Values, chosen: np.ndarray) -> np.ndarray:
    """The positions of the rows that hold one of the chosen distinct values."""
    if part.family not in kinds.TEXTUAL:
        return np.flatnonzero(part.present())[np.isin(Values.of(part, None).data, seen.data[chosen])]
    wanted = seen.data.filter(chosen)

    def search(text: pa.ChunkedArray) -> np.ndarray:
        text = text.cast(pa.large_string())
        if len(wanted) > _COMPARED_ONE_BY_ONE:
            return parsing.mask(pc.is_in(text, wanted))
        return parsing.mask(
            functools.reduce(pc.or_, (pc.equal(text, one) for one in wanted)).fill_null(False)
        )

    return _found_by_blocks(part.data, search)


def rows_refused(part: Part, zone: str | None, allows: Callable[[Values], np.ndarray]) -> np.ndarray:
    def search(data: pa.ChunkedArray) -> np.ndarray:
        block = Part(part.family, data, part.scale)
        found = block.present().copy()
        found[found] = ~allows(Values.of(block, zone))
        return found

    return _found_by_blocks(part.data, search)


def _found_by_blocks(data: pa.ChunkedArray, search: Callable[[pa.ChunkedArray], np.ndarray]) -> np.ndarray:
    """Blocks fit a processor's cache, and are searched side by side."""
    if len(data) <= _BLOCK_ROWS:
        return np.flatnonzero(search(data))
    starts = range(0, len(data), _BLOCK_ROWS)
    return np.concatenate(
        parallel.mapped(lambda at: at + np.flatnonzero(search(data.slice(at, _BLOCK_ROWS))), starts)
    )


class _OfParts(Aggregator):
    merges = False

    def __init__(self, name: str, of_part: Callable[[Part, str | None], Values]) -> None:
        self.name, self._of_part = name, of_part

    def scan(self, table: Table, columns: Columns) -> list[Values]:
        column = table.column(columns[0])
        return [self._of_part(part, column.type.zone) for part in column.parts]


DISTINCT, ENDS = _OfParts("distinct values", _distinct), _OfParts("ends", _ends)
