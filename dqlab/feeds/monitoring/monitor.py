"""`dqlab.Monitor`: models and alerts for a table of events."""

import datetime
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Literal, TypeVar

import numpy as np
import pandas as pd

from dqlab.common import display, errors
from dqlab.common.files import FileVersions, as_path
from dqlab.common.types import Columns, DurationLike, FilePath, TableLike, TimeLike
from dqlab.feeds.monitoring import frames, intake, reports, saving, state
from dqlab.feeds.monitoring.frames import ResultFilter
from dqlab.feeds.monitoring.incidents import OPEN
from dqlab.feeds.monitoring.options import MonitorOptions, checked, spelled
from dqlab.feeds.monitoring.state import MonitorState, with_feedback
from dqlab.state import container
from dqlab.table import times

_Label = TypeVar("_Label", bound=Hashable)


class Monitor(display.Served):
    """Learn what is usual for each feed of events, and raise one alert when it misbehaves.

    The method is from Dasu and others, "FIT to Monitor Feed Quality" (2015).

    Parameters
    ----------
    time
        The column, or the index, with each event's own time: timestamps or ISO 8601 text.
    values
        Columns of numbers or text to watch, beside the count of events.
    by
        The columns that make a group, such as a feed. Each group has its own models.
    arrival
        The column that says when each event came. By default, at its `time`.
    sensitivity
        2 halves the bands, and 0.5 doubles them.
    intervals
        The lengths of the windows, such as `["5min", "1h"]`. Each divides a day or is whole days. Here and
        below, "auto" is settled once, by the first events.
    histories
        How far back the models look, in whole days. An alert needs an outlier in every history.
    delays
        How long after its end a window is judged. It is judged again at each delay.
    status
        A column of status codes. All but a group's usual code count as unusual.
    tz
        The time zone of days and weeks, and of times that have none. By default, that of `time`.
    model
        With "moving", all days of a history count alike. With "decayed", recent ones count more.
    transforms
        For a column of `values`, the scale of its models: "log", "sqrt" or "none". "text" makes it text.
    priors
        What to expect until there is history, as in `[{"group": "orders", "expected": 1200, "per": "1h"}]`.
        A prior may name another `measure` than the count, with the `spread` of one value.
    noun
        What the messages call the events.

    Examples
    --------
    >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
    >>> monitor = Monitor(time="timestamp").observe(events).advance("2024-01-05 01:00")
    >>> monitor.alerts()["message"].tolist()
    ['expected about 30 events from 00:30 to 01:00, received none']
    """

    _view = "feeds:FeedsExplorer"

    def __init__(
        self,
        *,
        time: Hashable = "timestamp",
        values: Columns = None,
        by: Columns = None,
        arrival: Hashable = None,
        sensitivity: float = 1.0,
        intervals: DurationLike | Sequence[DurationLike] = "auto",
        histories: DurationLike | Sequence[DurationLike] = "auto",
        delays: DurationLike | Sequence[DurationLike] = "auto",
        status: Hashable = None,
        tz: str | datetime.tzinfo | None = None,
        model: Literal["moving", "decayed"] = "moving",
        transforms: Mapping[_Label, str] | None = None,
        priors: Sequence[Mapping[str, object]] | None = None,
        noun: str = "events",
    ) -> None:
        given = {name: value for name, value in locals().items() if name != "self"}
        self._start(MonitorState.blank(checked(**given)), FileVersions())

    def _start(self, first: MonitorState, files: FileVersions) -> None:
        self._files = files
        self._state, self._revision, self._lock = first, 0, threading.Lock()

    def _change(self, change: Callable[[MonitorState], MonitorState]) -> "Monitor":
        with self._lock:
            if (changed := change(self._state)) is not self._state:
                self._state, self._revision = changed, self._revision + 1
        return self

    def observe(self, events: TableLike) -> "Monitor":
        """Take in events, move the clock to the latest arrival, and return the monitor.

        Parameters
        ----------
        events
            A pandas, polars or Arrow table, in any order, with the events of all groups.

        Examples
        --------
        >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
        >>> Monitor().observe(events).now
        Timestamp('2024-01-05 00:00:00')
        """

        def change(old: MonitorState) -> MonitorState:
            batch = intake.read(events, old.options, old.roster, old.clock)
            new = state.observed(old, batch)
            _warn_if_mostly_lost(old, new, len(batch.events))
            return new

        return self._change(change)

    def advance(self, now: TimeLike) -> "Monitor":
        """Move the clock with no events, so that a silent feed can alert, and return the monitor.

        Parameters
        ----------
        now
            The new time. The clock never goes back.

        Examples
        --------
        >>> Monitor().advance("2024-01-05").advance("2024-01-01").now
        Timestamp('2024-01-05 00:00:00')
        """

        def change(old: MonitorState) -> MonitorState:
            if old.clock is None and not old.roster.zone:
                old = replace(old, roster=replace(old.roster, zone=_zone_of(now)))
            return state.advanced(old, times.bound(now, old.roster.zone, "now"))

        return self._change(change)

    def feedback(self, alert_id: int, verdict: str | None) -> "Monitor":
        """Mark an incident as expected or real, from the next window on, and return the monitor.

        Parameters
        ----------
        alert_id
            An `id` of `alerts()`.
        verdict
            "expected" widens the bands to hold the like. "real" keeps the incident out of the baselines.
            None clears an earlier verdict.

        Examples
        --------
        >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
        >>> monitor = Monitor(intervals="1h").observe(events).advance("2024-01-05 01:00")
        >>> monitor.feedback(monitor.alerts()["id"][0], "real").alerts()["feedback"].tolist()
        ['real']
        """
        return self._change(lambda old: with_feedback(old, alert_id, verdict))

    def aggregates(
        self,
        *,
        group: Hashable = None,
        interval: DurationLike | None = None,
        delay: DurationLike | None = None,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        since: TimeLike | None = None,
    ) -> pd.DataFrame:
        """The aggregates, with a row for each interval, delay, group and window.

        Parameters
        ----------
        group
            One of `groups`.
        interval
            One of `intervals`.
        delay
            One of `delays`.
        start, end
            Keep the windows that overlap this range.
        since
            Keeps what was judged after this time. Pass an earlier `now` to get what is new.

        Examples
        --------
        >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
        >>> monitor = Monitor(intervals="1h").observe(events).advance("2024-01-05 01:00")
        >>> monitor.aggregates(start="2024-01-04 23:00")["count"].astype(int).tolist()
        [60, 1]
        """
        return self._read(frames.aggregates, locals())

    def models(
        self,
        *,
        group: Hashable = None,
        measure: str | None = None,
        interval: DurationLike | None = None,
        history: DurationLike | None = None,
        delay: DurationLike | None = None,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        since: TimeLike | None = None,
    ) -> pd.DataFrame:
        """A row for each test: `observed`, `expected`, the band from `low` to `high`, and the `score`.

        The score is 1 and -1 at the edges of the band.

        Parameters
        ----------
        group
            One of `groups`.
        measure
            One of `measures`.
        interval
            One of `intervals`.
        history
            One of `histories`.
        delay
            One of `delays`.
        start, end
            Keep the windows that overlap this range.
        since
            Keeps what was judged after this time. Pass an earlier `now` to get what is new.

        Examples
        --------
        >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
        >>> monitor = Monitor(intervals="1h").observe(events).advance("2024-01-05 01:00")
        >>> monitor.models(measure="count", history="7D", start="2024-01-05")["expected"].round().tolist()
        [60.0]
        """
        return self._read(frames.models, locals())

    def outliers(
        self,
        *,
        group: Hashable = None,
        measure: str | None = None,
        interval: DurationLike | None = None,
        history: DurationLike | None = None,
        delay: DurationLike | None = None,
        severity: str | None = None,
        start: TimeLike | None = None,
        end: TimeLike | None = None,
        since: TimeLike | None = None,
    ) -> pd.DataFrame:
        """The tests outside their band. Those that are so in every history have an `incident`.

        Parameters
        ----------
        group
            One of `groups`.
        measure
            One of `measures`.
        interval
            One of `intervals`.
        history
            One of `histories`.
        delay
            One of `delays`.
        severity
            Keeps this and worse: "status", "warning", "major" or "critical".
        start, end
            Keep the windows that overlap this range.
        since
            Keeps what was judged after this time. Pass an earlier `now` to get what is new.

        Examples
        --------
        >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
        >>> monitor = Monitor(intervals="1h").observe(events).advance("2024-01-05 01:00")
        >>> monitor.outliers(measure="count", history="7D")["observed"].tolist()
        [1.0]
        """
        return self._read(frames.outliers, locals())

    def alerts(
        self,
        *,
        group: Hashable = None,
        interval: DurationLike | None = None,
        history: DurationLike | None = None,
        delay: DurationLike | None = None,
        severity: str | None = None,
    ) -> pd.DataFrame:
        """A row for each incident, oldest first, with its `severity`, `state` and `message`.

        Parameters
        ----------
        group
            One of `groups`.
        interval
            One of `intervals`.
        history
            One of `histories`.
        delay
            One of `delays`.
        severity
            Keeps this and worse: "status", "warning", "major" or "critical".

        Examples
        --------
        >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
        >>> monitor = Monitor(intervals="1h").observe(events).advance("2024-01-05 01:00")
        >>> monitor.alerts(severity="major")["state"].tolist()
        ['open']
        """
        return self._read(reports.alerts, locals())

    def _read(
        self, reader: Callable[[MonitorState, ResultFilter], pd.DataFrame], given: dict[str, object]
    ) -> pd.DataFrame:
        held = self._state
        return reader(
            held, ResultFilter.of(held, **{name: own for name, own in given.items() if name != "self"})
        )

    def quality(self) -> pd.DataFrame:
        """A row for each group: its health, the share of tests that alerted, incidents and completeness.

        Examples
        --------
        >>> events = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", "2024-01-05", freq="1min")})
        >>> monitor = Monitor(intervals="1h").observe(events).advance("2024-01-05 01:00")
        >>> monitor.quality()["health"].tolist()
        ['critical']
        """
        return reports.quality(self._state)

    def set_aside(self) -> pd.DataFrame:
        """The malformed events: how many for each reason, with an example.

        Examples
        --------
        >>> events = pd.DataFrame({"timestamp": ["2024-01-01 09:00", None]})
        >>> Monitor().observe(events).set_aside()["reason"].tolist()
        ['timestamp is missing']
        """
        return reports.set_aside(self._state)

    @property
    def now(self) -> pd.Timestamp | None:
        """The clock: the latest arrival or `advance`. None before either."""
        held = self._state
        return None if held.clock is None else times.as_index(np.array([held.clock]), held.roster.zone)[0]

    @property
    def revision(self) -> int:
        """A number that rises with every change, so that a reader can tell when to look again."""
        return self._revision

    @property
    def options(self) -> MonitorOptions:
        """The arguments as they were understood. Lengths of time are in microseconds."""
        return self._state.options

    @property
    def source_change(self) -> str:
        """What has become of the file that it was loaded from, in words. Empty if that is as it was."""
        return self._files.source_change()

    @property
    def groups(self) -> tuple[Hashable, ...]:
        """The groups met so far. With several `by` columns, each is a tuple."""
        return tuple(self._state.roster.labels)

    @property
    def measures(self) -> tuple[str, ...]:
        """The aggregates that are tested."""
        return tuple(measure.name for setting in self._state.settings[:1] for measure in setting.measures)

    @property
    def intervals(self) -> tuple[str, ...]:
        """The lengths of the windows. Empty until the first events have settled them."""
        return self._scales("intervals")

    @property
    def histories(self) -> tuple[str, ...]:
        """How far back the models look."""
        return self._scales("histories")

    @property
    def delays(self) -> tuple[str, ...]:
        """How long after its end a window is judged."""
        return self._scales("delays")

    def _scales(self, name: str) -> tuple[str, ...]:
        return tuple(map(spelled, getattr(self._state.schedule, name, ())))

    def to_bytes(self) -> bytes:
        """What `save` would write, for `Monitor.load`.

        Examples
        --------
        >>> Monitor.load(Monitor().advance("2024-01-05").to_bytes()).now
        Timestamp('2024-01-05 00:00:00')
        """
        return saving.to_bytes(self._state)

    def save(self, path: FilePath) -> None:
        """Write the options, models, incidents and feedback to a file, atomically.

        Parameters
        ----------
        path
            A new file, or a saved monitor to replace.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     Monitor().advance("2024-01-05").save(f"{folder}/orders.monitor")
        ...     Monitor.load(f"{folder}/orders.monitor").now
        Timestamp('2024-01-05 00:00:00')
        """
        with self._files.turn:
            self._files.write(as_path(path), self.to_bytes(), saving.FORMAT.file_kind)

    @classmethod
    def load(cls, source: FilePath | bytes) -> "Monitor":
        """Open a saved monitor. This runs no code from the file.

        Parameters
        ----------
        source
            The path that `save` wrote, or the result of `to_bytes`.

        Examples
        --------
        >>> Monitor.load(Monitor().advance("2024-01-05").to_bytes()).now
        Timestamp('2024-01-05 00:00:00')
        """
        monitor, files = cls.__new__(cls), FileVersions()
        monitor._start(saving.from_bytes(*container.contents(source, files, saving.FORMAT)), files)
        return monitor

    def __reduce__(self) -> tuple[Callable[[bytes], "Monitor"], tuple[bytes]]:
        return Monitor.load, (self.to_bytes(),)

    def __repr__(self) -> str:
        held = self._state
        sizes = [(int(held.roster.tallies["events"].sum()), "event"), (len(held.roster.groups), "group")]
        sizes.append((sum(incident.state == OPEN for incident in held.incidents.values()), "open incident"))
        parts = [display.count(*size) for size in sizes]
        if lost := _lost(held):
            parts.append(f"{lost:,} set aside")
        scales = (f"{name} {', '.join(self._scales(name))}" for name in ("intervals", "histories", "delays"))
        plan = "; ".join(scales) if held.schedule else "It waits for more events"
        return f"<Monitor: {', '.join(parts)}. {plan}.>"


def with_group(monitor: Monitor, label: Hashable) -> Monitor:
    """Lists a group before its first event. A prior would too, but also settles the "auto" options."""
    groups = tuple(dict.fromkeys([*monitor._state.roster.groups, (label,)]))
    return monitor._change(lambda old: replace(old, roster=old.roster.with_groups(groups)))


def _zone_of(moment: TimeLike) -> str | None:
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
