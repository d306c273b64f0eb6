"""Detectors of text: placeholders for missing values, and other types in disguise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import display
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import INFO, WARNING, Finding, examples, share_of
from dqlab.detectors.registry import column_detector
from dqlab.detectors.text.zeros import is_named_as_fixed
from dqlab.meanings.sample import distinct_in
from dqlab.metrics.frequencies import most_frequent
from dqlab.summaries.text import TextSummary
from dqlab.table import kinds, parsing
from dqlab.table.meanings import CODE, KEY
from dqlab.table.parsing import markers, numbers

# A reading as numbers or dates must fit this share of the cells.
MOSTLY = 0.85
# Markers in a spelling that a name has too.
_NAMES = frozenset({"Nan", "Nat", "nat", "NAT", "Null"})
_FEWEST_NAMES, _TIMES_AS_COMMON = 50, 3


def _real(text: TextSummary, trait: str) -> int:
    """The count of the text that is no placeholder for a missing value. -999 is an amount all the same."""
    standing_in = (n for s, n in text.placeholders.items() if trait != "amount" or not s.startswith("-9"))
    return text.count - sum(standing_in)


def _mostly(text: TextSummary, trait: str) -> bool:
    return (real := _real(text, trait)) > 0 and text.traits.get(trait, 0) >= MOSTLY * real


def placeholders_in(column: ColumnEvidence, text: TextSummary) -> dict[str, int]:
    """A word such as "None" may be a real category, so it takes values of another type around it."""
    is_out_of_place = column.present > text.count or _mostly(text, "amount") or _mostly(text, "date")

    def shapes() -> dict[str, int]:
        return {entry.value: entry.rows for entry in most_frequent(text.shapes, 50, None)}

    def stands_in(spelling: str, count: int) -> bool:
        if spelling.startswith("-9"):  # Among other negative numbers it may be real.
            negative = sum(rows for shape, rows in shapes().items() if shape.startswith(("-9", "−9", "(9")))
            return negative <= sum(rows for one, rows in text.placeholders.items() if one.startswith("-9"))
        if spelling in _NAMES and not is_out_of_place:
            # Among many names, it is one more if it is not much commoner than the others.
            distinct = int(distinct_in(column.summary)[0])
            return distinct < _FEWEST_NAMES or count > _TIMES_AS_COMMON * text.count / distinct
        if spelling.lower() in markers.SURE or is_out_of_place:
            return True
        if spelling == "NA":
            return shapes().get("AA", 0) <= count  # Among two-letter codes it is Namibia or North America.
        longest = text.lengths.ordered.tally
        return spelling in markers.SIGNS and longest is not None and longest.high[0] > 1

    return {spelling: count for spelling, count in text.placeholders.items() if stands_in(spelling, count)}


@column_detector("Disguised missing values", marks_values=True)
def disguised_missing(column: ColumnEvidence) -> Iterator[Finding]:
    if (text := column.text) and (found := placeholders_in(column, text)):
        ranked = sorted(found, key=lambda spelling: (-found[spelling], spelling))
        named = [display.quoted(s) if s else "blank text" for s in ranked]
        if len(ranked) > 1:
            named = [f"{name} ({found[s]:,})" for name, s in zip(named, ranked, strict=True)]
        rows = sum(found.values())
        where = share_of(rows, column.rows)
        sentence = f"seems to have missing values in disguise, in {where}: {display.listing(named)}."
        yield replace(
            column.finding(WARNING, "disguised_missing", rows, sentence), placeholders=tuple(ranked)
        )


@column_detector("Numbers and dates in text")
def stored_as_text(column: ColumnEvidence) -> Iterator[Finding]:
    """Where a few stray cells keep a column from being numbers or dates, those are what is wrong."""
    text = column.text
    if not text or column.type.kind != kinds.TEXT:
        return
    if _mostly(text, "amount") and not _holds_codes(column, text):
        trait, noun = "amount", "number"
    elif _mostly(text, "date"):
        trait, noun = "date", "date"
    else:
        return
    kind, rows = f"{noun}s_as_text", text.traits[trait]
    if strays := _real(text, trait) - rows:
        named = _named_strays(column, kind)
        sentence = f"holds {noun}s stored as text, and something else in {share_of(strays, column.rows)}"
        found = column.finding(WARNING, kind, strays, f"{sentence}: {named}." if named else f"{sentence}.")
        yield replace(found, expected_kind=kinds.NUMBER if trait == "amount" else kinds.TIMESTAMP)
    else:
        share = "every value reads" if rows == text.count else f"{share_of(rows, text.count, 'value')} read"
        # Dates in ISO 8601 sort and compare rightly even as text.
        is_iso = trait == "date" and all(
            shape.value.startswith("9999-99-99") for shape in most_frequent(text.shapes, 50, None)
        )
        yield column.finding(
            INFO if is_iso else WARNING, kind, rows, f"holds {noun}s stored as text: {share} as a {noun}."
        )


def are_strays(text: pa.Array, kind: str) -> np.ndarray:
    """The cells that a finding of this kind is about, if it has an `expected_kind`."""
    trimmed = pc.utf8_trim_whitespace(text)
    fits = parsing.is_amount(trimmed) if kind == "numbers_as_text" else parsing.is_date(trimmed)
    return parsing.mask(text.is_valid()) & ~fits & ~markers.is_placeholder(trimmed)


def _holds_codes(column: ColumnEvidence, text: TextSummary) -> bool:
    """Digits with leading zeros, long ids, versions and the like belong in text."""
    counts = column.summary.lanes[kinds.TEXT].counts
    if is_named_as_fixed(column.key) and column.meaning.name in (CODE, KEY):
        return True
    if text.traits.get("code", 0) >= numbers.FEWEST_CODES * text.count:
        return True
    return counts is not None and numbers.are_codes(
        markers.present(counts.labels).drop_null(), numbers.FEWEST_CODES
    )


def _named_strays(column: ColumnEvidence, kind: str) -> str:
    counts = column.summary.lanes[kinds.TEXT].counts
    if counts is None or counts.labels is None:
        return ""
    strays = np.flatnonzero(are_strays(counts.labels, kind))
    times = counts.counts[strays].tolist() if counts.opens is None else [1] * len(strays)
    found = sorted(
        zip(counts.labels.take(strays).to_pylist(), times, strict=True), key=lambda e: (-e[1], e[0])
    )
    return examples(found) if found else ""
