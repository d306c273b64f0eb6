"""A metric's series, with its variance-stabilizing transform and its sampling noise."""

from collections.abc import Hashable
from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dqlab.baselines.retrospective import ScoredSeries
from dqlab.baselines.scales import COUNT, COUNT_SCATTER, PLAIN, Scale
from dqlab.baselines.spread import Noise
from dqlab.common import display, errors
from dqlab.summaries.request import Columns


@dataclass(frozen=True)
class _NoiseTuning:
    # Changes below about one percentage point, one percent, or 0.1 of a correlation are not worth a look.
    least_angle: float = 0.02
    least_share: float = 0.01
    least_fisher: float = 0.1
    # Fisher's transform is infinite at 1.
    most_correlation: float = 0.98
    # Only the mean of so many values, or a count of so many events, can be steadier than chance.
    fewest_for_steady: int = 8
    # A column that often loses a tenth of its values is not thereby entitled to lose a third.
    widest_tail_of_rates: float = 2
    # A skewed sample's mean strays further than a normal one's (the Cornish-Fisher term at four sigma).
    # A handful of values cannot show their skew, so n of them get at least `small_sample_term / n`.
    skew_term: float = 1.4
    small_sample_term: float = 2
    # Rows that come together are alike, and the angle overstates a share of none or all. So the error of a
    # share grows in windows of up to about this many rows, and three rows can raise no alarm.
    few_rows: float = 4.5
    # In a column that has gaps in fewer of its windows than this, even a few blank rows are news.
    often_missing: float = 0.05
    # Beyond this kurtosis one value can double a spread, so its error counts up to twice.
    heavy_kurtosis: float = 10


_NOISE = _NoiseTuning()

RATES = ("missing_rate", "outlier_rate", "share", "shape_share")
_PRIORITIES = {"rows": 4, "missing_rate": 4, "mean": 1.3, "share": 1.3, "correlation": 0.6}
_PRIORITIES |= {"distinct": 0.6, "mean_length": 0.6, "shape_share": 0.8}
_NAMES = {"missing_rate": "missing rate", "outlier_rate": "outlier share", "std": "spread"}
_NAMES |= {"distinct": "number of distinct values", "mean_length": "mean length"}
# The tag of a correlation is part of the saved format.
_CORRELATION_TAG = "related"
ANGLE = Scale(lambda p: np.arcsin(np.sqrt(np.clip(p, 0, 1))), lambda a: np.sin(np.clip(a, 0, np.pi / 2)) ** 2)
FISHER = Scale(
    lambda r: np.arctanh(_NOISE.most_correlation * r),
    lambda z: np.clip(np.tanh(z) / _NOISE.most_correlation, -1, 1),
)


def scale_of(name: str, parameter: Any = None) -> Scale:
    """By its `recipe`: `parameter` is a logarithm's knee, the windows' lengths, or another column's rates."""
    scales = {
        "plain": PLAIN,
        "angle": ANGLE,
        "angle beyond": Scale(
            lambda p: ANGLE.forward(p - parameter), lambda a: np.minimum(ANGLE.back(a) + parameter, 1)
        ),
        "fisher": FISHER,
        "count": Scale(lambda n: COUNT.forward(n / parameter), lambda value: COUNT.back(value) * parameter),
        "arcsinh": Scale(lambda v: np.arcsinh(v / parameter), lambda v: np.sinh(v) * parameter),
        "log": Scale(lambda v: np.log(v + parameter), lambda v: np.maximum(np.exp(v) - parameter, 0)),
    }
    return scales[name]._replace(recipe=(name, parameter))


class Withheld(NamedTuple):
    """What stands for a signal's figures where they would be values of rows: how they were judged."""

    has_value: np.ndarray
    judged: ScoredSeries


@dataclass(frozen=True, eq=False)
class Signal:
    """`sizes` are the values behind each window's figure.

    `detail` is a category, a shape, the outliers' bounds, or the options of a metric that a user added.
    """

    metric: str
    columns: Columns
    observed: np.ndarray
    sizes: np.ndarray
    scale: Scale
    noise: Noise
    detail: Any = None
    group: int | None = None
    withheld: Withheld | None = None

    @property
    def has_value(self) -> np.ndarray:
        return ~np.isnan(self.observed) if self.withheld is None else self.withheld.has_value

    def saved(self) -> list[object]:
        withheld = self.withheld and [self.withheld.has_value, astuple(self.withheld.judged)]
        metric = _CORRELATION_TAG if self.metric == "correlation" else self.metric
        about = [metric, self.columns, self.observed, self.sizes]
        return [about, self.scale.recipe, astuple(self.noise), self.detail, self.group, withheld]

    @classmethod
    def loaded(cls, saved: list[Any]) -> "Signal":
        (metric, columns, observed, sizes), recipe, noise, detail, group, withheld = saved
        metric = "correlation" if metric == _CORRELATION_TAG else metric
        withheld = withheld and Withheld(withheld[0], ScoredSeries(*withheld[1]))
        return cls(
            metric, columns, observed, sizes, scale_of(*recipe), Noise(*noise), detail, group, withheld
        )

    @property
    def scaled(self) -> np.ndarray:
        return np.asarray(self.scale.forward(self.observed))

    @property
    def priority(self) -> float:
        """Lost rows and values move most other figures too, and are the better name for what happened."""
        return _PRIORITIES.get(self.metric, 1)

    @property
    def options(self) -> dict[str, object]:
        """The keywords that its metric takes to give this series."""
        if isinstance(self.detail, dict):
            return self.detail
        if self.metric in ("share", "shape_share"):
            return {"value": self.detail}
        return dict(zip(("low", "high"), self.detail or (), strict=False))

    @property
    def label(self) -> Hashable:
        """The column's label; a tuple of two for a pair."""
        labels = tuple(key.label for key in self.columns)
        return labels if len(labels) == 2 else labels[0] if labels else None

    @property
    def subject(self) -> str:
        """What it measures, for a sentence."""
        if self.metric == "rows":
            return "the row count"
        if self.metric == "share":
            return f"the share of {self.columns[0]} = {display.quoted(self.options.get('value'))}"
        if self.metric == "shape_share":
            return f"the share of {self.columns[0]} shaped like {display.quoted(self.options.get('value'))}"
        name = _NAMES.get(self.metric, self.metric)
        return f"the {name} of {' and '.join(map(str, self.columns))}" if self.columns else name

    def comparison(self, observed: float, expected: float, *, verb: str = "was", when: str = "") -> str:
        if np.isnan(observed) or np.isnan(expected):
            return f"{self.subject} was unusual. Its figures were not saved."
        seen = f"{self.subject} {verb} {self.spelled(observed)}{when}"
        return f"{seen}; about {self.spelled(expected)} was expected."

    def spelled(self, value: float) -> str:
        if self.metric == "rows":
            return f"{value:,.0f}"
        return display.percent(value) if self.metric in RATES else display.number(value)


def typical(values: np.ndarray, q: float = 0.5) -> float:
    """A quantile of the finite values, or 0. On a few hundred, `np.quantile` takes ten times as long."""
    known = np.sort(values[np.isfinite(values)])
    if not len(known):
        return 0.0
    rank, part = divmod(q * (len(known) - 1), 1)
    below = float(known[int(rank)])
    return below + part * (float(known[int(rank) + 1]) - below) if part else below


def _knee(usual: float) -> float:
    """Below this a logarithm turns straight. It is rounded, so that no one window moves it."""
    return float(4 ** np.round(np.log2(usual / 20) / 2))


def errors_of_means(within: float, sizes: np.ndarray, m2: np.ndarray, m3: np.ndarray) -> np.ndarray:
    """Standard errors, from the usual spread `within` a window, and each window's central moments as sums."""
    skew = typical(np.abs(np.sqrt(sizes) * m3 / m2**1.5))
    roots = np.sqrt(np.maximum(sizes, 1))
    return np.asarray(
        within / roots * (1 + np.maximum(_NOISE.skew_term * skew, _NOISE.small_sample_term / roots) / roots)
    )


def of_rate(
    metric: str, columns: Columns, hits: np.ndarray, sizes: np.ndarray, detail: object = None
) -> Signal:
    rates, rows = hits / np.where(sizes > 0, sizes, np.nan), np.maximum(sizes, 1)
    sampling = 0.5 / np.sqrt(rows)
    if metric != "missing_rate" or np.count_nonzero(
        (hits > 0) & (hits < sizes)
    ) > _NOISE.often_missing * np.count_nonzero(sizes):
        sampling = sampling * np.hypot(1, _NOISE.few_rows / rows)
    return Signal(
        metric,
        columns,
        rates,
        sizes,
        scale_of("angle"),
        Noise(sampling, _NOISE.least_angle, widest_tail=_NOISE.widest_tail_of_rates),
        detail,
    )


def of_rows(rows: np.ndarray, lengths: np.ndarray, *, are_events: bool = False) -> Signal:
    """`lengths` are the windows' own, as shares of the usual: days and months are not all equally long."""
    scale = scale_of("count", lengths)
    usual = typical(rows.astype(float))
    sampling = 0.5 / np.sqrt(1 + COUNT_SCATTER**2 * usual)
    noise = Noise(
        np.full(len(rows), sampling),
        _NOISE.least_share * sampling * np.sqrt(max(usual, 1)),
        steady=usual >= (_NOISE.fewest_for_steady if are_events else 1),
    )
    return Signal("rows", (), rows.astype(float), np.ones(len(rows)), scale, noise)


def of_count(metric: str, columns: Columns, counts: np.ndarray) -> Signal:
    """A count that scatters at least as a row count does."""
    rows = of_rows(counts, np.ones(len(counts)))
    return replace(rows, metric=metric, columns=columns, noise=replace(rows.noise, steady=False))


def of_level(
    metric: str,
    columns: Columns,
    values: np.ndarray,
    sizes: np.ndarray,
    errors: np.ndarray,
    within: float,
    is_skewed: bool,
) -> Signal:
    """`errors` are standard errors, and `within` is the usual spread inside a window."""
    usual, scale, slope = typical(values), scale_of("plain"), 1.0
    if is_skewed and usual > 0:
        knee = _knee(usual)
        scale, slope = scale_of("arcsinh", knee), 1 / np.hypot(usual, knee)
    steps = np.abs(np.diff(values[~np.isnan(values)]))
    # A history that is constant, or a straight line, has no scatter to measure a change against.
    unit = 2 * within or typical(steps) or abs(usual) or 1.0
    noise = Noise(
        np.nan_to_num(errors) * slope,
        _NOISE.least_share * unit * slope,
        steady=metric == "mean" and typical(sizes) >= _NOISE.fewest_for_steady,
        intermittent=True,
    )
    return Signal(metric, columns, values, sizes, scale, noise)


def as_numbers(metric: str, values: pd.Series) -> np.ndarray:
    """Durations in seconds, and NaN for what is not finite."""
    values = values.dt.total_seconds() if values.dtype.kind == "m" else values
    if pd.api.types.infer_dtype(values) in ("integer", "mixed-integer-float"):
        values = values.astype(float)  # Whole numbers past 2**53 come as Python's own.
    if values.dtype.kind not in "biuf" and values.notna().any():
        raise errors.BadType(f"The values of {metric} here are not numbers, so they have no baseline.")
    numbers = values.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def of_series(metric: str, columns: Columns, values: np.ndarray, sizes: np.ndarray) -> Signal:
    """Any other metric. All that is known of its noise is that a small window has more, as a mean would."""
    is_known = ~np.isnan(values)
    usual_size, scatter = typical(sizes[is_known]), typical(np.abs(np.diff(values[is_known])))
    margins = scatter * np.sqrt(np.maximum(usual_size / np.maximum(sizes, 1) - 1, 0))
    return of_level(metric, columns, values, sizes, margins, 0, is_skewed(values))


def is_skewed(values: np.ndarray) -> bool:
    return typical(values, 0.05) >= 0 and typical(values, 0.9) > 2 * typical(values)


def of_spread(columns: Columns, spreads: np.ndarray, sizes: np.ndarray, kurtosis: float) -> Signal:
    scale = scale_of("log", _knee(typical(spreads)))
    sampling = np.sqrt((max(kurtosis, 3) - 1) / 4 / np.maximum(sizes - 2, 1))
    sampling = sampling * np.clip(kurtosis / _NOISE.heavy_kurtosis, 1, 2)
    return Signal(
        "std", columns, spreads, sizes, scale, Noise(sampling, 3 * _NOISE.least_share, intermittent=True)
    )


def of_correlation(columns: Columns, values: np.ndarray, sizes: np.ndarray) -> Signal:
    noise = Noise(1 / np.sqrt(np.maximum(sizes - 3, 1)), _NOISE.least_fisher)
    return Signal("correlation", columns, values, sizes, scale_of("fisher"), noise)
