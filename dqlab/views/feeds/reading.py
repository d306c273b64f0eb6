"""What the parts of the view are drawn from. Each table is read once for each version of the monitor."""

from collections.abc import Hashable
from functools import cached_property

import pandas as pd

from dqlab.common import display
from dqlab.feeds.landing.feeds import STALE, Feeds, as_stale
from dqlab.feeds.monitoring.monitor import Monitor
from dqlab.feeds.monitoring.severity import SEVERITIES
from dqlab.views.feeds import words
from dqlab.views.gate import Change

FILES, CONTENTS = "files", "contents"
HEALTHS = (*SEVERITIES, "silent", STALE, "learning", "ok")
SWITCHES = ("measure", "interval", "history", "delay")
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

    def feedback(self, number: int, verdict: str) -> Change:
        source = {"source": self.source} if self.is_landing else {}
        return lambda subject: subject.feedback(number, verdict, **source)
