"""Checks of the whole table: what is repeated."""

import math
from collections.abc import Iterator, Sequence

from dqlab.common import display
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import ERROR, WARNING, Finding, share_of
from dqlab.metrics.table import originals
from dqlab.summaries.duplicates import ColumnFingerprints, KeySet
from dqlab.summaries.request import Columns
from dqlab.table import kinds
from dqlab.table.schema import Schema


def repeated_labels(schema: Schema) -> Iterator[Finding]:
    for key in schema.keys:
        if key.occurrence == 1:
            count = sum(other.label == key.label for other in schema.keys)
            sentence = (
                f"The label {key.label} is repeated: {count} columns have it. Each is profiled on its own."
            )
            yield Finding(WARNING, key, "repeated_label", sentence, schema.rows)


def duplicate_columns(twins: ColumnFingerprints, columns: Sequence[ColumnEvidence]) -> Iterator[Finding]:
    # Constant columns are reported as that.
    varied = tuple(
        c.key for c in columns if sum(lane.distinct[1][0] for lane in c.summary.lanes.values()) > 1
    )
    for key, original in originals(twins, varied).items():
        sentence = f"{key} is a duplicate of {original}: they are equal in every row."
        yield Finding(WARNING, key, "duplicate_columns", sentence, columns[0].rows)


def duplicate_keys(keys: KeySet, columns: Columns) -> Iterator[Finding]:
    if keys.repeats:
        named = display.listing(list(map(str, columns)), 6)
        where = share_of(keys.repeats, keys.rows)
        sentence = f"The key ({named}) has duplicates: it repeats, or is missing again, in {where}."
        yield Finding(
            ERROR, columns[0] if len(columns) == 1 else None, "duplicate_keys", sentence, keys.repeats
        )


def duplicate_rows(keys: KeySet, columns: Sequence[ColumnEvidence], *, has_stamps: bool) -> Iterator[Finding]:
    """In a table of a few coarse columns, rows are bound to repeat."""
    if not keys.repeats or not columns:
        return
    by_chance = keys.rows * (keys.rows - 1) / 2 * math.prod(map(_chance_of_a_match, columns))
    if has_stamps or by_chance < 1 or keys.repeats > by_chance + 4 * math.sqrt(by_chance):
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
