"""What the user has chosen: the feed, model and stretch of time of the chart, and the incidents listed."""

from dataclasses import dataclass, replace
from itertools import product

import pandas as pd

from dqlab.views.feeds.reading import SEVERITIES, SWITCHES, FeedsViewModel

WINDOWS = 168  # A week of hours, at which the dots still stand apart.


@dataclass
class FeedsFocus:
    """`around` is the time in the middle of the chart. Without one, the chart ends with the latest window."""

    feed: str = ""
    measure: str = ""
    interval: str = ""
    history: str = ""
    delay: str = ""
    around: pd.Timestamp | None = None
    picked: int | None = None

    def keep_valid(self, reading: FeedsViewModel) -> None:
        """Starts on the worst feed, and on what is wrong with it."""
        if self.feed not in reading.feeds.index:
            self.turn_to_feed(reading, reading.feeds.index[0])
        for switch, offered in reading.choices.items():
            if getattr(self, switch) not in offered:
                setattr(self, switch, _usual(switch, tuple(offered), reading))

    def turn_to_feed(self, reading: FeedsViewModel, key: str) -> None:
        """The switches stay, so that feeds can be compared, unless this one has an open incident to show."""
        self.feed, self.picked = key, None
        alerts = reading.alerts
        if len(ongoing := alerts[(alerts["key"] == key) & alerts["is_pressing"]]):
            self.turn_to_incident(reading, ongoing.iloc[0])
            self.around = None

    def turn_to_incident(self, reading: FeedsViewModel, incident: pd.Series) -> None:
        """Chooses a model by which the incident has outliers, in windows that the monitor still holds."""
        self.feed, self.picked, self.around = incident["key"], int(incident["id"]), incident["start"]
        self.measure, self.interval = incident["measure"], incident["interval"]
        monitor, group = reading.monitor, reading.group(self.feed)
        outliers = monitor.outliers(group=group, measure=self.measure)
        outliers = outliers[outliers["incident"].isin([self.picked])]
        firsts = outliers.groupby(["interval", "history", "delay"], observed=True)["start"].min()

        def preference(model: tuple[str, str, str]) -> tuple[object, ...]:
            interval, history, delay = map(pd.Timedelta, model)
            return model[0] != self.interval, interval, delay, -history

        for model in sorted(firsts.index, key=preference):
            trial = replace(self, interval=model[0], history=model[1], delay=model[2])
            if len(held := trial.models(reading)) and held["start"].iloc[0] <= firsts[model]:
                self.interval, self.history, self.delay = model
                break

    def switch(self, reading: FeedsViewModel, name: str, value: str) -> None:
        setattr(self, name, value)
        if name == "measure" and (scales := self.tested(reading)) is not None:
            self.interval, self.delay = scales

    def tested(self, reading: FeedsViewModel) -> tuple[str, str] | None:
        """The nearest interval and delay at which the measure is tested. Some are at the shortest only."""
        monitor = reading.monitor
        nearest = product([self.interval, *monitor.intervals[:1]], [self.delay, *monitor.delays[:1]])
        for interval, delay in nearest:
            if len(replace(self, interval=interval, delay=delay).models(reading)):
                return interval, delay
        return None

    def models(self, reading: FeedsViewModel) -> pd.DataFrame:
        if not reading.monitor.intervals or not reading.is_known(self.feed):
            return pd.DataFrame({"start": []})
        switches = {switch: getattr(self, switch) for switch in SWITCHES}
        return reading.monitor.models(group=reading.group(self.feed), **switches)

    def visible(self, starts: pd.Series) -> range:
        middle = len(starts) if self.around is None else int(starts.searchsorted(self.around))
        stop = min(len(starts), max(WINDOWS, middle + WINDOWS // 2))
        return range(max(0, stop - WINDOWS), stop)

    def move(self, reading: FeedsViewModel, way: str) -> None:
        """Half a chart "earlier" or "later", or to the "latest" window."""
        starts = self.models(reading)["start"]
        stop = self.visible(starts).stop + WINDOWS // 2 * (-1 if way == "earlier" else 1)
        is_at_end = way == "latest" or stop >= len(starts) or len(starts) <= WINDOWS
        self.around = None if is_at_end else starts.iloc[max(WINDOWS, stop) - WINDOWS // 2]


def _usual(switch: str, offered: tuple[str, ...], reading: FeedsViewModel) -> str:
    if switch == "measure" and not reading.is_of_files:
        # Whoever names a column wants to see it, and the count of a regular series is a flat line.
        return next((name for name in offered if name.endswith(".mean")), offered[0])
    if switch == "interval":
        return min(offered, key=lambda text: abs(pd.Timedelta(text) - pd.Timedelta(hours=1)))
    return offered[-1] if switch == "history" else offered[0]


class IncidentFilter:
    SIZE = 8
    FLOORS = tuple(
        zip(SEVERITIES[::-1], ("any", "warning or worse", "major or worse", "critical"), strict=True)
    )

    def __init__(self) -> None:
        self.page, self.floor, self.is_of_one_feed = 0, SEVERITIES[-1], False

    def of(self, reading: FeedsViewModel, feed: str) -> pd.DataFrame:
        """The incidents that pass. The page is kept within them."""
        alerts = reading.alerts
        alerts = alerts[alerts["severity"].isin(SEVERITIES[: SEVERITIES.index(self.floor) + 1])]
        if self.is_of_one_feed:
            alerts = alerts[alerts["key"] == feed]
        self.page = max(0, min(self.page, (len(alerts) - 1) // self.SIZE))
        return alerts
