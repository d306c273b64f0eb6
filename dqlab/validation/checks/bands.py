"""Checks that a metric of a batch lies within a band."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, Unpack

import numpy as np
import pandas as pd

from dqlab.common import arguments as parsers
from dqlab.common import display, errors
from dqlab.common.arguments import Bound
from dqlab.common.registry import function_name
from dqlab.common.types import Columns
from dqlab.metrics.definition import BUILT_IN, counts_of
from dqlab.metrics.measurement import WindowValues
from dqlab.metrics.request import MetricRequest, find_metric
from dqlab.state import users
from dqlab.summaries import ragged
from dqlab.table import kinds
from dqlab.table.hashing import hash_rows, mix
from dqlab.table.labels import INDEX, ColumnKey
from dqlab.table.table import Table
from dqlab.validation.arguments import checked_label, checked_labels
from dqlab.validation.checks.base import BatchCheck, Check, Readings, argument, spelled_range
from dqlab.validation.checks.factory import Limit, rule_function, rule_of, spread
from dqlab.validation.checks.key_hashes import repeats_in, shared_rows
from dqlab.validation.checks.seasonal import CalendarCheck, Seasons, bounds_of, checked_seasons, in_words
from dqlab.validation.checks.short_batches import GROWING, ShortParts
from dqlab.validation.data.comparing import is_word, kind_of
from dqlab.validation.data.context import NotEvaluated, ValidationContext
from dqlab.validation.data.segments import Per, Segments
from dqlab.validation.rule import Rule, RuleOptions

# Sums taken in another order differ by about this share.
_ROUNDING = 1e-12
# A band on the mean that covers this share of the allowed values tells nothing more.
_NEARLY_ALL = 0.8
# So many columns tell most rows apart, and only the others are compared in all.
_FIRST_COMPARED = 6
_SECOND = pd.Timedelta(seconds=1)
_COMMON = ("mean", "median", "std", "min", "max", "sum", "missing_rate", "distinct", "entropy")
_NAMES = {
    "mode_rate": "share of the commonest value",
    "duplicate_rows": "number of repeated rows",
    "distinct": "number of distinct values",
    "unique": "number of values that occur once",
}
_Values: TypeAlias = np.ndarray | pd.Series
_Range = tuple[Bound | None, Bound | None]


def _metric(value: object, name: str) -> object:
    if not isinstance(value, str) and not callable(value):
        raise errors.BadType(f"{name} must be a name, such as 'mean', or a function; not {value!r}.")
    return next((known for known, metric in users.DEFINED.items() if metric is value), value)


def repeated_rows(parts: Segments, keys: tuple[ColumnKey, ...] = ()) -> np.ndarray:
    """Each part's `duplicate_rows` in one pass, where the metric would take the parts one by one."""

    def hashed(table: Table, chosen: tuple[ColumnKey, ...], rows: np.ndarray) -> np.ndarray:
        return mix(hash_rows(table, chosen)) + parts.of_row[rows].astype(np.uint64)

    def count() -> np.ndarray:
        table = parts.context.table
        chosen, rows = keys or (*table.keys, INDEX), np.arange(table.length)
        if (step := len(chosen) // _FIRST_COMPARED) > 1:
            rows = shared_rows(hashed(table, chosen[::step], rows))
            table = table.take(rows)
        return parts.tally(rows[repeats_in(hashed(table, chosen, rows))] if len(rows) else rows)

    return parts.context.shared(("repeated rows", parts, keys), count)


@rule_function
def metric(
    metric: str | Callable[..., object],
    *columns: Columns,
    low: Limit | None = None,
    high: Limit | None = None,
    q: float | None = None,
    value: object = ...,
    arguments: Mapping[str, object] | None = None,
    seasons: Mapping[str, Sequence[float | None]] | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """A metric of the batch lies in a band.

    Parameters
    ----------
    metric
        The name of any metric, such as "mean", or a function.
    *columns
        The labels of the columns that it measures.
    low, high
        The ends of the band. One may be left out.
    q
        For "quantile": which one, from 0 to 1.
    value
        For "share": the value whose share of the rows is measured.
    arguments
        Any other keywords of the metric.
    seasons
        Other ends for the windows of `per` that start at some times, as in `{"Sat-Sun": [20, 35]}`.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, 5]})
    >>> rule = dqlab.rules.metric("mean", "a", high=2)
    >>> dqlab.Suite(rule).validate(frame).to_frame()["message"].item()
    'The mean of a is 3.'
    """
    own = parsers.keywords(arguments, "arguments")
    if q is not None:
        own["q"] = q
    if value is not ...:
        own["value"] = value
    return rule_of(
        MetricBand,
        options,
        metric=metric,
        columns=spread(columns),
        low=low,
        high=high,
        arguments=own,
        seasons=seasons,
    )


@dataclass(frozen=True)
class MetricBand(CalendarCheck):
    kind = "metric"
    may_add_up = True
    title = "Metric within a band"
    suggests_per = True
    metric: str | Callable[..., object] = argument(_metric, choices=_COMMON)
    columns: list[Hashable] | None = argument(checked_labels, None, title="Column", holds="column")
    low: Bound | None = argument(parsers.bound, None)
    high: Bound | None = argument(parsers.bound, None)
    arguments: dict[str, object] | None = argument(parsers.keywords, None)
    seasons: Seasons | None = argument(checked_seasons, None)

    def __post_init__(self) -> None:
        parsers.check_range(self.low, self.high)
        if self.seasons and not all(end is None or parsers.is_number(end) for end in (self.low, self.high)):
            raise errors.BadValue("Only a band of numbers can have seasons.")
        # A user's metric may be defined only after the rule is loaded.
        if self.metric in BUILT_IN:
            find_metric(self.metric, len(self.labels), self.arguments or {})

    @property
    def needs_windows(self) -> bool:
        return bool(self.seasons)

    @property
    def reads_all_columns(self) -> bool:
        return not self.columns

    @property
    def suits_any_rows(self) -> bool:
        return self.metric in BUILT_IN and self.metric not in GROWING

    @property
    def topic(self) -> object:
        return self._name, self.arguments or None

    def is_implied_by(self, other: Check) -> bool:
        """So is a band on the mean that is nearly as wide as the range of the values themselves."""
        if self.metric != "mean" or other.labels != self.labels or len(other.comparisons) < 2:
            return self.metric in ("distinct", "mode_rate") and other.unique_key == self.labels[:1]
        (_, least), (_, most) = other.comparisons
        low = least if self.low is None else max(self.low, least)
        high = most if self.high is None else min(self.high, most)
        return bool(high - low >= _NEARLY_ALL * (most - least))

    def user_functions(self) -> dict[str, Callable[..., object]]:
        defined = users.DEFINED.get(self.metric) if isinstance(self.metric, str) else None
        return {self._name: defined.function} if defined else {}

    @property
    def outside_needs(self) -> list[str]:
        return [f"the metric {name!r} (@dqlab.define_metric)" for name in self.user_functions()]

    @property
    def short_name(self) -> str:
        return self.metric if isinstance(self.metric, str) else self.kind

    @property
    def _name(self) -> str:
        return self.metric if isinstance(self.metric, str) else function_name(self.metric)

    @property
    def _subject(self) -> str:
        columns, options = " and ".join(map(str, self.labels)), self.arguments or {}
        if self._name == "share":
            return f"the share of {columns} = {display.quoted(options['value'])}"
        name = _NAMES.get(self._name, self._name.replace("_", " "))
        settings = f" ({', '.join(f'{key}={value!r}' for key, value in options.items())})" if options else ""
        if not columns:
            return f"the {name}{settings}"
        return f"the {name}{settings} {'in' if self._name in _NAMES else 'of'} {columns}"

    def _spelled(self, value: Bound, *bounds: Bound) -> str:
        """A bound has all its digits, and a reading enough to tell it from the `bounds`."""
        is_rate = self._name == "share" or self._name.endswith("_rate")
        if not (is_rate and all(isinstance(one, int | float) for one in (value, *bounds))):
            return display.beside(value, *bounds) if bounds else display.exact(value)
        if not bounds:
            return f"{display.exact(round(100 * value, 10))}%"
        if display.percent(value) not in map(display.percent, bounds):
            return display.percent(value)
        return f"{display.beside(100 * value, *(100 * bound for bound in bounds))}%"

    def sentence(self) -> str:
        ends = spelled_range(self.low, self.high, self._spelled)
        return f"{self._subject} must be {ends}{in_words(self.seasons, self._spelled)}"

    @property
    def spelled_labels(self) -> list[Hashable]:
        of_text = self._name in ("min_length", "mean_length", "max_length")
        return self.labels if of_text or is_word((self.arguments or {}).get("value")) else []

    def view_of(self, context: ValidationContext) -> ValidationContext:
        """A metric of values takes a stray cell, which made their column text, for a missing one."""
        metric, options = find_metric(self.metric, len(self.labels), self.arguments or {})
        of_values = kinds.TEXT not in metric.kinds or not isinstance(options.get("value", ""), str)
        texts = [
            label for label in self.labels if kinds.TEXT in context.schema.types[context.key(label)].families
        ]
        return context.without_strays(texts) if of_values and texts else context

    def readings_per(self, parts: Segments, fill: np.ndarray, per: Per) -> Readings:
        metric, options = find_metric(self.metric, len(self.labels), self.arguments or {})
        request = MetricRequest(metric, tuple(map(parts.context.key, self.labels)), options)
        if obstacle := request.obstacle(parts.context.schema):
            is_empty = any(not parts.context.schema.has_values(key) for key in request.columns)
            raise (NotEvaluated if is_empty else errors.BadType)(obstacle.reason)
        if self.metric == "duplicate_rows" and parts.rows.any() and parts.context.source is not None:
            found = WindowValues(repeated_rows(parts, request.columns), np.zeros(parts.count))
        else:
            found = parts.measure(request)
        values = self._with_infinities(found.values, parts, request)
        known = np.asarray(pd.notna(values)) & ~(parts.is_untimed & (parts.rows == 0))
        observed = np.asarray(values, dtype=object)
        seen = pd.Series(values[known]).infer_objects() if values.dtype == object else values[known]
        surely, possibly, is_outside = np.zeros((3, len(values)), dtype=bool)
        short = ShortParts(parts, fill, request.columns)
        ranges, of_part, seasons = self._ranges(parts, per)
        for place, ends in enumerate(ranges):
            own = known & (of_part == place)
            for end, side in zip(ends, (-1, 1), strict=True):
                if end is None or not own.any():
                    continue
                beyond = side * self._distance(seen, end)[own[known]]
                slack = _ROUNDING * abs(end) if isinstance(end, float) and np.isfinite(end) else 0
                if not (is_near := beyond > slack - found.errors[own]).any():
                    continue
                is_outside[own] |= beyond > slack
                if (short.is_short[own] & is_near).any():
                    beyond = beyond - self._allowance(short, ends, end, side)[own]
                surely[own] |= beyond > found.errors[own] + slack
                possibly[own] |= beyond > slack - found.errors[own]

        def told(at: int) -> str:
            bounds = [end for end in ranges[of_part[at]] if end is not None]
            words = f"{self._subject} is {self._spelled(parsers.scalar(observed[at], 'metric'), *bounds)}"
            if seasons[at] and is_outside[at]:
                low, high = ranges[of_part[at]]
                words += f" ({seasons[at]}: {spelled_range(low, high, self._spelled)})"
            if not (short.is_short[at] and is_outside[at]):
                return words
            verdict = "too far out even for" if surely[at] else "which is near enough for"
            return f"{words}, {verdict} a short batch of {display.count(int(parts.rows[at]), 'row')}"

        return Readings(known & (surely == possibly), surely, observed, told, lambda at: ranges[of_part[at]])

    def _ranges(self, parts: Segments, per: Per) -> tuple[list[_Range], np.ndarray, np.ndarray]:
        """The different pairs of bounds, and each part's pair and season."""
        if not self.seasons:
            return [(self.low, self.high)], np.zeros(parts.count, dtype=int), np.full(parts.count, "")
        low, high = (parsers.optional_number(end, "A bound") for end in (self.low, self.high))
        bounds = bounds_of(parts, per, (low, high), self.seasons)
        pairs, of_part = np.unique(np.column_stack(bounds[:2]), axis=0, return_inverse=True)
        ranges = np.where(np.isfinite(pairs), pairs, np.array(None)).tolist()
        return [(low, high) for low, high in ranges], of_part.ravel(), bounds.seasons

    def _with_infinities(self, values: _Values, parts: Segments, request: MetricRequest) -> _Values:
        """The metrics pass over infinite values, but a bound on the greatest or least must not."""
        side = {"max": np.inf, "min": -np.inf}.get(self._name) if self.metric in BUILT_IN else None
        if side is None or (lane := parts.summary(request.columns).lanes.get(kinds.INFINITE)) is None:
            return values
        counts = counts_of(lane)
        has_one = ragged.sums(counts.counts * (counts.values == side), counts.bounds) > 0
        return pd.Series(values).mask(has_one, side)

    def _allowance(self, short: ShortParts, ends: _Range, end: Bound, side: int) -> np.ndarray:
        def number(bound: Bound) -> float:
            return (
                0
                if isinstance(bound, pd.Timestamp)
                else float(bound / _SECOND if isinstance(bound, pd.Timedelta) else bound)
            )

        low, high = ends
        width = np.inf if low is None or high is None else number(high - low)
        name = self.metric if isinstance(self.metric, str) else ""
        return short.allowance(name, number(end), side, width / 2 if np.isfinite(width) else None)

    def _distance(self, values: _Values, end: Bound) -> np.ndarray:
        """How far the values lie above a bound. Times are in seconds, as their errors are."""
        wanted = {kinds.TIMESTAMP: "M", kinds.DURATION: "m"}.get(kind_of(end), "biuf")
        if values.dtype.kind not in wanted and not (wanted == "biuf" and all(type(v) is int for v in values)):
            raise errors.BadType(f"{self._subject} is not a {kind_of(end)}, as its bounds are.")
        if wanted not in "Mm":
            return np.asarray(np.asarray(values) - end, float)
        times = pd.Series(values)
        if isinstance(end, pd.Timestamp) and times.dt.tz and not end.tzinfo:
            end = end.tz_localize(times.dt.tz)
        return np.asarray((times - end).dt.total_seconds(), float)


@rule_function
def correlation(
    left: Hashable,
    right: Hashable,
    low: float | None = None,
    high: float | None = None,
    **options: Unpack[RuleOptions],
) -> Rule:
    """The batch's Pearson correlation of two columns lies in a band.

    Parameters
    ----------
    left, right
        The labels of the two columns.
    low, high
        The ends of the band, from -1 to 1. One may be left out.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [1, 2, 3], "b": [2, 4, 7]})
    >>> rule = dqlab.rules.correlation("a", "b", low=0.9)
    >>> dqlab.Suite(rule).validate(frame).passed
    True
    """
    return rule_of(Correlation, options, left=left, right=right, low=low, high=high)


@dataclass(frozen=True)
class Correlation(BatchCheck):
    kind = "correlation"
    title = "Correlation within a band"
    suggests_per = True
    left: Hashable = argument(checked_label)
    right: Hashable = argument(checked_label)
    low: float | None = argument(parsers.optional_number, None)
    high: float | None = argument(parsers.optional_number, None)

    def __post_init__(self) -> None:
        parsers.check_range(self.low, self.high)
        if any(abs(end or 0) > 1 for end in (self.low, self.high)):
            raise errors.BadValue("A correlation lies between -1 and 1, and so must its bounds.")

    @property
    def suits_any_rows(self) -> bool:
        return True

    @property
    def _band(self) -> MetricBand:
        return MetricBand("correlation", self.labels, self.low, self.high)

    def sentence(self) -> str:
        return self._band.sentence()

    def view_of(self, context: ValidationContext) -> ValidationContext:
        return self._band.view_of(context)

    def readings(self, parts: Segments, fill: np.ndarray) -> Readings:
        return self._band.readings(parts, fill)
