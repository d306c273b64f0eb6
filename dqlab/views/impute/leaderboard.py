"""One comparison as the tab shows it: the ranked methods, and one gap with what some would put into it."""

import math
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.table.labels import ColumnKey
from dqlab.views.axis import Axis

if TYPE_CHECKING:
    from dqlab.imputation.comparison import Comparison
    from dqlab.views.workspace import Revision

MOST_DRAWN = 3
# One hopeless method must not squeeze the leaders' error bars into a dot.
_WIDEST = 2.5
_LONGEST_LISTED, _OTHERS_LISTED = 20, 60
_ROWS_AROUND = 2

Zoom = tuple[int, tuple[str, ...]]


class ErrorBar(NamedTuple):
    """In percent of the room. A bar that `is_cut` would be longer."""

    low: float
    size: float
    high: float
    is_cut: bool


class Leaderboard:
    """`ranked` has the methods with a verified error, best first. `gaps` are those to fill, longest first."""

    def __init__(
        self, comparison: "Comparison", column: ColumnKey, terms: dict[str, bool], revision: "Revision"
    ) -> None:
        self.comparison, self.column, self.terms, self.revision = comparison, column, terms, revision
        self.table = comparison.to_frame().set_index("method")
        self.is_categorical = bool(self.table["accuracy"].notna().any())
        self.figure = "accuracy" if self.is_categorical else "rmse"
        self.ranked = self.table[np.isfinite(self.table[self.figure].astype(float))]
        best = comparison.best
        self.picked = best if isinstance(best, str) and best in self.ranked.index else None
        self.gaps = pd.DataFrame()
        self.shown: tuple[Zoom, pd.DataFrame | Exception] | None = None
        if self.picked is not None:
            gaps = comparison.gaps
            self.gaps = gaps[gaps["to_fill"] > 0].sort_values("length", ascending=False, kind="stable")
        self.is_ordered = self.picked is None or comparison.is_ordered
        self.gap = int(self.gaps.index[0]) if len(self.gaps) else None

    def error_bars(self) -> Iterator[ErrorBar]:
        values, margins = self.ranked[self.figure], self.ranked["margin"].fillna(0)
        reach = values + margins
        top = 1 if self.is_categorical else min(reach.max(), _WIDEST * reach.iloc[0]) or reach.max() or 1
        for value, margin in zip(values, margins, strict=True):
            low, size, high = (
                100 * min(max(end / top, 0), 1) for end in (value - margin, value, value + margin)
            )
            yield ErrorBar(low, size, high, value > top)

    def reasons(self, status: str) -> pd.Series:
        """Why each method with that status has no place."""
        return self.table["reason"][self.table["status"] == status]

    def gap_choices(self) -> Iterator[tuple[Hashable, str]]:
        """Of very many gaps, the longest and a spread of the rest."""
        gaps = self.gaps
        spread = np.linspace(0, len(gaps) - 1, _OTHERS_LISTED).round().astype(int).tolist()
        longest = range(min(len(gaps), _LONGEST_LISTED))
        listed = gaps.iloc[sorted({gaps.index.get_loc(self.gap), *spread, *longest})]
        axis = Axis(pd.Index(listed["first"]), None)
        for gap, start in zip(listed.itertuples(), axis.labels(list(axis.everything)), strict=True):
            words = f"{display.count(gap.length, 'value')} from {start if axis.by_time else f'row {start}'}"
            yield gap.Index, words if gap.group is None else f"{words}, {display.cell(gap.group)}"

    @property
    def zoom(self) -> Zoom | None:
        """The gap, and the methods to draw over it: the picked one and the best of the others.

        Separate things have no gap to look at, and get the distribution of the picked method's values.
        """
        if self.gap is None or self.picked is None:
            return None
        if not self.is_ordered:
            return self.gap, (self.picked,)
        return self.gap, tuple(dict.fromkeys([self.picked, *self.ranked.index]))[:MOST_DRAWN]

    @property
    def is_preview_behind(self) -> bool:
        return self.zoom != (self.shown[0] if self.shown else None)

    def load_preview(self, **_pace: object) -> None:
        """It runs imputers, so it belongs on a worker's thread."""
        if (zoom := self.zoom) is not None:
            gap, methods = zoom
            try:
                if self.is_ordered:
                    self.shown = zoom, self.comparison.preview(gap, methods=list(methods))
                else:
                    self.shown = zoom, self.comparison.distribution(methods[0])
            except Exception as error:
                self.shown = zoom, error

    def span(self, gap: int, values: pd.DataFrame) -> range:
        """Where a gap lies in its preview."""
        first, last = self.gaps.loc[gap, ["first", "last"]]
        inside = np.flatnonzero((values.index >= first) & (values.index <= last))
        return range(inside[0], inside[-1] + 1)


def rows_around(values: pd.DataFrame, gap: range, most: int) -> tuple[pd.DataFrame, bool]:
    """A preview of categories as a table, and whether it is cut short."""
    near = values.iloc[max(gap.start - _ROWS_AROUND, 0) : gap.stop + _ROWS_AROUND]
    rows, axis = near.head(most).astype(object), Axis(near.index, None)
    # Where a value was observed, a method has nothing to say.
    rows.iloc[rows.iloc[:, 0].notna().to_numpy(), 1:] = ""
    rows.insert(0, axis.title, axis.labels(list(range(len(rows)))), allow_duplicates=True)
    return rows, len(near) > most


def rounded(value: float) -> str:
    """
    >>> [rounded(value) for value in (0.012345, 12.345, 12345.6)]
    ['0.0123', '12.3', '12,346']
    """
    if pd.isna(value):
        return "–"
    return f"{value:,.0f}" if 999 <= abs(value) < 1e9 else f"{value:.3g}"


def error(figures: pd.Series) -> str:
    """Of a row of a comparison, or of a result's quality. The margin has the digits of the value.

    >>> error({"accuracy": None, "rmse": 0.54, "margin": 0.04031})
    '0.540 ± 0.040'
    """
    value, margin = figures["rmse"], figures["margin"]
    shown = [margin] if 0 < margin < math.inf else []
    if pd.notna(figures["accuracy"]):
        return " ± ".join(map(display.percent, [figures["accuracy"], *shown]))
    if not 1e-3 <= value < 1e7:
        return " ± ".join([rounded(value), *(f"{one:.1g}" for one in shown)])
    digits = max(2 - math.floor(math.log10(value)), 0)
    return " ± ".join(f"{one:,.{digits}f}" for one in [value, *shown])
