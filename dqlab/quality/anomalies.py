"""The methods of DataQuality that look at the data over time: anomalies, drift and timestamps."""

from __future__ import annotations  # help() then shows the types by their short names.

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Self

import pandas as pd

from dqlab.anomalies import bands, drift, regions
from dqlab.anomalies.explanation import Explanation
from dqlab.anomalies.timestamps import Timestamps
from dqlab.anomalies.weights import Weights
from dqlab.common.types import Columns, TableLike
from dqlab.engines.sql.connect import is_database_table
from dqlab.metrics.definition import checked_size
from dqlab.metrics.request import request_for
from dqlab.metrics.scope import ALL, Scope
from dqlab.quality.base import Bound, MetricLike
from dqlab.state.holder import HasState, consistent

OutlierTest = tuple[float | None, float | None] | Callable[[pd.Series], pd.Series]
# A metric, or a tuple of it, its columns and perhaps a dict of its options.
Watch = MetricLike | tuple[object, ...]


class AnomalyMethods(HasState):
    __slots__ = ()

    @property
    def weights(self) -> Weights:
        """How much each window counts in weighted metrics and the score. Change it with `set` or `decay`."""
        return Weights(self._holder)

    @consistent
    def baseline(
        self, metric: MetricLike, /, *columns: Hashable, group: Hashable = ALL, **options: object
    ) -> pd.DataFrame:
        """Compare a metric in each window with the value that trend and seasons lead one to expect.

        Parameters
        ----------
        metric
            A name such as "mean", or a function of the columns as Series.
        *columns
            The labels of the columns that it reads.
        group
            Only the rows with this value in the `by` column.
        **options
            The metric's own, such as ``q=0.9`` for "quantile".

        Returns
        -------
        pandas.DataFrame
            A row per window: `observed`, `expected`, the band from `low` to `high`, and the `score`.

        Examples
        --------
        >>> band = dqlab.datasets.load("weather").dq.baseline("mean", "temp")
        >>> unusual = band[band["observed"] > band["high"]]
        """
        state = self._state
        request = request_for(metric, columns, options, state.schema)
        return bands.baseline(state, request, Scope.of(state, group=group))

    @consistent
    def change_points(
        self, metric: MetricLike, /, *columns: Hashable, group: Hashable = ALL, **options: object
    ) -> pd.DataFrame:
        """Find the lasting shifts in a metric's level.

        Parameters
        ----------
        metric
            A name such as "mean", or a function of the columns as Series.
        *columns
            The labels of the columns that it reads.
        group
            Only the rows with this value in the `by` column.
        **options
            The metric's own, such as ``q=0.9`` for "quantile".

        Returns
        -------
        pandas.DataFrame
            A row per shift: its `start`, and the levels `before` and `after`.

        Examples
        --------
        >>> sales = pd.DataFrame({"price": [10] * 40 + [20] * 40}, pd.date_range("2024-01-01", periods=80))
        >>> sales.dq.configure(window="1D").change_points("mean", "price")["start"].tolist()
        [Timestamp('2024-02-10 00:00:00')]
        """
        state = self._state
        request = request_for(metric, columns, options, state.schema)
        return bands.change_points(state, request, Scope.of(state, group=group))

    @consistent
    def anomalies(
        self,
        *,
        columns: Columns | None = None,
        metrics: MetricLike | Sequence[Watch] | None = None,
        outliers: Mapping[Any, OutlierTest] | None = None,
    ) -> pd.DataFrame:
        """Find the ranges of time in which the data was unusual.

        Parameters
        ----------
        columns
            The columns to watch. By default, all.
        metrics
            Any whose values are numbers, your own too. Each is tried on each column, unless it comes as
            a tuple with its columns. By default, those that are watched: see the `watch` option.
        outliers
            What "outlier_rate" counts in a column: the values outside ``(low, high)``, or those that a
            function of the Series marks. To keep them, and have them reach the weights, use `configure`.

        Returns
        -------
        pandas.DataFrame
            A row per range, highest score first, with the metric that tells most about it.

        Examples
        --------
        >>> found = dqlab.datasets.load("weather").dq.anomalies(columns="wind_speed")
        >>> found["column"].iloc[0]
        'wind_speed'
        """
        return regions.anomalies(self._state, columns, metrics, outliers)

    @consistent
    def anomaly_map(self, *, bins: int = 60) -> pd.DataFrame:
        """Give each column's highest anomaly score along time. Above 1 is anomalous.

        Parameters
        ----------
        bins
            The greatest number of ranges to cut the time into.

        Examples
        --------
        >>> scores = dqlab.datasets.load("weather")[["time_hour", "wind_speed"]].dq.anomaly_map(bins=12)
        >>> bool((scores > 1).any(axis=None))
        True
        """
        return regions.anomaly_map(self._state, checked_size(bins, "bins"))

    @consistent
    def explain(self, start: Bound, end: Bound, *, group: Hashable = ALL) -> Explanation:
        """Tell what moved in a range of time, which segments account for it, and show some of its rows.

        Parameters
        ----------
        start, end
            The range ``[start, end)``: times, or row numbers if there is no time column.
        group
            Only the rows with this value in the `by` column.

        Examples
        --------
        >>> why = dqlab.datasets.load("weather").dq.explain("2013-02-12", "2013-02-13")
        >>> why.to_frame()["column"].iloc[0]
        'wind_speed'
        """
        state = self._state
        return Explanation(state, Scope.of(state, start, end, group))

    @consistent
    def drift(
        self,
        other: TableLike | Self | None = None,
        *,
        start: Bound | None = None,
        end: Bound | None = None,
        reference_start: Bound | None = None,
        reference_end: Bound | None = None,
        group: Hashable = ALL,
    ) -> pd.DataFrame:
        """Compare each column's distribution with that in a reference.

        Parameters
        ----------
        other
            The reference: a table or a DataQuality. By default, this table's other rows.
        start, end
            The range ``[start, end)`` of this table that is compared.
        reference_start, reference_end
            The range of the reference, in `other` if that is given.
        group
            Only the rows with this value in the `by` column, on both sides.

        Returns
        -------
        pandas.DataFrame
            A row per column: whether it `drifted`, distances such as `ks` and `psi`, and a `p_value`.

        Examples
        --------
        >>> drift = dqlab.datasets.load("weather").dq.drift(start="2013-07-01", end="2013-08-01")
        >>> bool(drift.loc["temp", "drifted"])
        True
        """
        spans = (start, end), (reference_start, reference_end)
        given = other.dq if is_database_table(other) else other
        if not isinstance(given, HasState):
            return drift.drift(self._state, given, *spans, group)
        return given._holder.consistently(lambda: drift.drift(self._state, given._state, *spans, group))

    @consistent
    def timestamps(self, *, group: Hashable = ALL) -> Timestamps:
        """Check the time column for missing, repeated, unordered and absent timestamps.

        Parameters
        ----------
        group
            Only the rows with this value in the `by` column.

        Examples
        --------
        >>> days = pd.date_range("2024-01-01", periods=30).delete(10)
        >>> pd.DataFrame({"day": days}).dq.timestamps().absent
        1
        """
        state = self._state
        return Timestamps(state, Scope.of(state, group=group).group)
