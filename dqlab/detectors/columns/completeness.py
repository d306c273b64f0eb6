"""Detectors of what a column lacks, and of what it is made of."""

from collections.abc import Iterator

from dqlab.common import display
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import ERROR, INFO, WARNING, Finding, share_of
from dqlab.detectors.registry import column_detector
from dqlab.meanings.sample import distinct_in
from dqlab.metrics.frequencies import most_frequent
from dqlab.summaries.column import ColumnSummary
from dqlab.table import kinds
from dqlab.table.meanings import FLAG, TICK_BOX

_NEAR_CONSTANT = 0.995
_NOUNS = {kinds.TEXT: "text value", kinds.NESTED: "nested value", kinds.INSTANT: "zoned timestamp"}


@column_detector("Absent columns")
def absent_column(column: ColumnEvidence) -> Iterator[Finding]:
    if absent := column.rows - column.rows_with:
        where = share_of(absent, column.rows)
        yield column.finding(WARNING, "absent_column", absent, f"is absent from some batches, in {where}.")


@column_detector("Infinite values")
def infinite_values(column: ColumnEvidence) -> Iterator[Finding]:
    if count := int(column.summary.lane(kinds.INFINITE).count[0]):
        amount = display.count(count, "infinite value")
        yield column.finding(
            ERROR, "infinite_values", count, f"has {amount}, which its statistics leave out."
        )


@column_detector("Mixed types")
def mixed_types(column: ColumnEvidence) -> Iterator[Finding]:
    if len(column.type.comparable) < 2:
        return
    counts = dict.fromkeys(column.type.comparable, 0)
    parts = {}
    for family, lane in column.summary.lanes.items():
        counted = kinds.NUMBER if family == kinds.INFINITE else family
        counts[counted] += int(lane.count[0])
        if lane.counts is not None and counted not in parts:
            [example] = most_frequent(ColumnSummary(lane.count, {family: lane}), 1, column.type.zone)
            parts[counted] = f" (such as {display.quoted(example.value)})"
    ranked = sorted(counts, key=lambda family: (-counts[family], family))
    mix = [
        display.count(counts[family], _NOUNS.get(family, family)) + parts.get(family, "") for family in ranked
    ]
    minority = column.present - counts[ranked[0]]
    yield column.finding(ERROR, "mixed_types", minority, f"has mixed types: {display.listing(mix, 4)}.")


@column_detector("Constant values")
def constant(column: ColumnEvidence) -> Iterator[Finding]:
    """A rare yes, or a rare amount among zeros, is what such a column is for."""
    if column.present < 2 or column.meaning.name == TICK_BOX:
        return
    if distinct_in(column.summary)[0] > 2 * (1 - _NEAR_CONSTANT) * column.present + 1:
        return
    top, *rare = most_frequent(column.summary, 4, column.type.zone)
    value, others = display.quoted(top.value), column.present - top.rows
    if not others:
        yield column.finding(INFO, "constant", top.rows, f"is constant: every value is {value}.")
    elif top.rows >= _NEAR_CONSTANT * column.present and top.value != 0 and column.meaning.name != FLAG:
        share, rest = (
            display.percent(top.rows / column.present),
            display.listing([display.quoted(r.value) for r in rare]),
        )
        sentence = f"is nearly constant: {share} is {value}. It also has {rest}."
        yield column.finding(INFO, "near_constant", top.rows, sentence)
