"""Repeated labels, columns, keys and rows."""

import math
from collections.abc import Iterator

from dqlab.common import display
from dqlab.detectors.evidence import ColumnEvidence, TableEvidence
from dqlab.detectors.finding import ERROR, WARNING, Finding, share_of
from dqlab.detectors.guard import NotChecked
from dqlab.detectors.registry import table_detector
from dqlab.metrics.table import originals
from dqlab.summaries.duplicates import KEYS, TWINS, ColumnFingerprints, KeySet
from dqlab.summaries.request import SummaryRequest
from dqlab.table import kinds
from dqlab.table.labels import INDEX


@table_detector("Labels", needs_rows=False)
def repeated_labels(table: TableEvidence) -> Iterator[Finding]:
    schema = table.state.schema
    for key in schema.keys:
        if key.occurrence == 1:
            count = sum(other.label == key.label for other in schema.keys)
            sentence = (
                f"The label {key.label} is repeated: {count} columns have it. Each is profiled on its own."
            )
            yield Finding(WARNING, key, "repeated_label", sentence, schema.rows)


@table_detector("Duplicate columns")
def duplicate_columns(table: TableEvidence) -> Iterator[Finding]:
    twins: ColumnFingerprints = table.state.store.summary(SummaryRequest(TWINS))
    columns = table.columns
    # Constant columns are reported as that.
    varied = tuple(
        c.key for c in columns if sum(lane.distinct[1][0] for lane in c.summary.lanes.values()) > 1
    )
    for key, original in originals(twins, varied).items():
        sentence = f"{key} is a duplicate of {original}: they are equal in every row."
        yield Finding(WARNING, key, "duplicate_columns", sentence, columns[0].rows)


@table_detector("Duplicate keys")
def duplicate_keys(table: TableEvidence) -> Iterator[Finding]:
    schema, columns = table.state.schema, table.state.options.key_columns
    if not columns:
        return
    for key in columns:
        if key not in schema.keys or key in schema.problems:
            raise NotChecked(f"the key's column {key} is gone or cannot be read.")
    keys: KeySet = table.state.store.summary(SummaryRequest(KEYS, columns))
    if keys.repeats:
        named = display.listing(list(map(str, columns)), 6)
        where = share_of(keys.repeats, keys.rows)
        sentence = f"The key ({named}) has duplicates: it repeats, or is missing again, in {where}."
        yield Finding(
            ERROR, columns[0] if len(columns) == 1 else None, "duplicate_keys", sentence, keys.repeats
        )


@table_detector("Duplicate rows")
def duplicate_rows(table: TableEvidence) -> Iterator[Finding]:
    """In a table of a few coarse columns, rows are bound to repeat."""
    schema, columns = table.state.schema, table.columns
    if schema.problems:
        raise NotChecked("a column cannot be read.")
    keys: KeySet = table.state.store.summary(SummaryRequest(KEYS))
    if not keys.repeats or not columns:
        return
    by_chance = keys.rows * (keys.rows - 1) / 2 * math.prod(map(_chance_of_a_match, columns))
    if INDEX in schema.types or by_chance < 1 or keys.repeats > by_chance + 4 * math.sqrt(by_chance):
        sentence = (
            f"The table has {share_of(keys.repeats, keys.rows, 'duplicate row')}: copies of an earlier row."
        )
        yield Finding(WARNING, None, "duplicate_rows", sentence, keys.repeats)


def _chance_of_a_match(column: ColumnEvidence) -> float:
    """That two rows drawn at random agree in this column."""
    missing = column.rows - column.present
    matches = float(missing * (missing - 1))
    for lane in column.summary.lanes.values():
        # The repeats of an identifier are the fault itself. By chance, some values would occur once.
        has_no_single = lane.counts is not None and lane.counts.counts.min(initial=2) > 1
        is_varied = lane.distinct[1][0] >= max(0.3 * column.rows, 10)
        if is_varied and (lane.family == kinds.TEXT or has_no_single):
            continue
        if lane.counts is not None and lane.counts.opens is None:
            matches += float((lane.counts.counts * (lane.counts.counts - 1.0)).sum())
        else:
            count, most_distinct = float(lane.count[0]), float(lane.distinct[1][0])
            matches += count * max(count / most_distinct - 1, 0)
    return matches / (column.rows * (column.rows - 1))
