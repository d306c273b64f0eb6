"""One comparison as the tab holds it, with the method and the gap that the user picked."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dqlab.table.labels import ColumnKey

if TYPE_CHECKING:
    from dqlab.imputation.comparison import Comparison

MOST_DRAWN = 3

Zoom = tuple[int, tuple[str, ...]]


class ComparisonModel:
    """`ranked` has the methods with a verified error, best first. `gaps` are those to fill, longest first."""

    def __init__(
        self, comparison: "Comparison", column: ColumnKey, terms: dict[str, bool], revision: int
    ) -> None:
        self.comparison, self.column, self.terms, self.revision = comparison, column, terms, revision
        self.table = comparison.to_frame().set_index("method")
        self.is_categorical = bool(self.table["accuracy"].notna().any())
        self.figure = "accuracy" if self.is_categorical else "rmse"
        self.ranked = self.table[np.isfinite(self.table[self.figure].astype(float))]
        best = comparison.best
        self.picked = best if isinstance(best, str) and best in self.ranked.index else None
        self.gaps = pd.DataFrame()
        self.gap: int | None = None
        self.shown: tuple[Zoom, pd.DataFrame | Exception] | None = None
        if self.picked is not None:
            gaps = comparison.gaps
            self.gaps = gaps[gaps["to_fill"] > 0].sort_values("length", ascending=False, kind="stable")
        if len(self.gaps):
            self.gap = int(self.gaps.index[0])

    @property
    def zoom(self) -> Zoom | None:
        """The gap, and the methods to draw over it: the picked one and the best of the others."""
        if self.gap is None or self.picked is None:
            return None
        return self.gap, tuple(dict.fromkeys([self.picked, *self.ranked.index]))[:MOST_DRAWN]

    @property
    def is_preview_behind(self) -> bool:
        return self.zoom != (self.shown[0] if self.shown else None)

    def load_preview(self, **_pace: object) -> None:
        """It runs imputers, so it belongs on a worker's thread."""
        if (zoom := self.zoom) is not None:
            try:
                self.shown = zoom, self.comparison.preview(zoom[0], methods=list(zoom[1]))
            except Exception as error:
                self.shown = zoom, error
