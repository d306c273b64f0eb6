"""A column's gaps: in a sentence, along time, by length, and beside the gaps of other columns."""

import json
from collections.abc import Hashable
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.table.labels import ColumnKey
from dqlab.views import charts
from dqlab.views.axis import offsets

if TYPE_CHECKING:
    from dqlab.quality import DataQuality

_STRETCHES, _MOST_BARS = 60, 5
_SHORTEST = (1, 2, 4, 11, 101)
_HEIGHT = 18 * _MOST_BARS


class Gaps:
    """`missing` counts cells, and `absent` the stamps that have no row."""

    def __init__(self, dq: "DataQuality", column: ColumnKey, name: str) -> None:
        pattern = dq.missing_pattern([column])
        self.column, self.name, self._figures = column, name, pattern.to_frame().iloc[0]
        self.missing, self.absent = int(self._figures["missing"]), int(self._figures["absent"])
        self.chart = ""
        if len(gaps := pattern.gaps):
            starts = dq.missing_map(bins=_STRETCHES).index.dropna()
            others = [_lengths(gaps), *([_together(pattern.together)] if len(pattern.together) else [])]
            width = charts.ROW_WIDTH - 230 * len(others)
            where = _where(gaps, starts) | {"width": width, "height": _HEIGHT}
            self.chart = json.dumps(charts.side_by_side([where, *others]))

    def lead(self) -> str:
        figures, rest = self._figures, []
        first = f"{self.name} has no missing values."
        if self.missing:
            share = display.percent(figures["share"])
            first = f"{self.name} lacks {display.count(self.missing, 'value')} ({share} of the rows)."
        if self.absent:
            verb = "has" if self.absent == 1 else "have"
            rest.append(f"{display.count(self.absent, 'timestamp')} {verb} no row at all.")
        if figures["gaps"]:
            rest.append(_sizes(int(figures["gaps"]), figures["median_length"], int(figures["longest"])))
        if figures["missing_with"]:
            rest.append(f"Most rows without it also lack {_listed(figures['missing_with'])}.")
        if figures["depends_on"]:
            rest.append(f"Whether it is missing depends on {_listed(figures['depends_on'])}.")
        return f'<p class="dq-lead"><b>{escape(first)}</b> {escape(" ".join(rest))}</p>'


def _sizes(count: int, typical: float, longest: int) -> str:
    """
    >>> _sizes(12, 2.0, 30)
    'That makes 12 gaps, typically of 2 values and at most of 30.'
    """
    start = f"That makes {display.count(count, 'gap')}"
    if longest == 1 or count == 1:
        return f"{start} of {display.count(longest, 'value')}."
    return f"{start}, typically of {display.count(round(typical), 'value')} and at most of {longest:,}."


def _listed(labels: list[Hashable]) -> str:
    return display.listing([display.cell(str(label)) for label in labels])


def _where(gaps: pd.DataFrame, starts: pd.Index) -> charts.Spec:
    """The values of a gap that spans several stretches are taken to be evenly spaced."""
    lengths = gaps["length"].to_numpy()
    edges, first, last = (
        offsets(pd.Index(places), starts[0]) for places in (starts, gaps["first"], gaps["last"])
    )
    steps = np.maximum((last - first) / np.maximum(lengths - 1, 1), 1e-3)
    earlier = [np.ceil((edge - first) / steps).clip(0, lengths).sum() for edge in edges[1:]]
    sizes = np.diff([0, *earlier, lengths.sum()])
    prefix = "from " if isinstance(starts, pd.DatetimeIndex) else "from row "
    bars = [
        charts.Bar(label, prefix + label, size, f"{size:,.0f}")
        for label, size in zip(charts.ticks(starts.tolist()), sizes.tolist(), strict=True)
    ]
    return charts.upright_bars("Where the gaps lie", bars, 2)


def _lengths(gaps: pd.DataFrame) -> charts.Spec:
    bars = []
    for _, lengths in gaps["length"].groupby(np.digitize(gaps["length"], _SHORTEST)):
        low, high = lengths.min(), lengths.max()
        label = display.count(low, "value") if low == high else f"{low:,} to {high:,}"
        bars.append(charts.Bar(label, label, len(lengths), display.count(len(lengths), "gap")))
    return charts.ranked_bars("How long they are", bars, 4)


def _together(shares: pd.DataFrame) -> charts.Spec:
    bars = [
        charts.Bar(name := display.cell(str(other)), name, share, display.percent(share))
        for other, share in shares[["other", "share"]].head(_MOST_BARS).itertuples(index=False)
    ]
    return charts.ranked_bars("Missing in the same rows", bars, 4, full=1)
