"""Summaries that grouped counts cannot give, from one pass over the columns that they read."""

import contextlib
from collections.abc import Collection, Generator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from dqlab.common import errors, parallel
from dqlab.engines.accumulator import Accumulator, add_block, totals_of, unpacked
from dqlab.engines.base import in_row_ranges
from dqlab.engines.sql.table import DatabaseTable
from dqlab.engines.tasks import Blocks
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.request import Summaries, SummaryRequest
from dqlab.table.column import Column
from dqlab.table.labels import ColumnKey, keys_of
from dqlab.table.table import Table


def check_rows(table: DatabaseTable, expected: int, seen: int) -> None:
    if seen != expected:
        raise errors.DatabaseProblem(
            f"{table.name} gave {expected:,} rows and then {seen:,}. It draws random rows, or your own "
            "transaction sees the writes of others. End that, or store the rows in a table."
        )


def blocks_of(
    table: DatabaseTable, rows: int, keys: Collection[ColumnKey], *, is_ordered: bool = False
) -> Generator[Table, None, None]:
    """If it `is_ordered`, that is by the primary key."""
    names, labels, blocks, seen = list(table.columns), {key.label for key in keys}, Blocks(), 0
    query = table.select_values([name for name in names if name in labels] or names[:1])
    if order := table.primary_key if is_ordered else ():
        query = query.order_by(*(table.column(name).stored for name in order))
    room = contextlib.nullcontext() if order else table.scanning(len(query.expressions))
    with room, contextlib.closing(table.batches(query)) as batches:
        for batch in batches:
            seen += len(batch)
            yield from (block for block, _ in blocks.add(batch))
    check_rows(table, rows, seen)
    yield from (block for block, _ in blocks.rest())


@np.errstate(all="ignore")
def summaries_of(table: DatabaseTable, rows: int, needs: Sequence[SummaryRequest]) -> Summaries:
    """The failure of a user's metric takes the place of its summary."""
    if not needs:
        return {}
    planned = {need: _unranged(need) for need in needs}
    layouts = {need.scanner.layout for need in planned.values() if need.scanner.layout}
    size = next((layout.rows for layout in layouts if layout.rows), None)
    # The cells' own summary tells `add_block` how many cells share the allowance of values.
    wanted = [*map(cell_need, layouts), *planned.values()]
    built_in = {need: Accumulator(need) for need in wanted if not need.scanner.is_users}
    users = {need: Accumulator(need) for need in needs if need.scanner.is_users}
    found: Summaries = {}
    whole = Table(tuple(keys_of(list(table.columns))), 0, lambda _: Column(0), lambda _: None)
    keys, before = {key for need in needs for key in need.inputs(whole)}, 0
    with contextlib.closing(blocks_of(table, rows, keys, is_ordered=bool(size))) as blocks:
        for block in blocks:
            add_block(in_row_ranges(block, size, before) if size else block, built_in)
            before += block.length
            pa.system_memory_pool().release_unused()  # NumPy allocates there too.
            for need in list(users):
                if failure := parallel.attempt(partial(users[need].scan, block)):
                    found[need] = failure
                    del users[need]
    found |= totals_of(built_in) | {need: parallel.attempt(own.total) for need, own in users.items()}
    return {need: unpacked(found[own]) for need, own in planned.items()}


def _unranged(need: SummaryRequest) -> SummaryRequest:
    """With no time column the table is one window, since its rows have no order."""
    layout = need.scanner.layout
    is_one_window = layout and layout.time is None and not layout.rows
    return cell_need(layout.groups_only, need.columns) if layout and is_one_window else need
