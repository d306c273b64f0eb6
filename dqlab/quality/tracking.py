"""The methods of DataQuality that track metrics and refresh them within a time budget."""

from __future__ import annotations  # help() then shows the types by their short names.

from collections.abc import Callable, Hashable
from typing import Self

import pandas as pd

from dqlab.metrics.definition import checked_size
from dqlab.metrics.scope import ALL
from dqlab.quality.base import MetricLike, RulesLike
from dqlab.refresh import reports
from dqlab.refresh.history import History
from dqlab.refresh.stream import Stream
from dqlab.refresh.tracker import Tracker
from dqlab.state.holder import HasState


class TrackingMethods(HasState):
    __slots__ = ("_tracker",)
    _tracker: Tracker

    @property
    def _steered(self) -> Tracker:
        """The tracker, for a call that changes it. A dashboard's visitor then gets one of their own."""
        return self._tracker

    def track(
        self,
        metric: MetricLike | RulesLike,
        /,
        *columns: Hashable,
        importance: float | None = None,
        group: Hashable = ALL,
        **options: object,
    ) -> Self:
        """Have `refresh` keep a metric up to date. Nothing runs yet.

        Parameters
        ----------
        metric
            A name such as "mean", a function of the columns as Series, or rules. A `name` in `tracked`
            stands for that metric, even after `untrack`.
        *columns
            The labels of the columns that it reads.
        importance
            Its weight when time is short, 1 at first. Track a metric again to change that.
        group
            Only the rows with this value in the `by` column.
        **options
            The metric's own, such as ``q=0.9`` for "quantile".

        Examples
        --------
        >>> dq = pd.DataFrame({"price": [2, 4]}).dq.track("mean", "price", importance=2)
        >>> dq.tracked()["status"].tolist()
        ['pending']
        """
        self._steered.track(metric, columns, options, group, importance)
        return self

    def untrack(
        self, metric: MetricLike | RulesLike, /, *columns: Hashable, group: Hashable = ALL, **options: object
    ) -> Self:
        """Stop tracking a metric, and forget its values.

        Parameters
        ----------
        metric
            What `track` was given, or a `name` in `tracked`.
        *columns, group, **options
            As they were given to `track`.

        Examples
        --------
        >>> dq = pd.DataFrame({"price": [2, 4]}).dq.track("mean", "price")
        >>> len(dq.untrack("mean", "price").tracked())
        0
        """
        self._steered.untrack(metric, columns, options, group)
        return self

    @property
    def budget(self) -> float:
        """The seconds that one refresh may take. There is no limit at first, or after setting None."""
        return self._tracker.budget

    @budget.setter
    def budget(self, seconds: float | None) -> None:
        self._steered.set_budget(seconds)

    @property
    def policy(self) -> str | Callable[[pd.DataFrame], object]:
        """Which metric is refreshed first: "value", "rank", "proportional", "round_robin" or a function.

        A function gets a frame of the stale metrics, and returns a rating for each.
        """
        return self._tracker.policy

    @policy.setter
    def policy(self, policy: str | Callable[[pd.DataFrame], object]) -> None:
        self._steered.set_policy(policy)

    @property
    def rating(self) -> Callable[[float, float, float], float]:
        """The function of overhead, change and importance that "rank" and "proportional" go by."""
        return self._tracker.rating

    @rating.setter
    def rating(self, rating: Callable[[float, float, float], float] | None) -> None:
        self._steered.set_rating(rating)

    def refresh(self) -> reports.Refresh:
        """Bring as many tracked metrics up to date as the `budget` allows.

        Examples
        --------
        >>> dq = pd.DataFrame({"price": [2, 4]}).dq.track("mean", "price")
        >>> dq.refresh().to_frame()["name"].tolist()
        ['mean(price)']
        """
        return reports.Refresh(self._steered.refresh())

    def tracked(self) -> pd.DataFrame:
        """List each tracked metric's latest `value`, with its `age` and the `stale_rows` it has not seen.

        Examples
        --------
        >>> dq = pd.DataFrame({"price": [2, 4]}).dq.track("mean", "price")
        >>> _ = dq.refresh()
        >>> dq.tracked()["value"].tolist()
        [3.0]
        """
        return reports.tracked(self._tracker)

    def versions(self) -> pd.DataFrame:
        """List the tracked metrics' values for each version of the data at which they were refreshed.

        Examples
        --------
        >>> dq = dqlab.DataQuality().track("mean", "price")
        >>> for price in (2, 4):
        ...     _ = dq.append(pd.DataFrame({"price": [price]})).refresh()
        >>> dq.versions()["value"].tolist()
        [2.0, 3.0]
        """
        return reports.versions(self._tracker)

    def refreshes(self, *, last: int = 300) -> pd.DataFrame:
        """List what ran in the latest refreshes, with its `predicted` and real `seconds`.

        Parameters
        ----------
        last
            How many refreshes to list.

        Examples
        --------
        >>> dq = pd.DataFrame({"price": [2, 4]}).dq.track("mean", "price")
        >>> _ = dq.refresh()
        >>> dq.refreshes(last=1)["name"].tolist()
        ['mean(price)']
        """
        return reports.runs_of(list(self._tracker.outcomes.copy())[-checked_size(last, "last") :])

    @property
    def streams(self) -> tuple[Stream, ...]:
        """The streams that `follow` has going, and those that have ended since it was last called."""
        return self._tracker.streams

    @property
    def history(self) -> History:
        """This machine's record of how long metrics took, from which their costs are predicted."""
        return History()
