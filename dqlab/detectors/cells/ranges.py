"""The cells of the wrong numbers and dates that a column's value counts show, and their remedies."""

import datetime as dt
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

import numpy as np

from dqlab.common import display
from dqlab.detectors import chances
from dqlab.detectors.bounds import outwards
from dqlab.detectors.cells import placeholders
from dqlab.detectors.columns.values import tested
from dqlab.detectors.defect import DISGUISED_MISSING, Claim, Defect
from dqlab.detectors.evidence import ColumnEvidence
from dqlab.detectors.finding import ERROR, Finding
from dqlab.detectors.registry import cell_detector
from dqlab.detectors.search import CellSearch
from dqlab.detectors.values import zeros
from dqlab.detectors.values.ordered import OrderedValues, WrongValues
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

_EXTREME = Claim("extreme_values", "has {cells} with an extreme value")
# For each kind, what its cells have and how they are corrected.
_WORDS = {
    "extreme_values": ("an extreme value", ""),
    "out_of_bounds": ("a value that is out of bounds", ""),
    zeros.KIND: ("an implausible 0", ""),
    "default_value": ("what may be a default", ""),
    "wrong_sign": ("a sign that may be wrong", "given the other sign"),
    "wrong_unit": ("a value in another unit", "converted to the unit of the others"),
    "wrong_century": ("a date in the wrong century", "moved by a century"),
}
# A fix lists the values that it corrects, so it has to stay readable.
_MOST_CORRECTED = 1000


@cell_detector("Extreme values")
def out_of_range(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if key not in search.parsed_state.schema.kinds:
        return
    for wrong, ordered in tested(ColumnEvidence.of(search.parsed_state, key)):
        if wrong.finding.kind == DISGUISED_MISSING.kind:
            defects = _placeholders(search, key, wrong, _as_held(search, key, ordered.cells(wrong.values)))
        elif wrong.finding.kind == _EXTREME.kind and ordered.family == kinds.NUMBER and not ordered.spellings:
            defects = _extremes(search, key, wrong.finding)
        else:
            defects = _corrected_or_blanked(search, key, wrong, ordered)
        yield from (replace(defect, side=wrong.finding.side) for defect in defects)


def _first_cell(search: CellSearch, key: ColumnKey) -> object:
    column = search.frame.columns[key]
    return column.loc[column.first_valid_index()]


def _as_held(search: CellSearch, key: ColumnKey, values: Sequence[Hashable]) -> list[Hashable]:
    """A summary has timestamps where the cells are dates, and one zero where floats have two."""
    if type(_first_cell(search, key)) is dt.date:
        return [str(value)[:10] for value in values]
    if list(values) == [0]:
        return list(search.frame.columns[key][search.numbers(key) == 0].drop_duplicates())
    return list(values)


def _placeholders(
    search: CellSearch, key: ColumnKey, wrong: WrongValues, values: list[Hashable]
) -> Iterator[Defect]:
    reason, confidence = wrong.finding.message, wrong.confidence
    if wrong.finding.severity != ERROR:
        named = display.listing([display.cell(value) for value in values], joiner="or")
        question = f"Does {named} stand for a missing value in {key}?"
        yield search.defect(key, DISGUISED_MISSING, "blank", reason, confidence, question, values=values)
        return
    plain = placeholders.plain_in(search.frame.columns[key], values)
    for listed, own in (
        (plain, chances.PLAIN_MARKER),
        ([value for value in values if value not in plain], confidence),
    ):
        if listed:
            yield search.defect(key, DISGUISED_MISSING, "blank", reason, own, values=listed)


def _corrected_or_blanked(
    search: CellSearch, key: ColumnKey, wrong: WrongValues, ordered: OrderedValues
) -> Iterator[Defect]:
    found, cells = wrong.finding, _as_held(search, key, ordered.cells(wrong.values))
    what, correction = _WORDS[found.kind]
    claim = Claim(found.kind, f"has {{cells}} with {what}", found.severity)
    confidence = wrong.confidence
    # A fix cannot write decimals, dates or their text. A thinned summary lacks some of the values.
    is_mappable = ordered.counts.opens is None and type(_first_cell(search, key)) not in (Decimal, dt.date)
    if is_mappable and not ordered.spellings and 0 < len(wrong.corrected) <= _MOST_CORRECTED:
        mapping = dict(zip(cells, wrong.corrected, strict=True))
        question = f"Should values such as {display.cell(cells[0])} in {key} be {correction}?"
        defect = search.defect(key, claim, "map", found.message, confidence, question, mapping=mapping)
        yield replace(defect, estimates=defect.new)
        confidence = round(confidence - 0.2, 2)
    which: dict[str, object] = {"values": cells}
    if found.side and ordered.family == kinds.NUMBER and not ordered.spellings:
        which = {found.side: _limit(wrong)}
    question = f"Should values such as {display.cell(cells[0])} in {key} be blanked?"
    if found.placeholders:
        question = f"Does {display.cell(cells[0])} stand for a missing value in {key}?"
    if found.kind == zeros.KIND and confidence >= zeros.APART:
        question = ""  # A sensor that fails often reads 0, and the search for its spikes goes on without.
    yield search.defect(key, claim, "blank", found.message, confidence, question, is_guess=False, **which)


def _limit(wrong: WrongValues) -> float:
    """The natural bound, or else the middle of the gap, which leaves room for later batches."""
    found = wrong.finding
    if found.kind in ("wrong_sign", "out_of_bounds") and found.expectation:
        return float(str(found.expectation.arguments[found.side]))
    edge, nearest = float(found.valid_range[found.side == "high"]), float(wrong.values[-1])
    return outwards((edge + nearest) / 2, 1 if edge > nearest else -1, abs(edge - nearest) / 2)


def _extremes(search: CellSearch, key: ColumnKey, found: Finding) -> Iterator[Defect]:
    values = search.numbers(key)
    values = values[np.isfinite(values)]
    (low, high), is_high = map(float, found.valid_range), found.side == "high"
    side, edge = (1, high) if is_high else (-1, low)
    if not len(beyond := values[side * values > side * edge]):
        return
    # The bound leaves room for later batches: up to half of the gap, or the whole ordinary range.
    room = min((side * beyond).min() / 2 - side * edge / 2, high - low) or abs(beyond - edge).min() / 2
    bound, name = outwards(edge + side * room, -side, room), found.side
    # Far values that fill a group, as a region's do, may be real.
    is_far = search.frame.rows.isin(beyond.index)
    is_scattered = search.unexplained(is_far, [key]).sum() > len(beyond) / 2
    if is_scattered and found.severity == ERROR:
        yield search.defect(
            key, _EXTREME, "blank", found.message, chances.FAR_EXTREME, "", is_guess=False, **{name: bound}
        )
        return
    question = f"The {'highest' if is_high else 'lowest'} values of {key} may be real. Should they be"
    yield search.defect(
        key,
        _EXTREME,
        "blank",
        found.message,
        chances.NEAR_EXTREME,
        f"{question} blanked?",
        is_guess=False,
        **{name: bound},
    )
    yield search.defect(
        key,
        _EXTREME,
        "clip",
        found.message,
        chances.CLIPPED_EXTREME,
        f"{question} clipped?",
        is_guess=False,
        **{name: edge},
    )
