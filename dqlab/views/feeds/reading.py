"""What the parts of the view are drawn from. Each table is read once for each version of the monitor."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property

import numpy as np
import pandas as pd

from dqlab.common import display
from dqlab.feeds.landing.feeds import STALE, Feeds, as_stale
from dqlab.feeds.monitoring.judging import SEVERITIES
from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.views.axis import runs
from dqlab.views.feeds import words
from dqlab.views.gate import Change

FILES, CONTENTS = "files", "contents"
HEALTHS = (*SEVERITIES, "silent", STALE, "learning", "ok")
SWITCHES = ("measure", "interval", "history", "delay")
STRIP_DAYS, STRIP_STEPS = 14, 112
_FEW_FEEDS = 21


def monitors(subject: Monitor | Feeds) -> dict[str, Monitor]:
    """A Monitor is its own one source. A Feeds has one for its files, and may have one for their contents."""
    if isinstance(subject, Monitor):
        return {FILES: subject}
    both = {FILES: subject.monitor, CONTENTS: subject.contents}
    return {source: monitor for source, monitor in both.items() if monitor is not None}


def stale_since(subject: Monitor | Feeds) -> pd.Timestamp | None:
    return None if isinstance(subject, Monitor) else subject.stale_since


def key_of(group: Hashable) -> str:
    """A group's name in the browser. Places would not do: new groups move them."""
    return repr(group)


def name_of(group: Hashable) -> str:
    parts = group if isinstance(group, tuple) else (group,)
    return " / ".join(map(_spelled, parts))


def _spelled(part: object) -> str:
    if not isinstance(part, str):
        return display.printable(str(part))
    return display.printable(part if part and part == part.strip() else f'"{part}"')[:200]


class FeedsViewModel:
    def __init__(self, subject: Monitor | Feeds, source: str) -> None:
        self.subject, self.source = subject, source
        self.monitor = monitors(subject)[source]
        self.is_landing = self.monitor is not subject
        self.is_of_files = self.is_landing and source == FILES
        self.now: pd.Timestamp | None = self.monitor.now
        self.stale_since = stale_since(subject)
        options = self.monitor.options
        self._is_grouped = bool(options.by)
        self.noun, self.status = options.noun, None if options.status is None else str(options.status)

    @cached_property
    def feeds(self) -> pd.DataFrame:
        """`quality()`, the worst first, by key."""
        quality = (self.subject if self.source == FILES else self.monitor).quality()
        if self.stale_since is not None:
            quality = quality.assign(health=as_stale(quality["health"]))
        groups = quality["group"].tolist()
        names = [name_of(group) if self._is_grouped else f"all {self.noun}" for group in groups]
        feeds = quality.assign(name=names, rank=quality["health"].map(HEALTHS.index))
        return feeds.set_axis(list(map(key_of, groups))).sort_values(["rank", "name"], kind="stable")

    @cached_property
    def alerts(self) -> pd.DataFrame:
        """The open ones that are not marked expected, the worst first. Then the rest, the newest first."""
        alerts = self.monitor.alerts()
        rank = alerts["severity"].astype(object).map(SEVERITIES.index)
        is_pressing = (alerts["state"] == "open") & (alerts["feedback"] != "expected")
        alerts = alerts.assign(
            key=list(map(key_of, alerts["group"].tolist())),
            rank=rank.where(is_pressing, len(SEVERITIES)),
            is_pressing=is_pressing,
        )
        return alerts.sort_values(["rank", "raised_at", "id"], ascending=[True, False, False])

    @cached_property
    def title(self) -> tuple[str, str]:
        feeds = self.feeds
        subject = ("Contents of " if self.source == CONTENTS else "") + display.count(len(feeds), "feed")
        if self.now is None:
            return subject, ""
        clock = f"{words.moment(self.now)} {self.now.tz or ''}".strip()
        return subject, f"{int(feeds['events'].sum()):,} {self.noun} up to {clock}"

    @cached_property
    def verdict(self) -> tuple[str, str]:
        """The finding, and what there is to add."""
        if self.stale_since is not None:
            since = f"{words.moment(self.stale_since)} {self.stale_since.tz}"
            return (
                f"Nothing has been read since {since}.",
                "Is dqlab watch running? All below is of that time.",
            )
        health, alerts = self.feeds["health"], self.alerts
        total, ill, learning = (
            len(health),
            int(health.isin(SEVERITIES).sum()),
            int((health == "learning").sum()),
        )
        silent = int(((health == "silent") & (self.feeds["events"] == 0)).sum())
        stopped = int((health == "silent").sum()) - silent
        if total == silent:
            if self.is_landing:
                return f"No {self.noun} have been seen yet.", "Files are read by dqlab watch or feeds.poll()."
            return f"No {self.noun} have arrived yet.", "Add some with monitor.observe(events)."
        rest = _of_feeds(silent, "has", "have", "never sent a file")
        if learning + silent == total:
            rest.insert(0, f"The models judge after about two days of {self.noun}.")
            return "Still learning what is usual.", " ".join(rest)
        stops = _of_feeds(stopped, "has", "have", "sent nothing since an outage")
        rest += _of_feeds(learning, "is", "are", "still learning")
        if ill:
            who = "The feed" if total == 1 else f"{ill:,} of {total:,} feeds"
            worst = [
                f"{display.printable(one.message)}. Raised at {words.moment(one.raised_at)}."
                for one in alerts.head(1).itertuples()
            ]
            return f"{who} {'has' if ill == 1 else 'have'} an open incident.", " ".join(worst + stops + rest)
        last = f"The last was raised at {words.moment(alerts['raised_at'].max())}." if len(alerts) else ""
        return stops[0] if stops else "No incident is open.", " ".join(
            [last or "None has been raised.", *rest]
        )

    @cached_property
    def strips(self) -> dict[str, np.ndarray]:
        """For each feed, the rank of the worst incident in each step of the last days, or NaN."""
        ranks: dict[str, np.ndarray] = defaultdict(lambda: np.full(STRIP_STEPS, np.nan))
        if self.now is None or self.alerts.empty:
            return ranks
        span = pd.Timedelta(days=STRIP_DAYS)
        origin, step = self.now - span, span / STRIP_STEPS
        recent = self.alerts[self.alerts["end"] > origin]
        firsts = ((recent["start"] - origin) // step).clip(0, STRIP_STEPS - 1)
        stops = (-((origin - recent["end"]) // step)).clip(1, STRIP_STEPS)
        for severity, key, first, stop in zip(recent["severity"], recent["key"], firsts, stops, strict=True):
            ranks[key][first:stop] = np.fmin(ranks[key][first:stop], SEVERITIES.index(severity))
        return ranks

    @property
    def has_many(self) -> bool:
        """Whether the tiles are drawn small, and can be searched."""
        return len(self.feeds) > _FEW_FEEDS

    @property
    def choices(self) -> dict[str, dict[str, str]]:
        """For each switch that has any, its values with their titles."""
        monitor = self.monitor
        lengths = (monitor.intervals, monitor.histories, monitor.delays)
        titles = [{name: words.measure(name, self.noun) for name in monitor.measures}]
        titles += [{text: words.length(text) for text in texts} for texts in lengths]
        return {switch: offered for switch, offered in zip(SWITCHES, titles, strict=True) if offered}

    def named(self, search: str) -> pd.DataFrame:
        wanted = search.strip().casefold() if self.has_many else ""
        return self.feeds.loc[[wanted in name.casefold() for name in self.feeds["name"]]]

    def linked_feeds(self, link: int | None) -> int:
        """How many other feeds had an incident at once."""
        return 0 if pd.isna(link) else int(self.alerts["key"][self.alerts["link"] == link].nunique()) - 1

    def group(self, key: str) -> object:
        return self.feeds["group"].tolist()[self.feeds.index.get_loc(key)]

    def is_known(self, key: str) -> bool:
        """A feed of the config is no group of the monitor until its first file, or a prior."""
        return bool(self.feeds["events"][key]) or self.group(key) in self.monitor.groups

    def incident(self, number: int | None) -> pd.Series | None:
        """None, if the monitor has let it go."""
        found = self.alerts[self.alerts["id"] == number]
        return found.iloc[0] if len(found) else None

    def feedback(self, number: int, verdict: str | None) -> Change:
        source = {"source": self.source} if self.is_landing else {}
        return lambda subject: subject.feedback(number, verdict, **source)


def _of_feeds(amount: int, one: str, many: str, rest: str) -> list[str]:
    """A sentence, unless it would be about none."""
    return [f"{display.count(amount, 'feed')} {one if amount == 1 else many} {rest}."] if amount else []


def paths(strip: np.ndarray) -> Iterator[tuple[str, str]]:
    """An SVG path for each severity in the strip.

    >>> list(paths(np.array([np.nan, 0, 0, np.nan, 0])))
    [('critical', 'M1 1H3M4 1H5')]
    """
    for rank, severity in enumerate(SEVERITIES):
        if (held := strip == rank).any():
            yield severity, "".join(f"M{run.start} 1H{run.stop}" for run, is_held in runs(held) if is_held)
