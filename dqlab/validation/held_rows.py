"""Checking the rows that a DataQuality holds, as against a new batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from dqlab.common.types import TimeLike
from dqlab.engines import sources
from dqlab.engines.cache import SummaryCache
from dqlab.state.state import State
from dqlab.table import frames
from dqlab.table.hashing import hash_rows
from dqlab.table.table import Table, stack
from dqlab.validation import validation
from dqlab.validation.context import Tables, ValidationContext
from dqlab.validation.history import sheet_of
from dqlab.validation.outcome import Outcome
from dqlab.validation.report import Report
from dqlab.validation.rule import Rule
from dqlab.validation.spans import Spans


def report_on(state: State, rules: Sequence[Rule], tables: Tables, now: TimeLike | None) -> Report:
    if not state.store.has_rows:
        raise state.store.rows_unavailable()
    sheet = validation.prepared(sheet_of(state), rules, tables, now=now, earlier=SummaryCache())
    found = [_by_batch(state, one.rule) or one for one in validation.outcomes(rules, sheet)]
    return Report(found, state.schema.rows, _OwnRows(state.store.rows()))


def is_held(store: SummaryCache, batch: object, rows: int) -> bool:
    """Whether a batch, all of whose keys are known, is the base frame or all the data.

    Where either side's rows are not at hand, their number has to tell.
    """
    if not (sources.is_source(batch) or isinstance(batch, pd.DataFrame) or frames.is_polars(batch)):
        return False  # A stream cannot be checked a second time.
    is_base = rows == store.base.table.length
    if not is_base and rows != store.schema.rows:
        return False
    if sources.is_source(batch) or not (is_base or store.has_rows):
        return True
    table, held = frames.to_table(batch)[0], store.base.table if is_base else store.rows()
    ours, theirs = (np.sort(hash_rows(own, table.keys)) for own in (table, held))
    return np.array_equal(ours, theirs)


def _by_batch(state: State, rule: Rule) -> Outcome | None:
    """A row count that speaks of a batch is held against each appended one, and not against their sum."""
    batches = state.store.appended.kept
    if not rule._check.bounds_row_count or not rule._per.rows or rule._per.window or not batches:
        return None
    sizes = [batch.table.length for batch in batches]
    sheet = ValidationContext(
        stack([batch.table for batch in batches]), replace(state.schema, rows=sum(sizes))
    )
    labels = pd.Index([batch.label for batch in batches], dtype=object, tupleize_cols=False)
    spans = Spans(labels, labels, np.repeat(np.arange(len(batches)), sizes))
    return validation.outcome(rule, sheet, lambda _rule, _sheet: spans)


@dataclass(frozen=True)
class _OwnRows:
    """It holds the rows and not the state, which would keep every earlier report alive."""

    table: Table

    def __call__(self, positions: np.ndarray) -> pd.DataFrame:
        return self.table.take(positions).to_labelled_frame()

    def __reduce__(self) -> tuple[object, ...]:
        return partial, (self.table.to_labelled_frame().take,)
