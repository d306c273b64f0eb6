"""The methods of DataQuality that track metrics and refresh them within a budget."""

from collections.abc import Callable
from typing import Any, Self

import pandas as pd

from dqlab.metrics.definition import checked_size
from dqlab.metrics.scope import ALL
from dqlab.refresh import reports
from dqlab.refresh.recorder import History
from dqlab.refresh.tracker import Tracker


class TrackingMethods:
    __slots__ = ("_tracker",)
    _tracker: Tracker

    @property
    def _steered(self) -> Tracker:
        """The tracker, for a call that changes it. A dashboard's visitor then gets one of their own."""
        return self._tracker

    def track(
        self, metric: Any, /, *columns: Any, importance: float | None = None, group: Any = ALL, **options: Any
    ) -> Self:
        """Has `refresh` keep a metric, a function or rules current. Again, it sets the importance."""
        self._steered.track(metric, columns, options, group, importance)
        return self

    def untrack(self, metric: Any, /, *columns: Any, group: Any = ALL, **options: Any) -> Self:
        """Ends the tracking, and forgets the values. It takes what `track` does, or a name in `tracked()`."""
        self._steered.untrack(metric, columns, options, group)
        return self

    @property
    def budget(self) -> float:
        """The seconds for one refresh. There is no limit at first."""
        return self._tracker.budget

    @budget.setter
    def budget(self, seconds: float | None) -> None:
        self._steered.set_budget(seconds)

    @property
    def policy(self) -> Any:
        """Which metric goes first: "value", "rank", "proportional", "round_robin" or a function."""
        return self._tracker.policy

    @policy.setter
    def policy(self, policy: Any) -> None:
        self._steered.set_policy(policy)

    @property
    def rating(self) -> Callable[[float, float, float], float]:
        """The function of overhead, change and importance that "rank" and "proportional" go by."""
        return self._tracker.rating

    @rating.setter
    def rating(self, rating: Callable[[float, float, float], float] | None) -> None:
        self._steered.set_rating(rating)

    def refresh(self) -> reports.Refresh:
        """Brings as many tracked metrics up to date as the budget allows."""
        return reports.Refresh(self._steered.refresh())

    def tracked(self) -> pd.DataFrame:
        """Each tracked metric's latest value, with its age and the rows that it has not seen."""
        return reports.tracked(self._tracker)

    def versions(self) -> pd.DataFrame:
        """The tracked metrics' values for each version of the data at which they were refreshed."""
        return reports.versions(self._tracker)

    def refreshes(self, *, last: int = 300) -> pd.DataFrame:
        """What ran in the latest refreshes, and its predicted and real time."""
        return reports.runs_of(list(self._tracker.outcomes.copy())[-checked_size(last, "last") :])

    @property
    def history(self) -> History:
        return History()
