"""One tracked metric: its values so far, and what is known of its cost and its change."""

import math
import numbers
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from dqlab.metrics.measurement import ERROR, Measurement
from dqlab.refresh.changes import Change
from dqlab.refresh.jobs import Job
from dqlab.state.state import State

PENDING = Measurement(math.nan, math.nan, "pending", "It has not been refreshed yet.")
_MOST_VALUES, _MOST_TABLES, _LONGEST_REST = 1000, 50, 64
_SCALARS = (numbers.Number, str, pd.Timestamp, pd.Timedelta)


class Reading(NamedTuple):
    """A value, and the data that it is of. `turnover` is that of the state."""

    found: Measurement
    time: float
    version: int
    rows: int
    turnover: int


def stale_rows(latest: Reading | None, rows: int, turnover: int) -> int:
    """A refresh on another thread may have seen a newer state than the caller's."""
    if latest is None:
        return rows
    unseen = turnover - latest.turnover
    return unseen if 0 <= unseen <= rows else min(max(unseen, 0), max(rows, latest.rows, 1))


@dataclass(eq=False)
class Entry:
    """`waited` counts the refreshes that passed it over, and `rest` those that it sits out after failing."""

    name: str
    job: Job
    importance: float = 1.0
    readings: list[Reading] = field(default_factory=list)
    change: Change = field(default_factory=Change)
    refreshes: int = 0
    waited: int = 0
    failures: int = 0
    rest: int = 0
    credit: float = 0.0
    is_outdated: bool = False

    @property
    def latest(self) -> Reading | None:
        readings = self.readings
        return readings[-1] if readings else None

    def is_due(self, state: State) -> bool:
        latest = self.latest
        return latest is None or latest.turnover != state.turnover or bool(self.failures) or self.is_outdated

    def note(self, found: Measurement, state: State, time: float) -> float | None:
        """Returns how far the value moved, if there are two to compare."""
        latest, moved = self.latest, None
        if found.status == ERROR:
            self.failures += 1
            self.rest = min(2 ** min(self.failures, 10), _LONGEST_REST) - 1
        else:
            if latest is not None and not self.failures and not self.is_outdated:
                unseen = min(
                    stale_rows(latest, state.schema.rows, state.turnover) / max(state.schema.rows, 1), 1
                )
                moved = self.change.learn(latest.found, found, unseen)
            self.failures = 0
        # An exception holds its frames, and they hold the rows.
        found = (
            found
            if found._cause is None
            else Measurement(found.value, found.error, found.status, found.reason)
        )
        kept = self.readings[:-1] if latest and latest.version == state.version else self.readings
        most = _MOST_VALUES if isinstance(found.value, _SCALARS) else _MOST_TABLES
        if len(kept) >= most:
            kept = kept[: -most // 2 : 2] + kept[-most // 2 :]
        # A new list, so that a reader on another thread sees the old or the new.
        self.readings = [*kept, Reading(found, time, state.version, state.schema.rows, state.turnover)]
        self.refreshes, self.waited, self.is_outdated = self.refreshes + 1, 0, False
        return moved
