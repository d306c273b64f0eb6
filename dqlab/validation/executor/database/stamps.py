"""The distinct times of a column, from which its windows, its gaps and its freshness follow."""

import math
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dqlab.engines.sql import grouping, syntax
from dqlab.engines.sql.columns import DatabaseColumn
from dqlab.engines.sql.table import DatabaseTable
from dqlab.engines.sql.values import in_memory as as_in_memory
from dqlab.engines.sql.windows import window_key
from dqlab.io.databases import reader
from dqlab.summaries.cells import Layout
from dqlab.summaries.windows import Width
from dqlab.table import kinds
from dqlab.table.labels import as_key
from dqlab.validation.checks.timestamps import Freshness, MaxGap
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import WHOLE
from dqlab.validation.executor import in_memory, messages
from dqlab.validation.executor.database import reading
from dqlab.validation.executor.verdicts import judge
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.rule import Rule

# So many take about 40 MB to place in windows.
_MOST_TIMES = 400_000
# In seconds. Each divides an hour.
_GRAINS = (1, 5, 15, 60, 300, 900, 3600)
# The first times show the usual step, which tells whether the data starts or stops inside a window.
_FIRST_TIMES = 2_000


class Stamps(NamedTuple):
    """`context` has one column of times, each of which stands for so many `rows`.

    Of too many times, it has only the first and the last in each `grain` of seconds. Else that is 0.
    """

    context: ValidationContext
    rows: np.ndarray
    grain: int


def time_column(table: DatabaseTable, label: object) -> DatabaseColumn | None:
    found = table.columns.get(label) if isinstance(label, str) else None
    return found if found and found.family in (kinds.TIMESTAMP, kinds.INSTANT) else None


def stamps_of(table: DatabaseTable, time: DatabaseColumn, blank: ValidationContext) -> Stamps | None:
    """None if there are no rows, or too many times even by the hour."""
    size = syntax.named(syntax.count_where(syntax.boolean(True)), f"{syntax.free_prefix(table.columns)}0")
    counted = table.select_values([time.name]).select(size).group_by(syntax.integer(1))
    if table.count() <= _MOST_TIMES or math.isfinite(
        grouping.distinct_at_start(table, [time.name])[time.name]
    ):
        found = reader.joined(list(table.batches(counted.limit(_MOST_TIMES + 1))))
        if len(found) <= _MOST_TIMES:
            return _stamps(time, found[0], found[1].to_numpy(), 0, blank) if len(found) else None
    if not (hours := window_key(table, Layout(as_key(time.name), Width.parse("1h")))):
        return None
    grain = next((one for one in _GRAINS if len(hours.keys) * 3600 / one <= _MOST_TIMES / 2), 3600)
    if not (key := window_key(table, Layout(as_key(time.name), Width.parse(f"{grain}s")))):
        return None
    ends = (syntax.named(syntax.call(name, time.value), name) for name in ("MIN", "MAX"))
    found = reader.joined(list(table.database.batches(table.select(*ends, size).group_by(key.sql))))
    earliest = table.where(syntax.is_not_null(time.stored)).select(syntax.named(time.value, "time"))
    first = table.database.fetch(earliest.order_by(syntax.integer(1)).limit(_FIRST_TIMES))
    values = pa.chunked_array(
        as_in_memory(one.combine_chunks(), time) for one in (*found.columns[:2], first[0])
    )
    rows = found[2].to_numpy()
    return _stamps(
        time, values, np.concatenate([rows - rows // 2, rows // 2, np.zeros(len(first))]), grain, blank
    )


def _stamps(
    time: DatabaseColumn, values: pa.ChunkedArray, rows: np.ndarray, grain: int, blank: ValidationContext
) -> Stamps:
    return Stamps(
        reading.block_of(pa.record_batch([values.combine_chunks()], [time.name]), blank), rows, grain
    )


def suits(rule: Rule, table: DatabaseTable) -> bool:
    """Whether it is a rule on the clock of the whole table."""
    is_whole = not rule._options.keys() & {"where", "by", "per"}
    return (
        isinstance(rule._check, MaxGap | Freshness) and is_whole and bool(time_column(table, *rule.columns))
    )


def outcome(rule: Rule, stamps: Stamps) -> Outcome | None:
    """None if only all of the times can tell. A gap shorter than the grain may have times in it."""
    found = in_memory.outcome(rule, stamps.context)
    if stamps.grain and isinstance(rule._check, MaxGap):
        longest = judge(rule, stamps.context, WHOLE).observed
        if longest is not None and longest[0] < np.timedelta64(stamps.grain, "s"):
            return None if found.failing else messages.as_approximate(found)
    return found
