"""`Feeds`: the files of a landing folder, or of a table, as monitored feeds."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypedDict, Unpack

import pandas as pd

from dqlab.common import display, errors
from dqlab.common.files import FileVersions
from dqlab.common.types import DurationLike, FilePath, TableLike, TimeLike
from dqlab.feeds.landing import entries, unmatched
from dqlab.feeds.landing.definition import UNMATCHED, Feed, FeedsDefinition
from dqlab.feeds.landing.polling import Poller
from dqlab.feeds.landing.results import Results
from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.feeds.monitoring.reports import SILENT
from dqlab.feeds.monitoring.state import MonitorState
from dqlab.table import times

STALE = "stale"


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

    def __init__(self, setup: Poller | FeedsDefinition) -> None:
        if not isinstance(setup, Poller | FeedsDefinition):
            raise errors.BadType("Make feeds with Feeds.load('feeds.yaml') or Feeds.of_patterns({...}).")
        self._poller = setup if isinstance(setup, Poller) else None
        self._kept = setup.stored if isinstance(setup, Poller) else Results(setup)
        self._lock = self._poller.lock if self._poller else threading.RLock()
        self._sets_the_clock = False
        self._readers: dict[str, _ReadOnly] = {}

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

        return cls(Poller(config.load(path)))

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
            yield self._kept.current()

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
        return None if self._poller is None or self._sets_the_clock else self._poller.stale_since()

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
            self._kept.append(entries.of_frame(files, results.definition.zone))
        return self

    def feedback(self, alert_id: int, verdict: str | None, *, source: str = "files") -> "Feeds":
        """Say what an incident was. A running watcher has it from its next poll.

        Parameters
        ----------
        alert_id
            The incident's `id` in `alerts`.
        verdict
            "expected" widens the band to hold the like. "real" keeps the incident out of the baselines.
            None clears an earlier verdict.
        source
            The incident's monitor: "files" or "contents".

        Examples
        --------
        >>> feeds = dqlab.feeds.simulate(days=10, feeds=1).replay()
        >>> feeds.feedback(feeds.alerts()["id"][0], "real").alerts()["feedback"][0]
        'real'
        """
        with self._held() as results:
            self._kept.append([results.feedback_entry(source, alert_id, verdict)])
        return self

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
            zone = results.definition.zone
            moment = time.time_ns() // 1000 if now is None else times.bound(now, zone, "now")
            if self._poller is None:
                results.apply(entries.JournalEntry(entries.CLOCK, moment))
                return self
        with self._poller.watching() as outbox:
            polled = self._poller.poll(moment, outbox)
        self._sets_the_clock = now is not None
        for note in (*polled.news, *polled.problems):
            errors.warn(note)
        return self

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
        labelled = [rows.assign(source=name) for name, rows in found.items()]
        return pd.concat([rows for rows in labelled if len(rows)] or labelled[:1]).sort_values(
            "raised_at", kind="stable", ignore_index=True
        )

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
