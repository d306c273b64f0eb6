"""`increasing` on a stream of rows. Each block is judged after the last row of each group before it."""

import contextlib

import numpy as np
import pandas as pd
import pyarrow as pa
from sqlglot import exp

from dqlab.engines.sql import columns
from dqlab.engines.sql.table import DatabaseTable
from dqlab.io.databases import reader
from dqlab.validation.checks.series import Increasing
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import Segments
from dqlab.validation.executor.database import reading
from dqlab.validation.executor.database.counts import GroupCounts
from dqlab.validation.executor.database.report import FoundRows
from dqlab.validation.executor.rule_state import identities, labels_read
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.rule import Rule
from dqlab.validation.sql import marking
from dqlab.validation.sql.translation import name_of

# How text or decimals are put in order may depend on all of their values.
_TYPES = (columns.INTEGER, columns.FLOAT, columns.DATE, columns.TIMESTAMP, columns.INSTANT)
# With more, the carried rows would be most of the work on every block.
_MOST_GROUPS = 50_000


def suits(rule: Rule, table: DatabaseTable) -> bool:
    if not isinstance(rule._check, Increasing) or rule._per.window:
        return False
    return table.column(name_of(rule._check.column)).type in _TYPES


def query(rule: Rule, table: DatabaseTable) -> exp.Select:
    return marking.in_key_order(reading.select_columns(table, rule._inputs), table)


def outcome(rule: Rule, table: DatabaseTable, blank: ValidationContext) -> tuple[Outcome, FoundRows] | None:
    """None if it needs its whole columns after all."""
    counts, start, carried = GroupCounts(rule), 0, list[pa.RecordBatch]()
    positions, hashes = [np.zeros(0, dtype=np.int64)], [np.zeros(0, dtype=np.uint64)]
    with table.spilling(), contextlib.closing(table.batches(query(rule, table))) as batches:
        for batch in filter(len, batches):
            [rows] = reader.joined([*carried, batch]).combine_chunks().to_batches()
            block, before = reading.block_of(rows, blank), len(rows) - len(batch)
            if before > _MOST_GROUPS or (verdict := counts.add_block(block)) is None:
                return None
            if before:  # Those were chosen and tested in their own blocks.
                counts.add(block, np.repeat([[-1], [-1], [0]], before, axis=1))
            assert verdict.rows is not None
            positions.append(verdict.rows + (start - before))
            hashes.append(identities(block, labels_read(rule), verdict.rows))
            start, carried = start + len(batch), [rows.take(_last_rows(rule, verdict.parts))]
    return counts.outcome(), FoundRows(np.concatenate(positions), np.concatenate(hashes))


def _last_rows(rule: Rule, parts: Segments) -> np.ndarray:
    """The position of the last row with a value in each group."""
    rows = np.flatnonzero(parts.context.complete(rule.columns))
    rows = rows[~pd.Series(parts.of_row[rows]).duplicated(keep="last").to_numpy()]
    return rows if parts.context.positions is None else parts.context.positions[rows]
