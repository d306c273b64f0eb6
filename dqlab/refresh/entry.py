"""One tracked metric: its values so far, and what is known of its cost and its change."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from dqlab.metrics.measurement import ERROR, Measurement
from dqlab.refresh import values
from dqlab.refresh.changes import Change
from dqlab.refresh.jobs import Job
from dqlab.state.state import State

PENDING = Measurement(math.nan, math.nan, "pending", "It has not been refreshed yet.")
_LONGEST_REST = 64


class TrackedValue(NamedTuple):
    """A value, and the data that it is of. `turnover` is that of the state."""

    found: Measurement
    time: float
    version: int
    rows: int
    turnover: int


def stale_rows(latest: TrackedValue | None, rows: int, turnover: int, is_outdated: bool) -> int:
    """A refresh on another thread may have seen a newer state than the caller's."""
    if latest is None or is_outdated:
        return rows
    unseen = turnover - latest.turnover
    return unseen if 0 <= unseen <= rows else min(max(unseen, 0), max(rows, latest.rows, 1))


@dataclass(eq=False)
class TrackedMetric:
    """`waited` counts the refreshes that passed it over, and `rest` those that it sits out after failing.

    `basis` is that of its job at the latest run. It `is_outdated` if that differed when it was last priced.
    """

    name: str
    job: Job
    importance: float = 1.0
    readings: list[TrackedValue] = field(default_factory=list)
    change: Change = field(default_factory=Change)
    refreshes: int = 0
    waited: int = 0
    failures: int = 0
    rest: int = 0
    credit: float = 0.0
    basis: object = None
    is_outdated: bool = False

    @property
    def latest(self) -> TrackedValue | None:
        readings = self.readings
        return readings[-1] if readings else None

    def is_outdated_in(self, state: State) -> bool:
        return bool(self.readings) and self.basis != self.job.basis(state)

    def is_due(self, state: State) -> bool:
        latest = self.latest
        if latest is None or latest.turnover != state.turnover:
            return True
        return bool(self.failures) or self.job.ages or self.is_outdated_in(state)

    def note(self, found: Measurement, basis: object, state: State, time: float) -> float | None:
        """Returns how far the value moved, if there are two to compare."""
        latest, moved, rows = self.latest, None, state.schema.rows
        # With no cause: an exception holds its frames, and they hold the rows.
        found = Measurement(values.snapshot(found.value), found.error, found.status, found.reason)
        if found.status == ERROR:
            self.failures += 1
            self.rest = min(2 ** min(self.failures, 10), _LONGEST_REST) - 1
        else:
            if latest is not None and not self.failures and not self.is_outdated:
                unseen = min(max(state.turnover - latest.turnover, 0) / max(rows, 1), 1)
                moved = self.change.learn(latest.found, found, unseen)
            self.failures = 0
        kept = self.readings[:-1] if latest and latest.version == state.version else self.readings
        if len(kept) >= (most := values.most_kept(found.value)):
            kept = kept[: -most // 2 : 2] + kept[-most // 2 :]
        # A new list, so that a reader on another thread sees the old or the new.
        self.readings = [*kept, TrackedValue(found, time, state.version, rows, state.turnover)]
        self.refreshes, self.waited, self.basis = self.refreshes + 1, 0, basis
        self.is_outdated = False
        return moved
