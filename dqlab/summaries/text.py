"""The summary of a column's text: lengths, shapes, and what else it could be read as."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.summaries.column import COLUMN, ColumnSummary, all_into_one, all_missing
from dqlab.summaries.counting import count_distinct_text, regroup_counts, tally_text
from dqlab.summaries.counts import WHOLE_COLUMN, Counts
from dqlab.summaries.flat import flats_of
from dqlab.summaries.request import Aggregator, Columns
from dqlab.summaries.typed import TypedSummary
from dqlab.table import kinds, parsing
from dqlab.table.column import text_buffers
from dqlab.table.parsing import markers
from dqlab.table.parsing.arrays import without_padding
from dqlab.table.table import Table

_WITH_DIGITS = {
    "number": parsing.is_number,
    "amount": parsing.is_amount,
    "code": parsing.is_code,
    "date": parsing.is_date,
}


@dataclass(frozen=True)
class TextSummary:
    """`traits` counts the values that are a number, amount, code, date, boolean or padded.

    `placeholders` counts the stand-ins for a missing value, by their trimmed spelling.
    """

    lengths: ColumnSummary
    shapes: ColumnSummary
    traits: dict[str, int]
    placeholders: dict[str, int]

    @property
    def count(self) -> int:
        return int(self.lengths.rows[0])


def _of_distinct(text: pa.Array, counts: np.ndarray) -> TextSummary:
    trimmed = without_padding(text)
    data = text_buffers(text)[1]
    # Arrow compiles a pattern anew in every call, and plain words can match none of these.
    is_words = not np.any(((data >= ord("0")) & (data <= ord("9"))) | (data > 127))
    nothing = np.zeros(len(text), dtype=bool)
    traits = {name: nothing if is_words else test(trimmed) for name, test in _WITH_DIGITS.items()} | {
        "boolean": parsing.is_boolean(trimmed),
        "padded": parsing.mask(pc.and_(pc.not_equal(text, trimmed), pc.not_equal(trimmed, ""))),
    }
    is_placeholder = markers.is_placeholder(trimmed)
    spellings, uses = _added_up(trimmed.filter(is_placeholder), counts[is_placeholder])
    lengths, of_length = _added_up(pc.utf8_length(text), counts)
    order = np.argsort(lengths.to_numpy())
    rows = counts.sum(keepdims=True)
    return TextSummary(
        _summary(rows, kinds.NUMBER, Counts.single(lengths.to_numpy()[order], of_length[order])),
        _summary(rows, kinds.TEXT, count_distinct_text(*_added_up(parsing.shapes(text), counts))),
        {name: int(counts[flags].sum()) for name, flags in traits.items()},
        dict(zip(spellings.to_pylist(), uses.tolist(), strict=True)),
    )


def _added_up(values: pa.Array, counts: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    encoded = values.dictionary_encode()
    return encoded.dictionary, np.bincount(encoded.indices.to_numpy(), counts).astype(np.int64)


def _summary(rows: np.ndarray, family: str, counts: Counts) -> ColumnSummary:
    return ColumnSummary(rows, {family: TypedSummary(family, counts)})


def _bounded(whole: TextSummary) -> TextSummary:
    return TextSummary(whole.lengths, whole.shapes.thinned(WHOLE_COLUMN), whole.traits, whole.placeholders)


def text_counts(table: Table, columns: Columns) -> list[Counts]:
    """Those of each part of the column that is text. Other summaries share them."""
    return [flat.counts for flat in flats_of(table, columns[0]) if flat.family == kinds.TEXT]


class TextAggregator(Aggregator):
    name = "text"
    family = kinds.TEXT

    def scan(self, table: Table, columns: Columns) -> TextSummary:
        return _bounded(self.scan_exactly(table, columns))

    def scan_exactly(self, table: Table, columns: Columns) -> TextSummary:
        parts = [part.data for part in table.column(columns[0]).parts if part.family == kinds.TEXT]
        if not parts:
            return self.blank(table.length, columns)
        if len(parts) > 1:
            parts = [
                pa.chunked_array([chunk for part in parts for chunk in part.cast(pa.large_string()).chunks])
            ]
        return _of_distinct(*tally_text(parts[0]))

    def scan_many(self, table: Table, wanted: Sequence[Columns]) -> list[TextSummary]:
        return [self.of_counts(text_counts(table, columns)) for columns in wanted]

    def of_counts(self, parts: Sequence[Counts]) -> TextSummary:
        """From exact counts of text. A value is looked at once, however many of them have it."""
        if not parts:
            return self.blank(0, ())
        counts = parts[0] if len(parts) == 1 else regroup_counts(parts, all_into_one(len(parts)))
        return _bounded(_of_distinct(counts.labels, counts.counts))

    def merge(self, summaries: Sequence[TextSummary]) -> TextSummary:
        return TextSummary(
            COLUMN.merge([summary.lengths for summary in summaries]),
            COLUMN.merge([summary.shapes for summary in summaries]),
            dict(sum((Counter(summary.traits) for summary in summaries), Counter())),
            dict(sum((Counter(summary.placeholders) for summary in summaries), Counter())),
        )

    def blank(self, rows: int, columns: Columns) -> TextSummary:
        return TextSummary(all_missing(0), all_missing(0), {}, {})

    def entries(self, summary: TextSummary) -> int:
        return COLUMN.entries(summary.shapes)


TEXT = TextAggregator()
