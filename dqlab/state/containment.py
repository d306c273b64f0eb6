"""Whether a state can have had a batch, as far as its summaries tell. It stands in for a lost fingerprint."""

import numpy as np

from dqlab.engines.cache import SummaryCache
from dqlab.summaries.by_cell import cell_need
from dqlab.summaries.cells import Layout
from dqlab.summaries.column import COLUMN
from dqlab.summaries.request import SummaryRequest
from dqlab.summaries.typed import TypedSummary
from dqlab.table.table import Table


def may_contain(store: SummaryCache, layout: Layout, batch: Table) -> bool:
    """False if the batch has a value that the state lacks, or more rows in all or in some window."""
    if batch.length > store.schema.rows or not set(batch.keys) <= set(store.schema.keys):
        return False
    needs = [SummaryRequest(COLUMN, (key,)) for key in batch.keys if key not in store.schema.problems]
    for need, held in store.summaries(needs).items():
        lanes = {} if isinstance(held, Exception) else need.scan(batch).lanes
        if not all(_is_within(lane, held.lane(family)) for family, lane in lanes.items()):
            return False
    if layout.time is None or layout.time not in batch.keys:
        return True
    held = store.summaries([cell_need(layout)])[cell_need(layout)]
    if isinstance(held, Exception):
        return True
    own = cell_need(layout).scan(batch.completed(store.schema.keys, []))
    return all(
        own.content.rows[own.cells.windows == at].sum() <= held.content.rows[held.cells.windows == at].sum()
        for at in np.unique(own.cells.windows)
    )


def _is_within(part: TypedSummary, whole: TypedSummary) -> bool:
    if not part.count[0] or part.count[0] > whole.count[0]:
        return not part.count[0]
    if part.counts and whole.counts and whole.is_whole:
        return bool(np.isin(part.counts.values, whole.counts.values).all())
    if part.tally and whole.tally and not whole.withheld.any():
        return bool(whole.tally.low[0] <= part.tally.low[0] and part.tally.high[0] <= whole.tally.high[0])
    return True
