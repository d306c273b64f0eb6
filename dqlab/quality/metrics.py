"""The methods of DataQuality that measure the data and list what looks wrong."""

from __future__ import annotations  # help() then shows the types by their short names.

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from dqlab import recording
from dqlab.anomalies import measuring
from dqlab.anomalies.structure import Structure, structure_of
from dqlab.common.types import DurationLike
from dqlab.detectors.finding import Findings
from dqlab.detectors.score import Score, score
from dqlab.engines.sql.cache import DatabaseCache
from dqlab.metrics import series
from dqlab.metrics.definition import checked_size
from dqlab.metrics.measurement import Measurement, value_of
from dqlab.metrics.reports import Pairs, Profile, meanings_frame
from dqlab.metrics.request import request_for
from dqlab.metrics.scope import ALL, Scope
from dqlab.metrics.series import missing_map
from dqlab.quality import sampled
from dqlab.quality.base import Bound, MetricLike
from dqlab.refresh import history
from dqlab.state.finer_windows import fitted_to
from dqlab.state.holder import HasState, consistent
from dqlab.summaries.windows import Width
from dqlab.validation.accepted.compliance import scored_rules


class MetricMethods(HasState):
    __slots__ = ()

    @consistent
    def profile(self, *, metrics: MetricLike | Sequence[MetricLike] | None = None) -> Profile:
        """Compute summary statistics for every column.

        Parameters
        ----------
        metrics
            Names of metrics, or functions of a Series. By default, the usual counts, extremes and moments.

        Examples
        --------
        >>> profile = pd.DataFrame({"price": [2, 4, None]}).dq.profile()
        >>> profile.measure("mean", "price").value
        3.0
        """
        state = self._state
        return history.of_profile(state, lambda: Profile(state, metrics))

    @consistent
    def meanings(self) -> pd.DataFrame:
        """Tell what each column means, such as a key, a code or an amount. ``meanings=`` overrules it.

        Returns
        -------
        DataFrame
            A row for each column: its `meaning` and `detail`, the bounds `low` and `high` that follow from
            them, and whether it was `given`.

        Examples
        --------
        >>> places = pd.DataFrame({"zip": [10001, 94110, 10001], "lat": [40.75, 37.75, 40.75]})
        >>> places.dq.meanings()[["meaning", "high"]].to_numpy().tolist()
        [['code', nan], ['coordinate', 90.0]]
        """
        return meanings_frame(self._state)

    @consistent
    def structure(self) -> Structure:
        """Tell whether the table is a series, a log of events or entities. ``structure=`` overrules it.

        Examples
        --------
        >>> pd.DataFrame({"temp": range(30)}, pd.date_range("2024-01-01", periods=30)).dq.structure().kind
        'series'
        """
        return structure_of(self._state)

    @consistent
    def pairs(self, *, metrics: MetricLike | Sequence[MetricLike] | None = None) -> Pairs:
        """Compute statistics of two columns, for up to `max_pairs` pairs.

        Parameters
        ----------
        metrics
            Names of metrics, or functions of two Series. By default, correlation, regression, mutual
            information and how the two compare.

        Examples
        --------
        >>> pairs = pd.DataFrame({"net": [1, 2, 3], "gross": [2, 4, 6]}).dq.pairs()
        >>> pairs.measure("slope", "net", "gross").value
        2.0
        """
        return Pairs(self._state, metrics)

    @consistent
    def findings(self, *, cells: bool | None = None) -> Findings:
        """List what looks wrong in the data, worst first.

        Parameters
        ----------
        cells
            Whether to run the checks that point at single cells. By default they run on up to 10 million.

        Examples
        --------
        >>> weather = dqlab.datasets.load("weather")
        >>> "wind_speed" in set(weather.dq.findings(cells=False).to_frame()["column"])
        True
        """
        state = self._state
        if isinstance(state.store, DatabaseCache) and not state.store.has_rows and cells in (None, True):
            return state.remembered(sampled.findings)
        return recording.findings(state, cells)

    @consistent
    def missing_map(self, *, bins: int = 60) -> pd.DataFrame:
        """Compute each column's missing rate along time, or along the rows.

        Parameters
        ----------
        bins
            The greatest number of ranges to cut the data into.

        Examples
        --------
        >>> pd.DataFrame({"price": [1, 2, 3, None]}).dq.missing_map(bins=2).to_numpy().ravel().tolist()
        [0.0, 0.5]
        """
        return missing_map(self._state, checked_size(bins, "bins"))

    @consistent
    def measure(
        self,
        metric: MetricLike,
        /,
        *columns: Hashable,
        start: Bound | None = None,
        end: Bound | None = None,
        group: Hashable = ALL,
        weighted: str | None = None,
        exact: bool = False,
        **options: object,
    ) -> Measurement:
        """Compute one metric, with its error bound and its status.

        Parameters
        ----------
        metric
            A name such as "mean", or a function of the columns as Series.
        *columns
            The labels of the columns that it reads. A metric of the whole table takes none.
        start, end
            Only the rows in ``[start, end)``: times, or row numbers if there is no time column.
        group
            Only the rows with this value in the `by` column; a tuple for several columns.
        weighted
            "rows" gives each row its window's weight. "windows" is a weighted mean of the windows' values.
        exact
            Read the rows wherever the summaries would give an estimate.
        **options
            The metric's own, such as ``q=0.9`` for "quantile".

        Examples
        --------
        >>> found = pd.DataFrame({"city": ["Oslo", "Rome", "Oslo"]}).dq.measure("distinct", "city")
        >>> found.value, found.status
        (2, 'exact')
        """
        state = self._state
        request = request_for(metric, columns, options, state.schema)
        scope = Scope.of(state, start, end, group)
        if scope.is_ranged and weighted is None:
            state = fitted_to(state, (scope.start, scope.end))
            scope = replace(scope, layout=state.layout)
        work = partial(measuring.measure, state, request, scope, weighted, exact=exact)
        return history.of_metric(state, request, options, work, by_window=not scope.is_everything)

    def metric(
        self,
        metric: MetricLike,
        /,
        *columns: Hashable,
        start: Bound | None = None,
        end: Bound | None = None,
        group: Hashable = ALL,
        weighted: str | None = None,
        exact: bool = False,
        **options: object,
    ) -> Any:
        """Compute the value of one metric. `measure` also tells how far to trust it.

        Parameters
        ----------
        metric
            A name such as "mean", or a function of the columns as Series.
        *columns
            The labels of the columns that it reads. A metric of the whole table takes none.
        start, end
            Only the rows in ``[start, end)``: times, or row numbers if there is no time column.
        group
            Only the rows with this value in the `by` column; a tuple for several columns.
        weighted
            "rows" gives each row its window's weight. "windows" is a weighted mean of the windows' values.
        exact
            Read the rows wherever the summaries would give an estimate.
        **options
            The metric's own, such as ``q=0.9`` for "quantile".

        Returns
        -------
        object
            A number, a value of the column or a frame, by the metric. NaN where it does not apply.

        Examples
        --------
        >>> pd.DataFrame({"price": [1, 2, 3, 10]}).dq.metric("quantile", "price", q=0.5)
        2.5
        """
        return value_of(
            self.measure(
                metric, *columns, start=start, end=end, group=group, weighted=weighted, exact=exact, **options
            )
        )

    def related(
        self,
        a: Hashable,
        b: Hashable,
        /,
        *,
        start: Bound | None = None,
        end: Bound | None = None,
        group: Hashable = ALL,
        weighted: str | None = None,
        exact: bool = False,
    ) -> float:
        """Compute Pearson's correlation of two columns.

        Parameters
        ----------
        a, b
            The labels of the columns.
        start, end, group, weighted, exact
            As for `metric`.

        Examples
        --------
        >>> round(dqlab.datasets.load("weather").dq.related("temp", "dewp"), 2)
        0.89
        """
        return self.metric(
            "correlation", a, b, start=start, end=end, group=group, weighted=weighted, exact=exact
        )

    @consistent
    def series(
        self,
        metric: MetricLike,
        /,
        *columns: Hashable,
        every: DurationLike | None = None,
        start: Bound | None = None,
        end: Bound | None = None,
        group: Hashable = ALL,
        exact: bool = False,
        **options: object,
    ) -> pd.Series:
        """Compute a metric for each window.

        Parameters
        ----------
        metric
            A name such as "mean", or a function of the columns as Series.
        *columns
            The labels of the columns that it reads.
        every
            Another width than that of the windows, such as "7D"; or "batch" for each appended batch.
        start, end, group, exact
            As for `metric`.
        **options
            The metric's own, such as ``q=0.9`` for "quantile".

        Examples
        --------
        >>> sales = pd.DataFrame({"price": [1, 3, 5, 7]}, pd.date_range("2024-01-01", periods=4))
        >>> sales.dq.series("max", "price", every="1W").tolist()
        [7]
        """
        state = self._state
        request = request_for(metric, columns, options, state.schema)
        scope = Scope.of(state, start, end, group)
        if not (isinstance(every, str) and every == "batch") and state.layout.width:
            width = state.layout.width if every is None else Width.parse(every, "every")
            state, every = fitted_to(state, (scope.start, scope.end), width), str(width)
            scope = replace(scope, layout=state.layout)
        work = partial(series.series, state, request, scope, every, exact=exact)
        return history.of_metric(state, request, options, work, by_window=True)

    @consistent
    def score(self, *, weighted: bool = True, weights: Mapping[str, float] | None = None) -> Score:
        """Rate the data from 0 to 1: completeness × validity × coverage × stability × rules.

        Parameters
        ----------
        weighted
            Whether the windows count by their `weights`.
        weights
            An exponent for some parts: ``{"completeness": 2}`` counts it twice, and 0 leaves a part out.

        Examples
        --------
        >>> float(pd.DataFrame({"price": [1, 2, 3, None]}).dq.score())
        0.75
        """
        state = self._state
        return score(state, weighted=weighted, rules=scored_rules(state), exponents=weights)
