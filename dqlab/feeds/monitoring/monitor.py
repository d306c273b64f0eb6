"""`dqlab.Monitor`: models and alerts for a table of events."""

import os
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.common.files import FileVersions, as_path
from dqlab.feeds.monitoring import frames, intake, options, reports, saving, state
from dqlab.feeds.monitoring.feedback import with_feedback
from dqlab.feeds.monitoring.frames import ResultFilter
from dqlab.feeds.monitoring.incidents import OPEN
from dqlab.feeds.monitoring.state import MonitorState
from dqlab.state import container
from dqlab.table import times


class Monitor(display.Served):
    """Watches events, and tells once and in plain words when a feed misbehaves (Dasu and others, 2015).

    >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
    >>> monitor = Monitor(time="timestamp").observe(events).advance("2024-01-05 01:00")
    >>> monitor.alerts()["message"].tolist()
    ['expected about 30 events from 00:30 to 01:00, received none']
    """

    _view = "feeds:FeedsExplorer"

    def __init__(
        self,
        *,
        time: Any = "timestamp",
        values: Any = None,
        by: Any = None,
        arrival: Any = None,
        sensitivity: float = 1.0,
        intervals: Any = "auto",
        histories: Any = "auto",
        delays: Any = "auto",
        status: Any = None,
        tz: Any = None,
        model: str = "moving",
        transforms: Mapping[Any, str] | None = None,
        priors: Sequence[Mapping[str, Any]] | None = None,
        noun: str = "events",
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        self._start(MonitorState.blank(options.checked(**given)), FileVersions())

    def _start(self, first: MonitorState, files: FileVersions) -> None:
        self._files = files
        self._state, self._version, self._lock = first, 0, threading.Lock()

    def _change(self, change: Callable[[MonitorState], MonitorState]) -> "Monitor":
        with self._lock:
            if (changed := change(self._state)) is not self._state:
                self._state, self._version = changed, self._version + 1
        return self

    def _watching(self, label: Any) -> "Monitor":
        """Lists a group before its first event. A prior would too, but also settles the "auto" options."""
        groups = tuple(dict.fromkeys([*self._state.roster.groups, (label,)]))
        return self._change(lambda old: replace(old, roster=old.roster.with_groups(groups)))

    def observe(self, events: Any) -> "Monitor":
        """Takes in a table of events, and moves the clock to the latest arrival."""

        def change(old: MonitorState) -> MonitorState:
            batch = intake.read(events, old.options, old.roster, old.clock)
            new = state.observed(old, batch)
            _warn_if_mostly_lost(old, new, len(batch.events))
            return new

        return self._change(change)

    def advance(self, now: Any) -> "Monitor":
        """Moves the clock with no events, so that a silent feed can alert. It never goes back."""

        def change(old: MonitorState) -> MonitorState:
            if old.clock is None and not old.roster.zone:
                old = replace(old, roster=replace(old.roster, zone=_zone_of(now)))
            return state.advanced(old, times.bound(now, old.roster.zone, "now"))

        return self._change(change)

    def feedback(self, alert_id: int, verdict: str) -> "Monitor":
        """ "expected" widens the band to hold the like. "real" keeps the incident out of the baselines."""
        return self._change(lambda old: with_feedback(old, alert_id, verdict))

    def aggregates(
        self,
        *,
        group: Any = None,
        interval: Any = None,
        delay: Any = None,
        start: Any = None,
        end: Any = None,
        since: Any = None,
    ) -> pd.DataFrame:
        """A row for each interval, delay, group and window. `since` keeps what was judged after that time."""
        return self._read(frames.aggregates, locals())

    def models(
        self,
        *,
        group: Any = None,
        measure: str | None = None,
        interval: Any = None,
        history: Any = None,
        delay: Any = None,
        start: Any = None,
        end: Any = None,
        since: Any = None,
    ) -> pd.DataFrame:
        """A row for each test: what was observed and expected, and the band from `low` to `high`."""
        return self._read(frames.models, locals())

    def outliers(
        self,
        *,
        group: Any = None,
        measure: str | None = None,
        interval: Any = None,
        history: Any = None,
        delay: Any = None,
        severity: str | None = None,
        start: Any = None,
        end: Any = None,
        since: Any = None,
    ) -> pd.DataFrame:
        """The tests that fell outside their band. Those that did so in every history have an `incident`."""
        return self._read(frames.outliers, locals())

    def alerts(
        self,
        *,
        group: Any = None,
        interval: Any = None,
        history: Any = None,
        delay: Any = None,
        severity: str | None = None,
    ) -> pd.DataFrame:
        """A row for each incident, oldest first. `severity` keeps that one and worse."""
        return self._read(reports.alerts, locals())

    def _read(
        self, reader: Callable[[MonitorState, ResultFilter], pd.DataFrame], given: dict[str, Any]
    ) -> pd.DataFrame:
        held = self._state
        return reader(
            held, ResultFilter.of(held, **{name: own for name, own in given.items() if name != "self"})
        )

    def quality(self) -> pd.DataFrame:
        """A row for each group: its health, the share of tests that alerted, incidents and completeness."""
        return reports.quality(self._state)

    def set_aside(self) -> pd.DataFrame:
        """The malformed events: how many for each reason, with an example."""
        return reports.set_aside(self._state)

    @property
    def now(self) -> pd.Timestamp | None:
        held = self._state
        return None if held.clock is None else times.as_index(np.array([held.clock]), held.roster.zone)[0]

    @property
    def groups(self) -> tuple[Any, ...]:
        return tuple(self._state.roster.labels)

    @property
    def measures(self) -> tuple[str, ...]:
        """The aggregates that are tested."""
        return tuple(measure.name for setting in self._state.settings[:1] for measure in setting.measures)

    @property
    def intervals(self) -> tuple[str, ...]:
        return self._scales("intervals")

    @property
    def histories(self) -> tuple[str, ...]:
        return self._scales("histories")

    @property
    def delays(self) -> tuple[str, ...]:
        return self._scales("delays")

    def _scales(self, name: str) -> tuple[str, ...]:
        return tuple(map(options.spelled, getattr(self._state.schedule, name, ())))

    def to_bytes(self) -> bytes:
        return saving.to_bytes(self._state)

    def save(self, path: str | os.PathLike[str]) -> None:
        with self._files.turn:
            self._files.write(as_path(path), self.to_bytes(), saving.FORMAT.file_kind)

    @classmethod
    def load(cls, source: str | os.PathLike[str] | bytes) -> "Monitor":
        """Opens what `save` or `to_bytes` made. It runs no code."""
        monitor, files = cls.__new__(cls), FileVersions()
        monitor._start(saving.from_bytes(*container.contents(source, files, saving.FORMAT)), files)
        return monitor

    def __reduce__(self) -> tuple[Any, ...]:
        return Monitor.load, (self.to_bytes(),)

    def __repr__(self) -> str:
        held = self._state
        sizes = [(int(held.roster.tallies["events"].sum()), "event"), (len(held.roster.groups), "group")]
        sizes.append((sum(incident.state == OPEN for incident in held.incidents.values()), "open incident"))
        parts = [display.count(*size) for size in sizes] + [f"{_lost(held):,} set aside"] * bool(_lost(held))
        scales = (f"{name} {', '.join(self._scales(name))}" for name in ("intervals", "histories", "delays"))
        plan = "; ".join(scales) if held.schedule else "It waits for more events"
        return f"<Monitor: {', '.join(parts)}. {plan}.>"


class ReadOnly(Monitor):
    """Another monitor as it changes. A change made here would not be kept, so it is refused."""

    def __init__(self, monitor: Monitor, advice: str) -> None:
        self._monitor, self._advice, self._files = monitor, advice, FileVersions()

    def __getattr__(self, name: str) -> Any:
        if name in ("_state", "_version"):
            return getattr(self._monitor, name)
        raise AttributeError(name)

    def _change(self, change: Callable[[MonitorState], MonitorState]) -> Monitor:
        raise errors.BadValue(f"This monitor is for reading. {self._advice}")


def _zone_of(moment: Any) -> str | None:
    try:
        zone = pd.Timestamp(moment).tzinfo
    except (ValueError, TypeError, OverflowError):
        return None
    return times.zone_name(zone) if zone else None


def _lost(held: MonitorState) -> int:
    return sum(count for count, _ in held.roster.set_aside.values())


def _warn_if_mostly_lost(old: MonitorState, new: MonitorState, taken: int) -> None:
    """A few bad events are counted in silence. Most of a table means that something was misunderstood."""
    lost, late = _lost(new) - _lost(old), new.roster.tallies["late"].sum() - old.roster.tallies["late"].sum()
    if lost > max(taken, 10):
        reasons = {
            why: own[0] - old.roster.set_aside.get(why, (0,))[0] for why, own in new.roster.set_aside.items()
        }
        errors.warn(f"{lost:,} events were set aside: {max(reasons, key=reasons.__getitem__)}.")
    elif late > max(taken / 2, 100) and new.options.arrival is None:
        errors.warn(
            f"{late:,} events are older than the monitor's clock, and too late for their windows. Give the "
            "events of all groups together, in order of time, or allow a longer delay."
        )
