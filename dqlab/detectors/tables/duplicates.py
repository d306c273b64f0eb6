"""Repeated labels, columns, keys and rows."""

import math
import re
from collections.abc import Iterator

from dqlab.anomalies.structure import structure_of
from dqlab.common import display
from dqlab.detectors.evidence import ColumnEvidence, TableEvidence
from dqlab.detectors.finding import ERROR, INFO, WARNING, Finding, share_of, short_name
from dqlab.detectors.guard import NotChecked
from dqlab.detectors.registry import table_detector
from dqlab.metrics.frequencies import most_frequent
from dqlab.metrics.table import originals
from dqlab.summaries.duplicates import KEYS, TWINS, ColumnFingerprints, KeySet
from dqlab.summaries.request import SummaryRequest
from dqlab.table import kinds
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.meanings import SERIES, TIME

# A column tells the rows apart if it has a value for this share of the different ones, each copied so often.
_NEARLY_ALL, _MOST_COPIES = 0.8, 4
# Whole numbers that are each one row's are a key if their range is at most so many times their count.
_SPARSEST_KEY = 2
_TIME_OF_DAY = re.compile(r"(?<![\d:+-])(?!00:00)\d\d?:\d\d")
_COPIES_OR_CASES = "Are equal rows copies, and not separate cases?"


@table_detector("Labels", needs_rows=False)
def repeated_labels(table: TableEvidence) -> Iterator[Finding]:
    schema = table.state.schema
    for key in schema.keys:
        if key.occurrence == 1:
            count = sum(other.label == key.label for other in schema.keys)
            sentence = f"The label {short_name(ColumnKey(key.label))} is repeated: {count} columns have it."
            yield Finding(WARNING, key, "repeated_label", sentence, schema.rows)


@table_detector("Duplicate columns")
def duplicate_columns(table: TableEvidence) -> Iterator[Finding]:
    twins: ColumnFingerprints = table.state.store.summary(SummaryRequest(TWINS))
    columns = table.columns
    # Constant columns are reported as that.
    varied = tuple(column.key for column in columns if _distinct(column) > 1)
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
        sentence = f"The key ({named}) has duplicates: it is that of an earlier row in {where}."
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
    is_placed = INDEX in schema.types or bool(table.state.options.key)
    if not is_placed and by_chance >= 1 and keys.repeats <= by_chance + 4 * math.sqrt(by_chance):
        return
    different, where = keys.rows - keys.repeats, share_of(keys.repeats, keys.rows)
    telling = [
        one
        for one in columns
        if keys.rows <= _MOST_COPIES * different and _distinct(one) >= _NEARLY_ALL * different
    ]
    naming = [one.key for one in telling if _names_rows(one, different)]
    said = f"{where} {'repeats' if keys.repeats == 1 else 'repeat'} an earlier row"
    if is_placed or naming or structure_of(table.state).kind == SERIES:
        down_to = f", down to {short_name(naming[0])}" if naming else " in every column"
        yield Finding(WARNING, None, "duplicate_rows", f"{said}{down_to}.", keys.repeats)
        return
    # Measurements that differ from row to row are seldom equal twice, and neither is a whole table.
    severity = WARNING if telling or keys.rows % different == 0 else INFO
    sentence = f"{said}, and no column names the rows. {_COPIES_OR_CASES}"
    yield Finding(severity, None, "duplicate_rows", sentence, keys.repeats, question=_COPIES_OR_CASES)


def _distinct(column: ColumnEvidence) -> int:
    return sum(int(lane.distinct[1][0]) for lane in column.summary.lanes.values())


def _names_rows(column: ColumnEvidence, different: int) -> bool:
    """Prices differ from row to row too. Its copies can make a key look like an amount with no gaps."""
    meaning, lane = column.meaning, column.summary.lane(kinds.NUMBER)
    if meaning.name == TIME:  # Two things often happen on one day.
        is_counted = all(own.counts is not None for own in column.summary.lanes.values())
        commonest = most_frequent(column.summary, 3, column.type.zone) if is_counted else []
        return any(_TIME_OF_DAY.search(str(one.value)) for one in commonest)
    if not meaning.is_quantity:
        return True
    if not meaning.is_whole or _distinct(column) != different or lane.tally is None:
        return False
    return float(lane.tally.high[0]) - float(lane.tally.low[0]) < _SPARSEST_KEY * different


def _chance_of_a_match(column: ColumnEvidence) -> float:
    """That two rows drawn at random agree in this column."""
    missing = column.rows - column.present
    matches = float(missing * (missing - 1))
    for lane in column.summary.lanes.values():
        # The repeats of an identifier are the fault itself. By chance, some values would occur once.
        has_no_single = lane.counts is not None and lane.counts.counts.min(initial=2) > 1
        is_varied = lane.distinct[1][0] >= max(0.3 * column.rows, 10)
        if is_varied and ((lane.family == kinds.TEXT and not column.meaning.is_quantity) or has_no_single):
            continue
        if lane.counts is not None and lane.counts.opens is None:
            matches += float((lane.counts.counts * (lane.counts.counts - 1.0)).sum())
        else:
            count, most_distinct = float(lane.count[0]), float(lane.distinct[1][0])
            matches += count * max(count / most_distinct - 1, 0)
    return matches / (column.rows * (column.rows - 1))
