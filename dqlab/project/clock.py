"""A run's clock, and whether a table's next load is overdue by it."""

import datetime as dt
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dqlab.baselines.calendar import WEEKDAYS
from dqlab.common import display
from dqlab.common.types import TimeLike
from dqlab.project.checks import MAX_AGE
from dqlab.project.history.measures import day_of, stamp_of
from dqlab.project.reading import ReadLoad
from dqlab.project.store import CheckResult, ProjectRun, Store
from dqlab.summaries.windows import Width
from dqlab.table import times

_DAY = dt.timedelta(days=1)


@dataclass(frozen=True)
class RunClock:
    """`given` is the caller's `now`. A time with no zone is in its table's, or else in this machine's."""

    run: ProjectRun
    given: pd.Timestamp | None
    previous: pd.Timestamp | None

    @classmethod
    def started(cls, store: Store, now: TimeLike | None) -> "RunClock":
        given = None
        if now is not None:
            times.bound(now, "UTC", "now")
            given = pd.Timestamp(now)
        earlier = store.runs(last=1, origin="check")
        run = store.start_run(pd.Timestamp.now("UTC") if given is None else _instant(given, None))
        return cls(run, given, earlier[0].time if earlier else None)

    def now(self, zone: str | None) -> pd.Timestamp:
        return self.run.time if self.given is None else _instant(self.given, zone)

    def wall(self, zone: str | None) -> pd.Timestamp:
        return _on_wall(self.now(zone), zone)

    def for_rules(self, zone: str | None) -> str:
        return self.wall(zone).tz_localize(None).isoformat()

    def arrival(self, load: ReadLoad, before: str | None) -> str:
        """When a load came: not before it was written, its newest stamp, or the run that did not find it.

        So a load that came at midnight is two hours old at a run at two, and is missed a day later.
        """
        zone, written = load.stamps.zone, load.arrival.written
        now = self.now(zone)
        signs = [written] if written is not None and written <= now else []
        days = load.stamps.known
        if len(days := days[days <= day_of(self.wall(zone))]):
            is_of_dates = not np.any(days % 1)
            signs.append(_instant(stamp_of(days.max() + is_of_dates), zone))
        elif load.arrival.named is not None and not signs:
            signs.append(_instant(load.arrival.named + pd.Timedelta(days=1), zone))
        if signs and self.previous is not None and self.previous < now:
            signs.append(self.previous)
        came = min(max(signs, default=now), now)
        return max(came, min(pd.Timestamp(before), now) if before else came).isoformat()

    def overdue(self, came: str, max_age: Width, days_off: Collection[str], zone: str | None) -> CheckResult:
        due = pd.Timestamp(came) + max_age.length + _time_off(pd.Timestamp(came), max_age, days_off, zone)
        age = max(self.now(zone) - pd.Timestamp(came), pd.Timedelta(0))
        told = display.duration(age.ceil("min" if age < pd.Timedelta(days=3) else "h"))
        message = f"No load has come for {told}, and max_age is {display.duration(max_age.length)}."
        return MAX_AGE.result(message, fails=due < self.now(zone))


def _time_off(
    came: pd.Timestamp, max_age: Width, days_off: Collection[str], zone: str | None
) -> dt.timedelta:
    """A day for each day off, from the day after a load `came` to that on which the next is due."""
    day, last = (_on_wall(one, zone).date() for one in (came, came + max(max_age.length, _DAY)))
    added = dt.timedelta()
    while days_off and (day := day + _DAY) <= last + added:
        if WEEKDAYS[day.weekday()] in days_off:
            added += _DAY
    return added


def _on_wall(instant: pd.Timestamp, zone: str | None) -> pd.Timestamp:
    if zone:
        return instant.tz_convert(zone)
    return pd.Timestamp(instant.floor("us").to_pydatetime().astimezone())


def _instant(stamp: pd.Timestamp, zone: str | None) -> pd.Timestamp:
    if stamp.tzinfo is None and zone is None:
        return pd.Timestamp(stamp.floor("us").to_pydatetime().astimezone()).tz_convert("UTC")
    return times.as_index(np.array([times.bound(stamp, zone or "UTC", "now")]), "UTC")[0]
