"""A sensor's faults in each group of a series: spikes, and runs that stay flat."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.detectors import chances, spikes
from dqlab.detectors.defect import Claim, Defect
from dqlab.detectors.finding import ERROR
from dqlab.detectors.registry import cell_detector
from dqlab.detectors.search import CellSearch, SeriesLayout
from dqlab.table.labels import ColumnKey

_SPIKES = Claim("spikes", "has {cells} with a spike", ERROR)
_FLAT = Claim("flat_runs", "is flat for far longer than usual, in {cells}")


@cell_detector("Spikes and flat runs")
def glitches(search: CellSearch, key: ColumnKey) -> Iterator[Defect]:
    if (series := search.series) is None or not search.is_measured(key, series):
        return
    if search.meaning(key).is_identifier:
        return
    order = search.time_order(series)
    numbers = spikes.arranged(search.frame.columns[key], order)
    for detect in compress((_spikes, _flat_runs), spikes.may_have_faults(numbers, order.to_numpy())):
        if defect := detect(search, key, series, spikes.rows_of(numbers, order)):
            yield replace(defect, place=(*series.groups, series.time))


def _spikes(search: CellSearch, key: ColumnKey, series: SeriesLayout, rows: pd.DataFrame) -> Defect | None:
    size = spikes.spike_size(rows, heights := spikes.spike_heights(rows))
    if not np.isfinite(size) or not (are_spikes := heights > size).any():
        return None
    reason = f"Each jumps by over {display.cell(size)} and straight back, far more than any step that lasted."
    if spikes.is_jumpy(rows, heights, size):
        confidence, question = (
            chances.SPIKE_IF_JUMPY,
            f"{key} is a jumpy series. Are its spikes faults, and not real bursts?",
        )
    else:
        confidence, question, rows = chances.SPIKE, "", rows.assign(value=rows["value"].mask(are_spikes))
    defect = search.defect(
        key,
        _SPIKES,
        "blank_spikes",
        reason,
        confidence,
        question,
        size=size,
        time=series.time,
        groups=series.groups,
    )
    is_changed = rows.index.isin(defect.old.index)
    estimates = pd.Series(spikes.surroundings(rows, is_changed)[1], rows.index[is_changed])
    return replace(defect, estimates=estimates.loc[defect.old.index])


def _flat_runs(search: CellSearch, key: ColumnKey, series: SeriesLayout, rows: pd.DataFrame) -> Defect | None:
    if not (limit := spikes.flat_limit(rows)) or not spikes.flat_repeats(rows, *limit).any():
        return None
    reason = f"It keeps one value for over {limit[0]:,} rows, far longer than its other runs explain."
    question = f"Was {key} stuck, and not really steady?"
    given = {"max_rows": limit[0], "ignore": limit[1], "time": series.time, "groups": series.groups}
    return search.defect(
        key, _FLAT, "blank_flat", reason, chances.FLAT_RUN, question, is_guess=False, **given
    )
