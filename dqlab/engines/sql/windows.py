"""Windows of time in SQL, with no use of the database's own time zones.

The database only adds a shift to each time and rounds it down. Which window each result is, memory's own
code tells, so zones and clock changes cannot differ between the engines.
"""

import math
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from sqlglot import exp

from dqlab.engines.sql import columns, tuning
from dqlab.engines.sql.syntax import template
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases.snapshots import DUCKDB, POSTGRES, SQLITE
from dqlab.summaries import ragged
from dqlab.summaries.cells import Layout
from dqlab.table import times

_SECOND = 10**6
# Seconds count from a midnight before any date, since SQL divides towards zero.
_ORIGIN = 10**7 * 86_400
_SECONDS = {
    DUCKDB: f"((epoch_us({{x}}) + {_ORIGIN * _SECOND}) // {_SECOND})",
    POSTGRES: f"(CAST(floor(extract(epoch FROM {{x}})) AS BIGINT) + {_ORIGIN})",
    SQLITE: f"(CAST(strftime('%s', substr({{x}}, 1, 19)) AS INTEGER) + {_ORIGIN})",
}
_DIVIDED = {DUCKDB: "({x} // {n})", POSTGRES: "({x} / {n})", SQLITE: "({x} / {n})"}


@dataclass(frozen=True)
class WindowKey:
    """SQL that gives one of the rising `keys` for each time, and the start of each key's window."""

    sql: exp.Expression
    keys: np.ndarray
    starts: np.ndarray

    def windows(self, found: pa.ChunkedArray) -> np.ndarray:
        places = np.searchsorted(self.keys, found.cast(pa.int64()).fill_null(2**62).to_numpy())
        return np.append(self.starts, times.NO_TIME)[places]


def window_key(table: DatabaseTable, layout: Layout) -> WindowKey | None:
    """None if SQL cannot tell these windows: of times in text, under a second, or in a zone's odd past."""
    assert layout.time is not None
    assert layout.width is not None
    column, dialect = table.column(layout.time.label), table.database.dialect
    step, fraction = divmod(math.gcd(layout.width.micros, times.DAY), _SECOND)
    if fraction or column.type not in (columns.DATE, columns.TIMESTAMP, columns.INSTANT):
        return None

    def divided(value: exp.Expression, by: int) -> exp.Expression:
        return template(_DIVIDED[dialect], dialect, x=value, n=exp.Literal.number(by))

    def instants(seconds: np.ndarray, more: int = 0) -> np.ndarray:
        micros = (seconds - _ORIGIN) * _SECOND + more
        return micros if column.type == columns.INSTANT else times.from_wall_clock(micros, layout.zone)

    seconds = template(_SECONDS[dialect], dialect, x=column.value)
    unit = step if layout.zone in (None, "UTC") else math.gcd(step, tuning.QUARTER_SECONDS)
    query = table.select(divided(seconds, unit)).distinct().limit(tuning.MOST_QUARTERS)
    if len(found := table.database.fetch(query)[0]) == tuning.MOST_QUARTERS:
        return None
    firsts = np.sort(found.cast(pa.int64()).drop_null().to_numpy()) * unit
    starts = layout.windows_of(instants(firsts))
    if not len(firsts) or (starts != layout.windows_of(instants(firsts, unit * _SECOND - 1))).any():
        return None
    shifts = (times.to_wall_clock(instants(firsts), layout.zone) // _SECOND + _ORIGIN - firsts) // unit * unit
    # Times with one shift share a key within a step. Those of the next shift get keys of their own.
    changes = np.flatnonzero(ragged.run_starts(shifts))
    shifts = shifts + (np.cumsum(ragged.run_starts(shifts)) - 1) * step
    keys, first, places = np.unique((firsts + shifts) // step, return_index=True, return_inverse=True)
    if (starts[first][places] != starts).any():
        return None
    shift = _by_halves(seconds, firsts[changes].tolist(), shifts[changes].tolist())
    return WindowKey(divided(exp.paren(seconds + shift), step), keys, starts[first])


def _by_halves(seconds: exp.Expression, firsts: list[int], shifts: list[int]) -> exp.Expression:
    """The shift of the last of `firsts` that a time has reached, by binary search."""
    if len(firsts) == 1:
        return exp.paren(exp.convert(shifts[0]))
    half = len(firsts) // 2
    earlier = _by_halves(seconds, firsts[:half], shifts[:half])
    later = _by_halves(seconds, firsts[half:], shifts[half:])
    return exp.case().when(seconds < firsts[half], earlier, copy=False).else_(later, copy=False)
