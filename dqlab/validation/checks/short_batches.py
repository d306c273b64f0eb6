"""How far a metric of a short batch may lie outside a band that was set for whole ones."""

from functools import cached_property, partial

import numpy as np
import pandas as pd

from dqlab.metrics.definition import BUILT_IN
from dqlab.metrics.request import MetricRequest
from dqlab.summaries.request import Columns
from dqlab.table import kinds
from dqlab.table.hashing import hash_values
from dqlab.table.labels import ColumnKey
from dqlab.validation.data.segments import FULL_ENOUGH, SMALL_BATCH, Segments

# Standard errors of allowance, on top of the room that the band has.
_Z = 3.0
# A part of a window, such as its night, is no random sample. It counts for at most so many rows, and its
# mean may be off by so many standard deviations: that of the first few of evenly spread values is by 1.7.
_MOST_IF_CUT_OFF, _BIAS_IF_CUT_OFF = 30, 2.0
# Missing values come in runs, also in faults. So a rate counts for at least so many rows.
_FEWEST_FOR_RATES = 20
_COUNTS = ("rows", "missing_count", "unique", "zeros", "negatives", "infinite", "duplicate_rows")
GROWING = (*_COUNTS, "distinct", "sum")
# The standard error of each, in those of the mean.
_LEVELS = {"mean": 1.0, "median": 1.5, "quantile": 4.0}
# The side on which fewer rows can only fall short.
_EXTREMES = {"min": 1, "min_length": 1, "max": -1, "max_length": -1, "mode_rate": 1}


class ShortParts:
    """Arrays are over the parts. `fill` is each one's share of the usual rows."""

    def __init__(self, parts: Segments, fill: np.ndarray, columns: Columns) -> None:
        self._parts, self._fill, self._columns = parts, np.maximum(fill, 1e-9), columns
        is_no_whole_window = parts.is_partial | parts.is_untimed
        self.is_cut_off = is_no_whole_window | parts.spans.is_fragment
        self.is_short = fill < np.where(is_no_whole_window, FULL_ENOUGH, SMALL_BATCH)

    @cached_property
    def _rows(self) -> np.ndarray:
        return np.maximum(self._parts.rows, 1)

    @cached_property
    def _effective(self) -> np.ndarray:
        """The number of independent rows that would tell as much (Bayley and Hammersley, 1946)."""
        parts = self._parts
        if not parts.can_read_rows and parts.spans.index is not None:
            return np.ones(parts.count)
        rows = self._rows.astype(float)
        for key in self._columns:
            name = "serial correlation", parts, key, self.is_short.tobytes()
            present, alike = parts.context.shared(
                name, partial(_serial_correlation, parts, key, self.is_short)
            )
            # One value throughout is a stuck column, or in a cut-off window perhaps the hour.
            alike = np.where(np.isnan(alike), self.is_cut_off, alike).clip(0, 1)
            rows = np.minimum(rows, present * (1 - alike) / (1 + alike))
        return rows.clip(1, np.where(self.is_cut_off, _MOST_IF_CUT_OFF, np.inf))

    def distance_allowance(self) -> np.ndarray:
        """For the distance between two distributions: about Kolmogorov's limit at one in a thousand."""
        return np.where(self.is_short, 2 / np.sqrt(self._effective), 0)

    def allowance(self, name: str, bound: float, side: int, half_width: float | None) -> np.ndarray:
        """How far beyond a `bound`, the upper one if `side` is 1, the metric may be."""
        if name in _EXTREMES:
            extra = np.full(len(self._fill), np.inf if side == _EXTREMES[name] else 0)
        elif name in (*_COUNTS, "distinct"):
            extra = (bound - self._least(name, max(bound, 0))) * (side < 0)
        elif name == "share" or (name in BUILT_IN and name.endswith("_rate")):
            extra = self._of_rate(bound, side)
        elif name == "correlation":
            error = _Z / np.sqrt(np.maximum(self._effective - 3, 1e-3))
            extra = side * (np.tanh(np.arctanh(np.clip(bound, -0.999, 0.999)) + side * error) - bound)
            extra = np.where(self._effective > 3, extra, np.inf)
        elif name in _LEVELS:
            extra = self._of_level(bound, half_width, _LEVELS[name])
        else:
            extra = self._scaled(abs(bound) / 2 if half_width is None else half_width)
            if name == "sum" or name not in BUILT_IN:  # It may grow with the rows.
                extra = np.maximum(
                    side * (bound * self._fill - bound) + extra * self._fill, extra * (name != "sum")
                )
        return np.where(self.is_short, np.maximum(extra, 0), 0)

    def _least(self, name: str, low: float) -> np.ndarray:
        if name == "distinct":
            least = np.minimum(low * np.sqrt(self._fill), self._effective / 4)
            return np.where(least > 1, least, 0)
        expected = low * self._fill * self._effective / self._rows
        return expected - _Z * np.sqrt(expected)

    def _of_rate(self, bound: float, side: int) -> np.ndarray:
        """As an angle, a rate has the same standard error whatever it is. None and all stay exact."""
        if not 0 < bound < 1:
            return np.zeros(len(self._fill))
        rows = np.maximum(self._effective, np.minimum(self._rows, _FEWEST_FOR_RATES))
        angle = (np.arcsin(np.sqrt(bound)) + side * _Z / 2 / np.sqrt(rows)).clip(0, np.pi / 2)
        return side * (np.sin(angle) ** 2 - bound) + 1e-9

    def _scaled(self, half_width: float) -> np.ndarray:
        """The most that can be due: as if the whole band were sampling error."""
        return half_width * (np.sqrt(self._rows / self._fill / self._effective) - 1)

    def _of_level(self, bound: float, half_width: float | None, factor: float) -> np.ndarray:
        spread = pd.Series(
            self._parts.measure(MetricRequest(BUILT_IN["std"], self._columns)).values
        ).infer_objects()
        spread = spread.dt.total_seconds() if spread.dtype.kind == "m" else spread
        deviation = spread.to_numpy(float, na_value=np.nan)
        # Roughly Student's t.
        own = (_Z + 6 / self._effective) * factor * deviation / np.sqrt(self._effective)
        most = self._scaled(abs(bound) if half_width is None else half_width)
        bias = _BIAS_IF_CUT_OFF * (1 - self._fill) * self.is_cut_off
        if half_width is None:
            # Without the cap, wild values would excuse the mean that they cause.
            return np.fmin(
                np.maximum(own, bias * deviation), most if bound else np.where(np.isnan(own), 0, np.inf)
            )
        # A few rows may not show how widely the values spread. A learned band does: it is at least a
        # quarter of their standard deviation, and four standard errors, to each side.
        whole = np.sqrt(self._rows / self._fill)
        implied = half_width / (0.25 + 4 / whole)
        least = 4 * implied * (1 / np.sqrt(self._effective) - 1 / whole)
        return np.maximum(np.where(np.isnan(own), most, own.clip(least, most)), bias * implied)


def _serial_correlation(parts: Segments, key: ColumnKey, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A chosen part's values, and how much one is like the next: 0 by chance, NaN if all are equal."""
    column, owners = parts.values_in(chosen, key)
    rows = np.flatnonzero(column.present())
    rows = rows[np.argsort(owners[rows], kind="stable")]
    column, owners = column.take(rows), owners[rows]
    follows, present = owners[1:] == owners[:-1], np.bincount(owners, minlength=parts.count)

    def mean_step(steps: np.ndarray) -> np.ndarray:
        return np.bincount(owners[1:][follows], steps[follows], parts.count) / (present - 1)

    numbers, is_number = column.numbers(kinds.NUMBER, *kinds.TEMPORAL)
    if is_number.all():
        # Von Neumann's ratio, of ranks.
        ranks = pd.Series(numbers.astype(float)).groupby(owners).rank().to_numpy()
        squares = np.bincount(owners, (ranks - (present[owners] + 1) / 2) ** 2, parts.count)
        return present, 1 - mean_step(np.diff(ranks) ** 2) / (2 * squares / (present - 1))
    hashes = hash_values(column)
    equals = pd.Series(owners).groupby([owners, hashes]).transform("size").to_numpy()
    by_chance = np.bincount(owners, present[owners] - equals, parts.count) / (present * (present - 1))
    return present, 1 - mean_step(hashes[1:] != hashes[:-1]) / by_chance
