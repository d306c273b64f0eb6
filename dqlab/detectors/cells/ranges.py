"""Numbers and times at the ends of a column that cannot be right: placeholders and extremes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors.bounds import outwards
from dqlab.detectors.cells import placeholders
from dqlab.detectors.defect import DISGUISED_MISSING, Claim, Defect
from dqlab.detectors.detect import wrong_values
from dqlab.detectors.finding import ERROR, Finding
from dqlab.detectors.registry import cell_detector
from dqlab.detectors.search import CellSearch
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

_EXTREME = Claim("extreme_values", "has {cells} with an extreme value")


@cell_detector("Extreme values")
def out_of_range(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if (kind := search.parsed_state.schema.kinds.get(key)) not in (kinds.NUMBER, kinds.TIMESTAMP):
        return
    for found in wrong_values(search.parsed_state, key):
        if found.placeholders:
            yield from _placeholders(search, key, found)
        elif found.valid_range and kind == kinds.NUMBER:
            yield from _extremes(search, key, found)


def _placeholders(search: CellSearch, key: ColumnKey, found: Finding) -> Iterator[Defect]:
    values, own = list(found.placeholders), search.frame.columns[key]
    if own.dtype.kind == "M":
        zone = own.dt.tz
        values = [
            pd.Timestamp(value, tz="UTC").tz_convert(zone) if zone else pd.Timestamp(value)
            for value in values
        ]
    if found.severity != ERROR:
        named = display.listing([display.cell(value) for value in values], joiner="or")
        question = f"Does {named} stand for a missing value in {key}?"
        yield search.defect(key, DISGUISED_MISSING, "blank", found.message, 0.6, question, values=values)
        return
    plain = placeholders.plain_in(own, values)
    for listed, confidence in ((plain, 0.95), ([value for value in values if value not in plain], 0.9)):
        if listed:
            yield search.defect(key, DISGUISED_MISSING, "blank", found.message, confidence, values=listed)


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
    # A sensor that fails often reads 0. Far values that fill a group, as a region's do, may be real.
    is_far = search.frame.rows.isin(beyond.index)
    is_scattered = search.unexplained(is_far, [key]).sum() > len(beyond) / 2
    if is_scattered and (found.severity == ERROR or not beyond.any()):
        yield search.defect(key, _EXTREME, "blank", found.message, 0.8, "", is_guess=False, **{name: bound})
        return
    question = f"The {'highest' if is_high else 'lowest'} values of {key} may be real. Should they be"
    yield search.defect(
        key, _EXTREME, "blank", found.message, 0.5, f"{question} blanked?", is_guess=False, **{name: bound}
    )
    yield search.defect(
        key, _EXTREME, "clip", found.message, 0.4, f"{question} clipped?", is_guess=False, **{name: edge}
    )
