"""Made-up feeds for demos and tests: weeks of ordinary traffic, and five things that go wrong in it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dqlab.common import arguments, display
from dqlab.feeds.landing.definition import UNMATCHED
from dqlab.feeds.landing.feeds import Feeds

_START = pd.Timestamp("2025-03-03", tz="UTC")  # A Monday. Times below are seconds since then.
_HOUR, _DAY = 3600, 86_400
_SLOT = 300  # Random traffic keeps one rate for this long.
_STAMP = "%Y%m%d_%H%M%S"
_OUTAGE, _LATE, _LARGER = "outage", "late files", "fewer but larger files"
_RENAMED, _UNIT = "renamed file", "changed unit"
# How far through the last two weeks each story begins, and the hours it lasts (None: for good).
_PLOTS = {_LARGER: (0.1, None), _LATE: (0.3, 2), _UNIT: (0.5, None), _OUTAGE: (0.7, 3), _RENAMED: (0.9, None)}


@dataclass(frozen=True)
class _Feed:
    name: str
    suffix: str
    size: float  # The median, in bytes.
    scatter: float  # The standard deviation of log sizes.
    story: str | None = None
    lag: float = 120  # The median wait from a file's stamp to its arrival.
    daily: float = 0  # Random traffic: files on a weekday ...
    swing: float = 0.6  # ... the depth of the daily cycle ...
    peak: float = 14  # ... its busiest hour ...
    weekend: float = 0.6  # ... the weekend's share of a weekday ...
    bursts: float = 0  # ... and the variance of the rate from hour to hour, which Poisson traffic lacks.
    office: bool = False
    every: int = 0  # Scheduled traffic: the period ...
    offset: int = 0  # ... the place in it ...
    parts: float = 1  # ... and the mean number of files each time.


_FEEDS = (
    _Feed("orders", "csv", 48e3, 0.5, _OUTAGE, daily=1300, bursts=0.02),
    _Feed("clicks", "json.gz", 900e3, 0.7, _OUTAGE, lag=60, daily=1000, swing=0.7, peak=19, weekend=1.2),
    _Feed("sensors", "bin", 16e3, 0.05, _OUTAGE, lag=40, every=300),
    _Feed("payments", "xml", 7e3, 0.4, _LATE, lag=180, daily=700, weekend=0.75, bursts=0.01),
    _Feed("logs", "log.gz", 2.5e6, 0.6, _LARGER, daily=750, swing=0.35, weekend=0.8, bursts=0.04),
    _Feed("meters", "csv", 120e3, 0.25, _UNIT, lag=90, every=900, parts=3),
    _Feed("calls", "dat", 300e3, 0.45, _RENAMED, daily=450, swing=0.75, peak=13, weekend=0.5),
    _Feed("invoices", "pdf", 85e3, 0.9, lag=240, daily=330, weekend=0, bursts=0.08, office=True),
    _Feed("inventory", "parquet", 6e6, 0.2, lag=200, every=_HOUR, offset=600, parts=8.4),
    _Feed("ledger", "csv", 40e6, 0.08, lag=420, every=_DAY, offset=2 * _HOUR + 900),
)


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(display.Result):
    """The result of `simulate`: the `files` by arrival, their names' `patterns`, and the hidden `stories`."""

    files: pd.DataFrame
    patterns: dict[str, str]
    stories: pd.DataFrame

    def replay(self) -> Feeds:
        """Feeds in memory that have observed the files."""
        return Feeds.of_patterns(self.patterns).observe(self.files[["name", "size", "arrival", "status"]])

    def _heading(self) -> str:
        files, feeds = display.count(len(self.files), "file"), display.count(len(self.patterns), "feed")
        return f"{files} in {feeds}, simulated"

    def _table(self) -> pd.DataFrame:
        return self.stories.map(display.cell)


def simulate(*, days: int = 35, seed: int = 0, stories: bool = True, feeds: int | None = None) -> Simulation:
    """Make up the files of several feeds, about 500 a day each, for demos and tests.

    Parameters
    ----------
    days
        How long the feeds run.
    seed
        The same seed gives the same files.
    stories
        Whether things go wrong in the first seven feeds, during the last two weeks (of a short run, the last
        two fifths). The traffic is otherwise the same.
    feeds
        How many feeds there are. Ten by default.

    Examples
    --------
    >>> simulate().stories["story"].unique().tolist()
    ['fewer but larger files', 'late files', 'changed unit', 'outage', 'renamed file']
    """
    days, seed = arguments.whole_number(days, "days", 1), arguments.whole_number(seed, "seed")
    feeds = len(_FEEDS) if feeds is None else arguments.whole_number(feeds, "feeds", 1)
    arguments.flag(stories, "stories")
    spans = _spans(days, np.random.default_rng([seed, 0]))
    parts, patterns, told = [], {}, []
    for place in range(feeds):
        # A generator for each feed, so that a feed does not depend on how many others there are.
        random = np.random.default_rng([seed, place + 1])
        feed = _feed(place, random)
        files = _ordinary(feed, days, random)
        if stories and feed.story:
            files = _tell(feed.story, files, *spans[feed.story], random)
            told.append((feed.story, feed.name, *spans[feed.story]))
            if feed.story == _RENAMED:
                told.append((feed.story, UNMATCHED, *spans[feed.story]))
        parts.append(_named(feed, files[files["arrival"] < days * _DAY]))
        patterns[feed.name] = f"{feed.name}_{{time:{_STAMP}}}_{{part}}.{feed.suffix}"
    files = pd.concat(parts, ignore_index=True).sort_values("arrival", kind="stable", ignore_index=True)
    plot = pd.DataFrame(told, columns=["story", "feed", "start", "end"])
    plot = plot.sort_values("start", kind="stable", ignore_index=True)
    return Simulation(_dated(files, "time", "arrival"), patterns, _dated(plot, "start", "end"))


def _feed(place: int, random: np.random.Generator) -> _Feed:
    """One of the ten, or a relative of one with its own volume, size and busy hour."""
    lap, kind = divmod(place, len(_FEEDS))
    feed = _FEEDS[kind]
    if not lap:
        return feed
    daily, size = feed.daily * random.lognormal(-0.08, 0.4), feed.size * random.lognormal(0, 1)
    peak = feed.peak + random.uniform(-4, 4)
    return replace(feed, name=f"{feed.name}{lap + 1}", story=None, daily=daily, size=size, peak=peak)


def _cycle(times: np.ndarray, peak: float) -> np.ndarray:
    """A day's shape, about -1 to 1. The second harmonic keeps it from being a plain sine."""
    angle = 2 * np.pi * (times / _DAY - peak / 24)
    return 0.9 * np.cos(angle) + 0.25 * np.sin(2 * angle)


def _wobble(times: np.ndarray, days: int, spread: float, random: np.random.Generator) -> np.ndarray:
    """A factor near 1 that drifts from one day to the next."""
    return np.exp(np.interp(times / _DAY, np.arange(days + 1), random.normal(0, spread, days + 1)))


def _stamps(feed: _Feed, days: int, random: np.random.Generator) -> np.ndarray:
    if feed.every:
        due = np.arange(feed.offset, days * _DAY, feed.every)
        due = np.repeat(due, int(feed.parts) + (random.random(len(due)) < feed.parts % 1))
        return due + random.gamma(2, min(feed.every / 60, 45), len(due))
    slots = np.arange(0, days * _DAY, _SLOT)
    shape = 1 + feed.swing * _cycle(slots, feed.peak)
    if feed.office:
        hour = slots % _DAY / _HOUR
        shape = np.clip(np.minimum(hour - 8, 18 - hour), 0, 1) * np.where(hour // 1 == 12, 0.5, 1)
    rate = feed.daily * _SLOT / _DAY * shape / shape.mean() * _wobble(slots, days, 0.05, random)
    rate *= np.where(slots // _DAY % 7 >= 5, feed.weekend, 1)
    if feed.bursts:
        rate *= random.gamma(1 / feed.bursts, feed.bursts, days * 24)[slots // _HOUR]
    times = np.repeat(slots, random.poisson(rate))
    return times + random.uniform(0, _SLOT, len(times))


def _ordinary(feed: _Feed, days: int, random: np.random.Generator) -> pd.DataFrame:
    times = np.sort(_stamps(feed, days, random)).astype("int64")
    n = len(times)
    size = feed.size * random.lognormal(0.4 * feed.scatter * _cycle(times, feed.peak), feed.scatter)
    size *= _wobble(times, days, 0.05 * feed.scatter, random)
    arrival = times + feed.lag * random.lognormal(0, 0.5, n)
    status = random.choice([204, 200, 400, 503], n, p=[0.975, 0.02, 0.003, 0.002])
    columns = {"size": size, "time": times, "arrival": arrival, "status": status}
    return pd.DataFrame({**columns, "part": np.arange(n) % 1000, "renamed": False})


def _spans(days: int, random: np.random.Generator) -> dict[str, tuple[int, int]]:
    """When each story starts and ends. It starts by day, at any minute, so that it fits no window."""
    stage = min(14, 0.4 * days)
    spans = {}
    for story, (share, hours) in _PLOTS.items():
        start = int(days - stage * (1 - share)) * _DAY + 60 * int(random.integers(9 * 60, 15 * 60))
        spans[story] = (start, days * _DAY if hours is None else start + hours * _HOUR)
    return spans


def _tell(story: str, files: pd.DataFrame, start: int, end: int, random: np.random.Generator) -> pd.DataFrame:
    hit = files["time"].between(start, end, inclusive="left")
    luck = random.random(len(files))
    if story == _OUTAGE:  # The files are lost. A few attempts get far enough to be refused.
        return files.assign(status=files["status"].mask(hit, 503))[~hit | (luck < 0.06)]
    if story == _LATE:
        return files.assign(
            arrival=files["arrival"].mask(hit, np.maximum(files["arrival"], end + 300 * luck))
        )
    if story == _LARGER:  # The same bytes in a quarter of the files.
        return files.assign(size=files["size"].mask(hit, files["size"] * 4))[~hit | (luck < 0.25)]
    if story == _UNIT:  # Bits for bytes.
        return files.assign(size=files["size"].mask(hit, files["size"] * 8))
    return files.assign(renamed=hit)


def _named(feed: _Feed, files: pd.DataFrame) -> pd.DataFrame:
    renamed = files["renamed"].to_numpy()
    stamps = pa.array(files["time"].to_numpy() + int(_START.timestamp()), pa.timestamp("s"))
    name = pc.binary_join_element_wise(
        pc.if_else(pa.array(renamed), f"{feed.name}-v2", feed.name),
        pc.strftime(stamps, _STAMP),
        pc.take(pa.array([f"{part:03}.{feed.suffix}" for part in range(1000)]), files["part"].to_numpy()),
        "_",
    )
    group = pc.if_else(pa.array(renamed), UNMATCHED, feed.name)
    named = files.reset_index(drop=True).assign(name=name.to_pandas(), feed=group.to_pandas())
    return named[["name", "feed", "size", "time", "arrival", "status"]].astype({"size": "int64"})


def _dated(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    for column in columns:
        micros = (frame[column].to_numpy("float64") * 1000).astype("int64") * 1000
        frame[column] = pd.to_datetime(micros + _START.value // 1000, unit="us", utc=True).as_unit("us")
    return frame
