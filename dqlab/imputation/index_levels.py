"""The levels of a frame's index as its time and groups, so that each series is filled on its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from dqlab.common import errors
from dqlab.imputation.panels import SHORTEST_SERIES
from dqlab.summaries.cells import Layout
from dqlab.table import convert, kinds, times
from dqlab.table.hashing import hash_rows
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.rewriting import Original
from dqlab.table.table import Table

# As with INDEX, a negative occurrence keeps a level apart from a column of its name.
_FIRST_LEVEL = -3


def level_of(key: ColumnKey | None) -> int | None:
    """The position in the index, if the key stands for a level."""
    return _FIRST_LEVEL - key.occurrence if key is not None and key.occurrence <= _FIRST_LEVEL else None


def with_levels(table: Table, parts: Sequence[Table], keys: Sequence[ColumnKey]) -> Table:
    """The table, whose rows are those of the `parts`, with a hidden column for each level in `keys`."""
    levels = {key: level for key in keys if (level := level_of(key)) is not None}
    if not levels:
        return table
    first, *later = _indexes(parts)
    for index in later:
        if index.nlevels != first.nlevels or index.names not in (first.names, [None] * first.nlevels):
            raise errors.UnknownName(
                f"The batch lacks the index levels {list(first.names)}, which place its rows."
            )
    index = first.append(later)
    hidden = {key: convert.from_pandas(pd.Series(index.get_level_values(at))) for key, at in levels.items()}
    return Table(
        table.keys,
        table.length,
        lambda key: hidden.get(key) or table.column(key),
        table._series,
        table.starts,
    )


def laid_out(table: Table, parts: Sequence[Table], layout: Layout) -> tuple[Table, Layout, list[ColumnKey]]:
    """A level of times is the time, if there is no other. The levels that tell series apart are groups.

    Also gives the levels that are neither, which count as columns do.
    """
    names = next((list(index.names) for index in _indexes(parts)), [None])
    if layout.time == INDEX or names == [None] or any(list(one.names) != names for one in _indexes(parts)):
        return table, layout, []
    keys = [ColumnKey(f"level {at}" if n is None else n, _FIRST_LEVEL - at) for at, n in enumerate(names)]
    table = with_levels(table, parts, keys)
    stamped = [key for key in keys if table.column(key).type.kind == kinds.TIMESTAMP]
    if layout.time is None and len(stamped) == 1:
        layout = replace(layout, time=stamped[0], zone=times.own_zone(table.column(stamped[0])))
    # The values of a level with no name mean nothing, unless they stand beside a time.
    usable = [key for key, name in zip(keys, names, strict=True) if name is not None or stamped]
    groups = [key for key in usable if key not in stamped and key.label not in [k.label for k in layout.by]]
    if layout.time is None and len(keys) > 1 and groups and not stamped:
        groups = _without_the_step(table, groups, keys)
    while groups and _distinct(table, groups) * SHORTEST_SERIES > table.length:
        groups.remove(max(groups, key=lambda key: _distinct(table, [key])))
    if groups and layout.time is not None and level_of(layout.time) is None:
        # Beside a time column, an index of customers, say, is no series unless it explains repeated stamps.
        before, after = (_distinct(table, [*layout.columns, *more]) for more in ([], groups))
        groups = groups if table.length - after < (table.length - before) / 2 else []
    return (
        table,
        replace(layout, by=(*layout.by, *groups)),
        [key for key in usable if key not in (*groups, *stamped)],
    )


def _without_the_step(table: Table, groups: list[ColumnKey], keys: list[ColumnKey]) -> list[ColumnKey]:
    """Of (country, year) or (year, country), the year runs along each series."""
    if len(groups) < len(keys) or _distinct(table, keys) < table.length:
        return groups
    numbers = [key for key in keys if table.column(key).type.kind in (kinds.NUMBER, kinds.DURATION)]
    if len(numbers) > 1:  # As in (year, id) and (year, month). Only the values can tell.
        return [key for key in groups if key not in numbers]
    return [key for key in groups if key != (numbers or keys)[-1]]


def _distinct(table: Table, keys: Sequence[ColumnKey]) -> int:
    return len(pd.unique(hash_rows(table, tuple(keys)).view(np.int64)))


def _indexes(parts: Sequence[Table]) -> Iterator[pd.Index]:
    return (Original.of([part]).frame.index for part in parts if part.length)
