"""Faults of a series, in each group: spikes and flat runs. And then filling what is missing."""

from typing import Any, NamedTuple

import numpy as np

from dqlab.anomalies.timestamps import lines_of, suggested_by
from dqlab.common import display
from dqlab.detectors import spikes
from dqlab.imputation.workspace import Workspace
from dqlab.repair.proposing.context import ProposalContext, label_of
from dqlab.table import kinds
from dqlab.table.labels import ColumnKey

_MOST_REPEATED, _MOST_MISSING, _LONGEST_GAP = 0.3, 0.2, 12


class Series(NamedTuple):
    """The labels that place a row, and the share of the rows that have the place of an earlier one."""

    time: Any
    groups: list[Any]
    repeated: float

    @property
    def given(self) -> dict[str, Any]:
        return {"time": self.time, "groups": self.groups}


def series_in(bench: ProposalContext) -> Series | None:
    """None for a table of events, or with no time."""
    state = bench.numbers_state
    if (layout := state.layout).time is None:
        return None
    offered, lines = state.remembered(suggested_by), state.remembered(lines_of)
    repeated = 0 if offered else sum(line.counts["duplicates"] for line in lines) / state.schema.rows
    found = Series(
        label_of(layout.time), list(map(label_of, offered[:1] if offered else layout.by)), repeated
    )
    return found if repeated <= _MOST_REPEATED else None


def measured(bench: ProposalContext, series: Series | None) -> list[ColumnKey]:
    placing, own = [series.time, *series.groups] if series else [], bench.numbers_state.schema.kinds
    return [key for key in bench.keys if own[key] == kinds.NUMBER and label_of(key) not in placing]


def glitches_in(bench: ProposalContext, key: ColumnKey, series: Series) -> None:
    slate, coded = bench.slate, bench.coded(key)
    if (
        coded
        and coded.values.dtype.kind in "iu"
        and np.ptp(coded.values) < len(slate.rows) <= 1.01 * len(coded.counts)
    ):
        return  # A running number.
    rows = spikes.along_time(
        slate.columns[key], slate.read(series.time), list(map(slate.read, series.groups))
    )
    if np.isfinite(size := spikes.spike_size(rows)) and (spikes.spike_heights(rows) > size).any():
        reason = (
            f"Each jumps by over {display.cell(size)} and straight back, far more than any step that lasted."
        )
        question = f"{key} is a jumpy series. Are its spikes faults, and not real bursts?"
        question *= spikes.is_jumpy(rows, size)
        given = {"column": key, "size": size, **series.given}
        bench.propose("blank_spikes", reason, 0.6 if question else 0.8, "spikes", question, **given)
    if (limit := spikes.flat_limit(rows)) and spikes.flat_repeats(rows, *limit).any():
        reason = f"It keeps one value for over {limit[0]:,} rows, far longer than its other runs explain."
        question = f"Was {key} stuck, and not really steady?"
        given = {"column": key, "max_rows": limit[0], "ignore": limit[1], **series.given}
        bench.propose("blank_flat", reason, 0.7, "flat_runs", question, **given)


def fillings(bench: ProposalContext, series: Series | None) -> None:
    """Outside a series, a value is often missing for a reason. There only blanked columns are offered."""
    blanked = {fix.column for fix in bench.fixes if fix.kind.startswith("blank")}
    keys = [
        key
        for key in measured(bench, series)
        if (series or label_of(key) in blanked)
        and 0 < bench.slate.columns[key].isna().mean() <= _MOST_MISSING
    ]
    if keys and series and not series.groups:  # The imputers also tell apart series that share no stamp.
        by = Workspace.of(bench.numbers_state).arrangement.layout.by
        series = series._replace(groups=[label_of(key) for key in by if key in bench.keys])
    given = {"method": "linear", "max_gap": _LONGEST_GAP, **series.given} if series else {"method": "median"}
    for key in keys:
        is_missing, came_missing = bench.slate.columns[key].isna(), bench.slate.given(key).isna()
        reason = (
            f"{key} is {display.percent(is_missing.mean())} missing. compare_imputers may find a better way."
        )
        if came_missing.any():
            question = f"Should the gaps in {key} be filled with estimates?"
            bench.propose("impute", reason, 0.5, "", question, column=key, only="gaps", **given)
        if (is_missing & ~came_missing).any():
            question = f"Should estimates replace the cells of {key} that other fixes would blank?"
            bench.propose("impute", reason, 0.5, "", question, column=key, only="blanked", **given)
