"""Everything that happens to a set of feeds is an entry. The same entries give the same results."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from dqlab.common import errors
from dqlab.common.types import TableLike
from dqlab.feeds.landing.patterns import readable
from dqlab.table import convert, frames, times

FILES, RECORDS, ASIDE, CLOCK, FEEDBACK = "files", "records", "aside", "clock", "feedback"
_Values: TypeAlias = Sequence[object] | np.ndarray | pa.Array
_SCHEMA = pa.schema(
    {"name": pa.large_string(), "size": pa.int64(), "arrival": pa.int64(), "status": pa.large_string()}
)


class JournalEntry(NamedTuple):
    """`note` is what JSON can hold. Times are microseconds since 1970 in UTC."""

    kind: str
    note: Any = None
    table: pa.Table | None = None


def file_table(
    names: _Values, sizes: _Values, arrivals: _Values, statuses: _Values | None = None
) -> pa.Table:
    statuses = pa.nulls(len(names), pa.large_string()) if statuses is None else statuses
    return pa.table([names, sizes, arrivals, statuses], schema=_SCHEMA)


def aside(reason: str, examples: Sequence[str], amount: int | None = None) -> list[JournalEntry]:
    if not len(examples):
        return []
    return [
        JournalEntry(ASIDE, {"reason": reason, "count": amount or len(examples), "example": examples[-1]})
    ]


def of_frame(files: TableLike, zone: str) -> list[JournalEntry]:
    """A user's table of name, size, arrival and perhaps status."""
    held = frames.snapshot(files)
    frame = held if isinstance(held, pd.DataFrame) else held.to_pandas()
    for name in _SCHEMA.names:
        if (copies := list(frame.columns).count(name)) > 1:
            raise errors.BadValue(f"The files have {copies} columns named {name!r}. Keep one.")
        if not copies and name != "status":
            raise errors.unknown("column", name, frame.columns)
    names = np.array([readable(n) if isinstance(n, str | bytes) else "" for n in frame["name"]], dtype=object)
    sizes = pd.to_numeric(frame["size"], errors="coerce").to_numpy(float, na_value=np.nan)
    arrivals = times.instants(convert.from_pandas(frame["arrival"]), zone)
    faults = {
        "the name is missing or not text": names == "",
        "the size is not a number of bytes": ~((sizes >= 0) & (sizes < 2**62)),
        "the arrival is not a time": arrivals == times.NO_TIME,
    }
    entries, is_sound = [], np.ones(len(frame), dtype=bool)
    for reason, is_faulty in faults.items():
        if len(rows := np.flatnonzero(is_faulty & is_sound)):
            entries += aside(reason, [names[rows[-1]] or f"row {rows[-1]}"], len(rows))
        is_sound &= ~is_faulty
    if is_sound.any():
        rows = np.flatnonzero(is_sound)
        rows = rows[np.argsort(arrivals[rows], kind="stable")]
        statuses = _codes(frame["status"])[rows] if "status" in frame else None
        table = file_table(names[rows], sizes[rows].round().astype(np.int64), arrivals[rows], statuses)
        # First, so that nothing has been counted if the monitor refuses them.
        entries.insert(0, JournalEntry(FILES, table=table))
    return entries


def _codes(column: pd.Series) -> np.ndarray:
    places, codes = pd.factorize(column)
    # One missing value makes pandas hold 204 as 204.0.
    spelled = [str(int(c)) if isinstance(c, float) and c.is_integer() else readable(str(c)) for c in codes]
    return np.array([*spelled, None], dtype=object)[places]
