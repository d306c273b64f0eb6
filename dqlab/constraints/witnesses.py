"""The few values of a column that stand for all: if a rule allows these, it allows every row."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.constraints.comparing import Values
from dqlab.state.counting import count_part, tally_text
from dqlab.state.need import Columns, Scanner
from dqlab.tables import kinds, parsing
from dqlab.tables.column import Part
from dqlab.tables.table import Table

_PROBED_ROWS = 20_000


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
    found = pc.is_in(part.data.cast(pa.large_string()), seen.data.filter(chosen))
    return np.flatnonzero(parsing.mask(found))


def _scanner(name: str, of_part: Callable[[Part, str | None], Values]) -> Scanner:
    def scan(table: Table, columns: Columns) -> list[Values]:
        column = table.column(columns[0])
        return [of_part(part, column.type.zone) for part in column.parts]

    return Scanner(name, scan=scan)


DISTINCT, ENDS = _scanner("distinct values", _distinct), _scanner("ends", _ends)
