"""`Feeds`: the files of a landing folder, or of a table, as monitored feeds."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict, Unpack

import pandas as pd

from dqlab.common import display, errors
from dqlab.common.files import FileVersions
from dqlab.common.types import DurationLike, FilePath, TableLike, TimeLike
from dqlab.feeds.delivery.outbox import Outbox
from dqlab.feeds.landing import entries, unmatched
from dqlab.feeds.landing.definition import UNMATCHED, Feed, FeedsDefinition
from dqlab.feeds.landing.journal import Journal
from dqlab.feeds.landing.keeper import Keeper
from dqlab.feeds.landing.polling import Polled, Poller
from dqlab.feeds.landing.results import Results
from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.feeds.monitoring.reports import SILENT
from dqlab.feeds.monitoring.state import MonitorState
from dqlab.table import times

if TYPE_CHECKING:
    from dqlab.feeds.landing.config import Config

STALE = "stale"
# A watcher is taken for dead after three of its pauses, which count as at least the longest that it rests.
_MISSED_POLLS, _SHORTEST_PAUSE, _LONGEST_PAUSE = 3, 5 * times.MINUTE, times.DAY


class MonitorKeywords(TypedDict, total=False):
    """The options of `Monitor` that feeds leave open."""

    values: str | Sequence[str] | None
    sensitivity: float
    intervals: DurationLike | Sequence[DurationLike]
    histories: DurationLike | Sequence[DurationLike]
    delays: DurationLike | Sequence[DurationLike]
    tz: str | None
    model: str
    transforms: Mapping[str, str] | None
    priors: Sequence[Mapping[str, object]] | None


class _ReadOnly(Monitor):
    """The `original` as it changes. A change made here would not be kept, so it is refused."""

    def __init__(self, original: Monitor) -> None:
        self.original, self._files = original, FileVersions()

    def __getattr__(self, name: str) -> object:
        if name in ("_state", "_revision"):
            return getattr(self.original, name)
        raise AttributeError(name)

    def _change(self, change: Callable[[MonitorState], MonitorState]) -> Monitor:
        raise errors.BadValue("This monitor is for reading. Call observe, poll or feedback on the feeds.")


class Feeds(display.Served):
    """Files that arrive in a landing folder, or are listed in a table, monitored as feeds.

    Make one with `load` or `of_patterns`. A loaded one shows what its state folder holds at the moment.

    Parameters
    ----------
    setup
        What `load` or `of_patterns` has read.
    """

    _view = "feeds:FeedsExplorer"

    def __init__(self, setup: "Config | FeedsDefinition") -> None:
        self._lock = threading.RLock()
        self._kept: Keeper | Results
        self._sets_the_clock = False
        self._readers: dict[str, _ReadOnly] = {}
        if isinstance(setup, FeedsDefinition):
            self._kept = Results(setup)
        elif hasattr(setup, "definition"):
            self._kept = Keeper(Journal(setup.state, setup.landing), setup.definition, setup.keep)
            self._config, self._poller = setup, Poller(setup, self._kept)
        else:
            raise errors.BadType("Make feeds with Feeds.load('feeds.yaml') or Feeds.of_patterns({...}).")

    @classmethod
    def load(cls, path: FilePath) -> "Feeds":
        """Read a watcher's config. Nothing is scanned or written, so it is safe beside a running watcher.

        Parameters
        ----------
        path
            The YAML file, which names the landing folder and each feed's pattern.

        Examples
        --------
        >>> import pathlib
        >>> _ = pathlib.Path("feeds.yaml").write_text("{version: 1, landing: in, feeds: {logs: '*.log'}}")
        >>> Feeds.load("feeds.yaml").quality()["health"].tolist()
        ['silent']
        """
        from dqlab.feeds.landing import config

        return cls(config.load(path))

    @classmethod
    def of_patterns(
        cls, patterns: Mapping[str, str | Sequence[str]], **options: Unpack[MonitorKeywords]
    ) -> "Feeds":
        """Make feeds in memory, with no folder. Give them their files with `observe`.

        Parameters
        ----------
        patterns
            Each feed's pattern of file names, or several.
        **options
            Those of `Monitor`: `values`, `sensitivity`, `intervals`, `histories`, `delays`, `tz`, `model`,
            `transforms` and `priors`. The values are "size" and "name" by default.

        Examples
        --------
        >>> feeds = Feeds.of_patterns({"orders": "orders_{time:%Y%m%d_%H%M}_{store}.csv"})
        >>> file = {"name": "orders_20250301_0900_leeds.csv", "size": 5120, "arrival": "2025-03-01 09:02"}
        >>> feeds.observe(pd.DataFrame([file])).files()[["feed", "time", "store"]]
             feed                      time  store
        0  orders 2025-03-01 09:00:00+00:00  leeds
        """
        if not isinstance(patterns, Mapping) or not patterns:
            raise errors.BadType("patterns must map each feed to its pattern: {'orders': 'orders_*.csv'}.")
        feeds = [
            Feed(name, [p] if isinstance(p, str) or not isinstance(p, Sequence) else p)
            for name, p in patterns.items()
        ]
        return cls(FeedsDefinition(feeds, options))

    @contextlib.contextmanager
    def _held(self) -> Iterator[Results]:
        with self._lock:
            yield self._kept.current() if isinstance(self._kept, Keeper) else self._kept

    def _enter(self, new: list[entries.JournalEntry]) -> "Feeds":
        if isinstance(self._kept, Keeper):
            self._kept.append(new)
        else:
            for entry in new:
                self._kept.apply(entry)
        return self

    def _for_reading(self, source: str, monitor: Monitor) -> Monitor:
        if source not in self._readers or self._readers[source].original is not monitor:
            self._readers[source] = _ReadOnly(monitor)
        return self._readers[source]

    @property
    def monitor(self) -> Monitor:
        """The monitor of the files' names, sizes and arrivals. It is for reading, and refuses a change."""
        with self._held() as results:
            return self._for_reading("files", results.files)

    @property
    def contents(self) -> Monitor | None:
        """The monitor of the records in the sampled files, or None if no feed has `contents`."""
        with self._held() as results:
            return None if results.contents is None else self._for_reading("contents", results.contents)

    @property
    def stale_since(self) -> pd.Timestamp | None:
        """The time of the last poll, if the next is long overdue, as when the watcher has stopped."""
        if not isinstance(self._kept, Keeper) or self._sets_the_clock or not self._kept.journal.exists():
            return None
        with self._kept.journal.open() as held:
            looked, pause = held.mark("looked"), held.mark("pause", 0)
        # Under cron, only the last pause tells how often the folder is read.
        patience = _MISSED_POLLS * max(self._config.every, _SHORTEST_PAUSE, min(pause, _LONGEST_PAUSE))
        if looked is None or time.time_ns() // 1000 - looked <= patience:
            return None
        return pd.Timestamp(looked, unit="us", tz="UTC").tz_convert(self._config.definition.zone)

    def observe(self, files: TableLike) -> "Feeds":
        """Take in files that are known from elsewhere, such as a log.

        Parameters
        ----------
        files
            A table of `name`, `size` in bytes, `arrival` and perhaps `status`.

        Examples
        --------
        >>> feeds = Feeds.of_patterns({"orders": "orders_*.csv"})
        >>> files = pd.DataFrame({"name": ["orders_1.csv"], "size": [512], "arrival": ["2025-03-01 09:02"]})
        >>> feeds.observe(files).quality()["events"].tolist()
        [1]
        """
        with self._held() as results:
            return self._enter(entries.of_frame(files, results.definition.zone))

    def feedback(self, alert_id: int, verdict: str, *, source: str = "files") -> "Feeds":
        """Say what an incident was. A running watcher has it from its next poll.

        Parameters
        ----------
        alert_id
            The incident's `id` in `alerts`.
        verdict
            "expected" widens the band to hold the like. "real" keeps the incident out of the baselines.
        source
            The incident's monitor: "files" or "contents".

        Examples
        --------
        >>> feeds = dqlab.feeds.simulate(days=10, feeds=1).replay()
        >>> feeds.feedback(feeds.alerts()["id"][0], "real").alerts()["feedback"][0]
        'real'
        """
        with self._held() as results:
            return self._enter([results.feedback_entry(source, alert_id, verdict)])

    def poll(self, now: TimeLike | None = None) -> "Feeds":
        """Make one round of `dqlab watch`: scan, publish and notify. With no folder, only move the clock.

        Parameters
        ----------
        now
            The time of the round. The present by default.

        Examples
        --------
        >>> feeds = Feeds.of_patterns({"orders": "orders_*.csv"})
        >>> feeds.poll("2025-03-01 09:00").monitor.now
        Timestamp('2025-03-01 09:00:00+0000', tz='UTC')
        """
        with self._held() as results:
            moment = (
                time.time_ns() // 1000 if now is None else times.bound(now, results.definition.zone, "now")
            )
            if not isinstance(self._kept, Keeper):
                return self._enter([entries.JournalEntry(entries.CLOCK, moment)])
        with self._watching() as poll:
            polled = poll(moment, bool)
        self._sets_the_clock = now is not None
        for note in (*polled.news, *polled.problems):
            errors.warn(note)
        return self

    @contextlib.contextmanager
    def _watching(self) -> Iterator[Callable[[int, Callable[[], bool]], Polled]]:
        """Keeps other watchers out, and gives the function that makes one round."""
        keeper, setup = self._kept, self._config
        assert isinstance(keeper, Keeper)

        def poll(now: int, is_stopped: Callable[[], bool]) -> Polled:
            with self._lock:
                polled = self._poller.poll(now, is_stopped)
                # Half a history would raise alerts that the rest takes back.
                if not polled.is_cut_short:
                    polled.problems += outbox.send(keeper.current().monitors).problems
            return polled

        with keeper.journal.alone():
            outbox = Outbox(setup.published, broker=setup.broker, notify=setup.notify, keep_mb=setup.keep_mb)
            with contextlib.closing(outbox):
                yield poll

    def alerts(
        self,
        *,
        group: str | None = None,
        interval: DurationLike | None = None,
        history: DurationLike | None = None,
        delay: DurationLike | None = None,
        severity: str | None = None,
    ) -> pd.DataFrame:
        """List the incidents of both monitors. Each `source`, "files" or "contents", has its own ids.

        Parameters
        ----------
        group
            Keep only those of this feed.
        interval, history, delay
            Keep only those with an outlier at this length of time, such as "1h".
        severity
            Keep only those of this severity or worse.

        Examples
        --------
        >>> feeds = dqlab.feeds.simulate(days=10, feeds=1).replay()
        >>> feeds.alerts(group="orders")["source"].unique().tolist()
        ['files']
        """
        with self._held() as results:
            monitors, names = results.monitors, [feed.name for feed in results.definition.feeds]
        if group not in (None, *names, UNMATCHED):
            raise errors.unknown("feed", group, [*names, UNMATCHED])
        # The two monitors need not have the same feeds or lengths. Only what neither has is a mistake.
        found, refusals = {}, []
        for name, monitor in monitors.items():
            try:
                rows = monitor.alerts(interval=interval, history=history, delay=delay, severity=severity)
                found[name] = rows if group is None else rows[rows["group"] == group]
            except errors.Error as refusal:
                refusals.append(refusal)
        if not found:
            raise refusals[0]
        return _stacked(found).sort_values("raised_at", kind="stable", ignore_index=True)

    def quality(self) -> pd.DataFrame:
        """Give each feed's health and counts. A feed of the config that has never sent a file is "silent".

        Once the watcher has stopped, no feed is "ok" or "learning": those are "stale".
        """
        with self._held() as results:
            found, names = results.files.quality(), [feed.name for feed in results.definition.feeds]
        found = found[(found["group"] != UNMATCHED) | (found["events"] > 0)]
        groups = list(dict.fromkeys([*names, *found["group"]]))
        counts = found.select_dtypes("integer").dtypes.to_dict()
        found = found.astype({"group": object, "health": object}).set_index("group")
        found = found.reindex(pd.Index(groups, name="group", dtype=object)).reset_index()
        found = found.fillna(dict.fromkeys(counts, 0)).astype(counts)
        # With a prior, a feed that never sent anything can have an incident, which says more.
        is_silent = (found["events"] == 0) & found["health"].fillna("ok").isin(["ok", "learning"])
        health = found["health"].mask(is_silent, SILENT)
        return found.assign(health=health if self.stale_since is None else as_stale(health))

    def files(self) -> pd.DataFrame:
        """Each feed's latest files: feed, name, size, time, arrival, status and the fields of the name."""
        with self._held() as results:
            table, definition = results.recent(), results.definition
        return definition.events(table)

    def unmatched(self) -> pd.DataFrame:
        """Clusters of the latest files that match no pattern, each with the feed that it is most like."""
        with self._held() as results:
            table, definition = results.recent(), results.definition
        return unmatched.clustered(definition.events(table), definition)

    def set_aside(self) -> pd.DataFrame:
        """What was not counted or could not be read: reason, count and an example."""
        with self._held() as results:
            rows = list(results.aside.values())
            for monitor in results.monitors.values():
                rows += monitor.set_aside().to_dict("records")
        return pd.DataFrame(rows, columns=["reason", "count", "example"]).astype({"count": "int64"})

    def __repr__(self) -> str:
        found = self.quality()
        table = found[["group", "health", "events", "last_arrival"]].map(display.cell)
        heading = (
            f"{display.count(int(found['events'].sum()), 'file')} in {display.count(len(found), 'feed')}"
        )
        table.columns = ["feed", "health", "files", "latest"]
        if (since := self.stale_since) is not None:
            heading += f". Nothing has been read since {since:%Y-%m-%d %H:%M %Z}."
        return f"{heading}\n{table.to_string(index=False)}"


def as_stale(health: pd.Series) -> pd.Series:
    return health.astype(object).replace(["ok", "learning"], STALE)


def _stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    labelled = [frame.assign(source=name) for name, frame in frames.items()]
    return pd.concat([frame for frame in labelled if len(frame)] or labelled[:1], ignore_index=True)
