"""The distinct times of a column, from which its windows, its gaps and its freshness follow."""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dqlab.anomalies.spacing import usual_step
from dqlab.engines.sql import grouping, syntax
from dqlab.engines.sql.columns import DatabaseColumn
from dqlab.engines.sql.table import DatabaseTable
from dqlab.engines.sql.values import in_memory as as_in_memory
from dqlab.engines.sql.windows import window_key
from dqlab.io.databases import reader
from dqlab.summaries.cells import Layout
from dqlab.summaries.windows import Width
from dqlab.table import kinds, times
from dqlab.table.labels import as_key
from dqlab.validation.checks.timestamps import ClockCheck, Frequency, MaxGap
from dqlab.validation.data.context import ValidationContext
from dqlab.validation.data.segments import WHOLE
from dqlab.validation.executor import in_memory, messages
from dqlab.validation.executor.database import reading
from dqlab.validation.executor.verdicts import judge
from dqlab.validation.results.outcome import Outcome
from dqlab.validation.rule import Rule

# So many take about 40 MB to place in windows.
_MOST_TIMES = 400_000
# The distinct steps are sorted again with every block.
_MOST_STEPS = 200_000
# In seconds. Each divides an hour.
_GRAINS = (1, 5, 15, 60, 300, 900, 3600)
# The first times show the usual step, which tells whether the data starts or stops inside a window.
_FIRST_TIMES = 2_000


class DistinctStamps(NamedTuple):
    """`context` has one column of times, each of which stands for so many `rows`.

    Of too many times, it has only the first and the last in each `grain` of seconds. Else that is 0.
    """

    context: ValidationContext
    rows: np.ndarray
    grain: int


def time_column(table: DatabaseTable, label: object) -> DatabaseColumn | None:
    found = table.columns.get(label) if isinstance(label, str) else None
    return found if found and found.family in (kinds.TIMESTAMP, kinds.INSTANT) else None


def stamps_of(table: DatabaseTable, time: DatabaseColumn, blank: ValidationContext) -> DistinctStamps | None:
    """None if there are no rows, or too many times even by the hour."""
    size = syntax.named(syntax.count_where(syntax.boolean(True)), f"{syntax.free_prefix(table.columns)}0")
    # In order, since a query that runs out of memory is taken up again where it stopped.
    leading = syntax.integer(1)
    counted = table.select_values([time.name]).select(size).group_by(leading).order_by(leading)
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
    by_grain = table.select(*ends, size).group_by(key.sql).order_by(leading)
    found = reader.joined(list(table.database.batches(by_grain)))
    earliest = table.where(syntax.is_not_null(time.stored)).select(syntax.named(time.value, "time"))
    first = table.database.fetch(earliest.order_by(leading).limit(_FIRST_TIMES))
    values = pa.chunked_array(
        as_in_memory(one.combine_chunks(), time) for one in (*found.columns[:2], first[0])
    )
    rows = found[2].to_numpy()
    return _stamps(
        time, values, np.concatenate([rows - rows // 2, rows // 2, np.zeros(len(first))]), grain, blank
    )


def _stamps(
    time: DatabaseColumn, values: pa.ChunkedArray, rows: np.ndarray, grain: int, blank: ValidationContext
) -> DistinctStamps:
    return DistinctStamps(
        reading.block_of(pa.record_batch([values.combine_chunks()], [time.name]), blank), rows, grain
    )


def suits(rule: Rule, table: DatabaseTable) -> bool:
    """Whether it is a rule on the clock of the whole table."""
    is_whole = not rule._options.keys() & {"where", "by", "per"}
    return isinstance(rule._check, ClockCheck) and is_whole and bool(time_column(table, *rule.columns))


def outcome(rule: Rule, stamps: DistinctStamps, table: DatabaseTable) -> Outcome | None:
    """None if only the whole column can tell. A gap shorter than the grain may have times in it."""
    if stamps.grain and isinstance(rule._check, Frequency):
        return _of_usual_step(rule, stamps.context, table)
    found = in_memory.outcome(rule, stamps.context)
    if stamps.grain and isinstance(check := rule._check, MaxGap):
        longest = judge(rule, stamps.context, WHOLE).observed
        if longest is not None and longest[0] < np.timedelta64(stamps.grain, "s"):
            if found.failing:
                return _of_longest_gap(rule, Width.parse(check.longest), stamps.context, table)
            return messages.as_approximate(found)
    return found


def _of_usual_step(rule: Rule, context: ValidationContext, table: DatabaseTable) -> Outcome | None:
    """Two times that are the usual step apart get the verdict of all. A longer step may follow a calendar."""
    steps = counts = np.zeros(0, dtype=np.int64)
    for micros in _in_rising_order(rule, context, table):
        new = np.diff(micros)
        steps, codes = np.unique(np.concatenate([steps, new]), return_inverse=True)
        counts = np.bincount(codes, np.concatenate([counts, np.ones_like(new)])).astype(np.int64)
        if len(steps) > _MOST_STEPS:
            return None
    if not len(steps) or (usual := usual_step(steps, counts)) > times.HOUR:
        return None
    return _of_pair(rule, context, 0, usual)


def _of_longest_gap(
    rule: Rule, limit: Width, context: ValidationContext, table: DatabaseTable
) -> Outcome | None:
    """The two times round the longest gap get the verdict of all, unless a change of the clock excuses it."""
    start = longest = 0
    for micros in _in_rising_order(rule, context, table):
        if (gaps := np.diff(micros)).max(initial=0) > longest:
            start, longest = int(micros[gaps.argmax()]), int(gaps.max())
    found = _of_pair(rule, context, start, longest)
    return found if found.failing or longest <= limit.shortest else None


def _in_rising_order(rule: Rule, context: ValidationContext, table: DatabaseTable) -> Iterator[np.ndarray]:
    """The distinct times, in blocks that each start with the last one of the block before."""
    time, last = table.column(*rule.columns), np.zeros(0, dtype=np.int64)
    select = table.select_values([time.name]).distinct().order_by(syntax.integer(1))
    with table.spilling(), contextlib.closing(table.batches(select)) as batches:
        for batch in filter(len, batches):
            column = reading.block_of(batch, context).column(time.name)
            micros = times.instants(column, times.own_zone(column))
            yield (micros := np.concatenate([last, micros[micros != times.NO_TIME]]))
            last = micros[-1:]


def _of_pair(rule: Rule, context: ValidationContext, start: int, length: int) -> Outcome:
    [name] = rule.columns
    pair = times.as_index(np.array([start, start + length]), times.own_zone(context.column(name)))
    return in_memory.outcome(rule, reading.block_of(pa.record_batch([pa.array(pair)], [name]), context))
