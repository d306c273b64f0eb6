"""Which feed, model and stretch of time the chart shows."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from dqlab.views.feeds.reading import Reading

WINDOWS = 168  # A week of hours, at which the dots still stand apart.
SWITCHES = ("measure", "interval", "history", "delay")


def choices(monitor: Any) -> dict[str, tuple[str, ...]]:
    offered = (monitor.measures, monitor.intervals, monitor.histories, monitor.delays)
    return dict(zip(SWITCHES, map(tuple, offered), strict=True))


@dataclass
class Focus:
    """`around` is the time in the middle of the chart. Without one, the chart ends with the latest window."""

    feed: str = ""
    measure: str = ""
    interval: str = ""
    history: str = ""
    delay: str = ""
    around: pd.Timestamp | None = None
    picked: int | None = None

    def keep_valid(self, reading: Reading) -> None:
        """Starts on the worst feed, and on what is wrong with it."""
        if self.feed not in reading.feeds.index:
            self.turn_to_feed(reading, reading.feeds.index[0])
        for switch, offered in choices(reading.monitor).items():
            if offered and getattr(self, switch) not in offered:
                setattr(self, switch, _usual(switch, offered))

    def turn_to_feed(self, reading: Reading, key: str) -> None:
        """The switches stay, so that feeds can be compared, unless this one has an open incident to show."""
        self.feed, self.picked = key, None
        alerts = reading.alerts
        if len(ongoing := alerts[(alerts["key"] == key) & alerts["is_pressing"]]):
            self.turn_to_incident(reading, ongoing.iloc[0])
            self.around = None

    def turn_to_incident(self, reading: Reading, incident: pd.Series) -> None:
        """Chooses a model by which the incident has outliers, in windows that the monitor still holds."""
        self.feed, self.picked, self.around = incident["key"], int(incident["id"]), incident["start"]
        self.measure, self.interval = incident["measure"], incident["interval"]
        monitor, group = reading.monitor, reading.group(self.feed)
        outliers = monitor.outliers(group=group, measure=self.measure)
        outliers = outliers[outliers["incident"].isin([self.picked])]
        models = outliers.groupby(["interval", "history", "delay"], observed=True)["start"].agg(
            ["size", "min"]
        )
        ranked = sorted(models.index, key=lambda one: (one[0] != self.interval, -models["size"][one]))
        for model in ranked:
            scales = dict(zip(SWITCHES[1:], model, strict=True))
            if (
                monitor.models(group=group, measure=self.measure, **scales)["start"] <= models["min"][model]
            ).any():
                self.interval, self.history, self.delay = model
                break

    def models(self, reading: Reading) -> pd.DataFrame:
        switches = {switch: getattr(self, switch) for switch in SWITCHES}
        return reading.monitor.models(group=reading.group(self.feed), **switches)

    def visible(self, starts: pd.Series) -> range:
        middle = len(starts) if self.around is None else int(starts.searchsorted(self.around))
        stop = min(len(starts), max(WINDOWS, middle + WINDOWS // 2))
        return range(max(0, stop - WINDOWS), stop)

    def move(self, reading: Reading, way: str) -> None:
        """Half a chart "earlier" or "later", or to the "latest" window."""
        starts = self.models(reading)["start"]
        stop = self.visible(starts).stop + WINDOWS // 2 * (-1 if way == "earlier" else 1)
        is_at_end = way == "latest" or stop >= len(starts) or len(starts) <= WINDOWS
        self.around = None if is_at_end else starts.iloc[max(WINDOWS, stop) - WINDOWS // 2]


def _usual(switch: str, offered: tuple[str, ...]) -> str:
    if switch == "interval":
        return min(offered, key=lambda text: abs(pd.Timedelta(text) - pd.Timedelta(hours=1)))
    return offered[-1] if switch == "history" else offered[0]
