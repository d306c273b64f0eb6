"""Runs the checks of a column's distinct values once, and makes findings and fixes of what they report."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import Finding
from dqlab.detectors.registry import Stage, cell_detector, column_detector
from dqlab.detectors.search import CellSearch
from dqlab.detectors.text import encodings, fillers, intruders, shapes, spreadsheets, zeros
from dqlab.detectors.text.values import Damage, DistinctValues
from dqlab.meanings import names
from dqlab.table import kinds, meanings
from dqlab.table.labels import ColumnKey
from dqlab.table.parsing import markers
from dqlab.table.parsing.arrays import without_padding

# A value belongs to the first check that reports it, so those that can name a cause come first.
_OF_NUMBERS = (spreadsheets.rounded_codes, zeros.lost_zeros, shapes.broken_shapes)
_OF_TEXT = (
    *(encodings.garbled, encodings.escaped, encodings.marked_up, encodings.invisible, fillers.fillers),
    *(spreadsheets.turned_into_dates, spreadsheets.turned_into_fractions, *_OF_NUMBERS),
    *(shapes.mixed_punctuation, shapes.broken_formats, shapes.impossible_clocks),
    *(intruders.among_answers, intruders.among_abbreviations),
    *(intruders.among_words, intruders.single_letters, intruders.other_decimal_mark),
)
_SUBJECT = "Damaged text and codes"
_LEAD = 12


def _of_text(column: ColumnEvidence, labels: pa.Array, counts: np.ndarray) -> DistinctValues:
    values = DistinctValues(column.key, column.meaning, labels, without_padding(labels), counts)
    is_marker = markers.is_placeholder(values.text)
    return values.where(~is_marker) if is_marker.any() else values


def _is_named_as_code(key: ColumnKey) -> bool:
    return zeros.is_named_as_fixed(key) or names.hint_of(key) in (meanings.KEY, meanings.CODE)


def _values_of(column: ColumnEvidence) -> DistinctValues | None:
    """Its text, or the whole numbers of a column that is named as a code. None if they were not all kept."""
    family = kinds.TEXT if kinds.TEXT in column.summary.lanes else kinds.NUMBER
    lane = column.summary.lanes.get(family)
    if lane is None or (counts := lane.counts) is None or counts.opens is not None:
        return None
    if counts.labels is not None:
        return _of_text(column, counts.labels, counts.counts)
    if not _is_named_as_code(column.key) or np.any(counts.values % 1):
        return None
    if np.abs(counts.values).max(initial=0) > 2**53:  # A float has lost its last digits.
        return None
    numbers = pa.array(counts.values.astype(np.int64))
    return DistinctValues(column.key, column.meaning, numbers, numbers.cast(pa.large_string()), counts.counts)


def _damage_in(values: DistinctValues) -> list[Damage]:
    found: list[Damage] = []
    for check in _OF_NUMBERS if values.are_numbers else _OF_TEXT:
        if len(values) and (own := list(check(values))):
            found += own
            wrong = pa.array([value for damage in own for value in damage.corrections], values.stored.type)
            values = values.where(~np.asarray(pc.is_in(values.stored, wrong)))
    return found


def _checked(column: ColumnEvidence) -> tuple[DistinctValues | None, list[Damage]]:
    """The values are kept only where some are damaged."""
    values = _values_of(column)
    found = _damage_in(values) if values else []
    return values if found else None, found


@column_detector(_SUBJECT, marks_values=True)
def damaged_values(column: ColumnEvidence) -> Iterator[Finding]:
    values, found = column.remembered(_checked)
    if values is None:
        return
    counts = dict(zip(values.stored.to_pylist(), values.counts.tolist(), strict=True))
    by_claim: dict[Claim, dict[Hashable, str | None]] = defaultdict(dict)
    for damage in found:
        by_claim[damage.claim] |= damage.corrections
    for claim, corrections in by_claim.items():
        ranked = sorted(corrections, key=lambda value: (-counts[value], len(str(value)), value))
        rows = sum(map(counts.__getitem__, ranked))
        shown = [_example(value, corrections[value], counts[value]) for value in ranked[:3]]
        predicate = claim.predicate.replace("{cells}", display.count(rows, "cell"))
        sentence = f"{predicate}{', such as' if ranked[3:] else ':'} {display.listing(shown)}."
        yield replace(
            column.finding(claim.severity, claim.kind, rows, sentence),
            wrong_values=tuple(ranked),
            corrections=tuple(map(corrections.__getitem__, ranked)),
        )


def _example(value: Hashable, correction: str | None, count: int) -> str:
    shown = str(value)
    if isinstance(value, str):
        # Long text is shown from just before its damage.
        other = correction or value.encode("ascii", "ignore").decode()
        intact = next((at for at, (a, b) in enumerate(zip_longest(value, other)) if a != b), 0)
        if intact > 2 * _LEAD:
            start = intact - _LEAD
            value, correction = f"…{value[start:]}", correction and f"…{correction[start:]}"
        shown = display.quoted(value)
    if correction:
        return f"{shown} for {display.quoted(correction)}"
    return f"{shown} ({count:,} times)" if count > 1 else shown


# After the trim, which needs no question and so must not build on these.
@cell_detector(_SUBJECT, Stage.VARIANTS)
def mended_values(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if not len(search.words(key)) and not _is_named_as_code(key):
        return
    column = ColumnEvidence.of(search.first_state, key)
    values, found = column.remembered(_checked)
    lane = column.summary.lanes.get(kinds.TEXT)
    if lane and lane.counts and lane.counts.opens is not None:  # Only the rows have all the values.
        found = _damage_in(_of_text(column, search.labels(key), search.words(key).to_numpy()))
    for damage in found:
        reason = f"{key} {damage.claim.predicate.replace('{cells}', 'some cells')}."
        mapping = {
            old.strip() if isinstance(old, str) else old: new.strip()
            for old, new in damage.corrections.items()
            if new and new.strip()
        }
        if mapping:
            if values and values.are_numbers:  # A column has one type, so the whole codes become text too.
                mapping = dict(values.pairs(np.ones(len(values), bool))) | mapping
            yield search.defect(
                key, damage.claim, "map", reason, damage.confidence, damage.question, mapping=mapping
            )
        if damage.say_nothing and (rest := [old for old, new in damage.corrections.items() if not new]):
            question = f"Are these values of {key} wrong, with no way to look up the right ones?"
            yield search.defect(
                key, damage.claim, "blank", reason, chances.BLANKED_DAMAGE, question, values=rest
            )
